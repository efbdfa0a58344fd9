"""Which candidates meet a target, with what headroom, and at what cost a month."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from kafkabench.analysis.cells import Cell, Row, cells
from kafkabench.study.prices import HOURS_PER_MONTH, PriceItem
from kafkabench.study.schema import Target
from kafkabench.study.values import MIB

ORDER = ["meets", "unsure", "misses"]
COLUMNS = [
    "candidate",
    "workload",
    "point",
    "verdict",
    "sustained",
    "headroom_pct",
    "p99_ms",
    "cost_per_month",
    "currency",
    "why",
]
_SAME_RATE = 0.99  # a fixed rate is achieved to within 1%, and counts as that rate


def _verdict(cell: Cell, timed: Cell, target: Target, metric: str, wanted: float) -> tuple[str, str]:
    rates, latencies = cell.interval(metric), timed.interval("p99_ms")
    if rates is None:
        return "unsure", "one cluster gives no interval"
    needed = wanted * (1 + target.headroom_pct / 100)
    paced = bool(cell.values("offered_per_s"))
    # A rate that was chosen, or one that the load generator set, is only a floor under what the cluster can do.
    floor = (paced and cell.kinds("search") != {"rate"} and False not in cell.kinds("held")) or cell.limited_by_load
    floor = floor or (bool(cell.kinds("search")) and len(cell.values("search_high")) < len(cell.rows))
    if rates[1] < needed * (_SAME_RATE if floor else 1) and not floor:
        return "misses", "its rate is below the target and its headroom"
    if target.p99_ms and latencies and latencies[0] > target.p99_ms:
        if paced and rates[0] <= needed:
            return "misses", "its p99 is above the limit at no more than the rate needed"
        return "unsure", "its p99 is above the limit, but at a higher rate than is needed"
    if rates[0] < needed * (_SAME_RATE if floor else 1):
        return "unsure", "it was not driven to the rate needed" if floor else "its interval includes the rate needed"
    if target.p99_ms and not (latencies and latencies[1] <= target.p99_ms):
        return "unsure", "its p99 interval includes the limit" if latencies else "it has no p99"
    if cell.failed:
        return "unsure", "some of its trials failed"
    return "meets", ""


def _row(cell: Cell, reading: Cell | None, target: Target, price: Sequence[PriceItem], brokers: int | None) -> Row:
    metric, wanted = (
        ("mib_per_s", target.mib_per_s) if target.mib_per_s else ("records_per_s", target.records_per_s or 0)
    )
    steady = replace(cell, rows=[row for row in cell.rows if not row["burst"]])
    row = cell.key | {"verdict": "unsure", "why": "only bursts were measured"}
    if not cell.rows:
        return row | {"verdict": "misses", "why": "every trial failed"}
    if not steady.values(metric):
        return row
    timed = reading if reading and reading.values("p99_ms") else steady
    verdict, why = _verdict(steady, timed, target, metric, wanted)
    sustained = steady.typical(metric) or 0
    row |= {"verdict": verdict, "why": why, "sustained": sustained, "headroom_pct": 100 * (sustained / wanted - 1)}
    # Traffic is paid for at the target's rate, not at the highest that was measured.
    gb_per_hour = [
        (c.typical("network_mib_per_s") or c.typical("mib_per_s") or 0) * wanted / sustained * MIB * 3600 / 1e9
        if c
        else 0
        for c in (steady, reading)
    ]
    if hourly := sum(item.each_per_hour(*gb_per_hour) * item.units(brokers) for item in price):
        row |= {"cost_per_month": hourly * HOURS_PER_MONTH, "currency": price[0].currency}
    return row | {"p99_ms": timed.typical("p99_ms")}


def decide(
    trials: pd.DataFrame, target: Target, prices: Mapping[str, tuple[list[PriceItem], int | None]]
) -> pd.DataFrame:
    """Each candidate at its best point, those that meet the target first and the cheapest first among those.

    `prices` gives each candidate's price items and its number of brokers. Results of the `wire` driver are left
    out: they show no rate that an application would get.
    """
    found = [
        cell for cell in cells(trials) if target.workload in (None, cell.workload) and cell.kinds("driver") != {"wire"}
    ]
    consumers = {(c.workload, c.candidate, c.point): c for c in found if c.role == "consumer"}
    rows = [
        _row(cell, consumers.get((cell.workload, cell.candidate, cell.point)), target, *prices[cell.candidate])
        for cell in found
        if cell.role == "producer"
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[4:8], "float64"))
    table = table.assign(rank=table["verdict"].map(ORDER.index))
    best = table.sort_values(["rank", "sustained"], ascending=[True, False], kind="stable").drop_duplicates("candidate")
    return best.sort_values(["rank", "cost_per_month"], kind="stable")[COLUMNS].reset_index(drop=True)
