"""The reader for console logs of the OpenMessaging Benchmark."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from kafkabench.importing.readers.interface import Reader, Reading
from kafkabench.importing.readers.omb_json import OmbResult
from kafkabench.importing.source_files import Source
from kafkabench.study.values import MIB
from kafkabench.tool_output.kafka_tools import plain

_N = r"-?\d{1,11}(?:[.,]\d+)?"
_TITLE = re.compile(r"WORKLOAD : (.*?) --- DRIVER : (.*?)-{5,}")
_PHASE = re.compile(r"Starting (warm-up|benchmark) traffic")
_SAMPLE = re.compile(
    rf"Pub rate +(?P<published>{_N}) msg/s / +(?P<mib>{_N}) M[Bb]/s \| "
    rf"(?:Pub err +(?P<errors>{_N}) err/s \| )?Cons rate +(?P<consumed>{_N}) msg/s [^|]*\| "
    rf"Backlog: +(?P<backlog_k>{_N}) K \|.*?Max:(?:.*?Delay.*?avg: +(?P<delay_us>{_N}) -)?"
)
_TOTAL = re.compile(rf"Aggregated Pub Latency .*? 50%: +({_N}) .*? 99%: +({_N}) .*?Max:")
_SIGNS = "Pub rate ", "Starting benchmark with config", " --- DRIVER : "
_ROUNDING_MIB = 0.05


def _number(text: str | None) -> float:
    return float((text or "0").replace(",", "."))


@dataclass
class _Test:
    """The part of one test (a workload on a driver) that has been read so far."""

    workload: str | None = None
    driver: str | None = None
    phase: str | None = None
    samples: list[re.Match[str]] = field(default_factory=list)

    def _column(self, name: str) -> list[float]:
        return [max(_number(sample[name]), 0) for sample in self.samples]

    def reading(self, total: re.Match[str] | None) -> Reading:
        p50, p99 = (abs(_number(text)) for text in total.groups()) if total else (None, None)
        rate, mib = (fmean(self._column(name) or [0]) for name in ("published", "mib"))
        result = OmbResult(
            workload=self.workload,
            driver=self.driver,
            publishRate=self._column("published"),
            consumeRate=self._column("consumed"),
            backlog=[1000 * thousands for thousands in self._column("backlog_k")],
            publishErrorRate=self._column("errors"),
            publishDelayLatencyAvg=self._column("delay_us"),
            aggregatedPublishLatency50pct=p50,
            aggregatedPublishLatency99pct=p99,
        )
        reading = result.reading()
        for run in reading.runs:
            if run.totals and rate and mib:
                its_mib = mib * (run.totals.records_per_s or 0) / rate
                run.totals = run.totals.model_copy(update={"mib_per_s": its_mib})
                low, high = mib - _ROUNDING_MIB, mib + _ROUNDING_MIB
                run.record_bytes = low * MIB / rate, high * MIB / rate
            if total is None:
                run.error = "the log ends before the test did"
            elif self.phase is None:
                run.warning = "the log does not show whether this is the warm-up"
        return reading


def _read(source: Source) -> Iterator[Reading]:
    test = _Test()
    for line in map(plain, source.lines()):
        if title := _TITLE.search(line):
            if test.samples or test.phase:
                yield test.reading(None)
            test = _Test(title[1], title[2])
        elif phase := _PHASE.search(line):
            if test.phase == "benchmark":
                yield test.reading(None)
            test.phase, test.samples = phase[1], []
        elif sample := _SAMPLE.search(line):
            test.samples.append(sample)
        elif (total := _TOTAL.search(line)) and test.phase != "warm-up":
            yield test.reading(total)
            test = _Test(test.workload, test.driver)
    if test.samples or test.phase:
        yield test.reading(None)


def _recognises(source: Source) -> bool:
    return any(sign in source.opening for sign in _SIGNS)


READER = Reader("the OpenMessaging Benchmark", _recognises, _read)
