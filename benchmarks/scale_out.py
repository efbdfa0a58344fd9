"""Up to 8 load hosts and 1,000 clients: how close they start, and what the controller uses.

Each host is a network namespace with its own sshd, so this needs root.
"""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import PROGRAM, scratch

from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.store.folders import RunFolder
from machines import Network, new_key

CLIENTS_EACH = 125
STUDY = """
cluster:
  provider: {{kind: ssh, brokers: 10.99.0.10, load: {load}, identity: id, known_hosts: known,
             folder: {folder}}}
  jdk: {java}
load_generators: {{jdk: {java}, heap: 512MiB, jvm_options: -XX:TieredStopAtLevel=1}}
clusters: 1
repeats: 3
workloads:
  - {{name: many, duration: 10s, topic: {{partitions: 1}},
     producers: {{count: {clients}, rate: {clients}}}}}
"""


def controller(argv: list[object], folder: Path) -> tuple[float, float]:
    """The CPU seconds and the peak MB of a command with its kernel."""
    runner, cpu_s, peak = psutil.Popen(argv, cwd=folder, stderr=subprocess.DEVNULL), {}, 0
    while runner.poll() is None:
        with suppress(psutil.Error):
            parts = [runner, *runner.children()]
            cpu_s |= {part.pid: sum(part.cpu_times()[:2]) for part in parts}
            peak = max(peak, sum(part.memory_info().rss for part in parts))
        time.sleep(0.5)
    return sum(cpu_s.values()), peak / 1e6


fetch_kafka("4.1.1")  # there is no way out of the namespaces
with scratch() as folder:
    network, key = Network(folder / "hosts"), new_key(folder / "id")
    try:
        broker, *load = (f"10.99.0.{n}" for n in range(10, 19))
        known = [network.host(address, key).known for address in (broker, *load)]
        (folder / "known").write_text("".join(known))
        for hosts in (2, 8):
            clients = hosts * CLIENTS_EACH
            keys = {"load": load[:hosts], "clients": clients, "java": program("java")}
            (folder / "study.yml").write_text(STUDY.format(folder=folder, **keys))
            run = ["run", "study.yml", "--out", f"run-{hosts}", "--no-report"]
            cpu_s, peak_mb = controller([*network.within("hub"), PROGRAM, *run], folder)
            (cluster,) = RunFolder(folder / f"run-{hosts}").clusters()
            trials = [trial for trial in cluster.trials() if trial.purpose == "measure"]
            print(
                f"{hosts} hosts, {clients:,} clients: {[t.reason or t.status for t in trials]}, "
                f"starts within {[trial.start_spread_ms for trial in trials]} ms; controller "
                f"{cpu_s:.1f} CPU seconds and {peak_mb:.0f} MB",
                flush=True,
            )
    finally:
        network.close()
