"""The types of network disk: their limits, their throughput, and the items they are billed as."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from kafkabench.catalog.files import facts

_IOPS_PER_MIB_PER_S = 4  # an operation moves up to 256 KiB


class Provisioned(NamedTuple):
    """What is ordered for one disk. 0 means the type's default."""

    gib: float = 0
    mib_per_s: float = 0
    iops: float = 0


@dataclass(frozen=True)
class DiskType:
    name: str
    cloud: str
    gib: Sequence[int]  # the smallest and the largest size
    most_mib_per_s: float
    base_mib_per_s: float = 0
    mib_per_s_per_gib: float = 0
    least_mib_per_s: float = 0
    sells_throughput: bool = False
    iops: Sequence[int] = (0, 0)  # the fewest and the most that can be ordered
    included_iops: int = 0
    iops_per_gib: int = 0
    iops_tiers: Sequence[int] = ()  # where each price tier but the last ends
    bursts: bool = False  # whether it uses credits to exceed its baseline
    is_hard_disk: bool = False
    is_cold: bool = False  # whether it is meant for data that is rarely read or written

    def item(self, what: str) -> str:
        """Return the name of one of its items in a price list, such as gp3_storage."""
        return f"{self.name.replace('-', '_')}_{what}"

    def mib_per_s(self, disk: Provisioned) -> float:
        """Return the throughput that one disk can sustain."""
        bought = disk.mib_per_s if self.sells_throughput else disk.iops / _IOPS_PER_MIB_PER_S
        included = self.base_mib_per_s + self.mib_per_s_per_gib * disk.gib
        return min(max(included, bought, self.least_mib_per_s), self.most_mib_per_s)

    def grown(self, disk: Provisioned, mib_per_s: float) -> Provisioned:
        """Return the smallest valid disk that is at least `disk`, and sustains `mib_per_s`."""
        (gib, bought, iops), needed = disk, min(mib_per_s, self.most_mib_per_s)
        if needed > self.mib_per_s(disk):
            if self.mib_per_s_per_gib:
                gib = (needed - self.base_mib_per_s) / self.mib_per_s_per_gib
            elif self.sells_throughput:
                bought = math.ceil(needed)
            else:
                iops = math.ceil(needed * _IOPS_PER_MIB_PER_S)
        if self.iops_per_gib:
            iops = max(iops, bought * _IOPS_PER_MIB_PER_S, self.iops[0])
        if gib and iops > self.included_iops and self.iops_per_gib:
            gib = max(gib, iops / self.iops_per_gib)
        return Provisioned(gib and max(gib, self.gib[0]), bought, iops)

    def extras(self, disk: Provisioned) -> Iterator[tuple[str, float]]:
        """Yield the item and the quantity of each charge for one disk, other than its size."""
        if self.sells_throughput and disk.mib_per_s > self.base_mib_per_s:
            yield self.item("throughput"), disk.mib_per_s - self.base_mib_per_s
        tiers = pairwise([self.included_iops, *self.iops_tiers, math.inf])
        for number, (start, end) in enumerate(tiers, 1):
            if disk.iops > start:
                name = f"iops_tier{number}" if self.iops_tiers else "iops"
                yield self.item(name), min(disk.iops, end) - start


@cache
def disk_types() -> dict[str, DiskType]:
    """Return every type of disk, by name."""
    return {name: DiskType(name, **keys) for name, keys in facts()["disks"].items()}


def disk_name(typed: str) -> str:
    """Return a disk type's name as it is spelt here: premium-ssd-v2 for Premium SSD v2."""
    letters = {re.sub(r"[^a-z\d]", "", name): name for name in [*disk_types(), "instance_store"]}
    return letters.get(re.sub(r"[^a-z\d]", "", typed.lower()), typed)
