"""The managed Kafka services, with the limits of each broker size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from kafkabench.catalog.disks import DiskType
from kafkabench.catalog.files import facts, rows_of
from kafkabench.catalog.instances import InstanceType, instance_types

_RATES = ["disk_mib_per_s", "network_mib_per_s", "ingress_mib_per_s", "egress_mib_per_s"]


@dataclass(frozen=True)
class Service:
    name: str
    cloud: str
    title: str
    brand: str  # what stands before a broker size, as in MSK express.m7g.large
    prefix: str  # of its items in the price list
    zones: Sequence[int]  # the numbers of zones that it can run in
    quota_brokers: int
    disk: DiskType | None  # None if it stores one copy of the data, with no disks to size
    tier_item: str | None = None  # the price of its tiered storage
    written_item: str | None = None  # its price for each GiB that is produced
    most_replicas: int | None = None


@dataclass(frozen=True)
class BrokerSize:
    """One size of a service's brokers. A rate that the service does not publish is 0."""

    name: str
    service: Service
    machine: InstanceType
    partition_replicas: int  # the recommended number
    disk_mib_per_s: float
    network_mib_per_s: float
    ingress_mib_per_s: float
    egress_mib_per_s: float

    @property
    def item(self) -> str:
        """The price of the smallest size of its family."""
        return f"{self.service.prefix}_{self.machine.family}_large"

    @property
    def multiple(self) -> float:
        """Its price, as a multiple of `item`."""
        return self.machine.vcpus / instance_types()[f"{self.machine.family}.large"].vcpus


def _service(name: str, keys: dict[str, Any]) -> Service:
    disk = keys.get("disk") and DiskType(keys["prefix"], keys["cloud"], **keys["disk"])
    return Service(name, disk=disk, **{key: keys[key] for key in keys.keys() - {"disk"}})


@cache
def services() -> dict[str, Service]:
    """Return every service, by name."""
    return {name: _service(name, keys) for name, keys in facts()["services"].items()}


@cache
def broker_sizes() -> dict[str, BrokerSize]:
    """Return every size of every service, by name. A service's first size is its smallest."""
    return {
        row["size"]: BrokerSize(
            row["size"],
            services()[row["service"]],
            instance_types()[row["machine"]],
            int(row["partition_replicas"]),
            *(float(row[name] or 0) for name in _RATES),
        )
        for row in rows_of("prices/managed-limits.csv")
    }


def broker_size(name: str | None) -> BrokerSize | None:
    """Return the size with this full name in any letter case, or None if there is none."""
    return broker_sizes().get((name or "").lower())


def sizes_of(service: str) -> list[BrokerSize]:
    return [size for size in broker_sizes().values() if size.service.name == service]


def size_named(service: str, name: str) -> BrokerSize | None:
    """Return a service's size by its name or the end of it, such as m7g.large or large."""
    ending = f".{name.lower()}"
    return next((size for size in sizes_of(service) if f".{size.name}".endswith(ending)), None)


@cache
def partition_replicas_for(vcpus: int) -> int:
    """Return the recommended partition replicas for a self-managed broker with this many vCPUs.

    It is that of the largest managed broker with disks that has no more vCPUs.
    """
    sizes = [size for size in broker_sizes().values() if size.service.disk]
    fitting = [size for size in sizes if size.machine.vcpus <= vcpus] or sizes[:1]
    return max(size.partition_replicas for size in fitting)
