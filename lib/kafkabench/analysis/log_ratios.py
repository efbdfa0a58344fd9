"""The log ratio of a subject to its baseline, from one number for each cluster.

A `line` is one pair, or a comparison's pairs at several points. Each has two sides.
"""

import pandas as pd

from kafkabench.analysis import variance_pooling
from kafkabench.analysis.cases import KEY, per_cluster
from kafkabench.analysis.intervals import level_of, one_sample, welch
from kafkabench.analysis.pairing import BASELINE_KEY, SUBJECT_KEY

_KEYS = {"subject": SUBJECT_KEY, "baseline": BASELINE_KEY}


def _lines(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return a number for the `pool`, the `subject` and the `baseline` of each line.

    A pool holds the sides that are compared at the same points of one workload and role.
    """

    def sets(columns: list[str]) -> pd.Series:
        rows = pd.Series(list(pairs[columns].itertuples(index=False, name=None)), pairs.index)
        return rows.groupby(pairs["line"]).agg(frozenset)

    pairs = pairs.assign(
        host=pairs["subject_candidate"].where(pairs["shares_clusters"], ""),
        alone=pairs["line"].where(pairs["workload"] != pairs["baseline_workload"], -1),
    )
    pools = sets(["workload", "role", "point", "host", "alone"])
    sides = pd.Series(
        [side for key in _KEYS.values() for side in zip(pools, sets(key), strict=True)]
    )
    subjects, baselines = pd.factorize(sides)[0].reshape(2, -1)
    return pd.DataFrame(
        {"pool": pd.factorize(pools)[0], "subject": subjects, "baseline": baselines}, pools.index
    )


def _levels_of(pairs: pd.DataFrame, key: list[str], levels: pd.DataFrame) -> pd.DataFrame:
    """Return the clusters' levels of one side of each pair."""
    side = pairs[key].set_axis(KEY, axis=1).assign(line=pairs["line"], pair=range(len(pairs)))
    return side.merge(levels, on=KEY)


def _over_points(levels: pd.DataFrame, pairs: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Return the mean `log` over the points of each line, for each cluster that `unit` names.

    A cluster that lacks a point is left out: its mean would be of other points.
    """
    clusters = levels.groupby(["line", unit])["log"].agg(log="mean", count="count").reset_index()
    return clusters[clusters["count"] == clusters["line"].map(pairs["line"].value_counts())]


def _by_side(
    pairs: pd.DataFrame, lines: pd.DataFrame, levels: pd.DataFrame, unit: str
) -> pd.DataFrame:
    """Return the `log` of each `side` on each cluster once, however many lines it is in."""
    parts = []
    for name, key in _KEYS.items():
        rows = _over_points(_levels_of(pairs, key, levels), pairs, unit)
        parts.append(rows.join(lines[["pool", name]].rename(columns={name: "side"}), on="line"))
    return pd.concat(parts).drop_duplicates(["side", unit], ignore_index=True)


def _paired(pairs: pd.DataFrame, trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return paired estimates: differences within a cluster, averaged over its replicate."""
    levels = per_cluster(trials, metric, [*KEY, "cluster"])
    levels["block"] = levels.groupby(["replicate", "cluster"], dropna=False).ngroup()
    both = _levels_of(pairs, SUBJECT_KEY, levels).merge(
        _levels_of(pairs, BASELINE_KEY, levels),
        on=["line", "pair", "replicate", "block"],
        suffixes=("", "_baseline"),
    )
    both["log"] -= both["log_baseline"]
    differences = both.groupby(["line", "pair", "replicate"], as_index=False)["log"].mean()
    estimates = one_sample(_over_points(differences, pairs, "replicate").groupby("line")["log"])
    if estimates.empty:
        return estimates
    lines = _lines(pairs)
    pools = lines["pool"].reindex(estimates.index)
    return variance_pooling.among_pairs(estimates, pools, _by_side(pairs, lines, levels, "block"))


def _apart(pairs: pd.DataFrame, trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    levels, lines = per_cluster(trials, metric), _lines(pairs)
    levels["unit"] = levels.groupby(["candidate", "replicate"], dropna=False).ngroup()
    clusters = _by_side(pairs, lines, levels, "unit")
    by_side = clusters.groupby("side")
    pools = by_side["pool"].first()
    sides = variance_pooling.among_sides(
        one_sample(by_side["log"]), pools, level_of(trials).pooled_dof
    )

    lines = lines[lines[list(_KEYS)].isin(list(sides.index)).all(axis=1)]
    estimates = welch(*(sides.loc[lines[name]].set_axis(lines.index) for name in _KEYS))
    # Sides that ran on the same clusters (and share the first) add no degrees of freedom.
    groups = by_side["unit"].min().groupby(pools).nunique()
    held = lines["pool"].map(clusters.groupby("pool")["unit"].nunique() - groups)
    return estimates.assign(dof=estimates["dof"].clip(upper=held))


def log_ratios(pairs: pd.DataFrame, trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return an estimate for each `line` of the pairs.

    Sides that share their clusters get the paired t, and others Welch's. A line has no estimate if
    no cluster measured all of its points.
    """
    shares = pairs.groupby("line")["shares_clusters"].transform("first").astype(bool)
    if shares.all():
        return _paired(pairs, trials, metric)
    if not shares.any():
        return _apart(pairs, trials, metric)
    return pd.concat(
        [_paired(pairs[shares], trials, metric), _apart(pairs[~shares], trials, metric)]
    )
