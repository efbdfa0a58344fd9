"""Intervals and sample sizes. Every input is one number for each cluster, on a log scale.

An estimate is a row with these columns:

log_ratio  a mean, or a difference of means
clusters   how many the smaller side has
error      its standard error, which is empty where that is one cluster
dof        the degrees of freedom of that error
spread     the standard error that one cluster a side would give
sides      how many groups of clusters it took: 1 or 2
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

if TYPE_CHECKING:
    from pandas.api.typing import SeriesGroupBy

ALPHA = 0.05
POWER = 0.8
MOST_CLUSTERS = 1000
_RACE_DIVISOR, _RACE_LOOKS = 5, 9  # a fifth of ALPHA pays for judging up to nine times


@dataclass(frozen=True)
class Level:
    """The significance level of a test, and how much variance it pools."""

    alpha: float = ALPHA
    pooled_dof: int = 1  # the degrees of freedom that an unpaired side takes from its pool


def level_for(looks: int) -> Level:
    """Return the level for data that is tested `looks` times, with more measured after each."""
    if looks <= 1:
        return Level()
    return Level(ALPHA / (_RACE_DIVISOR * max(looks / _RACE_LOOKS, 1)), pooled_dof=2)


def level_of(trials: pd.DataFrame) -> Level:
    """Return the level for these trials. A race's is stricter, as its data decides its end."""
    looks = trials.get("looks", pd.Series()).max()
    return level_for(1 if pd.isna(looks) else int(looks))


def one_sample(samples: "SeriesGroupBy") -> pd.DataFrame:
    """Return an estimate of each group's mean. On paired differences, this is the paired t."""
    clusters, spread = samples.count(), samples.std()
    return pd.DataFrame(
        {
            "log_ratio": samples.mean(),
            "clusters": clusters,
            "error": spread / np.sqrt(clusters),
            "dof": clusters - 1,
            "spread": spread,
            "sides": 1,
        }
    )


def welch(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Return an estimate of the difference between two estimates of means, row by row."""
    clusters = np.minimum(ours["clusters"], theirs["clusters"])
    variance = ours["error"] ** 2 + theirs["error"] ** 2
    shares = sum((side["error"] ** 2 / variance) ** 2 / side["dof"] for side in (ours, theirs))
    return pd.DataFrame(
        {
            "log_ratio": ours["log_ratio"] - theirs["log_ratio"],
            "clusters": clusters,
            "error": np.sqrt(variance),
            "dof": (clusters - 1).astype(float).mask(variance > 0, 1 / shares),
            "spread": np.hypot(ours["spread"], theirs["spread"]),
            "sides": 2,
        }
    )


def half_width(estimates: pd.DataFrame, alpha: float | pd.Series = ALPHA) -> pd.Series:
    """Return half the width of each estimate's interval, by Student's t."""
    return stdtrit(estimates["dof"].astype(float), 1 - alpha / 2) * estimates["error"]


def detectable(spread: float, clusters: int, sides: int, alpha: float = ALPHA) -> float:
    """Return the smallest true log ratio that would be detected with a power of 80%."""
    dof = sides * (clusters - 1)
    t_sum = float(stdtrit(dof, 1 - alpha / 2) + stdtrit(dof, POWER))
    return t_sum * spread / math.sqrt(clusters)


def clusters_to_detect(
    spread: float, log_ratio: float, sides: int, alpha: float = ALPHA
) -> int | None:
    """Return the clusters for each side to detect this ratio, or None if over a thousand."""
    counts = range(2, MOST_CLUSTERS + 1)
    first = bisect_left(
        counts, True, key=lambda n: detectable(spread, n, sides, alpha) <= abs(log_ratio)
    )
    return counts[first] if first < len(counts) else None
