"""How far a run has got."""

from dataclasses import dataclass

import pandas as pd

from kafkabench.store.folders import RunFolder
from kafkabench.store.records import ClusterRecord, now


@dataclass(frozen=True)
class Tally:
    planned: int
    ok: int
    suspect: int
    failed: int

    @property
    def left(self) -> int:
        return max(self.planned - self.ok - self.suspect - self.failed, 0)


def tally(run: RunFolder) -> Tally:
    """The planned trials of a run, by how they ended."""
    ended = [trial.status for folder in run.clusters() for trial in folder.trials() if trial.fills_plan]
    return Tally(run.record.planned_trials or 0, ended.count("ok"), ended.count("suspect"), ended.count("failed"))


def state_and_expiry(record: ClusterRecord) -> tuple[str, str]:
    """A cluster that has ended itself is `expired` until it is torn down."""
    if record.state == "removed" or not record.expires_at:
        return record.state, ""
    return "expired" if record.expires_at < now() else record.state, f"{record.expires_at:%Y-%m-%d %H:%M:%S} UTC"


def cluster_table(run: RunFolder) -> pd.DataFrame:
    rows = []
    for folder in run.clusters():
        record = folder.record
        state, expiry = state_and_expiry(record)
        problem = " ".join((record.error or "").split())[:200]
        rows.append(
            (record.label or record.id, record.candidate, record.round, state, len(folder.trials()), expiry, problem)
        )
    return pd.DataFrame(rows, columns=["cluster", "candidate", "round", "state", "trials", "expiry", "error"])
