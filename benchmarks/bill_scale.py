"""How long `kafkabench bill` and `savings` take for a target with many topics.

    python benchmarks/bill_scale.py [TOPICS]

The targets for 5,000 topics are 3 s for `bill`, and 10 s for `bill --any-type` and `savings`. Each
time is the median of five runs of the whole command, and is also given as a multiple of the time
for four topics. For `savings`, the largest topics have the ratios that a scan would give them.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

PROGRAM = Path(sys.executable).with_name("kafkabench")
CASES = {
    "bill": (["bill"], 3),
    "bill --by topic": (["bill", "--by", "topic", "--format", "csv"], 3),
    "bill --set": (["bill", "--set", "target.local_retention=12h"], 3),
    "bill --any-type": (["bill", "--any-type"], 10),
    "savings": (["savings"], 10),
}


SAMPLED = (
    ", record_bytes: 500, producers: 2, sampled_ratios: {4: {none: [0.9, 1], snappy: [1.9, 4], "
    "zstd: [2.5, 9]}, 32: {lz4: [2.9, 4], zstd: [4.6, 7]}, 128: {lz4: [3.1, 4], zstd: [5.2, 7]}}"
)


def study(topics: int, sampled: int) -> str:
    """Return an invented cluster whose topics differ in every key."""
    pick = random.Random(1)
    lines = ["target:", "  instance_type: m7g.2xlarge", "  average_pct: 45", "  topics:"]
    for number in range(topics):
        lines.append(
            f"    - {{name: team{number % 40}.events.v{number}, "
            f"bytes_in_mib_per_s: {pick.lognormvariate(-4, 2):.6f}, "
            f"compression: {pick.choice(['none', 'snappy', 'zstd'])}, "
            f"retention: {pick.randint(1, 30)}d, consumer_groups: {pick.uniform(0, 4):.2f}, "
            f"partitions: {pick.randint(1, 12)}, keyed_pct: {pick.randint(0, 100)}"
            f"{SAMPLED if number < sampled else ''}}}"
        )
    return "\n".join(lines)


def seconds(path: Path, options: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([PROGRAM, *options, path], check=True, capture_output=True)
    return time.perf_counter() - start


def main(topics: int = 5000) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{count}.yml") for count in (4, topics)]
        met = []
        for name, (options, limit) in CASES.items():
            for path in paths:
                path.write_text(study(int(path.stem), 200 if name == "savings" else 0))
            rounds = [[seconds(path, options) for path in paths] for _ in range(5)]
            few, many = map(median, zip(*rounds, strict=True))
            met.append(many < limit)
            print(f"{name:16} {many:4.1f} s (target {limit} s), {many / few:.1f} times four topics")
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
