"""Clients' windows added up into each trial's throughput over time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kafkabench.analysis.steady import Series


def curves(windows: pd.DataFrame) -> Iterator[tuple[str, str, float, Series]]:
    """For each trial and role: the window length, and all its clients' records/s while every one of them ran."""
    start, length, records = (windows[name].to_numpy(float) for name in ("start_s", "length_s", "records"))
    clients = pd.factorize(windows["client"], use_na_sentinel=False)[0]
    for (trial, role), rows in windows.groupby(["trial", "role"], observed=True, sort=False).indices.items():
        each = [rows[clients[rows] == client] for client in np.unique(clients[rows])]
        step = max(round(float(np.median(length[rows]))), 1)
        edges = np.arange(0, min(start[its[-1]] + length[its[-1]] for its in each) + step / 20, step)
        total = np.zeros(len(edges))
        for its in each:
            total += np.interp(edges, np.r_[start[its[0]], start[its] + length[its]], np.r_[0, records[its].cumsum()])
        yield trial, role, step, np.diff(total) / step


def lag_curve(windows: pd.DataFrame, groups: float) -> Series:
    """One trial's records acknowledged but not yet read by the average group, after each second."""
    read = {role: per_s.cumsum() * step for _, role, step, per_s in curves(windows)}
    seconds = min(len(read.get(role, ())) for role in ("producer", "consumer"))
    return np.maximum(read["producer"][:seconds] - read["consumer"][:seconds] / groups, 0) if seconds else np.zeros(0)
