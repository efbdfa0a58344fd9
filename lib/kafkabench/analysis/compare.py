"""Percent improvement, with an interval and a verdict that agree. A positive figure always means better."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from kafkabench.analysis.cells import METRICS, Cell, Row, cells
from kafkabench.analysis.intervals import ALPHA, Estimate, clusters_needed, one_sample, welch
from kafkabench.analysis.pairing import Pairing, default_comparisons, pairings, volume_comparisons
from kafkabench.store.tables import each_trial_once
from kafkabench.study.comparisons import Comparison
from kafkabench.study.kafka_settings import known

DEFAULT_METRICS = ("records_per_s", "records_per_usd", "p99_ms", "broker_cpu_s_per_gib")
_THROUGHPUT = ("records_per_s", "mib_per_s", "records_per_usd")
LOAD_LIMITED = "the load generator was the limit"
BURST = "a rate was above an instance's baseline allowance, and could not be kept up"
ABOUT_CLIENT = "this describes the client, which was the limit"
MEAN, GEOMETRIC_MEAN = "mean of points", "geometric mean of points"
ONE_CLUSTER = "one cluster gives no interval"
_TEXT = ["workload", "point", "metric", "candidate", "baseline", "verdict", "role", "scope", "method", "note"]
_WHOLE = ["points", "clusters", "clusters_needed", "failed", "baseline_failed"]
COLUMNS = [
    *("workload", "point", "metric", "candidate", "baseline", "improvement_pct", "low_pct", "high_pct", "verdict"),
    *("role", "scope", "value", "baseline_value", "speed_pct", "price_pct", "cost_multiple", "method", *_WHOLE, "note"),
]
Pair = tuple[Cell, Cell]


@dataclass
class _Line:
    row: Row
    estimate: Estimate | None = None
    blur: float = 0  # how far rounding by the tool may have moved the log ratio
    barred: frozenset[str] = frozenset()  # verdicts that failures rule out
    remark: str | None = None  # LOAD_LIMITED, BURST or ABOUT_CLIENT


def percent(log_ratio: float, metric: str) -> float:
    """Half the latency is 50% better; twice the throughput is 100% better."""
    change = 100 * math.expm1(min(log_ratio, 700))
    return -change if METRICS[metric].lower_is_better else change


def verdict(low_pct: float, high_pct: float, margin_pct: float) -> str:
    if -margin_pct <= low_pct and high_pct <= margin_pct:
        return "equivalent"
    return "better" if low_pct > 0 else "worse" if high_pct < 0 else "inconclusive"


def _over_points(by_point: Sequence[dict[Any, float]]) -> list[float]:
    """Each cluster's mean over the points. One that lacks a point is left out: its mean would be of other points."""
    return [fmean(levels[key] for levels in by_point) for key in by_point[0] if all(key in rest for rest in by_point)]


def _differences(subject: Cell, baseline: Cell, metric: str) -> dict[str, float]:
    """By replicate, from trials of the same deployment only."""
    ours, theirs = subject.levels(metric, "cluster"), baseline.levels(metric, "cluster")
    grouped = defaultdict(list)
    for key in (key for key in ours if key in theirs):
        grouped[key[0]].append(ours[key] - theirs[key])
    return {replicate: fmean(differences) for replicate, differences in grouped.items()}


def _paired(pair: Pair) -> bool:
    """Points of one candidate share its clusters, unless an imported table says that they did not."""
    return pair[0].candidate == pair[1].candidate and bool(pair[0].kinds("replicate") & pair[1].kinds("replicate"))


def _estimate(pairs: Sequence[Pair], metric: str) -> Estimate | None:
    if _paired(pairs[0]):
        differences = _over_points([_differences(*pair, metric) for pair in pairs])
        return one_sample(differences) if differences else None
    sides = [_over_points([pair[side].levels(metric) for pair in pairs]) for side in (0, 1)]
    return welch(*sides) if all(sides) else None


