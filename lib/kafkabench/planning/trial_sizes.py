"""Estimates a planned trial's duration, and the bytes that it produces and consumes."""

from dataclasses import dataclass

from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning.expected_ratio import expected_ratio
from kafkabench.study.loads import Load

TRIAL_OVERHEAD_S = 5
RESTORING_S = 30  # to restore the cluster after a fault
READ_SPEED_UP = 4  # a prefilled topic is read from the page cache, with no replication


@dataclass(frozen=True)
class TrialSize:
    seconds: float
    produced_bytes: float
    consumed_bytes: float


def size_of(planned: PlannedTrial, bytes_per_s: float) -> TrialSize:
    """Return a trial's size with unthrottled load at `bytes_per_s`, and a search at its limit.

    `bytes_per_s` is before compression, and the bytes that are returned are after it.
    """
    loads = planned.point.load.per_topic()
    sizes = [_size(load, planned, bytes_per_s / len(loads)) for load in loads]
    return TrialSize(
        max(size.seconds for size in sizes),
        sum(size.produced_bytes for size in sizes),
        sum(size.consumed_bytes for size in sizes),
    )


def _size(load: Load, planned: PlannedTrial, bytes_per_s: float) -> TrialSize:
    producers = load.producers
    pace = producers.rate * producers.mean_bytes if producers.rate else bytes_per_s
    seconds = load.duration or (load.records or 0) * producers.count * producers.mean_bytes / pace
    if load.search and planned.purpose == "measure":
        seconds = load.search.limit_s(seconds)
    produced = seconds * pace
    consumed = produced * load.groups
    if not load.is_live:
        seconds += consumed / (bytes_per_s * READ_SPEED_UP)
    seconds += TRIAL_OVERHEAD_S + RESTORING_S * bool(load.events)
    ratio = expected_ratio(load)
    return TrialSize(seconds, produced / ratio, consumed / ratio)
