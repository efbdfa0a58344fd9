"""Combines the reports of the `client` and `wire` JVMs into a trial's roles and findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kafkabench.load.job import Finding, Job, failure, suspect
from kafkabench.store.columns import FURTHER_PERCENTILES
from kafkabench.store.histograms import percentile_ms, percentiles_ms
from kafkabench.store.records import Client, Role, RoleName, Window
from kafkabench.study.loads import Load
from kafkabench.study.values import MIB

LEAST_OWN_RACK_PCT = 90  # each partition's first fetch goes to its leader, as does metadata


@dataclass(frozen=True)
class Worker:
    """One producer or consumer, with the metrics that its JVM reported."""

    name: str
    host: str
    figures: Mapping[str, str]

    def __getitem__(self, name: str) -> float:
        return float(self.figures.get(name, 0))

    @property
    def problem(self) -> str | None:
        return self.figures.get("problem")


def read_windows(text: str) -> list[Window]:
    windows = []
    for name, start, end, records, mean, most in (
        line.split(",") for line in text.split("\n")[:-1]
    ):
        role: RoleName = "producer" if name.startswith("producer") else "consumer"
        latency = [int(value) / 1000 if value else None for value in (mean, most)]
        windows.append(
            Window(
                role, name, int(start) / 1e6, (int(end) - int(start)) / 1e6, int(records), *latency
            )
        )
    return windows


def records_by(seconds: float, end_s: float, windows: Sequence[Window]) -> float:
    """Return a client's record count after `seconds`. Its last record was at `end_s`."""
    ends = [min(window.start_s + window.length_s, end_s) for window in windows]
    counts = np.cumsum([0, *(window.records for window in windows)])
    return float(counts[-1] if seconds >= end_s else np.interp(seconds, [0, *ends], counts))


def _average(workers: Sequence[Worker], name: str) -> float | None:
    values = [worker[name] for worker in workers if name in worker.figures]
    return fmean(values) if values else None


def _records_per_batch(workers: Sequence[Worker]) -> float | None:
    sending = [worker for worker in workers if worker["mean_batch_bytes"]]
    batches = sum(worker["batches_bytes"] / worker["mean_batch_bytes"] for worker in sending)
    return round(sum(w["records_sent"] for w in sending) / batches, 2) if batches else None


def sent_bytes_per_record(workers: Sequence[Worker]) -> float | None:
    """Return the bytes of the producers' record batches, divided by their record count."""
    records = sum(worker["records_sent"] for worker in workers)
    return sum(worker["batches_bytes"] for worker in workers) / records if records else None


def _own_rack_pct(workers: Sequence[Worker]) -> float | None:
    """Return the percentage of the clients' bytes that stayed within each one's own rack."""
    moved = sum(worker["any_rack_bytes"] for worker in workers)
    own = sum(worker["own_rack_bytes"] for worker in workers)
    return round(100 * own / moved, 2) if moved else None


def _cross_rack_mib(workers: Sequence[Worker]) -> float | None:
    moved = sum(worker["any_rack_bytes"] for worker in workers)
    return (moved - sum(worker["own_rack_bytes"] for worker in workers)) / MIB if moved else None


def _client_cpu_s(load: Load, workers: Sequence[Worker]) -> float | None:
    seconds = round(sum(worker["cpu_s"] for worker in workers), 3)
    return seconds if seconds > 0 and load.traits.like_an_application else None


def _waiting_pct(load: Load, role: RoleName, workers: Sequence[Worker]) -> float | None:
    """Return the percentage of time spent waiting for brokers, or None for paced clients."""
    share = _average(workers, "waiting_share")
    paced = load.is_live if role == "consumer" else load.producers.rate
    return None if paced or share is None else round(100 * min(share, 1), 1)


def rack_findings(job: Job, role: RoleName, workers: Sequence[Worker]) -> list[Finding]:
    """Return a finding if a client that should keep to its own rack did so too little."""
    producers, racks = job.load.producers, len(set(job.cluster.racks.values()))
    least = min((_own_rack_pct([w]) or 0 for w in workers if w["records"]), default=100)
    if role == "consumer" and job.load.reads_followers and job.topic.replicas >= racks:
        what = f"a consumer read only {least:.0f}% of its bytes from its own rack"
    elif role == "producer" and producers.rack_aware and not producers.has_keys:
        what = f"a rack-aware producer sent only {least:.0f}% of its bytes to its own rack"
    else:
        return []
    return [suspect(what)] if least < LEAST_OWN_RACK_PCT else []


def start_spread_ms(workers: Sequence[Worker]) -> float | None:
    """Return the time from the first client's start to the last one's, over all hosts."""
    late_s = [worker["late_s"] for worker in workers if "late_s" in worker.figures]
    return round(1000 * (max(late_s) - min(late_s)), 1) if len(late_s) > 1 else None


def latency_kind(load: Load, role: RoleName) -> str:
    if role == "consumer":
        return "end to end"
    if not load.traits.like_an_application:
        return "request"
    return "schedule to ack" if load.producers.rate else "send to ack"


