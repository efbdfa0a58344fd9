"""One choice's row of a bill: what its trials may vouch for, its interval, and its notes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import pandas as pd

from kafkabench.analysis.billing.choices import Choice, Estimate, Seen
from kafkabench.analysis.billing.demand import Demand
from kafkabench.analysis.billing.offers import FallsShortError, Offer, UnbillableError
from kafkabench.analysis.billing.ratio import Ratio, RatioSource, ratio_for
from kafkabench.analysis.billing.sizing import SAME_RATE, Basis, Capacity, Month, month
from kafkabench.study.target import Target
from kafkabench.study.values import MIB

PARTS = ["machines_usd", "storage_usd", "traffic_usd"]
_FIGURES = ["cross_zone_mib_per_s", "stored_gib", *PARTS, "usd_per_month", "low_usd", "high_usd"]
_MEASURED = ["sustained_mib_per_s", "p99_ms", "load_cpu_s_per_gib", "broker_cpu_s_per_gib"]
MAIN_COLUMNS = ["candidate", "point", "brokers", "limited_by", "basis", *_FIGURES]
COLUMNS = [*MAIN_COLUMNS, "workload", "instance_type", "volume", "zones", "compression_ratio"]
_BATCHES = ["records_per_batch", "target_records_per_batch"]
COLUMNS += [*_MEASURED, "within_p99", "note", "ratio_source", *_BATCHES]


def _obstacles(seen: Seen, offer: Offer, target: Target) -> Iterator[str]:
    """Why these trials' rate says nothing about how many brokers the target takes."""
    if not offer.is_as_measured:
        yield "ran on other machines"
    elif seen.shared_a_machine:
        yield "ran with brokers and load on one machine"
    elif not seen.replicas:
        yield "were imported, with no word of their replicas or limit"
    elif math.isnan(seen.mib_per_s.value):
        yield "have no rate in bytes"
    else:
        if seen.is_burst:
            yield "were bursts"
        if seen.beside_other_topics:
            yield "shared the brokers with other topics"
        if seen.load_limited:
            yield "were limited by the load generator"
        if not seen.like_an_application:
            yield "used a driver that is unlike an application"
        if (seen.replicas, seen.consumer_groups) != (target.replicas, target.consumer_groups):
            yield f"had replicas: {seen.replicas} and consumer groups: {seen.consumer_groups}"
        if target.p99_ms and not seen.p99_ms <= target.p99_ms:
            yield f"did not show a p99 within {target.p99_ms:g} ms"


def _workload_to_run(target: Target) -> str:
    """The keys of a workload that would measure what this target needs."""
    search = f"{{find: rate, p99_ms: {target.p99_ms:g}}}" if target.p99_ms else "rate"
    keys = f"duration: 1m, search: {search}, topic: {{replicas: {target.replicas}}}"
    if target.consumer_groups:
        keys += f", consumers: {{count: {target.consumer_groups}, reads: live}}"
    if target.survive != "nothing":
        keys += f", events: {{at: 0s, stop: {target.survive}}}"
    return f"{{{keys}}}"


def _other_batch_size(choice: Choice, ratio: Ratio) -> str:
    in_trials, at_target = ratio.records_per_batch, ratio.target_records_per_batch
    return (
        f"The {choice.stored_codec} compression ratio is not measured for this target: the trials "
        f"had {in_trials:,.1f} records per batch, and the target's average rate would give about "
        f"{at_target:,.0f}. The real bill is {'lower' if at_target > in_trials else 'higher'}. "
        f"To measure it, set producers.rate to {math.ceil(ratio.target_records_per_s)}."
    )


def _notes(
    choice: Choice, offer: Offer, basis: Basis, ratio: Ratio, target: Target
) -> Iterator[str]:
    seen = choice.seen
    if ratio.source is RatioSource.OTHER_BATCH_SIZE:
        yield _other_batch_size(choice, ratio)
    if basis in (Basis.ALLOWANCES, Basis.STUDY):
        why = "CPU and latency are unmeasured."
        if seen:
            reasons = list(_obstacles(seen, offer, target)) or ["did not find the brokers' limit"]
            why = f"Not sized from the trials, which {' and '.join(reasons)}."
        how = f"To measure the brokers, run {_workload_to_run(target)} on the real machines."
        yield why
        if not offer.is_managed:
            yield how
    if basis is Basis.STUDY:
        yield "Nothing shows that the study's own cluster carries the demand."
    if offer.disk.kind == "instance_store" and basis is Basis.ALLOWANCES:
        yield "The throughput of instance storage is left out, though d3 and d3en have hard disks."
    if offer.is_managed:
        yield "MSK's prices are assumed, and its allowances taken for those of the EC2 type."
    if choice.is_compressed and ratio.source is RatioSource.ASSUMED:
        yield "The compression ratio is unmeasured, and taken as 1."
    if target.retention is None and not offer.disk.usd_as_in_study and offer.disk.usd_per_gib_month:
        yield "A volume with no price of its own is left out: set target.retention."
    if not offer.can_grow:
        yield "An existing cluster's price is taken to include its storage and replication."
    elif target.retention and not offer.disk.most_gib:
        yield "Own machines are taken to have room for the retained data, at the storage price."
    if offer.per_gb:
        yield "Traffic includes the study's own prices per GB."
    for doubt in seen.doubts[:1] if seen else []:
        yield f"A trial failed or looked suspect: {doubt}."


