"""Parses the perf tools' command lines where they were pasted together with the output."""

import re
from itertools import pairwise, takewhile

from kafkabench.store.records import RoleName
from kafkabench.study.kafka_settings import known
from kafkabench.tool_output.tool_run import Command, ToolRun

_PROGRAM = re.compile(
    r"(producer|consumer)(?:-perf-test(?:\.sh|\.bat)?|Performance)['\"]?\s+(?=--|[\\^`])",
    re.IGNORECASE,
)
_CONTINUED = re.compile(r"[\\^`]\s*$")
_LONGEST = 20_000
_COUNTS = ("--num-records", "--messages")
_FLAGS = {
    "--record-size": "record_bytes",
    "--payload-file": "payload",
    "--producer.config": "config",
    "--consumer.config": "config",
    "--command-config": "config",
    "--transaction-duration-ms": "transaction_ms",
    "--fetch-size": "max.partition.fetch.bytes",
    "--socket-buffer-size": "receive.buffer.bytes",
    "--threads": "threads",
}
# Connection and identity settings do not affect the load, and some of them are secret.
_NO_SETTING = re.compile(r"bootstrap\.|sasl\.|ssl\.|.*\.id$")


def _whole(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) and int(text) else None


def _parsed(role: RoleName, arguments: str) -> Command:
    words = [word.strip("'\"") for word in re.sub(r"(--[\w.-]+)=", r"\1 ", arguments).split()]
    words = list(takewhile(lambda word: word[:1] not in ("|", ";", "&", "#"), words))
    values = dict(pairwise(words))
    settings = {name: values[flag] for flag, name in _FLAGS.items() if flag in values}
    for name, equals, value in (word.partition("=") for word in words):
        if equals and name in known(role) and not _NO_SETTING.match(name):
            settings[name] = "all" if (name, value) == ("acks", "-1") else value
    records = next((values[flag] for flag in _COUNTS if flag in values), "")
    offered = re.sub(r"\.0*$", "", values.get("--throughput", ""))
    typed = {name: value for name, value in settings.items() if "$" not in value}
    return Command(role, _whole(records), _whole(offered), typed)


def _could_have_made(command: Command, run: ToolRun) -> bool:
    totals = run.totals
    if totals is None or command.records not in (None, totals.records):
        return False
    if command.offered_per_s and (totals.records_per_s or 0) > 1.1 * command.offered_per_s:
        return False
    size = _whole(command.settings.get("record_bytes", ""))
    low, high = run.record_bytes or (0, float("inf"))
    return size is None or low - 1 <= size <= high + 1


class Commands:
    """Matches each tool run to the command that started it.

    Consecutive commands are matched in order, as in a script. One command may start several runs,
    as in a loop.
    """

    def __init__(self) -> None:
        self.waiting: list[Command] = []
        self.used: dict[RoleName, Command] = {}
        self.unfinished: tuple[RoleName, str] | None = None
        self.together = False

    def begun_by(self, line: str) -> RoleName | None:
        """Return the role of the tool whose command begins on this line, if any."""
        match = _PROGRAM.search(line) if "erf" in line else None
        return match and ("producer" if match[1].lower() == "producer" else "consumer")

    def read(self, line: str) -> bool:
        """Read a line, and return whether it is part of a command."""
        if self.unfinished:
            (role, arguments), self.unfinished = self.unfinished, None
            arguments += " " + line.strip().removeprefix("> ")
        elif begun := self.begun_by(line):
            role, arguments = begun, _PROGRAM.split(line, maxsplit=1)[-1]
        else:
            self.together = self.together and not line.strip()
            return False
        if _CONTINUED.search(arguments) and len(arguments) < _LONGEST:
            self.unfinished = role, _CONTINUED.sub("", arguments)
            return True
        kept = [each for each in self.waiting[-100:] if self.together or each.role != role]
        self.waiting, self.together = [*kept, _parsed(role, arguments)], True
        return True

    def of(self, run: ToolRun) -> Command | None:
        waiting = [each for each in self.waiting if each.role == run.role]
        if waiting:
            command = next((each for each in waiting if _could_have_made(each, run)), waiting[0])
            self.waiting.remove(command)
            self.used[run.role] = command
            return command
        again = self.used.get(run.role)
        return again if again and _could_have_made(again, run) else None
