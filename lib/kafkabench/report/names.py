"""The reader's words for candidates, settings and metrics."""

import re
from dataclasses import replace

import pandas as pd

from kafkabench.analysis.dataset import Dataset
from kafkabench.report.words import phrases
from kafkabench.store.columns import price_currency
from kafkabench.store.labels import swept
from kafkabench.store.metrics import RANKING_METRICS, Metric
from kafkabench.study.workloads import UNSET

_MONEY = {"USD": "dollar", "EUR": "euro", "GBP": "pound"}
_COUNTED = ("producers", "consumers", "partitions", "replicas", "keys")
_ACROSS = {"mean of points": "mean of all", "geometric mean of points": "geometric mean of all"}


def _size(size: int) -> str:
    for unit, scale in (("MiB", 2**20), ("KiB", 2**10)):
        if size and not size % scale:
            return f"{size // scale:,} {unit}"
    return f"{size:,}-byte"


def _number_words(name: str, number: int) -> str:
    if name in _COUNTED:
        return f"{number:,} {name.removesuffix('s') if number == 1 else name}"
    millions = f"{number / 10**6:,g}M" if number and not number % 10**5 else f"{number:,}"
    return {
        "batch.size": f"{_size(number)} batches",
        "record_bytes": f"{_size(number)} records",
        "records": f"{millions} records",
        "rate": f"{number:,} records/s",
        "linger.ms": f"{number:,} ms linger",
    }.get(name, f"{name}={number}")


def setting_words(name: str, value: str) -> str:
    """A setting as people say it. One that has no such words stays as Kafka spells it."""
    if not value:
        return name
    if name == "compression.type":
        return {"none": "no compression", UNSET: "default compression"}.get(value, value)
    if value == UNSET:
        return f"default {name}"
    if name in ("driver", "volume"):
        return f"{value} {name}"
    return (
        _number_words(name, int(value)) if re.fullmatch(r"\d{1,18}", value) else f"{name}={value}"
    )


class Names:
    """What one paper calls things: by the studies' `display_names`, or else in plain words."""

    def __init__(self, data: Dataset) -> None:
        self._own = {k: name for run in data.runs for k, name in run.display_names.items()}
        self._whole = {*data.labels.candidates, *data.trials["workload"]}
        self._several = len(data.labels.candidates) > 1
        priced = data.trials.dropna(subset="records_per_usd")
        currencies = price_currency(priced).dropna().unique()
        self._money = "unit of money" if len(currencies) > 1 else "dollar"
        if len(currencies) == 1:
            self._money = _MONEY.get(currencies[0], currencies[0])

    def name(self, name: str) -> str:
        """Of a candidate or workload."""
        return self._own.get(name, name)

    def point(self, point: str) -> str:
        if point in self._own or point in _ACROSS:
            return (_ACROSS | self._own)[point]
        settings = swept(point).items()
        return phrases(*(self._own.get(f"{k}={v}") or setting_words(k, v) for k, v in settings))

    def side(self, label: str) -> str:
        """Of a side of a comparison: a candidate, a workload and a point, or some of those."""
        ends = [len(label), *(comma.start() for comma in reversed([*re.finditer(", ", label)]))]
        for end in ends:
            if label[:end] in self._whole:
                return phrases(self.name(label[:end]), self.side(label[end + 2 :]))
        return self.point(label)

    def case(self, candidate: str, point: str) -> str:
        """The candidate, where there are several, and its settings."""
        settings = self.point(point)
        if not (self._several and settings):
            return settings or self.name(candidate)
        return f"{self.name(candidate)} with {settings}"

    def metric(self, name: str) -> Metric:
        """A metric, in the money that these results are priced in."""
        metric = RANKING_METRICS[name]
        if not metric.priced:
            return metric
        noun, unit = (text.replace("dollar", self._money) for text in (metric.noun, metric.unit))
        return replace(metric, noun=noun, unit=unit)

    def factors(self, cases: pd.DataFrame) -> pd.DataFrame:
        """A column of words for each thing that differs among these cases."""
        settings = pd.DataFrame(map(swept, cases["point"]), cases.index)
        table = pd.DataFrame(
            {"candidate": cases["candidate"].map(self.name)}
            | {
                name: values.map(
                    lambda v, name=name: self.point(f"{name}={v}" if v else name),
                    na_action="ignore",
                )
                for name, values in settings.items()
            }
        ).fillna("")
        return table[[name for name in table if table[name].nunique() > 1] or ["candidate"]]

    def labels(self, cases: pd.DataFrame) -> pd.Series:
        """Each case by whatever tells it from the others."""
        rows = self.factors(cases).itertuples(index=False)
        return pd.Series([phrases(*row) or "as it is" for row in rows], cases.index, object)
