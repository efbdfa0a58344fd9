"""The columns of the results table: their order, their types, and the record that stores each."""

from collections.abc import Iterable, Mapping
from typing import get_args

import pandas as pd

from kafkabench.store.metrics import METRICS, PRICED_METRICS
from kafkabench.store.records import Cost, Role, Trial

SETTING = "set."
_FIRST = [
    *("candidate", "workload", "point", "cluster", "trial", "role", "purpose", "status", "reason"),
    *("records", "records_per_s", "mib_per_s", "p50_ms", "p99_ms", "usd_per_hour", "bottleneck"),
    "replicate",
]
TRIAL_COLUMNS = [
    *("workload", "point", "purpose", "status", "reason", "phase", "sequence", "started_at"),
    *("duration_s", "driver", "interrupted", "verified", "stored_records", "catch_up_s"),
    *("page_cache", "device_share_pct", "held", "search", "search_low", "search_high", "looks"),
    *("bottleneck", "evidence", "link_of", "burst", "broker_cpu_s_per_gib", "broker_cpu_cores"),
    *("fault", "hit_controller", "down", "brokers_down"),
]
ROLE_COLUMNS = [name for name in Role.model_fields if name not in ("clients", "percentiles_ms")]
# The latency metrics that have no field of their own, with their percentiles.
FURTHER_PERCENTILES = {
    name: metric.percentile
    for name, metric in METRICS.items()
    if metric.percentile and name not in ROLE_COLUMNS
}
COLUMNS = list(
    dict.fromkeys([*_FIRST, *TRIAL_COLUMNS, *ROLE_COLUMNS, *Cost.model_fields, *METRICS])
)


def _columns_of_type(kind: type) -> list[str]:
    fields = Trial.model_fields | Role.model_fields | Cost.model_fields
    types = {
        name: (field.annotation, *get_args(field.annotation)) for name, field in fields.items()
    }
    return [name for name in COLUMNS if kind in types.get(name, ())]


WHOLE_COLUMNS = _columns_of_type(int)
REAL_COLUMNS = list(dict.fromkeys([*_columns_of_type(float), "usd_per_hour", *METRICS]))


def typed_table(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """Return the rows as a results table, with every column, its dtype, and derived metrics.

    Priced metrics are in each row's own `currency`.
    """
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype(dict.fromkeys(REAL_COLUMNS, float) | dict.fromkeys(WHOLE_COLUMNS, "Int64"))
    for flag in ("interrupted", "verified"):
        table[flag] = table[flag].eq(True)
    for metric in METRICS.values():
        if metric.formula:
            table[metric.column] = metric.formula(table)
    return table


def price_currency(trials: pd.DataFrame) -> pd.Series:
    """Return the currency of each row's priced metrics. A reported cost is in dollars."""
    measured = (trials["cost_per_hour"] > 0) & trials["records_per_s"].notna()
    reported = trials["reported_usd_per_billion_records"] > 0
    return trials["currency"].astype(object).mask(reported & ~measured, "USD")


def in_dollars_only(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the table with priced metrics left empty where the price is not in dollars."""
    foreign = price_currency(trials) != "USD"
    return trials.assign(**{name: trials[name].mask(foreign) for name in PRICED_METRICS})


def each_trial_once(trials: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each trial, even if the trial has several roles."""
    # Imported tables may restart their trial numbers at each point.
    identity = ["candidate", "cluster", "workload", "point", "purpose", "trial", "status"]
    return trials.drop_duplicates(identity)
