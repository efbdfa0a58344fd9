"""Measures whether a trial's writes and backlog reads used the device or only the page cache."""

import re
from contextlib import suppress
from dataclasses import dataclass
from shlex import quote

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import HostError
from kafkabench.load.job import Job, Watcher
from kafkabench.store.records import Mount, Trial
from kafkabench.study.values import MIB

PASSED_PCT = 80  # with this share of the writes reaching the device, its speed was really tested


@dataclass(frozen=True)
class WriteCounters:
    by_brokers: int
    to_devices: int


def written(cluster: Deployment, mounts: list[Mount]) -> WriteCounters | None:
    """Return the write counters from Linux's /proc and /sys, or None if they are unreadable."""
    by_brokers, devices = 0, {}
    for mount in mounts:
        host = cluster.host(mount.slot)
        pid_file = host.quoted(f"processes/{mount.slot}/pid")
        script = f"""grep ^write_bytes /proc/$(cat {pid_file})/io &&
            device=$(findmnt -fno MAJ:MIN -T {quote(mount.path)} | tr -d ' ') &&
            echo $device $(cat /sys/dev/block/$device/stat)"""
        match = re.match(
            r"write_bytes: (\d+)\n(\S+)(?: \d+){6} (\d+)", host.run(script, check=False).text
        )
        if not match:
            return None
        by_brokers += int(match[1])
        devices[host.name, match[2]] = int(match[3]) * 512
    return WriteCounters(by_brokers, sum(devices.values())) if mounts else None


class PageCacheWatch(Watcher):
    """Sets `page_cache` and `device_share_pct` on a trial that has producers."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.before = self._written()

    def _written(self) -> WriteCounters | None:
        try:
            return written(self.job.cluster, self.job.topic.mounts)
        except HostError:  # an unreachable host fails the trial anyway
            return None

    def end(self, trial: Trial) -> Trial:
        mounts = self.job.topic.mounts
        if "producer" not in self.job.roles or self.job.load.events:  # a restart resets counters
            return trial
        if mounts and mounts[0].kind == "tmpfs":
            return trial.model_copy(update={"page_cache": "memory"})
        before, after = self.before, self._written()
        if not (before and after and after.by_brokers > before.by_brokers):
            return trial
        reached = (after.to_devices - before.to_devices) / (after.by_brokers - before.by_brokers)
        share_pct = min(100 * reached, 100)
        outcome = "passed" if share_pct >= PASSED_PCT else "not passed"
        return trial.model_copy(
            update={"page_cache": outcome, "device_share_pct": round(share_pct, 1)}
        )


class DiskReads(Watcher):
    """Sets `disk_read_pct` on the consumers of a backlog."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.before = self._read()

    def _read(self) -> int | None:
        """Return the bytes that the brokers have read from devices, or None if unavailable."""
        cluster, counts = self.job.cluster, []
        if not self.job.load.pause_s or self.job.trial.topic:  # the counters are not per topic
            return None
        with suppress(HostError):
            for node in cluster.brokers:
                host = cluster.host(node.machine)
                pid_file = host.quoted(f"processes/{node.name}/pid")
                counts.append(
                    int(host.run(f"grep ^read_bytes /proc/$(cat {pid_file})/io").text.split()[1])
                )
            return sum(counts) if counts else None
        return None

    def end(self, trial: Trial) -> Trial:
        after, load = self._read(), self.job.load
        writers, readers = trial.roles[0], trial.roles[-1]
        if self.before is None or after is None or not writers.records_per_s:
            return trial
        backlog = writers.billed_mib_per_s * MIB * load.pause_s  # in stored bytes
        share_pct = round(min(100 * (after - self.before) / backlog, 100), 1)
        readers = readers.model_copy(update={"disk_read_pct": share_pct})
        return trial.model_copy(update={"roles": [writers, readers]})
