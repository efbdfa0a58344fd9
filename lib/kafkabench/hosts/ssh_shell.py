"""Runs scripts over an SSH connection, in shells that are kept open.

A new session starts the user's login shell, which can use a large part of a CPU second on a
measured machine, and a trial makes many small calls. fabric's run() is also unsuitable because it
decodes all output as text.
"""

import base64
import secrets
from collections.abc import Callable
from contextlib import suppress
from shlex import quote

import paramiko

from kafkabench.hosts.host import Output

MOST_INLINE_BYTES = 2**18
OPEN_TIMEOUT_S = 15


def _until(receive: Callable[[int], bytes], mark: bytes) -> bytes:
    data = bytearray()
    while not data.endswith(mark):
        more = receive(2**16)
        if not more:
            raise EOFError("the connection was lost")
        data += more
    return bytes(data[: -len(mark)])


class Shell:
    def __init__(self, transport: paramiko.Transport) -> None:
        self.channel = transport.open_session(timeout=OPEN_TIMEOUT_S)
        self.channel.exec_command("exec sh")
        self.run("true", b"")  # discards whatever the login printed

    def run(self, script: str, stdin: bytes) -> Output:
        # printf is a shell builtin, so a secret in the input appears in no process list.
        feed = f"printf %s {base64.b64encode(stdin).decode()} | base64 -d" if stdin else "true"
        mark = secrets.token_hex(16)
        self.channel.sendall(
            f"{feed} | sh -c {quote(script)}; printf %03d{mark} $?; printf %s {mark} >&2\n".encode()
        )
        stdout = _until(self.channel.recv, mark.encode())
        return Output(
            int(stdout[-3:]), stdout[:-3], _until(self.channel.recv_stderr, mark.encode())
        )


def stream(transport: paramiko.Transport, script: str, stdin: bytes) -> Output:
    """Run a script with a large input in its own SSH session, and return its output."""
    with transport.open_session(timeout=OPEN_TIMEOUT_S) as channel:
        channel.exec_command(f"sh -c {quote(script)}")
        with suppress(OSError):  # the script may end without reading it
            # Send in chunks, since sendall copies the remaining data after each packet.
            for start in range(0, len(stdin), 2**16):
                channel.sendall(stdin[start : start + 2**16])
        channel.shutdown_write()
        stdout, stderr = channel.makefile("rb").read(), channel.makefile_stderr("rb").read()
        status = channel.recv_exit_status()
        if status == -1:
            raise EOFError("the connection was lost")
        return Output(status, stdout, stderr)
