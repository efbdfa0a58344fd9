"""One choice's row of a bill."""

import math
from collections.abc import Sequence

import pandas as pd

from kafkabench.costing.capacity import bound_of, capacity_of, evidence_for
from kafkabench.costing.choices import Choice, Estimate
from kafkabench.costing.demand import Demand
from kafkabench.costing.notes import notes, workload_to_run
from kafkabench.costing.offers import Offer, TooManyBrokersError, UnbillableError
from kafkabench.costing.ratio import Ratio, ratio_for
from kafkabench.costing.sizing import SAME_RATE, Limit, Month, month, traffic_price
from kafkabench.costing.target_check import Meets, Reason, check
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.target import Target
from kafkabench.study.values import MIB

PARTS = ["machines_usd", "storage_usd", "traffic_usd"]
_BROKERS_FOR = {limit: f"brokers_for_{limit.name.lower()}" for limit in Limit}
_FIGURES = ["cross_zone_mib_per_s", "stored_gib", *PARTS, "usd_per_month", "low_usd", "high_usd"]
_BATCHES = ["records_per_batch", "target_records_per_batch"]
_MEASURED = [
    *("sustained_mib_per_s", "sustained_records_per_s", "p99_ms", "p99_ms_low", "p99_ms_high"),
    *("load_cpu_s_per_gib", "broker_cpu_s_per_gib"),
]
_OF_DEMAND = ["compression_ratio", "sized_for_mib_per_s", "average_mib_per_s", "provisioned_gib"]
_INPUTS = [*_OF_DEMAND, "broker_usd_per_hour", "storage_usd_per_gib_month", "traffic_usd_per_gib"]
_RANK_BOUNDS = ["rank_low_ratio", "rank_high_ratio"]  # as multiples of usd_per_month
COLUMNS = [
    *("candidate", "point", "brokers", "limited_by", "basis", *_FIGURES, "meets_target", "why"),
    *("workload", "instance_type", "volume", "zones", *_INPUTS, "ratio_source", *_BATCHES),
    *(*_BROKERS_FOR.values(), *_MEASURED, "within_p99", "clusters", "note", "no_bill"),
    *("reason", "caveat", *_RANK_BOUNDS, "is_managed", "list_price_date", "target"),
]
Row = dict[str, object]


def _payload_mib_per_s(choice: Choice, offer: Offer, target: Target) -> float:
    rate = target.mib_per_s or (target.records_per_s or 0) * choice.record_bytes / MIB
    pays_for_bytes = offer.zones > 1 or offer.traffic_prices or offer.disk.usd_per_gib_month
    if math.isnan(rate) and (offer.can_grow or pays_for_bytes):
        raise UnbillableError("the size of its records is not known. Set target.mib_per_s")
    return rate


def _month_at(end: str, choice: Choice, offer: Offer, ratio: Ratio, target: Target) -> Month:
    """Return the bill with every measured figure at one `end`, a field of Estimate."""
    measured, bound = evidence_for(choice, offer, target)
    ratio_end = end if ratio.is_from_trials else "value"
    billed, capacity = getattr(ratio.estimate, ratio_end), None
    if measured and bound:
        in_trials = getattr(measured.compression_ratio or Estimate(1), ratio_end)
        # Better compression than was measured is not assumed to let a broker take more records.
        rate = getattr(measured.mib_per_s, end) / max(billed, in_trials)
        capacity = capacity_of(measured, bound, rate, target)
    payload = _payload_mib_per_s(choice, offer, target)
    payload = 0 if math.isnan(payload) else payload
    return month(offer, Demand(target, offer.zones, payload, billed, choice.sent_ratio), capacity)


def _bounds(choice: Choice, offer: Offer, ratio: Ratio, target: Target, usd: float) -> Row:
    """Return the bill's intervals. There are none unless a figure from several clusters enters."""
    used = [ratio.estimate] if ratio.is_from_trials else []
    measured, bound = evidence_for(choice, offer, target)
    if measured and bound:
        used.append(measured.mib_per_s)
    if not used or any(math.isnan(estimate.low) for estimate in used):
        return {}

    def usd_at(end: str) -> float:
        if any(math.isnan(getattr(estimate, end)) for estimate in used):
            return math.nan
        try:
            return _month_at(end, choice, offer, ratio, target).usd
        except UnbillableError:
            return math.nan

    return {
        "low_usd": min(usd_at("high"), usd),
        "high_usd": max(usd_at("low"), usd),
        "rank_low_ratio": min(usd_at("rank_high") / usd, 1),
        "rank_high_ratio": max(usd_at("rank_low") / usd, 1),
    }


