"""The offers of clusters that others run: managed services, and existing clusters."""

from collections.abc import Iterator
from dataclasses import replace

from kafkabench.catalog.clouds import clouds
from kafkabench.catalog.instances import instance_type
from kafkabench.catalog.price_list import GIB_MONTH, HOUR, Price
from kafkabench.catalog.services import BrokerSize, broker_size, services, size_named, sizes_of
from kafkabench.costing.choices import Choice
from kafkabench.costing.lines import Line, Part, given_price, line_of_item
from kafkabench.costing.location import Location, UnbillableError, instead_of_own_machines
from kafkabench.costing.offers import PRICE_KEY, Limit, Offer, study_items
from kafkabench.costing.storage import Storage, is_as_provisioned, require_on_sale
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.target import Managed, Target

_WORDS = {2: "two", 3: "three"}


def _storage(size: BrokerSize, price: Price | None, key: str, location: Location) -> Storage:
    service = size.service
    price = price or location.price(f"{service.prefix}_storage", f"{key}storage_usd_per_gib_month")
    return Storage(service.title, price, service.disk, is_one_copy=not service.disk)


def _listed(size: BrokerSize, key: str, location: Location) -> Price:
    price = location.price(size.item, key + PRICE_KEY)
    return replace(price, usd=price.usd * size.multiple)


def _broker_line(size: BrokerSize, price: Price) -> Line:
    # A commitment, which is the usual discount on machines, does not cover a managed service.
    return Line(f"{size.name} brokers", Part.MACHINES, HOURS_PER_MONTH, price, discount_pct=0)


def _offer(
    size: BrokerSize,
    price: Price,
    disk: Storage,
    choice: Choice,
    target: Target,
    location: Location,
) -> Offer:
    service = size.service
    if location.zones not in service.zones:
        allowed = " or ".join(_WORDS.get(each, str(each)) for each in service.zones)
        raise UnbillableError(f"it runs in {allowed} zones, not {location.zones}. Set target.zones")
    if service.disk:
        of_study = choice.volume.count * choice.volume.provisioned.gib * choice.volume.is_disk
        volume = target.volume
        gib = volume.count * volume.provisioned.gib if volume and volume.size else of_study
        disk = replace(disk, stated=disk.stated._replace(gib=gib))
    limits = {
        Limit.DISK_BANDWIDTH: size.disk_mib_per_s,
        Limit.NETWORK: size.network_mib_per_s,
        Limit.INGRESS: size.ingress_mib_per_s,
        Limit.EGRESS: size.egress_mib_per_s,
        Limit.PARTITIONS: size.partition_replicas,
    }
    return Offer(
        f"{service.brand} {size.name}",
        location,
        size.name,
        disk,
        [_broker_line(size, price)],
        kind=size.machine if service.disk else None,
        limits={limit: value for limit, value in limits.items() if value},
        service=service,
        pays_replication=False,
    )


def _as_it_stands(offer: Offer, target: Target) -> Offer:
    """Return the offer with the target's brokers, disks and provisioned throughput."""
    disk, kind = offer.disk, offer.disk.kind
    if kind:
        require_on_sale(replace(kind, name=disk.name), disk.stated, target)
        mib_per_s = (target.volume.mib_per_s if target.volume else None) or 0
        if mib_per_s > kind.base_mib_per_s:  # all of it is charged, not only the excess
            price = offer.location.price(kind.item("throughput"))
            line = Line(f"{disk.name} provisioned throughput", Part.DISKS, mib_per_s, price)
            faster = replace(kind, base_mib_per_s=mib_per_s, most_mib_per_s=mib_per_s)
            disk = replace(disk, kind=faster, own_lines=[line])
        disk = replace(disk, is_fixed=is_as_provisioned(target))
    return replace(offer, given_brokers=target.brokers, disk=disk)


def of_size(size: BrokerSize, choice: Choice, target: Target, location: Location) -> Offer:
    """Return the cluster of a target whose own `instance_type` is a managed service's size."""
    price = given_price(target.broker_usd_per_hour, HOUR) or _listed(size, "", location)
    disk = _storage(size, location.disk_price, "", location)
    offer = _as_it_stands(_offer(size, price, disk, choice, target, location), target)
    return replace(offer, name=choice.candidate.name)


def of_service(
    managed: Managed, choice: Choice, target: Target, beside: Location, *, is_the_cluster: bool
) -> Iterator[Offer]:
    """Yield the service's one given size, or else each size of its first family.

    It has the target's number of brokers if its size is given, or if it `is_the_cluster`.
    """
    service, location, key = services()[managed.kind], beside, "managed."
    if beside.cloud.name != service.cloud:
        if beside.cloud.has_list_prices:
            raise UnbillableError(f"it does not run on {beside.cloud.title}")
        location = instead_of_own_machines(clouds()[service.cloud], target)
    first = size_named(managed.kind, managed.size or "") or sizes_of(managed.kind)[0]
    family = [size for size in sizes_of(managed.kind) if size.item == first.item]
    hourly = given_price(managed.broker_usd_per_hour, HOUR)
    monthly = given_price(managed.storage_usd_per_gib_month, GIB_MONTH)
    for size in [first] if managed.size else family:
        price = hourly and replace(hourly, usd=hourly.usd * size.multiple / first.multiple)
        price, disk = price or _listed(size, key, location), _storage(size, monthly, key, location)
        offer = _offer(size, price, disk, choice, target, location)
        yield _as_it_stands(offer, target) if managed.size or is_the_cluster else offer


def of_existing(choice: Choice, target: Target, location: Location) -> Offer:
    """Return a fixed-size cluster.

    Its price includes storage, unless the target prices that, or it is only the price of a known
    service's brokers.
    """
    candidate, items = choice.candidate, study_items(choice, location)
    timed = [item for item in items if not item.is_traffic]
    lines = [
        line_of_item(i, Part.MACHINES, candidate.brokers, is_discountable=False) for i in timed
    ]
    size = broker_size(candidate.instance_type)
    if size and not timed and candidate.brokers > 1:
        price = _listed(size, "", location) if location.prices.get(size.item) else None
        lines = [_broker_line(size, price).times(candidate.brokers)] if price else []
    if not (lines or items):
        raise UnbillableError("no price is known for it. Give the candidate a price")
    if size and not all(item.name in ("broker", "controller") for item in timed):
        size = None
    disk = Storage("its own", location.disk_price)
    if size:
        disk = replace(_storage(size, disk.price, "", location), kind=None)
    return Offer(
        candidate.name,
        location,
        candidate.instance_type,
        disk,
        fixed=lines,
        can_grow=False,
        is_as_measured=True,
        service=size.service if size else None,
        pays_replication=bool(instance_type(candidate.instance_type)),  # so it is self-managed
        traffic_prices=[item for item in items if item.is_traffic],
    )
