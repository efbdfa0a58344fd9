"""A run's ranking from start to finish: the metric for each workload, and the standings by it."""

import pandas as pd

from kafkabench.analysis.billing.ranking import rank_bills
from kafkabench.analysis.cases import describe, measured, succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.estimates import SPEED
from kafkabench.analysis.ranking import rank
from kafkabench.analysis.standings import no_standings
from kafkabench.errors import InputError, one_of
from kafkabench.store.columns import price_currency
from kafkabench.store.metrics import BILL, RANKING_METRICS


def usual_metrics(trials: pd.DataFrame) -> pd.Series:
    """The metric that answers each workload's question, indexed by workload.

    It is throughput per dollar where prices differ, and else throughput. Where all sides held one
    rate, or none has a rate, it is p99. A fault at a fixed rate is judged by its stall, and a
    backlog by its drain.
    """
    workloads = measured(trials)["workload"].unique()
    rows = succeeded(trials).assign(currency=price_currency)
    rows["currency"] = rows["currency"].where(rows["records_per_usd"].notna())
    by_workload = rows.groupby("workload")
    prices = rows.groupby(["workload", "candidate", "point"])["cost_per_hour"].mean().round(9)
    no_rate = by_workload[SPEED].count() == 0
    priced = (prices.groupby("workload").nunique() > 1) | no_rate
    priced &= by_workload["currency"].nunique() == 1

    offered = rows.groupby(["workload", "role"])["offered_per_s"].nunique()
    one_rate = describe(rows)["fixed_rate"].groupby("workload").all()
    one_rate &= offered.groupby("workload").max() == 1
    timed = (one_rate | no_rate) & (by_workload["p99_ms"].count() > 0)
    chosen = pd.Series(SPEED, priced.index, object).mask(timed, "p99_ms")
    chosen = chosen.mask(priced, "records_per_usd")
    chosen = chosen.mask(one_rate & (by_workload["longest_stall_s"].count() > 0), "longest_stall_s")
    return chosen.mask(by_workload["drained"].count() > 0, "drain_s").reindex(
        workloads, fill_value=SPEED
    )


def winners(data: Dataset, metric: str | None = None) -> pd.DataFrame:
    """The standings in each workload, by this metric, a race's own, or else the usual one."""
    if not metric and data.race and data.race.until == "decided" and data.race.metric:
        (metric,) = data.race.metric
    if metric and one_of("metric", metric, RANKING_METRICS) != BILL.column:
        return rank(data.counted, metric, data.margin_pct)
    if metric and data.target is None:
        raise InputError(f"{BILL.column} is the bill for a demand, and the study has no target.")
    billed = rank_bills(data)
    if metric:
        return billed
    trials = data.counted[~data.counted["workload"].isin(billed["workload"])]
    metrics = usual_metrics(trials)
    by_metric = trials.groupby(trials["workload"].map(metrics), sort=False)
    return _in_order(
        [billed, *(rank(rows, name, data.margin_pct) for name, rows in by_metric)], data
    )


def _in_order(parts: list[pd.DataFrame], data: Dataset) -> pd.DataFrame:
    """Standings as one table: those by a bill first, and then as the study lists its workloads."""
    table = pd.concat([no_standings(), *filter(len, parts)], ignore_index=True)
    places = {name: place for place, name in enumerate(data.counted["workload"].unique())}
    order = table["workload"].map(places).where(table["metric"] != BILL.column, -1)
    return table.loc[order.sort_values(kind="stable").index].reset_index(drop=True)
