"""Making one cluster's AWS resources: ledger first, tagged at creation, and never twice."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import sweep
from kafkabench.hosts.aws.api import PART_TAG, Client, code_of, filters, listing, tag_list
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Resource
from kafkabench.study.providers import Aws
from kafkabench.waiting import polls

BACK_OFF_S = 2.0
START_TIMEOUT_S = 600
_DONE_ALREADY = ("Resource.AlreadyAssociated", "RouteAlreadyExists", "InvalidPermission.Duplicate")


def patiently(call: Callable[[], Any]) -> Any:
    """A new id can be unknown to the next call for a while, and capacity comes and goes."""
    passing = retry_if_exception(
        lambda error: code_of(error).endswith(("NotFound", ".Unknown", "InsufficientInstanceCapacity"))
    )
    wait = wait_exponential(BACK_OFF_S, max=30)
    return Retrying(retry=passing, wait=wait, stop=stop_after_attempt(7), reraise=True)(call)


class Builder:
    def __init__(self, ec2: Client, spec: Aws, cluster: ClusterFolder, tags: dict[str, str]) -> None:
        self.ec2 = ec2
        self.spec = spec
        self.cluster = cluster
        self.tags = tags

    def tagged(self, part: str, *kinds: str) -> list[dict[str, Any]]:
        tags = {"Name": f"kafkabench {self.cluster.id} {part}"} | self.spec.tags | self.tags | {PART_TAG: part}
        return [{"ResourceType": kind, "Tags": tag_list(tags)} for kind in kinds]

    def _listed(self, kind: str, part: str) -> list[sweep.Found]:
        return [item for item in sweep.find(self.ec2, self.cluster.id, [kind]) if item.tags.get(PART_TAG) == part]

    def ensure(self, kind: str, part: str, make: Callable[[str], list[str]]) -> list[str]:
        """The ids of a part, made now unless an earlier attempt made it. `make` is given the part's client token."""
        line = next((line for line in self.cluster.ledger() if line.name == part and not line.removed), None)
        ids = (line.id.split() if line.id else [item.id for item in self._listed(kind, part)]) if line else []
        line = line or Resource(kind=kind, name=part, token=secrets.token_hex(16))
        if not ids:
            self.cluster.note(line)
            try:
                ids = patiently(lambda: make(line.token or ""))
            except ClientError as error:
                metadata = error.response.get("ResponseMetadata", {})
                # Refused outright, so there is nothing to look for. After a retry or a server fault there may be.
                if 400 <= metadata.get("HTTPStatusCode", 0) < 500 and not metadata.get("RetryAttempts"):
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
            patiently(lambda: getattr(self.ec2, operation)(**request))
        except ClientError as error:
            if code_of(error) not in _DONE_ALREADY:
                raise

    def _own_network(self, zones: list[str]) -> tuple[str, dict[str, str]]:
        vpc = self._create("vpc", "vpc", "Vpc.VpcId", CidrBlock="10.77.0.0/16")
        gateway = self._create("internet-gateway", "gateway", "InternetGateway.InternetGatewayId")
        self._link("attach_internet_gateway", InternetGatewayId=gateway, VpcId=vpc)
        for _ in polls(120, sweep.POLL_S):  # the VPC's own route table, which goes when the VPC does
            if tables := listing(self.ec2, "describe_route_tables", "RouteTables[]", Filters=filters({"vpc-id": vpc})):
                break
        else:
            raise KafkabenchError(f"AWS lists no route table for {vpc}.")
        self._link(
            "create_route", RouteTableId=tables[0]["RouteTableId"], DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway
        )
        return vpc, {
            zone: self._create(
                "subnet",
                f"subnet {zone}",
                "Subnet.SubnetId",
                VpcId=vpc,
                AvailabilityZone=zone,
                CidrBlock=f"10.77.{16 * n}.0/20",
            )
            for n, zone in enumerate(zones)
        }

    def network(self, zones: dict[str, dict[str, Any] | None]) -> tuple[dict[str, str], list[str]]:
        """The subnet in each zone, and the security groups. What the user supplied is only read."""
        if given := [subnet for subnet in zones.values() if subnet]:
            vpc, subnets = given[0]["VpcId"], {subnet["AvailabilityZone"]: subnet["SubnetId"] for subnet in given}
        else:
            vpc, subnets = self._own_network(list(zones))
        if self.spec.security_groups:
            return subnets, self.spec.security_groups
        source = self.spec.ssh_from or self.ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"][0]["CidrBlock"]
        names = {"GroupName": f"kafkabench-{self.cluster.id}", "Description": "kafkabench: SSH in, Kafka within"}
        group = self._create("security-group", "security group", "GroupId", VpcId=vpc, **names)
        for rule in (
            {"FromPort": 22, "ToPort": 22, "IpRanges": [{"CidrIp": source}]},
            {"FromPort": 0, "ToPort": 65535, "UserIdGroupPairs": [{"GroupId": group}]},
        ):
            self._link("authorize_security_group_ingress", GroupId=group, IpPermissions=[rule | {"IpProtocol": "tcp"}])
        return subnets, [group]

    def placement_group(self) -> str:
        names = {"GroupName": f"kafkabench-{self.cluster.id}", "Strategy": "cluster"}
        return self._create("placement-group", "placement group", "PlacementGroup.GroupName", **names)

    def launch(self, part: str, request: dict[str, Any]) -> list[str]:
        kinds = ["instance", "volume", "network-interface", *(["spot-instances-request"] if self.spec.spot else [])]

        def make(token: str) -> list[str]:
            made = self.ec2.run_instances(ClientToken=token, TagSpecifications=self.tagged(part, *kinds), **request)
            return [instance["InstanceId"] for instance in made["Instances"]]

        return self.ensure("instance", part, make)

    def running(self, ids: list[str]) -> dict[str, dict[str, Any]]:
        for _ in polls(START_TIMEOUT_S, sweep.POLL_S):
            found = {item.id: item for item in sweep.find(self.ec2, self.cluster.id, ["instance"]) if item.id in ids}
            for item in found.values():
                if item.state not in ("pending", "running"):
                    raise KafkabenchError(f"Instance {item.id} did not start: {why_ended(item)}")
            ready = [
                item for item in found.values() if item.state == "running" and item.details.get("BlockDeviceMappings")
            ]
            if len(ready) == len(ids):
                return {item.id: item.details for item in ready}
        raise KafkabenchError(f"The instances were not running after {START_TIMEOUT_S} s.")

    def host_keys(self, instance_id: str) -> str:
        """From the console, where cloud-init prints them: a channel that nobody on the network can forge."""
        latest = True
        for _ in polls(START_TIMEOUT_S * 1.5, sweep.POLL_S):
            with suppress(KeyError):
                try:
                    console = self.ec2.get_console_output(InstanceId=instance_id, Latest=latest)["Output"]
                except ClientError as error:
                    if not code_of(error).endswith(("UnsupportedOperation", "NotFound")):
                        raise
                    latest = latest and code_of(error).endswith("NotFound")  # only Nitro types have the latest output
                    continue
                block, ended, _ = console.rpartition("BEGIN SSH HOST KEY KEYS")[2].partition("END SSH HOST KEY KEYS")
                if ended and (keys := re.findall(r"(?:ssh-ed25519|ecdsa-sha2-\S+|ssh-rsa) AAAA[\w+/=]+", block)):
                    return "\n".join(keys)
            self.running([instance_id])
        raise KafkabenchError(
            f"Instance {instance_id} printed no SSH host key on its console. Its image needs cloud-init."
        )


def why_ended(instance: sweep.Found) -> str:
    return str(instance.details.get("StateReason", {}).get("Message") or f"it is {instance.state}")
