"""Warm-up within a trial and across a cluster's trials, and the slowdown of longer trials."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from kafkabench.analysis.cases import KEY, typical
from kafkabench.analysis.curves import curves
from kafkabench.analysis.steady_state import classify
from kafkabench.study.point_labels import LENGTHS, point_label, swept

SERIES = ["workload", "candidate", "point"]
# A search changes the load within one point.
_SAME_LOAD = [*KEY, "cluster", "offered_per_s", "search", "client_count"]


def settle(windows: pd.DataFrame) -> pd.DataFrame:
    """Return whether and when the throughput of each trial and role reached a steady state.

    The `class` is flat, warmup, slowdown, unsteady or too short. `steady_from_s` is the second at
    which the steady part starts, and `steady_per_s` is its rate.
    """
    rows = [(c.trial, c.role, *astuple(classify(c.per_s, c.step_s))) for c in curves(windows)]
    table = pd.DataFrame(rows, columns=["trial", "role", "class", "steady_from_s", "steady_per_s"])
    return table.astype({"class": str, "steady_from_s": float, "steady_per_s": float})


def within_trials(trials: pd.DataFrame, windows: pd.DataFrame) -> pd.DataFrame:
    """Return each trial's class, and its steady rate beside its overall rate."""
    columns = [*KEY, "cluster", "trial", "purpose", "sequence", "records_per_s"]
    ended = trials.loc[trials["status"] != "failed", columns]
    return ended.merge(settle(windows), on=["trial", "role"])


def _places(trials: pd.DataFrame) -> pd.Series:
    """Return each trial's position on its cluster: by time, or else by the number in its name."""
    names = trials["trial"].astype(str)
    numbers = names.str.extract(r"^(?!t-[0-9a-f]{12}$)\D*(\d{1,9})$")[0].astype(float)
    numbered = numbers.groupby([trials["candidate"], trials["cluster"]]).rank(method="dense")
    return trials["sequence"].astype(float).where(trials["started_at"].notna(), numbered)


def first_and_later(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each fresh cluster's first trial beside every later one under the same load.

    There is a row for each later trial: its rate is `records_per_s`, and `first_per_s` and
    `purpose` are the first trial's. The order is that of `started_at`, or of the trials' numbers.
    """
    rated = trials.assign(place=_places(trials)).query("records_per_s > 0")
    first = rated[rated["place"] == 1].drop_duplicates(
        ["candidate", "cluster", "workload", "point"]
    )
    later = rated[(rated["place"] > 1) & (rated["purpose"] == "measure")]
    first = first.rename(columns={"records_per_s": "first_per_s"})
    both = first[[*_SAME_LOAD, "purpose", "first_per_s"]].merge(
        later[[*_SAME_LOAD, "records_per_s"]], on=_SAME_LOAD
    )
    return both[[*KEY, "cluster", "purpose", "first_per_s", "records_per_s"]]


def across_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare each fresh cluster's first trial with the geometric mean of its later ones."""
    clusters = first_and_later(trials).groupby([*KEY, "cluster", "purpose"], sort=False)
    table = clusters.agg(
        first_per_s=("first_per_s", "first"),
        later_per_s=("records_per_s", lambda rates: np.exp(np.log(rates).mean())),
        later=("records_per_s", "count"),
    )
    table["first_pct"] = 100 * (table["first_per_s"] / table["later_per_s"] - 1)
    return table.reset_index()


def by_amount(trials: pd.DataFrame) -> pd.DataFrame:
    """Return producer throughput at points that differ only in the `records` that they write.

    `point` names what those points share. Each series is sorted by `records`.
    """
    cases = typical(trials[trials["role"] == "producer"], ["records", "records_per_s"])
    cases = cases[(cases > 0).all(axis=1)].reset_index().drop(columns="role")
    cases["point"] = [point_label(swept(p), without=LENGTHS) for p in cases["point"]]
    cases["series"] = cases.groupby(SERIES, sort=False).ngroup()
    several = cases[cases.duplicated("series", keep=False)]
    ordered = several.sort_values(["series", "records", "records_per_s"], ignore_index=True)
    return ordered.drop(columns="series")


def slowdown(trials: pd.DataFrame) -> pd.DataFrame:
    """Compare each rate of `by_amount` with that of the trials that wrote least."""
    table = by_amount(trials)
    least = table.groupby(SERIES)["records_per_s"].transform("first")
    return table.assign(change_pct=100 * (table["records_per_s"] / least - 1))
