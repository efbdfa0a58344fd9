"""The part of a study that describes clusters and load generators."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from kafkabench.catalog.disks import DiskType, Provisioned, disk_types
from kafkabench.study.drivers import Driver
from kafkabench.study.kafka_settings import BrokerSettings, known
from kafkabench.study.model import Model, Problem, fingerprint, resolve_study_path
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import SPECS, Local, MachineProviderSpec, ProviderSpec
from kafkabench.study.tiering import FIRST_TIERED_KAFKA, Tiering
from kafkabench.study.values import GIB, MIB, AnyCase, Bytes, Name, OneOrMany, Positive, Setting

# For a cluster that others run, whose size is not known: enough for the usual replication factor.
ASSUMED_BROKERS = 3
MAX_BROKERS = 200
DEFAULT_KAFKA = "4.1.1"
JDK_NAME = re.compile(r"(openjdk|corretto)-(\d+)")
Version = tuple[int, ...]


def version_of(kafka: str) -> Version | None:
    """Return the version in a study's `kafka` value, or None for a folder or tarball."""
    return tuple(map(int, kafka.split("."))) if re.fullmatch(r"\d+\.\d+\.\d+", kafka) else None


def _kafka(text: str, info: ValidationInfo) -> str:
    if re.fullmatch(r"\d+\.\d+", text):
        text += ".0"
    if version := version_of(text):
        if not (2, 6) <= version < (5,):
            raise ValueError(f"{text} is not supported; use 2.6.0 to 4.x")
        return text
    path = resolve_study_path(text, info)
    if info.context and not Path(path).exists():
        raise ValueError(
            f'"{text}" is neither a version such as {DEFAULT_KAFKA} nor '
            "a folder or tarball that exists"
        )
    return path


def _jdk(text: str, info: ValidationInfo) -> str:
    if JDK_NAME.fullmatch(text.lower()):
        return text.lower()
    if "/" not in text and not text.endswith((".tar.gz", ".tgz")):
        raise ValueError(f'"{text}" is not a path, nor a name such as openjdk-17 or corretto-21')
    return resolve_study_path(text, info)


def _split_options(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _at_least(limit: int) -> AfterValidator:
    def check(size: int) -> int:
        if size < limit:
            raise ValueError(
                f"{size} bytes is below the minimum of {limit // MIB}MiB. Give a unit, as in 4GiB"
            )
        return size

    return AfterValidator(check)


Kafka = Annotated[str, AfterValidator(_kafka)]
Jdk = Annotated[str, AfterValidator(_jdk)]
Heap = Annotated[Bytes, _at_least(32 * MIB)]
DiskSize = Annotated[Bytes, _at_least(64 * MIB)]
JvmOptions = Annotated[list[Annotated[str, Field(pattern="^-")]], BeforeValidator(_split_options)]
Sysctls = dict[Annotated[str, Field(pattern=r"^[a-z][\w.-]+$")], Setting]


def check_disk(kind: DiskType, disk: Provisioned, *at: str | int) -> None:
    """Raise a Problem if the cloud does not sell this disk."""
    name, gib = kind.name, math.ceil(disk.gib)
    for_size = max(kind.iops_per_gib * gib, kind.included_iops) if gib else kind.iops[1]
    most_mib_per_s = kind.most_mib_per_s * kind.sells_throughput
    ranges = {
        "size": (gib, kind.gib[0], kind.gib[1], " GiB"),
        "iops": (disk.iops, kind.iops[0], min(kind.iops[1], for_size), f" for {gib:,} GiB"),
        "mib_per_s": (disk.mib_per_s, kind.base_mib_per_s, most_mib_per_s, ""),
    }
    for key, (value, least, most, unit) in ranges.items():
        if value and not most:
            raise Problem(f"remove {key}: it cannot be billed for {name}", *at, key)
        if value and not least <= value <= most:
            why = f"this {key} is out of range: {name} takes {least:,} to {most:,}{unit}"
            raise Problem(why, *at, key)


class Volume(Model):
    name: Name
    kind: Annotated[Literal["folder", "tmpfs", "ebs", "instance_store", "device"], AnyCase] = (
        "folder"
    )
    path: Annotated[str, Field(pattern=r"^/[^,\n]*$")] | None = None
    size: DiskSize | None = None
    optional: bool = False
    filesystem: Annotated[Literal["xfs", "ext4"], AnyCase] = "xfs"
    erase: Annotated[list[Annotated[str, Field(pattern=r"^/dev/\S+$")]], OneOrMany] = []
    type: Annotated[Literal["gp2", "gp3", "io1", "io2", "st1", "sc1"], AnyCase] = "gp3"
    iops: Positive | None = None
    mib_per_s: Positive | None = None
    count: Annotated[Positive, Field(le=8)] = 1

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"name": value, "kind": value}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.kind == "device") != bool(self.erase):
            raise Problem(
                "kind: device needs erase, the disks that it may format. No other kind takes erase"
            )
        if self.kind == "ebs" and not self.size:
            raise Problem("an EBS volume needs a size")
        if self.kind != "ebs" and (
            self.iops or self.mib_per_s or self.count > 1 or self.type != "gp3"
        ):
            raise Problem("type, iops, mib_per_s and count need kind: ebs")
        if self.mib_per_s and (self.type != "gp3" or self.mib_per_s > (self.iops or 3000) / 4):
            raise Problem(
                "mib_per_s is for gp3, and can be at most a quarter of iops (3000 unless given)",
                "mib_per_s",
            )
        if self.type.startswith("io") != bool(self.iops) and self.type != "gp3":
            raise Problem(
                "io1 and io2 need iops, gp3 may have them, and the other types cannot", "type"
            )
        return self

    @property
    def disk_type(self) -> DiskType | None:
        """Return its type if it is a network disk, and otherwise None."""
        return disk_types()[self.type] if self.kind == "ebs" else None

    @property
    def provisioned(self) -> Provisioned:
        """Return what is ordered for each of its disks."""
        return Provisioned((self.size or 0) / GIB, self.mib_per_s or 0, self.iops or 0)

    @property
    def baseline_mib_per_s(self) -> float:
        """Return the throughput that its disks can sustain together, or 0 if it is not known."""
        return self.count * self.disk_type.mib_per_s(self.provisioned) if self.disk_type else 0

    @property
    def bursts(self) -> bool:
        """Return whether it uses credits to exceed its baseline."""
        return bool(self.disk_type and self.disk_type.bursts)

    @property
    def is_disk(self) -> bool:
        """Return whether the volume consists of whole disks, which are formatted and mounted."""
        return self.kind not in ("folder", "tmpfs")


