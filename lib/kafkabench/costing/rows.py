"""One choice's row of a bill."""

import math
from collections.abc import Sequence

import pandas as pd

from kafkabench.costing.capacity import bound_of, capacity_of, evidence_for
from kafkabench.costing.choices import Estimate
from kafkabench.costing.lines import SUBTOTALS, TOTALS
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.month import Month, month, traffic_price
from kafkabench.costing.notes import notes, workload_to_run
from kafkabench.costing.offers import Limit, Offer
from kafkabench.costing.ratio import RatioSource
from kafkabench.costing.scenario import Scenario
from kafkabench.costing.sizing import SAME_RATE, TooManyBrokersError
from kafkabench.costing.storage import is_as_provisioned, require_retention
from kafkabench.costing.target_check import Reason, check
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.target import Target

_BROKERS_FOR = {limit: f"brokers_for_{limit.name.lower()}" for limit in Limit if limit != "given"}
_FIGURES = ["cross_zone_mib_per_s", "stored_gib", *TOTALS, "usd_per_month", "low_usd", "high_usd"]
_FIGURES += SUBTOTALS
_BATCHES = ["records_per_batch", "target_records_per_batch"]
_MEASURED = [
    *("sustained_mib_per_s", "sustained_records_per_s", "p99_ms", "p99_ms_low", "p99_ms_high"),
    *("load_cpu_s_per_gib", "broker_cpu_s_per_gib"),
]
_OF_DEMAND = ["sized_for_mib_per_s", "partition_replicas", "cross_zone_mib_per_s"]
_INPUTS = [
    *("volume_gib", "volume_mib_per_s", "volume_iops", "peak_rate", "compression_ratio"),
    *("sized_for_mib_per_s", "average_mib_per_s", "provisioned_gib", "tiered_gib"),
    *("partition_replicas", "broker_usd_per_hour", "storage_usd_per_gib_month"),
    "traffic_usd_per_gib",
]
_RANK_BOUNDS = ["rank_low_ratio", "rank_high_ratio"]  # as multiples of usd_per_month
COLUMNS = [
    *("candidate", "point", "brokers", "limited_by", "basis", *_FIGURES, "meets_target", "why"),
    *("workload", "instance_type", "cloud", "region", "zones", "volume", "volume_count", *_INPUTS),
    *("ratio_source", *_BATCHES, *_BROKERS_FOR.values(), *_MEASURED, "within_p99", "clusters"),
    *("note", "no_bill", "reason", "caveat", *_RANK_BOUNDS, "is_managed", "list_price_date"),
    "target",
]
Row = dict[str, object]


def _month_at(end: str, scenario: Scenario, offer: Offer) -> Month:
    """Return the bill with every measured figure at one `end`, a field of Estimate."""
    demand, capacity = scenario.demand(offer.location.zones, end), None
    measured, bound = evidence_for(scenario.choice, offer, scenario.requirement)
    if measured and bound:
        ratio_end = end if scenario.ratio.is_from_trials else "value"
        in_trials = getattr(measured.compression_ratio or Estimate(1), ratio_end)
        # Better compression than was measured is not assumed to let a broker take more records.
        rate = getattr(measured.mib_per_s, end) / max(demand.compression_ratio, in_trials)
        capacity = capacity_of(measured, bound, rate, scenario.requirement)
    return month(offer, demand, capacity)


def _bounds(scenario: Scenario, offer: Offer, usd: float) -> Row:
    """Return the bill's intervals. There are none unless a figure from several clusters enters."""
    used = [scenario.ratio.estimate] if scenario.ratio.is_from_trials else []
    measured, bound = evidence_for(scenario.choice, offer, scenario.requirement)
    if measured and bound:
        used.append(measured.mib_per_s)
    if not used or any(math.isnan(estimate.low) for estimate in used):
        return {}

    def usd_at(end: str) -> float:
        if any(math.isnan(getattr(estimate, end)) for estimate in used):
            return math.nan
        try:
            return _month_at(end, scenario, offer).usd
        except UnbillableError:
            return math.nan

    return {
        "low_usd": min(usd_at("high"), usd),
        "high_usd": max(usd_at("low"), usd),
        "rank_low_ratio": min(usd_at("rank_high") / usd, 1),
        "rank_high_ratio": max(usd_at("rank_low") / usd, 1),
    }


def _identity(scenario: Scenario, name: str) -> Row:
    """Return the columns that need no price. A row for another machine has no measured figures."""
    choice, target = scenario.choice, scenario.requirement
    row: Row = {"candidate": name, "workload": choice.workload, "point": choice.point}
    measured = choice.measured
    if not measured or name != choice.candidate.name:
        return row
    row["peak_rate"] = target.peak_rate
    if not measured.is_burst:
        row["sustained_mib_per_s"] = measured.mib_per_s.value
        row["sustained_records_per_s"] = measured.records_per_s.value
    if target.p99_ms and not math.isnan(measured.p99_ms.value):
        row["within_p99"] = measured.p99_ms.value <= target.p99_ms
    row |= dict(zip(["p99_ms", "p99_ms_low", "p99_ms_high"], measured.p99_ms, strict=False))
    kept = ["load_cpu_s_per_gib", "broker_cpu_s_per_gib", "clusters", "caveat"]
    return row | {name: getattr(measured, name) for name in kept}


