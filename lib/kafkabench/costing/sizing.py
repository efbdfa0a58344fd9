"""The number of brokers that a demand requires, and their monthly cost."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from kafkabench.costing.demand import Demand, gib_a_month
from kafkabench.costing.offers import Offer, TooManyBrokersError, UnbillableError
from kafkabench.study.list_prices import BETWEEN_ZONES_GIB
from kafkabench.study.prices import HOURS_PER_MONTH, Use
from kafkabench.study.target import Target
from kafkabench.study.values import GIB

MOST_BROKERS = 200  # as many as a study may have
SAME_RATE = 0.99  # a fixed rate is achieved to within 1%, and counts as that rate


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


# For each loss during a search: the basis of the measured cluster size, and of any other size.
_BASES = {
    None: (Basis.MEASURED, Basis.SCALED),
    "broker": (Basis.MEASURED_BROKER_DOWN, Basis.SCALED_BROKER_DOWN),
    "zone": (Basis.MEASURED_ZONE_DOWN, Basis.SCALED_ZONE_DOWN),
}


class Limit(StrEnum):
    """The constraint that sets the number of brokers."""

    MEASURED_RATE = "measured rate"
    NETWORK = "network"
    EBS = "EBS"
    VOLUME = "volume"
    DISK_SIZE = "disk size"
    REPLICAS = "replicas"
    ZONES = "zones"
    STUDY = "study"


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
        """Return whether the measured cluster is shown to sustain the demand."""
        share = surviving_share(self.brokers, self.working, demand.zones, demand.target)
        tolerance = 1 if self.bound is Bound.EXACT else SAME_RATE
        needed = demand.sized_for_mib_per_s * tolerance
        return self.bound is not Bound.AT_MOST and self.mib_per_s * share >= needed


@dataclass(frozen=True)
class ClusterSize:
    brokers: int | None  # unknown for an existing cluster
    limited_by: Limit
    basis: Basis
    needs: Mapping[Limit, int] = field(default_factory=dict)  # the brokers that each limit requires


@dataclass(frozen=True)
class Month:
    """The monthly bill of one cluster."""

    demand: Demand
    size: ClusterSize
    cross_zone_mib_per_s: float
    machines_usd: float
    storage_usd: float
    traffic_usd: float

    @property
    def usd(self) -> float:
        return self.machines_usd + self.storage_usd + self.traffic_usd


def surviving_share(brokers: int, working: int, zones: int, target: Target) -> float:
    """Return the share of a rate, measured on `working` brokers, left after the target's loss."""
    lost = {"nothing": 0, "broker": 1, "zone": math.ceil(brokers / zones)}
    return min((brokers - lost[target.survive]) / working, 1)


def _whole(brokers: float) -> int:
    """Round up, ignoring floating-point error."""
    return max(math.ceil(min(brokers, 1e12) - 1e-9), 1)


def _with_spares(working: float, demand: Demand) -> int:
    """Return the brokers to buy, so that `working` are left after the target's loss."""
    if demand.target.survive == "zone":
        return demand.zones * _whole(working / (demand.zones - 1))
    return _whole(working) + (demand.target.survive == "broker")


def allowances(offer: Offer, demand: Demand) -> dict[Limit, float]:
    """Return the produce rate that one broker supports under each of its bandwidth limits."""
    allowed = {}
    if offer.disk.mib_per_s:
        allowed[Limit.VOLUME] = demand.through_disk(offer.disk.mib_per_s)
    if offer.kind and offer.disk.is_ebs:
        allowed[Limit.EBS] = demand.through_disk(offer.kind.limits["ebs_baseline"])
    if offer.kind:
        allowed[Limit.NETWORK] = demand.through_network(offer.kind.limits["network_baseline"])
    return allowed


def _needs(offer: Offer, demand: Demand, capacity: Capacity | None) -> Iterator[tuple[Limit, int]]:
    """Yield the number of brokers that each limit requires. In a tie, the first one is named."""
    rate, bound = demand.sized_for_mib_per_s, capacity and capacity.bound
    scaled = _with_spares(rate / capacity.mib_per_s * capacity.working, demand) if capacity else 0
    is_enough = bool(capacity and capacity.is_enough(demand))
    if bound is Bound.EXACT:
        yield Limit.MEASURED_RATE, scaled
    elif capacity and bound is Bound.AT_LEAST:
        yield Limit.MEASURED_RATE if is_enough else Limit.STUDY, capacity.brokers
    elif not offer.kind:
        yield Limit.STUDY, offer.own_brokers or 1
    yield Limit.REPLICAS, demand.target.replicas
    yield Limit.ZONES, demand.zones
    # The formulas assume that every replica is written, which is untrue while brokers are down.
    if not (capacity and capacity.down and (bound is Bound.EXACT or is_enough)):
        for limit, each in sorted(allowances(offer, demand).items(), key=lambda item: item[1]):
            yield limit, _with_spares(rate / each, demand)
    if demand.provisioned_gib and offer.disk.most_gib:
        yield Limit.DISK_SIZE, _whole(demand.provisioned_gib / offer.disk.most_gib)
    if bound is Bound.AT_MOST:
        yield Limit.MEASURED_RATE, scaled


