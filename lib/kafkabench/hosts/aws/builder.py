"""Creates a cluster's AWS resources idempotently, tagged, and recorded in the ledger first."""

import re
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from botocore.exceptions import ClientError
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_key
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import tagged_resources
from kafkabench.hosts.aws.api import PART_TAG, Client, Json, code_of, filters, listing, tag_list
from kafkabench.hosts.aws.launch import Network
from kafkabench.hosts.aws.offerings import Zone
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Resource
from kafkabench.study.providers import Aws
from kafkabench.waiting import polls

BACK_OFF_S = 2.0
NO_CAPACITY = "InsufficientInstanceCapacity"
_FULL_ZONE = "zone with no capacity"
VPC_RANGE = "10.77.0.0/16"
START_TIMEOUT_S = 600
_DONE_ALREADY = ("Resource.AlreadyAssociated", "RouteAlreadyExists", "InvalidPermission.Duplicate")


def with_retries(call: Callable[[], Any]) -> Any:
    """Return a call's result, retrying while a new id is unknown or capacity is insufficient."""
    passing = retry_if_exception(
        lambda error: code_of(error).endswith(("NotFound", ".Unknown", NO_CAPACITY))
    )
    wait = wait_exponential(BACK_OFF_S, max=30)
    return Retrying(retry=passing, wait=wait, stop=stop_after_attempt(7), reraise=True)(call)


def _nothing_was_created(error: ClientError) -> bool:
    """Return whether the error proves that nothing was created, unlike a retry or a 5xx error."""
    metadata = error.response.get("ResponseMetadata", {})
    rejected = 400 <= metadata.get("HTTPStatusCode", 0) < 500 and not metadata.get("RetryAttempts")
    return rejected or code_of(error) == NO_CAPACITY  # EC2 reports that as a 5xx error


def _is_whole(key: str) -> bool:
    """Return whether a host key is valid. Other output can corrupt a line of the console."""
    try:
        load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        return False
    return True


def _host_keys_in(console: str) -> list[str]:
    _, _, rest = console.rpartition("BEGIN SSH HOST KEY KEYS")
    block, ended, _ = rest.partition("END SSH HOST KEY KEYS")
    keys = re.findall(r"(?:ssh-ed25519|ecdsa-sha2-\S+|ssh-rsa) AAAA[\w+/=]+", block)
    return list(filter(_is_whole, keys)) if ended else []


