"""A Host reached over SSH, with its key verified, and reconnected when the connection drops."""

import base64
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import fabric
import paramiko
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from kafkabench.errors import HostError
from kafkabench.hosts.host import Host, Output
from kafkabench.hosts.ssh_shell import MOST_INLINE_BYTES, Shell, stream
from kafkabench.store.records import Machine
from kafkabench.waiting import polls

RECONNECT_S = 180
CONNECT_TIMEOUT_S = 15
_NETWORK_FAULTS = (OSError, EOFError, paramiko.SSHException)
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class RefusedError(HostError):
    """An SSH connection failed for a reason that a retry would not fix."""


class _KnownOnly(paramiko.MissingHostKeyPolicy):
    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        raise RefusedError(
            f"The host key of {hostname} ({key.fingerprint}) is not in known_hosts. "
            "Connect once with ssh, and check it."
        )


def _known_hosts(file: Path) -> Iterator[HostKeyEntry]:
    """Yield the plain entries of a known_hosts file, skipping those such as @cert-authority."""
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    for line in lines:
        with suppress(InvalidHostKey, paramiko.SSHException):
            entry = None if line[:1] in "#@" else HostKeyEntry.from_line(line)
            if entry:
                yield entry


@dataclass(frozen=True)
class Route:
    """The SSH connection settings for one machine."""

    destination: str
    jump: str | None = None
    config: str | None = None
    identity: str | None = None
    known_hosts: str | None = None
    # Host keys as "TYPE BASE64" lines. If set, the user's SSH config applies only to the jump host.
    pinned_keys: str | None = None

    def _verify(self, connection: fabric.Connection) -> None:
        """Make a connection accept only known host keys. By default, fabric accepts any."""
        users = connection.ssh_config.get("userknownhostsfile", "~/.ssh/known_hosts").split()
        files = [self.known_hosts] if self.known_hosts else [*users, "/etc/ssh/ssh_known_hosts"]
        for file in files:
            for entry in _known_hosts(Path(file).expanduser()):
                for name in entry.hostnames:
                    connection.client.get_host_keys().add(name, entry.key.get_name(), entry.key)
        connection.client.set_missing_host_key_policy(_KnownOnly())

    def build(self) -> list[fabric.Connection]:
        """Return the unopened connections: the destination's, then each jump host's."""
        own = fabric.Config(runtime_ssh_path=self.config)
        keys = {"key_filename": [self.identity]} if self.identity else {}
        jump = self.jump and fabric.Connection(
            self.jump, config=own, connect_kwargs={} if self.pinned_keys else keys
        )
        if self.pinned_keys:  # sshd allows six tries, so offer it nothing but the right key
            own = fabric.Config(ssh_config=paramiko.SSHConfig())
            keys |= {"allow_agent": False, "look_for_keys": False}  # type: ignore[dict-item]
        chain = [fabric.Connection(self.destination, config=own, gateway=jump, connect_kwargs=keys)]
        while isinstance(chain[-1].gateway, fabric.Connection):
            chain.append(chain[-1].gateway)
        for connection in chain:
            connection.connect_timeout = CONNECT_TIMEOUT_S
            connection.forward_agent = False
            if not (self.pinned_keys and connection is chain[0]):
                self._verify(connection)
        for line in (self.pinned_keys or "").splitlines():
            kind, data = line.split()
            key = paramiko.PKey.from_type_string(kind, base64.b64decode(data))
            chain[0].client.get_host_keys().add(chain[0].host, key.get_name(), key)
            chain[0].client.set_missing_host_key_policy(_KnownOnly())
        return chain


class SshHost(Host):
    def __init__(
        self, machine: Machine, route: Route, gone: Callable[[], str | None] = lambda: None
    ) -> None:
        """Set up the host. `gone` returns why the machine no longer exists, if that is known."""
        super().__init__(machine)
        self.route = route
        self.gone = gone
        self.booting = False  # while booting, the host may not have the SSH key yet
        self.patience_s = RECONNECT_S
        self._chain: list[fabric.Connection] = []
        self._idle: list[Shell] = []
        self._lock = threading.Lock()  # Connection.open is not thread-safe
        # With up to four idle shells too, this stays within sshd's default MaxSessions of 10.
        self._sessions = threading.Semaphore(4)

    def _open(self, connection: fabric.Connection) -> None:
        try:
            connection.open()
        except paramiko.BadHostKeyException as error:
            raise RefusedError(
                f"The host key of {error.hostname} is not the expected one, so the connection "
                f"was refused. It offered {error.key.fingerprint}."
            ) from None
        except paramiko.SSHException as error:
            no_key = "authentication methods" in str(error)  # paramiko has no class for that
            denied = no_key or isinstance(error, paramiko.AuthenticationException)
            if denied and not self.booting:
                who = f"{connection.user}@{connection.host}"
                raise RefusedError(f"{who} refused our SSH key: {error}") from None
            raise
        connection.transport.set_keepalive(20)
        if isinstance(connection.transport.sock, socket.socket):
            connection.transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _transport(self) -> paramiko.Transport:
        """Return the SSH transport, reconnecting if it or a jump host's connection has dropped."""
        with self._lock:
            if not (self._chain and all(connection.is_connected for connection in self._chain)):
                self.close()
                self._chain = self.route.build()
                for connection in reversed(self._chain):
                    self._open(connection)
            return self._chain[0].transport

    def close(self) -> None:
        for connection in self._chain:
            with suppress(*_NETWORK_FAULTS):
                connection.client.close()

    def _attempt(self, script: str, stdin: bytes, timeout_s: float) -> Output:
        transport = self._transport()
        watchdog = threading.Timer(timeout_s, transport.close)  # a dead peer never replies
        watchdog.daemon = True
        watchdog.start()
        try:
            with self._sessions:
                if len(stdin) > MOST_INLINE_BYTES:
                    return stream(transport, script, stdin)
                with self._lock:
                    self._idle = [
                        shell for shell in self._idle if shell.channel.get_transport() is transport
                    ]
                    idle = self._idle.pop() if self._idle else None
                shell = idle or Shell(transport)
                output = shell.run(script, stdin)
                with self._lock:
                    self._idle.append(shell)
                return output
        except _NETWORK_FAULTS:
            transport.close()
            raise
        finally:
            watchdog.cancel()

    def execute(self, script: str, stdin: bytes, timeout_s: float) -> Output:
        fault: Exception | None = None
        first_fault = None
        for _ in polls(float("inf"), 2):
            try:
                return self._attempt(script, stdin, timeout_s)
            except _NETWORK_FAULTS as error:
                fault, first_fault = error, first_fault or time.monotonic()
            why = self.gone()
            if why or time.monotonic() - first_fault >= self.patience_s:
                break
        self.patience_s = 0  # after one timeout, later calls fail immediately
        raise HostError(f"Cannot reach {self.name}: {why or fault}")
