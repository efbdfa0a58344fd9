"""Summarizes a run's progress, and the state of its clusters."""

from dataclasses import dataclass

import pandas as pd

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import stopped_nodes
from kafkabench.errors import KafkabenchError
from kafkabench.report.words import listed
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import now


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
    """Return the counts of a run's planned trials by status."""
    ended = [
        trial.status for folder in run.clusters() for trial in folder.trials() if trial.fills_plan
    ]
    return Tally(
        run.record.planned_trials or 0,
        ended.count("ok"),
        ended.count("suspect"),
        ended.count("failed"),
    )


def _health(cluster: Deployment) -> str:
    """Return the state of a started cluster, as observed on its machines."""
    if not cluster.is_ours:
        return "made elsewhere"
    try:
        for host in cluster.hosts():
            host.patience_s = 0
        stopped = [node.name for node in stopped_nodes(cluster)]
    except KafkabenchError:
        return "unreachable"
    return f"{listed(stopped)} stopped" if stopped else "running"


def state_and_expiry(run: RunFolder, folder: ClusterFolder) -> tuple[str, str]:
    """Return a cluster's state and expiry time as text. Past that time, the state is `expired`."""
    record = folder.record
    if record.state == "removed" or not record.expires_at:
        return record.state, ""
    expiry = f"{record.expires_at:%Y-%m-%d %H:%M:%S} UTC"
    if record.expires_at < now():
        return "expired", expiry
    return _health(Deployment(run, folder)) if record.state == "running" else record.state, expiry


def cluster_table(run: RunFolder) -> pd.DataFrame:
    rows = []
    for folder in run.clusters():
        record = folder.record
        state, expiry = state_and_expiry(run, folder)
        problem = " ".join((record.error or "").split())[:200]
        rows.append(
            (
                record.label or record.id,
                record.candidate,
                record.round,
                state,
                len(folder.trials()),
                expiry,
                problem,
            )
        )
    return pd.DataFrame(
        rows, columns=["cluster", "candidate", "round", "state", "trials", "expiry", "error"]
    )
