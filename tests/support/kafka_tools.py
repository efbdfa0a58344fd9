"""A known load, from Kafka's own performance tools."""

import json
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

from kafkabench.cluster.artifacts import fetch_kafka, program

PRIVATE = "cardholder"  # a word that is in every record


def write_events(path, count=20_000):
    """Write invented JSON events of about 250 bytes, one on each line."""
    draw, pages = random.Random(1), [f"/shop/item/{n}" for n in range(300)]
    events = (
        {
            "id": f"{draw.getrandbits(64):016x}",
            PRIVATE: f"customer-{draw.randrange(5000)}",
            "page": draw.choice(pages),
            "agent": draw.choice(["Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (Macintosh)"]),
            "status": draw.choice(["authorized", "captured", "declined"]),
            "amount": {"cents": draw.randrange(100_000), "currency": "EUR"},
            "time": 1_790_000_000_000 + 7 * n,
        }
        for n in range(count)
    )
    Path(path).write_text("".join(f"{json.dumps(event)}\n" for event in events))
    return Path(path)


def producer(bootstrap, topic, rate, payloads, *settings, options=()):
    return [
        *("ProducerPerformance", "--bootstrap-server", bootstrap, "--topic", topic),
        *("--num-records", 10**9, "--throughput", rate, "--payload-file", payloads, *options),
        *("--command-property", f"client.id={topic}", *settings),
    ]


def consumer(bootstrap, topic, group):
    return [
        *("ConsumerPerformance", "--bootstrap-server", bootstrap, "--topic", topic),
        *("--num-records", 10**9, "--group", group, "--timeout", 600_000),
    ]


@contextmanager
def running_tools(log, *commands):
    """Run the tools until the block ends. They are those of 4.4, whose producer can set keys."""
    argv = [program("java"), "-Xmx400m", "-cp", f"{fetch_kafka('4.4.0').jars}/*"]
    argv += [Path(__file__).with_name("Tools.java"), *("\n".join(map(str, c)) for c in commands)]
    with Path(log).open("w") as out:
        process = subprocess.Popen(argv, stdout=out, stderr=out)
    try:
        yield
    finally:
        process.kill()
        process.wait()
