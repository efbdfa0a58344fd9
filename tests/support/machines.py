"""Test hosts: real sshd on loopback, or in network namespaces that have no way out."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from helpers import wait_for

SSHD = shutil.which("sshd", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin")
needs_sshd = pytest.mark.skipif(not SSHD, reason="needs OpenSSH's sshd")
needs_root = pytest.mark.skipif(
    not SSHD or os.geteuid() != 0 or not shutil.which("ip"), reason="needs root and iproute2"
)
USER = getpass.getuser()
_PORTS = iter(secrets.SystemRandom().sample(range(10_000, 20_000), 1000))


def sh(*argv):
    return subprocess.run(list(map(str, argv)), check=True, capture_output=True, text=True).stdout


def free_port():
    """A port that neither an outgoing connection nor a local cluster takes before it is used."""
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("No port between 10000 and 20000 is free.")


def new_key(path):
    """Returns the public half."""
    from cryptography.hazmat.primitives import serialization as s
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(s.Encoding.PEM, s.PrivateFormat.OpenSSH, s.NoEncryption()))
    return key.public_key().public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH).decode()


class Sshd:
    def __init__(self, folder, address, port, authorized, within=()):
        folder.mkdir(parents=True)
        self.key = new_key(folder / "key")
        self.known = f"{address if port == 22 else f'[{address}]:{port}'} {self.key}\n"
        (folder / "authorized").write_text(authorized + "\n")
        settings = [
            f"ListenAddress {address}:{port}",
            f'HostKey "{folder}/key"',
            "PidFile none",
            "StrictModes no",
        ]
        settings += [
            f'AuthorizedKeysFile "{folder}/authorized"',
            "PasswordAuthentication no",
            "PermitUserRC no",
            f'SetEnv "HOME={folder}"',  # away from the user's own start-up files
        ]
        (folder / "config").write_text("\n".join(settings) + "\n")
        if os.geteuid() == 0:
            for needed in ("/run/sshd", "/var/empty"):
                Path(needed).mkdir(mode=0o755, exist_ok=True)
        log = folder / "log"
        self.process = psutil.Popen(
            [*within, SSHD, "-D", "-f", folder / "config", "-E", log], stdin=subprocess.DEVNULL
        )
        wait_for(
            lambda: (
                self.process.poll() is not None or (log.exists() and "listening" in log.read_text())
            ),
            20,
        )
        assert self.process.poll() is None, log.read_text()

    def cut(self):
        """End every connection, as a network fault would.

        Returns how many processes served them.
        """
        sessions = [
            child
            for child in self.process.children(recursive=True)
            if child.name().startswith("sshd")
        ]
        for session in sessions:
            with suppress(psutil.Error):
                session.kill()
        return len(sessions)

    def close(self):
        self.cut()
        self.process.kill()
        self.process.wait()


class Network:
    """A hub namespace with a bridge at 10.99.0.1, and a namespace for each host on it."""

    def __init__(self, folder, name=None):
        self.folder, self.name = Path(folder), name or f"kb{secrets.token_hex(3)}"
        self.servers, self.made = [], []
        if not name:
            self.namespace("hub")
            self.ip(
                "hub",
                "link add bridge0 type bridge",
                "address add 10.99.0.1/24 dev bridge0",
                "link set bridge0 up",
            )

    def within(self, name):
        return ["ip", "netns", "exec", f"{self.name}-{name}"]

    def ip(self, name, *commands):
        for command in commands:
            sh("ip", "-n", f"{self.name}-{name}", *command.split())

    def namespace(self, name):
        sh("ip", "netns", "add", f"{self.name}-{name}")
        self.made.append(f"{self.name}-{name}")
        self.ip(name, "link set lo up")

    def link(self, name, address):
        """Returns the name of the hub's end."""
        end = f"v{secrets.token_hex(3)}"
        self.namespace(name)
        self.ip(name, f"link add eth0 type veth peer name {end} netns {self.name}-hub")
        self.ip(name, f"address add {address}/24 dev eth0", "link set eth0 up")
        self.ip("hub", f"link set {end} up")
        return end

    def serve(self, name, address, authorized):
        self.servers.append(Sshd(self.folder / name, address, 22, authorized, self.within(name)))
        return self.servers[-1]

    def host(self, address, authorized):
        self.ip("hub", f"link set {self.link(address, address)} master bridge0")
        return self.serve(address, address, authorized)

    def close(self):
        for server in self.servers:
            server.close()
        for name in self.made:
            for pid in sh(
                "ip", "netns", "pids", name
            ).split():  # only what this test started can be in there
                with suppress(OSError):
                    os.kill(int(pid), 9)
            sh("ip", "netns", "delete", name)
