"""What AWS would refuse, found before anything is made: missing permissions and a quota that is too low."""

from collections.abc import Iterator, Mapping
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.hosts.aws.api import Client, client, code_of, filters, listing
from kafkabench.hosts.aws.launch import Kind
from kafkabench.study.providers import Aws

_STANDARD_FAMILIES = tuple("acdhimrtz")
_QUOTAS = {False: "L-1216C47A", True: "L-34B43A08"}  # standard vCPUs: on demand, and spot


def missing_permissions(ec2: Client, calls: Mapping[str, dict[str, Any]]) -> Iterator[str]:
    """A dry run is refused for its permission before it is for anything else; other errors say nothing here."""
    denied = []
    for operation, request in calls.items():
        try:
            getattr(ec2, operation)(DryRun=True, **request)
        except ClientError as error:
            if code_of(error) == "UnauthorizedOperation":
                denied.append(f"ec2:{ec2.meta.method_to_api_mapping[operation]}")
    if denied:
        yield f"The credentials may not call {', '.join(denied)}. docs/providers.md has the least IAM policy."


def _vcpus(instance: dict[str, Any]) -> int:
    cpu = instance.get("CpuOptions", {})
    return int(cpu.get("CoreCount", 0) * cpu.get("ThreadsPerCore", 1))


def quota_shortfall(ec2: Client, spec: Aws, wanted: list[tuple[Kind, int]]) -> Iterator[str]:
    needed = sum(k.details["VCpuInfo"]["DefaultVCpus"] * n for k, n in wanted if k.name.startswith(_STANDARD_FAMILIES))
    try:
        quotas = client("service-quotas", spec.region, spec.profile, patient=False)
        quota = quotas.get_service_quota(ServiceCode="ec2", QuotaCode=_QUOTAS[spec.spot])["Quota"]["Value"]
    except (ClientError, BotoCoreError):  # it is optional: without it, the launch itself will tell
        return
    states = filters({"instance-state-name": ["pending", "running"]})
    used = sum(
        _vcpus(instance)
        for instance in listing(ec2, "describe_instances", "Reservations[].Instances[]", Filters=states)
        if instance["InstanceType"].startswith(_STANDARD_FAMILIES)
        and (instance.get("InstanceLifecycle") == "spot") == spec.spot
    )
    if needed + used > quota:
        yield (
            f"One cluster needs {needed} vCPUs, but the quota in {spec.region} is {quota:.0f}, with {used} in use. "
            f"Raise {_QUOTAS[spec.spot]} in Service Quotas."
        )
