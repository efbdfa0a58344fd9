"""The standing of each choice (best, in the running or beaten), from its gap to the leader.

A table of `sides` has a row for each case, with its key and these columns:

value         its figure, in the metric's unit
score         a logarithm that is higher for the better side, and empty for one that cannot lead
clusters      the number of clusters that gave a result
caveat        the Remark, if any, for which it cannot be called best
disqualified  the Remark, if any, for which it is beaten whatever its figure

A table of gaps has the same index. It is on a log scale, and positive for a side that is behind:

gap, low, high  the estimate and its two one-sided bounds
obstacle        the Remark, if any, for which more clusters would not make the two comparable
about_client    whether the two differ in a client setting, on the same clusters
"""

import math
from collections.abc import Callable
from enum import StrEnum

import numpy as np
import pandas as pd

from kafkabench.analysis.remarks import NOTES, Remark
from kafkabench.store.metrics import Metric

COLUMNS = {
    **dict.fromkeys(["workload", "candidate", "point", "metric"], object),
    **dict.fromkeys(["value", "behind_pct", "behind_low_pct", "behind_high_pct"], float),
    "standing": object,
    "clusters": "Int64",
    **dict.fromkeys(["leads", "needs_clusters"], bool),
    **dict.fromkeys(["role", "currency", "note", "remark", "meets_target"], object),
    **dict.fromkeys(["lead_pct", "regret_pct", "regret"], float),
    "tests_target": object,  # whether its trials put the target to the test
}
_MAY_BE_TOO_GOOD = [Remark.FAILURES, Remark.BURST, Remark.UNCONFIRMED]
_MAY_BE_TOO_POOR = [Remark.LOAD_LIMITED, Remark.NO_LIMIT]

# Given the row of its rival for some sides, it returns their gaps.
Gaps = Callable[[pd.Series], pd.DataFrame]


class Standing(StrEnum):
    BEST = "best"
    RUNNING = "in the running"
    BEATEN = "beaten"


def caveats(facts: pd.DataFrame) -> pd.Series:
    """Return the reason, if any, why each case of `describe` cannot be called best."""
    rules = [
        (facts["failed"] > 0, Remark.FAILURES),
        (facts["over_allowance"], Remark.BURST),
        (facts["load_limited"], Remark.LOAD_LIMITED),
        (facts["open_ended"], Remark.NO_LIMIT),
    ]
    return pd.Series(None, facts.index, object).case_when(rules)


def _tops(sides: pd.DataFrame, among: pd.Series) -> pd.Series:
    """Return, for each side, the row with the highest score `among` those of its workload."""
    rows = sides[among & sides["disqualified"].isna()].dropna(subset="score")
    return sides["workload"].map(rows.groupby("workload")["score"].idxmax())


def _gaps_to(rivals: pd.Series, gaps: Gaps) -> pd.DataFrame:
    others = rivals[rivals.notna() & (rivals != rivals.index)].astype(int)
    found = gaps(others) if len(others) else pd.DataFrame()
    table = found.reindex(rivals.index, columns=["gap", "low", "high", "obstacle", "about_client"])
    return table.astype({"gap": float, "low": float, "high": float, "obstacle": object})


def _can_be_told(sides: pd.DataFrame, gaps: pd.DataFrame) -> pd.Series:
    """Return which gaps count. A figure that is only a lower bound may hide a better side."""
    about_client = gaps["about_client"].eq(True) & (sides["caveat"] == Remark.LOAD_LIMITED)
    return gaps["obstacle"].isna() & (~sides["caveat"].isin(_MAY_BE_TOO_POOR) | about_client)


def _beaten(sides: pd.DataFrame, leaders: pd.Series, behind: pd.DataFrame, gaps: Gaps) -> pd.Series:
    """Return which sides are beaten by the best side whose figure cannot be too good."""
    rivals = _tops(sides, ~sides["caveat"].isin(_MAY_BE_TOO_GOOD))
    behind = behind.mask(rivals != leaders, _gaps_to(rivals.where(rivals != leaders), gaps), axis=0)
    surely = (behind["low"].astype(float) > 0) & _can_be_told(sides, behind)
    return surely | (sides["disqualified"].notna() & leaders.notna())


def _behind_pct(gap: pd.Series, metric: Metric) -> pd.Series:
    """Return how much lower a throughput is than the leader's, or how much higher a cost is."""
    gap = gap.clip(-700, 700)
    return 100 * (np.expm1(gap) if metric.lower_is_better else -np.expm1(-gap)) + 0.0


