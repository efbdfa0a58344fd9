"""The `provider` part of a study: where machines come from, and what each provider requires."""

from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.values import GIB, MIB, Bytes, OneOrMany, Positive

if TYPE_CHECKING:
    from kafkabench.study.candidates import Candidate, LoadGenerators

# user@host:port
Destination = Annotated[str, Field(pattern=r"^([\w.-]+@)?[\w][\w.-]*(:\d{1,5})?$")]
Words = Annotated[list[str], OneOrMany]
OWN_LOAD_HOSTS = "an existing cluster needs separate load hosts"


class Spec(Model):
    """The base class of providers' keys. Other code calls its methods, and never checks `kind`."""

    builds_brokers: ClassVar[bool] = True
    is_this_machine: ClassVar[bool] = False
    cloud: ClassVar[str | None] = None  # where its machines are, if that is known
    has_own_machines: ClassVar[bool] = False  # whether they are billed as the user's own by default
    disk_kinds: ClassVar[
        tuple[str, ...]
    ] = ()  # the supported volume kinds, besides folder and tmpfs

    def check(self, candidate: "Candidate") -> None:
        """Raise a Problem if the provider cannot supply this candidate."""

    def check_load_hosts(self, load: "LoadGenerators", *, beside_brokers: bool) -> None:
        """Raise a Problem if the provider cannot supply these load generators."""

    def check_reachable(self, *at: str | int) -> None:
        """Raise a Problem if the provider would create machines that cannot be reached."""

    def load_hosts(self, load: "LoadGenerators") -> "MachineSpec":
        """Return the provider of the load generators, which by default is this provider."""
        return self  # type: ignore[return-value]

    def uses_tls(self, candidate: "Candidate") -> bool:
        return candidate.tls

    @property
    def bound_bytes(self) -> int | None:
        """Return the most bytes that a trial may store on an existing cluster."""
        return None

    @property
    def zone_count(self) -> int:
        """Return the number of zones that the brokers are spread over."""
        return 1

    @property
    def price_region(self) -> str | None:
        """Return the region whose prices apply, if the study names one."""
        return None


class Local(Spec):
    is_this_machine = True

    kind: Literal["local"] = "local"


class SshMachine(Model):
    host: Destination
    address: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None  # used by other machines
    zone: str | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"host": value}


class Ssh(Spec):
    disk_kinds = ("device",)
    has_own_machines = True

    kind: Literal["ssh"] = "ssh"
    brokers: Annotated[list[SshMachine], OneOrMany] = []
    controllers: Annotated[list[SshMachine], OneOrMany] = []
    load: Annotated[list[SshMachine], OneOrMany] = []
    jump: Destination | None = None
    config: LocalPath | None = None
    identity: LocalPath | None = None
    known_hosts: LocalPath | None = None
    folder: Annotated[str, Field(pattern=r"^/[^,:\n]*$")] = "/var/tmp"

    @property
    def zone_count(self) -> int:
        return len({machine.zone for machine in self.brokers}) or 1

    def check(self, candidate: "Candidate") -> None:
        controllers = candidate.controller_count if candidate.controllers.separate else 0
        for role, count in (("brokers", candidate.brokers), ("controllers", controllers)):
            if len(getattr(self, role)) < count:
                raise Problem(f"list a host for each of the {count} {role}", "provider", role)

    def check_load_hosts(self, load: "LoadGenerators", *, beside_brokers: bool) -> None:
        if not (beside_brokers or self.load):
            raise Problem(OWN_LOAD_HOSTS, "load_generators")


_NOT_PUBLIC = [
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16"),
    *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"),
]


def _restricted_network(text: str) -> str:
    network = IPv4Network(text, strict=False)
    if network.prefixlen < 8:
        raise ValueError(
            f"{text} would open SSH to the world. Give your own address, as in 203.0.113.7/32"
        )
    return str(network)


