"""An offer is one kind of broker that can be bought, with its storage, limits and prices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kafkabench.errors import InputError, suggest
from kafkabench.study import list_prices
from kafkabench.study.candidates import Candidate, Volume
from kafkabench.study.instances import InstanceType, instance_types
from kafkabench.study.prices import HOURS_PER_MONTH, PriceItem, Use, in_one_currency
from kafkabench.study.target import Managed, Target
from kafkabench.study.values import GIB

_MONTH = Use(HOURS_PER_MONTH)
_PLAIN_GP3 = Volume(name="gp3")
_LOCAL_DISKS = Volume(name="instance_store", kind="instance_store")


class UnbillableError(InputError):
    """One choice has no bill. The message is the cause, and other choices are still billed."""


class TooManyBrokersError(UnbillableError):
    """The target would need more brokers than a cluster may have."""


@dataclass(frozen=True)
class Storage:
    """The storage of one broker."""

    kind: str
    usd_per_gib_month: float
    usd_as_in_study: float = 0  # a month, at the size that the study gives it
    usd_extras: float = 0  # a month, for IOPS and throughput
    most_gib: float | None = None
    mib_per_s: float | None = None
    is_ebs: bool = False


@dataclass(frozen=True)
class Offer:
    """One kind of broker, and the other charges of its cluster."""

    name: str
    kind: InstanceType | None  # None for machines whose allowances are not known
    disk: Storage
    broker_usd: float  # a month
    zones: int
    fixed_usd: float = 0  # a month, however many brokers there are
    own_brokers: int | None = None  # the number in the study
    can_grow: bool = True  # false for an existing cluster, which has a fixed size
    is_as_measured: bool = True  # whether these are the machines that the candidate ran on
    is_managed: bool = False  # a service, in place of the candidate's machines
    pays_replication: bool = True  # between zones
    traffic_prices: Sequence[PriceItem] = field(default_factory=tuple)


def _type_named(name: str) -> InstanceType:
    if name not in instance_types():
        hint = suggest(name, instance_types())
        hint = hint if hint.startswith("Did") else "Give an EC2 type, such as m7g.large."
        raise InputError(f'target.instance_type: the price table has no "{name}". {hint}')
    return instance_types()[name]


def _ebs(volume: Volume, target: Target) -> Storage:
    price = target.storage_usd_per_gib_month
    price = list_prices.EBS_GIB_MONTH[volume.type] if price is None else price
    gib = volume.count * (volume.size or 0) / GIB
    return Storage(
        volume.type,
        price,
        usd_as_in_study=gib * price,
        usd_extras=volume.count * list_prices.ebs_extras_month(volume),
        most_gib=volume.count * list_prices.ebs_most_gib(volume),
        mib_per_s=volume.count * list_prices.ebs_mib_per_s(volume),
        is_ebs=True,
    )


def _disk(volume: Volume, kind: InstanceType | None, target: Target) -> Storage:
    """Return the storage of a volume. A folder on an EC2 instance is assumed to be on gp3."""
    if volume.kind == "ebs":
        return _ebs(volume, target)
    if volume.kind == "tmpfs":
        raise UnbillableError(f'its volume "{volume.name}" is memory (tmpfs), which has no price')
    if volume.kind == "instance_store":
        if kind and not kind.disk_gib:
            raise UnbillableError(f"{kind.name} has no instance storage")
        return Storage(volume.kind, 0, most_gib=kind.disk_gib if kind else None)
    plain = _ebs(_PLAIN_GP3, target)
    return plain if kind else Storage(volume.kind, plain.usd_per_gib_month)


def _listed_month(kind: InstanceType | None, name: str | None, region: str | None) -> float:
    if kind and region in (None, kind.region):
        return kind.usd_per_hour * HOURS_PER_MONTH
    what = " in ".join(filter(None, [name, region])) if name else "its machines"
    keys = "target.broker_usd_per_hour" + ("" if name else " or target.instance_type")
    raise UnbillableError(f"no price is known for {what}. Price the candidate, or set {keys}")


def _in_dollars(items: Sequence[PriceItem], rates: Mapping[str, float]) -> list[PriceItem]:
    items = in_one_currency(items, rates)
    for item in items:
        if item.currency != "USD":
            raise UnbillableError(
                f"its price is in {item.currency}, which is not in exchange_rates"
            )
    return items


def _monthly(items: Sequence[PriceItem], brokers: int | None) -> float:
    return sum(item.charge(_MONTH, brokers) for item in items)


def _broker_month(candidate: Candidate, items: Sequence[PriceItem], target: Target) -> float:
    """Return one broker's monthly price. A price for the whole cluster is divided equally."""
    if target.broker_usd_per_hour is not None:
        return target.broker_usd_per_hour * HOURS_PER_MONTH
    if items:
        return _monthly(items, candidate.brokers) / candidate.brokers
    name = candidate.instance_type
    return _listed_month(instance_types().get(name or ""), name, candidate.provider.price_region)


def _controllers_month(candidate: Candidate, items: Sequence[PriceItem]) -> float:
    """Return the monthly list price of separate controllers, or 0 if the study prices them."""
    name = candidate.controllers.instance_type
    priced = any(item.name in ("controller", "cluster") for item in items)
    if priced or not (candidate.controllers.separate and name):
        return 0
    each = _listed_month(instance_types().get(name), name, candidate.provider.price_region)
    return each * candidate.controller_count


