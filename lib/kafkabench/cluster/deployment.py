"""The `Deployment` class, which joins a cluster's stored record to its live hosts."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal

from kafkabench.cluster.public_listeners import public_servers
from kafkabench.errors import ForeignClusterError, HostError, KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.hosts.provider import ClientAccess
from kafkabench.hosts.registry import provider_for
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.masking import hidden_in
from kafkabench.store.records import Node, Software, now
from kafkabench.study.model import fingerprint
from kafkabench.study.secrets import filled_in, filled_in_settings, from_environment, variables_in
from kafkabench.waiting import in_parallel, polls


def _jvm_argument(argument: str, host: Host, software: Software) -> str:
    """Return a JVM argument. One with a secret goes in an @argfile, as command lines are public."""
    if not variables_in(argument) or software.is_java_8:  # Java 8 has no argument files
        return filled_in(argument)
    name = f"private/jvm-{fingerprint(argument)}"
    host.put({name: json.dumps(filled_in(argument), ensure_ascii=False)})
    return f"@{host.folder / name}"


class Deployment:
    """One cluster's record, study, provider and hosts, as passed to every step."""

    def __init__(self, run: RunFolder, folder: ClusterFolder) -> None:
        self.run = run
        self.folder = folder
        self.id = folder.id
        self.record = folder.record
        self.study = run.study()
        self.candidate = self.study.candidate(self.record.candidate)
        self.provider = provider_for(self.study, self.candidate)
        self._hosts: dict[str, Host] = {}
        self._renewed = -float("inf")

    def update(self, **changes: Any) -> None:
        """Change these fields of the cluster's record, on disk too."""
        self.folder.update(**changes)
        self.record = self.folder.record
        for machine in self.record.machines:
            if machine.name in self._hosts:
                self._hosts[machine.name].machine = machine

    @property
    def is_ours(self) -> bool:
        """Whether this user created the cluster. A run folder alone does not prove that."""
        if not (self.record.machines or self.folder.ledger()):
            return True
        return self.provider.made_here(self.id, self.record.machines)

    @property
    def has_expired(self) -> bool:
        return bool(self.record.expires_at and self.record.expires_at < now())

    def require_ours(self) -> None:
        if self.is_ours:
            return
        until, ends = self.record.expires_at, "expired" if self.has_expired else "expires"
        raise ForeignClusterError(
            f"Cluster {self.id} was made by another user, on another machine or under another "
            "KAFKABENCH_HOME, so it is left alone. Tear it down from there."
            + (f" It {ends} at {until:%Y-%m-%d %H:%M} UTC." if until else "")
        )

    def host(self, name: str) -> Host:
        """Return the host of a machine, or of a slot such as broker-2."""
        machine = next(
            machine for machine in self.record.machines if name in (machine.name, *machine.slots)
        )
        if machine.name not in self._hosts:
            self.require_ours()
            self._hosts[machine.name] = self.provider.connect(machine)
        return self._hosts[machine.name]

    def slots(self, *roles: str) -> list[str]:
        """Return the slots of these roles in order, such as broker-1 and broker-2."""
        found = [slot.split("-") for machine in self.record.machines for slot in machine.slots]
        return [
            f"{role}-{n}"
            for role, n in sorted(found, key=lambda pair: int(pair[1]))
            if role in roles
        ]

    def hosts(self, *roles: str) -> list[Host]:
        """Return the distinct hosts that have one of these roles, or by default all hosts."""
        names = self.slots(*roles) if roles else [machine.name for machine in self.record.machines]
        return list(dict.fromkeys(map(self.host, names)))

    def software(self, host: Host, use: Literal["server", "load"]) -> Software:
        return next(
            item for item in self.record.software if (item.machine, item.use) == (host.name, use)
        )

    @cached_property
    def access(self) -> ClientAccess | None:
        return self.provider.access()

    @cached_property
    def _variables(self) -> set[str]:
        return self.study.environment_variables()

    def with_secrets(self, settings: Mapping[str, object]) -> dict[str, object]:
        """Return the settings with each `${env:NAME}` filled in, for a file on a host."""
        self._variables.update(variables_in(dict(settings)))
        return filled_in_settings(settings)

    def without_secrets(self, data: bytes) -> bytes:
        """Return the data with each secret masked. Kafka's error messages can quote a password.

        Raise if an environment variable is not set, since its secret could then not be masked.
        """
        secrets = list(map(from_environment, list(self._variables)))
        secrets += self.access.secrets if self.access else []
        return hidden_in(data, secrets)

    def address(self, node: Node, port: str) -> str:
        return f"{self.host(node.machine).machine.address}:{node.ports[port]}"

    @property
    def requires_certificate(self) -> bool:
        """Whether every listener, the controllers' too, uses TLS with client authentication."""
        return bool(public_servers(self.record.machines))

    @property
    def brokers(self) -> list[Node]:
        return [node for node in self.record.nodes if "broker" in node.roles]

    @property
    def bootstrap(self) -> str:
        if self.access:
            return self.access.settings["bootstrap.servers"]
        return ",".join(self.address(node, "broker") for node in self.brokers)

    def require(self, *states: str) -> None:
        """Raise an error that names the next step, unless the cluster is in one of these states."""
        self.record = self.folder.record
        if self.record.state not in states:
            advice = {
                "planned": "has no machines yet. Run 01_provision first",
                "provisioned": "is not running Kafka yet. Run 02_tune first",
                "running": "is already running",
                "removed": "has been torn down. Run 01_provision for a new one",
            }
            raise KafkabenchError(f"Cluster {self.id} {advice[self.record.state]}.")
        self.require_ours()
        self.renew()

    def renew(self) -> None:
        """Extend the expiry periodically, so that it counts from the cluster's last use."""
        if time.monotonic() - self._renewed > min(self.study.expiry / 4, 300):
            self.extend(self.study.expiry)

    def extend(self, seconds: float, *, anew: bool = False) -> None:
        """Keep the cluster for at least this long from now."""
        until, current = now() + timedelta(seconds=seconds), self.folder.record.expires_at
        if self.record.machines and (anew or current is None or until > current):
            try:
                in_parallel(lambda host: host.expire_in(seconds), self.hosts())
            except HostError:
                if current and current < now():
                    message = (
                        f"Cluster {self.id} expired at {current:%Y-%m-%d %H:%M} "
                        "UTC and shut itself down."
                    )
                    raise KafkabenchError(
                        f"{message} Run 06_teardown, then 01_provision for a new one."
                    ) from None
                raise
            self.update(expires_at=until)
            self.provider.note_expiry(self.folder, until)
        self._renewed = time.monotonic()

    @property
    def racks(self) -> dict[str, str]:
        """The rack of each broker that has one: round-robin if `racks` is set, else its zone."""
        count = self.candidate.racks
        if count:
            return {node.name: f"rack-{n % count + 1}" for n, node in enumerate(self.brokers)}
        zones = {node.name: self.host(node.machine).machine.zone for node in self.brokers}
        return {name: zone for name, zone in zones.items() if zone}

    def polls(self, timeout_s: float, every_s: float = 0.25, due_s: float = 0) -> Iterator[float]:
        """Yield as `waiting.polls` does, while renewing the cluster's expiry."""
        for waited in polls(timeout_s, every_s, due_s):
            self.renew()
            yield waited

    def java(
        self, host: Host, use: Literal["server", "load"], class_path: Sequence[str], *arguments: str
    ) -> list[str]:
        """Return a java command line for a host.

        The folder's name identifies the process as this cluster's, and the US locale ensures
        decimal points in its output.
        """
        marks = [
            f"-Dkafkabench.cluster={host.folder.name}",
            "-Duser.language=en",
            "-Duser.country=US",
        ]
        software = self.software(host, use)
        filled = (_jvm_argument(each, host, software) for each in arguments)
        return [software.java, *marks, "-cp", ":".join(class_path), *filled]
