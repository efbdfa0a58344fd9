"""The figures of each case: its rate and latency, its cost in each unit, and its bottleneck."""

import pandas as pd

from kafkabench.analysis.bursts import burst_kinds
from kafkabench.analysis.cases import (
    KEY,
    count,
    distinct,
    interval,
    load_cpu_s_per_gib,
    succeeded,
    typical,
)
from kafkabench.store.columns import price_currency
from kafkabench.study.prices import HOURS_PER_MONTH

_RATES = [
    *("mib_per_s", "offered_per_s", "network_mib_per_s", "compression_ratio"),
    *("search_low", "search_high"),
]
_PLACEMENT = [
    *("own_rack_pct", "cross_rack_mib_per_s", "replication_cross_rack_mib_per_s", "partition_skew"),
    *("remote_pct", "local_disk_mib", "upload_lag_s", "remote_read_pct"),
]
COLUMNS = [
    *(*KEY, "clusters", "trials", "failed"),
    *("records_per_s", "low_per_s", "high_per_s", "min_per_s", "max_per_s", *_RATES),
    *("p50_ms", "p99_ms", "p99_low_ms", "p99_high_ms", "latency_kind", "records_per_batch"),
    *_PLACEMENT,
]
LIMIT_COLUMNS = [
    *(*KEY, "bottleneck", "evidence", "trial", "burst"),
    *("broker_cpu_s_per_gib", "load_cpu_s_per_gib"),
]


def latency(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each case's typical p50 and p99 latency, indexed by its key.

    Where clients' percentiles cannot be merged, it gives their range. A case whose trials measured
    different kinds of latency has none.
    """
    cases = succeeded(trials).groupby(KEY, sort=False)
    table = typical(trials, ["p50_ms", "p99_ms"]).assign(
        p99_low_ms=cases["p99_low_ms"].min(),
        p99_high_ms=cases["p99_high_ms"].max(),
        latency_kind=cases["latency_kind"].first(),
    )
    return table[cases["latency_kind"].nunique() <= 1]


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each case's rate, with its interval over clusters and its range, and its latency."""
    rates = succeeded(trials).groupby(KEY, sort=False)["records_per_s"]
    parts = [
        typical(trials, ["records_per_s"]),
        interval(trials, "records_per_s").add_suffix("_per_s"),
        rates.agg(["min", "max"]).add_suffix("_per_s"),
        typical(trials, _RATES),
        latency(trials),
        typical(trials, ["records_per_batch", *_PLACEMENT]),
    ]
    counts = count(trials)
    return counts.join([part.reindex(counts.index) for part in parts]).reset_index()


def cost_columns(currency: str) -> dict[str, str]:
    """Return the name of each column of `cost` that depends on the currency."""
    money = currency.lower()
    return {
        "hourly": f"{money}_per_hour",
        "per_billion": f"{money}_per_billion_records",
        "per_broker": f"records_per_s_per_broker_{money}_hour",
        "per_mib": f"{money}_per_month_per_mib_s",
    }


def cost(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the cost of each case that has a price, in each unit that benchmarks publish.

    Columns are named for their currency, so that two currencies never share one.
    """
    figures = ["records_per_usd", "records_per_s", "mib_per_s"]
    cases = typical(trials, [*figures, "cost_per_hour", "broker_cost_per_hour"])
    cases = cases.where(cases > 0).dropna(subset="records_per_usd")
    currencies = distinct(trials.assign(currency=price_currency(trials)), "currency")
    units = pd.DataFrame(
        {
            "currency": currencies[currencies.map(len) == 1].map(min).reindex(cases.index),
            "hourly": cases["cost_per_hour"],
            "per_billion": 1e9 / cases["records_per_usd"],
            "million_records_per_cent": cases["records_per_usd"] / 1e8,
            "per_broker": cases["records_per_s"] / cases["broker_cost_per_hour"],
            "per_mib": cases["cost_per_hour"] * HOURS_PER_MONTH / cases["mib_per_s"],
        }
    ).reset_index()
    named = [
        rows.rename(columns=cost_columns(currency))
        for currency, rows in units.groupby("currency", sort=False)
    ]
    if not named:
        return pd.DataFrame(columns=[*KEY, "currency"])
    return pd.concat(named).sort_index().reset_index(drop=True)


def bursts(trials: pd.DataFrame) -> pd.Series:
    """Return the kinds of burst among each case's trials, indexed by its key."""
    cases = succeeded(trials).dropna(subset="burst").groupby(KEY, sort=False)
    return cases["burst"].agg(lambda texts: ", ".join(burst_kinds(texts)))


def bottlenecks(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each case's commonest bottleneck, one trial's evidence, and its CPU per GiB."""
    rows = succeeded(trials).reset_index(drop=True)
    rows = rows.assign(
        votes=rows.groupby([*KEY, "bottleneck"], dropna=False)["bottleneck"].transform("count"),
    )
    cases = rows.groupby(KEY, sort=False)
    examples = rows.loc[cases["votes"].idxmax()].set_index(KEY)
    limits = examples[["bottleneck", "evidence", "trial"]].assign(
        burst=bursts(trials),
        broker_cpu_s_per_gib=typical(trials, ["broker_cpu_s_per_gib"])["broker_cpu_s_per_gib"],
        load_cpu_s_per_gib=load_cpu_s_per_gib(trials),
    )
    return limits.reset_index()


def frontier(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each priced candidate at its fastest point, cheapest first.

    A candidate is `efficient` unless another with the same workload, role and currency is as cheap
    and faster.
    """
    cases = typical(trials, ["cost_per_hour", "records_per_s"]).dropna()
    cases = cases.join(succeeded(trials).groupby(KEY)["currency"].first())
    fastest = cases.reset_index().sort_values("records_per_s", ascending=False, kind="stable")
    table = fastest.drop_duplicates(["workload", "role", "candidate"])
    table = table.sort_values("cost_per_hour", kind="stable", ignore_index=True)
    best_so_far = table.groupby(["workload", "role", "currency"])["records_per_s"].cummax()
    is_first = ~table.duplicated(["workload", "role", "currency", "records_per_s"])
    return table.assign(efficient=is_first & (table["records_per_s"] == best_so_far))
