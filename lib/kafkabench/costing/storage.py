"""The storage of one broker: what it can hold and write, and what has to be bought for a demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from kafkabench.catalog.disks import DiskType, Provisioned, disk_types
from kafkabench.catalog.instances import InstanceType
from kafkabench.catalog.price_list import GIB_MONTH, Price
from kafkabench.costing.lines import Line, Part, line_of_item, price_of_item
from kafkabench.costing.location import Location, UnbillableError
from kafkabench.study.candidates import Candidate, Volume, check_disk
from kafkabench.study.model import Problem
from kafkabench.study.prices import PriceItem
from kafkabench.study.target import Target, TargetVolume

INSTANCE_STORE = "instance_store"
_PRICE_KEY = "storage_usd_per_gib_month"


@dataclass(frozen=True)
class Storage:
    """The disks of one broker."""

    name: str
    price: Price | None = None  # of a GiB; None if space is free, or is part of another price
    kind: DiskType | None = None  # None if their throughput is not known
    stated: Provisioned = field(default_factory=Provisioned)  # each disk, in the study or target
    count: int = 1
    fixed_gib: float | None = None  # the space of disks that are part of the machine
    is_fixed: bool = False  # whether they are billed as stated, whatever the demand
    is_one_copy: bool = False  # whether a service keeps one copy of the data, and has no disks
    are_extras_paid: bool = False  # whether the study's price covers the stated throughput and IOPS
    own_lines: Sequence[Line] = ()  # charges that do not follow their size
    discount_pct: float | None = None

    @property
    def is_unchanging(self) -> bool:
        """Whether their size does not follow the data."""
        return self.is_fixed or bool(self.fixed_gib)

    @property
    def most_gib(self) -> float | None:
        if self.is_fixed and self.stated.gib:
            return self.count * self.stated.gib
        return self.count * self.kind.gib[1] if self.kind else self.fixed_gib

    def mib_per_s(self, disk: Provisioned) -> float | None:
        """Return the throughput of the broker's disks if each is like this one."""
        return self.count * self.kind.mib_per_s(disk) if self.kind else None

    @property
    def most_mib_per_s(self) -> float | None:
        if self.kind and not self.is_fixed:
            return self.count * self.kind.most_mib_per_s
        return self.mib_per_s(self.stated)

    def provision(self, gib: float | None, mib_per_s: float) -> Provisioned:
        """Return each disk of a broker with this space and throughput. None is the stated space."""
        if self.is_fixed:  # it still has the IOPS that its throughput requires
            return self.kind.grown(self.stated, 0) if self.kind else self.stated
        disk = self.stated if gib is None else self.stated._replace(gib=gib / self.count)
        return self.kind.grown(disk, mib_per_s / self.count) if self.kind else disk

    def space_lines(self, disk: Provisioned) -> Iterator[Line]:
        """Yield the charges for the size of one broker's disks."""
        yield from self.own_lines
        if self.price:
            gib = self.count * disk.gib
            yield Line(f"{self.name} storage", Part.DISKS, gib, self.price, self.discount_pct)

    def speed_lines(self, disk: Provisioned, location: Location) -> Iterator[Line]:
        """Yield the charges for the throughput and IOPS of one broker's disks."""
        if self.kind:
            paid = dict(self.kind.extras(self.stated)) if self.are_extras_paid else {}
            for item, quantity in self.kind.extras(disk):
                if more := self.count * (quantity - paid.get(item, 0)):
                    name = item.replace("_", " ").replace("iops", "IOPS")
                    yield Line(name, Part.DISKS, more, location.price(item))


def wanted_volume(volume: Volume, target: Target, location: Location) -> TargetVolume:
    """Return the target's volume, or else the study's. One with no type gets the cloud's default.

    A study's folder is only a place for trials, so its size is not that of a disk.
    """
    kind = volume.disk_type
    if volume.kind == "tmpfs" and not target.volume:
        raise UnbillableError(f'its volume "{volume.name}" is memory (tmpfs), which has no price')
    of_study = TargetVolume(type=INSTANCE_STORE if volume.kind == INSTANCE_STORE else None)
    if kind and kind.cloud == location.cloud.name:
        keys = volume.model_dump(include=set(TargetVolume.model_fields))
        of_study = TargetVolume.model_construct(**keys)
    if not target.volume:
        return of_study
    if target.volume.type not in (None, of_study.type):
        return target.volume
    return of_study.model_copy(update=target.volume.model_dump(exclude_defaults=True))


