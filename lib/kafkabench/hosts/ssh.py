"""The `ssh` provider: the user's own Linux machines, which are left as they were found."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from ipaddress import ip_address, ip_network
from pathlib import Path, PurePosixPath
from shlex import quote

from kafkabench.errors import HostError
from kafkabench.hosts.host import Host
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch, on_hosts
from kafkabench.hosts.provider import MachineGroup, Provider
from kafkabench.hosts.ssh_host import Route, SshHost
from kafkabench.places import state_folder
from kafkabench.store.files import write_whole
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine, Record, Resource
from kafkabench.study.providers import Ssh, SshMachine
from kafkabench.waiting import in_parallel

_PRIVATE_RANGES = [
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15"),
    *("127.0.0.0/8", "169.254.0.0/16", "::1/128", "fc00::/7", "fe80::/10"),
]


def is_private(address: str) -> bool:
    """Return whether `address` is a private IP address. A host name gives False."""
    try:
        return any(ip_address(address) in ip_network(each) for each in _PRIVATE_RANGES)
    except ValueError:
        return False


def _is_public(host: Host, address: str) -> bool:
    """Return whether an address is public. A name is resolved on the host that binds to it."""
    found = host.run(f"getent ahosts {quote(address)}", check=False).text.splitlines()
    return not all(map(is_private, [line.split()[0] for line in found] or [address]))


class _Marker(Record):
    """The machines of a live cluster, saved locally to prove ownership and for `leftovers`."""

    spec: Ssh
    machines: list[Machine]


def marker(cluster_id: str) -> Path:
    return state_folder() / "ssh" / f"{cluster_id}.json"


def _removed_marker(cluster_id: str) -> Path:
    """Return the marker's path after `leftovers` removed the cluster, which teardown accepts."""
    return marker(cluster_id).with_suffix(".removed")


def host_at(spec: Ssh, machine: Machine) -> SshHost:
    return SshHost(
        machine, Route(machine.name, spec.jump, spec.config, spec.identity, spec.known_hosts)
    )


def _leftover(file: Path) -> Leftover:
    saved = _Marker.model_validate_json(file.read_bytes())
    hosts = [host_at(saved.spec, machine) for machine in saved.machines]
    for host in hosts:
        host.patience_s = 0
    return on_hosts(hosts, file, _removed_marker(file.stem))


class SshProvider(Provider[Ssh]):
    def _listed(self, role: str) -> list[SshMachine]:
        return {
            "broker": self.spec.brokers,
            "controller": self.spec.controllers,
            "load": self.spec.load,
        }[role]

    def groups(self) -> list[MachineGroup]:
        """Return the groups. Load runs on every listed load host, or else on the first broker."""
        return [
            MachineGroup("load", len(self.spec.load) or 1, None) if g.role == "load" else g
            for g in super().groups()
        ]

    def _placed(self) -> dict[SshMachine, list[str]]:
        placed, first = defaultdict(list), dict[str, SshMachine]()
        for group in self.groups():
            for slot, entry in zip(
                group.slots, self._listed(group.role) or self.spec.brokers, strict=False
            ):
                placed[first.setdefault(entry.host, entry)].append(slot)
        return placed

    def claims(self) -> set[str]:
        return {entry.host.rpartition("@")[2] for entry in self._placed()}

    def _machines(self, cluster_id: str) -> list[Machine]:
        placed = self._placed()

        def found(entry: SshMachine) -> Machine:
            number = list(placed).index(entry) + 1  # machines may share a filesystem
            folder = str(PurePosixPath(self.spec.folder, f"kafkabench-{cluster_id}-{number}"))
            machine = Machine(
                name=entry.host, slots=placed[entry], address="", folder=folder, zone=entry.zone
            )
            with closing(host_at(self.spec, machine)) as host:
                host.patience_s = 0
                system, *connection = host.run("echo $(uname -s) $SSH_CONNECTION").text.split()
                if system != "Linux":
                    raise HostError(f"{entry.host} runs {system}; the ssh provider needs Linux.")
                if not entry.address and (len(connection) < 3 or ":" in connection[2]):
                    raise HostError(
                        f"Cannot tell the IPv4 address of {entry.host}. Give it as address."
                    )
                address = entry.address or connection[2]
                # Behind NAT, the host's address is private but the SSH client's is public.
                is_public = _is_public(host, address)
                nat = not (is_public or entry.address or is_private(connection[0]))
                facts = {"address": address, "is_public": is_public or nat, "is_behind_nat": nat}
            return machine.model_copy(update=facts)

        return in_parallel(found, placed)

    def existing_hosts(self) -> list[Host]:
        return [self.connect(machine) for machine in self._machines("none")]

    @classmethod
    def leftovers(cls, search: LeftoverSearch) -> list[Leftover]:
        return [_leftover(file) for file in sorted(marker("any").parent.glob("*.json"))]

    def create(self, cluster: ClusterFolder) -> list[Machine]:
        machines = self._machines(cluster.id)
        places = _Marker(spec=self.spec, machines=machines)
        write_whole(marker(cluster.id), places.model_dump_json())
        for machine in machines:
            cluster.note(Resource(kind="folder", name=f"{machine.name}:{machine.folder}"))
        return machines

    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        for file in filter(Path.exists, [marker(cluster_id), _removed_marker(cluster_id)]):
            saved = _Marker.model_validate_json(file.read_bytes())
            places = {(machine.name, machine.folder) for machine in saved.machines}
            return saved.spec == self.spec and places >= {(m.name, m.folder) for m in machines}
        return False

    def connect(self, machine: Machine) -> Host:
        return host_at(self.spec, machine)

    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        in_parallel(Host.remove, hosts)
        marker(cluster.id).unlink(missing_ok=True)
        _removed_marker(cluster.id).unlink(missing_ok=True)

    def removal(self, cluster_id: str) -> Callable[[], None] | None:
        return _leftover(marker(cluster_id)).remove if marker(cluster_id).exists() else None
