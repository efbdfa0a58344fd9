"""The cap on a trial's stored bytes on an existing cluster, whose disks must never fill."""

import time

from kafkabench.load.admin import Admin
from kafkabench.load.job import Job, Watcher
from kafkabench.load.volume_space import (
    RECORD_OVERHEAD_BYTES,
    NoRoomError,
    must_keep_all_records,
    stricter_settings,
)
from kafkabench.study.loads import Load
from kafkabench.study.values import GIB, MIB

LOOK_EVERY_S = 2
_LEAST_SEGMENT = 50 * MIB  # the smallest segment.bytes that some managed services allow


def written_bytes(load: Load, brokers: int) -> float | None:
    """Return a trial's uncompressed bytes on all replicas, or None if they are unknown."""
    if load.records_each is None:
        return None
    size = load.producers.mean_bytes + RECORD_OVERHEAD_BYTES
    return load.records_each * load.producers.count * size * load.topic.shape(brokers).replicas


def needs_retention(load: Load, brokers: int, cap: int) -> bool:
    """Return whether a topic may exceed the cap, and retention is allowed to truncate it."""
    written = written_bytes(load, brokers)
    return not must_keep_all_records(load) and (written is None or written > cap)


def retention(load: Load, brokers: int, cap: int) -> dict[str, str]:
    if not needs_retention(load, brokers, cap):
        return {}
    partitions, replicas = load.topic.shape(brokers)
    share = cap // (partitions * replicas)
    segment = min(max(share // 4, min(_LEAST_SEGMENT, share // 3), MIB), GIB)
    return stricter_settings({"retention.bytes": share // 3, "segment.bytes": segment}, load, {})


class StorageCapWatch(Watcher):
    """Stops a trial that writes faster than retention deletes (usually every five minutes)."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.cap = job.topic.most_bytes
        self.looked, self.kept = time.monotonic(), 0.0

    def watch(self) -> None:
        job = self.job
        if self.cap is None or time.monotonic() < self.looked + LOOK_EVERY_S:
            return
        self.looked, before = time.monotonic(), self.kept
        self.kept = Admin(job.cluster).kept_bytes(job.topic, job.load.producers.mean_bytes)
        if self.kept + max(self.kept - before, 0) > self.cap:
            raise NoRoomError(
                f"stopped at {self.kept / GIB:,.2f} GiB on the brokers, because retention "
                "deleted too little. If their disks have room, raise provider.most_kept"
            )