def _basis(
    offer: Offer, demand: Demand, capacity: Capacity | None, brokers: int, limit: Limit
) -> Basis:
    if capacity and capacity.bound is Bound.AT_MOST and limit is Limit.MEASURED_RATE:
        return Basis.SCALED
    is_shown = capacity and (capacity.bound is Bound.EXACT or capacity.is_enough(demand))
    if not (capacity and is_shown) or limit in allowances(offer, demand):
        return Basis.ALLOWANCES if offer.kind else Basis.STUDY
    same_loss = demand.target.survive == (capacity.down or "nothing")
    measured, scaled = _BASES[capacity.down]
    return measured if brokers == capacity.brokers and same_loss else scaled


def size(offer: Offer, demand: Demand, capacity: Capacity | None) -> ClusterSize:
    """Return the fewest brokers that every known limit allows, equally many in each zone."""
    if demand.target.survive == "zone" and demand.zones == 1:
        raise UnbillableError("surviving a lost zone takes at least two zones: set target.zones")
    if not offer.can_grow:
        if capacity and demand.target.survive == "nothing" and capacity.is_enough(demand):
            return ClusterSize(None, Limit.MEASURED_RATE, Basis.MEASURED)
        return ClusterSize(None, Limit.STUDY, Basis.STUDY)
    needs = dict(_needs(offer, demand, capacity))
    limit = max(needs, key=needs.__getitem__)
    brokers = demand.zones * math.ceil(needs[limit] / demand.zones)
    if brokers > MOST_BROKERS:
        raise TooManyBrokersError(
            f'the demand cannot be met: the limit "{limit}" requires {brokers:,} brokers, '
            f"and the maximum is {MOST_BROKERS}. Choose larger machines or volumes"
        )
    return ClusterSize(brokers, limit, _basis(offer, demand, capacity, brokers, limit), needs)


def traffic_price(offer: Offer, target: Target) -> float:
    """Return the dollars per GiB between zones. It is 0 if the study has its own traffic item."""
    if target.traffic_usd_per_gib is not None:
        return target.traffic_usd_per_gib
    has_own = any(item.name.startswith("traffic") for item in offer.traffic_prices)
    return 0 if has_own else BETWEEN_ZONES_GIB


def _traffic_usd(offer: Offer, demand: Demand, cross_zone_mib_per_s: float) -> float:
    """Return the cost of traffic between zones, plus the study's own traffic prices."""
    target, items = demand.target, offer.traffic_prices
    if target.traffic_usd_per_gib is not None:
        items = [item for item in items if not item.name.startswith("traffic")]
    paid = cross_zone_mib_per_s if offer.pays_replication else demand.clients_across_zones
    produced_bytes = gib_a_month(demand.average_mib_per_s) * GIB
    use = Use(HOURS_PER_MONTH, produced_bytes, produced_bytes * target.consumer_groups)
    own = sum(item.charge(use, None) for item in items)
    return gib_a_month(paid) * traffic_price(offer, target) + own


def month(offer: Offer, demand: Demand, capacity: Capacity | None = None) -> Month:
    """Return the bill of the smallest cluster of this offer that meets the demand."""
    found, disk = size(offer, demand, capacity), offer.disk
    brokers = found.brokers or 0
    if demand.provisioned_gib is None:
        space_usd = brokers * disk.usd_as_in_study
    else:
        space_usd = demand.provisioned_gib * disk.usd_per_gib_month
    cross_zone = demand.clients_across_zones + demand.replication_across_zones
    return Month(
        demand,
        found,
        cross_zone,
        machines_usd=brokers * offer.broker_usd + offer.fixed_usd,
        storage_usd=space_usd + brokers * disk.usd_extras,
        traffic_usd=_traffic_usd(offer, demand, cross_zone),
    )
