"""Each trial's throughput over time, summed from its clients' windows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kafkabench.analysis.steady_state import Series


@dataclass(frozen=True)
class Curve:
    """The records/s of all the clients of one role, in steps, while all of them were running."""

    trial: str
    role: str
    step_s: float
    per_s: Series

    @property
    def middles_s(self) -> Series:
        """The middle of each step."""
        return self.step_s * (np.arange(len(self.per_s)) + 0.5)


def curves(windows: pd.DataFrame) -> Iterator[Curve]:
    """Yield a curve for each trial and role. A step is as long as the median window."""
    start, length = windows["start_s"].to_numpy(float), windows["length_s"].to_numpy(float)
    end, records = start + length, windows["records"].to_numpy(float)
    clients = pd.factorize(windows["client"], use_na_sentinel=False)[0]
    groups = windows.groupby(["trial", "role"], observed=True, sort=False)
    for (trial, role), rows in groups.indices.items():
        by_client = [rows[clients[rows] == client] for client in np.unique(clients[rows])]
        step = max(round(float(np.median(length[rows]))), 1)
        together_s = min(end[its[-1]] for its in by_client)
        edges = np.arange(0, together_s + step / 20, step)
        total = np.zeros(len(edges))
        for its in by_client:
            times, counts = np.r_[start[its[0]], end[its]], np.r_[0, records[its].cumsum()]
            total += np.interp(edges, times, counts)
        yield Curve(trial, role, step, np.diff(total) / step)


def lag_curve(windows: pd.DataFrame, groups: float) -> Series:
    """Return the average consumer group's lag in records, after each second of one trial."""
    counted = {curve.role: curve.per_s.cumsum() * curve.step_s for curve in curves(windows)}
    seconds = min(len(counted.get(role, ())) for role in ("producer", "consumer"))
    if not seconds:
        return np.zeros(0)
    return np.maximum(counted["producer"][:seconds] - counted["consumer"][:seconds] / groups, 0)
