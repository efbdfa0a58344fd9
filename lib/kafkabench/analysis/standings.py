"""Who is best, who is beaten and who is still in the running, from each side's gap to the leader.

A table of `sides` has a row for each case, with its key and these columns:

value     its figure, in the metric's unit
merit     a logarithm that is higher for the better side, and empty for one that cannot lead
clusters  how many gave a result
bar       the remark, if any, for which it cannot be called best
out       the remark, if any, for which it has lost whatever its figure

A table of gaps is indexed as the sides are, on a log scale, and positive for a side that is behind:

gap, low, high  the estimate and its two one-sided bounds
obstacle        the remark, if any, for which no further cluster would make the two comparable
about_client    whether the two differ in a client's setting, on the same clusters
"""

import math
from collections.abc import Callable
from enum import StrEnum

import numpy as np
import pandas as pd

from kafkabench.analysis.remarks import NOTES, Remark
from kafkabench.store.metrics import BILL, Metric

COLUMNS = {
    **dict.fromkeys(["workload", "candidate", "point", "metric"], object),
    **dict.fromkeys(["value", "behind_pct", "behind_low_pct", "behind_high_pct"], float),
    "standing": object,
    "clusters": "Int64",
    **dict.fromkeys(["leads", "needs_clusters"], bool),
    **dict.fromkeys(["role", "currency", "note", "remark"], object),
}
_FLATTERING = [Remark.FAILURES, Remark.BURST]
_UNDERSTATING = [Remark.LOAD_LIMITED, Remark.NO_LIMIT]

# Given the row of its rival for some sides, it returns their gaps.
Gaps = Callable[[pd.Series], pd.DataFrame]


class Standing(StrEnum):
    BEST = "best"
    RUNNING = "in the running"
    BEATEN = "beaten"


def bars(facts: pd.DataFrame) -> pd.Series:
    """Why each case of `describe` cannot be called best, if it cannot."""
    rules = [
        (facts["failed"] > 0, Remark.FAILURES),
        (facts["over_allowance"], Remark.BURST),
        (facts["load_limited"], Remark.LOAD_LIMITED),
        (facts["open_ended"], Remark.NO_LIMIT),
    ]
    return pd.Series(None, facts.index, object).case_when(rules)


def _tops(sides: pd.DataFrame, among: pd.Series) -> pd.Series:
    """For each side, the row of the one with the most merit `among` those of its workload."""
    rows = sides[among & sides["out"].isna()].dropna(subset="merit")
    return sides["workload"].map(rows.groupby("workload")["merit"].idxmax())


def _gaps_to(rivals: pd.Series, gaps: Gaps) -> pd.DataFrame:
    others = rivals[rivals.notna() & (rivals != rivals.index)].astype(int)
    found = gaps(others) if len(others) else pd.DataFrame()
    table = found.reindex(rivals.index, columns=["gap", "low", "high", "obstacle", "about_client"])
    return table.astype({"gap": float, "low": float, "high": float, "obstacle": object})


def _can_be_told(sides: pd.DataFrame, gaps: pd.DataFrame) -> pd.Series:
    """Which gaps count. A figure that is only a floor may hide a better side."""
    about_client = gaps["about_client"].eq(True) & (sides["bar"] == Remark.LOAD_LIMITED)
    return gaps["obstacle"].isna() & (~sides["bar"].isin(_UNDERSTATING) | about_client)


def _beaten(sides: pd.DataFrame, leaders: pd.Series, behind: pd.DataFrame, gaps: Gaps) -> pd.Series:
    """A leader that failures or a burst flatter beats nobody: the best of the others does."""
    rivals = _tops(sides, ~sides["bar"].isin(_FLATTERING))
    behind = behind.mask(rivals != leaders, _gaps_to(rivals.where(rivals != leaders), gaps), axis=0)
    surely = (behind["low"].astype(float) > 0) & _can_be_told(sides, behind)
    return surely | (sides["out"].notna() & leaders.notna())


def _behind_pct(gap: pd.Series, metric: Metric) -> pd.Series:
    """How much lower than the leader's a throughput is, or how much higher a cost or latency."""
    gap = gap.clip(-700, 700)
    return 100 * (np.expm1(gap) if metric.lower_is_better else -np.expm1(-gap)) + 0.0


def stand(sides: pd.DataFrame, gaps: Gaps, metric: Metric, margin_pct: float) -> pd.DataFrame:
    """The sides of each workload with their standings, the leader first."""
    workloads = sides["workload"]
    leaders = _tops(sides, pd.Series(True, sides.index))
    leads = pd.Series(leaders == sides.index, sides.index)
    behind = _gaps_to(leaders, gaps)
    beaten = _beaten(sides, leaders, behind, gaps)

    within_margin = behind["low"] >= -math.log1p(margin_pct / 100)
    harmless = leads | beaten | (within_margin & _can_be_told(sides, behind))
    best = leads & sides["bar"].isna() & harmless.groupby(workloads).transform("all")
    comparable = ~leads & ~beaten & behind["obstacle"].isna() & leaders.notna()
    undecided = (comparable & ~within_margin).groupby(workloads).transform("any")

    no_bounds = pd.Series(Remark.ONE_CLUSTER, sides.index).where(comparable & behind["low"].isna())
    reasons = [sides["out"], behind["obstacle"], sides["bar"], no_bounds]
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
    order = pd.DataFrame(
        {"workload": pd.factorize(workloads)[0], "follows": ~leads, "out": sides["out"].notna()}
    ).assign(behind=table["behind_pct"], merit=-sides["merit"])
    table = table.loc[order.sort_values(list(order), kind="stable").index]
    return table.reindex(columns=list(COLUMNS)).astype(COLUMNS).reset_index(drop=True)


def no_standings() -> pd.DataFrame:
    return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)


def most_it_could_cost(rows: pd.DataFrame) -> float:
    """By how many percent another of a workload's sides could be better than its leader.

    It is unknown if one that is still in the running has no bounds, or bounds that do not count.
    """
    rivals = rows[(rows["standing"] == Standing.RUNNING) & ~rows["leads"]]
    if not rivals["remark"].dropna().isin([*_FLATTERING, Remark.MAY_BE_SLOW]).all():
        return float("nan")
    return float((-rivals["behind_low_pct"]).clip(lower=0).max(skipna=False)) if len(rivals) else 0


def opening(ranked: pd.DataFrame) -> pd.DataFrame:
    """The standings with which a paper opens: those of the first workload that has a contest.

    A bill is an answer by itself. There are no rows where nothing has a result.
    """
    led = ranked[ranked["workload"].isin(ranked.loc[ranked["leads"], "workload"])]
    rivals = led.groupby("workload")["value"].transform("count") > 1
    contests = led[rivals | (led["metric"] == BILL.column)]
    rows = contests if len(contests) else led
    return rows[rows["workload"].isin(rows["workload"].head(1))].reset_index(drop=True)
