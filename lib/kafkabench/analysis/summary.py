"""Each cell's figures: its rate with an interval or a range, its latency, and its cost in each published unit."""

from statistics import fmean, mode

import pandas as pd

from kafkabench.analysis.cells import KEY, Cell, Row, cells
from kafkabench.study.prices import HOURS_PER_MONTH

_RATES = ["records_per_s", "low_per_s", "high_per_s", "min_per_s", "max_per_s", "mib_per_s"]
_MORE = ["offered_per_s", "network_mib_per_s", "compression_ratio", "search_low", "search_high"]
_LATENCIES = ["p50_ms", "p99_ms", "p99_low_ms", "p99_high_ms", "latency_kind"]


def _summary(cell: Cell) -> Row:
    row = cell.key | {"clusters": len(cell.kinds("replicate")), "trials": len(cell.rows), "failed": cell.failed}
    row |= {name: cell.typical(name) for name in ("records_per_s", "mib_per_s", *_MORE)}
    if rates := cell.values("records_per_s"):
        row |= {"min_per_s": min(rates), "max_per_s": max(rates)}
    row["low_per_s"], row["high_per_s"] = cell.interval("records_per_s") or (None, None)
    if len(kinds := cell.kinds("latency_kind")) <= 1:
        row |= {
            "latency_kind": next(iter(kinds), None),
            "p50_ms": cell.typical("p50_ms"),
            "p99_ms": cell.typical("p99_ms"),
        }
        row["p99_low_ms"] = min(cell.values("p99_low_ms"), default=None)
        row["p99_high_ms"] = max(cell.values("p99_high_ms"), default=None)
    return row


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """`low` and `high` are a 95% interval over clusters; `min` and `max` are the range of the trials."""
    columns = [*KEY, "clusters", "trials", "failed", *_RATES, *_MORE, *_LATENCIES]
    table = pd.DataFrame(map(_summary, cells(trials)), columns=columns)
    return table.astype(dict.fromkeys([*_RATES, *_MORE, *_LATENCIES[:-1]], "float64"))


def _cost(cell: Cell) -> Row | None:
    per_unit, currencies = cell.typical("records_per_usd"), cell.kinds("currency")
    if not per_unit or len(currencies) != 1:
        return None
    currency = currencies.pop()
    money, rate, mib = currency.lower(), cell.typical("records_per_s"), cell.typical("mib_per_s")
    hourly, broker = cell.typical("cost_per_hour"), cell.typical("broker_cost_per_hour")
    return cell.key | {
        "currency": currency,
        f"{money}_per_hour": hourly,
        f"{money}_per_billion_records": 1e9 / per_unit,
        "million_records_per_cent": per_unit / 1e8,
        f"records_per_s_per_broker_{money}_hour": rate / broker if rate and broker else None,
        f"{money}_per_month_per_mib_s": hourly * HOURS_PER_MONTH / mib if hourly and mib else None,
    }


def cost(trials: pd.DataFrame) -> pd.DataFrame:
    """Only cells with a price. Columns are named for their currency, so two currencies never share one."""
    rows = [row for row in map(_cost, cells(trials)) if row]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*KEY, "currency"])


def bottlenecks(trials: pd.DataFrame) -> pd.DataFrame:
    """Each cell's commonest limit, with the evidence from one trial that had it."""
    rows = []
    for cell in (cell for cell in cells(trials) if cell.rows):
        name = mode(cell.values("bottleneck") or [None])
        example = next(row for row in cell.rows if row["bottleneck"] == name)
        load = [
            row["load_cpu_s"] * 1024 * row["records_per_s"] / row["mib_per_s"] / row["records"]
            for row in cell.rows
            if all(row[n] for n in ("load_cpu_s", "mib_per_s", "records"))
        ]
        bursts = dict.fromkeys(part for burst in cell.values("burst") for part in burst.split(", "))
        cpu = cell.typical("broker_cpu_s_per_gib"), fmean(load) if load else None
        rows.append([*cell.key.values(), name, example["evidence"], example["trial"], ", ".join(bursts) or None, *cpu])
    figures = ["broker_cpu_s_per_gib", "load_cpu_s_per_gib"]
    table = pd.DataFrame(rows, columns=[*KEY, "bottleneck", "evidence", "trial", "burst", *figures])
    return table.astype(dict.fromkeys(figures, "float64"))