def _identity(choice: Choice, name: str, target: Target) -> Row:
    """Return the columns that need no price. A row for another machine has no measured figures."""
    row: Row = {"candidate": name, "workload": choice.workload, "point": choice.point}
    measured = choice.measured
    if not measured or name != choice.candidate.name:
        return row
    if not measured.is_burst:
        row["sustained_mib_per_s"] = measured.mib_per_s.value
        row["sustained_records_per_s"] = measured.records_per_s.value
    if target.p99_ms and not math.isnan(measured.p99_ms.value):
        row["within_p99"] = measured.p99_ms.value <= target.p99_ms
    row |= dict(zip(["p99_ms", "p99_ms_low", "p99_ms_high"], measured.p99_ms, strict=False))
    kept = ["load_cpu_s_per_gib", "broker_cpu_s_per_gib", "clusters", "caveat"]
    return row | {name: getattr(measured, name) for name in kept}


def _require_reached(choice: Choice, offer: Offer, target: Target) -> None:
    """A fixed-size cluster has no bill for a higher rate than it reached."""
    if offer.can_grow or not choice.measured:
        return
    if choice.measured.rate(target).value < target.peak_rate * SAME_RATE:
        raise UnbillableError(
            "it is a fixed-size cluster, and its trials stayed below the demand. "
            f"Measure it, or a larger plan, with {workload_to_run(target)}"
        )


def row_of(choice: Choice, offer: Offer, target: Target) -> Row:
    """Return the bill of one choice on one offer."""
    _require_reached(choice, offer, target)
    ratio = ratio_for(choice, target, _payload_mib_per_s(choice, offer, target))
    found = _month_at("value", choice, offer, ratio, target)
    if not found.usd:
        raise UnbillableError("its price is zero. Give the candidate a price")
    bound = bound_of(choice.measured, offer, target)
    verdict = check(
        choice.measured, target, same_machines=offer.is_as_measured, month=found, bound=bound
    )
    size, demand, kind = found.size, found.demand, offer.kind
    is_listed = kind and math.isclose(offer.broker_usd, kind.usd_per_hour * HOURS_PER_MONTH)
    return {
        **_identity(choice, offer.name, target),
        **verdict.columns(),
        **_bounds(choice, offer, ratio, target, found.usd),
        **{name: getattr(found, name) for name in [*PARTS, "cross_zone_mib_per_s"]},
        **{name: getattr(demand, name) for name in ["stored_gib", "zones", *_OF_DEMAND]},
        **{name: getattr(ratio, name) for name in _BATCHES},
        **{_BROKERS_FOR[limit]: brokers for limit, brokers in size.needs.items()},
        "usd_per_month": found.usd,
        "brokers": size.brokers,
        "limited_by": size.limited_by.value,
        "basis": size.basis.value,
        "instance_type": kind and kind.name,
        "volume": offer.disk.kind,
        "ratio_source": ratio.source.value,
        "broker_usd_per_hour": offer.broker_usd / HOURS_PER_MONTH or None,
        "storage_usd_per_gib_month": offer.disk.usd_per_gib_month,
        "traffic_usd_per_gib": traffic_price(offer, target),
        "list_price_date": kind.price_date if kind and is_listed else None,
        "is_managed": offer.is_managed,
        "note": "\n".join(notes(choice, offer, size.basis, ratio, target)),
    }


def unbilled_row(
    choice: Choice, name: str, error: UnbillableError, target: Target, *, same_machines: bool
) -> Row:
    """Return the row of a choice that has no bill. It still says whether it meets the target."""
    verdict = check(choice.measured, target, same_machines=same_machines)
    if choice.all_failed:
        verdict = Reason.ALL_FAILED
    elif isinstance(error, TooManyBrokersError):
        verdict = Reason.TOO_MANY_BROKERS
    return _identity(choice, name, target) | verdict.columns() | {"no_bill": str(error)}


def table_of(rows: Sequence[Row], target: Target | None) -> pd.DataFrame:
    """Return the rows as a table, cheapest first, with those that miss the target last."""
    types = dict.fromkeys([*_FIGURES, *_MEASURED, *_BATCHES, *_INPUTS, *_RANK_BOUNDS], "float")
    types |= dict.fromkeys(["brokers", "zones", "clusters", *_BROKERS_FOR.values()], "Int64")
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype(types)
    table["is_managed"] = table["is_managed"].eq(True)
    table["target"] = target and target.model_dump_json(exclude_defaults=True)
    table = table.sort_values("usd_per_month", kind="stable")
    return table.sort_values(
        "meets_target", key=lambda meets: meets == Meets.NO, kind="stable", ignore_index=True
    )
