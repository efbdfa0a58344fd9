"""Compiles and starts kafkabench's Java programs, and exchanges requests with them in files."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import javaproperties

from kafkabench.cluster.artifacts import Kafka
from kafkabench.cluster.client_access import extra_jars
from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.java_compiler import compiled
from kafkabench.cluster.logs import error_lines, log_config
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host

JAVA = Path(__file__).with_name("java")


class HelperError(KafkabenchError):
    """A request to a Java helper failed."""


class ThrottledError(HelperError):
    """The brokers throttled a request because of a quota."""


class Helper:
    def __init__(self, cluster: Deployment, host: Host, name: str) -> None:
        self.cluster = cluster
        self.host = host
        self.name = name

    def running(self) -> bool:
        return self.host.states([self.name])[self.name].running

    def start(
        self, parts: Sequence[Path], kafka: Kafka, libraries: Sequence[Path], *arguments: str
    ) -> None:
        """Compile these Java source folders, unless they are cached, and start the program."""
        sources = sorted(file for part in (JAVA / "common", *parts) for file in part.glob("*.java"))
        folders = [kafka.jars, *libraries, compiled(self.name, sources, [kafka.jars, *libraries])]
        staged = [self.host.stage(folder) for folder in (*folders, *extra_jars(self.cluster))]
        class_path = [f"{there}/*" for there in staged]
        log_option, log_text = log_config(kafka.number, server=False)
        self.host.forget([self.name])
        self.host.put({f"processes/{self.name}/log.properties": log_text})
        self.host.spawn(
            self.name, self.cluster.java(self.host, "load", class_path, log_option, *arguments)
        )

    def send(self, request: Mapping[str, object]) -> str:
        """Write a request file, and return the ticket that identifies its reply."""
        ticket = f"processes/{self.name}/{secrets.token_hex(6)}"
        self.host.put({f"{ticket}.draft": properties_text(request)})
        draft = self.host.quoted(f"{ticket}.draft")
        self.host.run(f"[ ! -e {draft} ] || mv {draft} {self.host.quoted(f'{ticket}.request')}")
        return ticket

    def reply(self, ticket: str) -> dict[str, str] | None:
        text = self.host.get(f"{ticket}.reply")
        if not text:
            return None
        self.host.run(f"rm -f {self.host.quoted(f'{ticket}.reply')}")
        reply = javaproperties.loads(text)
        for key, value in reply.items():
            if key.endswith(("error", "problem")):  # a number may equal a secret such as 1234
                reply[key] = self.cluster.without_secrets(value.encode()).decode()
        if "error" in reply:
            throttled = reply.get("kind") == "ThrottlingQuotaExceededException"
            raise (ThrottledError if throttled else HelperError)(reply["error"])
        return reply

    def log(self) -> str:
        return self._printed("stderr")

    def _printed(self, stream: str) -> str:
        printed = self.host.get_log(f"processes/{self.name}/{stream}")
        return self.cluster.without_secrets(printed).decode(errors="replace")

    def require_running(self) -> None:
        if not self.running():
            said = self._printed("stdout") + self.log()
            advice = "\nRaise load_generators.heap." if "OutOfMemoryError" in said else ""
            raise HelperError(
                f"the {self.name} JVM on {self.host.name} stopped:\n"
                f"{error_lines(said, most=3)}{advice}"
            )

    def ask(
        self, request: Mapping[str, object], watch: Callable[[], None], timeout_s: float = 300
    ) -> dict[str, str]:
        """Send a request, and return its reply.

        `watch` is called about once a second while waiting, and may raise to end the wait.
        """
        ticket, watched = self.send(request), 0.0
        for waited in self.cluster.polls(timeout_s, 0.025):
            reply = self.reply(ticket)
            if reply is not None:
                return reply
            if waited > watched + 1:
                watched = waited
                self.require_running()
                watch()
        raise HelperError(
            f"the {self.name} helper on {self.host.name} gave no answer in {timeout_s:.0f} s"
        )
