"""Splits a log into runs of the perf tools, and detects failures, since the tools still exit 0."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kafkabench.store.records import RoleName
from kafkabench.tool_output import rdkafka
from kafkabench.tool_output.commands import Commands
from kafkabench.tool_output.consumer import ConsumerParser, EndToEndParser
from kafkabench.tool_output.log_errors import LogErrors, counted_errors
from kafkabench.tool_output.producer import ProducerParser
from kafkabench.tool_output.tool_run import ToolRun

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STREAM = re.compile(r"[\w.-]+ +\| |\[pod/[^\]]+\] ")  # docker compose's and kubectl's prefixes
_LONGEST_LINE = 2000


class _Stream:
    """Parses the lines of one source, such as one container.

    An error or warning belongs to the next run that ends or, if there is none, to the last run.
    """

    def __init__(self) -> None:
        self.ended: list[ToolRun] = []
        self.judged: list[ToolRun] = []  # later lines may still add to the last of these
        self.by_role = {
            "producer": ProducerParser(self.ended),
            "consumer": ConsumerParser(self.ended),
        }
        others = EndToEndParser(self.ended), rdkafka.RdkafkaParser(self.ended)
        self.tools = [*self.by_role.values(), *others]
        self.commands = Commands()
        self.log_errors = LogErrors()

    def read(self, line: str) -> None:
        if role := self.commands.begun_by(line):
            self.by_role[role].end()  # the previous run was stopped, so do not merge it
            self._judge()
        if self.commands.read(line):
            return
        for tool in self.tools:
            if tool.read(line):
                self.log_errors.may_be_traced = False
                self._judge()
                if '"' in line:  # a wrapper's JSON, which quotes the summary
                    self._count_errors(line)
                return
        self.log_errors.read(line)
        self._count_errors(line)

    def _count_errors(self, line: str) -> None:
        """Attribute an error count to the current or last run, since it follows the errors."""
        if error := counted_errors(line):
            running = [tool.run for tool in self.tools if tool.run]
            for run in running or self.judged[-1:]:
                run.error = run.error or error

    def _judge(self) -> None:
        if not self.ended:
            return
        for run in self.ended:
            self.log_errors.attach_to(run)
            if run.tool not in (None, rdkafka.NAME):
                run.command = self.commands.of(run)
        self.judged += self.ended
        self.ended.clear()
        # While a tool is still running, the errors may be its own, so they are kept.
        if not any(tool.run and tool.run.windows for tool in self.by_role.values()):
            self.log_errors.clear()

    def settled(self) -> Iterator[ToolRun]:
        """Yield the runs that later lines cannot change."""
        while len(self.judged) > 1:
            yield self.judged.pop(0)

    def close(self) -> list[ToolRun]:
        for tool in self.tools:
            tool.end()
        error = self.log_errors.error or ""
        if not self.ended and self.judged:
            self.log_errors.attach_to(self.judged[-1])
        elif not self.ended and "kafka" in error:  # the tool failed before any output
            self.ended.append(ToolRun("consumer" if "consumer" in error.lower() else "producer"))
        self._judge()
        return self.judged


def plain(whole: str) -> str:
    """Return a line without ANSI colour codes, and with no-break spaces made ordinary."""
    line = whole[:_LONGEST_LINE]
    return (_COLOUR.sub("", line) if "\x1b" in line else line).replace("\u00a0", " ")


def read_runs(lines: Iterable[str]) -> Iterator[ToolRun]:
    """Yield each run in a log, which is streamed and may also contain unrelated lines."""
    streams: dict[str, _Stream] = defaultdict(_Stream)
    for line in map(plain, lines):
        prefix = _STREAM.match(line)
        name = prefix[0] if prefix and not prefix[0][0].isdigit() else ""
        stream = streams[name]
        stream.read(line[len(name) :])
        yield from stream.settled()
    for stream in streams.values():
        yield from stream.close()


def read_one(role: RoleName, stdout: str, stderr: str) -> ToolRun:
    """Return the run of one process that is known to be this tool, even if it printed nothing."""
    stream = _Stream()
    whole_lines = stdout.split("\n")[:-1]  # a last line with no newline is truncated
    for line in [*stderr.splitlines(), *whole_lines]:
        stream.read(line[:_LONGEST_LINE])
    nothing = ToolRun(role)
    stream.log_errors.attach_to(nothing)
    return [nothing, *(run for run in stream.close() if run.role == role)][-1]
