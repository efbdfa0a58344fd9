"""A result file of the OpenMessaging Benchmark."""

from statistics import fmean
from typing import Annotated

from pydantic import BaseModel, Field

from kafkabench.formats.tool_run import ToolRun
from kafkabench.store.records import Client, Latency, RoleName
from kafkabench.study.values import MIB

Figure = Annotated[float, Field(ge=0, lt=1e15)]


class OmbResult(BaseModel):
    workload: str | None = None
    messageSize: Figure | None = None
    sampleRateMillis: Annotated[float, Field(gt=0, lt=1e9)] = 10_000
    publishRate: list[Figure]
    consumeRate: list[Figure] = []
    publishErrorRate: list[Figure] = []
    publishFailed: list[Figure] = []
    consumeFailed: list[Figure] = []
    endToEndLatencyMax: list[Figure] = []
    aggregatedPublishLatency50pct: Figure | None = None
    aggregatedPublishLatency99pct: Figure | None = None
    aggregatedEndToEndLatency50pct: Figure | None = None
    aggregatedEndToEndLatency99pct: Figure | None = None
    aggregatedEndToEndLatencyMax: Figure | None = None

    def _run(self, role: RoleName, rates: list[float], latency: Latency, errors: list[float]) -> ToolRun:
        run = ToolRun(role, latency_kind="send to ack" if role == "producer" else "end to end")
        seconds = self.sampleRateMillis / 1000
        for rate in rates:
            run.add_window(round(rate * seconds), seconds)
        if rates:
            mean = fmean(rates)
            mib = mean * self.messageSize / MIB if self.messageSize else None
            run.totals = Client(name="", records_per_s=mean, mib_per_s=mib, latency=latency)
        if any(errors):
            run.error = f"the {role}s counted errors"
        elif rates and not rates[-1]:
            run.error = f"the {role}s stopped part-way"
        return run

    def runs(self) -> list[ToolRun]:
        published = Latency(p50_ms=self.aggregatedPublishLatency50pct, p99_ms=self.aggregatedPublishLatency99pct)
        producer = self._run("producer", self.publishRate, published, self.publishErrorRate + self.publishFailed)
        if not all(self.publishRate):
            producer.warning = "the producers stalled for a whole sample"
        if not any(self.consumeRate):
            return [producer]
        received = Latency(p50_ms=self.aggregatedEndToEndLatency50pct, p99_ms=self.aggregatedEndToEndLatency99pct)
        # In a backlog test the totals cover only the end of the run, and fall far short of its samples.
        if max(self.endToEndLatencyMax, default=0) > 2 * (self.aggregatedEndToEndLatencyMax or float("inf")):
            received = Latency()
        return [producer, self._run("consumer", self.consumeRate, received, self.consumeFailed)]
