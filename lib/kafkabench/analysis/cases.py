"""Trials reduced to cases. A case is one candidate at one point of one workload, in one role.

Each step takes any table of trials, and uses only those that count.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kafkabench.analysis.bottleneck import Bottleneck
from kafkabench.analysis.bursts import Burst
from kafkabench.analysis.intervals import half_width, level_of, one_sample
from kafkabench.store.metrics import METRICS, Kind
from kafkabench.store.records import HELD_SHARE

KEY = ["workload", "role", "candidate", "point"]
_USUAL_BRACKET = 1.05  # for an imported search that does not give its own
By = Sequence[str]


def _grouped(table: pd.DataFrame, by: By) -> "pd.api.typing.DataFrameGroupBy":
    return table.groupby(list(dict.fromkeys(by)), sort=False, dropna=False)


def measured(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trials that were run to be compared, including failed ones.

    Warm-up, prefill, probe and interrupted trials are not among them.
    """
    return trials[(trials["purpose"] == "measure") & ~trials["interrupted"]]


def succeeded(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trials that enter a mean: those that were measured and did not fail."""
    rows = measured(trials)
    return rows[rows["status"] != "failed"]


def count(trials: pd.DataFrame, by: By = KEY) -> pd.DataFrame:
    """Return how many `clusters` and `trials` gave a result, and how many trials `failed`.

    It is indexed by the columns in `by`, and has a row also where every trial failed.
    """
    rows = measured(trials)
    failed = rows["status"] == "failed"
    cluster = _grouped(rows, ["candidate", "replicate"]).ngroup().mask(failed)
    return _grouped(rows.assign(cluster_number=cluster, good=~failed, failed=failed), by).agg(
        clusters=("cluster_number", "nunique"), trials=("good", "sum"), failed=("failed", "sum")
    )


def logarithms(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.DataFrame:
    """Return the trials that have the metric, with its logarithm as `log`.

    A group that has a value of 0 is left out entirely, because it would look better without that
    trial.
    """
    rows = succeeded(trials).dropna(subset=metric)
    rows = rows[_grouped(rows, by)[metric].transform("min") > 0]
    return rows.assign(log=np.log(rows[metric]))


def per_cluster(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.DataFrame:
    """Return one number for each cluster: the geometric mean of its trials.

    There is a row for each group in `by` and each `replicate`, with that mean under the metric's
    name and its logarithm as `log`. A cluster and the replacement that finished its trials count as
    one.
    """
    clusters = _grouped(logarithms(trials, metric, by), [*by, "candidate", "replicate"])
    levels = clusters["log"].mean().reset_index()
    return levels.assign(**{metric: np.exp(levels["log"])})


def typical(trials: pd.DataFrame, columns: Sequence[str], by: By = KEY) -> pd.DataFrame:
    """Return the geometric mean over clusters of each of these columns, indexed by `by`.

    Each cluster has the same weight, however many trials it ran. If a value is 0, the result is the
    arithmetic mean.
    """
    rows = succeeded(trials)
    groups = [rows[name] for name in by]
    values = rows[list(columns)].astype(float)
    plain = values.groupby(groups, sort=False, dropna=False)
    least, most = plain.min(), plain.max()
    logs = np.log(values.where(values > 0))
    clusters = [*groups, rows["candidate"].rename(None), rows["replicate"].rename(None)]
    levels = logs.groupby(clusters, sort=False, dropna=False).mean()
    means = levels.groupby(level=list(by), sort=False, dropna=False).mean()
    geometric = np.exp(means).where(least > 0, plain.mean())
    return geometric.mask(least == most, least)  # equal values stay exact


def load_cpu_s_per_gib(trials: pd.DataFrame) -> pd.Series:
    """Return the mean CPU seconds that the load generator used for each GiB, indexed by case."""
    rows = succeeded(trials)
    cores = rows["records_per_s"] / rows["records_per_load_cpu_s"]
    return _grouped(rows.assign(cpu=cores * 1024 / rows["mib_per_s"]), KEY)["cpu"].mean()


def is_rate_search(trials: pd.DataFrame) -> pd.Series:
    """Return which trials are the result of a rate search. An import may give only a bracket."""
    return (trials["search"] == "rate") | (trials["search"].isna() & trials["search_low"].notna())


def bracket(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.Series:
    """Return the logarithm of how far above its value each group's true limit may lie.

    A rate search tries rates in steps, so it shows only that the limit is below the next step. The
    result is 0 for other trials, and for any metric that is not a throughput.
    """
    rows = succeeded(trials)
    low, high = (rows[name].astype(float) for name in ("search_low", "search_high"))
    steps = (high / low.where(low > 0)).fillna(_USUAL_BRACKET).clip(lower=1)
    is_throughput = metric in METRICS and METRICS[metric].kind is Kind.THROUGHPUT
    widths = np.log(steps).where(is_rate_search(rows) & is_throughput, 0)
    return _grouped(rows.assign(width=widths), by)["width"].mean()


def ends_of(estimates: pd.DataFrame, above: pd.Series, alpha: float | pd.Series) -> pd.DataFrame:
    """Return `low` and `high` for estimates of means. `above` extends the upper end."""
    half, middle = half_width(estimates, alpha), estimates["log_ratio"]
    ends = {"low": middle - half, "high": middle + half + above.reindex(estimates.index)}
    return np.exp(pd.DataFrame(ends).clip(upper=700))


def interval(trials: pd.DataFrame, metric: str, by: By = KEY) -> pd.DataFrame:
    """Return the 95% interval, `low` to `high`, of a metric's geometric mean over clusters.

    It is indexed by `by`. One cluster gives no interval. The interval of a rate search extends up
    to the rate that failed, and that of a race is wider.
    """
    estimates = one_sample(_grouped(per_cluster(trials, metric, by), by)["log"])
    return ends_of(estimates, bracket(trials, metric, by), level_of(trials).alpha)


def distinct(trials: pd.DataFrame, column: str) -> pd.Series:
    """Return the set of each case's values in a column. It is empty if the case has none."""
    values = succeeded(trials).dropna(subset=column).drop_duplicates([*KEY, column])
    sets = _grouped(values.astype({column: object}), KEY)[column].agg(frozenset)
    return sets.reindex(_grouped(measured(trials), KEY).size().index, fill_value=frozenset())


def describe(trials: pd.DataFrame) -> pd.DataFrame:
    """Return how the load of each case was applied, which decides what it can show.

    Beside the columns of `count` it has these flags:

    - `fixed_rate`: one rate was chosen beforehand, and kept up.
    - `load_limited`: the load generator or its link held back half of the trials or more.
    - `over_allowance`: a trial was a burst above a network or disk allowance.
    - `open_ended`: a rate search ended with no rate that failed.
    """
    rows = succeeded(trials)
    offered = rows["offered_per_s"].fillna(0)
    flags = rows.assign(
        kept_up=(rows["records_per_s"].fillna(0) >= HELD_SHARE * offered)
        & rows[["search", "search_low"]].isna().all(axis=1),
        open_ended=is_rate_search(rows) & rows["search_low"].notna() & rows["search_high"].isna(),
        held_back=(rows["bottleneck"] == Bottleneck.LOAD_GENERATOR) | (rows["link_of"] == "load"),
        # The page cache absorbs some of any short write, on both sides alike.
        over_allowance=rows["burst"].notna() & (rows["burst"] != Burst.PAGE_CACHE),
    )
    cases = _grouped(flags, KEY)
    one_rate = (cases["offered_per_s"].nunique() == 1) & (cases["offered_per_s"].max() > 0)
    facts = pd.DataFrame(
        {
            "fixed_rate": one_rate & cases["kept_up"].all(),
            "load_limited": cases["held_back"].mean() >= 0.5,
            "over_allowance": cases["over_allowance"].any(),
            "open_ended": cases["open_ended"].any(),
        }
    )
    counts = count(trials)
    return counts.join(facts.reindex(counts.index, fill_value=False))
