"""The Kafka settings of the leading choice, as a table."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from kafkabench.analysis.cases import KEY, succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.store.entries import Entry
from kafkabench.study.kafka_settings import known
from kafkabench.study.keys import SETTING_OWNERS, path_of
from kafkabench.study.schema import Study

COLUMNS = ["owner", "name", "value"]  # the owner is broker, topic, producer or consumer
Setting = tuple[str, str, str]


def _by_name(entry: Entry) -> Iterator[Setting]:
    """Yield the trial's settings whose owner is clear from their names."""
    for name, value in entry.candidate.factors.items():
        if name.removeprefix("broker.") in known("broker") or name in known("broker"):
            yield "broker", name if name in known("broker") else name.removeprefix("broker."), value
    for name, value in entry.trial.settings.items():
        with suppress(ValueError):
            part, *rest = path_of(name)
            if rest[:1] == ["settings"]:
                yield SETTING_OWNERS[part], rest[1], value


def _as_studied(entry: Entry) -> Iterator[Setting]:
    """Yield the settings in the study, which may include those of a plug-in."""
    if entry.run.study is None or entry.trial.source:
        return
    study = Study.model_validate(entry.run.study)
    candidate = study.candidate(entry.candidate.name)
    yield from (("broker", name, value) for name, value in candidate.settings.items())
    for load in (p.load for p in study.all_points(candidate) if p.key == entry.trial.point_key):
        for part, kind in SETTING_OWNERS.items():
            settings = getattr(getattr(load, part), "settings", {})
            yield from ((kind, name, value) for name, value in settings.items())


def leader_settings(data: Dataset, ranked: pd.DataFrame) -> pd.DataFrame:
    """Return what was set for the first leader in these standings."""
    its = succeeded(data.counted).merge(ranked.loc[ranked["leads"], KEY].head(1))
    found = [
        row
        for entry in data.entries_of(its.head(1))
        for row in (*_by_name(entry), *_as_studied(entry))
    ]
    return pd.DataFrame(found, columns=COLUMNS).drop_duplicates(COLUMNS[:2], keep="last")