def _require_billable(scenario: Scenario, offer: Offer) -> None:
    choice, target, needed = scenario.choice, scenario.target, scenario.requirement
    if choice.has_several_topics and not target.topics:
        raise UnbillableError(
            "its workload has several topics, which describe a trial and not your cluster. "
            "List the cluster's topics under target.topics, each with its bytes_in_mib_per_s"
        )
    if is_as_provisioned(target) and offer.can_grow and not offer.given_brokers:
        require_retention(target)
    pays_for_bytes = (target.zones or 1) > 1 or offer.traffic_prices or offer.disk.price
    if not scenario.has_bytes and (offer.can_grow or pays_for_bytes):
        raise UnbillableError("the size of its records is not known. Set target.mib_per_s")
    # A fixed-size cluster has no bill for a higher rate than it reached.
    reached = choice.measured.rate(needed).value if choice.measured else math.nan
    if not offer.can_grow and reached < needed.peak_rate * SAME_RATE:
        raise UnbillableError(
            "it is a fixed-size cluster, and its trials stayed below the demand. "
            "Measure a copy of it that is not in use, or a larger plan, with "
            f"{workload_to_run(needed)}"
        )


def month_of(scenario: Scenario, offer: Offer) -> Month:
    """Return the charges of one choice on one offer."""
    _require_billable(scenario, offer)
    found = _month_at("value", scenario, offer)
    if not found.usd:
        raise UnbillableError("its price is zero. Give the candidate a price")
    return found


def _disks(offer: Offer, found: Month) -> Row:
    storage, disk = offer.disk, found.disk
    held, tiered = (float(each.sum()) for each in found.held_gib)
    row: Row = {"volume": storage.name, "stored_gib": held, "tiered_gib": tiered}
    row["storage_usd_per_gib_month"] = storage.price.usd if storage.price else 0
    if not found.size.brokers or storage.is_one_copy:
        return row
    gib = storage.fixed_gib or storage.count * disk.gib
    return row | {
        "volume_count": storage.count,
        "volume_gib": gib / storage.count or None,
        "volume_mib_per_s": storage.kind and storage.kind.mib_per_s(disk),
        "volume_iops": disk.iops or None,
        "provisioned_gib": gib * found.size.brokers or None,
    }


def row_of(scenario: Scenario, offer: Offer, found: Month, note: str = "") -> Row:
    """Return the row of one choice on one offer."""
    measured, needed, ratio = scenario.choice.measured, scenario.requirement, scenario.ratio
    bound = bound_of(measured, offer, needed)
    verdict = check(measured, needed, same_machines=offer.is_as_measured, month=found, bound=bound)
    size, demand, location = found.size, found.demand, offer.location
    traffic = traffic_price(offer)
    hourly = sum(line.quantity * line.price.usd for line in offer.broker) / HOURS_PER_MONTH
    is_included = ratio.source is RatioSource.INCLUDED
    return {
        **_identity(scenario, offer.name),
        **verdict.columns(),
        **_bounds(scenario, offer, found.usd),
        **found.parts(),
        **_disks(offer, found),
        **{name: getattr(demand, name) for name in _OF_DEMAND},
        **{name: getattr(ratio, name) for name in _BATCHES},
        **{_BROKERS_FOR[limit]: brokers for limit, brokers in size.needs.items()},
        "brokers": size.brokers,
        "limited_by": offer.name_of(size.limited_by),
        "basis": size.basis.value,
        "instance_type": offer.type_name,
        "cloud": location.cloud.name,
        "region": location.region,
        "zones": location.zones,
        "average_mib_per_s": float(demand.average.sum()),
        "compression_ratio": None if is_included else demand.compression_ratio,
        "ratio_source": ratio.source.value,
        "broker_usd_per_hour": hourly or None,
        "traffic_usd_per_gib": traffic.usd if traffic else 0,
        "list_price_date": next((e.price.date for e in offer.broker if e.price.assumed), None),
        "note": "\n".join(filter(None, [note, *notes(scenario, offer, found)])),
    }


def unbilled_row(
    scenario: Scenario, name: str, error: UnbillableError, *, same_machines: bool
) -> Row:
    """Return the row of a choice that has no bill. It still says whether it meets the target."""
    verdict = check(scenario.choice.measured, scenario.requirement, same_machines=same_machines)
    if scenario.choice.all_failed:
        verdict = Reason.ALL_FAILED
    elif isinstance(error, TooManyBrokersError):
        verdict = Reason.TOO_MANY_BROKERS
    return _identity(scenario, name) | verdict.columns() | {"no_bill": str(error)}


def table_of(rows: Sequence[Row], target: Target | None) -> pd.DataFrame:
    """Return the rows as a table, in their order."""
    types = dict.fromkeys([*_FIGURES, *_MEASURED, *_BATCHES, *_INPUTS, *_RANK_BOUNDS], "float")
    counts = ["brokers", "zones", "clusters", "volume_count", *_BROKERS_FOR.values()]
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=object)
    table = table.astype(types | dict.fromkeys(counts, "Int64"))
    table["is_managed"] = table["is_managed"].eq(True)
    # As objects, the rows share one string, which is long if the target has many topics.
    text = target and target.model_dump_json(exclude_defaults=True)
    return table.assign(target=pd.Series([text] * len(table), dtype=object))
