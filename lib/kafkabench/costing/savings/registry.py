"""Every kind of change that a savings plan can make, in the order in which to make them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kafkabench.costing.savings import compression, machines, tiering, traffic
from kafkabench.costing.savings.planner import BilledCluster, Option, Planner
from kafkabench.study.document import Tree

RIGHT_SIZE = "right_size"
_WORTH_A_MIGRATION_PCT = 1


@dataclass(frozen=True)
class Change:
    """A kind of change. The plan bills each of its options, and takes the cheapest."""

    title: str
    noun: str  # as a sentence names it
    options: Callable[[Planner, BilledCluster], Iterable[Option]]  # none if it does not apply
    least_pct: float = 0  # the share of the bill that it must save to be taken
    # Returns the keys with which a topic makes it in a trial, given the plan's settings for it.
    in_trial: Callable[[str], Tree] | None = None


CHANGES = {
    RIGHT_SIZE: Change("Resize the cluster", "resizing the cluster", machines.right_size),
    "compression": Change(
        "Compress better",
        "better compression",
        compression.compression,
        in_trial=compression.in_trial,
    ),
    "follower_fetch": Change(
        "Fetch from followers",
        "follower fetching",
        traffic.follower_fetch,
        in_trial=lambda _: {"consumers": {"follower_fetch": True}},
    ),
    "rack_aware_producers": Change(
        "Use rack-aware producers",
        "rack-aware producers",
        traffic.rack_aware_producers,
        in_trial=lambda _: {"producers": {"rack_aware": True}},
    ),
    "tiered_storage": Change(
        "Use tiered storage",
        "tiered storage",
        tiering.tiered_storage,
        in_trial=lambda _: {"topic": {"local_retention": "10s"}},
    ),
    "disk_type": Change(
        "Change the disk type", "another disk type", machines.disk_type, _WORTH_A_MIGRATION_PCT
    ),
    "instance_type": Change(
        "Change the instance type",
        "another instance type",
        machines.other_instance_type,
        _WORTH_A_MIGRATION_PCT,
    ),
    "managed": Change(
        "Move to a managed service", "a managed service", machines.managed, _WORTH_A_MIGRATION_PCT
    ),
}