class Controllers(Model):
    """The KRaft controllers, or the ZooKeeper servers."""

    count: Annotated[Positive, Field(le=9)] | None = None
    separate: bool = False
    instance_type: str | None = None
    heap: Heap | None = None
    settings: dict[str, Setting] = {}

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"count": value}


class Candidate(Model):
    name: Name
    provider: ProviderSpec = Local()
    instance_type: str | None = None
    brokers: Annotated[Positive, Field(le=MAX_BROKERS)] = 1
    kafka: Kafka = DEFAULT_KAFKA
    metadata: Annotated[Literal["kraft", "zookeeper"], AnyCase] | None = None
    controllers: Controllers = Controllers()
    jdk: Jdk | None = None
    heap: Heap = GIB
    jvm_options: JvmOptions = []
    settings: BrokerSettings = {}
    sysctls: Sysctls = {}
    volumes: Annotated[list[Volume], OneOrMany, Field(min_length=1)] = [Volume(name="disk")]
    tls: bool = False
    racks: Annotated[Positive, Field(le=20)] | None = None  # for machines that have no zones
    tiered_storage: Tiering = None
    labels: dict[str, Setting] = {}
    price: Annotated[list[PriceItem], OneOrMany] = []

    @model_validator(mode="before")
    @classmethod
    def _default_to_one_broker_per_host(cls, data: Any) -> Any:
        provider = data.get("provider") if isinstance(data, dict) else None
        hosts = provider.get("brokers") if isinstance(provider, dict) else None
        if isinstance(hosts, list) and "brokers" not in data:
            return data | {"brokers": len(hosts) or 1}
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if version := version_of(self.kafka):
            self.uses_zookeeper(version)
        if not self.controllers.separate and self.controller_count > self.brokers:
            raise Problem("more controllers than brokers need separate: true", "controllers")
        if len({volume.name for volume in self.volumes}) < len(self.volumes):
            raise Problem("two volumes have the same name", "volumes")
        if sum(volume.kind == "instance_store" for volume in self.volumes) > 1:
            raise Problem(
                "only one volume can be of kind instance_store: it uses every disk", "volumes"
            )
        if self.volumes[0].optional:
            raise Problem("the first volume cannot be optional", "volumes")
        if self.racks and self.is_built and self.racks > self.brokers:
            raise Problem(f"{self.racks} racks need at least {self.racks} brokers", "racks")
        if self.racks and self.provider.zone_count > 1:
            raise Problem(
                "remove racks: brokers in several zones use their zone as their rack", "racks"
            )
        self._fits_provider()
        self._check_tiering()
        return self

    def _check_tiering(self) -> None:
        if not self.tiered_storage:
            return
        if (version_of(self.kafka) or FIRST_TIERED_KAFKA) < FIRST_TIERED_KAFKA:
            raise Problem("tiered_storage needs Kafka 3.9 or later", "tiered_storage")
        if self.tiered_storage.is_folder and not self.provider.is_this_machine:
            raise Problem(
                "tiered_storage: true keeps the remote tier in a folder, which needs the local "
                "provider. For another store, give its plug-in's class_name, jars and settings",
                "tiered_storage",
            )

    def _fits_provider(self) -> None:
        for index, volume in enumerate(self.volumes):
            if volume.is_disk and volume.kind not in self.provider.disk_kinds:
                able = " or ".join(k for k, spec in SPECS.items() if volume.kind in spec.disk_kinds)
                why = f"a volume of kind {volume.kind} needs the {able} provider"
                raise Problem(why, "volumes", index)
        self.provider.check(self)

    @property
    def is_built(self) -> bool:
        """Return whether kafkabench runs the brokers itself."""
        return self.provider.builds_brokers

    @property
    def topic_brokers(self) -> int:
        """Return the number of brokers for `Topic.shape`, assumed if others run them."""
        return self.brokers if self.is_built else ASSUMED_BROKERS

    @property
    def rack_count(self) -> int:
        """Return the number of racks: `racks` if it is set, or else the brokers' zones."""
        return self.racks or min(self.provider.zone_count, self.brokers)

    @property
    def controller_count(self) -> int:
        return self.controllers.count or (3 if self.brokers >= 3 else 1)

    def uses_zookeeper(self, version: Version) -> bool:
        if self.metadata == "kraft" and version < (3, 3):
            raise Problem("KRaft needs Kafka 3.3 or later", "metadata")
        if self.metadata == "zookeeper" and version >= (4,):
            raise Problem("Kafka 4 has no ZooKeeper mode", "metadata")
        return self.metadata == "zookeeper" or version < (3, 3)

    def factors(self) -> dict[str, str]:
        """Return the values that can differ between candidates, named as comparisons name them."""
        plain = {
            "provider": self.provider.kind,
            "instance_type": self.instance_type,
            "brokers": self.brokers,
            "racks": self.racks,
            "tiered_storage": self.tiered_storage and (self.tiered_storage.class_name or "true"),
            "kafka": self.kafka,
            "metadata": self.metadata,
            "jdk": self.jdk,
            "heap": self.heap,
            "jvm_options": " ".join(self.jvm_options) or None,
            "volumes": ", ".join(volume.name for volume in self.volumes),
            "controllers.count": self.controllers.count,
            "controllers.separate": "true" if self.controllers.separate else "false",
            "controllers.instance_type": self.controllers.instance_type,
        }
        if not self.is_built:
            return {"provider": self.provider.kind} | self.labels
        plain["tls"] = str(self.tls).lower()
        shared = known("producer") | known("consumer") | known("topic")
        settings = {
            f"broker.{key}" if key in shared else key: value for key, value in self.settings.items()
        }
        given = {key: str(value) for key, value in plain.items() if value is not None}
        return given | settings | self.sysctls | self.labels


class LoadGenerators(Model):
    """The machines and software that generate load. They are the same for every candidate."""

    count: Annotated[Positive, Field(le=200)] = 1
    instance_type: str | None = None
    colocated: bool = False  # on the first broker's machine
    provider: MachineProviderSpec | None = None  # only for existing clusters
    kafka: Kafka = DEFAULT_KAFKA
    jdk: Jdk | None = None
    heap: Heap | None = None
    jvm_options: JvmOptions = []
    price: Annotated[list[PriceItem], OneOrMany] = []

    def heap_of(self, driver: Driver) -> int:
        """Return the heap size of each of a driver's JVMs, in bytes."""
        return self.heap or driver.heap_bytes


def spec_fingerprint(candidate: Candidate, load: LoadGenerators) -> str:
    """Return a digest that is equal only for candidates whose trials may be pooled.

    Default values are left out, so that adding a study key does not change existing digests.
    """
    spec = candidate.model_dump(mode="json", exclude={"name", "price"}, exclude_defaults=True)
    load_spec = load.model_dump(mode="json", exclude={"price"}, exclude_defaults=True)
    return fingerprint([spec, candidate.kafka, load_spec, load.kafka])
