"""Creates each broker's log directories, and computes how much fits on disk or in memory."""

import math
from collections import Counter
from pathlib import PurePosixPath
from shlex import quote
from typing import Any

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.disks import find_disks, mount_disks
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.hosts.local import SHARED_MEMORY
from kafkabench.hosts.provider import Provider
from kafkabench.store.records import Mount
from kafkabench.study.candidates import Candidate, Volume, version_of
from kafkabench.study.values import GIB, MIB
from kafkabench.waiting import in_parallel

RESERVE_BYTES = 256 * MIB  # left free on every filesystem, and in memory
JVM_OVERHEAD_BYTES = 150 * MIB
CONTROLLER_HEAP_BYTES = 512 * MIB


def size_text(size: float) -> str:
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{size / MIB:,.0f} MiB"


def _load_heaps(provider: Provider[Any], slots_here: int) -> list[int]:
    """Return the heap size of each load JVM that may run at once on a machine."""
    study = provider.study
    loads = [point.load for point in study.all_points(provider.candidate)]
    all_slots = sum(group.count for group in provider.groups() if group.role == "load")
    heaps = []
    for driver in {load.traits for load in loads} if slots_here else ():
        clients = max(load.clients_at_once for load in loads if load.traits == driver)
        jvms = 1 if driver.stays_warm else math.ceil(clients * slots_here / all_slots)
        heaps += [study.load_generators.heap_of(driver)] * jvms
    return heaps


def _controller_jvms(candidate: Candidate, host: Host) -> int:
    """Return the number of controllers or ZooKeeper servers with a JVM of their own on a host."""
    version = version_of(candidate.kafka)  # that of a folder is not known until it is installed
    zookeeper = candidate.uses_zookeeper(version) if version else candidate.metadata == "zookeeper"
    role = "broker" if zookeeper and not candidate.controllers.separate else "controller"
    quorum = {f"{role}-{number}" for number in range(1, candidate.controller_count + 1)}
    return len(quorum.intersection(host.machine.slots))


def _spare_memory(provider: Provider[Any], host: Host) -> int:
    """Return the bytes of memory left when this machine's JVMs use their full heaps."""
    candidate = provider.candidate
    slots = Counter(host.machine.roles)
    heaps = [candidate.heap] * slots["broker"]
    heaps += [candidate.controllers.heap or CONTROLLER_HEAP_BYTES] * _controller_jvms(
        candidate, host
    )
    heaps += _load_heaps(provider, slots["load"])
    needed = sum(heap + JVM_OVERHEAD_BYTES for heap in heaps)
    spare = host.memory().available_bytes - RESERVE_BYTES - needed
    if spare < 0:
        raise KafkabenchError(
            f"The JVMs on {host.name} may take {size_text(needed)}, "
            f"which is {size_text(-spare)} more than is free. "
            "Lower heap or load_generators.heap, or run fewer clients."
        )
    return spare


def _broker_slots(host: Host) -> list[str]:
    return [slot for slot in host.machine.slots if slot.startswith("broker")]


def _survey(host: Host, volume: Volume, parent: str, spare_memory: int) -> tuple[str | None, int]:
    """Return the filesystem type of `parent`, and the bytes that each broker may write there."""
    if host.run(f"test -d {quote(parent)} && test -w {quote(parent)}", check=False).status:
        raise KafkabenchError(
            f'Volume "{volume.name}": {parent} is not a writable folder on {host.name}. '
            "Set its path."
        )
    filesystem = (
        host.run(f"findmnt -fno FSTYPE -T {quote(parent)}", check=False).text.strip() or None
    )
    if volume.kind == "tmpfs" and filesystem not in (None, "tmpfs"):
        raise KafkabenchError(
            f'Volume "{volume.name}": {parent} on {host.name} is {filesystem}, not tmpfs.'
        )
    in_memory, brokers = "tmpfs" in (volume.kind, filesystem), len(_broker_slots(host))
    free = host.free_bytes([parent])[0] - RESERVE_BYTES
    room = min(free, spare_memory) if in_memory else free
    budget = volume.size or max(room // 2 // brokers, 64 * MIB)
    if volume.is_disk:  # the whole disk is dedicated to the cluster
        budget = room * 9 // 10 // brokers
    if budget * brokers > room:
        raise KafkabenchError(
            f'Volume "{volume.name}" needs {size_text(budget * brokers)} on {host.name}, which has '
            f"{size_text(max(room, 0))} of {'memory' if in_memory else 'disk'} to spare. "
            "Lower its size."
        )
    return filesystem, budget


def _parent(host: Host, volume: Volume) -> str:
    return volume.path or (SHARED_MEMORY if volume.kind == "tmpfs" else str(host.folder.parent))


def check_room(provider: Provider[Any], host: Host) -> None:
    """Run the checks of `prepare_volumes`, without changing anything."""
    spare_memory = _spare_memory(provider, host)
    for volume in provider.candidate.volumes if _broker_slots(host) else []:
        if volume.is_disk:
            find_disks(host, volume)
        else:
            _survey(host, volume, _parent(host, volume), spare_memory)


def _prepare(cluster: Deployment, host: Host) -> list[Mount]:
    spare_memory, slots = _spare_memory(cluster.provider, host), _broker_slots(host)
    mounts = []
    for index, volume in enumerate(cluster.candidate.volumes if slots else []):
        parent = mount_disks(host, index, volume) if volume.is_disk else _parent(host, volume)
        filesystem, budget = _survey(host, volume, parent, spare_memory)
        folder = PurePosixPath(
            parent, f"kafkabench-{host.folder.name.removeprefix('kafkabench-')}-data-{index}"
        )
        host.undo_at_end(f"3-volume-{index}", f"rm -rf {quote(str(folder))}")
        host.run("umask 077 && mkdir -p " + " ".join(quote(str(folder / slot)) for slot in slots))
        found = {"volume": volume.name, "kind": "tmpfs" if filesystem == "tmpfs" else volume.kind}
        mounts += [
            Mount(
                **found,
                slot=slot,
                path=str(folder / slot),
                filesystem=filesystem,
                budget_bytes=budget,
            )
            for slot in slots
        ]
    return mounts


def prepare_volumes(cluster: Deployment) -> None:
    cluster.require("provisioned", "running")
    if cluster.record.state != "running":
        each = in_parallel(lambda host: _prepare(cluster, host), cluster.hosts())
        cluster.update(mounts=[mount for mounts in each for mount in mounts])
