"""The leader's settings, as the properties files that Kafka and its clients read."""

from collections.abc import Iterator
from contextlib import suppress

import javaproperties
import pandas as pd

from kafkabench.analysis.cases import KEY, succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.words import phrases
from kafkabench.store.entries import Entry
from kafkabench.study.kafka_settings import known
from kafkabench.study.keys import SETTING_OWNERS, path_of
from kafkabench.study.schema import Study

Setting = tuple[str, str, str]  # whose it is, its name and its value


def _by_name(entry: Entry) -> Iterator[Setting]:
    """Those of a trial's settings whose names show whose they are."""
    for name, value in entry.candidate.factors.items():
        if name.removeprefix("broker.") in known("broker") or name in known("broker"):
            yield "broker", name if name in known("broker") else name.removeprefix("broker."), value
    for name, value in entry.trial.settings.items():
        with suppress(ValueError):
            part, *rest = path_of(name)
            if rest[:1] == ["settings"]:
                yield SETTING_OWNERS[part], rest[1], value


def _as_studied(entry: Entry) -> Iterator[Setting]:
    """The study's own, among which may be those of a plug-in."""
    if entry.run.study is None or entry.trial.source:
        return
    study = Study.model_validate(entry.run.study)
    candidate = study.candidate(entry.candidate.name)
    yield from (("broker", name, value) for name, value in candidate.settings.items())
    for load in (p.load for p in study.all_points(candidate) if p.key == entry.trial.point_key):
        for part, kind in SETTING_OWNERS.items():
            settings = getattr(getattr(load, part), "settings", {})
            yield from ((kind, name, value) for name, value in settings.items())


def files(data: Dataset, standings: pd.DataFrame) -> dict[str, str]:
    """The text of each file by its name, for the first of these sides. None if nothing is known."""
    trials = succeeded(data.counted)
    its = trials[(trials[KEY] == standings[KEY].iloc[0]).all(axis=1)]
    if its.empty:
        return {}
    entry, leader = data.entries_of(its)[0], standings.iloc[0]
    found = [*_by_name(entry), *_as_studied(entry)]
    if not (found or entry.run.study):
        return {}
    settings: dict[str, dict[str, str]] = {"broker": {}, "producer": {}, "consumer": {}}
    for kind, name, value in found:
        settings.setdefault(kind, {})[name] = value
    side = phrases(leader["candidate"], leader["point"])
    comment = f" {side}: {leader['standing']} in {leader['workload']}.\n The rest was not set."
    return {
        f"{kind}.properties": javaproperties.dumps(own, comments=comment, timestamp=False)
        for kind, own in settings.items()
    }
