"""What the `client` and `wire` JVMs of a trial reported, combined into roles and findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kafkabench.formats.histograms import percentile_ms
from kafkabench.load.job import Finding
from kafkabench.store.records import Client, Role, RoleName, Window
from kafkabench.study.loads import Load
from kafkabench.study.values import MIB


@dataclass(frozen=True)
class Worker:
    name: str
    host: str
    figures: Mapping[str, str]

    def __getitem__(self, name: str) -> float:
        return float(self.figures.get(name, 0))


def read_windows(text: str) -> list[Window]:
    windows = []
    for name, start, end, records, mean, most in (line.split(",") for line in text.split("\n")[:-1]):
        role: RoleName = "producer" if name.startswith("producer") else "consumer"
        latency = [int(value) / 1000 if value else None for value in (mean, most)]
        windows.append(Window(role, name, int(start) / 1e6, (int(end) - int(start)) / 1e6, int(records), *latency))
    return windows


def records_by(seconds: float, end_s: float, windows: Sequence[Window]) -> float:
    """How many records one client had counted by then. It counted its last at `end_s`."""
    ends = [min(window.start_s + window.length_s, end_s) for window in windows]
    counts = np.cumsum([0, *(window.records for window in windows)])
    return float(counts[-1] if seconds >= end_s else np.interp(seconds, [0, *ends], counts))


def _average(workers: Sequence[Worker], name: str) -> float | None:
    values = [worker[name] for worker in workers if name in worker.figures]
    return fmean(values) if values else None


def latency_kind(load: Load, role: RoleName) -> str:
    if role == "consumer":
        return "end to end"
    return "request" if load.driver == "wire" else "schedule to ack" if load.producers.rate else "send to ack"


def combined(
    load: Load,
    role: RoleName,
    workers: Sequence[Worker],
    windows: Sequence[Window],
    latencies: Counter[int],
    mean_bytes: float,
) -> Role:
    """`mean_bytes` serves where records were counted without being decoded."""
    active = [worker for worker in workers if worker["records"] and worker["end_s"] > 0]
    records = round(sum(worker["records"] for worker in workers))
    if not active:
        return Role(role=role, records=records, client_count=len(workers))
    size = sum(worker["bytes"] for worker in workers) / records or mean_bytes
    # Live consumers all run for as long as there are records, whichever of them gets the last.
    together_s = (max if role == "consumer" and load.is_live else min)(worker["end_s"] for worker in active)
    counted = sum(records_by(together_s, w["end_s"], [x for x in windows if x.client == w.name]) for w in active)
    rate, share = counted / together_s, _average(workers, "compressed_share")
    clients = [
        Client(
            name=worker.name,
            host=worker.host,
            records=round(worker["records"]),
            records_per_s=round(worker["records"] / worker["end_s"], 3) if worker in active else None,
        )
        for worker in workers
    ]
    throttle = _average(workers, "throttle_ms")
    return Role(
        role=role,
        records=records,
        records_per_s=round(rate, 3),
        mib_per_s=round(rate * size / MIB, 6),
        rate_basis="overlap",
        summed_records_per_s=round(sum(client.records_per_s or 0 for client in clients), 3),
        latency_kind=latency_kind(load, role) if latencies else None,
        p50_ms=percentile_ms(latencies, 50),
        p99_ms=percentile_ms(latencies, 99),
        client_count=len(workers),
        network_mib_per_s=round(rate * sum(worker["network_bytes"] for worker in workers) / records / MIB, 6),
        compression_ratio=round(1 / share, 3) if share else None,
        throttle_ms=None if throttle is None else round(throttle, 3),
        clients=clients,
    )


def producer_findings(load: Load, workers: Sequence[Worker], payload_bytes: float, *, probing: bool) -> list[Finding]:
    findings: list[Finding] = []
    acknowledged = sum(worker["records"] for worker in workers)
    wanted = (load.records_each or 0) * load.producers.count
    if not acknowledged and not probing:
        findings.append(("failed", "no record was acknowledged"))
    elif acknowledged < wanted and not probing:
        short = f"only {acknowledged:,.0f} of {wanted:,} records were sent"
        findings.append(("suspect", f"the offered rate was not held: {short}, so the latency is understated"))
    share, batch = _average(workers, "compressed_share"), _average(workers, "batch_bytes")
    if (
        load.producers.settings.get("compression.type", "none") != "none"
        and share
        and batch
        and batch / share > 1.1 * payload_bytes
    ):
        findings.append(("suspect", "payloads repeat within a batch, which flatters the codec: give more files"))
    return findings


def receipts(workers: Sequence[Worker], expected: int, *, probing: bool) -> tuple[dict[str, int], list[Finding]]:
    """Each group must have read each acknowledged record once."""
    duplicates = round(sum(worker["duplicates"] for worker in workers))
    distinct = round(sum(worker["records"] for worker in workers)) - duplicates
    if probing:  # stopped with records still on their way
        return {}, []
    counts = {"lost_records": max(expected - distinct, 0)}
    if any("duplicates" in worker.figures for worker in workers):
        counts["duplicate_records"] = duplicates
    if distinct < expected:
        return counts, [("failed", f"the consumers read {distinct:,} of {expected:,} records")]
    return counts, [("suspect", f"the consumers read {duplicates:,} records twice")] if duplicates else []
