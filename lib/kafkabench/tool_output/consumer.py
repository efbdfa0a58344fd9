"""Parses kafka-consumer-perf-test, kafka-share-consumer-perf-test and kafka-e2e-latency output."""

import re
from contextlib import suppress
from datetime import datetime

from kafkabench.store.records import Client, Latency
from kafkabench.study.values import MIB
from kafkabench.tool_output.parser import FIGURE, WHOLE, ToolParser, number
from kafkabench.tool_output.tool_run import ToolRun

NAME, SHARE_NAME = "consumer-perf-test", "share-consumer-perf-test"
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d:\d{3}"
_REAL = r"-?\d{1,20}[.,]\d{4}|NaN|-?Infinity"
# Old versions put a fetch size before the first of these, and detailed rows a thread.
_BYTES = rf"(?:\d+, ){{0,2}}(?P<mib>\d{{1,20}}[.,]\d+), (?P<mib_per_s>{FIGURE})"
_COUNT, _RATE = rf"(?P<records>{WHOLE})", rf"(?P<rate>{_REAL})"
_JOIN = rf", (?P<join_ms>-?\d{{1,18}}), (?P<fetch_ms>-?\d{{1,18}}), (?:{_REAL}), (?:{_REAL})"
_ROW = re.compile(rf"(?P<time>{_TIME}), (?P<end>{_TIME}, )?{_BYTES}, {_COUNT}, {_RATE}(?:{_JOIN})?")
_SHARE_ROW = re.compile(rf"{_TIME}, {_TIME}, {_BYTES}, {_RATE}, {_COUNT}, \d")
_HEADER = re.compile(r"time, (?:end\.time|threadId|fetch\.size), ")
_TIMED_OUT = "Exiting before consuming the expected number"
_ROUNDING_MIB = 0.00005


def _join_s(row: re.Match[str]) -> float:
    """Return the time taken to join the group. Before Kafka 2.8, these columns are invalid."""
    join_ms, fetch_ms = (int(row[name] or 0) for name in ("join_ms", "fetch_ms"))
    return join_ms / 1000 if join_ms > 0 and fetch_ms >= 0 else 0


def _seconds_between(earlier: str, later: str) -> float:
    with suppress(ValueError):
        start, end = (
            datetime.strptime(f"{t}Z", "%Y-%m-%d %H:%M:%S:%f%z") for t in (earlier, later)
        )
        return (end - start).total_seconds()
    return 0


def _note_size(run: ToolRun, row: re.Match[str]) -> None:
    mib, records = number(row["mib"]) or 0, int(row["records"])
    if records:
        low, high = mib - _ROUNDING_MIB, mib + _ROUNDING_MIB
        run.record_bytes = low * MIB / records, high * MIB / records


class ConsumerParser(ToolParser):
    last: ToolRun | None = None  # some versions report a timeout after the summary
    has_join_columns = False
    earlier_row: re.Match[str] | None = None

    def read(self, line: str) -> bool:
        if "hare consumer" in line and _SHARE_ROW.search(line):
            pass  # one member's part of a total that follows
        elif row := _ROW.search(line):
            self._row(row)
        elif row := _SHARE_ROW.search(line):
            self._running().tool = SHARE_NAME
            self._summary(row)
        elif _HEADER.search(line):
            self.end()
            self._running()
            self.has_join_columns = "rebalance.time.ms" in line
        elif _TIMED_OUT in line:
            run = self.run or self.last or self._running()
            run.error = "it timed out before the last record"
        else:
            return False
        return True

    def _running(self) -> ToolRun:
        if self.run is None:
            self.run, self.earlier_row = ToolRun("consumer", tool=NAME), None
        return self.run

    def _row(self, row: re.Match[str]) -> None:
        run = self._running()
        if self.has_join_columns and row["join_ms"] is None:
            return  # the row is truncated
        run.join_s += _join_s(row)
        if row["end"]:
            self._summary(row)
        else:
            self._progress(run, row)

    def _summary(self, row: re.Match[str]) -> None:
        if self.is_echo(row[0]):
            return
        run = self.last = self._running()
        run.totals = Client(
            name="",
            records=int(row["records"]),
            records_per_s=number(row["rate"]),
            mib_per_s=number(row["mib_per_s"]),
        )
        _note_size(run, row)
        self.end()

    def _progress(self, run: ToolRun, row: re.Match[str]) -> None:
        """Add a --show-detailed-stats row, which has a cumulative count and an interval rate."""
        earlier, self.earlier_row = self.earlier_row, row
        added = int(row["records"]) - (int(earlier["records"]) if earlier else 0)
        rate = number(row["rate"])
        if not (rate and added):
            return
        seconds = added / rate
        if added > 0:
            run.add_window(added, seconds)
            _note_size(run, row)
        gap_s = _seconds_between(earlier["time"], row["time"]) if earlier else seconds
        if abs(seconds - gap_s) > 0.02 + 0.02 * gap_s:
            run.error = "its rows do not add up: several consumers are mixed, or rows are missing"


_FIRST_SAMPLE = re.compile(r"(?:^|\s)0\t\d+[.,]\d+\s*$")
_MEAN = re.compile(rf"Avg latency: {FIGURE} ms")
_PERCENTILES = re.compile(rf"Percentiles: 50th = {FIGURE}, 99th = {FIGURE}, 99\.9th = {FIGURE}")


class EndToEndParser(ToolParser):
    mean_ms: float | None = None

    def read(self, line: str) -> bool:
        if _FIRST_SAMPLE.search(line):
            self.end()
            self.run = ToolRun("consumer", latency_kind="end to end")
        elif match := _MEAN.search(line):
            self.mean_ms = number(match[1])
        elif match := _PERCENTILES.search(line):
            p50, p99, p999 = map(number, match.groups())
            if not line[match.end() :]:  # the last number may be truncated
                p999 = None
            latency = Latency(mean_ms=self.mean_ms, p50_ms=p50, p99_ms=p99, p999_ms=p999)
            totals, self.mean_ms = Client(name="", latency=latency), None
            self.run = ToolRun("consumer", totals, latency_kind="end to end")
            self.end()
        else:
            return False
        return True