def _runs_to_last_end(load: Load, role: RoleName) -> bool:
    """Return whether the role's rate is measured up to the last client's end, not the first's.

    Live consumers run for as long as there are records. Producers that send only whole batches at a
    fixed rate are counted a batch at a time, and one batch may span the trial.
    """
    if role == "consumer":
        return load.is_live
    return bool(load.producers.rate) and not load.traits.like_an_application


def combined(
    load: Load,
    role: RoleName,
    workers: Sequence[Worker],
    windows: Sequence[Window],
    latencies: Counter[int],
    mean_bytes: float,
) -> Role:
    """Return the combined measurements of a role's workers.

    `mean_bytes` is the record size to use if records were counted without being decoded.
    """
    active = [worker for worker in workers if worker["records"] and worker["end_s"] > 0]
    records = round(sum(worker["records"] for worker in workers))
    if not active:
        return Role(role=role, records=records, client_count=len(workers))
    size = sum(worker["bytes"] for worker in workers) / records or mean_bytes
    ends_s = [worker["end_s"] for worker in active]
    together_s = max(ends_s) if _runs_to_last_end(load, role) else min(ends_s)
    own_windows = defaultdict(list)
    for window in windows:
        own_windows[window.client].append(window)
    counted = sum(records_by(together_s, w["end_s"], own_windows[w.name]) for w in active)
    rates = {worker.name: round(worker["records"] / worker["end_s"], 3) for worker in active}
    rate = counted / together_s
    clients = [
        Client(
            name=worker.name,
            host=worker.host,
            records=round(worker["records"]),
            records_per_s=rates.get(worker.name),
        )
        for worker in workers
    ]
    throttle, crossed = _average(workers, "throttle_ms"), _cross_rack_mib(workers)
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
        percentiles_ms=percentiles_ms(latencies, FURTHER_PERCENTILES) if latencies else {},
        client_count=len(workers),
        network_mib_per_s=round(
            rate * sum(worker["network_bytes"] for worker in workers) / records / MIB, 6
        ),
        records_per_batch=_records_per_batch(workers),
        throttle_ms=None if throttle is None else round(throttle, 3),
        own_rack_pct=_own_rack_pct(workers),
        cross_rack_mib_per_s=crossed and round(rate * crossed / records, 6),
        client_cpu_s=_client_cpu_s(load, workers),
        waiting_pct=_waiting_pct(load, role, active),
        longest_stall_s=round(max(worker["stall_s"] for worker in workers), 3) or None,
        clients=clients,
    )


def by_second(texts: Iterable[str]) -> dict[tuple[str, int], Counter[int]]:
    """Return each role's histogram per second over all hosts."""
    histograms = defaultdict[tuple[str, int], Counter[int]](Counter)
    for text in texts:
        for role, second, *buckets in map(str.split, text.split("\n")[:-1]):
            numbers = list(map(int, buckets))
            histograms[role, int(second)].update(
                dict(zip(numbers[::2], numbers[1::2], strict=True))
            )
    return histograms


def commits(latencies: Mapping[str, Counter[int]]) -> dict[str, float | None]:
    counts = latencies.get("commit", Counter())
    return percentiles_ms(counts, {"commit_p50_ms": 50, "commit_p99_ms": 99})


def drain(workers: Sequence[Worker]) -> dict[str, float | None]:
    """Return the consumers' catch-up metrics. A backlog is drained when all have caught up."""
    if not any(worker["catching_s"] for worker in workers):
        return {}
    drained = all(worker["drained"] for worker in workers)
    rate = sum(w["caught_records"] / w["catching_s"] for w in workers if w["catching_s"])
    return {
        "drained": drained,
        "drain_s": round(max(worker["catching_s"] for worker in workers), 3) if drained else None,
        "catch_up_per_s": round(rate, 3),
    }


def producer_findings(
    load: Load, workers: Sequence[Worker], payload_bytes: float, *, probing: bool, cold: bool
) -> list[Finding]:
    """Return the producers' problems. A probe or a warm-up (`cold`) may fall behind its rate."""
    findings: list[Finding] = []
    acknowledged = sum(worker["records"] for worker in workers)
    wanted = (load.records_each or 0) * load.producers.count
    if not acknowledged and not probing:
        findings.append(failure("no record was acknowledged"))
    elif acknowledged < wanted and not (probing or cold):
        short = f"only {acknowledged:,.0f} of {wanted:,} records were sent"
        findings.append(
            suspect(f"the offered rate was not held: {short}, so the latency is understated")
        )
    mean_bytes = sum(worker["bytes"] for worker in workers) / max(acknowledged, 1)
    batch_bytes = (_records_per_batch(workers) or 0) * mean_bytes
    compressed = load.producers.codec != "none"
    if compressed and batch_bytes > 1.1 * max(payload_bytes, mean_bytes):
        findings.append(
            suspect(
                "messages repeat within a batch, so the compression ratio is too high: "
                "give more messages"
            )
        )
    return findings
