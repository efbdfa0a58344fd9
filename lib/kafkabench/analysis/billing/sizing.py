"""How many brokers a demand takes, and what they cost a month."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from kafkabench.analysis.billing.demand import Demand, gib_a_month
from kafkabench.analysis.billing.offers import FallsShortError, Offer, UnbillableError
from kafkabench.study.list_prices import BETWEEN_ZONES_GIB
from kafkabench.study.prices import HOURS_PER_MONTH, Use
from kafkabench.study.values import GIB

MOST_BROKERS = 200  # as many as a study may have
SAME_RATE = 0.99  # a fixed rate is achieved to within 1%, and counts as that rate


class Basis(StrEnum):
    """What a count of brokers rests on."""

    MEASURED = "measured"
    SCALED = "scaled"
    MEASURED_BROKER_DOWN = "measured with a broker down"
    MEASURED_ZONE_DOWN = "measured with a zone down"
    SCALED_BROKER_DOWN = "scaled from a search with a broker down"
    SCALED_ZONE_DOWN = "scaled from a search with a zone down"
    ALLOWANCES = "allowances"
    STUDY = "study"


# By what was down during the search: for the very cluster that was measured, and for another size.
_BASES = {
    None: (Basis.MEASURED, Basis.SCALED),
    "broker": (Basis.MEASURED_BROKER_DOWN, Basis.SCALED_BROKER_DOWN),
    "zone": (Basis.MEASURED_ZONE_DOWN, Basis.SCALED_ZONE_DOWN),
}


class Limit(StrEnum):
    """What keeps a cluster from being smaller."""

    MEASURED_RATE = "measured rate"
    NETWORK = "network"
    EBS = "EBS"
    VOLUME = "volume"
    DISK_SIZE = "disk size"
    REPLICAS = "replicas"
    ZONES = "zones"
    STUDY = "study"


@dataclass(frozen=True)
class Capacity:
    """The compressed rate that a measured cluster took."""

    mib_per_s: float
    brokers: int
    is_limit: bool  # else the brokers may take more, and it cannot be scaled
    down: str | None = None  # "broker" or "zone", if it was measured without one
    brokers_down: int = 0

    @property
    def working(self) -> int:
        return self.brokers - self.brokers_down

    def carries(self, demand: Demand) -> bool:
        """Whether that very cluster is enough, with whatever it must survive gone."""
        lost = {"nothing": 0, "broker": 1, "zone": math.ceil(self.brokers / demand.zones)}
        left = self.mib_per_s * min((self.brokers - lost[demand.target.survive]) / self.working, 1)
        return left >= demand.sized_for_mib_per_s * (1 if self.is_limit else SAME_RATE)


@dataclass(frozen=True)
class Size:
    brokers: int | None  # unknown for an existing cluster
    limited_by: Limit
    basis: Basis


@dataclass(frozen=True)
class Month:
    """The bill of one cluster."""

    size: Size
    cross_zone_mib_per_s: float
    stored_gib: float | None
    machines_usd: float
    storage_usd: float
    traffic_usd: float

    @property
    def usd(self) -> float:
        return self.machines_usd + self.storage_usd + self.traffic_usd


def _whole(brokers: float) -> int:
    """Rounded up, though not for the last digit of a float."""
    return max(math.ceil(min(brokers, 1e12) - 1e-9), 1)


def _with_spares(working: float, demand: Demand) -> int:
    """The brokers to buy, so that this many are left after the loss that must be survived."""
    if demand.target.survive == "zone":
        return demand.zones * _whole(working / (demand.zones - 1))
    return _whole(working) + (demand.target.survive == "broker")


def allowances(offer: Offer, demand: Demand) -> dict[Limit, float]:
    """The rate into the cluster that each broker allows, by each of its baselines."""
    allowed = {}
    if offer.disk.mib_per_s:
        allowed[Limit.VOLUME] = demand.through_disk(offer.disk.mib_per_s)
    if offer.kind and offer.disk.is_ebs:
        allowed[Limit.EBS] = demand.through_disk(offer.kind.limits["ebs_baseline"])
    if offer.kind:
        allowed[Limit.NETWORK] = demand.through_network(offer.kind.limits["network_baseline"])
    return allowed


def _needs(offer: Offer, demand: Demand, capacity: Capacity | None) -> Iterator[tuple[int, Limit]]:
    """The brokers that each limit asks for."""
    rate = demand.sized_for_mib_per_s
    if capacity and capacity.is_limit:
        working = rate / capacity.mib_per_s * capacity.working
        yield _with_spares(working, demand), Limit.MEASURED_RATE
    elif capacity:
        yield capacity.brokers, Limit.MEASURED_RATE if capacity.carries(demand) else Limit.STUDY
    elif not offer.kind:
        yield offer.own_brokers or 1, Limit.STUDY
    yield demand.target.replicas, Limit.REPLICAS
    yield demand.zones, Limit.ZONES
    for limit, each in sorted(allowances(offer, demand).items(), key=lambda item: item[1]):
        yield _with_spares(rate / each, demand), limit
    if demand.provisioned_gib and offer.disk.most_gib:
        yield _whole(demand.provisioned_gib / offer.disk.most_gib), Limit.DISK_SIZE


def _bought_whole(demand: Demand, capacity: Capacity | None) -> Size:
    if not capacity:
        return Size(None, Limit.STUDY, Basis.STUDY)
    if capacity.is_limit and capacity.mib_per_s < demand.sized_for_mib_per_s:
        raise FallsShortError(
            f"it took at most {capacity.mib_per_s:,.1f} MiB/s after compression, and the demand "
            f"is {demand.sized_for_mib_per_s:,.1f}. Measure a larger plan"
        )
    enough = capacity.mib_per_s >= demand.sized_for_mib_per_s * SAME_RATE
    if enough and demand.target.survive == "nothing":
        return Size(None, Limit.MEASURED_RATE, Basis.MEASURED)
    return Size(None, Limit.STUDY, Basis.STUDY)


def size(offer: Offer, demand: Demand, capacity: Capacity | None) -> Size:
    """The fewest brokers that every known limit allows, the same number in each zone."""
    if demand.target.survive == "zone" and demand.zones == 1:
        raise UnbillableError("surviving a lost zone takes at least two zones: set target.zones")
    if not offer.can_grow:
        return _bought_whole(demand, capacity)
    needed, limit = max(_needs(offer, demand, capacity), key=lambda need: need[0])
    brokers = demand.zones * math.ceil(needed / demand.zones)
    if brokers > MOST_BROKERS:
        raise FallsShortError(
            f"the demand cannot be met: its limit, {limit}, asks for {brokers:,} brokers, "
            f"and the most is {MOST_BROKERS}. Choose larger machines or volumes"
        )
    # A cluster that was never driven this hard is the least to buy, but may well be too small.
    vouches = capacity and (capacity.is_limit or capacity.carries(demand))
    if not (capacity and vouches) or limit in allowances(offer, demand):
        return Size(brokers, limit, Basis.ALLOWANCES if offer.kind else Basis.STUDY)
    as_measured = brokers == capacity.brokers and demand.target.survive == (
        capacity.down or "nothing"
    )
    measured, scaled = _BASES[capacity.down]
    return Size(brokers, limit, measured if as_measured else scaled)


def _traffic_usd(offer: Offer, demand: Demand, cross_zone_mib_per_s: float) -> float:
    """Between zones, and the study's own prices per GB. Its `traffic` stands for the first."""
    price = demand.target.traffic_usd_per_gib
    items = [i for i in offer.per_gb if price is None or not i.name.startswith("traffic")]
    if price is None:
        price = 0 if any(item.name.startswith("traffic") for item in items) else BETWEEN_ZONES_GIB
    paid = cross_zone_mib_per_s if offer.pays_replication else demand.clients_across_zones
    produced_bytes = gib_a_month(demand.average_mib_per_s) * GIB
    use = Use(HOURS_PER_MONTH, produced_bytes, produced_bytes * demand.target.consumer_groups)
    return gib_a_month(paid) * price + sum(item.charge(use, None) for item in items)


def month(offer: Offer, demand: Demand, capacity: Capacity | None = None) -> Month:
    """The bill of the smallest cluster of this offer that meets the demand."""
    found, disk = size(offer, demand, capacity), offer.disk
    brokers = found.brokers or 0
    if demand.provisioned_gib is None:
        space_usd = brokers * disk.usd_as_in_study
    else:
        space_usd = demand.provisioned_gib * disk.usd_per_gib_month
    cross_zone = demand.clients_across_zones + demand.replication_across_zones
    return Month(
        found,
        cross_zone,
        demand.stored_gib,
        machines_usd=brokers * offer.broker_usd + offer.fixed_usd,
        storage_usd=space_usd + brokers * disk.usd_extras,
        traffic_usd=_traffic_usd(offer, demand, cross_zone),
    )
