"""What is asked of EC2 for one group of machines: image, volumes, network, and the script that runs at boot."""

import json
import math
import shlex
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws.api import Client, client, filters, listing
from kafkabench.study.candidates import Volume
from kafkabench.study.instances import MIB_PER_GBIT
from kafkabench.study.providers import Aws
from kafkabench.study.values import GIB, MIB

_EXPIRE = "/var/lib/kafkabench-expire.sh"


@dataclass(frozen=True)
class Kind:
    """An instance type as EC2 describes it, with the image for it."""

    name: str
    details: dict[str, Any]
    image: dict[str, Any]

    @property
    def limits(self) -> dict[str, float]:
        card = (self.details.get("NetworkInfo", {}).get("NetworkCards") or [{}])[0]
        ebs = self.details.get("EbsInfo", {}).get("EbsOptimizedInfo", {})
        limits = {
            "network_baseline": card.get("BaselineBandwidthInGbps", 0) * MIB_PER_GBIT,
            "network": card.get("PeakBandwidthInGbps", 0) * MIB_PER_GBIT,
            "ebs_baseline": ebs.get("BaselineThroughputInMBps", 0) * 1e6 / MIB,
            "ebs": ebs.get("MaximumThroughputInMBps", 0) * 1e6 / MIB,
        }
        return {name: round(value, 1) for name, value in limits.items() if value}


def describe_kind(ec2: Client, spec: Aws, name: str) -> Kind:
    details = listing(ec2, "describe_instance_types", "InstanceTypes[]", InstanceTypes=[name])[0]
    architecture = "arm64" if "arm64" in details["ProcessorInfo"]["SupportedArchitectures"] else "x86_64"
    image_id = spec.ami.get(architecture) if isinstance(spec.ami, dict) else spec.ami  # type: ignore[call-overload]
    if not image_id:
        volume = "ebs-gp3" if spec.ubuntu >= "23.10" else "ebs-gp2"
        path = f"{spec.ubuntu}/stable/current/{architecture.replace('x86_64', 'amd64')}/hvm/{volume}/ami-id"
        ssm = client("ssm", spec.region, spec.profile)
        image_id = ssm.get_parameter(Name=f"/aws/service/canonical/ubuntu/server/{path}")["Parameter"]["Value"]
    images = ec2.describe_images(ImageIds=[image_id])["Images"]
    if not images or images[0]["Architecture"] != architecture:
        raise KafkabenchError(
            f"{name} needs an {architecture} image, and {image_id} is not one. Give ami for each architecture."
        )
    return Kind(name, details, images[0])


def choose_zones(ec2: Client, spec: Aws, types: list[str]) -> dict[str, dict[str, Any] | None]:
    """Zones that offer every type, each with the user's subnet in it if they gave one."""
    request = {"LocationType": "availability-zone", "Filters": filters({"instance-type": types})}
    offers = listing(ec2, "describe_instance_type_offerings", "InstanceTypeOfferings[]", **request)
    pairs = {(offer["InstanceType"], offer["Location"]) for offer in offers}
    # Local Zones and Wavelength Zones have longer names, and other prices.
    zones = sorted({zone for _, zone in pairs if zone[:-1] == spec.region and all((t, zone) in pairs for t in types)})
    subnets = listing(ec2, "describe_subnets", "Subnets[]", SubnetIds=spec.subnets) if spec.subnets else []
    chosen: dict[str, dict[str, Any] | None] = {subnet["AvailabilityZone"]: subnet for subnet in subnets}
    chosen = chosen or dict.fromkeys(spec.zone_names or zones[: spec.zones])
    if not set(chosen) <= set(zones) or len(chosen) < spec.zone_count:
        raise KafkabenchError(
            f"{' and '.join(types)} must be offered in {spec.zone_count} different zones "
            f"({', '.join(chosen) or 'any'}). "
            f"The zones of {spec.region} that offer every type: {', '.join(zones) or 'none'}."
        )
    return chosen


def device_names(volumes: list[Volume]) -> dict[str, list[str]]:
    """The names under which EBS volumes are attached. The machine calls them something else, so they are only keys."""
    letters = iter("fghijklmnopqrstuvwxyz")
    return {v.name: [f"/dev/sd{next(letters)}" for _ in range(v.count)] for v in volumes if v.kind == "ebs"}


def block_devices(spec: Aws, kind: Kind, volumes: list[Volume]) -> list[dict[str, Any]]:
    common: dict[str, Any] = {"DeleteOnTermination": True, "Encrypted": True}
    if spec.kms_key:
        common["KmsKeyId"] = spec.kms_key
    root = {"VolumeType": "gp3", "VolumeSize": math.ceil(spec.root_size / GIB)}
    mappings = {kind.image["RootDeviceName"]: root}
    for extra in kind.image.get("BlockDeviceMappings", []):  # a custom image's further volumes must not outlive it
        if "Ebs" in extra:
            mappings.setdefault(extra["DeviceName"], {})
    for volume in volumes:
        wanted: dict[str, Any] = {"VolumeType": volume.type, "VolumeSize": math.ceil((volume.size or 0) / GIB)}
        wanted |= {"Iops": volume.iops, "Throughput": volume.mib_per_s}
        for name in device_names(volumes).get(volume.name, []):
            mappings[name] = {key: value for key, value in wanted.items() if value}
    return [{"DeviceName": name, "Ebs": ebs | common} for name, ebs in mappings.items()]


def user_data(public_key: str, expiry: datetime, folder: str) -> str:
    """bootcmd runs early and at every boot; runcmd would run once, and only after packages are installed."""
    script = Path(__file__).with_name("expire.sh").read_text()
    command = shlex.join(["/bin/sh", _EXPIRE, str(round(expiry.timestamp())), folder])
    boot = [
        f"printf %s {shlex.quote(script)} >{_EXPIRE}",
        f"systemd-run --no-block --unit=kafkabench-expire {command} || setsid -f {command} </dev/null >/dev/null 2>&1",
    ]
    return "#cloud-config\n" + json.dumps({"ssh_authorized_keys": [public_key], "bootcmd": boot})


def launch_request(
    spec: Aws, kind: Kind, volumes: list[Volume], count: int, subnet: str, groups: list[str]
) -> dict[str, Any]:
    interface = {"DeviceIndex": 0, "SubnetId": subnet, "Groups": groups, "DeleteOnTermination": True}
    request = {
        "ImageId": kind.image["ImageId"],
        "InstanceType": kind.name,
        "MinCount": count,
        "MaxCount": count,
        "BlockDeviceMappings": block_devices(spec, kind, volumes),
        "NetworkInterfaces": [interface | {"AssociatePublicIpAddress": spec.public_addresses}],
        "MetadataOptions": {"HttpTokens": "required", "HttpEndpoint": "enabled"},
    }
    if spec.spot:  # a one-time spot instance always terminates at power-off
        options = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        request["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": options}
    request["InstanceInitiatedShutdownBehavior"] = "terminate"
    if spec.instance_profile:
        request["IamInstanceProfile"] = {
            "Arn" if spec.instance_profile.startswith("arn:") else "Name": spec.instance_profile
        }
    return request
