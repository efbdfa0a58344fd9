"""What AWS would refuse, found before anything is made: missing permissions and a low quota."""

from collections.abc import Iterator, Mapping

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.hosts.aws import sweep
from kafkabench.hosts.aws.api import (
    CLUSTER_TAG,
    EXPIRY_TAG,
    RUN_TAG,
    Client,
    Json,
    client,
    code_of,
    filters,
    listing,
    tag_list,
)
from kafkabench.hosts.aws.builder import VPC_RANGE
from kafkabench.hosts.aws.launch import launch_request
from kafkabench.hosts.aws.survey import Fleet
from kafkabench.study.providers import Aws

_STANDARD_FAMILIES = tuple("acdhimrtz")
_QUOTAS = {False: "L-1216C47A", True: "L-34B43A08"}  # standard vCPUs: on demand, and spot


def dry_runs(spec: Aws, fleet: Fleet) -> dict[str, Json]:
    """Each call that lists or makes something for a cluster, with arguments to try it with."""
    tags = tag_list(spec.tags | dict.fromkeys((RUN_TAG, CLUSTER_TAG, EXPIRY_TAG), "-"))

    def tagged(*kinds: str) -> Json:
        return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags} for kind in kinds]}

    launch = launch_request(spec, fleet, 1, next(iter(spec.subnets), ""), spec.security_groups)
    if not spec.subnets:
        del launch["NetworkInterfaces"]
    calls = {"run_instances": launch | tagged("instance", "volume", "network-interface")}
    calls |= {sweep.KINDS[kind].operation: {} for kind in sweep.kinds_made(spec)}
    if not spec.subnets:
        calls["create_vpc"] = {"CidrBlock": VPC_RANGE} | tagged("vpc")
        calls["create_internet_gateway"] = tagged("internet-gateway")
    if not spec.security_groups:
        names = {"GroupName": "kafkabench", "Description": "-"}
        calls["create_security_group"] = names | tagged("security-group")
    return calls


def missing_permissions(ec2: Client, calls: Mapping[str, Json]) -> Iterator[str]:
    """A sentence on those of these calls that may not be made, if there are any.

    A dry run is refused for its permission before anything else, so other errors say nothing.
    """
    denied = []
    for operation, request in calls.items():
        try:
            getattr(ec2, operation)(DryRun=True, **request)
        except ClientError as error:
            if code_of(error) == "UnauthorizedOperation":
                denied.append(f"ec2:{ec2.meta.method_to_api_mapping[operation]}")
    if denied:
        yield (
            f"The credentials may not call {', '.join(denied)}. "
            "docs/providers.md has the least IAM policy."
        )


def _vcpus(instance: Json) -> int:
    cpu = instance.get("CpuOptions", {})
    return int(cpu.get("CoreCount", 0) * cpu.get("ThreadsPerCore", 1))


def quota_shortfall(ec2: Client, spec: Aws, fleets: list[Fleet]) -> Iterator[str]:
    """A sentence if the account's quota has no room for these machines."""
    standard = [fleet for fleet in fleets if fleet.kind.name.startswith(_STANDARD_FAMILIES)]
    needed = sum(fleet.kind.vcpus * fleet.group.count for fleet in standard)
    try:
        quotas = client("service-quotas", spec.region, spec.profile, patient=False)
        quota = quotas.get_service_quota(ServiceCode="ec2", QuotaCode=_QUOTAS[spec.spot])["Quota"][
            "Value"
        ]
    except (ClientError, BotoCoreError):  # it is optional: without it, the launch itself will tell
        return
    states = filters({"instance-state-name": ["pending", "running"]})
    used = sum(
        _vcpus(instance)
        for instance in listing(
            ec2, "describe_instances", "Reservations[].Instances[]", Filters=states
        )
        if instance["InstanceType"].startswith(_STANDARD_FAMILIES)
        and (instance.get("InstanceLifecycle") == "spot") == spec.spot
    )
    if needed + used > quota:
        yield (
            f"One cluster needs {needed} vCPUs, but the quota in {spec.region} is {quota:.0f}, "
            f"with {used} in use. "
            f"Raise {_QUOTAS[spec.spot]} in Service Quotas."
        )
