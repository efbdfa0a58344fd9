"""Finds a cluster's AWS resources by their tags, and deletes them until none is left."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from botocore.exceptions import ClientError
from botocore.parsers import ResponseParserError

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws.api import CLUSTER_TAG, PART_TAG, Client, Json, code_of, filters, listing
from kafkabench.study.providers import Aws
from kafkabench.waiting import polls

POLL_S = 3.0
GIVE_UP_S = 1200


class Listing(NamedTuple):
    """The Describe call that lists one kind of resource."""

    operation: str
    path: str  # the JMESPath of the items in the response
    id_field: str


# In the order in which they can be deleted.
KINDS = {
    "instance": Listing("describe_instances", "Reservations[].Instances[]", "InstanceId"),
    "volume": Listing("describe_volumes", "Volumes[]", "VolumeId"),
    "security-group": Listing("describe_security_groups", "SecurityGroups[]", "GroupId"),
    "placement-group": Listing("describe_placement_groups", "PlacementGroups[]", "GroupName"),
    "subnet": Listing("describe_subnets", "Subnets[]", "SubnetId"),
    "internet-gateway": Listing(
        "describe_internet_gateways", "InternetGateways[]", "InternetGatewayId"
    ),
    "vpc": Listing("describe_vpcs", "Vpcs[]", "VpcId"),
}
_NOT_YET = (
    "DependencyViolation",
    "NotFound",
    ".InUse",
    "VolumeInUse",
    ".Unknown",
    "NotAttached",
    "IncorrectState",
)


@dataclass(frozen=True)
class TaggedResource:
    kind: str
    id: str
    tags: dict[str, str]
    details: Json

    @property
    def state(self) -> str:
        state = self.details.get("State", "")
        return str(state["Name"] if isinstance(state, dict) else state)

    @property
    def gone(self) -> bool:
        """Whether the resource is deleted. Terminated instances stay listed for an hour."""
        return self.state in ("terminated", "deleted")


def kinds_made(spec: Aws) -> list[str]:
    """Return the kinds of resource that a study creates. Listing other kinds may be denied."""
    unused = set()
    if spec.subnets:
        unused |= {"subnet", "internet-gateway", "vpc"}
    if spec.security_groups:
        unused.add("security-group")
    if not spec.placement_group:
        unused.add("placement-group")
    return [kind for kind in KINDS if kind not in unused]


def find(
    ec2: Client, cluster_id: str | None, kinds: Collection[str] = KINDS
) -> list[TaggedResource]:
    """Return the resources of one cluster, or of every cluster if `cluster_id` is None."""
    wanted = filters({f"tag:{CLUSTER_TAG}": cluster_id} if cluster_id else {"tag-key": CLUSTER_TAG})
    found = []
    for kind in kinds:
        operation, path, id_field = KINDS[kind]
        try:
            items = listing(ec2, operation, path, Filters=wanted)
        except (ClientError, ResponseParserError):
            # Placement groups are free, and many accounts may not list them. The error matters only
            # if the study uses one.
            if kind != "placement-group" or kinds is not KINDS:
                raise
            continue
        for item in items:
            tags = {tag["Key"]: tag["Value"] for tag in item.get("Tags", [])}
            # Check the tag again, since these resources will be deleted.
            if tags.get(CLUSTER_TAG) and cluster_id in (None, tags[CLUSTER_TAG]):
                found.append(TaggedResource(kind, item[id_field], tags, item))
    return found


def _delete(ec2: Client, item: TaggedResource) -> None:
    if item.kind == "instance":  # one at a time, since one unknown id fails a whole batch
        ec2.terminate_instances(InstanceIds=[item.id])
        return
    for attachment in (
        item.details.get("Attachments", []) if item.kind == "internet-gateway" else []
    ):
        ec2.detach_internet_gateway(InternetGatewayId=item.id, VpcId=attachment["VpcId"])
    getattr(ec2, f"delete_{item.kind.replace('-', '_')}")(**{KINDS[item.kind].id_field: item.id})


def delete_all(
    ec2: Client,
    cluster_id: str,
    expected: Collection[str] = (),
    settle_s: float = 0,
    kinds: Collection[str] = KINDS,
) -> bool:
    """Delete a cluster's resources until AWS lists none, and return whether it listed any.

    The EC2 API is eventually consistent, so each `expected` part is awaited for up to `settle_s`.
    """
    unseen, live, refused_once = set(expected), [], set()
    found_any = False
    for waited in polls(GIVE_UP_S, POLL_S):
        # Terminate instances first: they cost the most, and a failure to list another kind of
        # resource must not leave them running.
        found = find(ec2, cluster_id, ["instance"])
        if all(item.gone for item in found):
            found = find(ec2, cluster_id, kinds)
        found_any |= bool(found)
        unseen -= {item.tags.get(PART_TAG) for item in found}
        live = [item for item in found if not item.gone]
        if not live and (not unseen or waited >= settle_s):
            return found_any
        refusals = []
        for item in (item for item in live if item.state not in ("shutting-down", "deleting")):
            try:
                _delete(ec2, item)
            except ClientError as error:
                # Under a tag-based IAM policy, a resource that was just deleted gives an
                # authorization error rather than NotFound.
                if not code_of(error).endswith(_NOT_YET):
                    if item.id in refused_once:
                        refusals.append(error)
                    refused_once.add(item.id)
        if refusals:
            raise refusals[0]
    raise KafkabenchError(
        f"AWS still lists {', '.join(f'{item.kind} {item.id}' for item in live)}."
    )
