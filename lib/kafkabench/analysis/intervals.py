"""Intervals and sample sizes. Every input is one number for each cluster, on a log scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy.special import stdtrit

ALPHA = 0.05
POWER = 0.8
MOST_CLUSTERS = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference of means. `error` is its standard error, None where a side has one cluster."""

    value: float
    clusters: int
    error: float | None = None
    freedom: float = 0
    spread: float = 0  # the standard error that one cluster a side would give
    sides: int = 1

    def half_width(self, alpha: float = ALPHA) -> float | None:
        return None if self.error is None else float(stdtrit(self.freedom, 1 - alpha / 2)) * self.error


def one_sample(values: Sequence[float]) -> Estimate:
    """Student's t. On differences taken within each cluster, this is the paired t."""
    n = len(values)
    if n < 2:
        return Estimate(values[0], n)
    spread = math.sqrt(variance(values))
    return Estimate(fmean(values), n, spread / math.sqrt(n), n - 1, spread)


def welch(subject: Sequence[float], baseline: Sequence[float]) -> Estimate:
    difference, clusters = fmean(subject) - fmean(baseline), min(len(subject), len(baseline))
    if clusters < 2:
        return Estimate(difference, clusters)
    sides = [(variance(side), len(side)) for side in (subject, baseline)]
    total = sum(spread / n for spread, n in sides)
    freedom = 1 / sum((spread / n / total) ** 2 / (n - 1) for spread, n in sides) if total else clusters - 1
    return Estimate(difference, clusters, math.sqrt(total), freedom, math.sqrt(sides[0][0] + sides[1][0]), sides=2)


def detectable(spread: float, clusters: int, sides: int, alpha: float = ALPHA) -> float:
    """The smallest true log ratio that would be found in four runs out of five."""
    freedom = sides * (clusters - 1)
    return float(stdtrit(freedom, 1 - alpha / 2) + stdtrit(freedom, POWER)) * spread / math.sqrt(clusters)


def clusters_needed(spread: float, log_ratio: float, sides: int, alpha: float = ALPHA) -> int | None:
    """Clusters a side for a new run to detect this ratio, or None if it takes over a thousand."""
    if detectable(spread, MOST_CLUSTERS, sides, alpha) > abs(log_ratio):
        return None
    return next(n for n in range(2, MOST_CLUSTERS + 1) if detectable(spread, n, sides, alpha) <= abs(log_ratio))