def _unlisted(name: str, volume: TargetVolume, location: Location) -> Storage:
    """Return disks of a type that the catalog does not have in this cloud."""
    if volume.mib_per_s or volume.iops:
        raise UnbillableError(f"target.volume: mib_per_s and iops cannot be billed for {name}")
    cloud, price = location.cloud, location.disk_price
    if cloud.has_list_prices and (name in disk_types() or not price):
        listed = ", ".join(each for each, kind in disk_types().items() if kind.cloud == cloud.name)
        raise UnbillableError(
            f'no disk type "{name}" is known on {cloud.title}. Set target.volume.type to one of '
            f"{listed}, or give the price of another type in target.{_PRICE_KEY}"
        )
    # A server's own disks cannot be resized, unlike a cloud's.
    gib = None if cloud.has_list_prices else volume.count * volume.provisioned.gib or None
    return Storage(name, price, stated=volume.provisioned, count=volume.count, fixed_gib=gib)


def is_as_provisioned(target: Target) -> bool:
    """Return whether the target describes disks that exist, which are not resized."""
    return bool(target.brokers and target.volume and target.volume.size)


def _has_retention(target: Target) -> bool:
    return any(target.of_topics("retention") + target.of_topics("stored_size"))


def require_retention(target: Target) -> None:
    """Refuse to size a replacement for given disks if their contents are not known."""
    if not _has_retention(target):
        raise UnbillableError("the size of the data to move is not known. Set target.retention")


def require_on_sale(kind: DiskType, disk: Provisioned, target: Target) -> None:
    """Refuse a target's volume that cannot be ordered in this type."""
    try:
        if target.volume:
            check_disk(kind, disk)
    except Problem as problem:
        raise UnbillableError(f"target.volume: {problem}") from None
    if is_as_provisioned(target) and not kind.mib_per_s(disk):
        raise UnbillableError(f"{kind.name} needs its provisioned IOPS. Set target.volume.iops")


def storage_of(
    volume: TargetVolume,
    kind: InstanceType | None,
    target: Target,
    location: Location,
    price: Price | None = None,
) -> Storage:
    """Return a volume on an instance type. `price` is the study's own, for a GiB."""
    if volume.type == INSTANCE_STORE:
        if kind and not kind.disk_gib:
            raise UnbillableError(f"{kind.name} has no instance storage")
        gib = kind.disk_gib if kind else volume.count * volume.provisioned.gib or None
        return Storage(INSTANCE_STORE, fixed_gib=gib)
    only = kind and kind.only_disk
    name = volume.type or only or location.cloud.disk or "own disks"
    if only and name != only:
        raise UnbillableError(f"its instance type has only {only} disks. Set target.volume.type")
    disk = disk_types().get(name)
    if disk and disk.cloud == location.cloud.name:
        require_on_sale(disk, volume.provisioned, target)
        price = location.disk_price or price or location.price(disk.item("storage"), _PRICE_KEY)
        storage = Storage(name, price, disk, volume.provisioned, volume.count)
    else:
        storage = _unlisted(name, volume, location)
    return replace(storage, is_fixed=is_as_provisioned(target))


def as_priced_in_study(
    candidate: Candidate,
    volume: Volume,
    items: Sequence[PriceItem],
    kind: InstanceType | None,
    target: Target,
    location: Location,
) -> Storage:
    """Return a candidate's own volume, at the prices that its study gives."""
    wanted = wanted_volume(volume, target, location)
    own = [item for item in items if item.name in ("volume", f"volume {volume.name.lower()}")]
    lines = [line_of_item(i, Part.DISKS, candidate.brokers, is_discountable=True) for i in own]
    lines = [line.times(1 / candidate.brokers) for line in lines]
    if own and volume.disk_type and wanted.type == volume.type:
        # A network disk is resized, so its price is scaled with it.
        usd = sum(line.usd for line in lines) / (volume.count * volume.provisioned.gib)
        price = replace(price_of_item(own[0]), usd=usd, unit=GIB_MONTH)
        storage = storage_of(wanted, kind, target, location, price)
        is_discounted = storage.price is price and any(item.discount_pct for item in own)
        return replace(storage, are_extras_paid=True, discount_pct=0 if is_discounted else None)
    storage = storage_of(wanted, kind, target, location)
    if own and not (volume.disk_type or target.volume or location.disk_price):
        gib = volume.provisioned.gib or storage.fixed_gib
        return Storage(volume.kind, fixed_gib=gib, own_lines=lines)
    if not any(item.name == "cluster" for item in items) or target.volume:
        return storage
    # One price covers the cluster as it was built. Only retained data is charged on top of it.
    if _has_retention(target):
        return replace(storage, are_extras_paid=True)
    return replace(storage, price=None, is_fixed=True, are_extras_paid=True)
