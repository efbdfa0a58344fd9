"""The offsets, log sizes and consumer groups of a cluster at one time."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kafkabench.scanning.reader import (
    EARLIEST,
    EARLIEST_LOCAL,
    LATEST,
    Group,
    LogDirs,
    Reader,
    TopicLayout,
)


@dataclass(frozen=True)
class PartitionLog:
    """One partition, on the broker that led it when the scan began."""

    start: int
    local_start: int  # later than `start` if older records are only in object storage
    end: int
    size: int | None  # in bytes, on disk
    sized_at_s: float

    @property
    def retained(self) -> int:
        """The number of offsets from its start to its end."""
        return self.end - self.start


@dataclass(frozen=True)
class Snapshot:
    at_s: float  # on the monotonic clock, when the end offsets were read
    at_ms: int  # the same moment, as a Kafka timestamp
    logs: Mapping[str, Sequence[PartitionLog]]
    log_dirs: Mapping[int, LogDirs]
    groups: Mapping[str, Group]


def size_of(logs: Sequence[PartitionLog]) -> int | None:
    """Return the bytes on disk of one replica of each partition, or None if any is unknown."""
    sizes = [log.size for log in logs if log.size is not None]
    return sum(sizes) if len(sizes) == len(logs) else None


def retained_offsets(logs: Sequence[PartitionLog]) -> int:
    return sum(log.retained for log in logs)


def local_offsets(logs: Sequence[PartitionLog]) -> int:
    """Return the number of retained offsets that are on the brokers' disks."""
    return sum(log.end - log.local_start for log in logs)


def is_truncated(logs: Sequence[PartitionLog]) -> bool:
    """Return whether the oldest records of any partition have been deleted."""
    return any(log.start for log in logs)


def take_snapshot(reader: Reader, topics: Sequence[TopicLayout]) -> Snapshot:
    def offsets(at: int, of: Sequence[TopicLayout]) -> dict[str, list[int]]:
        found = reader.offsets({topic.name: (at, topic.partitions) for topic in of})
        return {name: [offset for offset, _ in pairs] for name, pairs in found.items()}

    groups, starts = reader.groups(), offsets(EARLIEST, topics)
    local_starts = starts | offsets(EARLIEST_LOCAL, [each for each in topics if each.is_tiered])
    ends, at_s, at_ms = offsets(LATEST, topics), time.monotonic(), int(time.time() * 1000)
    log_dirs = reader.log_dirs()

    def log(topic: TopicLayout, partition: int) -> PartitionLog:
        disks, name = log_dirs.get(topic.leaders[partition]), topic.name
        return PartitionLog(
            starts[name][partition],
            local_starts[name][partition],
            ends[name][partition],
            size=disks.sizes.get((name, partition)) if disks else None,
            sized_at_s=disks.at_s if disks else at_s,
        )

    logs = {
        t.name: [log(t, partition) for partition in t.partitions] for t in topics if t.name in ends
    }
    return Snapshot(at_s, at_ms, logs, log_dirs, groups)
