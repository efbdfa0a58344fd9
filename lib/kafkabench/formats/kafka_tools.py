"""The output of Kafka's perf tools and of rdkafka_performance, which exit 0 whether or not they worked."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kafkabench.formats.rdkafka import RdkafkaTable
from kafkabench.formats.tool_run import ToolRun
from kafkabench.store.records import Client, Latency, RoleName

# The tools print in the JVM's locale.
_N = r"(-?\d{1,20}(?:[.,]\d+)?|NaN|Infinity|∞|\?|\ufffd)"
_WHOLE = r"(\d{1,18})"
_PRODUCER = re.compile(
    rf"(?<![\d.]){_WHOLE} (steady state )?records sent, {_N} records/sec \({_N} MB/sec\), {_N} ms avg latency, "
    rf"{_N} (?:ms )?max latency(?:, {_N} ms 50th, {_N} ms 95th, {_N} ms 99th, {_N} ms 99\.9th|(?!,))"
)
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}"
# Old versions put a fetch size before these columns. Those after them are not read: before 2.8 they are nonsense.
_CONSUMED = rf"(?:\d+, ){{0,2}}\d+[.,]\d+, {_N}, {_WHOLE}, (\d+[.,]\d{{4}}|NaN|Infinity)"
_CONSUMER = re.compile(rf"{_TIME}, ({_TIME}, )?{_CONSUMED}")
_CONSUMER_HEADER = re.compile(r"time, (?:end\.time|threadId|fetch\.size), ")
_TIMED_OUT = "Exiting before consuming the expected number"
_END_TO_END_START = re.compile(r"(?:^|\s)0\t\d+[.,]\d+\s*$")
_END_TO_END_MEAN = re.compile(rf"Avg latency: {_N} ms")
_END_TO_END = re.compile(rf"Percentiles: 50th = {_N}, 99th = {_N}, 99\.9th = {_N}")
_ERROR = re.compile(r"\b(?:ERROR|FATAL)\b|Exception in thread|\w\.[A-Z]\w*(?:Exception|Error)\b|^Error:")
_WARNING = re.compile(r"\bWARN\b")
# A warning's own stack trace. Kafka's exceptions are not that: the tools print one for each send that failed.
_TRACE = re.compile(r"(?:Caused by: )?javax?\.[\w.]+(?:Exception|Error)\b|\s+(?:at |\.\.\.)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STREAM = re.compile(r"[\w.-]+ +\| |\[pod/[^\]]+\] ")  # docker compose's and kubectl's prefixes
_LONGEST_LINE = 2000


def number(text: str) -> float | None:
    """None for what cannot be a rate or a time."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None