def _obstacle(pair: Pair, metric: str) -> str | None:
    """Why these two cannot be put in a ratio."""
    if not all(cell.rows for cell in pair):
        return "every trial of one side failed"
    if metric == "records_per_usd" and len(currencies := pair[0].kinds("currency") | pair[1].kinds("currency")) > 1:
        return f"prices are in {' and '.join(sorted(currencies))}, and no exchange rate was given"
    if metric.endswith("_ms") and len(pair[0].kinds("latency_kind") | pair[1].kinds("latency_kind")) > 1:
        return "the latencies are of different kinds"
    if any(value <= 0 for cell in pair for value in cell.values(metric)):
        return "a value of 0 is below what the tool resolves, and gives no ratio"
    return None


def _blur(pairs: Sequence[Pair], metric: str) -> float:
    """The stock tools cut latency down to whole milliseconds, so 1 against 2 may be 1.99 against 2.00."""
    values = [value for pair in pairs for cell in pair for value in cell.values(metric)]
    if not metric.endswith("_ms") or any(value % 1 for value in values):
        return 0
    return fmean(math.log1p(1 / min(cell.typical(metric) or 1 for cell in pair)) for pair in pairs)


def _line(pairs: Sequence[Pair], metric: str, row: Row) -> _Line:
    row |= {"points": len(pairs), "method": "paired t" if _paired(pairs[0]) else "Welch t"}
    estimate = _estimate(pairs, metric)
    if estimate is None:
        return _Line(row | {"note": "no cluster measured both sides at every point"})
    row |= {"improvement_pct": percent(estimate.value, metric), "clusters": estimate.clusters}
    if metric == "records_per_usd" and (speed := _estimate(pairs, "records_per_s")):
        price = estimate.value - speed.value
        row |= {"speed_pct": percent(speed.value, metric), "price_pct": round(percent(price, metric), 9)}
        row["cost_multiple"] = round(math.exp(-price), 9)
    return _Line(row, estimate, _blur(pairs, metric))


def _is_client_setting(name: str) -> bool:
    return name in ("driver", "synchronous") or name.removeprefix("consumer.") in known("producer") | known("consumer")


def _lines(pairing: Pairing, metric: str, failures: Counter[tuple[str, str]]) -> Iterator[_Line]:
    common = {"workload": pairing.workload, "role": pairing.role, "metric": metric}
    common |= {"candidate": pairing.subject, "baseline": pairing.baseline}

    def counted(line: _Line, pairs: Sequence[Pair]) -> _Line:
        # Between candidates, a crash anywhere in the workload counts, during warm-up too.
        apart = pairs[0][0].candidate != pairs[0][1].candidate
        ours, theirs = (
            failures[pairs[0][side].workload, pairs[0][side].candidate] if apart else sum(p[side].failed for p in pairs)
            for side in (0, 1)
        )
        line.row |= {"failed": ours, "baseline_failed": theirs}
        line.barred = frozenset(
            ["better"] * bool(ours) + ["worse"] * bool(theirs) + ["equivalent"] * bool(ours + theirs)
        )
        if any(cell.limited_by_load for pair in pairs for cell in pair):
            line.remark = ABOUT_CLIENT if not apart and any(map(_is_client_setting, pairing.differs)) else LOAD_LIMITED
        # The page cache absorbs some of any short write; an allowance makes one machine look faster than it can stay.
        bursts = [burst for pair in pairs for cell in pair for burst in cell.values("burst") if burst != "page cache"]
        if bursts and metric in _THROUGHPUT:
            line.remark = BURST
        return line

    usable, percents = [], []
    for point, pair in pairing.points.items():
        if any(cell.rows and not cell.values(metric) for cell in pair):
            continue  # no price, or no such latency: left out, not zero
        if metric in _THROUGHPUT and pair[0].fixed_rate and pair[1].fixed_rate:
            continue  # both delivered what they were asked to: latency and CPU tell them apart
        if metric != "records_per_s" and not any(cell.rows for cell in pair):
            continue
        row = common | {"point": point, "scope": "point"}
        row |= {"value": pair[0].typical(metric), "baseline_value": pair[1].typical(metric)}  # type: ignore[dict-item]
        line = _Line(row | {"note": why}) if (why := _obstacle(pair, metric)) else _line([pair], metric, row)
        if line.estimate:
            usable.append(pair)
            percents.append(line.row["improvement_pct"])
        yield counted(line, [pair])
    if len(usable) > 1:
        plain = {"point": MEAN, "scope": "mean", "points": len(usable), "improvement_pct": fmean(percents)}
        yield _Line(common | plain)
        overall = _line(usable, metric, common | {"point": GEOMETRIC_MEAN, "scope": "overall"})
        yield counted(overall, list(pairing.points.values()))


