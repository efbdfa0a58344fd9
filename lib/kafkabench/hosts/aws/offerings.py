"""Looks up what EC2 offers: instance types, their AMIs, and the zones that have them all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kafkabench.catalog.instances import MIB_PER_GBIT
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws.api import Client, Json, client, filters, listing
from kafkabench.hosts.provider import MachineGroup
from kafkabench.study.candidates import Volume
from kafkabench.study.providers import Aws
from kafkabench.study.values import MIB

_VOLUME_INFO = {"instance_store": "InstanceStorageInfo", "ebs": "EbsInfo"}


@dataclass(frozen=True)
class Image:
    id: str
    root_device: str
    ebs_devices: list[str]


@dataclass(frozen=True)
class Ec2InstanceType:
    """An EC2 instance type, with the AMI to launch it from."""

    name: str
    vcpus: int
    limits: dict[str, float]  # as in Machine.limits
    nvme_volumes: list[str]  # the volume kinds that are attached as NVMe devices
    image: Image
    is_burstable: bool
    is_free_tier: bool


@dataclass(frozen=True)
class Fleet:
    """The machines of one role."""

    group: MachineGroup
    kind: Ec2InstanceType
    volumes: Sequence[Volume]


@dataclass(frozen=True)
class Zone:
    """An Availability Zone, with the user's subnet in it if the study gives one."""

    name: str
    subnet: str | None = None
    vpc: str | None = None


def _limits(details: Json) -> dict[str, float]:
    card = (details.get("NetworkInfo", {}).get("NetworkCards") or [{}])[0]
    ebs = details.get("EbsInfo", {}).get("EbsOptimizedInfo", {})
    limits = {
        "network_baseline": card.get("BaselineBandwidthInGbps", 0) * MIB_PER_GBIT,
        "network": card.get("PeakBandwidthInGbps", 0) * MIB_PER_GBIT,
        "ebs_baseline": ebs.get("BaselineThroughputInMBps", 0) * 1e6 / MIB,
        "ebs": ebs.get("MaximumThroughputInMBps", 0) * 1e6 / MIB,
    }
    return {name: round(value, 1) for name, value in limits.items() if value}


def _ubuntu_image_id(spec: Aws, architecture: str) -> str:
    volume = "ebs-gp3" if spec.ubuntu >= "23.10" else "ebs-gp2"
    processor = architecture.replace("x86_64", "amd64")
    path = f"{spec.ubuntu}/stable/current/{processor}/hvm/{volume}/ami-id"
    ssm = client("ssm", spec.region, spec.profile)
    answer = ssm.get_parameter(Name=f"/aws/service/canonical/ubuntu/server/{path}")
    return str(answer["Parameter"]["Value"])


def _image(ec2: Client, spec: Aws, details: Json) -> Image:
    is_arm = "arm64" in details["ProcessorInfo"]["SupportedArchitectures"]
    architecture = "arm64" if is_arm else "x86_64"
    given = (
        spec.ami.get("arm64" if is_arm else "x86_64") if isinstance(spec.ami, dict) else spec.ami
    )
    image_id = given or _ubuntu_image_id(spec, architecture)
    image = next(iter(ec2.describe_images(ImageIds=[image_id])["Images"]), None)
    if not image or image["Architecture"] != architecture:
        raise KafkabenchError(
            f"{details['InstanceType']} needs an {architecture} image, and {image_id} is not one. "
            "Give ami for each architecture."
        )
    devices = [each["DeviceName"] for each in image.get("BlockDeviceMappings", []) if "Ebs" in each]
    return Image(image["ImageId"], image["RootDeviceName"], devices)


def describe_instance_type(ec2: Client, spec: Aws, name: str) -> Ec2InstanceType:
    details = listing(ec2, "describe_instance_types", "InstanceTypes[]", InstanceTypes=[name])[0]
    nvme = [
        kind
        for kind, info in _VOLUME_INFO.items()
        if details.get(info, {}).get("NvmeSupport", "unsupported") != "unsupported"
    ]
    return Ec2InstanceType(
        name,
        details["VCpuInfo"]["DefaultVCpus"],
        _limits(details),
        nvme,
        _image(ec2, spec, details),
        is_burstable=bool(details.get("BurstablePerformanceSupported")),
        is_free_tier=bool(details.get("FreeTierEligible")),
    )


def fleets(
    ec2: Client, spec: Aws, groups: Sequence[MachineGroup], volumes: Sequence[Volume]
) -> list[Fleet]:
    """Return a fleet for each group. Only the brokers' fleet has data volumes."""
    names = sorted({group.instance_type or "" for group in groups})
    kinds = {name: describe_instance_type(ec2, spec, name) for name in names}
    found = [
        Fleet(group, kinds[group.instance_type or ""], volumes if group.role == "broker" else [])
        for group in groups
    ]
    # Disks are found by their NVMe model and serial, which the older Xen types do not have.
    for fleet in found:
        for volume in fleet.volumes:
            if volume.is_disk and volume.kind not in fleet.kind.nvme_volumes:
                raise KafkabenchError(
                    f"{fleet.kind.name} has no NVMe volumes of kind {volume.kind}. "
                    "Use another type."
                )
    return found


def _zones_offering(ec2: Client, region: str, types: list[str]) -> list[str]:
    request = {"LocationType": "availability-zone", "Filters": filters({"instance-type": types})}
    offers = listing(ec2, "describe_instance_type_offerings", "InstanceTypeOfferings[]", **request)
    zones_of = [{o["Location"] for o in offers if o["InstanceType"] == name} for name in types]
    # Local Zones and Wavelength Zones have longer names, and other prices.
    return sorted(zone for zone in set.intersection(*zones_of) if zone[:-1] == region)


def choose_zones(ec2: Client, spec: Aws, wanted: Sequence[Fleet]) -> list[Zone]:
    """Return the zones that the study names, or else the first that offer every instance type."""
    types = sorted({fleet.kind.name for fleet in wanted})
    offering = _zones_offering(ec2, spec.region, types)
    if spec.subnets:
        subnets = listing(ec2, "describe_subnets", "Subnets[]", SubnetIds=spec.subnets)
        zones = [
            Zone(each["AvailabilityZone"], each["SubnetId"], each["VpcId"]) for each in subnets
        ]
    else:
        zones = [Zone(name) for name in spec.zone_names or offering[: spec.zones]]
    names = list(dict.fromkeys(zone.name for zone in zones))
    if not set(names) <= set(offering) or len(names) < spec.zone_count:
        raise KafkabenchError(
            f"{' and '.join(types)} must be offered in {spec.zone_count} different zones "
            f"({', '.join(names) or 'any'}). "
            f"The zones of {spec.region} that offer every type: {', '.join(offering) or 'none'}."
        )
    return zones


def spare_zones(ec2: Client, spec: Aws, wanted: Sequence[Fleet]) -> list[Zone]:
    """Return the other zones that offer every instance type, unless the study names its zones."""
    if spec.subnets or spec.zone_names:
        return []
    offering = _zones_offering(ec2, spec.region, sorted({fleet.kind.name for fleet in wanted}))
    return [Zone(name) for name in offering[spec.zones :]]


def zone_ids(ec2: Client, subnets: Collection[str]) -> dict[str, str]:
    """Return the Availability Zone ID of each subnet."""
    found = listing(ec2, "describe_subnets", "Subnets[]", SubnetIds=sorted(subnets))
    return {each["SubnetId"]: each["AvailabilityZoneId"] for each in found}
