"""The metrics, each declared once.

A declaration here makes a metric a column of the results, a column that tables can import, and a
choice for `compare`, `variance` and the charts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import pandas as pd

from kafkabench.errors import one_of


class Kind(Enum):
    """What a metric measures, which decides when two sides may be compared by it."""

    THROUGHPUT = auto()  # at a fixed rate that both kept up, only if priced; no verdict on a burst
    LATENCY = auto()  # only within one `latency_kind`; whole milliseconds widen the interval
    CPU = auto()  # always
    DISRUPTION = auto()  # always


@dataclass(frozen=True)
class Metric:
    """One column of the results by which candidates can be judged."""

    column: str
    noun: str
    unit: str
    kind: Kind
    lower_is_better: bool = False
    by_default: bool = False  # whether it is compared without being asked for
    priced: bool = False  # whether it depends on a price, and so needs one currency
    percentile: float | None = None  # of latency, from a trial's histogram or its only client
    formula: Callable[[pd.DataFrame], pd.Series] | None = None  # from other columns


def _latency(column: str, noun: str, percentile: float, *, by_default: bool = False) -> Metric:
    return Metric(
        column,
        noun,
        "ms",
        Kind.LATENCY,
        lower_is_better=True,
        by_default=by_default,
        percentile=percentile,
    )


def _disruption(column: str, noun: str, unit: str, *, by_default: bool = False) -> Metric:
    return Metric(column, noun, unit, Kind.DISRUPTION, lower_is_better=True, by_default=by_default)


def _known(values: pd.Series) -> pd.Series:
    """Return the values as floats, in which 0 becomes unknown."""
    return values.astype(float).replace(0, float("nan"))


def _records_per_money(trials: pd.DataFrame) -> pd.Series:
    """Return the records for one unit of each row's own currency."""
    measured = trials["records_per_s"] * 3600 / _known(trials["cost_per_hour"])
    return measured.fillna(1e9 / _known(trials["reported_usd_per_billion_records"]))


def _records_per_load_cpu_s(trials: pd.DataFrame) -> pd.Series:
    return _known(trials["records"]) / _known(trials["load_cpu_s"])


_DECLARED = [
    Metric("records_per_s", "throughput", "records/s", Kind.THROUGHPUT, by_default=True),
    Metric("mib_per_s", "byte throughput", "MiB/s", Kind.THROUGHPUT),
    Metric(
        "records_per_usd",
        "throughput per dollar",
        "records per dollar",
        Kind.THROUGHPUT,
        by_default=True,
        priced=True,
        formula=_records_per_money,
    ),
    _latency("p50_ms", "median latency", 50),
    _latency("p95_ms", "p95 latency", 95),
    _latency("p99_ms", "p99 latency", 99, by_default=True),
    _latency("p999_ms", "p99.9 latency", 99.9),
    Metric(
        "broker_cpu_s_per_gib",
        "broker CPU per GiB",
        "CPU seconds per GiB",
        Kind.CPU,
        lower_is_better=True,
        by_default=True,
    ),
    Metric(
        "records_per_load_cpu_s",
        "load per CPU second",
        "records per CPU second of the load generator",
        Kind.CPU,
        formula=_records_per_load_cpu_s,
    ),
    _disruption("longest_stall_s", "stall", "seconds of stall", by_default=True),
    _disruption("recovery_s", "time to recover", "seconds to recover"),
    _disruption("p99_before_ms", "p99 latency before the event", "ms"),
    _disruption("p99_during_ms", "p99 latency during the event", "ms"),
    _disruption("p99_after_ms", "p99 latency after the event", "ms"),
    _disruption("drain_s", "time to drain", "seconds to drain", by_default=True),
    Metric("catch_up_per_s", "catch-up rate", "records/s", Kind.DISRUPTION),
    _disruption("commit_p50_ms", "median commit latency", "ms"),
    _disruption("commit_p99_ms", "p99 commit latency", "ms"),
]
METRICS = {metric.column: metric for metric in _DECLARED}
PRICED_METRICS = [metric.column for metric in _DECLARED if metric.priced]
LATENCY_METRICS = [metric.column for metric in _DECLARED if metric.kind is Kind.LATENCY]
DEFAULT_METRICS = [metric.column for metric in _DECLARED if metric.by_default]
# Choices can also be ranked by their bill, which is not a column of the results table.
BILL = Metric(
    "usd_per_month", "monthly bill", "dollars a month", Kind.THROUGHPUT, lower_is_better=True
)
RANKING_METRICS = METRICS | {BILL.column: BILL}


def metric_named(name: str) -> Metric:
    """Return the metric with this column name, or raise an error that suggests the nearest."""
    return METRICS[one_of("metric", name, METRICS)]
