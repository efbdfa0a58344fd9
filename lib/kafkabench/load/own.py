"""The `client` and `wire` drivers: kafkabench's own JVM on each load host, kept warm from trial to trial."""

import math
from collections import Counter
from contextlib import suppress
from pathlib import Path

from kafkabench.cluster.access import client_settings
from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.supply import cached, resolve, supply_kafka
from kafkabench.errors import KafkabenchError
from kafkabench.formats import histograms
from kafkabench.hosts.host import Host
from kafkabench.load import own_results
from kafkabench.load.helpers import Helper
from kafkabench.load.job import SILENCE_S, Finding, Job, Outcome, save_output
from kafkabench.load.own_results import Worker
from kafkabench.store.folders import csv_text, write_whole
from kafkabench.store.records import RoleName
from kafkabench.study.candidates import DEFAULT_KAFKA
from kafkabench.study.loads import Load
from kafkabench.study.values import MIB
from kafkabench.waiting import at_once

OWN_DRIVERS = ("client", "wire")
HISTOGRAM = "org.hdrhistogram:HdrHistogram:2.2.2"
PROBE_GRACE_S = 2
_WHOLE_TRIAL = {"metrics.sample.window.ms": 7 * 86_400_000}  # the client's averages would cover only the last minute


def _payload(load: Load, partitions: int, host: Host, heap: int) -> dict[str, object]:
    producers = load.producers
    if producers.files:
        return {"payload.kind": "files", "payload.folder": host.stage(Path(producers.files))}
    # Enough different values that none comes round again within a batch. With keys, a batch draws on a longer stretch.
    batches = 32 * int(producers.settings.get("batch.size", 16384)) * (partitions if producers.keys else 1)
    total = min(max(batches, 16 * (producers.record_bytes_max or producers.record_bytes), 4 * MIB), heap // 8)
    sizes = {
        "payload.least": producers.record_bytes,
        "payload.most": producers.record_bytes_max or producers.record_bytes,
    }
    return {"payload.kind": producers.payload, "payload.total": total, **sizes}


class _Part:
    """One load host's share of a trial."""

    def __init__(self, job: Job, host: Host, indexes: dict[RoleName, list[int]]) -> None:
        self.job = job
        self.host = host
        self.indexes = indexes
        self.helper = Helper(job.cluster, host, job.load.driver)
        self.process = f"{job.trial.id}-{job.load.driver}-{job.cluster.hosts('load').index(host) + 1}"
        self.log_start = 0
        self.reply: dict[str, str] = {}

    def _launch(self) -> None:
        generators, driver = self.job.cluster.study.load_generators, self.job.load.driver
        # The wire driver uses Kafka's inner classes, which change from version to version.
        kafka = supply_kafka(generators.kafka if driver == "client" else DEFAULT_KAFKA)
        extra = (
            []
            if any(kafka.jars.glob("HdrHistogram-*"))
            else [cached("histogram", lambda into: resolve([HISTOGRAM], into))]
        )
        heap = generators.heap_of(driver) // MIB
        options = [f"-Xmx{heap}m", f"-Xms{heap}m", "-XX:+ExitOnOutOfMemoryError"]
        if not any(option.endswith("GC") for option in generators.jvm_options):
            # Each collection copies every record that waits in a producer's buffer, so the fewer of them the better.
            options += [
                "-XX:+UseParallelGC",
                f"-Xmn{heap * 3 // 4}m",
                "-XX:InitialSurvivorRatio=8",
                "-XX:-UseAdaptiveSizePolicy",
            ]
        main = f"kafkabench.{driver.title()}Driver"
        self.helper.start(["load", driver], kafka, extra, *options, *generators.jvm_options, main)

    def prepare(self) -> None:
        job, load, host = self.job, self.job.load, self.host
        if not self.helper.running():
            self._launch()
        self.log_start = len(self.helper.log())
        common = client_settings(job.cluster, host) | _WHOLE_TRIAL
        # Lingering for more records is pointless when each one is waited for.
        producer = ({"linger.ms": "0"} if load.producers.synchronous else {}) | load.producers.settings
        consumer = {"auto.offset.reset": "none"} | (load.consumers.settings if load.consumers else {})
        host.put(
            {
                f"private/{role}.properties": properties_text(common | own)
                for role, own in (("producer", producer), ("consumer", consumer))
            }
        )
        request = {
            "do": "prepare",
            "folder": host.folder / "processes" / self.process,
            "topic": job.topic.name,
            "partitions": job.topic.partitions,
            "records": load.records_each or 0,
            "duration_s": load.duration or 0,
            "rate": load.producers.rate or 0,
            "keys": load.producers.keys or 0,
            "synchronous": load.producers.synchronous,
            "live": load.is_live,
            "shared": bool(load.consumers and load.consumers.group == "shared"),
            "producer.count": load.producers.count,
            "consumer.count": load.consumers.count if load.consumers else 0,
            **_payload(load, job.topic.partitions, host, job.cluster.study.load_generators.heap_of(load.driver)),
        }
        for role, indexes in self.indexes.items():
            request[f"{role}.here"] = ",".join(map(str, indexes))
            request[f"{role}.settings"] = host.folder / f"private/{role}.properties"
        self.helper.ask(request, job.watch)

    def status(self) -> list[int]:
        """Producers at work, records acknowledged, consumers at work, records read."""
        self.helper.require_running()
        return list(map(int, self.host.get(f"processes/{self.process}/status").split()))

    def stop(self) -> None:
        """A JVM that cannot be stopped in good order is killed, and the next trial starts another."""
        try:
            self.reply = self.helper.ask({"do": "stop"}, self.job.watch, timeout_s=60)
        except KafkabenchError:
            self.host.stop([self.helper.name])
            raise

    def workers(self, role: RoleName) -> list[Worker]:
        names = [f"{role}-{index + 1}" for index in self.indexes.get(role, [])]
        return [
            Worker(
                name,
                self.host.name,
                {k.partition(".")[2]: v for k, v in self.reply.items() if k.startswith(f"{name}.")},
            )
            for name in names
        ]


def _wait(job: Job, parts: list[_Part]) -> None:
    load, last, moved_s = job.load, None, 0.0
    for waited in job.cluster.polls(math.inf, 0.5):
        producing, acknowledged, consuming, read = map(sum, zip(*at_once(_Part.status, parts), strict=True))
        job.watch()
        if (acknowledged, read) != last:
            last, moved_s = (acknowledged, read), waited
        if not producing and (not consuming or (load.is_live and read >= acknowledged * len(job.topic.groups))):
            return
        if job.probing and waited > (load.duration or 0) + PROBE_GRACE_S:
            return
        if producing and waited - moved_s > SILENCE_S:
            raise KafkabenchError(f"no record was acknowledged for {SILENCE_S} s")
        if not producing and load.consumers and waited - moved_s > load.consumers.timeout:
            return  # the counts will tell what is missing


def _drive(job: Job, parts: list[_Part]) -> list[Finding]:
    try:
        at_once(_Part.prepare, parts)
        job.begin()
        at_once(lambda part: part.helper.ask({"do": "start"}, job.watch), parts)
        _wait(job, parts)
        at_once(_Part.stop, parts)
    except KafkabenchError as error:
        with suppress(KafkabenchError):
            at_once(lambda part: part.host.stop([part.helper.name]), parts)
        return [("failed", str(error))]
    return []


def run(job: Job) -> Outcome:
    load, shares = job.load, dict[Host, dict[RoleName, list[int]]]()
    for role in job.roles:
        for index in range(load.consumers.count if role == "consumer" and load.consumers else load.producers.count):
            shares.setdefault(job.host_of(index), {}).setdefault(role, []).append(index)
    parts = [_Part(job, host, indexes) for host, indexes in shares.items()]
    findings = _drive(job, parts)
    folder = job.cluster.folder.trial_path(job.trial.id)
    windows, buckets, warnings = [], [], []
    for part in parts:
        saved = save_output(job.cluster, part.host, job.trial, part.process, "windows", "latency")
        windows += own_results.read_windows(saved[0])
        buckets += saved[1].splitlines()
        if log := part.helper.log()[part.log_start :]:
            write_whole(folder / "raw" / f"{part.process.removeprefix(f'{job.trial.id}-')}.stderr", log)
            warnings += [line.partition("WARN")[2].strip()[:200] for line in log.splitlines() if " WARN " in line]
        part.host.run(f"rm -rf {part.host.quoted(f'processes/{part.process}')}")
    latencies = histograms.merged(buckets)
    if latencies:
        rows = [(role, bucket, counts[bucket]) for role, counts in latencies.items() for bucket in sorted(counts)]
        write_whole(folder / "latency.csv", csv_text(["role", "latency_us", "count"], rows))
    workers = {role: [worker for part in parts for worker in part.workers(role)] for role in job.roles}
    findings += [
        ("failed", f"{w.name}: {w.figures['problem']}")
        for its in workers.values()
        for w in its
        if "problem" in w.figures
    ]
    findings += [("suspect", f"a client warned: {text}") for text in warnings[:1] if not job.probing]
    source, roles = job.filled, []
    for role in job.roles:
        size = (
            source.mib_per_s * MIB / source.records_per_s if source and source.mib_per_s and source.records_per_s else 0
        )
        found = own_results.combined(load, role, workers[role], windows, latencies.get(role, Counter()), size)
        if role == "producer":
            source, pool = found, max(float(part.reply.get("payload_bytes", 0)) for part in parts)
            findings += own_results.producer_findings(load, workers[role], pool, probing=job.probing)
        else:
            expected = (source.records or 0 if source else 0) * len(job.topic.groups)
            counts, more = own_results.receipts(workers[role], expected, probing=job.probing)
            found, findings = found.model_copy(update=counts), findings + more
        cpu_s = round(sum(float(part.reply.get("cpu_s", 0)) for part in parts), 3) or None
        roles.append(found.model_copy(update={"load_cpu_s": cpu_s}))
    acknowledged = roles[0].records if "producer" in job.roles else None
    length_s = max(worker["end_s"] for worker in workers[job.roles[0]])
    return Outcome(roles, windows, findings, acknowledged, counted_all=not job.probing, length_s=length_s)
