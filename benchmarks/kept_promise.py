"""Whether a measured savings plan delivers on the cluster that it was made for.

    python benchmarks/kept_promise.py

It loads three real brokers with Kafka's own performance tools, scans them, and runs the scanned
study. It then applies the plan's settings to the topics and the tools, and scans the new load. The
target is a bill whose storage and traffic are each within 10% of the plan's. It takes 7 minutes.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import PROGRAM, scratch

from kafka_tools import consumer, producer, running_tools, write_events
from kafkabench.cluster.artifacts import fetch_kafka, program
from lab import running

RACKS = ["rack-1", "rack-2", "rack-3"]
# Each topic's records a second from each rack's producer, its settings, and its other options.
LOAD = {
    "clicks": (400, {"compression.type": "none", "linger.ms": "25"}, []),
    "orders": (
        300,
        {"compression.type": "lz4", "linger.ms": "100"},
        ["--key-distribution", "random", "--record-key-range", "100000"],
    ),
}
# What a scan cannot see. The machines are an assumption: these brokers cost nothing.
BY_HAND = {
    "region": "eu-west-1",
    "instance_type": "m7g.large",
    "volume": "gp3",
    "p99_ms": 1000,
    "without": "[disk_type, instance_type, managed]",
}
Settings = defaultdict[tuple[str, str], dict[str, str]]  # by where they apply, and topic


def kafkabench(*arguments: object, **target: object) -> str:
    sets = [word for key, value in target.items() for word in ("--set", f"target.{key}={value}")]
    command = [PROGRAM, *map(str, arguments), *sets]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def rows(*arguments: object, **target: object) -> Any:
    return json.loads(kafkabench(*arguments, "--format", "json", **target))


def settings_of(plan: Any) -> Settings:
    """Read lines such as "producers of clicks, orders: compression.type=zstd"."""
    found: Settings = defaultdict(dict)
    for line in "\n".join(step["settings"] for step in plan).splitlines():
        head, _, text = line.partition(": ")
        where, _, topics = head.partition(" of ")
        for topic in filter(None, topics.split(", ")):
            found[where, topic] |= dict(pair.split("=") for pair in text.split())
    return found


def tools(bootstrap: str, payloads: Path, planned: Settings) -> Iterator[list[object]]:
    """Yield a producer of each topic in each rack, and a consumer group of each topic."""

    def words(settings: dict[str, str], rack: str) -> list[str]:
        return [f"{key}={value.replace('ZONE', rack)}" for key, value in settings.items()]

    for topic, (rate, own, options) in LOAD.items():
        for rack in RACKS:
            settings = words(own | planned["producers", topic], rack)
            yield producer(bootstrap, topic, rate, payloads, *settings, options=options)
        of_consumers = words({"client.id": topic} | planned["consumers", topic], RACKS[0])
        yield [*consumer(bootstrap, topic, topic), "--command-property", *of_consumers]


def alter_topics(bootstrap: str, planned: Settings) -> None:
    tool = [program("java"), "-cp", f"{fetch_kafka('4.1.1').jars}/*", "kafka.admin.ConfigCommand"]
    for topic in LOAD:
        added = ",".join(f"{k}={v}" for k, v in planned["topic settings", topic].items())
        alter = ["--bootstrap-server", bootstrap, "--alter", "--topic", topic]
        if added:
            subprocess.run([*tool, *alter, "--add-config", added], check=True, capture_output=True)


def scan(folder: Path, name: str, bootstrap: str, planned: Settings, *options: object) -> Path:
    with running_tools(folder / f"{name}.log", *tools(bootstrap, folder / "events", planned)):
        time.sleep(45)  # until the rates are steady, and there are records to sample
        kafkabench("scan", bootstrap, "--watch", "45s", "--out", folder / f"{name}.yml", *options)
    return folder / f"{name}.yml"


def main() -> bool:
    # The plan's broker settings need a restart, so these brokers have them from the start.
    brokers = "{brokers: 3, racks: 3, heap: 400m, tiered_storage: true, jvm_options: [%s]}"
    with scratch() as folder, running(folder, brokers % "-XX:TieredStopAtLevel=1") as lab:
        bootstrap = lab.inner.bootstrap
        write_events(folder / "events")
        for topic in LOAD:
            lab.ask(f"topic {topic} 6 3")
        before = scan(
            folder, "before", bootstrap, defaultdict(dict), "--save-samples", folder / "samples"
        )
        unused = dict.fromkeys(["follower_fetch", "rack_aware_producers"], False)
        brief = ["--set", "confirm.duration=15s", "--set", "clusters=2", "--no-report"]
        kafkabench("run", before, "--out", folder / "trials", *brief, **BY_HAND, **unused)
        plan = [step for step in rows("savings", folder / "trials") if step["saves_usd"]]
        planned = settings_of(plan)
        alter_topics(bootstrap, planned)
        after = scan(folder, "after", bootstrap, planned)
        in_use = {name: any(step["change"] == name for step in plan) for name in unused}
        (bill,) = rows("bill", after, **BY_HAND, **in_use)

    print(f"Today: ${plan[0]['today_usd']:,.2f} a month")
    for step in plan:
        print(f"{step['change']} ({step['basis']}):", step["settings"].replace("\n", "; "))
    errors = {part: bill[part] / plan[-1][part] - 1 for part in ("storage_usd", "traffic_usd")}
    for part, error in errors.items():
        print(f"{part}: promised {plan[-1][part]:,.2f}, found {bill[part]:,.2f} ({error:+.1%})")
    return all(abs(error) <= 0.1 for error in errors.values())


if __name__ == "__main__":
    sys.exit(not main())
