"""Parses the output of kafka-producer-perf-test."""

import re

from kafkabench.store.records import Client, Latency
from kafkabench.study.values import MIB
from kafkabench.tool_output.parser import FIGURE, WHOLE, ToolParser, number
from kafkabench.tool_output.tool_run import ToolRun

NAME = "producer-perf-test"
_RESULT = re.compile(
    rf"(?<![\d.]){WHOLE} (steady state )?records sent, {FIGURE} records/sec \({FIGURE} MB/sec\), "
    rf"{FIGURE} ms avg latency, {FIGURE} (?:ms )?max latency"
    rf"(?:\.|, {FIGURE} ms 50th, {FIGURE} ms 95th, {FIGURE} ms 99th, {FIGURE} ms 99\.9th)"
)
_METRIC = re.compile(r"\bproducer-metrics:([\w-]+):\{[^}]*\}\s*: (\d{1,20}[.,]\d{3})")
_ROUNDING_MIB = 0.005


def _totals(match: re.Match[str]) -> Client:
    rate, mib, mean, most, p50, p95, p99, p999 = map(number, match.groups()[2:])
    latency = Latency(mean_ms=mean, max_ms=most, p50_ms=p50, p95_ms=p95, p99_ms=p99, p999_ms=p999)
    return Client(
        name="", records=int(match[1]), records_per_s=rate, mib_per_s=mib, latency=latency
    )


def _is_part(steady: Client, run: ToolRun) -> bool:
    """Return whether a steady-state summary can belong to this run."""
    if run.steady or not run.totals:
        return False
    fewer = (steady.records or 0) <= (run.totals.records or 0)
    return fewer and (steady.latency.max_ms or 0) <= (run.totals.latency.max_ms or 0)


class ProducerParser(ToolParser):
    last: ToolRun | None = None  # steady-state and metrics lines follow the summary

    def read(self, line: str) -> bool:
        if "records sent" in line and (match := _RESULT.search(line)):
            if match[7] is None:
                self._progress(match)
            elif not self.is_echo(match[0]):
                self._summary(_totals(match), steady=bool(match[2]))
        elif "producer-metrics:" in line and (match := _METRIC.search(line)):
            if self.last:
                self.last.metrics[match[1]] = number(match[2]) or 0
        elif "Warmup first" in line:
            self.end()
            self._running().warms_up = True
        else:
            return False
        return True

    def _running(self) -> ToolRun:
        self.run = self.run or ToolRun("producer", tool=NAME)
        return self.run

    def _progress(self, match: re.Match[str]) -> None:
        """Add a progress line as a window, whose length is its record count divided by its rate."""
        run, records, rate = self._running(), int(match[1]), number(match[3])
        if rate:
            run.add_window(records, records / rate, number(match[5]), number(match[6]))

    def _summary(self, totals: Client, *, steady: bool) -> None:
        if steady and self.last and _is_part(totals, self.last):
            self.last.steady = totals
            return
        run = self.last = self._running()
        run.totals = totals
        run.steady = totals if steady else None
        if totals.records_per_s and totals.mib_per_s is not None:
            low, high = totals.mib_per_s - _ROUNDING_MIB, totals.mib_per_s + _ROUNDING_MIB
            run.record_bytes = low * MIB / totals.records_per_s, high * MIB / totals.records_per_s
        if sum(window.records for window in run.windows) > (totals.records or 0):
            run.windows = []  # other runs' lines are mixed in
        self.end()
