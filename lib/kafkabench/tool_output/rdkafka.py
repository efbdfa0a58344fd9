"""Parses the output of rdkafka_performance, as text or (with -u) as a table.

The tool's counts are cumulative, and its MB is 10^6 bytes.
"""

import math
import re
from typing import NamedTuple

from kafkabench.store.records import Client, RoleName
from kafkabench.study.values import MIB
from kafkabench.tool_output.parser import WHOLE, ToolParser
from kafkabench.tool_output.tool_run import ToolRun

NAME = "rdkafka_performance"
_ANNOUNCED = re.compile(rf"% Sending (?:{WHOLE} )?messages")
_HEADER = re.compile(r"\|\s*elapsed\s*\|\s*msgs\s*\|\s*bytes\s*\|.*")
_ROW = re.compile(r"(?:\|\s*-?\d{1,18}(?:[.,]\d+)?\s*){5,}$")
_PRODUCED = re.compile(
    rf"% {WHOLE} messages produced \({WHOLE} bytes\), {WHOLE} delivered "
    rf"\((?:offset -?\d+, )?{WHOLE} failed\) in {WHOLE}ms: .* (\w+) compression"
)
_CONSUMED = re.compile(rf"% {WHOLE} messages \({WHOLE} bytes\) consumed in {WHOLE}ms: .*MB/s\)")


class Counts(NamedTuple):
    """One line's counts. A full queue is only back-pressure, and is not among the errors."""

    role: RoleName
    elapsed_ms: int = 0
    begun: int = 0
    done: int = 0
    bytes: int = 0
    errors: int = 0


class RdkafkaParser(ToolParser):
    def __init__(self, ended: list[ToolRun]) -> None:
        super().__init__(ended)
        self.columns: list[str] = []
        self.announced: float | None = None  # infinite if the tool runs until stopped
        self.earlier = self.latest = self.busy = Counts("producer")

    def read(self, line: str) -> bool:
        if "%" not in line and "|" not in line:
            return False
        if match := _ANNOUNCED.search(line):
            self.end()
            self.announced = int(match[1]) if match[1] else math.inf
        elif match := _PRODUCED.search(line):
            begun, size, done, errors, elapsed_ms = map(int, match.groups()[:5])
            run = self._take(Counts("producer", elapsed_ms, begun, done, size, errors))
            run.settings["compression.type"] = "none" if match[6] == "no" else match[6]
        elif match := _CONSUMED.search(line):
            done, size, elapsed_ms = map(int, match.groups())
            self._take(Counts("consumer", elapsed_ms, done, done, size))
        elif match := _HEADER.search(line):
            self.columns = [name.strip() for name in match[0].split("|")[1:]]
        elif self.columns and (match := _ROW.search(line.rstrip())):
            self._row(match[0].split("|")[1:])
        else:
            return False
        return True

    def _row(self, cells: list[str]) -> None:
        if len(cells) != len(self.columns):
            return
        values = (int(float(cell.replace(",", "."))) for cell in cells)
        row = dict(zip(self.columns, values, strict=True))
        role: RoleName = "producer" if "dr" in row else "consumer"
        done, errors = row.get("dr", row["msgs"]), row.get("dr_err") or row.get("rx_err", 0)
        self._take(Counts(role, row["elapsed"], row["msgs"], done, row["bytes"], errors))

    def _is_another_run(self, counts: Counts) -> bool:
        latest = self.latest
        if counts.role != latest.role or counts.done < latest.done:
            return True
        if counts.elapsed_ms < latest.elapsed_ms:
            # A producer's final line has its last delivery's time, before any idle line's.
            return counts.done > latest.done or self.busy is latest
        only_summaries = self.announced is None and not self.earlier.elapsed_ms
        alike = latest.elapsed_ms < counts.elapsed_ms < 1.5 * latest.elapsed_ms
        return only_summaries and counts.done == latest.done and alike and latest.elapsed_ms > 1500

    def _take(self, counts: Counts) -> ToolRun:
        if self.run and self._is_another_run(counts):
            self.end()
        if self.run is None:
            self.run = ToolRun(counts.role, tool=NAME)
            self.latest = self.busy = Counts(counts.role)
        seconds = (counts.elapsed_ms - self.latest.elapsed_ms) / 1000
        if seconds > 0:
            self.run.add_window(counts.done - self.latest.done, seconds)
        if counts.done > self.latest.done:
            self.busy = counts
        self.earlier, self.latest = self.latest, counts
        return self.run

    def _judge(self, run: ToolRun) -> None:
        latest, announced = self.latest, self.announced
        wanted = latest.begun if announced in (None, math.inf) else max(announced, latest.begun)
        going_on = latest.done > self.earlier.done and latest.begun > self.earlier.begun
        if latest.errors:
            run.error = f"it counted {latest.errors:,} errors"
        elif latest.done >= wanted or (announced == math.inf and latest.done > self.earlier.done):
            return
        elif announced is None and going_on:
            run.warning = "it was still sending at its last line: it was stopped, or the log is cut"
        else:
            run.error = f"it stopped with {latest.done:,} of {wanted:,.0f} records delivered"

    def end(self) -> None:
        run = self.run
        # A consumer goes on printing after it has emptied the topic.
        counts = self.busy if self.latest.role == "consumer" else self.latest
        if run and counts.elapsed_ms > 0 and counts.begun > 0:
            rate, size = counts.done / counts.elapsed_ms * 1000, counts.bytes / counts.begun
            run.totals = Client(
                name="", records=counts.done, records_per_s=rate, mib_per_s=rate * size / MIB
            )
            run.record_bytes = size, size
            self._judge(run)
        self.announced = None
        super().end()
