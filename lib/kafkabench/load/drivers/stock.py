"""The `stock` driver: Kafka's own producer and consumer perf tools, one JVM for each client."""

import math
import shlex
import time
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from kafkabench.cluster.artifacts import Kafka, fetch_kafka
from kafkabench.cluster.client_access import client_settings, extra_jars
from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.logs import log_config
from kafkabench.cluster.servers import script_options
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.job import (
    SILENCE_S,
    DriverOutput,
    Finding,
    Job,
    Watcher,
    failure,
    save_output,
    suspect,
)
from kafkabench.store.files import write_whole
from kafkabench.store.records import Client, RoleName
from kafkabench.study.values import MIB
from kafkabench.tool_output.kafka_tools import read_one
from kafkabench.tool_output.roles import summed_role, total
from kafkabench.tool_output.tool_run import ToolRun
from kafkabench.waiting import in_parallel

LEAST_OVERLAP = 0.5
_ENDLESS = 2**31 - 1  # the counter's limit before 3.4
_CONSUMER_FLAGS = {
    "receive.buffer.bytes": "--socket-buffer-size",
    "max.partition.fetch.bytes": "--fetch-size",
}


@dataclass
class ToolProcess:
    role: RoleName
    index: int
    host: Host
    process: str
    wanted: int | None  # the record count, or None to run until stopped
    ended_s: float | None = None
    exit_status: int | None = None
    output_bytes: int = -1
    heard_s: float = 0  # when it last printed something

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index + 1}"


@cache
def _consumer_class(kafka: Kafka) -> str:
    moved = "org.apache.kafka.tools.ConsumerPerformance"
    for jar in kafka.jars.glob("kafka-tools-[0-9]*.jar"):
        with zipfile.ZipFile(jar) as archive:
            if f"{moved.replace('.', '/')}.class" in archive.namelist():
                return moved
    return "kafka.tools.ConsumerPerformance"


