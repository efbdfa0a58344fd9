"""kafkabench's own Java programs: compiled once, kept running on a load host, and asked through files."""

import secrets
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import javaproperties

from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.logs import log_config, telling_lines
from kafkabench.cluster.supply import Kafka, cached, program
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.study.model import fingerprint

_JAVA = Path(__file__).with_name("java")


class HelperError(KafkabenchError):
    """A helper could not do what it was asked."""


def compiled(part: str, libraries: Sequence[Path]) -> Path:
    """The classes of java/PART, for Java 11 and later."""
    sources = sorted([*_JAVA.glob("common/*.java"), *_JAVA.glob(f"{part}/*.java")])

    def build(into: Path) -> None:
        class_path = ":".join(f"{folder}/*" for folder in libraries)
        # "path" warns about jars that Kafka's own manifests name and leave out.
        options = ["--release", "11", "-proc:none", "-Xlint:all,-path", "-Werror", "-cp", class_path, "-d", str(into)]
        done = subprocess.run([program("javac"), *options, *sources], capture_output=True, text=True)
        if done.returncode:
            raise KafkabenchError(f"Could not compile the {part} helper:\n{done.stderr[-1500:]}")

    return cached(f"{part}-{fingerprint([[s.read_text() for s in sources], list(map(str, libraries))])}", build)


class Helper:
    def __init__(self, cluster: Deployment, host: Host, name: str) -> None:
        self.cluster = cluster
        self.host = host
        self.name = name

    def running(self) -> bool:
        return self.host.states([self.name])[self.name].running

    def start(self, kafka: Kafka, folders: Sequence[Path], *arguments: str) -> None:
        class_path = [f"{self.host.stage(kafka.jars)}/*"]
        class_path += [
            path for folder in folders for there in [self.host.stage(folder)] for path in (there, f"{there}/*")
        ]
        log_option, log_text = log_config(kafka.number, server=False)
        java = self.cluster.software(self.host, "load").java
        self.host.forget([self.name])
        self.host.put({f"processes/{self.name}/log.properties": log_text})
        self.host.spawn(self.name, self.cluster.java(java, ":".join(class_path), log_option, *arguments))

    def send(self, request: Mapping[str, object]) -> str:
        """Leave a request, and return the ticket for its reply."""
        ticket = f"processes/{self.name}/{secrets.token_hex(6)}"
        self.host.put({f"{ticket}.draft": properties_text(request)})
        draft = self.host.quoted(f"{ticket}.draft")
        self.host.run(f"[ ! -e {draft} ] || mv {draft} {self.host.quoted(f'{ticket}.request')}")
        return ticket

    def reply(self, ticket: str) -> dict[str, str] | None:
        if not (text := self.host.get(f"{ticket}.reply")):
            return None
        self.host.run(f"rm -f {self.host.quoted(f'{ticket}.reply')}")
        reply = javaproperties.loads(text)
        if "error" in reply:
            raise HelperError(reply["error"])
        return reply

    def require_running(self) -> None:
        if not self.running():
            log = self.host.get(f"processes/{self.name}/stderr").decode(errors="replace")
            raise HelperError(f"the {self.name} helper on {self.host.name} stopped:\n{telling_lines(log, most=3)}")

    def ask(self, request: Mapping[str, object], watch: Callable[[], None], timeout_s: float = 300) -> dict[str, str]:
        """`watch` is called while a reply is slow, and raises if waiting has become pointless."""
        ticket, watched = self.send(request), 0.0
        for waited in self.cluster.polls(timeout_s, 0.08):
            if (reply := self.reply(ticket)) is not None:
                return reply
            if waited > watched + 1:
                watched = waited
                self.require_running()
                watch()
        raise HelperError(f"the {self.name} helper on {self.host.name} gave no answer in {timeout_s:.0f} s")
