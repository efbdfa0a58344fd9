"""Reading of a run into memory, with each trial joined to its cluster, candidate and run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kafkabench.store.damaged_files import Consequence, DamagedFile
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.masking import Mask, stored_secrets
from kafkabench.store.records import CandidateRecord, ClusterRecord, Cost, RunRecord, Trial
from kafkabench.store.series_checks import broken_series
from kafkabench.study.prices import Use, in_one_currency
from kafkabench.study.values import MIB


@dataclass(frozen=True)
class Entry:
    """A finished trial, with its cluster, candidate and run."""

    run: RunRecord
    candidate: CandidateRecord
    cluster: ClusterRecord
    trial: Trial
    folder: Path | None = None  # holds the trial's windows, samples and histogram
    broken: Sequence[str] = ()  # the names of those files that are missing, truncated or empty

    @property
    def trial_name(self) -> str:
        return self.trial.label or self.trial.id

    @property
    def cluster_name(self) -> str:
        return self.cluster.label or self.cluster.id

    def cost(self) -> Cost:
        """Return the cluster's hourly price, including traffic, or an empty Cost if it has none."""
        if self.trial.cost:
            return self.trial.cost
        items = in_one_currency(self.candidate.price, self.run.exchange_rates)
        moved = {role.role: role.billed_mib_per_s * MIB * 3600 for role in self.trial.roles}
        hour = Use(1, moved.get("producer", 0), moved.get("consumer", 0))
        total = sum(item.charge(hour, self.candidate.brokers) for item in items)
        if not total:
            return Cost()
        broker = sum(item.unit_price(hour) for item in items if item.is_broker)
        return Cost(
            cost_per_hour=round(total, 10),
            broker_cost_per_hour=broker or None,
            currency=items[0].currency,
        )


@dataclass(frozen=True)
class Run:
    """The data of a run that analysis needs. `path` is None for a run that is only in memory."""

    record: RunRecord
    clusters: list[ClusterRecord]
    entries: list[Entry]
    path: Path | None = None
    damage: Sequence[DamagedFile] = ()


def read_entries(run: RunFolder, folder: ClusterFolder) -> list[Entry]:
    """Return the finished trials of one cluster, in the order that they ran."""
    cluster, entries = folder.record, []
    unlisted = set(run.record.unlisted)
    for trial in (trial for trial in folder.trials() if trial.id not in unlisted):
        path = folder.trial_path(trial.id)
        broken = list(broken_series(path, trial))
        for name in broken:
            run.damage.note(path / name, Consequence.SERIES)
        candidate = run.record.candidate(cluster.candidate)
        entries.append(Entry(run.record, candidate, cluster, trial, path, broken))
    return entries


def _masked(run: Run) -> Run:
    mask = Mask(stored_secrets(run.record, (entry.trial for entry in run.entries)))
    if not mask.secrets:
        return run
    record = mask.record(run.record)
    clusters = {cluster.id: mask.record(cluster) for cluster in run.clusters}
    entries = [
        replace(
            entry,
            run=record,
            candidate=record.candidate(clusters[entry.cluster.id].candidate),
            cluster=clusters[entry.cluster.id],
            trial=mask.record(entry.trial),
        )
        for entry in run.entries
    ]
    return replace(run, record=record, clusters=list(clusters.values()), entries=entries)


def read_run(run: RunFolder) -> Run:
    """Return the data of a run that analysis needs, with any stored secrets hidden."""
    folders = run.clusters()
    entries = [entry for folder in folders for entry in read_entries(run, folder)]
    clusters = [folder.record for folder in folders]
    return _masked(Run(run.record, clusters, entries, run.path, list(run.damage.found.values())))
