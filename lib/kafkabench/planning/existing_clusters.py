"""Estimates how much data a study writes to, and retains on, existing clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

from kafkabench.load.storage_cap import written_bytes
from kafkabench.load.volume_space import must_keep_all_records
from kafkabench.planning.order import measured_trials, with_warmups
from kafkabench.planning.trial_sizes import size_of
from kafkabench.study.candidates import ASSUMED_BROKERS, Candidate
from kafkabench.study.loads import Load
from kafkabench.study.schema import Study
from kafkabench.study.values import GIB, MIB


@dataclass(frozen=True)
class ExistingClusterUsage:
    """The data that a study writes to, and retains on, one existing cluster."""

    candidate: str
    written_gib: float  # payload over the whole run, with unthrottled load at the assumed rate
    kept_gib: float  # the most that is stored at one time, on all replicas
    filled_gib: float  # the size of the largest prefilled topic, on all replicas
    unthrottled: bool


def _kept(load: Load, cap: float, pace: float) -> float:
    written = written_bytes(load, ASSUMED_BROKERS)
    if not must_keep_all_records(load):
        return min(written or cap, cap)
    return written or pace * (load.duration or 0) * load.topic.shape(ASSUMED_BROKERS).replicas


def _usage(study: Study, candidate: Candidate, cap: int) -> ExistingClusterUsage:
    pace = study.planning.mib_per_s * MIB
    trials = with_warmups(study, candidate, measured_trials(study, candidate, 0, 1), [])
    mixes = [trial.point.load.per_topic() for trial in trials]
    loads = [load for mix in mixes for load in mix]
    written = study.most_clusters * sum(size_of(trial, pace).produced_bytes for trial in trials)
    kept = max(sum(_kept(load, cap / len(mix), pace) for load in mix) for mix in mixes)
    filled = max(
        (_kept(load, cap, pace) for load in loads if must_keep_all_records(load)), default=0
    )
    return ExistingClusterUsage(
        candidate.name,
        written_gib=round(written / GIB, 2),
        kept_gib=round(kept / GIB, 2),
        filled_gib=round(filled / GIB, 2),
        unthrottled=not all(load.producers.rate for load in loads),
    )


def existing_cluster_usage(study: Study) -> Iterator[ExistingClusterUsage]:
    for candidate in study.candidates:
        if candidate.provider.bound_bytes:
            yield _usage(study, candidate, candidate.provider.bound_bytes)
