"""Builds the RunInstances request for a group of machines: AMI, volumes, network and user data."""

import json
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kafkabench.hosts.aws.api import Json
from kafkabench.hosts.aws.offerings import Fleet
from kafkabench.study.candidates import Volume
from kafkabench.study.providers import Aws
from kafkabench.study.values import GIB

_BACKGROUND_SERVICES = [
    *("apt-daily.timer", "apt-daily-upgrade.timer", "unattended-upgrades.service"),
    *("fstrim.timer", "man-db.timer", "motd-news.timer"),
]
_EXPIRE = "/var/lib/kafkabench-expire.sh"


@dataclass(frozen=True)
class Network:
    subnets: dict[str, str]  # the subnet id in each Availability Zone
    security_groups: list[str]


def device_names(volumes: Sequence[Volume]) -> dict[str, list[str]]:
    """Return the block device names under which each EBS volume's disks are attached.

    The instance's operating system uses other names, so these serve only as keys.
    """
    letters = iter("fghijklmnopqrstuvwxyz")
    return {
        volume.name: [f"/dev/sd{next(letters)}" for _ in range(volume.count)]
        for volume in volumes
        if volume.kind == "ebs"
    }


def _ebs(volume: Volume) -> Json:
    wanted = {
        "VolumeType": volume.type,
        "VolumeSize": math.ceil((volume.size or 0) / GIB),
        "Iops": volume.iops,
        "Throughput": volume.mib_per_s,
    }
    return {key: value for key, value in wanted.items() if value}


def _block_devices(spec: Aws, fleet: Fleet) -> list[Json]:
    image = fleet.kind.image
    # A custom AMI's additional volumes must also be deleted on termination.
    mappings: dict[str, Json] = {name: {} for name in [image.root_device, *image.ebs_devices]}
    mappings[image.root_device] = _ebs(Volume(name="root", kind="ebs", size=spec.root_size))
    names = device_names(fleet.volumes)
    for volume in fleet.volumes:
        mappings |= dict.fromkeys(names.get(volume.name, []), _ebs(volume))
    common: Json = {"DeleteOnTermination": True, "Encrypted": True}
    if spec.kms_key:
        common["KmsKeyId"] = spec.kms_key
    return [{"DeviceName": name, "Ebs": ebs | common} for name, ebs in mappings.items()]


def user_data(public_key: str, expiry: datetime, folder: str) -> str:
    """Return the cloud-init user data that authorizes the SSH key and starts the expiry timer.

    bootcmd runs early and at every boot. runcmd would run once, after packages are installed.
    """
    script = Path(__file__).with_name("expire.sh").read_text()
    command = shlex.join(["/bin/sh", _EXPIRE, str(round(expiry.timestamp())), folder])
    boot = [
        f"printf %s {shlex.quote(script)} >{_EXPIRE}",
        f"systemd-run --no-block --unit=kafkabench-expire {command} "
        f"|| setsid -f {command} </dev/null >/dev/null 2>&1",
        # These services would hold the package lock, and use CPU or disk during a trial.
        f"systemctl mask --now --no-block {' '.join(_BACKGROUND_SERVICES)} || true",
    ]
    return "#cloud-config\n" + json.dumps({"ssh_authorized_keys": [public_key], "bootcmd": boot})


def launch_request(spec: Aws, fleet: Fleet, count: int, subnet: str, groups: list[str]) -> Json:
    """Return the RunInstances arguments for `count` of a fleet's instances in one subnet."""
    interface = {
        "DeviceIndex": 0,
        "SubnetId": subnet,
        "Groups": groups,
        "DeleteOnTermination": True,
        "AssociatePublicIpAddress": spec.public_addresses,
    }
    request = {
        "ImageId": fleet.kind.image.id,
        "InstanceType": fleet.kind.name,
        "MinCount": count,
        "MaxCount": count,
        "BlockDeviceMappings": _block_devices(spec, fleet),
        "NetworkInterfaces": [interface],
        "MetadataOptions": {"HttpTokens": "required", "HttpEndpoint": "enabled"},
        "InstanceInitiatedShutdownBehavior": "terminate",
    }
    if fleet.kind.is_burstable:  # T3 and T4g default to unlimited, which is charged for separately
        request["CreditSpecification"] = {"CpuCredits": "standard"}
    if spec.spot:  # a one-time spot instance always terminates at power-off
        options = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        request["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": options}
    if spec.instance_profile:
        known_by = "Arn" if spec.instance_profile.startswith("arn:") else "Name"
        request["IamInstanceProfile"] = {known_by: spec.instance_profile}
    return request
