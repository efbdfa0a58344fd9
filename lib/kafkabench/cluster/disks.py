"""Formatting and mounting whole disks: only those that the study named, and never one that is in use."""

import json
from shlex import join, quote
from typing import Any

from kafkabench.cluster.packages import install_packages
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host, as_root
from kafkabench.study.candidates import Volume


def choose(listed: list[dict[str, Any]], wanted: list[str], volume: str) -> list[str]:
    """The paths of the disks that have these paths, serials or models, among those that lsblk lists."""
    chosen = []
    for mark in wanted:
        matches = [
            disk for disk in listed if mark in ((disk.get(key) or "").strip() for key in ("name", "serial", "model"))
        ]
        if not matches:
            raise KafkabenchError(f'Volume "{volume}": there is no whole disk "{mark}".')
        chosen += matches
    for disk in chosen:
        if disk.get("mountpoint") or disk.get("children"):
            raise KafkabenchError(
                f'Volume "{volume}": {disk["name"]} is mounted or partitioned, so it is not formatted.'
            )
    return [disk["name"] for disk in chosen]


def find_disks(host: Host, volume: Volume) -> list[str]:
    if host.run("true", root=True, check=False).status:
        raise KafkabenchError(f'Volume "{volume.name}" needs root, or sudo without a password, on {host.name}.')
    wanted = host.machine.disks.get(volume.name) or host.run(f"readlink -f {join(volume.erase)}").text.splitlines()
    listed = json.loads(host.run("lsblk --json --paths -o NAME,SERIAL,MODEL,MOUNTPOINT").text)["blockdevices"]
    return choose(listed, wanted, volume.name)


def mount_disks(host: Host, index: int, volume: Volume) -> str:
    """Returns the mount point. Several disks are striped."""
    point = f"{host.folder}.volume-{index}"  # beside the working folder, so that removing that never descends into it
    if not host.run(f"mountpoint -q {quote(point)}", check=False).status:
        return point
    disks = find_disks(host, volume)
    programs = {f"mkfs.{volume.filesystem}": {"xfs": "xfsprogs", "ext4": "e2fsprogs"}[volume.filesystem]}
    for program, package in (programs | ({"mdadm": "mdadm"} if len(disks) > 1 else {})).items():
        if host.run(f"PATH=$PATH:/usr/sbin:/sbin; command -v {program}", check=False).status:
            install_packages(host, package)
    device = f"/dev/md/kafkabench-{index}" if len(disks) > 1 else disks[0]
    undo = [
        f"! mountpoint -q {quote(point)} || umount {quote(point)}",
        f"[ ! -d {quote(point)} ] || rmdir {quote(point)}",
    ]
    steps = []
    if len(disks) > 1:
        undo.append(f"[ ! -e {device} ] || {{ mdadm --stop {device} && mdadm --zero-superblock {join(disks)}; }}")
        steps.append(
            f"[ -e {device} ] || mdadm --create {device} --run --level=0 --raid-devices={len(disks)} {join(disks)}"
        )
    # Discarding takes minutes on a large disk, and ext4 would otherwise go on initialising itself during the trials.
    options = "-f -K" if volume.filesystem == "xfs" else "-F -m 0 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0"
    steps += [f"mkfs.{volume.filesystem} -q {options} {quote(device)}", f"mkdir -p {quote(point)}"]
    steps += [
        f"mount -o noatime {quote(device)} {quote(point)}",
        f"chown {host.run('id -u').text.strip()} {quote(point)}",
    ]
    opening = "set -e; PATH=$PATH:/usr/sbin:/sbin\n"
    host.undo_at_end(f"2-mount-{index}", as_root(opening + "\n".join(undo)))
    host.run(f"mountpoint -q {quote(point)} && exit; {opening}" + "\n".join(steps), root=True, timeout_s=1800)
    return point
