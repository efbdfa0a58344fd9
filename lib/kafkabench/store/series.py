"""Loading of trials' windows, samples and latency histograms into DataFrames."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from kafkabench.store.entries import Entry
from kafkabench.store.records import Sample, Window
from kafkabench.store.series_checks import LATENCY, SAMPLES, WINDOWS


def _row_count(body: bytes) -> int:
    if b'"' in body:  # a name may hold a line end
        return sum(1 for _ in csv.reader(io.StringIO(body.decode(), newline="")))
    return body.count(b"\n")


def _read_as_one(paths: Mapping[str, Path], labels: Sequence[str]) -> pd.DataFrame:
    """Return one table from files with the same header. One read_csv is faster than many."""
    rows, counts = io.BytesIO(), list[int]()
    for path in paths.values():
        header, line_end, body = path.read_bytes().partition(b"\n")
        rows.write(body if counts else header + line_end + body)
        counts.append(_row_count(body))
    rows.seek(0)
    text = dict.fromkeys(labels, "category")
    table = pd.read_csv(rows, dtype=text, keep_default_na=False, na_values=[""])
    table.insert(0, "trial", pd.Categorical(list(paths)).repeat(counts))
    return table


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline()


def _stacked(
    entries: Iterable[Entry], name: str, columns: Sequence[str], labels: Sequence[str]
) -> pd.DataFrame:
    """Return one table of the named file from every trial whose copy is complete."""
    by_header = defaultdict[bytes, dict[str, Path]](dict)
    for entry in entries:
        if entry.folder and name not in entry.broken and (path := entry.folder / name).exists():
            by_header[_header(path)][entry.trial_name] = path
    if not by_header:
        return pd.DataFrame(columns=["trial", *columns])
    tables = [_read_as_one(paths, labels) for paths in by_header.values()]
    table = pd.concat(tables, ignore_index=True)
    return table.astype(dict.fromkeys(["trial", *labels], "category"))


def window_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, WINDOWS, Window._fields, ["role", "client"])


def sample_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, SAMPLES, Sample._fields, ["host", "metric"])


def latency_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, LATENCY, ["role", "latency_us", "count"], ["role"])


def histogram(entries: Iterable[Entry], role: str) -> dict[int, int]:
    """Return the count of a role's records at each latency in microseconds, over these trials."""
    table = latency_table(entries)
    return dict(table[table["role"] == role].groupby("latency_us")["count"].sum().items())