def _lead_pct(behind_pct: pd.Series, metric: Metric) -> pd.Series:
    """Return how much better the leader is than each side, in percent of that side's figure."""
    if metric.lower_is_better:
        return 100 - 100 / (1 + behind_pct / 100)
    return 100 / (1 - behind_pct / 100).clip(lower=1e-9) - 100


def _regret_pct(table: pd.DataFrame) -> pd.Series:
    """Return by how much, at most, another side of the workload could be better than the leader.

    It is unknown if a side that is still in the running has no usable bounds.
    """
    rivals = (table["standing"] == Standing.RUNNING) & ~table["leads"]
    usable = table["remark"].isna() | table["remark"].isin([*_MAY_BE_TOO_GOOD, Remark.MAY_MISS])
    gain = (-table["behind_low_pct"]).clip(lower=0).where(usable).where(rivals, 0)
    unknown = gain.isna().groupby(table["workload"]).transform("any")
    return gain.groupby(table["workload"]).transform("max").mask(unknown)


def stand(sides: pd.DataFrame, gaps: Gaps, metric: Metric, margin_pct: float) -> pd.DataFrame:
    """Return the sides of each workload with their standings, the leader first."""
    workloads = sides["workload"]
    leaders = _tops(sides, pd.Series(True, sides.index))
    leads = pd.Series(leaders == sides.index, sides.index)
    behind = _gaps_to(leaders, gaps)
    beaten = _beaten(sides, leaders, behind, gaps)

    within_margin = behind["low"] >= -math.log1p(margin_pct / 100)
    harmless = leads | beaten | (within_margin & _can_be_told(sides, behind))
    best = leads & sides["caveat"].isna() & harmless.groupby(workloads).transform("all")
    comparable = ~leads & ~beaten & behind["obstacle"].isna() & leaders.notna()
    undecided = (comparable & ~within_margin).groupby(workloads).transform("any")

    no_bounds = pd.Series(Remark.ONE_CLUSTER, sides.index).where(comparable & behind["low"].isna())
    reasons = [sides["disqualified"], behind["obstacle"], sides["caveat"], no_bounds]
    remark = pd.Series(None, sides.index, object).case_when([(r.notna(), r) for r in reasons])
    table = sides.assign(
        metric=metric.column,
        behind_pct=_behind_pct(behind["gap"].mask(leads, 0), metric),
        behind_low_pct=_behind_pct(behind["low"], metric),
        behind_high_pct=_behind_pct(behind["high"], metric),
        standing=np.select([best, beaten], [Standing.BEST, Standing.BEATEN], Standing.RUNNING),
        leads=leads,
        needs_clusters=undecided & (leads | (comparable & ~(behind["low"] > 0))),
        remark=remark.map(str, na_action="ignore"),
        note=remark.map({k: v.format(currencies="several currencies") for k, v in NOTES.items()}),
    )
    table["lead_pct"] = _lead_pct(table["behind_pct"], metric)
    table["regret_pct"] = _regret_pct(table).where(leads)
    table["regret"] = table["value"] * table["regret_pct"] / 100
    order = pd.DataFrame(
        {
            "workload": pd.factorize(workloads)[0],
            "follows": ~leads,
            "disqualified": sides["disqualified"].notna(),
        }
    ).assign(behind=table["behind_pct"], score=-sides["score"])
    table = table.loc[order.sort_values(list(order), kind="stable").index]
    return table.reindex(columns=list(COLUMNS)).astype(COLUMNS).reset_index(drop=True)


def no_standings() -> pd.DataFrame:
    return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)


def opening(ranked: pd.DataFrame) -> pd.DataFrame:
    """Return the standings of the workload that answers the paper's question, the leader first.

    That is the first workload whose trials tested the target, or else the first with a target, or
    else the first with several results. If every choice misses the target, there is no leader.
    With no results, there are no rows.
    """
    ranked = ranked[~ranked["remark"].isin([Remark.SHORTER, Remark.OTHER_RATE])]
    by_workload = ranked.groupby("workload")
    has_leader = by_workload["leads"].transform("any").astype(bool)
    has_target = by_workload["meets_target"].transform("count") > 0
    has_rivals = by_workload["value"].transform("count") > 1
    tests_target = ranked["tests_target"].eq(True).groupby(ranked["workload"]).transform("any")
    preferred = [tests_target, has_leader & has_target, has_target, has_leader & has_rivals]
    rows = next((ranked[each] for each in [*preferred, has_leader] if each.any()), ranked.head(0))
    rows = rows[rows["workload"].isin(rows["workload"].head(1))]
    return rows.sort_values("leads", ascending=False, kind="stable", ignore_index=True)
