"""The share of one core that the host sampler and the JMX sampler take during a trial.

Linux only.
"""

import time
from pathlib import Path

from measuring import cpu_seconds, scratch

from helpers import processes_of, server_process
from lab import running

SECONDS = 30

with (
    scratch() as folder,
    running(folder, "{heap: 512m}") as lab,
    lab.measuring(duration=f"{SECONDS + 8}s", producers={"rate": 2000}),
):
    (sampler,) = processes_of(lab.cluster.id, "sample.awk")
    tasks = Path(f"/proc/{server_process(lab.cluster.id, 'broker-1').pid}/task").iterdir()
    agent = next(task for task in tasks if (task / "comm").read_text().startswith("kafkabench-jmx"))

    def used() -> list[float]:
        return [cpu_seconds(sampler), int((agent / "schedstat").read_text().split()[0]) / 1e9]

    before = used()
    time.sleep(SECONDS)
    for name, start, end in zip(("host sampler", "JMX sampler"), before, used(), strict=True):
        print(f"{name}: {(end - start) / SECONDS:.2%} of one core")
