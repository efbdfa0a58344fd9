"""How much repeats differ, between clusters and between trials, and the clusters a run needs."""

import math

import numpy as np
import pandas as pd

from kafkabench.analysis.cases import KEY, By, count, logarithms, per_cluster, succeeded
from kafkabench.analysis.intervals import clusters_to_detect
from kafkabench.errors import InputError

OUTLIER_SCORE = 3.5  # robust z-score, from the median absolute deviation
OUTLIER_LEAST_PCT = 5
OUTLIER_LEAST_TRIALS = 5
NORMAL_MAD = 1.4826  # deviations of a normal distribution in one median absolute deviation


def _cv_pct(log_variance: pd.Series) -> pd.Series:
    return 100 * np.sqrt(np.expm1(log_variance.clip(upper=700)))


def split_variance(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.DataFrame:
    """Return the variance split between clusters and between trials, indexed by `by`.

    This is a one-way analysis of variance on logarithms, in which clusters may have unequal numbers
    of trials. It needs several clusters, and some of them need several trials.
    """
    rows = logarithms(trials, metric, by)
    rows["unit"] = rows.groupby(["candidate", "replicate"]).ngroup()
    in_cluster = rows.groupby([*by, "unit"], dropna=False)["log"]
    cluster_mean = in_cluster.transform("mean")
    grand_mean = rows.groupby(list(by), dropna=False)["log"].transform("mean")
    groups = rows.assign(
        within=(rows["log"] - cluster_mean) ** 2,
        among=(cluster_mean - grand_mean) ** 2,
        cluster_size=in_cluster.transform("size"),
    ).groupby(list(by), sort=False, dropna=False)

    n, k = groups.size(), groups["unit"].nunique()
    within = groups["within"].sum() / (n - k).where(n > k)
    among = groups["among"].sum() / (k - 1).where(k > 1)
    typical_size = (n - groups["cluster_size"].mean()) / (k - 1)
    between = ((among - within) / typical_size).clip(lower=0)
    return pd.DataFrame(
        {
            "between_clusters_cv_pct": _cv_pct(between),
            "between_trials_cv_pct": _cv_pct(within),
            "cluster_share_pct": 100 * between / (between + within),
        }
    )


def clusters_needed(log_deviation: pd.Series, difference_pct: float) -> pd.Series:
    """Return the clusters that each of two candidates needs, for a power of 80%.

    `log_deviation` is the standard deviation of the clusters' logarithms. The result is empty where
    it would be over a thousand.
    """
    if not difference_pct > 0:
        raise InputError("difference_pct must be above 0.")
    wanted = math.log1p(difference_pct / 100)
    needed = [clusters_to_detect(math.sqrt(2) * each, wanted, sides=2) for each in log_deviation]
    return pd.Series(needed, log_deviation.index, "Int64")


def variance(
    trials: pd.DataFrame, metric: str, difference_pct: float, by: By = KEY
) -> pd.DataFrame:
    """Return the spread of each group's repeats, and the clusters to detect `difference_pct`."""
    values = succeeded(trials).dropna(subset=metric).groupby(list(by), sort=False)[metric]
    spread = values.agg(trials="count", mean="mean", deviation="std")
    spread.insert(0, "clusters", count(trials, by)["clusters"].reindex(spread.index))
    spread["cv_pct"] = 100 * spread["deviation"] / spread["mean"]
    spread = spread.join(split_variance(trials, metric, by))
    between = per_cluster(trials, metric, by).groupby(list(by))["log"].std().reindex(spread.index)
    spread["clusters_needed"] = clusters_needed(between, difference_pct)
    spread["difference_pct"] = difference_pct
    return spread.assign(metric=metric).reset_index()


def outliers(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.DataFrame:
    """Return the trials that are far from the median of their group.

    A trial is far if it is over 3.5 robust standard deviations and 5% away, in a group of at least
    five.
    """
    rows = succeeded(trials).dropna(subset=metric)
    groups = rows.groupby(list(by), sort=False, dropna=False).ngroup()
    values = rows[metric].groupby(groups)
    middle = values.transform("median")
    distance = (rows[metric] - middle).abs()
    scale = NORMAL_MAD * distance.groupby(groups).transform("median")
    far = (distance > OUTLIER_SCORE * scale) & (distance > middle * OUTLIER_LEAST_PCT / 100)
    judged = (values.transform("count") >= OUTLIER_LEAST_TRIALS) & (middle != 0)
    rows = rows.assign(value=rows[metric], from_median_pct=100 * (rows[metric] / middle - 1))
    columns = dict.fromkeys([*by, "trial", "value", "from_median_pct", "cluster"])
    return rows.loc[far & judged, list(columns)].reset_index(drop=True)
