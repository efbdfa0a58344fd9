"""The `target` of a study: the demand that the real cluster must meet, and what things cost."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from kafkabench.catalog.clouds import Cloud, clouds
from kafkabench.catalog.disks import Provisioned, disk_name, disk_types
from kafkabench.catalog.price_list import Price, PriceList, regions, units
from kafkabench.catalog.services import broker_sizes, services, size_named, sizes_of
from kafkabench.errors import suggest
from kafkabench.study.candidates import DiskSize, check_disk
from kafkabench.study.model import Model, Problem
from kafkabench.study.own_prices import Dollars, OwnPrice, check_item, with_rows
from kafkabench.study.topics import (
    MAX_TOPICS,
    WITHOUT_PERCENT_SIGN,
    Groups,
    InUse,
    KeyedShare,
    Replicas,
    Share,
    TargetTopic,
    TopicKeys,
)
from kafkabench.study.values import GIB, AnyCase, Name, OneOrMany, Percent, Positive

if TYPE_CHECKING:
    CloudName = str
    ServiceName = str
else:
    CloudName, ServiceName = Literal[tuple(clouds())], Literal[tuple(services())]

RATES = ("mib_per_s", "records_per_s", "bytes_in_mib_per_s")
MAX_BILLED_BROKERS = 10_000
TOO_FEW_ZONES = (
    "surviving a lost zone takes at least three zones. With two, one of them holds most of the "
    "controllers, and the cluster stops without it"
)


class Managed(Model):
    """A managed service to bill beside the candidates. Its prices default to those that ship."""

    kind: Annotated[ServiceName, AnyCase] = next(iter(services()))
    size: Name | None = None
    broker_usd_per_hour: Dollars | None = None  # of `size`, or else of the smallest size
    storage_usd_per_gib_month: Dollars | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"kind": value}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.size and not size_named(self.kind, self.size):
            hint = suggest(self.size, [size.name for size in sizes_of(self.kind)])
            raise Problem(f'{self.kind} has no size "{self.size}". {hint}', "size")
        return self


class TargetVolume(Model):
    """The disks of each broker."""

    type: Annotated[Name, AfterValidator(disk_name)] | None = None
    size: DiskSize | None = None
    mib_per_s: Positive | None = None
    iops: Positive | None = None
    count: Annotated[Positive, Field(le=64)] = 1

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"size" if str(value)[:1].isdigit() else "type": value}

    @property
    def provisioned(self) -> Provisioned:
        return Provisioned((self.size or 0) / GIB, self.mib_per_s or 0, self.iops or 0)


class TargetControllers(Model):
    """KRaft controllers or ZooKeeper servers that have machines of their own."""

    instance_type: Name
    count: Annotated[Positive, Field(le=9)] = 3

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"instance_type": value}


class Discount(Model):
    """The percent that is taken off each part of the bill."""

    machines: Percent | None = None
    storage: Percent | None = None
    traffic: Percent | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"machines": value}


class Target(TopicKeys):
    """What the cluster must sustain at its peak, where it runs, and at which prices."""

    records_per_s: Positive | None = None
    average_pct: Share = 100  # of the peak
    consumer_groups: Groups = 1
    replicas: Replicas = 3
    keyed_pct: KeyedShare = 100
    follower_fetch: InUse = False
    rack_aware_producers: InUse = False
    topics: Annotated[list[TargetTopic], OneOrMany, Field(max_length=MAX_TOPICS)] = []
    partial: bool = False  # whether the cluster has other load, which is not described here

    p99_ms: Annotated[float, Field(gt=0)] | None = None
    headroom_pct: Annotated[float, WITHOUT_PERCENT_SIGN, Field(ge=0)] = 25
    survive: Annotated[Literal["nothing", "broker", "zone"], AnyCase] | None = None
    disk_fill_pct: Share = 80
    workload: str | None = None
    without: Annotated[list[Name], OneOrMany] = []  # the changes that a savings plan leaves out

    cloud: Annotated[CloudName, AnyCase] | None = None
    region: Annotated[Name, AnyCase] | None = None
    zones: Annotated[Positive, Field(le=20)] | None = None
    instance_type: str | None = None  # to bill in place of each candidate's own machines
    brokers: Annotated[Positive, Field(le=MAX_BILLED_BROKERS)] | None = None
    volume: TargetVolume | None = None
    controllers: TargetControllers | None = None
    managed: Managed | None = None

    discount_pct: Discount = Discount()
    broker_usd_per_hour: Dollars | None = None
    storage_usd_per_gib_month: Dollars | None = None
    traffic_usd_per_gib: Dollars | None = None  # between zones, both directions together
    prices: dict[Annotated[str, AnyCase], Dollars] = {}
    price_list: Annotated[list[OwnPrice], BeforeValidator(with_rows)] = []

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        self._check_rates()
        self._check_storage()
        replicas = max(self.of_topics("replicas"))
        if self.survive not in (None, "nothing") and replicas < 2:
            raise Problem(f"surviving a lost {self.survive} takes at least two replicas", "survive")
        if self.brokers and self.brokers < replicas:
            why = f"{replicas} replicas need as many brokers. Set replicas, or raise brokers"
            raise Problem(why, "brokers")
        of_region = regions().get(self.region) if self.region else None
        if of_region and self.cloud not in (None, of_region) and clouds()[self.cloud].region:
            raise Problem(f"{self.region} is a region of {of_region}, not {self.cloud}", "region")
        if info.context:  # a stored target is not checked against the catalog, which may change
            for item in self.prices:
                check_item(item, None, "prices", item)
            if self.volume and (kind := disk_types().get(self.volume.type or "")):
                check_disk(kind, self.volume.provisioned, "volume")
            self._check_broker_size()
        return self

    def _check_broker_size(self) -> None:
        """Refuse an unknown size of a managed service, which would be billed as a plain machine."""
        name = (self.instance_type or "").lower()
        prefixes = tuple(f"{size.partition('.')[0]}." for size in broker_sizes())
        if name.startswith(prefixes) and name not in broker_sizes():
            why = f'the limits of "{name}" are not known. {suggest(name, broker_sizes())}'
            raise Problem(why, "instance_type")

    def _check_rates(self) -> None:
        given = [key for key in RATES if getattr(self, key) is not None]
        if len(given) > 1 or not (given or self.topics):
            raise Problem(
                "a target needs either mib_per_s, records_per_s or bytes_in_mib_per_s, "
                "or else topics that have their own rates"
            )
        for name, times in Counter(topic.name for topic in self.topics).items():
            if times > 1:
                second = [n for n, topic in enumerate(self.topics) if topic.name == name][1]
                raise Problem(f'two topics are named "{name}"', "topics", second)
        without = [n for n, topic in enumerate(self.topics) if not _has_rate(topic)]
        if without and not _has_rate(self):
            why = f'"{self.topics[without[0]].name}" needs bytes_in_mib_per_s, its peak rate'
            raise Problem(why, "topics", without[0])
        if self.topics and given and not without:
            why = f"remove {given[0]}: every topic has its own rate, and the bill is their sum"
            raise Problem(why, given[0])

    def _check_storage(self) -> None:
        keys = ("cleanup_policy", "stored_size", "retention", "local_retention")
        rows = list(zip(*map(self.of_topics, keys), strict=True))
        some_sized = any(size is not None or retention for _, size, retention, _ in rows)
        for index, (policy, size, retention, local) in enumerate(rows):
            topic: TopicKeys = self.topics[index] if self.topics else self
            at: tuple[str | int, ...] = ("topics", index) if self.topics else ()
            name = f'"{self.topics[index].name}"' if self.topics else "the target"
            if "compact" in (policy or ""):
                if size is None:
                    why = f"{name} is compacted, so it needs stored_size, the size of one replica"
                    raise Problem(why, *at)
                if topic.local_retention:
                    raise Problem(f"{name} is compacted, and Kafka cannot tier that", *at)
            elif size is None and not retention and (some_sized or local):
                raise Problem(f"{name} needs a retention, such as 7d, or a stored_size", *at)

    def of_topics(self, key: str) -> list[Any]:
        """Return each topic's value of a key, or else the target's. No topics count as one."""
        default = getattr(self, key)
        values = (getattr(topic, key) for topic in self.topics)
        return [default if value is None else value for value in values] or [default]

    def with_topics(self, changes: Mapping[int, Mapping[str, Any]]) -> Self:
        """Return a copy with keys of some topics changed, by their index. It is not validated."""
        if not self.topics:
            return self.model_copy(update=changes.get(0))
        topics = list(self.topics)
        for index, keys in changes.items():
            topics[index] = topics[index].model_copy(update=keys)
        return self.model_copy(update={"topics": topics})

    def rates(self) -> list[tuple[float, bool]]:
        """Return each topic's peak in MiB/s, and whether that is after compression.

        It is 0 for a target in records a second, whose size depends on the workload.
        """
        givers = [topic if _has_rate(topic) else self for topic in self.topics] or [self]
        return [
            (each.mib_per_s or each.bytes_in_mib_per_s or 0, each.bytes_in_mib_per_s is not None)
            for each in givers
        ]

    @property
    def loss(self) -> str:
        """What the cluster must survive. By default that is a broker, if there are replicas."""
        return self.survive or ("broker" if max(self.of_topics("replicas")) > 1 else "nothing")

    def values(self) -> dict[str, Any]:
        """Return every key with a plain value. `retention` is in seconds."""
        return self.model_dump(mode="json") | {"retention": self.retention}

    @property
    def is_only_a_rate(self) -> bool:
        """Whether the target gives only a rate and a latency, and so describes no other cluster."""
        given = self.model_dump(exclude_defaults=True, exclude={"topics"}).keys()
        simple = {"mib_per_s", "records_per_s", "p99_ms", "headroom_pct", "workload", "survive"}
        return not self.topics and given <= simple and self.survive in (None, "nothing")

    def price_list_of(self, cloud: Cloud, region: str | None) -> PriceList:
        """Return the prices of a region, with this target's own prices in place of list prices."""
        rows = [
            row
            for row in self.price_list
            if row.cloud in (None, cloud.name) and row.region in (None, region)
        ]
        own = {row.item: row.price() for row in sorted(rows, key=lambda row: bool(row.region))}
        if region is None or self.region in (None, region):
            given = {item: usd for item, usd in self.prices.items() if item in units()}
            own |= {item: Price(usd, units()[item], "the target") for item, usd in given.items()}
        return PriceList(cloud, region, own)


def _has_rate(keys: TopicKeys) -> bool:
    return keys.bytes_in_mib_per_s is not None or keys.mib_per_s is not None