class _Stream:
    """One source's lines. A complaint belongs to the run that ends next, or failing that to the last."""

    def __init__(self) -> None:
        self.open: dict[str, ToolRun] = {}
        self.last: ToolRun | None = None
        self.error: str | None = None
        self.warning: str | None = None
        self.in_warning = False
        self.consumed = 0
        self.mean_ms: float | None = None
        self.rdkafka = RdkafkaTable()

    def _producer(self, match: re.Match[str]) -> ToolRun | None:
        if match[2]:  # a second summary of the same run
            return None
        run = self.open.get("producer") or self.open.setdefault("producer", ToolRun("producer"))
        records, rate, mean, most = int(match[1]), number(match[3]), number(match[5]), number(match[6])
        if match[7] is None:
            if rate:  # progress lines have no time of their own, but a count and its rate give their length
                run.add_window(records, records / rate, mean, most)
            return None
        p50, p95, p99, p999 = map(number, match.groups()[6:])
        latency = Latency(mean_ms=mean, max_ms=most, p50_ms=p50, p95_ms=p95, p99_ms=p99, p999_ms=p999)
        run.totals = Client(name="", records=records, records_per_s=rate, mib_per_s=number(match[4]), latency=latency)
        if sum(window.records for window in run.windows) > records:  # other runs' lines are mixed in
            run.windows = []
        return self.open.pop("producer")

    def _consumer(self, match: re.Match[str]) -> ToolRun | None:
        run = self.open.setdefault("consumer", ToolRun("consumer"))
        records, rate = int(match[3]), number(match[4])
        if match[1]:
            run.totals = Client(name="", records=records, records_per_s=rate, mib_per_s=number(match[2]))
            return self.open.pop("consumer")
        added = records - (self.consumed if run.windows else 0)
        if rate and added > 0:
            run.add_window(added, added / rate)
        self.consumed = records
        return None

    def _reopen(self, tool: str, run: ToolRun) -> ToolRun | None:
        """A new run of a tool ends one that never printed its summary."""
        earlier, self.open[tool] = self.open.get(tool), run
        return earlier

    def _ended_by(self, line: str) -> ToolRun | None:
        in_warning, self.in_warning = self.in_warning, False
        if "records sent" in line and (match := _PRODUCER.search(line)):
            return self._producer(match)
        if match := _CONSUMER.search(line):
            return self._consumer(match)
        if _CONSUMER_HEADER.search(line):
            return self._reopen("consumer", ToolRun("consumer"))
        if _END_TO_END_START.search(line):
            return self._reopen("end to end", ToolRun("consumer", latency_kind="end to end"))
        if match := _END_TO_END.search(line):
            self.open.pop("end to end", None)
            p50, p99, p999 = map(number, match.groups())
            latency = Latency(mean_ms=self.mean_ms, p50_ms=p50, p99_ms=p99, p999_ms=p999)
            return ToolRun("consumer", Client(name="", latency=latency), latency_kind="end to end")
        if match := _END_TO_END_MEAN.search(line):
            self.mean_ms = number(match[1])
        elif _TIMED_OUT in line:
            run = self.open.get("consumer")
            if run is None and self.last and self.last.role == "consumer":
                run = self.last
            (run or self.open.setdefault("consumer", ToolRun("consumer"))).error = "it timed out before the last record"
        elif _WARNING.search(line):
            self.warning = self.warning or f"it warned: {line.partition('WARN')[2].strip()[:200]}"
            self.in_warning = True
        elif _ERROR.search(line) and not (in_warning and _TRACE.match(line)):
            self.error = self.error or f"it reported {line.strip()[:200]}"
        elif in_warning and _TRACE.match(line):
            self.in_warning = True
        else:
            return self.rdkafka.read(line)
        return None

    def _blame(self, run: ToolRun) -> ToolRun:
        run.error, run.warning = run.error or self.error, run.warning or self.warning
        return run

    def read(self, line: str) -> ToolRun | None:
        """A run that nothing further can change."""
        if (ended := self._ended_by(line)) is None:
            return None
        settled, self.last = self.last, self._blame(ended)
        if not any(run.windows for run in self.open.values()):  # else it may be about a tool that is still running
            self.error = self.warning = None
        return settled

    def close(self) -> Iterator[ToolRun]:
        unfinished = [*self.open.values(), *filter(None, [self.rdkafka.close()])]
        if self.last:
            yield self.last if unfinished else self._blame(self.last)
        elif not unfinished and "kafka" in (self.error or ""):  # it failed before it printed anything of its own
            unfinished = [ToolRun("consumer" if "consumer" in (self.error or "").lower() else "producer")]
        yield from map(self._blame, unfinished)


def read_runs(lines: Iterable[str]) -> Iterator[ToolRun]:
    """Each run in a log, which is read as it comes and may hold anything else too."""
    streams: dict[str, _Stream] = defaultdict(_Stream)
    for whole in lines:
        line = _COLOUR.sub("", whole[:_LONGEST_LINE]) if "\x1b" in whole else whole[:_LONGEST_LINE]
        line = line.replace("\u00a0", " ")  # pasted from a web page
        prefix = _STREAM.match(line)
        name = prefix[0] if prefix and not prefix[0][0].isdigit() else ""
        if run := streams[name].read(line[len(name) :]):
            yield run
    for stream in streams.values():
        yield from stream.close()


def read_one(role: RoleName, stdout: str, stderr: str) -> ToolRun:
    """The output of one process that is known to be this tool, even if it printed nothing."""
    stream = _Stream()
    for line in [*stderr.splitlines(), *stdout.split("\n")[:-1]]:  # a last line with no end was cut short
        stream.read(line[:_LONGEST_LINE])
    found = [run for run in stream.close() if run.role == role]
    return found[-1] if found else ToolRun(role, error=stream.error, warning=stream.warning)