def _tools(job: Job) -> list[ToolProcess]:
    def tools(role: RoleName, count: int, wanted: int | None) -> list[ToolProcess]:
        return [
            ToolProcess(
                role, index, job.host_of(index), f"{job.trial.id}-{role}-{index + 1}", wanted
            )
            for index in range(count if role in job.roles else 0)
        ]

    load, consumers = job.load, job.load.consumers
    producers = tools("producer", load.producers.count, load.records_each)
    if consumers is None:
        return producers
    records = (load.records_each or 0) * load.producers.count
    if consumers.group == "shared" and consumers.count > 1:
        # Each consumer may read one poll too many, so with even shares the last would wait for
        # records that were already read.
        poll = int(consumers.settings.get("max.poll.records", 500))
        records = max(records // consumers.count - poll, 1)
    return producers + tools("consumer", consumers.count, records)


def _arguments(job: Job, tool: ToolProcess, kafka: Kafka, config: str) -> list[str]:
    renamed = kafka.number >= (4, 2)
    producers, consumers = job.load.producers, job.load.consumers
    if tool.role == "producer" or consumers is None:
        flags = {
            "--num-records": tool.wanted or (_ENDLESS if kafka.number < (3, 4) else 10**14),
            "--record-size": producers.record_bytes,
            "--throughput": producers.rate // producers.count if producers.rate else -1,
            "--command-config" if renamed else "--producer.config": config,
        }
        main = "org.apache.kafka.tools.ProducerPerformance"
    else:
        flags = {
            "--bootstrap-server": job.cluster.bootstrap,
            "--num-records" if renamed else "--messages": tool.wanted,
            "--group": job.topic.groups[tool.index % len(job.topic.groups)],
            "--timeout": round(consumers.timeout * 1000),
            "--command-config" if renamed else "--consumer.config": config,
        }
        # The tool overwrites these two settings with its own flags' defaults.
        flags |= {
            flag: consumers.settings[key]
            for key, flag in _CONSUMER_FLAGS.items()
            if key in consumers.settings
        }
        main = _consumer_class(kafka)
    return [
        main,
        "--topic",
        job.topic.name,
        *(str(word) for pair in flags.items() for word in pair),
    ]


def _define(job: Job, host: Host, tools: list[ToolProcess]) -> list[str]:
    generators = job.cluster.study.load_generators
    kafka, software = fetch_kafka(generators.kafka), job.cluster.software(host, "load")
    log_option, log_text = log_config(kafka.number, server=False)
    options = [
        f"-Xmx{generators.heap_of(job.load.traits) // MIB}m",
        *script_options(generators.jvm_options),
        log_option,
    ]
    own = {
        "producer": job.load.producers.settings,
        "consumer": job.load.consumers.settings if job.load.consumers else {},
    }
    files = {
        f"private/{role}.properties": properties_text(
            client_settings(job.cluster, host) | job.cluster.with_secrets(own[role])
        )
        for role in own
    }
    class_path = [
        f"{folder}/*" for folder in (software.jars, *map(host.stage, extra_jars(job.cluster)))
    ]
    commands = {}
    for tool in tools:
        arguments = _arguments(
            job, tool, kafka, str(host.folder / f"private/{tool.role}.properties")
        )
        commands[tool.process] = job.cluster.java(host, "load", class_path, *options, *arguments)
        files[f"processes/{tool.process}/log.properties"] = log_text
    host.put(files)
    host.define(commands)
    return [shlex.join(argv) for argv in commands.values()]


def _poll_host(host: Host, tools: list[ToolProcess], waited_s: float) -> None:
    """Record which of a host's tools have exited, and raise if a producer prints nothing."""
    running = [tool for tool in tools if tool.ended_s is None]
    states = host.states([tool.process for tool in running]) if running else {}
    for tool in running:
        state = states[tool.process]
        if not state.running:
            tool.ended_s, tool.exit_status = time.monotonic(), state.exit_status
        elif tool.output_bytes != state.output_bytes:
            tool.output_bytes, tool.heard_s = state.output_bytes, waited_s
        elif tool.role == "producer" and waited_s - tool.heard_s > SILENCE_S:
            raise KafkabenchError(f"{tool.name} had no record acknowledged for {SILENCE_S} s")


def _wait(job: Job, watcher: Watcher, by_host: dict[Host, list[ToolProcess]]) -> None:
    """Wait until every tool has ended, or the trial's duration is over."""
    tools = [tool for its in by_host.values() for tool in its]
    endless = all(tool.wanted is None for tool in tools)
    for waited in job.cluster.polls(math.inf, 0.4):
        for host, its in by_host.items():
            _poll_host(host, its, waited)
        watcher.watch()
        running = [tool for tool in tools if tool.ended_s is None]
        if not running:
            return
        time_is_up = endless and waited > (job.load.duration or 0)
        if time_is_up and all(_long_enough(job, tool) for tool in running):
            return


def _long_enough(job: Job, tool: ToolProcess) -> bool:
    """Return whether a tool's progress lines cover the trial's duration.

    The tool has no duration flag, and its JVM's startup time must not count.
    """
    printed = read_one(
        "producer",
        tool.host.get_log(f"processes/{tool.process}/stdout").decode(errors="replace"),
        "",
    )
    return sum(window.length_s for window in printed.windows) >= (job.load.duration or 0) - 0.05


def judge(name: str, run: ToolRun, exit_status: int | None, wanted: int | None) -> list[Finding]:
    """Return the findings for one tool's run. `wanted` is None if it ran until stopped."""
    status, reason = run.verdict()
    counted = run.totals.records or 0 if run.totals else 0
    if status != "failed" and wanted is not None:
        if exit_status != 0:
            status, reason = "failed", f"it exited with status {exit_status}"
        elif counted < wanted:
            status, reason = "failed", f"it counted {counted:,} of {wanted:,} records"
    return [] if status == "ok" else [Finding(status, f"{name}: {reason}")]


def _totals_from_windows(run: ToolRun, record_bytes: int) -> Client | None:
    records, seconds = sum(w.records for w in run.windows), sum(w.length_s for w in run.windows)
    if not seconds:
        return None
    rate = records / seconds
    return Client(
        name="",
        records=records,
        records_per_s=round(rate, 1),
        mib_per_s=round(rate * record_bytes / MIB, 4),
    )


def _overlap(tools: list[ToolProcess], clients: list[Client]) -> list[Finding]:
    """Return a finding if the clients overlapped too little for their rates to be summed."""
    ends = [tool.ended_s for tool in tools if tool.ended_s]
    lengths = [
        client.records / client.records_per_s
        for client in clients
        if client.records and client.records_per_s
    ]
    if len(tools) < 2 or not len(tools) == len(ends) == len(lengths):
        return []
    span = max(ends) - min(end - length for end, length in zip(ends, lengths, strict=True))
    share = sum(lengths) / len(lengths) / span
    if share >= LEAST_OVERLAP:
        return []
    return [
        suspect(
            f"each {tools[0].role} ran for only {share:.0%} of the trial, "
            "so their summed rate is too high"
        )
    ]


def _read(job: Job, tool: ToolProcess) -> ToolRun:
    """Save a tool's output with the trial, and return it parsed."""
    stdout = save_output(job.cluster, tool.host, job.trial, tool.process, "stdout")
    stderr = save_output(job.cluster, tool.host, job.trial, tool.process, "stderr")
    printed = read_one(tool.role, stdout, stderr)
    if tool.wanted is None and tool.ended_s is None:
        printed.totals = _totals_from_windows(printed, job.load.producers.record_bytes)
    return printed


def _client(job: Job, tool: ToolProcess, printed: ToolRun) -> Client:
    client = printed.totals or Client(name="")
    about = {
        "name": tool.name,
        "host": tool.host.name,
        "cpu_s": tool.host.cpu_seconds(tool.process),
    }
    if client.records_per_s:  # the producer prints its MB/sec to two decimals only
        about["mib_per_s"] = round(client.records_per_s * job.load.producers.record_bytes / MIB, 6)
    return client.model_copy(update=about)


def _outcome(job: Job, tools: list[ToolProcess], troubles: list[Finding]) -> DriverOutput:
    roles, windows, findings = [], [], list(troubles)
    for role in job.roles:
        its_tools, clients = [tool for tool in tools if tool.role == role], []
        for tool in its_tools:
            printed = _read(job, tool)
            findings += judge(tool.name, printed, tool.exit_status, tool.wanted)
            windows += [window._replace(client=tool.name) for window in printed.windows]
            clients.append(_client(job, tool, printed))
        findings += _overlap(its_tools, clients)
        roles.append(summed_role(role, clients))
    cpu_s = total(role.load_cpu_s for role in roles)
    roles = [role.model_copy(update={"load_cpu_s": cpu_s}) for role in roles]
    acknowledged = next((role.records for role in roles if role.role == "producer"), None)
    counted_all = job.load.records_each is not None
    return DriverOutput(roles, windows, findings, acknowledged, counted_all)


def run(job: Job, watcher: Watcher) -> DriverOutput:
    tools = _tools(job)
    by_host = defaultdict(list)
    for tool in tools:
        by_host[tool.host].append(tool)
    processes = {host: [tool.process for tool in its] for host, its in by_host.items()}
    commands = in_parallel(lambda host: _define(job, host, by_host[host]), by_host)
    raw = job.cluster.folder.trial_path(job.trial.id) / "raw"
    write_whole(raw / "commands", "".join(f"{line}\n" for lines in commands for line in lines))
    troubles = []
    try:
        watcher.begin()
        in_parallel(lambda host: host.start(processes[host]), by_host)
        _wait(job, watcher, by_host)
    except KafkabenchError as error:
        troubles.append(failure(error))
    finally:
        in_parallel(lambda host: host.stop(processes[host]), by_host)
    outcome = _outcome(job, tools, troubles)
    in_parallel(lambda host: host.forget(processes[host]), by_host)
    return outcome