def _judge(line: _Line, alpha: float, margin_pct: float) -> Row:
    row, estimate = line.row, line.estimate
    if row["scope"] == "mean":
        return row
    half = estimate.half_width(alpha) if estimate else None
    if estimate is None or half is None:
        return {"note": ONE_CLUSTER} | row | {"verdict": "inconclusive"}
    low, high = sorted(percent(estimate.value + sign * (half + line.blur), row["metric"]) for sign in (-1, 1))
    row |= {"low_pct": low, "high_pct": high, "verdict": verdict(low, high, margin_pct)}
    if row["verdict"] in line.barred:
        return row | {"verdict": "inconclusive", "note": "trials failed, and the figures describe only the others"}
    if line.remark in (LOAD_LIMITED, BURST):
        return row | {"verdict": "inconclusive", "note": line.remark}
    row["note"] = line.remark
    if row["verdict"] == "inconclusive":
        wanted = max(abs(estimate.value), math.log1p(margin_pct / 100)) - line.blur
        if wanted <= 0:
            return row | {"note": "the difference is within the tool's whole milliseconds"}
        needed = clusters_needed(estimate.spread, wanted, estimate.sides, alpha)
        row["clusters_needed"] = needed and max(needed, estimate.clusters + 1)
    return row


def compare(
    trials: pd.DataFrame,
    comparisons: Sequence[Comparison] = (),
    margin_pct: float = 3,
    metrics: Sequence[str] = DEFAULT_METRICS,
    *,
    volumes: bool = True,
    between_candidates: bool = True,
) -> pd.DataFrame:
    """One row for each comparison, point and metric, and two more that sum up a comparison's points."""
    found = cells(trials)
    paired = pairings(
        found, [*(comparisons or default_comparisons(found)), *volume_comparisons(found if volumes else [])]
    )
    if not between_candidates:
        paired = [p for p in paired if all(a.candidate == b.candidate for a, b in p.points.values())]
    failed = trials[
        (trials["status"] == "failed") & ~trials["interrupted"] & trials["purpose"].isin(["measure", "warmup", "probe"])
    ]
    failed = failed.pipe(each_trial_once)
    failures = Counter(zip(failed["workload"], failed["candidate"], strict=True))
    rows = []
    for metric in metrics:
        grouped = [list(_lines(pairing, metric, failures)) for pairing in paired]
        # Bonferroni, over two families for each metric: the points, and each comparison's overall figure.
        tested = [[line for line in lines if line.estimate and line.estimate.error is not None] for lines in grouped]
        family = {"point": sum(line.row["scope"] == "point" for lines in tested for line in lines)}
        family["overall"] = sum(map(bool, tested))
        for line in (line for lines in grouped for line in lines):
            rows.append(_judge(line, ALPHA / max(family.get(line.row["scope"], 1), 1), margin_pct))
    table = pd.DataFrame(rows, columns=COLUMNS)
    real = [name for name in COLUMNS if name not in _TEXT + _WHOLE]
    return table.astype(dict.fromkeys(real, "float64") | dict.fromkeys(_WHOLE, "Int64") | dict.fromkeys(_TEXT, object))


def headlines(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each comparison and metric: the overall figure, or else its one usable point."""
    ranked = table[table["scope"] != "mean"].assign(
        rank=lambda t: (t["scope"] != "overall").astype(int) + 2 * t["improvement_pct"].isna()
    )
    best = ranked.sort_values("rank", kind="stable").drop_duplicates(
        ["workload", "role", "metric", "candidate", "baseline"]
    )
    return best.sort_index().drop(columns="rank")


def scale_up(table: pd.DataFrame) -> pd.DataFrame:
    """Comparisons in which the subject costs at least half as much again: what does the money buy?"""
    rows = headlines(table)
    columns = ["workload", "role", "candidate", "baseline", "cost_multiple", "speed_pct", "improvement_pct"]
    dearer = (rows["cost_multiple"] >= 1.5) & (rows["method"] != "paired t")  # on one cluster, only traffic differs
    return rows.loc[dearer, columns].rename(columns={"improvement_pct": "per_dollar_pct"})
