"""What the benchmarks share: timing a command with its memory, and a cluster that is always torn down."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
PROGRAM = Path(sys.executable).with_name("kafkabench")


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of a kafkabench command with all its children."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen([PROGRAM, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return time.monotonic() - start, peak / 1e6


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def cpu_seconds(process: psutil.Process) -> float:
    """With its ended children's."""
    return sum(process.cpu_times()[:4])
