"""An offer is one kind of broker that can be bought, with its storage, limits and prices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from kafkabench.catalog.instances import InstanceType, instance_type, instance_types
from kafkabench.catalog.price_list import HOUR, Price
from kafkabench.catalog.services import Service, broker_sizes, partition_replicas_for
from kafkabench.costing.choices import Choice
from kafkabench.costing.lines import Line, Part, given_price, line_of_item
from kafkabench.costing.location import Location, UnbillableError
from kafkabench.costing.storage import Storage, as_priced_in_study, storage_of, wanted_volume
from kafkabench.errors import suggest
from kafkabench.study.candidates import Candidate
from kafkabench.study.prices import HOURS_PER_MONTH, PriceItem, in_one_currency
from kafkabench.study.target import Target, TargetVolume

PRICE_KEY = "broker_usd_per_hour"
_OF_BROKERS = ("broker", "cluster")


class Limit(StrEnum):
    """The constraint that sets the number of brokers."""

    MEASURED_RATE = "measured rate"
    NETWORK = "network"
    DISK_BANDWIDTH = "disk bandwidth"  # of the machine, to its network disks
    VOLUME = "volume"
    INGRESS = "ingress"
    EGRESS = "egress"
    PARTITIONS = "partitions"
    DISK_SIZE = "disk size"
    REPLICAS = "replicas"
    ZONES = "zones"
    STUDY = "study"
    GIVEN = "given"


@dataclass(frozen=True)
class Offer:
    """One kind of broker, and the other charges of its cluster."""

    name: str
    location: Location
    type_name: str | None
    disk: Storage
    broker: Sequence[Line] = ()  # a month of one broker
    fixed: Sequence[Line] = ()  # a month, however many brokers there are
    kind: InstanceType | None = None  # the machine, if trials on it would bound this offer
    limits: Mapping[Limit, float] = field(default_factory=dict)  # of a broker, in MiB/s or replicas
    own_brokers: int | None = None  # the number in the study
    given_brokers: int | None = None  # the number to bill, in place of sizing the cluster
    can_grow: bool = True  # false for an existing cluster, which has a fixed size
    is_as_measured: bool = False  # whether these are the machines that the candidate ran on
    service: Service | None = None
    pays_replication: bool = True  # between zones
    traffic_prices: Sequence[PriceItem] = ()

    def name_of(self, limit: Limit) -> str:
        """Return a limit's name in the terms of the offer's cloud."""
        return self.location.cloud.disk_link if limit is Limit.DISK_BANDWIDTH else limit.value


def _limits(kind: InstanceType | None, disk: Storage) -> dict[Limit, float]:
    if kind is None:
        return {}
    limits = {} if disk.fixed_gib else {Limit.DISK_BANDWIDTH: kind.disk_mib_per_s}
    return limits | {
        Limit.NETWORK: kind.network_mib_per_s,
        Limit.PARTITIONS: partition_replicas_for(kind.vcpus),
    }


def _kind(name: str | None, location: Location) -> InstanceType | None:
    """Return an instance type, unless it is one of another cloud than that of the bill."""
    kind, cloud = instance_type(name), location.cloud
    return kind if kind and (kind.cloud == cloud.name or not cloud.has_list_prices) else None


def _listed(name: str, location: Location, key: str | None) -> Price:
    """Return an instance type's price in the price list."""
    if not (location.prices.get(name) or _kind(name, location)) and location.cloud.has_list_prices:
        names = [each.name for each in instance_types().values() if _kind(each.name, location)]
        hint = suggest(name, [*names, *broker_sizes()])
        hint = hint if hint.startswith("Did") else f"One that it has is {names[0]}."
        raise UnbillableError(
            f'the price list of {location.cloud.title} has no instance type "{name}". {hint} '
            f"Set target.instance_type, or give the price in target.{key or 'price_list'}"
        )
    return location.price(name, key)


def study_items(choice: Choice, location: Location) -> list[PriceItem]:
    """Return a candidate's price items in dollars, unless they are those of another region."""
    if choice.candidate.provider.price_region not in (None, location.region):
        return []
    items = in_one_currency(choice.candidate.price, choice.exchange_rates)
    for item in items:
        if item.currency != "USD":
            raise UnbillableError(
                f"its price is in {item.currency}, which is not in exchange_rates"
            )
    return items


def _is_of_brokers(item: PriceItem) -> bool:
    return item.name in _OF_BROKERS and not item.is_traffic


