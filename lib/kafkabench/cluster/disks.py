"""Formats and mounts the whole disks that a study names, and refuses any disk that is in use."""

import json
from collections.abc import Sequence
from shlex import join, quote

from pydantic import BaseModel

from kafkabench.cluster.packages import install_packages
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host, as_root
from kafkabench.study.candidates import Volume

_PACKAGES = {"mkfs.xfs": "xfsprogs", "mkfs.ext4": "e2fsprogs", "mdadm": "mdadm"}
# Discarding takes minutes on a large disk, and ext4 would go on initialising itself during trials.
_MKFS_OPTIONS = {
    "xfs": "-f -K",
    "ext4": "-F -m 0 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0",
}
_SCRIPT_PREAMBLE = "set -e; PATH=$PATH:/usr/sbin:/sbin"


class BlockDevice(BaseModel):
    """A whole disk, as lsblk lists it."""

    name: str
    serial: str | None = None
    model: str | None = None
    mountpoint: str | None = None
    children: list[object] = []

    def is_known_by(self, mark: str) -> bool:
        return mark in ((text or "").strip() for text in (self.name, self.serial, self.model))


def choose(listed: Sequence[BlockDevice], wanted: list[str], volume: str) -> list[str]:
    """Return the device paths of the unused disks with these paths, serial numbers or models."""
    chosen = []
    for mark in wanted:
        matches = [disk for disk in listed if disk.is_known_by(mark)]
        if not matches:
            raise KafkabenchError(f'Volume "{volume}": there is no whole disk "{mark}".')
        chosen += matches
    for disk in chosen:
        if disk.mountpoint or disk.children:
            raise KafkabenchError(
                f'Volume "{volume}": {disk.name} is mounted or partitioned, so it is not formatted.'
            )
    return [disk.name for disk in chosen]


def find_disks(host: Host, volume: Volume) -> list[str]:
    """Return the device paths of a volume's disks, or raise if they must not be formatted."""
    if host.run("true", root=True, check=False).status:
        raise KafkabenchError(
            f'Volume "{volume.name}" needs root, or sudo without a password, on {host.name}.'
        )
    wanted = host.machine.disks.get(volume.name)
    wanted = wanted or host.run(f"readlink -f {join(volume.erase)}").text.splitlines()
    listed = json.loads(host.run("lsblk --json --paths -o NAME,SERIAL,MODEL,MOUNTPOINT").text)
    return choose([BlockDevice(**disk) for disk in listed["blockdevices"]], wanted, volume.name)


def _require_program(host: Host, program: str) -> None:
    if host.run(f"{_SCRIPT_PREAMBLE}; command -v {program}", check=False).status:
        install_packages(host, _PACKAGES[program])


def mount_disks(host: Host, index: int, volume: Volume) -> str:
    """Format and mount a volume's disks (as RAID 0 if several), and return the mount point."""
    # Mount outside the working folder, so that deleting that folder never descends into the volume.
    path = f"{host.folder}.volume-{index}"
    point = quote(path)
    if not host.run(f"mountpoint -q {point}", check=False).status:
        return path
    disks = find_disks(host, volume)
    _require_program(host, f"mkfs.{volume.filesystem}")
    steps = [f"mountpoint -q {point} && exit", _SCRIPT_PREAMBLE]
    undo = [
        _SCRIPT_PREAMBLE,
        f"! mountpoint -q {point} || umount {point}",
        f"[ ! -d {point} ] || rmdir {point}",
    ]
    device = quote(disks[0])
    if len(disks) > 1:
        _require_program(host, "mdadm")
        device = f"/dev/md/kafkabench-{index}"
        stripe = f"mdadm --create {device} --run --level=0 --raid-devices={len(disks)}"
        steps.append(f"[ -e {device} ] || {stripe} {join(disks)}")
        unstripe = f"mdadm --stop {device} && mdadm --zero-superblock {join(disks)}"
        undo.append(f"[ ! -e {device} ] || {{ {unstripe}; }}")
    steps += [
        f"mkfs.{volume.filesystem} -q {_MKFS_OPTIONS[volume.filesystem]} {device}",
        f"mkdir -p {point}",
        f"mount -o noatime {device} {point}",
        f"chown {host.run('id -u').text.strip()} {point}",
    ]
    host.undo_at_end(f"2-mount-{index}", as_root("\n".join(undo)))
    host.run("\n".join(steps), root=True, timeout_s=1800)
    return path