class Builder:
    """Creates the AWS resources of one cluster."""

    def __init__(
        self, ec2: Client, spec: Aws, cluster: ClusterFolder, tags: dict[str, str]
    ) -> None:
        self.ec2 = ec2
        self.spec = spec
        self.cluster = cluster
        self.tags = tags

    def tagged(self, part: str, *kinds: str) -> list[Json]:
        tags = (
            {"Name": f"kafkabench {self.cluster.id} {part}"}
            | self.spec.tags
            | self.tags
            | {PART_TAG: part}
        )
        return [{"ResourceType": kind, "Tags": tag_list(tags)} for kind in kinds]

    def _listed(self, kind: str, part: str) -> list[tagged_resources.TaggedResource]:
        return [
            item
            for item in tagged_resources.find(self.ec2, self.cluster.id, [kind])
            if item.tags.get(PART_TAG) == part
        ]

    def ensure(self, kind: str, part: str, make: Callable[[str], list[str]]) -> list[str]:
        """Return a part's resource ids, creating it unless an earlier attempt did.

        `make` receives the part's client token.
        """
        noted = (line for line in self.cluster.ledger() if line.name == part and not line.removed)
        line = next(noted, None)
        if line is None:
            line, ids = Resource(kind=kind, name=part, token=secrets.token_hex(16)), []
        elif line.id:
            ids = line.id.split()
        else:
            ids = [item.id for item in self._listed(kind, part)]
        if not ids:
            self.cluster.note(line)
            try:
                ids = with_retries(lambda: make(line.token or ""))
            except ClientError as error:
                if _nothing_was_created(error):
                    self.cluster.note(line.model_copy(update={"removed": True}))
                raise
        self.cluster.note(line.model_copy(update={"id": " ".join(ids)}))
        return ids

    def _create(self, kind: str, part: str, path: str, **request: Any) -> str:
        def make(_: str) -> list[str]:
            found = getattr(self.ec2, f"create_{kind.replace('-', '_')}")(
                TagSpecifications=self.tagged(part, kind), **request
            )
            for key in path.split("."):
                found = found[key]
            return [found]

        return self.ensure(kind, part, make)[0]

    def _link(self, operation: str, **request: Any) -> None:
        try:
            with_retries(lambda: getattr(self.ec2, operation)(**request))
        except ClientError as error:
            if code_of(error) not in _DONE_ALREADY:
                raise

    def _route_table(self, vpc: str) -> str:
        """Return the id of the VPC's main route table, which is deleted with the VPC."""
        wanted = filters({"vpc-id": vpc})
        for _ in polls(120, tagged_resources.POLL_S):
            for table in listing(
                self.ec2, "describe_route_tables", "RouteTables[]", Filters=wanted
            ):
                return str(table["RouteTableId"])
        raise KafkabenchError(f"AWS lists no route table for {vpc}.")

    def _own_network(self, zones: list[Zone]) -> list[Zone]:
        """Create a VPC with an internet gateway, and return the zones, each with a new subnet."""
        vpc = self._create("vpc", "vpc", "Vpc.VpcId", CidrBlock=VPC_RANGE)
        gateway = self._create("internet-gateway", "gateway", "InternetGateway.InternetGatewayId")
        self._link("attach_internet_gateway", InternetGatewayId=gateway, VpcId=vpc)
        route = {"DestinationCidrBlock": "0.0.0.0/0", "GatewayId": gateway}
        self._link("create_route", RouteTableId=self._route_table(vpc), **route)
        made = []
        for zone in zones:
            number = (ord(zone.name[-1]) - ord("a")) % 16
            place = {"AvailabilityZone": zone.name, "CidrBlock": f"10.77.{16 * number}.0/20"}
            subnet = self._create(
                "subnet", f"subnet {zone.name}", "Subnet.SubnetId", VpcId=vpc, **place
            )
            made.append(Zone(zone.name, subnet, vpc))
        return made

    def _security_group(self, vpc: str | None) -> str:
        source = self.spec.ssh_from or self.ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"][0]["CidrBlock"]
        names = {
            "GroupName": f"kafkabench-{self.cluster.id}",
            "Description": "kafkabench: SSH in, Kafka within",
        }
        group = self._create("security-group", "security group", "GroupId", VpcId=vpc, **names)
        ssh = {"FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": source}]}
        within = {"FromPort": 0, "ToPort": 65535, "UserIdGroupPairs": [{"GroupId": group}]}
        for rule in (ssh, within):
            permissions = [rule | {"IpProtocol": "tcp"}]
            self._link("authorize_security_group_ingress", GroupId=group, IpPermissions=permissions)
        return group

    def network(self, zones: list[Zone]) -> Network:
        """Return each zone's subnet and the security groups. The user's own are never modified."""
        if not self.spec.subnets:
            zones = self._own_network(zones)
        groups = self.spec.security_groups or [self._security_group(zones[0].vpc)]
        return Network({zone.name: zone.subnet or "" for zone in zones}, groups)

    def placement_group(self) -> str:
        names = {"GroupName": f"kafkabench-{self.cluster.id}", "Strategy": "cluster"}
        return self._create(
            "placement-group", "placement group", "PlacementGroup.GroupName", **names
        )

    def launch(self, role: str, zone: str, request: Json) -> list[str]:
        """Launch a role's instances in one zone, and return their ids. Client tokens are zonal."""
        part = f"{role} {zone}"
        kinds = [
            "instance",
            "volume",
            "network-interface",
            *(["spot-instances-request"] if self.spec.spot else []),
        ]

        def make(token: str) -> list[str]:
            made = self.ec2.run_instances(
                ClientToken=token, TagSpecifications=self.tagged(part, *kinds), **request
            )
            return [instance["InstanceId"] for instance in made["Instances"]]

        try:
            return self.ensure("instance", part, make)
        except ClientError as error:
            if code_of(error) == NO_CAPACITY:
                self.cluster.note(Resource(kind=_FULL_ZONE, name=zone, removed=True))
            raise

    def full_zones(self) -> list[str]:
        return [line.name for line in self.cluster.ledger() if line.kind == _FULL_ZONE]

    def leave(self, zone: str) -> None:
        """Terminate the instances that started in a zone without capacity for the rest."""
        for line in self.cluster.ledger():
            if (
                line.kind == "instance"
                and line.name.endswith(zone)
                and line.id
                and not line.removed
            ):
                with_retries(partial(self.ec2.terminate_instances, InstanceIds=line.id.split()))
                self.cluster.note(line.model_copy(update={"removed": True}))

    def running(self, ids: list[str]) -> dict[str, Json]:
        for _ in polls(START_TIMEOUT_S, tagged_resources.POLL_S):
            found = {
                item.id: item
                for item in tagged_resources.find(self.ec2, self.cluster.id, ["instance"])
                if item.id in ids
            }
            for item in found.values():
                if item.state not in ("pending", "running"):
                    raise KafkabenchError(f"Instance {item.id} did not start: {why_ended(item)}")
            ready = [
                item
                for item in found.values()
                if item.state == "running" and item.details.get("BlockDeviceMappings")
            ]
            if len(ready) == len(ids):
                return {item.id: item.details for item in ready}
        raise KafkabenchError(f"The instances were not running after {START_TIMEOUT_S} s.")

    def host_keys(self, instance_id: str) -> str:
        """Return an instance's SSH host keys, one per line.

        They are read from the console output, where cloud-init prints them, and which nobody on the
        network can forge.
        """
        latest = True
        for _ in polls(START_TIMEOUT_S * 1.5, tagged_resources.POLL_S):
            try:
                answer = self.ec2.get_console_output(InstanceId=instance_id, Latest=latest)
            except ClientError as error:
                if code_of(error).endswith("UnsupportedOperation"):
                    latest = False  # only Nitro types have the latest output
                elif not code_of(error).endswith("NotFound"):
                    raise
                continue
            keys = _host_keys_in(answer.get("Output", ""))
            if keys:
                return "\n".join(keys)
            self.running([instance_id])  # raises if the instance has terminated
        raise KafkabenchError(
            f"Instance {instance_id} printed no valid SSH host key on its console. "
            "Its image needs cloud-init."
        )


def why_ended(instance: tagged_resources.TaggedResource) -> str:
    return str(instance.details.get("StateReason", {}).get("Message") or f"it is {instance.state}")
