"""Keeps a trial from filling its volume, by setting retention and by monitoring free space."""

import math
from collections import defaultdict
from collections.abc import Sequence
from shlex import join

from kafkabench.cluster.configs import server_version
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.volumes import RESERVE_BYTES, size_text
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.admin import TopicPlan
from kafkabench.load.job import Job, Watcher
from kafkabench.store.records import Mount, now
from kafkabench.study.loads import Load
from kafkabench.study.values import GIB, MIB

RECORD_OVERHEAD_BYTES = 16
ROOM_TIMEOUT_S = 180
FIRST_CLEAN_UP_S = 30  # before 3.8, a broker deletes nothing until this long after its start


class NoRoomError(KafkabenchError):
    """A trial would fill, or is about to fill, a volume."""


def _copies(load: Load, brokers: int) -> int:
    """Return the number of partition replicas on the broker that has the most."""
    return math.ceil(math.prod(load.topic.shape(brokers)) / brokers)


def bytes_per_broker(load: Load, brokers: int) -> float:
    """Return the uncompressed bytes written to the fullest broker, or infinity if unbounded."""
    if load.records_each is None:
        return math.inf
    total = (
        load.records_each
        * load.producers.count
        * (load.producers.mean_bytes + RECORD_OVERHEAD_BYTES)
    )
    return total / load.topic.shape(brokers).partitions * _copies(load, brokers)


def must_keep_all_records(load: Load) -> bool:
    """Return whether the topic is read after it is written, so retention must not truncate it."""
    return bool(load.consumers and (load.pause_s or not load.is_live))


def retention(
    load: Load, brokers: int, budget: int, broker_settings: dict[str, str]
) -> dict[str, str]:
    """Return the topic settings, if any are needed, that keep each broker within `budget`."""
    needed = bytes_per_broker(load, brokers)
    if needed <= budget * 0.9:
        return {}
    is_tiered = bool(load.topic.local_retention)  # its records can then leave the disk and remain
    if must_keep_all_records(load) and not is_tiered:
        if load.records_each is None:
            raise NoRoomError(
                "a topic that is filled and then read needs a known size: give records, or a rate"
            )
        raise NoRoomError(
            f"the topic to be read needs {size_text(needed)} on a broker, "
            f"and the volume allows {size_text(budget)}. "
            "Lower records, or raise the volume's size"
        )
    share = budget // _copies(load, brokers)
    if share < 4 * MIB:
        raise NoRoomError(
            f"{size_text(budget)} is too little for {load.topic.partitions} partitions. "
            "Raise the volume's size"
        )
    # A partition holds its retention plus a segment, plus what arrives between two checks.
    kept = "local.retention.bytes" if is_tiered else "retention.bytes"
    bounds = {kept: share // 2, "segment.bytes": min(share // 4, GIB)}
    return stricter_settings(bounds, load, broker_settings)


def stricter_settings(
    bounds: dict[str, int], load: Load, broker_settings: dict[str, str]
) -> dict[str, str]:
    """Return the topic settings in `bounds`, except those that the study already sets lower."""
    own = {
        key: load.topic.settings.get(key, broker_settings.get(f"log.{key}", "")) for key in bounds
    }
    return {
        key: str(most)
        for key, most in bounds.items()
        if not (own[key].isdecimal() and int(own[key]) <= most)
    }


def _by_host(cluster: Deployment, mounts: list[Mount]) -> dict[Host, list[Mount]]:
    grouped = defaultdict(list)
    for mount in mounts:
        grouped[cluster.host(mount.slot)].append(mount)
    return grouped


def _bytes_left(cluster: Deployment, new: Sequence[TopicPlan]) -> int:
    """Return the bytes that earlier topics still use on all volumes. Empty folders count too."""
    left = 0
    for host, mounts in _by_host(cluster, cluster.record.mounts).items():
        paths = join(mount.path for mount in mounts)
        script = f'for m in {paths}; do du -sk "$m"/kafkabench-* 2>/dev/null; done'
        lines = host.run(script, check=False).text.splitlines()
        earlier = (line for line in lines if not any(topic.name in line for topic in new))
        left += sum(1024 * max(int(line.split()[0]), 1) for line in earlier)
    return left


def _retention_has_started(cluster: Deployment) -> bool:
    started = cluster.record.started_at
    if not started or server_version(cluster) >= (3, 8):
        return True
    return (now() - started).total_seconds() >= FIRST_CLEAN_UP_S


def wait_for_room(cluster: Deployment, needed_bytes: float, new: Sequence[TopicPlan]) -> bool:
    """Wait until earlier topics are deleted, and return False on a timeout.

    Otherwise they would use the new topics' space, or be deleted during the measurement.
    """
    mounts = new[0].mounts
    if not mounts:
        return True
    for _ in cluster.polls(ROOM_TIMEOUT_S, 0.1):
        if _retention_has_started(cluster):
            if not _bytes_left(cluster, new):
                return True
        elif _bytes_left(cluster, new) + needed_bytes <= mounts[0].budget_bytes * 0.9:
            return True
    return False


class SpaceWatch(Watcher):
    """Stops a trial when a volume is nearly full, for example if retention cannot keep up."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.before: dict[Host, int] = {}

    def watch(self) -> None:
        for host, mounts in _by_host(self.job.cluster, self.job.topic.mounts).items():
            free = min(host.free_bytes([mount.path for mount in mounts]))
            if mounts[0].kind == "tmpfs":
                free = min(free, host.memory().available_bytes)
            falling = max(self.before.get(host, free) - free, 0)
            self.before[host] = free
            if free - 2 * falling < RESERVE_BYTES / 2:
                where = f'volume "{mounts[0].volume}" on {host.name}'
                raise NoRoomError(f"stopped with {size_text(free)} left for {where}")
