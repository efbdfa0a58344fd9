"""The monthly charges of one cluster, at the number of brokers that costs least."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kafkabench.catalog.disks import Provisioned
from kafkabench.catalog.price_list import BETWEEN_ZONES, OBJECT_STORAGE, Price
from kafkabench.costing.demand import GIB_A_MONTH, Demand
from kafkabench.costing.lines import SUBTOTALS, TOTALS, Line, Part, price_of_item
from kafkabench.costing.offers import Offer
from kafkabench.costing.sizing import Capacity, ClusterSize, larger, size, volume_mib_per_s
from kafkabench.costing.topics import PerTopic
from kafkabench.study.prices import Use
from kafkabench.study.values import GIB


class Charge(NamedTuple):
    """A line of the bill, and the quantities in proportion to which the topics share it."""

    line: Line
    weights: PerTopic


@dataclass(frozen=True)
class Month:
    """The monthly bill of one cluster."""

    demand: Demand
    size: ClusterSize
    disk: Provisioned  # each disk of each broker
    charges: Sequence[Charge]
    held_gib: tuple[PerTopic, PerTopic]  # on disks, and in object storage

    @cached_property
    def usd(self) -> float:
        return sum(charge.line.usd for charge in self.charges)

    def parts(self) -> dict[str, float]:
        """Return the total and its parts, by the names of their columns."""
        parts = dict.fromkeys(["usd_per_month", *TOTALS, *SUBTOTALS], 0.0)
        for line, _ in self.charges:
            for column in line.part.columns:
                parts[column] += line.usd
        return parts


def traffic_price(offer: Offer) -> Price | None:
    """Return the price of a GiB between zones, or None if the study's own item replaces it."""
    location, given = offer.location, offer.location.traffic_price
    if given or any(item.name.startswith("traffic") for item in offer.traffic_prices):
        return given
    if location.zones > 1 and location.cloud.has_list_prices:
        return location.price(BETWEEN_ZONES, "traffic_usd_per_gib")
    return location.prices.get(BETWEEN_ZONES)


def _per_gib(name: str, part: Part, mib_per_s: PerTopic, price: Price) -> Charge:
    return Charge(Line(name, part, float(mib_per_s.sum()) * GIB_A_MONTH, price), mib_per_s)


def _traffic(offer: Offer, demand: Demand) -> Iterator[Charge]:
    service = offer.service
    if price := traffic_price(offer):
        crossing = {
            Part.PRODUCER_TRAFFIC: demand.producers_across_zones,
            Part.REPLICATION_TRAFFIC: demand.replication_across_zones * offer.pays_replication,
            Part.CONSUMER_TRAFFIC: demand.consumers_across_zones,
        }
        for part, mib_per_s in crossing.items():
            yield _per_gib(part.replace("_", " "), part, mib_per_s, price)
    if service and service.written_item:
        price = offer.location.price(service.written_item)
        yield _per_gib(f"{service.title} data in", Part.PRODUCER_TRAFFIC, demand.average, price)
    for item in offer.traffic_prices:
        if item.name.startswith("traffic") and offer.location.traffic_price:
            continue
        is_produced = item.traffic == "produced"
        rates = demand.average * (1 if is_produced else demand.topics.groups)
        moved = float(rates.sum()) * GIB_A_MONTH * GIB
        part = Part.PRODUCER_TRAFFIC if is_produced else Part.CONSUMER_TRAFFIC
        quantity = item.used(Use(0, moved, moved)) * item.units(None)
        line = Line(item.what, part, quantity, price_of_item(item), item.discount_pct or None)
        yield Charge(line, rates)


def _tier(offer: Offer, demand: Demand) -> Iterator[Charge]:
    is_included = not (offer.can_grow or offer.disk.price) or offer.disk.is_one_copy
    if demand.tiered_gib.any() and not is_included:
        item = (offer.service and offer.service.tier_item) or OBJECT_STORAGE
        gib, price = float(demand.tiered_gib.sum()), offer.location.price(item)
        yield Charge(Line("object storage", Part.OBJECT_STORAGE, gib, price), demand.tiered_gib)


def _month(
    offer: Offer, demand: Demand, found: ClusterSize, mib_per_s: float, others: Sequence[Charge]
) -> Month:
    """Return the bill of so many brokers, each of which writes `mib_per_s`."""
    brokers, storage, peaks = found.brokers or 1, offer.disk, demand.peak_mib_per_s
    gib, held, tiered = demand.provisioned_gib, demand.disk_gib, demand.tiered_gib
    if gib is not None and storage.is_one_copy:
        gib, held, tiered = float(demand.copy_gib.sum()), demand.copy_gib, 0 * tiered
    disk = storage.provision(None if gib is None else gib / brokers, mib_per_s)
    written = peaks * demand.topics.replicas
    of_each = [
        *(Charge(line, peaks) for line in offer.broker),
        *(Charge(line, written if gib is None else held) for line in storage.space_lines(disk)),
        *(Charge(line, written) for line in storage.speed_lines(disk, offer.location)),
    ]
    charges = [Charge(line.times(brokers), weights) for line, weights in of_each]
    charges = [Charge(line.discounted(demand.target), by) for line, by in [*charges, *others]]
    return Month(
        demand, found, disk, [each for each in charges if each.line.quantity], (held, tiered)
    )


def month(offer: Offer, demand: Demand, capacity: Capacity | None = None) -> Month:
    """Return the bill of the cheapest cluster of this offer that meets the demand."""
    others = [Charge(line, demand.peak_mib_per_s) for line in offer.fixed]
    others += [*_tier(offer, demand), *_traffic(offer, demand)]

    def bill_of(found: ClusterSize) -> Month:
        mib_per_s = volume_mib_per_s(offer, demand, capacity, found.brokers or 1)
        return _month(offer, demand, found, mib_per_s, others)

    best = bill_of(size(offer, demand, capacity))
    # More brokers need less throughput each. That saving shrinks with each step, so stop at the
    # first step that does not pay.
    for found in larger(best.size, offer, demand, capacity):
        if (other := bill_of(found)).usd >= best.usd - 0.01:
            break
        best = other
    return best
