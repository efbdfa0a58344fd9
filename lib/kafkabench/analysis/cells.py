"""Measured trials grouped into cells: one candidate at one point of one workload, in one role."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pandas as pd

from kafkabench.store.tables import SETTING

KEY = ["workload", "role", "candidate", "point"]
Row = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    noun: str
    unit: str
    lower_is_better: bool = False


METRICS = {
    "records_per_s": Metric("throughput", "records/s"),
    "mib_per_s": Metric("byte throughput", "MiB/s"),
    "records_per_usd": Metric("throughput per dollar", "records per dollar"),
    "p50_ms": Metric("median latency", "ms", lower_is_better=True),
    "p99_ms": Metric("p99 latency", "ms", lower_is_better=True),
}


@dataclass
class Cell:
    workload: str
    role: str
    candidate: str
    point: str
    settings: dict[str, str]
    rows: list[Row] = field(default_factory=list)  # never a failed trial
    failed: int = 0

    @property
    def key(self) -> Row:
        return {name: getattr(self, name) for name in KEY}

    def values(self, column: str) -> list[Any]:
        return [row[column] for row in self.rows if row.get(column) is not None]

    def kinds(self, column: str) -> set[Any]:
        return set(self.values(column))

    def logs(self, metric: str, *by: str) -> dict[tuple[str, ...], list[float]]:
        """The logarithm of each trial's value, by replicate and any further columns. Empty if one has none."""
        grouped = defaultdict(list)
        if all(value > 0 for value in self.values(metric)):
            for row in self.rows:
                if row.get(metric) is not None:
                    grouped[tuple(row[name] for name in ("replicate", *by))].append(math.log(row[metric]))
        return grouped

    def levels(self, metric: str, *by: str) -> dict[tuple[str, ...], float]:
        """Each cluster reduced to one number."""
        return {key: fmean(logs) for key, logs in self.logs(metric, *by).items()}

    def typical(self, metric: str) -> float | None:
        """The geometric mean over clusters; with a zero among the values, the plain mean."""
        values, levels = self.values(metric), self.levels(metric)
        if len(set(values)) < 2:
            return values[0] if values else None
        return math.exp(fmean(levels.values())) if levels else fmean(values)


def plain_rows(table: pd.DataFrame) -> list[Row]:
    """With None for every kind of missing value."""
    rows: list[Row] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows


def cells(trials: pd.DataFrame) -> list[Cell]:
    """Warm-up, prefill, probe and interrupted trials are left out."""
    found: dict[tuple[str, ...], Cell] = {}
    for row in plain_rows(trials):
        if row["purpose"] != "measure" or row.get("interrupted"):
            continue
        key = tuple(row[name] for name in KEY)
        if key not in found:
            settings = {k.removeprefix(SETTING): v for k, v in row.items() if k.startswith(SETTING) and v is not None}
            found[key] = Cell(row["workload"], row["role"], row["candidate"], row["point"], settings)
        if row["status"] == "failed":
            found[key].failed += 1
            continue
        # In the row's own currency, which comparisons check.
        if row.get("cost_per_hour") and row.get("records_per_s") is not None:
            row["records_per_usd"] = row["records_per_s"] * 3600 / row["cost_per_hour"]
        elif row.get("reported_usd_per_billion_records"):
            row |= {"records_per_usd": 1e9 / row["reported_usd_per_billion_records"], "currency": "USD"}
        found[key].rows.append(row)
    return list(found.values())
