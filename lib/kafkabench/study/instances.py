"""The bundled table of EC2 instance types, with dated prices and bandwidth allowances."""

import csv
from dataclasses import dataclass
from functools import cache

from kafkabench.places import bundled
from kafkabench.study.values import GIB, MIB

MIB_PER_GBIT = 1e9 / 8 / MIB


@dataclass(frozen=True)
class InstanceType:
    """One row of the table."""

    name: str
    region: str
    usd_per_hour: float
    price_date: str
    vcpus: int
    memory_gib: float
    disk_gib: float  # of instance storage
    limits: dict[str, float]  # MiB/s, named as in Machine.limits


@cache
def instance_types() -> dict[str, InstanceType]:
    """Return every instance type in the table, by name."""
    with bundled("data/published/ec2-instances.csv").open() as file:
        return {
            row["instance_type"]: InstanceType(
                row["instance_type"],
                row["region"],
                float(row["usd_per_hour"]),
                row["price_date"],
                int(row["vcpus"]),
                float(row["memory_gib"]),
                float(row["instance_storage_gb"]) * 1e9 / GIB,
                {
                    "network_baseline": float(row["net_baseline_gbps"]) * MIB_PER_GBIT,
                    "network": float(row["net_burst_gbps"]) * MIB_PER_GBIT,
                    "ebs_baseline": float(row["ebs_baseline_mbit_s"]) / 1000 * MIB_PER_GBIT,
                    "ebs": float(row["ebs_burst_mbit_s"]) / 1000 * MIB_PER_GBIT,
                },
            )
            for row in csv.DictReader(file)
        }
