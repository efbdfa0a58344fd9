"""Warm-up in its two forms, within a trial and across a cluster's trials, and the slowdown as data piles up."""

from collections import defaultdict
from statistics import geometric_mean

import pandas as pd

from kafkabench.analysis.cells import KEY, cells, plain_rows
from kafkabench.analysis.curves import curves
from kafkabench.analysis.steady import classify
from kafkabench.store.tables import swept

_SAME_LOAD = [*KEY, "offered_per_s", "search", "client_count"]  # a search changes the load within one point


def within_trials(trials: pd.DataFrame, windows: pd.DataFrame) -> pd.DataFrame:
    """Each trial's class, and its steady rate beside its whole rate. A trial that never settled has none."""
    found = pd.DataFrame(
        [(trial, role, *vars(classify(per_s, step)).values()) for trial, role, step, per_s in curves(windows)],
        columns=["trial", "role", "class", "steady_from_s", "steady_per_s"],
    ).astype({"steady_from_s": "float64", "steady_per_s": "float64"})
    ended = trials.loc[trials["status"] != "failed", [*KEY, "cluster", "trial", "purpose", "sequence", "records_per_s"]]
    return ended.merge(found, on=["trial", "role"])


def across_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The first trial on each fresh cluster against that cluster's later trials of the same point."""
    by_cluster = defaultdict(list)
    for row in plain_rows(trials[trials["started_at"].notna() & (trials["records_per_s"] > 0)].sort_values("sequence")):
        by_cluster[row["candidate"], row["cluster"]].append(row)
    rows = []
    for first, *others in by_cluster.values():
        later = [
            r["records_per_s"]
            for r in others
            if r["purpose"] == "measure" and all(r.get(k) == first.get(k) for k in _SAME_LOAD)
        ]
        if later and first["sequence"] == 1:
            rate, typical = first["records_per_s"], geometric_mean(later)
            known = [first[name] for name in (*KEY, "cluster", "purpose")]
            rows.append([*known, rate, typical, len(later), 100 * (rate / typical - 1)])
    return pd.DataFrame(rows, columns=[*KEY, "cluster", "purpose", "first_per_s", "later_per_s", "later", "first_pct"])


def slowdown(trials: pd.DataFrame) -> pd.DataFrame:
    """Producer throughput at points that differ only in how much they write, against the one that writes least."""
    series = defaultdict(list)
    for cell in cells(trials):
        rest = [part for name, part in swept(cell.point).items() if name not in ("records", "duration")]
        rate, records = cell.typical("records_per_s"), cell.typical("records")
        if cell.role == "producer" and rate and records:
            series[cell.workload, cell.candidate, ", ".join(rest)].append((records, rate))
    rows = [
        (*key, records, rate, 100 * (rate / min(points)[1] - 1))
        for key, points in series.items()
        if len(points) > 1
        for records, rate in sorted(points)
    ]
    return pd.DataFrame(rows, columns=["workload", "candidate", "point", "records", "records_per_s", "change_pct"])
