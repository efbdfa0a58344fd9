"""Intervals and sample sizes. Every input is one number for each cluster, on a log scale.

An estimate is a row with these columns:

log_ratio  a mean, or a difference of means
clusters   how many the smaller side has
error      its standard error, which is empty where that is one cluster
freedom    the degrees of freedom of that error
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
    """How strictly trials are judged."""

    alpha: float = ALPHA
    borrowed: int = 1  # degrees of freedom, for each side on clusters of its own


def level_for(looks: int) -> Level:
    """The level for data that may be judged so many times, with more measured after each."""
    if looks <= 1:
        return Level()
    return Level(ALPHA / (_RACE_DIVISOR * max(looks / _RACE_LOOKS, 1)), borrowed=2)


def level_of(trials: pd.DataFrame) -> Level:
    """The level for these trials. A race's is stricter, since its data chose when to stop."""
    looks = trials.get("looks", pd.Series()).max()
    return level_for(1 if pd.isna(looks) else int(looks))


def one_sample(samples: "SeriesGroupBy") -> pd.DataFrame:
    """An estimate of each group's mean. On differences within clusters, this is the paired t."""
    clusters, spread = samples.count(), samples.std()
    return pd.DataFrame(
        {
            "log_ratio": samples.mean(),
            "clusters": clusters,
            "error": spread / np.sqrt(clusters),
            "freedom": clusters - 1,
            "spread": spread,
            "sides": 1,
        }
    )


def welch(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """An estimate of the difference between two estimates of means, row by row."""
    clusters = np.minimum(ours["clusters"], theirs["clusters"])
    variance = ours["error"] ** 2 + theirs["error"] ** 2
    shares = sum((side["error"] ** 2 / variance) ** 2 / side["freedom"] for side in (ours, theirs))
    return pd.DataFrame(
        {
            "log_ratio": ours["log_ratio"] - theirs["log_ratio"],
            "clusters": clusters,
            "error": np.sqrt(variance),
            "freedom": (clusters - 1).astype(float).mask(variance > 0, 1 / shares),
            "spread": np.hypot(ours["spread"], theirs["spread"]),
            "sides": 2,
        }
    )


def half_width(estimates: pd.DataFrame, alpha: float | pd.Series = ALPHA) -> pd.Series:
    """How far each estimate's interval reaches to either side, by Student's t."""
    return stdtrit(estimates["freedom"].astype(float), 1 - alpha / 2) * estimates["error"]


def detectable(spread: float, clusters: int, sides: int, alpha: float = ALPHA) -> float:
    """The smallest true log ratio that would be found in four runs out of five."""
    freedom = sides * (clusters - 1)
    reach = float(stdtrit(freedom, 1 - alpha / 2) + stdtrit(freedom, POWER))
    return reach * spread / math.sqrt(clusters)


def clusters_to_detect(
    spread: float, log_ratio: float, sides: int, alpha: float = ALPHA
) -> int | None:
    """Clusters a side for a new run to detect this ratio, or None if it takes over a thousand."""
    counts = range(2, MOST_CLUSTERS + 1)
    first = bisect_left(
        counts, True, key=lambda n: detectable(spread, n, sides, alpha) <= abs(log_ratio)
    )
    return counts[first] if first < len(counts) else None
