"""Checks that a trial's CSV files (windows, latencies and samples) are complete."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kafkabench.store.histograms import merged, percentile_ms
from kafkabench.store.records import Trial
from kafkabench.study.drivers import driver_of

SERIES = WINDOWS, LATENCY, SAMPLES = "windows.csv", "latency.csv", "samples.csv"


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def line_counts(folder: Path) -> dict[str, int]:
    contents = {name: _content(folder / name) for name in SERIES}
    return {name: content.count(b"\n") for name, content in contents.items() if content}


def _used_java_driver(trial: Trial) -> bool:
    return bool(trial.driver and not trial.source and driver_of(trial.driver).stays_warm)


def _has_all_windows(trial: Trial, lines: list[str]) -> bool:
    counted = Counter[str]()
    for row in csv.DictReader(lines):
        counted[row["role"]] += int(row["records"])
    return all(counted[role.role] >= (role.records or 0) for role in trial.roles)


def _has_all_latencies(trial: Trial, lines: list[str]) -> bool:
    histograms = merged(lines[1:])
    for role in (role for role in trial.roles if role.latency_kind):
        counts = histograms.get(role.role, Counter())
        if role.latency_kind == "request":  # one count for many records
            if percentile_ms(counts, 50) != role.p50_ms:
                return False
        elif counts.total() < (role.records or 0) - (role.duplicate_records or 0):
            return False
    return True


def _matches_totals(trial: Trial, name: str, content: bytes | None) -> bool:
    """Return whether a file agrees with the totals of a trial that stores no line counts."""
    checked = _used_java_driver(trial) and trial.status != "failed"
    if content is None:
        expected = {
            WINDOWS: checked,
            LATENCY: checked and any(role.latency_kind for role in trial.roles),
            SAMPLES: any(host.typical for host in trial.usage),
        }
        return not expected[name]
    if content.count(b"\n") < 2 or not content.endswith(b"\n"):
        return False
    if not checked or name == SAMPLES:
        return True
    has_all = _has_all_windows if name == WINDOWS else _has_all_latencies
    try:
        return has_all(trial, content.decode().splitlines())
    except (ValueError, KeyError, TypeError):
        return False


def broken_series(folder: Path, trial: Trial) -> Iterator[str]:
    """Yield the names of a trial's files that are missing, truncated or empty."""
    if trial.lines is None:
        yield from (
            name for name in SERIES if not _matches_totals(trial, name, _content(folder / name))
        )
        return
    for name, lines in trial.lines.items():
        if (_content(folder / name) or b"").count(b"\n") != lines:
            yield name