def _zones(candidate: Candidate, target: Target) -> int:
    return target.zones or candidate.provider.zone_count


def _existing(candidate: Candidate, items: Sequence[PriceItem], target: Target) -> Offer:
    """Return a fixed-size cluster. Its price includes storage, unless the target prices that."""
    if not items:
        raise UnbillableError("no price is known for it. Give the candidate a price")
    return Offer(
        candidate.name,
        None,
        Storage("its own", target.storage_usd_per_gib_month or 0),
        broker_usd=0,
        zones=_zones(candidate, target),
        fixed_usd=_monthly(items, candidate.brokers),
        can_grow=False,
        pays_replication=False,
        traffic_prices=[item for item in items if item.is_traffic],
    )


def on_type(candidate: Candidate, kind: InstanceType, volume: Volume, target: Target) -> Offer:
    """Return the candidate on another instance type, where the study's prices do not apply."""
    region = candidate.provider.price_region
    hourly = target.broker_usd_per_hour
    return Offer(
        candidate.name,
        kind,
        _disk(volume, kind, target),
        _listed_month(kind, kind.name, region) if hourly is None else hourly * HOURS_PER_MONTH,
        _zones(candidate, target),
        own_brokers=candidate.brokers,
        is_as_measured=False,
    )


def is_moved(candidate: Candidate, target: Target) -> bool:
    """Return whether the target bills the candidate on another instance type than its own."""
    return candidate.is_built and target.instance_type not in (None, candidate.instance_type)


def of_candidate(
    candidate: Candidate, volume: Volume, rates: Mapping[str, float], target: Target
) -> Offer:
    """Return a candidate's brokers on one volume, at the study's prices or else list prices."""
    if is_moved(candidate, target):
        return on_type(candidate, _type_named(target.instance_type or ""), volume, target)
    items = _in_dollars(candidate.price, rates)
    if not candidate.is_built:
        return _existing(candidate, items, target)
    timed = [item for item in items if not item.is_traffic]
    of_brokers = [item for item in timed if item.name in ("broker", "cluster")]
    of_volumes = [item for item in timed if item.name.startswith("volume")]
    others = [item for item in timed if item not in of_brokers + of_volumes]

    kind = instance_types().get(candidate.instance_type or "")
    disk = _disk(volume, kind, target)
    own = [item for item in of_volumes if item.name in ("volume", f"volume {volume.name.lower()}")]
    if own or any(item.name == "cluster" for item in timed):
        usd = _monthly(own, candidate.brokers) / candidate.brokers
        disk = replace(disk, usd_as_in_study=usd, usd_extras=0)
        if own and volume.size and target.storage_usd_per_gib_month is None:
            disk = replace(disk, usd_per_gib_month=usd / (volume.count * volume.size / GIB))
    return Offer(
        candidate.name,
        kind,
        disk,
        _broker_month(candidate, of_brokers, target),
        _zones(candidate, target),
        fixed_usd=_monthly(others, candidate.brokers) + _controllers_month(candidate, timed),
        own_brokers=candidate.brokers,
        traffic_prices=[item for item in items if item.is_traffic],
    )


def of_type(
    candidate: Candidate, kind: InstanceType, volume: Volume, target: Target
) -> Iterator[Offer]:
    """Yield an instance type with EBS storage, and also with its instance store if it has one."""
    volumes = [volume if volume.kind == "ebs" else _PLAIN_GP3]
    if kind.disk_gib:
        volumes.append(_LOCAL_DISKS)
    for each in volumes:
        yield replace(on_type(candidate, kind, each, target), name=kind.name)


def of_service(
    service: Managed, candidate: Candidate, volume: Volume, target: Target
) -> list[Offer]:
    """Return each broker size of MSK Standard, with the limits of the matching EC2 type."""
    zones = _zones(candidate, target)
    if zones not in (2, 3):
        raise UnbillableError(f"it runs in two or three zones, not {zones}. Set target.zones")
    hourly, storage = service.broker_usd_per_hour, service.storage_usd_per_gib_month
    hourly = list_prices.MSK_LARGE_HOUR if hourly is None else hourly
    storage = list_prices.MSK_GIB_MONTH if storage is None else storage
    gib = volume.count * (volume.size or 0) / GIB if volume.kind == "ebs" else 0
    disk = Storage(
        "MSK",
        storage,
        usd_as_in_study=gib * storage,
        most_gib=list_prices.MSK_MOST_GIB,
        mib_per_s=list_prices.MSK_MIB_PER_S,
        is_ebs=True,
    )
    kinds = [instance_types()[f"{list_prices.MSK_FAMILY}.{size}"] for size in list_prices.MSK_SIZES]
    return [
        Offer(
            f"MSK kafka.{kind.name}",
            kind,
            disk,
            hourly * kind.vcpus / kinds[0].vcpus * HOURS_PER_MONTH,
            zones,
            is_as_measured=False,
            is_managed=True,
            pays_replication=False,
        )
        for kind in kinds
    ]
