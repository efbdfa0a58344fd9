"""The number of brokers that a demand requires."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from kafkabench.costing.demand import Demand
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.offers import Limit, Offer
from kafkabench.study.target import MAX_BILLED_BROKERS, TOO_FEW_ZONES

SAME_RATE = 0.99  # a fixed rate is achieved to within 1%, and counts as that rate


class TooManyBrokersError(UnbillableError):
    """The target would need more brokers than a bill may have."""


class Basis(StrEnum):
    """The evidence for a number of brokers."""

    MEASURED = "measured"
    SCALED = "scaled"
    MEASURED_BROKER_DOWN = "measured with a broker down"
    MEASURED_ZONE_DOWN = "measured with a zone down"
    SCALED_BROKER_DOWN = "scaled from a search with a broker down"
    SCALED_ZONE_DOWN = "scaled from a search with a zone down"
    ALLOWANCES = "allowances"
    STUDY = "study"
    GIVEN = "given"


# For each loss during a search: the basis of the measured cluster size, and of any other size.
_BASES = {
    None: (Basis.MEASURED, Basis.SCALED),
    "broker": (Basis.MEASURED_BROKER_DOWN, Basis.SCALED_BROKER_DOWN),
    "zone": (Basis.MEASURED_ZONE_DOWN, Basis.SCALED_ZONE_DOWN),
}


class Bound(Enum):
    """How a measured rate relates to what the same cluster can sustain under the target's load."""

    EXACT = auto()  # it is the brokers' limit under that load
    AT_LEAST = auto()  # it was sustained under that load, and the limit may be higher
    AT_MOST = auto()  # it is the brokers' limit under a lighter load


@dataclass(frozen=True)
class Capacity:
    """The compressed rate of a measured cluster."""

    mib_per_s: float
    brokers: int
    bound: Bound
    down: str | None = None  # "broker" or "zone", if it was measured without one
    brokers_down: int = 0

    @property
    def working(self) -> int:
        return self.brokers - self.brokers_down

    def is_enough(self, demand: Demand) -> bool:
        """Return whether the measured cluster is shown to sustain the demand after the loss."""
        return self.carries(demand, surviving_share(self.brokers, self.working, demand))

    def carries(self, demand: Demand, share: float = 1) -> bool:
        """Return whether this share of the measured rate is shown to be enough."""
        tolerance = 1 if self.bound is Bound.EXACT else SAME_RATE
        needed = demand.sized_for_mib_per_s * tolerance
        return self.bound is not Bound.AT_MOST and self.mib_per_s * share >= needed


@dataclass(frozen=True)
class ClusterSize:
    brokers: int | None  # unknown for an existing cluster
    limited_by: Limit
    basis: Basis
    needs: Mapping[Limit, int] = field(default_factory=dict)  # the brokers that each limit requires

    @property
    def is_too_small(self) -> bool:
        """Whether a given number of brokers is less than some limit requires."""
        return max(self.needs.values(), default=0) > (self.brokers or 0)


def _left(brokers: int, demand: Demand) -> int:
    """Return the brokers that are left after the target's loss."""
    lost = {"nothing": 0, "broker": 1, "zone": math.ceil(brokers / demand.zones)}
    return brokers - lost[demand.loss]


def surviving_share(brokers: int, working: int, demand: Demand) -> float:
    """Return the share of a rate, measured on `working` brokers, left after the target's loss."""
    return min(_left(brokers, demand) / working, 1)


def _whole(brokers: float) -> int:
    """Round up, ignoring floating-point error."""
    return max(math.ceil(min(brokers, 1e12) - 1e-9), 1)


def _with_spares(working: float, demand: Demand) -> int:
    """Return the brokers to buy, so that `working` are left after the target's loss."""
    if demand.loss == "zone":
        return demand.zones * _whole(working / (demand.zones - 1))
    return _whole(working) + (demand.loss == "broker")


def working_brokers(offer: Offer, demand: Demand) -> dict[Limit, float]:
    """Return the brokers that must be working, under each bandwidth limit that is known."""
    loads = {
        Limit.DISK_BANDWIDTH: demand.disk_mib_per_s,
        Limit.NETWORK: demand.network_mib_per_s,
        Limit.INGRESS: demand.sized_for_mib_per_s,
        Limit.EGRESS: demand.read_mib_per_s,
        Limit.VOLUME: demand.disk_mib_per_s,
    }
    limits = {**offer.limits, Limit.VOLUME: offer.disk.most_mib_per_s}
    return {limit: load / each for limit, load in loads.items() if (each := limits.get(limit))}


def _is_shown_degraded(demand: Demand, capacity: Capacity | None) -> bool:
    """Return whether a search with brokers down replaces the bandwidth limits.

    Their formulas assume that every replica is written, which is untrue while brokers are down.
    """
    if not (capacity and capacity.down):
        return False
    return capacity.bound is Bound.EXACT or capacity.is_enough(demand)