def _payload_mib_per_s(choice: Choice, target: Target) -> float:
    rate = target.mib_per_s or (target.records_per_s or 0) * choice.record_bytes / MIB
    if math.isnan(rate):
        raise UnbillableError("the size of its records is not known. Set target.mib_per_s")
    return rate


def _months(
    choice: Choice, offer: Offer, ratio: Ratio, target: Target
) -> tuple[Month, float, float]:
    """The bill, and its totals at the best and worst ends of the trials."""
    seen, payload = choice.seen, _payload_mib_per_s(choice, target)
    in_trials = (seen and seen.compression_ratio) or Estimate(1)
    usable = seen if seen and not any(_obstacles(seen, offer, target)) else None

    def at(end: Callable[[Estimate], float]) -> Month:
        billed = end(ratio.estimate) if ratio.is_from_trials else ratio.estimate.value
        as_measured = end(in_trials) if ratio.is_from_trials else in_trials.value
        capacity = None
        if usable:
            # Better compression than was measured is not taken to let a broker carry more records.
            rate = end(usable.mib_per_s) / max(billed, as_measured)
            capacity = Capacity(
                rate,
                offer.own_brokers or 1,
                usable.brokers_limited,
                usable.down,
                usable.brokers_down,
            )
        demand = Demand(target, offer.zones, payload, billed, choice.sent_ratio)
        return month(offer, demand, capacity)

    def total_at(end: Callable[[Estimate], float]) -> float:
        with suppress(UnbillableError):
            return at(end).usd
        return math.nan

    expected = at(lambda estimate: estimate.value)
    used = [usable.mib_per_s] if usable else []
    if ratio.is_from_trials:
        used.append(ratio.estimate)
    if not used or any(math.isnan(estimate.low) for estimate in used):
        return expected, math.nan, math.nan
    best, worst = total_at(lambda e: e.high), total_at(lambda e: e.low)
    return expected, min(best, expected.usd), max(worst, expected.usd)


def _require_reached(choice: Choice, offer: Offer, target: Target) -> None:
    """A cluster that cannot grow has no bill for more than it was seen to take."""
    wanted = _payload_mib_per_s(choice, target) * SAME_RATE
    if choice.seen and not offer.can_grow and choice.seen.mib_per_s.value < wanted:
        raise FallsShortError(
            "it is bought whole, and its trials stayed below the demand. "
            f"Measure it, or a larger plan, with {_workload_to_run(target)}"
        )


def row_of(choice: Choice, offer: Offer, target: Target) -> dict[str, object]:
    """The bill of one choice on one offer, under the names in `COLUMNS`."""
    ratio = ratio_for(choice, target, _payload_mib_per_s(choice, target))
    expected, low, high = _months(choice, offer, ratio, target)
    _require_reached(choice, offer, target)
    if not expected.usd:
        raise UnbillableError("its price is nothing. Give the candidate a price")
    row: dict[str, object] = {
        "candidate": offer.name,
        "point": choice.point,
        "brokers": expected.size.brokers,
        "limited_by": expected.size.limited_by.value,
        "basis": expected.size.basis.value,
        "cross_zone_mib_per_s": expected.cross_zone_mib_per_s,
        "stored_gib": expected.stored_gib,
        **{part: getattr(expected, part) for part in PARTS},
        "usd_per_month": expected.usd,
        "low_usd": low,
        "high_usd": high,
        "workload": choice.workload,
        "instance_type": offer.kind and offer.kind.name,
        "volume": offer.disk.kind,
        "zones": offer.zones,
        "compression_ratio": ratio.estimate.value,
        "ratio_source": ratio.source.value,
        **{name: getattr(ratio, name) for name in _BATCHES},
        "note": "\n".join(_notes(choice, offer, expected.size.basis, ratio, target)),
    }
    seen = choice.seen
    if seen and offer.name == choice.candidate.name:
        row["sustained_mib_per_s"] = None if seen.is_burst else seen.mib_per_s.value
        row |= {name: getattr(seen, name) for name in _MEASURED[1:]}
        if target.p99_ms and not math.isnan(seen.p99_ms):
            row["within_p99"] = seen.p99_ms <= target.p99_ms
    return row


def table_of(rows: Sequence[dict[str, object]]) -> pd.DataFrame:
    """Rows as a table, cheapest first."""
    types = dict.fromkeys([*_FIGURES, *_MEASURED, *_BATCHES, "compression_ratio"], "float")
    types |= {"brokers": "Int64", "zones": "Int64"}
    table = pd.DataFrame(rows, columns=COLUMNS).astype(types)
    return table.sort_values("usd_per_month", kind="stable", ignore_index=True)
