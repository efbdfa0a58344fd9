"""The `Host` class: files, processes and system facts of one machine, through shell scripts."""

import io
import math
import re
import shlex
import tarfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import Literal

from kafkabench.errors import HostError
from kafkabench.store.records import Facts, Machine
from kafkabench.study.model import fingerprint

MAX_LOG_BYTES = 16 * 2**20
_FACTS = r"""
( . /etc/os-release && echo "$PRETTY_NAME, $(uname -sr)" ) 2>/dev/null || uname -sr
uname -m
getconf _NPROCESSORS_ONLN
name=$(LC_ALL=C lscpu 2>/dev/null | sed -n 's/^Model name: *//p' | head -n 1)
echo "${name:-$(sysctl -n machdep.cpu.brand_string 2>/dev/null)}"
"""


@dataclass(frozen=True)
class Output:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


@dataclass(frozen=True)
class ProcessState:
    running: bool
    exit_status: int | None  # None while the process runs, or if it vanished
    output_bytes: int


@dataclass(frozen=True)
class Memory:
    total_bytes: int
    available_bytes: int


class Host(ABC):
    may_tune = True  # whether system settings may be changed
    may_install = False  # whether packages may be installed
    patience_s: float = 0  # how long to keep retrying a connection

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.name = machine.name
        self.folder = PurePosixPath(machine.folder)

    @abstractmethod
    def execute(self, script: str, stdin: bytes, timeout_s: float) -> Output:
        """Run a POSIX shell script. It must be idempotent: a dropped connection resends it."""

    def run(
        self,
        script: str,
        *,
        stdin: bytes = b"",
        root: bool = False,
        check: bool = True,
        timeout_s: float = 120,
    ) -> Output:
        """Run a script, optionally as root. With `check`, a nonzero status raises HostError."""
        output = self.execute(as_root(script) if root else script, stdin, timeout_s)
        if check and output.status:
            said = output.stderr.decode(errors="replace").strip() or output.text.strip()
            raise HostError(
                f"A command failed on {self.name}: {said[-600:] or script.strip()[:200]}"
            )
        return output

    def put(self, files: Mapping[str, str | bytes]) -> None:
        """Write files, by their paths within the working folder. Only their owner can read them."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for name, content in files.items():
                data = content.encode() if isinstance(content, str) else content
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(data), 0o600
                archive.addfile(entry, io.BytesIO(data))
        self.run(f"tar -xmf - -C {self.quoted()}", stdin=packed.getvalue())

    def get(self, path: str) -> bytes:
        """Return the contents of a file in the working folder, or no bytes if it is missing."""
        return self.run(f'f={self.quoted(path)}; [ ! -f "$f" ] || cat "$f"').stdout

    def get_log(self, path: str) -> bytes:
        """Return a log, or only its start and end if it is huge. A failing tool can flood it."""
        half = MAX_LOG_BYTES // 2
        script = f"""f={self.quoted(path)}; [ -f "$f" ] || exit 0
            if [ $(wc -c <"$f") -le {MAX_LOG_BYTES} ]; then cat "$f"
            else head -c {half} "$f"; printf '\\n[...]\\n'; tail -c {half} "$f"; fi"""
        return self.run(script).stdout

    def stage(self, source: Path) -> str:
        """Copy a local folder to this host, unless it is there already, and return its path."""
        target = f"staged/{fingerprint(str(source))}"
        there = self.quoted(target)
        if self.run(f"test -e {there}/.complete", check=False).status:
            packed = io.BytesIO()
            with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
                archive.add(source, ".")
            script = f"mkdir -p {there} && tar -xmof - -C {there} && touch {there}/.complete"
            self.run(script, stdin=packed.getvalue(), timeout_s=1800)
        return str(self.folder / target)

    def quoted(self, path: str = "") -> str:
        return quote(str(self.folder / path))

    def prepare(self) -> None:
        """Create the working folder."""
        self.run(
            f"umask 077 && mkdir -p {self.quoted('processes')} "
            f"{self.quoted('undo')} && command -v ps"
        )
        self.put({"control.sh": Path(__file__).with_name("control.sh").read_text()})

    def _control(self, *arguments: str) -> Output:
        return self.run(f"sh {self.quoted('control.sh')} {shlex.join(arguments)}")

    def define(self, commands: Mapping[str, Sequence[str]]) -> None:
        """Define processes to run in processes/NAME. Each command must name the working folder."""
        script = "echo $$ >pid\n[ -e ../../ended ] && exit 1\nexec {}\n"
        self.put(
            {
                f"processes/{name}/command": script.format(shlex.join(argv))
                for name, argv in commands.items()
            }
        )

    def start(self, names: Sequence[str]) -> None:
        """Start defined processes together. They outlive the connection and the caller."""
        self._control("start", *names)

    def spawn(self, name: str, argv: Sequence[str]) -> None:
        self.define({name: argv})
        self.start([name])

    def states(self, names: Sequence[str]) -> dict[str, ProcessState]:
        rows = (line.split() for line in self._control("status", *names).text.splitlines())
        return {
            name: ProcessState(
                state == "running", int(state) if state.isdecimal() else None, int(size)
            )
            for name, state, size in rows
        }

    def stop(self, names: Sequence[str]) -> None:
        self._control("stop", *names)

    def signal(self, name: Literal["TERM", "STOP", "CONT"], processes: Sequence[str]) -> None:
        """Send a signal, and do not wait."""
        self._control("signal", name, *processes)

    def start_again(self, names: Sequence[str]) -> None:
        self._control("reset", *names)
        self.start(names)

    def forget(self, names: Sequence[str]) -> None:
        """Stop processes and remove their folders, so that the names can be used again."""
        self.stop(names)
        self.run("rm -rf " + " ".join(self.quoted(f"processes/{name}") for name in names))

    def cpu_seconds(self, name: str) -> float | None:
        """Return an exited process's user and system time, from the shell's `times` output."""
        times = re.findall(r"(\d+)m([\d.,]+)s", self.get(f"processes/{name}/cpu").decode())[2:]
        return (
            sum(int(minutes) * 60 + float(seconds.replace(",", ".")) for minutes, seconds in times)
            or None
        )

    def undo_at_end(self, name: str, script: str) -> None:
        """Register a script that reverts a change. Scripts run in reverse order of their names."""
        self.put({f"undo/{name}": script + "\n"})

    def expire_in(self, seconds: float) -> None:
        """Set the expiry relative to the host's clock, which may differ from the local clock."""
        whole = math.ceil(seconds) + 1  # `date` rounds down, and a host must not end early
        self.run(f"sh {self.quoted('control.sh')} expire-at $(($(date +%s) + {whole}))")

    def end(self) -> None:
        """Stop every process and revert every change. Logs are kept until `remove`."""
        self.run(
            f"[ ! -e {self.quoted('control.sh')} ] || sh {self.quoted('control.sh')} end",
            timeout_s=600,
        )

    def reopen(self) -> None:
        """Let processes start again after `end`."""
        self.run(f"rm -f {self.quoted('ended')}")

    def remove(self) -> None:
        if not re.fullmatch(r"(kafkabench-)?c-[0-9a-f]{12}(-\d+)?", self.folder.name):
            raise HostError(
                f"{self.folder} on {self.name} is not a cluster's working folder, "
                "so it is left alone."
            )
        self.end()
        self.run(f"rm -rf {self.quoted()}")

    def facts(self) -> Facts:
        system, architecture, cores, cpu = self.run(_FACTS).text.split("\n")[:4]
        memory = self.memory().total_bytes
        return Facts(
            system=system,
            architecture=architecture,
            cores=int(cores),
            cpu=cpu or None,
            memory_bytes=memory,
        )

    def clock_ahead_s(self) -> float:
        """Return the host's clock offset, or 0 if it is within the round trip's uncertainty."""
        before = time.time()
        there = float(self.run("date +%s.%N").text)
        return max(there - time.time(), 0) + min(there - before, 0)

    def memory(self) -> Memory:
        kib = dict(re.findall(r"(\w+): +(\d+)", self.run("cat /proc/meminfo").text))
        return Memory(int(kib["MemTotal"]) * 1024, int(kib["MemAvailable"]) * 1024)

    def free_bytes(self, paths: Sequence[str]) -> list[int]:
        lines = self.run(f"LC_ALL=C df -Pk {shlex.join(paths)}").text.splitlines()[1:]
        return [int(re.findall(r"(\d+) +\d+% ", line)[0]) * 1024 for line in lines]

    def free_port(self, usual: int, taken: set[int]) -> int:
        """Return the usual port, or else the next higher port that is free."""
        sockets = self.run("cat /proc/net/tcp /proc/net/tcp6", check=False).text
        used = taken | {
            int(port, 16) for port in re.findall(r":([0-9A-F]{4}) [0-9A-F:]+ 0A ", sockets)
        }
        return next(port for port in range(usual, 65536) if port not in used)

    def default_java(self) -> str | None:
        return self.run("command -v java", check=False).text.strip() or None


def as_root(script: str) -> str:
    return (
        f'if [ "$(id -u)" = 0 ]; then sh -c {quote(script)}; else sudo -n sh -c {quote(script)}; fi'
    )
