"""Whether a write reached the device while it ran, or only the page cache."""

import re
from dataclasses import dataclass
from shlex import quote

from kafkabench.cluster.deployment import Deployment
from kafkabench.store.records import Mount

PASSED_PCT = 80  # the device then kept within a fifth of the brokers' pace, so its speed was tested


@dataclass(frozen=True)
class Written:
    by_brokers: int
    to_devices: int


def written(cluster: Deployment, mounts: list[Mount]) -> Written | None:
    """Byte counters from Linux's /proc and /sys. None where they cannot be read."""
    by_brokers, devices = 0, {}
    for mount in mounts:
        host = cluster.host(mount.slot)
        script = f"""grep ^write_bytes /proc/$(cat {host.quoted(f"processes/{mount.slot}/pid")})/io &&
            device=$(findmnt -fno MAJ:MIN -T {quote(mount.path)} | tr -d ' ') &&
            echo $device $(cat /sys/dev/block/$device/stat)"""
        match = re.match(r"write_bytes: (\d+)\n(\S+)(?: \d+){6} (\d+)", host.run(script, check=False).text)
        if not match:
            return None
        by_brokers += int(match[1])
        devices[host.name, match[2]] = int(match[3]) * 512
    return Written(by_brokers, sum(devices.values())) if mounts else None


def judge(mounts: list[Mount], before: Written | None, after: Written | None) -> dict[str, object]:
    """A trial's `page_cache` and `device_share_pct`."""
    if mounts and mounts[0].kind == "tmpfs":
        return {"page_cache": "memory"}
    if not (before and after and after.by_brokers > before.by_brokers):
        return {}
    share = min(100 * (after.to_devices - before.to_devices) / (after.by_brokers - before.by_brokers), 100)
    return {"page_cache": "passed" if share >= PASSED_PCT else "not passed", "device_share_pct": round(share, 1)}