def _broker_lines(
    name: str | None,
    items: Sequence[PriceItem],
    candidate: Candidate,
    target: Target,
    location: Location,
) -> list[Line]:
    """Return a month of one broker. A price for the whole cluster is divided equally.

    Where the list price replaces the candidate's, the candidate's discount is kept.
    """
    brokers, discount = candidate.brokers, None
    price = given_price(target.broker_usd_per_hour, HOUR)
    price = price or location.prices.own.get((name or "").lower())
    if items and not price:
        lines = (line_of_item(i, Part.MACHINES, brokers, is_discountable=True) for i in items)
        return [line.times(1 / brokers) for line in lines]
    if not (price or name):
        raise UnbillableError(
            "no price is known for its machines. "
            f"Price the candidate, or set target.{PRICE_KEY} or target.instance_type"
        )
    if not price and target.discount_pct.machines is None:
        discounts = (item.discount_pct for item in candidate.price if item.name in _OF_BROKERS)
        discount = next(filter(None, discounts), None)
    price = price or _listed(name or "", location, PRICE_KEY)
    label = f"{name} brokers" if name else "brokers"
    return [Line(label, Part.MACHINES, HOURS_PER_MONTH, price, discount)]


def _other_lines(
    candidate: Candidate, items: Sequence[PriceItem], target: Target, location: Location
) -> Iterator[Line]:
    """Yield the charges that do not depend on the brokers, such as separate controllers."""
    for item in items:
        is_replaced = item.name == "controller" and target.controllers
        is_of_disks = item.name.startswith("volume")
        if not (item.is_traffic or _is_of_brokers(item) or is_of_disks or is_replaced):
            is_machine = item.name == "controller"
            yield line_of_item(item, Part.MACHINES, candidate.brokers, is_discountable=is_machine)
    name, count = candidate.controllers.instance_type, candidate.controller_count
    if target.controllers:
        name, count = target.controllers.instance_type, target.controllers.count
    elif not candidate.controllers.separate or {"controller", "cluster"} & {i.name for i in items}:
        return
    if name:
        price = _listed(name, location, None)
        yield Line(f"{name} controllers", Part.MACHINES, count * HOURS_PER_MONTH, price)


def is_moved(choice: Choice, target: Target) -> bool:
    """Return whether the target bills a choice on other machines or disks than its own."""
    candidate, volume = choice.candidate, choice.volume
    own_disk = volume.type if volume.disk_type else volume.kind
    return candidate.is_built and (
        (target.instance_type or "").lower() not in ("", (candidate.instance_type or "").lower())
        or (target.volume and target.volume.type) not in (None, own_disk)
    )


def _offer(
    choice: Choice,
    name: str | None,
    disk: Storage,
    items: Sequence[PriceItem],
    target: Target,
    location: Location,
) -> Offer:
    candidate, kind = choice.candidate, _kind(name, location)
    of_brokers = list(filter(_is_of_brokers, items))
    name = kind.name if kind else name
    return Offer(
        candidate.name,
        location,
        name,
        disk,
        _broker_lines(name, of_brokers, candidate, target, location),
        list(_other_lines(candidate, items, target, location)),
        kind,
        _limits(kind, disk),
        own_brokers=candidate.brokers,
        given_brokers=target.brokers,
        traffic_prices=[item for item in items if item.is_traffic],
    )


def on_type(
    choice: Choice, name: str, volume: TargetVolume, target: Target, location: Location
) -> Offer:
    """Return a choice on another instance type. It keeps its controllers and its discount."""
    items = [item for item in study_items(choice, location) if not _is_of_brokers(item)]
    disk = storage_of(volume, _kind(name, location), target, location)
    return _offer(choice, name, disk, items, target, location)


def of_candidate(choice: Choice, target: Target, location: Location) -> Offer:
    """Return a candidate's self-managed brokers, at the study's prices or else list prices."""
    candidate, volume, name = choice.candidate, choice.volume, choice.candidate.instance_type
    if target.instance_type and target.instance_type.lower() != (name or "").lower():
        wanted = wanted_volume(volume, target, location)
        return on_type(choice, target.instance_type, wanted, target, location)
    items = study_items(choice, location)
    timed = [item for item in items if not item.is_traffic]
    disk = as_priced_in_study(candidate, volume, timed, _kind(name, location), target, location)
    offer = _offer(choice, name, disk, items, target, location)
    return replace(offer, is_as_measured=not is_moved(choice, target))
