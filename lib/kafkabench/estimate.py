"""What a study will take in hours and dollars, and what a run has cost so far. It starts nothing."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from kafkabench.analysis.intervals import detectable
from kafkabench.errors import InputError
from kafkabench.hosts.provider import Bill
from kafkabench.hosts.registry import provider_for
from kafkabench.load.trials import PlannedTrial
from kafkabench.plan import measured_trials, with_warmups
from kafkabench.report.words import listed, quoted
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import now
from kafkabench.study.candidates import Candidate
from kafkabench.study.instances import instance_types
from kafkabench.study.prices import PriceItem, in_one_currency
from kafkabench.study.schema import Study
from kafkabench.study.values import MIB

TRIAL_OVERHEAD_S = 5
# AWS promises small instances their full EBS rate for 30 minutes a day, and network credits last 5 to 60.
BURST_S = 1800
DIRTY_SHARE = 0.2  # of memory, that Linux lets writes fill before it holds the writer back
_WITHIN_BURST = (
    "are too short to outlast the network and EBS burst allowances. "
    "To drain them first, set warmup: {duration: 30m, unthrottled: true}."
)
_WITHIN_CACHE = "may write too little to get past the page cache. Lengthen them."


@dataclass(frozen=True)
class Line:
    candidate: str
    item: str
    cost: float
    currency: str
    source: str


@dataclass(frozen=True)
class Estimate:
    clusters: int
    trials: int
    warmup_trials: int
    hours: float
    cost_usd: float | None
    items: list[Line]
    detectable_pct: float | None
    assumed_noise_pct: float
    assumed_mib_per_s: float
    paid: bool
    warnings: list[str]


def bills(study: Study) -> dict[str, Bill]:
    return {candidate.name: provider_for(study, candidate).bill() for candidate in study.candidates}


def _charge(item: PriceItem, brokers: int | None, hours: float, produced_gb: float, consumed_gb: float) -> float:
    return item.units(brokers) * item.each_per_hour(produced_gb, consumed_gb) * (1 if item.per == "gb" else hours)


def _size(planned: PlannedTrial, bytes_per_s: float) -> tuple[float, float, float]:
    """Seconds, bytes produced and bytes consumed."""
    load = planned.point.load
    size = load.producers.mean_bytes
    pace = load.producers.rate * size if load.producers.rate else bytes_per_s
    seconds = load.duration or (load.records or 0) * load.producers.count * size / pace
    if load.search and planned.purpose == "measure":
        seconds = load.search.limit_s(seconds)
    produced, consumed = seconds * pace, 0.0
    if consumers := load.consumers:
        consumed = produced * (consumers.count if consumers.group == "each" else 1)
        if consumers.reads == "filled":
            seconds += consumed / (bytes_per_s * 4)  # from the page cache, with no replicas to wait for
    return seconds + TRIAL_OVERHEAD_S, produced, consumed


def _too_short(study: Study, candidate: Candidate) -> Iterator[tuple[str, str]]:
    """Each warning that applies, with its workload."""
    if not (kind := instance_types().get(candidate.instance_type or "")):
        return
    bursts = any(kind.limits[name] > kind.limits[f"{name}_baseline"] for name in ("network", "ebs"))
    pace = study.planning.mib_per_s * MIB
    for workload, points in study.points(candidate):
        warmup = workload.warmup or study.warmup
        seconds, written, _ = min(_size(PlannedTrial(point, "explore"), pace) for point in points)
        if points[0].load.search:
            seconds, written = (hold := points[0].load.search.hold_s(seconds)), hold * pace
        drained = _size(PlannedTrial(warmup.shorten(points[0]), "warmup"), pace)[0] * warmup.trials
        if bursts and seconds + drained < BURST_S:
            yield _WITHIN_BURST, workload.name
        on_disk = candidate.volumes[0].kind != "tmpfs"
        copies = points[0].load.topic.shape(candidate.brokers)[1] / candidate.brokers
        if on_disk and written * copies < 5 * DIRTY_SHARE * kind.memory_gib * 2**30:
            yield _WITHIN_CACHE, workload.name


def _burst_warnings(study: Study) -> list[str]:
    workloads = defaultdict(list)
    for warning, name in (found for candidate in study.candidates for found in _too_short(study, candidate)):
        workloads[warning].append(quoted(name))
    return [f"Trials of {listed(names)} {warning}" for warning, names in workloads.items()]


def estimate(study: Study, billed: dict[str, Bill]) -> Estimate:
    lines, warnings, hours, purposes = [], _burst_warnings(study), 0.0, list[str]()
    for candidate in study.candidates:
        bill = billed[candidate.name]
        trials = with_warmups(study, candidate, measured_trials(study, candidate, 0, 1), [])
        purposes += [trial.purpose for trial in trials] * study.clusters
        sizes = [_size(trial, study.planning.mib_per_s * MIB) for trial in trials]
        seconds, produced, consumed = (study.clusters * sum(column) for column in zip(*sizes, strict=True))
        hours += (its_hours := (seconds + study.clusters * bill.overhead_s) / 3600)
        for prefix, items in (("", bill.cluster), ("load generators: ", bill.load)):
            for item in in_one_currency(items, study.exchange_rates):
                cost = _charge(item, candidate.brokers, its_hours, produced / 1e9, consumed / 1e9)
                source = ", ".join(
                    filter(None, ["assumed" if item.assumed else "", item.source or "the study", item.date])
                )
                lines.append(Line(candidate.name, prefix + item.what, round(cost, 4), item.currency, source))
    if foreign := sorted({line.currency for line in lines} - {"USD"}):
        warnings.append(f"The total leaves out prices in {', '.join(foreign)}: give exchange_rates.")
    dollars = [line.cost for line in lines if line.currency == "USD"]
    smallest = None
    if study.clusters > 1 and any(candidate.is_built for candidate in study.candidates):
        alpha = 0.05 / max(len(study.comparisons), len(study.candidates) - 1, 1)
        spread = math.sqrt(2) * study.planning.noise_pct / 100
        smallest = round(100 * math.expm1(detectable(spread, study.clusters, 2, alpha)), 1)
    return Estimate(
        clusters=study.clusters * len(study.candidates),
        trials=purposes.count("measure"),
        warmup_trials=purposes.count("warmup"),
        hours=round(hours, 3),
        cost_usd=round(sum(dollars), 4) if dollars else None,
        items=lines,
        detectable_pct=smallest,
        assumed_noise_pct=study.planning.noise_pct,
        assumed_mib_per_s=study.planning.mib_per_s,
        paid=any(
            provider_for(study, c).launches or any(i.per == "gb" for i in billed[c.name].cluster)
            for c in study.candidates
        ),
        warnings=warnings,
    )


def describe(found: Estimate) -> str:
    totals: dict[tuple[str, str, str], float] = defaultdict(float)
    for line in found.items:
        totals[line.item, line.currency, line.source] += line.cost
    said = [
        f"Clusters  {found.clusters}",
        f"Trials    {found.trials}, and {found.warmup_trials} for warm-up",
        f"Hours     {found.hours:.2f}, one cluster at a time, with unthrottled load "
        f"taken as {found.assumed_mib_per_s:g} MiB/s",
        f"Detects   a difference of {found.detectable_pct:g}% between candidates, "
        f"if clusters vary by {found.assumed_noise_pct:g}%"
        if found.detectable_pct
        else "Detects   no difference with certainty: one cluster gives no interval",
        "Cost      left out: there is no price in dollars"
        if found.cost_usd is None
        else f"Cost      {found.cost_usd:,.2f} USD",
        *(f"  {cost:10,.2f} {currency}  {item} ({source})" for (item, currency, source), cost in totals.items()),
        *(f"Warning: {warning}" for warning in found.warnings),
    ]
    return "\n".join(said)


def require_affordable(study: Study, found: Estimate) -> None:
    if study.max_cost_usd is not None and (found.cost_usd or 0) > study.max_cost_usd:
        raise InputError(
            f"The estimate, {found.cost_usd:,.2f} USD, is above max_cost_usd ({study.max_cost_usd:g}). "
            "Raise that, or shrink the study; kafkabench plan shows the items."
        )


def spent_usd(run: RunFolder, cluster: ClusterFolder) -> float | None:
    """A cluster's cost so far, load generators included. It stops at teardown, or at its expiry if that came first."""
    record = cluster.record
    candidate = next(item for item in run.record.candidates if item.name == record.candidate)
    items = in_one_currency([*candidate.price, *candidate.load_price], run.record.exchange_rates)
    if not (items := [item for item in items if item.currency == "USD"]):
        return None
    end = min(moment for moment in (now(), record.removed_at, record.expires_at) if moment)
    hours = (end - record.created_at).total_seconds() / 3600 if cluster.ledger() else 0
    moved: dict[str, float] = defaultdict(float)
    if any(item.per == "gb" for item in items):
        for trial in cluster.trials():
            for role in trial.roles:
                size = role.billed_mib_per_s * MIB / role.records_per_s if role.records_per_s else 0
                moved[role.role] += (role.records or 0) * (size or int(trial.settings.get("record_bytes", 0))) / 1e9
    return sum(_charge(item, candidate.brokers, hours, moved["producer"], moved["consumer"]) for item in items)
