"""Measured trials grouped into cells: one candidate at one point of one workload, in one role."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pandas as pd

from kafkabench.analysis.intervals import one_sample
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
    "broker_cpu_s_per_gib": Metric("broker CPU per GiB", "CPU seconds per GiB", lower_is_better=True),
    "records_per_load_cpu_s": Metric("load per CPU second", "records per CPU second of the load generator"),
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

    @property
    def limited_by_load(self) -> bool:
        """Whether at least half of the trials were held back by the load generator, or by its own link."""
        held_back = [
            row.get("bottleneck") == "load generator" or "of load host" in (row.get("evidence") or "")
            for row in self.rows
        ]
        return bool(held_back) and 2 * sum(held_back) >= len(held_back)

    @property
    def fixed_rate(self) -> float | None:
        """The one rate that was chosen beforehand and kept up, if there is one."""
        rates = self.kinds("offered_per_s")
        kept = all((row.get("records_per_s") or 0) >= 0.95 * (row.get("offered_per_s") or 0) for row in self.rows)
        return rates.pop() if len(rates) == 1 and kept and not self.values("search") else None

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

    def interval(self, metric: str) -> tuple[float, float] | None:
        """The 95% interval of the geometric mean over clusters. One cluster gives none."""
        levels = list(self.levels(metric).values())
        if len(levels) < 2:
            return None
        estimate = one_sample(levels)
        half = estimate.half_width() or 0
        return math.exp(estimate.value - half), math.exp(min(estimate.value + half, 700))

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
        if row.get("load_cpu_s") and row.get("records"):
            row["records_per_load_cpu_s"] = row["records"] / row["load_cpu_s"]
        found[key].rows.append(row)
    return list(found.values())
