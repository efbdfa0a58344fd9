"""The `provider` part of a study: where machines come from."""

from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.values import GIB, Bytes, OneOrMany, Positive

Destination = Annotated[str, Field(pattern=r"^([\w.-]+@)?[\w][\w.-]*(:\d{1,5})?$")]  # user@host:port
Words = Annotated[list[str], OneOrMany]


class Local(Model):
    kind: Literal["local"] = "local"


class SshMachine(Model):
    host: Destination
    address: Annotated[str, Field(pattern=r"^[\w.-]+$")] | None = None  # at which the other machines reach it
    zone: str | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"host": value}


class Ssh(Model):
    kind: Literal["ssh"] = "ssh"
    brokers: Annotated[list[SshMachine], OneOrMany] = []
    controllers: Annotated[list[SshMachine], OneOrMany] = []
    load: Annotated[list[SshMachine], OneOrMany] = []
    jump: Destination | None = None
    config: LocalPath | None = None
    identity: LocalPath | None = None
    known_hosts: LocalPath | None = None
    folder: Annotated[str, Field(pattern=r"^/[^,:\n]*$")] = "/var/tmp"


def _not_the_world(text: str) -> str:
    network = IPv4Network(text, strict=False)
    if network.prefixlen < 8:
        raise ValueError(f"{text} would open SSH to the world. Give your own address, as in 203.0.113.7/32")
    return str(network)


class Aws(Model):
    kind: Literal["aws"] = "aws"
    region: Annotated[str, Field(pattern=r"^[a-z]{2}(-[a-z]+)+-\d$")]
    profile: str | None = None
    zones: Annotated[Positive, Field(le=6)] = 1
    zone_names: Words = []
    subnets: Words = []
    security_groups: Words = []
    public_addresses: bool = True
    ssh_from: Annotated[str, AfterValidator(_not_the_world)] | None = None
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
            raise Problem(f"{key} needs subnets: a network made for the run is reached by public address", key)
        if self.placement_group and self.zone_count > 1:
            raise Problem("a placement group lies within one zone", "placement_group")
        for key in self.tags:
            if key.lower().startswith(("kafkabench:", "aws:")):
                raise Problem(f'the tag "{key}" is reserved', "tags", key)
        return self

    @property
    def zone_count(self) -> int:
        return len(self.subnets or self.zone_names) or self.zones


def _by_kind(value: Any) -> Any:
    value = {"kind": value} if isinstance(value, str) else value
    if isinstance(value, dict) and isinstance(value.get("kind"), str):
        return value | {"kind": value["kind"].lower()}
    return value


MachineProviderSpec = Annotated[Local | Ssh | Aws, Field(discriminator="kind"), BeforeValidator(_by_kind)]


class Existing(Model):
    kind: Literal["existing"] = "existing"
    bootstrap: Annotated[
        list[Annotated[str, Field(pattern=r"^[\w.-]+:\d+(, ?[\w.-]+:\d+)*$")]], OneOrMany, Field(min_length=1)
    ]
    properties: LocalPath | None = None
    jars: Annotated[list[LocalPath], OneOrMany] = []
    load_provider: MachineProviderSpec | None = None  # for services that must each be loaded from their own cloud


ProviderSpec = Annotated[Local | Ssh | Aws | Existing, Field(discriminator="kind"), BeforeValidator(_by_kind)]
