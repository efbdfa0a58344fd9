"""The `local` provider: runs every role as a process on this machine, without tuning it."""

import os
import random
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import psutil

from kafkabench.errors import HostError
from kafkabench.hosts.host import Host, Memory, Output
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch, on_hosts
from kafkabench.hosts.provider import Provider
from kafkabench.places import state_folder
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine, Resource
from kafkabench.study.providers import Local

LOOPBACK = "127.0.0.1"
SHARED_MEMORY = "/dev/shm"


def find_program(name: str) -> Path | None:
    """Return the path of a JDK or Maven program, or None if it is not found.

    The search order is this Python environment (even if not activated), JAVA_HOME, then PATH.
    """
    folders = [
        Path(sys.prefix, "bin"),
        *(Path(home, "bin") for home in [os.environ.get("JAVA_HOME")] if home),
    ]
    found = shutil.which(
        name, path=os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    )
    return Path(found).resolve() if found else None


class LocalHost(Host):
    may_tune = False

    def execute(self, script: str, stdin: bytes, timeout_s: float) -> Output:
        try:
            # A new session shields the cluster and its teardown from Ctrl-C and SIGHUP.
            done = subprocess.run(
                ["/bin/sh", "-c", script],
                input=stdin,
                capture_output=True,
                timeout=timeout_s,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise HostError(
                f"A command took over {timeout_s:.0f} s on {self.name}: {script[:200]}"
            ) from None
        return Output(done.returncode, done.stdout, done.stderr)

    def stage(self, source: Path) -> str:
        return str(source)

    def memory(self) -> Memory:
        memory = psutil.virtual_memory()
        return Memory(memory.total, memory.available)

    def free_port(self, usual: int, taken: set[int]) -> int:
        # Stay below the ephemeral port range, so that no outgoing connection takes the port first.
        for port in random.sample(range(20_000, 32_000), 500):
            with socket.socket() as probe:
                try:
                    probe.bind((LOOPBACK, port))
                except OSError:
                    continue
            if port not in taken:
                return port
        raise HostError("Found no free port between 20000 and 32000.")

    def default_java(self) -> str | None:
        java = find_program("java")
        return str(java) if java else None


def this_machine(folder: Path, slots: list[str]) -> Machine:
    return Machine(name="this machine", slots=slots, address=LOOPBACK, folder=str(folder))


def _working_folder(cluster_id: str) -> Path:
    return state_folder() / "clusters" / cluster_id


class LocalProvider(Provider[Local]):
    def claims(self) -> set[str]:
        return {LOOPBACK}

    def existing_hosts(self) -> list[Host]:
        return [LocalHost(this_machine(state_folder() / "none", self.slots()))]

    def offers(self, volume_kind: str) -> bool:
        return volume_kind != "tmpfs" or os.access(SHARED_MEMORY, os.W_OK)

    @classmethod
    def leftovers(cls, search: LeftoverSearch) -> list[Leftover]:
        folders = sorted(state_folder().glob("clusters/c-*"))
        return [on_hosts([LocalHost(this_machine(folder, []))], folder) for folder in folders]

    def create(self, cluster: ClusterFolder) -> list[Machine]:
        folder = _working_folder(cluster.id)
        cluster.note(Resource(kind="folder", name=str(folder)))
        return [this_machine(folder, self.slots())]

    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        own = _working_folder(cluster_id).resolve()
        return all(Path(machine.folder).resolve() == own for machine in machines)

    def connect(self, machine: Machine) -> Host:
        return LocalHost(machine)

    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        for host in hosts:
            host.remove()

    def removal(self, cluster_id: str) -> Callable[[], None] | None:
        folder = _working_folder(cluster_id)
        return LocalHost(this_machine(folder, [])).remove if folder.exists() else None
