"""The reader for JSON result files of the OpenMessaging Benchmark."""

import re
from collections.abc import Sequence
from itertools import pairwise
from math import inf
from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from kafkabench.errors import InputError
from kafkabench.importing.cell_grids import MAX_TABLE_BYTES
from kafkabench.importing.readers.interface import Reader, Reading
from kafkabench.importing.source_files import Source
from kafkabench.store.records import Client, Latency, RoleName
from kafkabench.study.document import read_text
from kafkabench.study.values import MIB
from kafkabench.tool_output.tool_run import ToolRun

Figure = Annotated[float, Field(ge=0, lt=1e15)]
Signed = Annotated[float, Field(gt=-1e15, lt=1e15)]
_PAUSED_SHARE = 0.05  # of the producers' rate
_BEHIND_SHARE = 0.005  # the growth per sample, as a share of the sample, that is not noise
_KEY = re.compile(
    r'(?<!\\)"(?:publishRate|consumeRate|aggregated(?:Publish|EndToEnd)\w+|endToEndLatency\w+)"\s*:'
)
_SETTINGS = {
    "driver": "driver",
    "messageSize": "record_bytes",
    "topics": "topics",
    "partitions": "partitions",
    "producersPerTopic": "producers",
    "consumersPerTopic": "consumers",
    "subscriptionsPerTopic": "groups",
    "producerRate": "rate",
}


def _keeps_growing(values: Sequence[float], least_step: float) -> bool:
    """Return whether the values rose by more than noise through most of their second half."""
    late = values[min(len(values) // 2, max(len(values) - 3, 0)) :]
    steps = [after - before for before, after in pairwise(late)]
    if len(steps) < 2:
        return False
    return fmean(steps) > least_step and fmean(step > 0 for step in steps) >= 0.7


class OmbResult(BaseModel):
    """The fields that kafkabench reads, named as in the benchmark's JSON."""

    workload: str | None = None
    driver: str | None = None
    messageSize: Figure | None = None
    topics: Figure | None = None
    partitions: Figure | None = None
    producersPerTopic: Figure | None = None
    consumersPerTopic: Figure | None = None
    subscriptionsPerTopic: Figure | None = None
    producerRate: Signed | None = None
    sampleRateMillis: Annotated[float, Field(gt=0, lt=1e9)] = 10_000
    publishRate: list[Figure]
    consumeRate: list[Figure] = []
    backlog: list[Signed] = []
    publishErrorRate: list[Figure] = []
    publishFailed: list[Figure] = []
    consumeFailed: list[Figure] = []
    publishDelayLatencyAvg: list[Figure] = []  # microseconds
    endToEndLatencyMax: list[Figure] = []
    aggregatedPublishLatency50pct: Figure | None = None
    aggregatedPublishLatency99pct: Figure | None = None
    aggregatedEndToEndLatency50pct: Figure | None = None
    aggregatedEndToEndLatency99pct: Figure | None = None
    aggregatedEndToEndLatencyMax: Figure | None = None

    @property
    def _records_per_sample(self) -> float:
        return fmean(self.publishRate or [0]) * self.sampleRateMillis / 1000

    @property
    def _paused(self) -> list[bool]:
        """Return, for each sample, whether the consumers were idle while the producers sent."""
        pairs = zip(self.consumeRate, self.publishRate, strict=False)
        return [consumed < _PAUSED_SHARE * published for consumed, published in pairs]

    @property
    def _is_backlog_test(self) -> bool:
        """Return whether the consumers were paused at the start, as in a backlog test."""
        return any(self.consumeRate) and any(self._paused[:2])

    def _consuming_rates(self) -> list[float]:
        """Return the rates to average. A backlog test counts only samples where it drains."""
        if not self._is_backlog_test:
            return self.consumeRate
        falls = (before - after for before, after in pairwise([0, *self.backlog]))
        samples = zip(self.consumeRate, falls, strict=False)
        draining = [rate for rate, fall in samples if fall > 0.02 * self._records_per_sample]
        resumed = zip(self.consumeRate, self._paused, strict=False)
        return draining or [rate for rate, paused in resumed if not paused]

    def _run(
        self, role: RoleName, rates: list[float], counted: list[float], latency: Latency
    ) -> ToolRun:
        run = ToolRun(role, latency_kind="send to ack" if role == "producer" else "end to end")
        seconds = self.sampleRateMillis / 1000
        for rate in rates:
            run.add_window(round(rate * seconds), seconds)
        if counted:
            mean = fmean(counted)
            mib = mean * self.messageSize / MIB if self.messageSize else None
            run.totals = Client(name="", records_per_s=mean, mib_per_s=mib, latency=latency)
        if rates and not rates[-1]:
            run.error = f"the {role}s stopped part-way"
        return run

    def _producer(self) -> ToolRun:
        latency = Latency(
            p50_ms=self.aggregatedPublishLatency50pct, p99_ms=self.aggregatedPublishLatency99pct
        )
        run = self._run("producer", self.publishRate, self.publishRate, latency)
        delays_us = self.publishDelayLatencyAvg
        if any(self.publishErrorRate + self.publishFailed):
            run.error = "the producers counted errors"
        if not all(self.publishRate):
            run.warning = "the producers stalled for a whole sample"
        elif _keeps_growing(delays_us, _BEHIND_SHARE * self.sampleRateMillis * 1000):
            run.warning = (
                f"the publish delay kept growing, to {delays_us[-1] / 1e6:.3g} s: "
                "the rate was not sustained, and the latency excludes that delay"
            )
        return run

    def _consumer(self) -> ToolRun:
        latency = Latency(
            p50_ms=self.aggregatedEndToEndLatency50pct, p99_ms=self.aggregatedEndToEndLatency99pct
        )
        # A backlog test's aggregated latency covers only its end, so it is far too low.
        if max(self.endToEndLatencyMax, default=0) > 2 * (self.aggregatedEndToEndLatencyMax or inf):
            latency = Latency()
        run = self._run("consumer", self.consumeRate, self._consuming_rates(), latency)
        still_growing = not self._is_backlog_test or self.backlog[-1:] >= [max([0, *self.backlog])]
        if any(self.consumeFailed):
            run.error = "the consumers counted errors"
        if still_growing and _keeps_growing(self.backlog, _BEHIND_SHARE * self._records_per_sample):
            run.warning = f"the backlog kept growing, to {self.backlog[-1]:,.0f} records"
        elif any(self._paused) and not self._is_backlog_test:
            run.warning = "the consumers stalled for a whole sample"
        return run

    def reading(self) -> Reading:
        runs = [self._producer(), self._consumer()] if any(self.consumeRate) else [self._producer()]
        given = self.model_dump(include=set(_SETTINGS), exclude_none=True)
        settings = {
            _SETTINGS[key]: value if isinstance(value, str) else f"{value:.12g}"
            for key, value in given.items()
        }
        settings["backlog"] = "drained" if self._is_backlog_test else "none"
        return Reading(runs, self.workload, settings)


def _recognises(source: Source) -> bool:
    """Return whether any result key is present, so a truncated file is refused, not skipped."""
    return source.is_json and any(map(_KEY.search, source.lines()))


def _read(source: Source) -> list[Reading]:
    try:
        result = OmbResult.model_validate_json(read_text(source.path, MAX_TABLE_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(map(str, first["loc"]))
        raise InputError(f"{source.path}: {place} {first['msg']}.") from None
    return [result.reading()]


READER = Reader("the OpenMessaging Benchmark", _recognises, _read)