class Aws(Spec):
    disk_kinds = ("ebs", "instance_store")
    cloud = "aws"

    kind: Literal["aws"] = "aws"
    region: Annotated[str, Field(pattern=r"^[a-z]{2}(-[a-z]+)+-\d$")]
    profile: str | None = None
    zones: Annotated[Positive, Field(le=6)] = 1
    zone_names: Words = []
    subnets: Words = []
    security_groups: Words = []
    public_addresses: bool = True
    ssh_from: Annotated[str, AfterValidator(_restricted_network)] | None = None
    jump: Destination | None = None
    ubuntu: Annotated[str, Field(pattern=r"^\d\d\.\d\d$")] = "24.04"
    ami: dict[Literal["x86_64", "arm64"], str] | str | None = None
    user: str = "ubuntu"
    root_size: Annotated[Bytes, Field(ge=8 * GIB)] = 20 * GIB
    instance_profile: str | None = None
    kms_key: str | None = None
    placement_group: bool = False
    spot: bool = False
    tags: dict[str, str] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.subnets and (self.security_groups or not self.public_addresses):
            key = "security_groups" if self.security_groups else "public_addresses"
            raise Problem(
                f"{key} needs subnets: a network created for the run needs public addresses", key
            )
        if self.placement_group and self.zone_count > 1:
            raise Problem("a placement group lies within one zone", "placement_group")
        for key in self.tags:
            if key.lower().startswith(("kafkabench:", "aws:")):
                raise Problem(f'the tag "{key}" is reserved', "tags", key)
        return self

    @property
    def zone_count(self) -> int:
        return len(self.subnets or self.zone_names) or self.zones

    @property
    def price_region(self) -> str:
        return self.region

    def check_reachable(self, *at: str | int) -> None:
        source = IPv4Network(self.ssh_from) if self.ssh_from and self.public_addresses else None
        if source and any(source.subnet_of(IPv4Network(each)) for each in _NOT_PUBLIC):
            raise Problem(
                f"ssh_from: {source} is a private range or an example, so it cannot reach the "
                "machines' public addresses. Give your own public IP address",
                *at,
                "ssh_from",
            )

    def check(self, candidate: "Candidate") -> None:
        if not candidate.instance_type:
            raise Problem("the aws provider needs an instance_type", "provider")
        if candidate.controllers.separate and not candidate.controllers.instance_type:
            raise Problem("separate controllers need an instance_type", "controllers")

    def check_load_hosts(self, load: "LoadGenerators", *, beside_brokers: bool) -> None:
        if not (load.instance_type or load.colocated):
            why = "on AWS, load_generators needs an instance_type, or colocated: true"
            raise Problem(why, "load_generators")


def _by_kind(value: Any) -> Any:
    value = {"kind": value} if isinstance(value, str) else value
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        return value | {"kind": value["kind"].lower()}
    return value


MachineSpec = Local | Ssh | Aws
MachineProviderSpec = Annotated[MachineSpec, Field(discriminator="kind"), BeforeValidator(_by_kind)]


class Existing(Spec):
    builds_brokers = False

    kind: Literal["existing"] = "existing"
    bootstrap: Annotated[
        list[Annotated[str, Field(pattern=r"^[\w.-]+:\d+(, ?[\w.-]+:\d+)*$")]],
        OneOrMany,
        Field(min_length=1),
    ]
    properties: LocalPath | None = None
    jars: Annotated[list[LocalPath], OneOrMany] = []
    load_provider: MachineProviderSpec | None = None  # for a service on a cloud of its own
    most_kept: Annotated[Bytes, Field(ge=16 * MIB)] = 10 * GIB  # stored per trial, with replicas

    @property
    def bound_bytes(self) -> int:
        return self.most_kept

    def check(self, candidate: "Candidate") -> None:
        for key in ("settings", "sysctls", "jvm_options", "tls", "racks", "tiered_storage"):
            if getattr(candidate, key):
                raise Problem(f"{key} cannot be applied to an existing cluster", key)

    def load_hosts(self, load: "LoadGenerators") -> MachineSpec:
        return self.load_provider or load.provider or Local()

    def uses_tls(self, candidate: "Candidate") -> bool:
        """Return whether client properties are given, which implies a managed cluster with TLS."""
        return bool(self.properties)


ProviderSpec = Annotated[
    MachineSpec | Existing, Field(discriminator="kind"), BeforeValidator(_by_kind)
]
SPECS: dict[str, type[Spec]] = {
    spec.model_fields["kind"].default: spec for spec in (*get_args(MachineSpec), Existing)
}
