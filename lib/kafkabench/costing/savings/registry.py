"""Every kind of change that a savings plan can make, in the order in which to make them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kafkabench.costing.savings import compression, machines, tiering, traffic
from kafkabench.costing.savings.planner import BilledCluster, Option, Planner

RIGHT_SIZE = "right_size"
_WORTH_A_MIGRATION_PCT = 1


@dataclass(frozen=True)
class Change:
    """A kind of change. The plan bills each of its options, and takes the cheapest."""

    title: str
    options: Callable[[Planner, BilledCluster], Iterable[Option]]  # none if it does not apply
    least_pct: float = 0  # the share of the bill that it must save to be taken


CHANGES = {
    RIGHT_SIZE: Change("Resize the cluster", machines.right_size),
    "compression": Change("Compress better", compression.compression),
    "follower_fetch": Change("Fetch from followers", traffic.follower_fetch),
    "rack_aware_producers": Change("Use rack-aware producers", traffic.rack_aware_producers),
    "tiered_storage": Change("Use tiered storage", tiering.tiered_storage),
    "disk_type": Change("Change the disk type", machines.disk_type, _WORTH_A_MIGRATION_PCT),
    "instance_type": Change(
        "Change the instance type", machines.other_instance_type, _WORTH_A_MIGRATION_PCT
    ),
    "managed": Change("Move to a managed service", machines.managed, _WORTH_A_MIGRATION_PCT),
}
