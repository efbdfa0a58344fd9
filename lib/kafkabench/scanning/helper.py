"""The JVM that talks to the brokers and rebuilds batches, as a child of this process."""

import json
import select
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.cluster.java_compiler import compiled
from kafkabench.cluster.logs import error_lines
from kafkabench.errors import KafkabenchError
from kafkabench.store.masking import hidden_in
from kafkabench.study.candidates import DEFAULT_KAFKA

_JVM_OPTIONS = ["-Xmx192m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+DisplayVMOutputToStderr"]
_PATIENCE_S = 3


class RequestError(KafkabenchError):
    """A request failed. `kind` is the name of Java's exception."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(f"{kind}: {text}")
        self.kind, self.text = kind, text


class ScanHelper:
    """A running helper. No error that it raises contains one of `secrets`."""

    def __init__(self, jars: Sequence[Path] = (), secrets: Sequence[str] = ()) -> None:
        self._secrets = secrets
        kafka = fetch_kafka(DEFAULT_KAFKA).jars
        own = compiled("scan", sorted(Path(__file__).with_name("java").glob("*.java")), [kafka])
        class_path = ":".join([f"{kafka}/*", f"{own}/*", *(str(jar.absolute()) for jar in jars)])
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with the process)
        self._process = subprocess.Popen(
            [program("java"), *_JVM_OPTIONS, "-cp", class_path, "kafkabench.ScanHelper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._log.close()

    def value_of(self, outcome: Mapping[str, Any]) -> Any:
        """Return the value of a reply, or of a part of one. Raise a RequestError if it failed."""
        if "error" in outcome:
            text = hidden_in(outcome["error"].encode(), self._secrets).decode()
            raise RequestError(outcome["kind"], text)
        return outcome["value"]

    def ask(self, do: str, while_waiting: Callable[[], None] | None = None, **request: Any) -> Any:
        """Return the reply to a request. `while_waiting` may raise an error to end a long wait."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with suppress(BrokenPipeError):
            requests.write(json.dumps({"do": do, **request}).encode() + b"\n")
            requests.flush()
        while while_waiting and not select.select([replies], [], [], _PATIENCE_S)[0]:
            while_waiting()
        if line := replies.readline():
            return self.value_of(json.loads(line))
        self._log.seek(0)
        log = hidden_in(self._log.read(), self._secrets).decode(errors="replace")
        raise KafkabenchError(f"kafkabench's Java helper stopped:\n{error_lines(log, most=3)}")
