"""How much repeats differ, whether between clusters or between trials, and how many clusters a question needs."""

import math
from collections.abc import Sequence
from statistics import fmean, median, stdev

import pandas as pd

from kafkabench.analysis.cells import KEY, Cell, Row, cells
from kafkabench.analysis.intervals import clusters_needed

OUTLIER_SCORE = 3.5  # robust z-score, from the median absolute deviation
OUTLIER_LEAST_PCT = 5
OUTLIER_LEAST_TRIALS = 5
_FIGURES = ["mean", "deviation", "cv_pct", "between_clusters_cv_pct", "between_trials_cv_pct", "cluster_share_pct"]


def components(groups: Sequence[Sequence[float]]) -> tuple[float | None, float | None]:
    """Variance between and within groups, by one-way analysis of variance. Groups may differ in size."""
    k, n = len(groups), sum(map(len, groups))
    if n == k:
        return None, None
    means = [fmean(group) for group in groups]
    within = sum((value - mean) ** 2 for group, mean in zip(groups, means, strict=True) for value in group) / (n - k)
    if k < 2:
        return None, within
    grand = fmean(value for group in groups for value in group)
    among = sum(len(group) * (mean - grand) ** 2 for group, mean in zip(groups, means, strict=True)) / (k - 1)
    typical_size = (n - sum(len(group) ** 2 for group in groups) / n) / (k - 1)
    return max((among - within) / typical_size, 0), within


def _cv_pct(log_variance: float | None) -> float | None:
    return None if log_variance is None else 100 * math.sqrt(math.expm1(min(log_variance, 700)))


def _row(cell: Cell, metric: str, difference_pct: float) -> Row:
    values, groups = cell.values(metric), list(cell.logs(metric).values())
    row = cell.key | {"clusters": len(cell.kinds("replicate")), "trials": len(values), "mean": fmean(values)}
    if len(values) > 1:
        row |= {"deviation": stdev(values), "cv_pct": 100 * stdev(values) / row["mean"] if row["mean"] else None}
    between, within = components(groups)
    row |= {"between_clusters_cv_pct": _cv_pct(between), "between_trials_cv_pct": _cv_pct(within)}
    if between is not None and within is not None and between + within:
        row["cluster_share_pct"] = 100 * between / (between + within)
    if len(groups) > 1:
        spread = math.sqrt(2) * stdev(map(fmean, groups))
        row["clusters_needed"] = clusters_needed(spread, math.log1p(difference_pct / 100), sides=2)
    return row


def variance(trials: pd.DataFrame, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
    """`clusters_needed` is for each of two candidates as noisy as this one, to detect `difference_pct`."""
    rows = [_row(cell, metric, difference_pct) for cell in cells(trials) if cell.values(metric)]
    table = pd.DataFrame(rows, columns=[*KEY, "clusters", "trials", *_FIGURES, "clusters_needed"])
    return table.astype(dict.fromkeys(_FIGURES, "float64") | {"clusters_needed": "Int64"})


def outliers(trials: pd.DataFrame, metric: str = "records_per_s") -> pd.DataFrame:
    """Trials far from the others of their cell. They are shown, and stay in every mean."""
    rows = []
    for cell in cells(trials):
        values = cell.values(metric)
        if len(values) < OUTLIER_LEAST_TRIALS or not (middle := median(values)):
            continue
        scale = 1.4826 * median(abs(value - middle) for value in values)
        limit = max(OUTLIER_SCORE * scale, middle * OUTLIER_LEAST_PCT / 100)
        rows += [
            cell.key | {"trial": row["trial"], "value": value, "from_median_pct": 100 * (value / middle - 1)}
            for row in cell.rows
            if (value := row.get(metric)) is not None and abs(value - middle) > limit
        ]
    return pd.DataFrame(rows, columns=[*KEY, "trial", "value", "from_median_pct"])