def volume_mib_per_s(
    offer: Offer, demand: Demand, capacity: Capacity | None, brokers: int
) -> float:
    """Return the throughput that the disks of each of so many brokers must have."""
    needed = demand.disk_mib_per_s / max(_left(brokers, demand), 1)
    if _is_shown_degraded(demand, capacity):
        return min(needed, offer.disk.mib_per_s(offer.disk.stated) or needed)
    return needed


def _needs(offer: Offer, demand: Demand, capacity: Capacity | None) -> Iterator[tuple[Limit, int]]:
    """Yield the number of brokers that each limit requires. In a tie, the first one is named."""
    rate, bound, disk = demand.sized_for_mib_per_s, capacity and capacity.bound, offer.disk
    scaled = _with_spares(rate / capacity.mib_per_s * capacity.working, demand) if capacity else 0
    if bound is Bound.EXACT:
        yield Limit.MEASURED_RATE, scaled
    elif offer.given_brokers:
        pass  # the next two are starting points, not limits
    elif capacity and bound is Bound.AT_LEAST:
        yield Limit.MEASURED_RATE if capacity.is_enough(demand) else Limit.STUDY, capacity.brokers
    elif not offer.limits:
        yield Limit.STUDY, offer.own_brokers or 1
    yield Limit.REPLICAS, int(demand.topics.replicas.max())
    if not offer.given_brokers:
        yield Limit.ZONES, demand.zones
    if not _is_shown_degraded(demand, capacity):
        for limit, working in sorted(working_brokers(offer, demand).items(), key=lambda i: -i[1]):
            yield limit, _with_spares(working, demand)
    # A lost broker's replicas are not moved to the others, so these two need no spares.
    if demand.partition_replicas and Limit.PARTITIONS in offer.limits:
        yield Limit.PARTITIONS, _whole(demand.partition_replicas / offer.limits[Limit.PARTITIONS])
    # A cluster that exists is too small only if the data does not fit at all.
    gib = (
        demand.stored_gib if offer.given_brokers and disk.is_unchanging else demand.provisioned_gib
    )
    if gib and disk.most_gib:
        yield Limit.DISK_SIZE, _whole(gib / disk.most_gib)
    if bound is Bound.AT_MOST:
        yield Limit.MEASURED_RATE, scaled


def _basis(
    offer: Offer, demand: Demand, capacity: Capacity | None, brokers: int, limit: Limit
) -> Basis:
    if capacity and capacity.bound is Bound.AT_MOST and limit is Limit.MEASURED_RATE:
        return Basis.SCALED
    is_shown = capacity and (capacity.bound is Bound.EXACT or capacity.is_enough(demand))
    if not (capacity and is_shown) or limit in (*offer.limits, Limit.VOLUME):
        return Basis.ALLOWANCES if offer.limits else Basis.STUDY
    same_loss = demand.loss == (capacity.down or "nothing")
    measured, scaled = _BASES[capacity.down]
    return measured if brokers == capacity.brokers and same_loss else scaled


def size(offer: Offer, demand: Demand, capacity: Capacity | None) -> ClusterSize:
    """Return the given brokers, or else the fewest that every known limit allows.

    Each zone gets equally many.
    """
    if demand.loss == "zone" and demand.zones < 3:
        raise UnbillableError(f"{TOO_FEW_ZONES}. Set target.zones")
    if not offer.can_grow:
        if capacity and demand.target.survive in (None, "nothing") and capacity.carries(demand):
            return ClusterSize(None, Limit.MEASURED_RATE, Basis.MEASURED)
        return ClusterSize(None, Limit.STUDY, Basis.STUDY)
    needs = dict(_needs(offer, demand, capacity))
    if offer.given_brokers:
        return ClusterSize(offer.given_brokers, Limit.GIVEN, Basis.GIVEN, needs)
    limit = max(needs, key=needs.__getitem__)
    brokers = demand.zones * math.ceil(needs[limit] / demand.zones)
    if brokers > MAX_BILLED_BROKERS:
        raise TooManyBrokersError(
            f'the demand cannot be met: the limit "{offer.name_of(limit)}" requires {brokers:,} '
            f"brokers, and the maximum is {MAX_BILLED_BROKERS:,}. Choose larger machines or volumes"
        )
    return ClusterSize(brokers, limit, _basis(offer, demand, capacity, brokers, limit), needs)


def larger(
    fewest: ClusterSize, offer: Offer, demand: Demand, capacity: Capacity | None
) -> Iterator[ClusterSize]:
    """Yield the sizes above the fewest, which may cost less because their disks can be slower."""
    if fewest.brokers and offer.disk.kind and not offer.given_brokers:
        for brokers in range(fewest.brokers + demand.zones, MAX_BILLED_BROKERS + 1, demand.zones):
            basis = _basis(offer, demand, capacity, brokers, Limit.VOLUME)
            yield ClusterSize(brokers, Limit.VOLUME, basis, {**fewest.needs, Limit.VOLUME: brokers})
