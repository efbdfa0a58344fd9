"""Checks IAM permissions, the account plan and the vCPU quota before anything is created."""

from collections.abc import Iterator

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.hosts.aws import tagged_resources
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
from kafkabench.hosts.aws.offerings import Fleet
from kafkabench.study.providers import Aws

_STANDARD_FAMILIES = tuple("acdhimrtz")
_QUOTAS = {False: "L-1216C47A", True: "L-34B43A08"}  # standard vCPUs: on demand, and spot
# A dry run has no VPC yet, so EC2 asks for a default VPC, which the real run does not need.
_NO_DEFAULT_VPC = {"VPCIdNotSpecified", "MissingInput"}


def dry_runs(spec: Aws, fleets: list[Fleet]) -> list[tuple[str, Json]]:
    """Return each EC2 call that a cluster needs, with the arguments for its dry run."""
    tags = tag_list(spec.tags | dict.fromkeys((RUN_TAG, CLUSTER_TAG, EXPIRY_TAG), "-"))

    def tagged(*kinds: str) -> Json:
        return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags} for kind in kinds]}

    launches = []
    for fleet in fleets:
        launch = launch_request(spec, fleet, 1, next(iter(spec.subnets), ""), spec.security_groups)
        if not spec.subnets:
            del launch["NetworkInterfaces"]
        launches.append(launch | tagged("instance", "volume", "network-interface"))
    calls: dict[str, Json] = {
        tagged_resources.KINDS[kind].operation: {} for kind in tagged_resources.kinds_made(spec)
    }
    if not spec.subnets:
        calls["create_vpc"] = {"CidrBlock": VPC_RANGE} | tagged("vpc")
        calls["create_internet_gateway"] = tagged("internet-gateway")
    if not spec.security_groups:
        names = {"GroupName": "kafkabench", "Description": "-"}
        calls["create_security_group"] = names | tagged("security-group")
    return [*(("run_instances", launch) for launch in launches), *calls.items()]


def dry_run_errors(ec2: Client, calls: list[tuple[str, Json]]) -> Iterator[str]:
    """Yield a sentence for each error that EC2 gives for these calls as dry runs."""
    denied: dict[str, None] = {}
    for operation, request in calls:
        action = f"ec2:{ec2.meta.method_to_api_mapping[operation]}"
        try:
            getattr(ec2, operation)(DryRun=True, **request)
        except ClientError as error:
            if code_of(error) == "UnauthorizedOperation":
                denied[action] = None
            elif code_of(error) not in {"DryRunOperation", *_NO_DEFAULT_VPC}:
                what = " for ".join(filter(None, [action, request.get("InstanceType")]))
                message = error.response["Error"].get("Message", "").rstrip(".")
                yield f"AWS would refuse {what}: {message} ({code_of(error)})."
    if denied:
        yield (
            f"The credentials may not call {', '.join(denied)}. "
            "docs/providers.md has the IAM policy."
        )


def beyond_free_plan(spec: Aws, fleets: list[Fleet]) -> Iterator[str]:
    """Yield a sentence if the account has the Free plan, which launches only a few types."""
    others = dict.fromkeys(fleet.kind.name for fleet in fleets if not fleet.kind.is_free_tier)
    try:
        free_tier = client("freetier", "us-east-1", spec.profile, patient=False)
        is_free = others and free_tier.get_account_plan_state()["accountPlanType"] == "FREE"
    except (ClientError, BotoCoreError):  # this check is optional, and older accounts have no plan
        return
    if is_free:
        yield (
            f"The account has the AWS Free plan, which cannot launch {' or '.join(others)}. "
            "Use an eligible type, such as m7i-flex.large, or upgrade to the Paid plan."
        )


def _vcpus(instance: Json) -> int:
    cpu = instance.get("CpuOptions", {})
    return int(cpu.get("CoreCount", 0) * cpu.get("ThreadsPerCore", 1))


def quota_shortfall(ec2: Client, spec: Aws, fleets: list[Fleet]) -> Iterator[str]:
    """Yield a message if the account's vCPU quota is too low for these instances."""
    standard = [fleet for fleet in fleets if fleet.kind.name.startswith(_STANDARD_FAMILIES)]
    needed = sum(fleet.kind.vcpus * fleet.group.count for fleet in standard)
    try:
        quotas = client("service-quotas", spec.region, spec.profile, patient=False)
        quota = quotas.get_service_quota(ServiceCode="ec2", QuotaCode=_QUOTAS[spec.spot])["Quota"][
            "Value"
        ]
    except (ClientError, BotoCoreError):  # this check is optional; the launch reports it too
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
