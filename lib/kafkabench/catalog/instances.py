"""The instance types of every cloud, with their bandwidth limits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from kafkabench.catalog.files import EC2_CLOUD, EC2_TYPES, rows_of

MIB_PER_GBIT = 1e9 / 8 / 2**20
_UNSTEADY = re.compile(r"[td]\d\w*\.|.*-flex")  # the EC2 families with CPU credits or hard disks


@dataclass(frozen=True)
class InstanceType:
    name: str
    cloud: str
    vcpus: int
    memory_gib: float
    network_mib_per_s: float  # the baseline, which can be sustained
    disk_mib_per_s: float  # the baseline to its network disks
    network_burst_mib_per_s: float
    disk_burst_mib_per_s: float
    disk_gib: float = 0  # of instance storage
    only_disk: str | None = None  # the type of network disk, if it cannot use its cloud's default

    @property
    def limits(self) -> dict[str, float]:
        """The four bandwidths in MiB/s, named as in Machine.limits."""
        return {
            "network_baseline": self.network_mib_per_s,
            "network": self.network_burst_mib_per_s,
            "ebs_baseline": self.disk_mib_per_s,
            "ebs": self.disk_burst_mib_per_s,
        }

    @property
    def family(self) -> str:
        """The name without its size: m7g for m7g.large, and n2-standard for n2-standard-8."""
        return re.sub(r"\..*|-\d+$|(?<=_[A-Z])\d+", "", self.name)

    @property
    def is_steady(self) -> bool:
        """Whether it has neither CPU credits nor hard disks."""
        return not _UNSTEADY.match(self.name)


def _read() -> Iterator[InstanceType]:
    for row in rows_of(EC2_TYPES):
        yield InstanceType(
            row["instance_type"],
            EC2_CLOUD,
            int(row["vcpus"]),
            float(row["memory_gib"]),
            float(row["net_baseline_gbps"]) * MIB_PER_GBIT,
            float(row["ebs_baseline_mbit_s"]) / 1000 * MIB_PER_GBIT,
            float(row["net_burst_gbps"]) * MIB_PER_GBIT,
            float(row["ebs_burst_mbit_s"]) / 1000 * MIB_PER_GBIT,
            disk_gib=float(row["instance_storage_gb"]) * 1e9 / 2**30,
        )
    for row in rows_of("prices/machine-limits.csv"):
        network, disk = float(row["network_gbps"]) * MIB_PER_GBIT, float(row["disk_mib_per_s"])
        size = int(row["vcpus"]), float(row["memory_gib"])
        yield InstanceType(
            *(row["instance_type"], row["cloud"], *size, network, disk, network, disk),
            only_disk=row["only_disk"] or None,
        )


@cache
def instance_types() -> dict[str, InstanceType]:
    """Return every instance type, by its name in lower case."""
    return {kind.name.lower(): kind for kind in _read()}


def instance_type(name: str | None) -> InstanceType | None:
    """Return the instance type with this name in any letter case, or None if it is not known."""
    return instance_types().get((name or "").lower())
