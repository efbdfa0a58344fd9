"""Intervals and verdicts that agree with one another."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from kafkabench.analysis.estimates import Scope, percent
from kafkabench.analysis.intervals import clusters_to_detect, half_width
from kafkabench.analysis.pairing import SIDES
from kafkabench.analysis.remarks import NOTES, Remark
from kafkabench.store.metrics import LATENCY_METRICS, METRICS

COLUMNS = {
    **dict.fromkeys(["workload", "point", "metric", "candidate", "baseline"], object),
    **dict.fromkeys(["improvement_pct", "low_pct", "high_pct"], float),
    **dict.fromkeys(["verdict", "role", "scope"], object),
    **dict.fromkeys(["value", "baseline_value", "speed_pct", "price_pct", "cost_multiple"], float),
    "method": object,
    **dict.fromkeys(
        ["points", "clusters", "clusters_needed", "failed", "baseline_failed"], "Int64"
    ),
    **dict.fromkeys(["note", "remark", "subject_candidate", "subject_point"], object),
    **dict.fromkeys(["baseline_workload", "baseline_candidate", "baseline_point"], object),
}


class Verdict(StrEnum):
    EQUIVALENT = "equivalent"
    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "inconclusive"


def _first_that_fits(rows: pd.DataFrame, rules: list[tuple[pd.Series, str]]) -> pd.Series:
    return pd.Series(None, rows.index, object).case_when(rules)


def _alphas(rows: pd.DataFrame, families: Sequence[str]) -> pd.Series:
    """Return each row's alpha by Bonferroni's rule, for points and overall figures separately."""
    tested = rows["error"].notna()
    of_a_point = rows["scope"] == Scope.POINT
    first_of_comparison = tested & ~rows.assign(tested=tested).duplicated(
        [*SIDES, *families, "metric", "tested"]
    )
    groups = [rows[name] for name in families]
    points = (tested & of_a_point).groupby(groups).transform("sum")
    comparisons = first_of_comparison.groupby(groups).transform("sum")
    return rows["level"] / points.where(of_a_point, comparisons).clip(lower=1)


def _with_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    half = half_width(rows, rows["alpha"]) + rows["resolution"]
    ends = pd.DataFrame({"a": rows["log_ratio"] - half, "b": rows["log_ratio"] + half})
    for name, its in ends.groupby(rows["metric"]):
        ends.loc[its.index] = percent(its, METRICS[name])
    return rows.assign(low_pct=ends.min(axis=1), high_pct=ends.max(axis=1))


def _plain_verdicts(rows: pd.DataFrame, margin_pct: float) -> pd.Series:
    """Return the verdicts that follow from the intervals alone."""
    low, high = rows["low_pct"], rows["high_pct"]
    rules = [
        ((-margin_pct <= low) & (high <= margin_pct), Verdict.EQUIVALENT),
        (low > 0, Verdict.BETTER),
        (high < 0, Verdict.WORSE),
    ]
    return _first_that_fits(rows, list(rules)).fillna(Verdict.INCONCLUSIVE)


def _objections(rows: pd.DataFrame, verdicts: pd.Series) -> pd.Series:
    """Return the first reason, if any, for which each row gets no verdict."""
    ours, theirs = rows["failed"] > 0, rows["baseline_failed"] > 0
    favoured_by_failures = (
        (ours & (verdicts == Verdict.BETTER))
        | (theirs & (verdicts == Verdict.WORSE))
        | ((ours | theirs) & (verdicts == Verdict.EQUIVALENT))
    )
    rules = [
        (rows["obstacle"].notna(), rows["obstacle"]),
        (rows["log_ratio"].isna(), Remark.NO_WHOLE_CLUSTER),
        (rows["unthrottled"].eq(True), Remark.UNTHROTTLED),
        (rows["error"].isna(), Remark.ONE_CLUSTER),
        (favoured_by_failures, Remark.FAILURES),
        (rows["over_allowance"].eq(True), Remark.BURST),
        (rows["open_ended"].eq(True), Remark.NO_LIMIT),
        (rows["load_limited"].eq(True) & ~rows["differs_in_client"], Remark.LOAD_LIMITED),
    ]
    return _first_that_fits(rows, rules)


def _clusters_needed(row: Any) -> float:
    needed = clusters_to_detect(row.spread, row.wanted, int(row.sides), row.alpha)
    return max(needed, row.clusters + 1) if needed else math.nan


def judge(
    estimates: pd.DataFrame, margin_pct: float = 3, families: Sequence[str] = ("metric",)
) -> pd.DataFrame:
    """Return the rows of `estimate`, each with its 95% interval and its verdict.

    Two sides are equivalent when the whole interval lies within `margin_pct`. Intervals are
    widened for the number of comparisons that share the columns in `families`, so judge all of a
    study's comparisons in one call. Returns the columns of `Results.compare()`.
    """
    if estimates.empty:
        return pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    rows = estimates.reset_index(drop=True)
    rows = _with_intervals(rows.assign(alpha=_alphas(rows, families)))
    verdicts = _plain_verdicts(rows, margin_pct)
    objections = _objections(rows, verdicts)

    # What a new run would have to find: the difference seen, or the margin if that is larger.
    rows["wanted"] = (
        np.maximum(rows["log_ratio"].abs(), math.log1p(margin_pct / 100)) - rows["resolution"]
    )
    still_open = objections.isna() & (verdicts == Verdict.INCONCLUSIVE)
    findable = rows[still_open & (rows["wanted"] > 0)]
    needed = map(_clusters_needed, findable.itertuples())
    rows["clusters_needed"] = pd.Series(needed, findable.index, float)

    too_fine = still_open & (rows["wanted"] <= 0)
    lesser = [
        (too_fine & rows["metric"].isin(LATENCY_METRICS), Remark.ROUNDING),
        (too_fine, Remark.BRACKET),
        (rows["load_limited"].eq(True), Remark.ABOUT_CLIENT),
    ]
    judged = rows["scope"] != Scope.MEAN
    rows["verdict"] = verdicts.where(objections.isna(), Verdict.INCONCLUSIVE).where(judged)
    rows["remark"] = objections.fillna(_first_that_fits(rows, list(lesser))).where(judged)
    rows["note"] = [
        NOTES[row.remark].format(currencies=row.currencies) if row.remark in NOTES else None
        for row in rows.itertuples()
    ]
    for name in ("verdict", "remark", "scope", "method"):  # plain text, as a CSV file gives it back
        rows[name] = rows[name].map(str, na_action="ignore")
    return rows.reindex(columns=list(COLUMNS)).astype(COLUMNS)
