"""How the time and memory of `kafkabench scan` grow with the partitions of a real broker.

    python benchmarks/scan_scale.py

It fills a broker with 200 partitions in 20 topics, and then with 2,000 in 200. Each partition has
a week of back-dated records, so every hour of it is looked up, and every topic is sampled and
rebuilt. The targets for 2,000 are 60 s beyond the watch, 500 MB for Python and Java together, and
at most ten times the time for 200.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))

from lab import running

PROGRAM = Path(sys.executable).with_name("kafkabench")
PARTITIONS_PER_TOPIC = 10
WATCH_S = 1  # so that both snapshots are taken
A_WEEK = "10000:0:8000"  # from and to minutes ago, and records: 1.8 MB in each topic


def scan(bootstrap: str) -> tuple[float, float, str]:
    """Return a scan's seconds beyond the watch, its peak memory in MB, and its last words."""
    start, peak = time.perf_counter(), 0
    command = [PROGRAM, "scan", bootstrap, "--watch", f"{WATCH_S}s"]
    with tempfile.TemporaryFile("w+") as said:
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=said)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        said.seek(0)
        lines = said.read().strip().splitlines()
    if process.returncode:
        sys.exit("\n".join(lines))
    return time.perf_counter() - start - WATCH_S, peak / 1e6, lines[-1]


def main() -> bool:
    found, made = [], 0
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), "{heap: 1g}") as lab:
        for topics in (20, 200):
            for number in range(made, topics):
                lab.ask(f"topic t{number} {PARTITIONS_PER_TOPIC} 1")
                lab.ask(f"write t{number} {A_WEEK}")
                lab.ask(f"commit group{number} t{number} 1")
            made = topics
            if not found:
                scan(lab.inner.bootstrap)  # this compiles the helper
            found.append(scan(lab.inner.bootstrap))
            seconds, megabytes, read = found[-1]
            partitions = topics * PARTITIONS_PER_TOPIC
            print(f"{partitions:5,} partitions: {seconds:4.1f} s, {megabytes:.0f} MB. {read}")
    (few, _, _), (many, megabytes, _) = found
    print(f"Ten times the partitions took {many / few:.1f} times as long.")
    return many < 60 and megabytes < 500 and many <= 10 * few


if __name__ == "__main__":
    sys.exit(not main())
