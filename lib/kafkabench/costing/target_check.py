"""Whether the cluster in a row of the bill meets the target. Nothing else decides that."""

import math
from enum import Enum, StrEnum

from kafkabench.costing.choices import Measurement, Requirement
from kafkabench.costing.month import Month
from kafkabench.costing.offers import Limit
from kafkabench.costing.sizing import SAME_RATE, Bound, surviving_share


class Meets(StrEnum):
    """The values of the `meets_target` column, best first."""

    YES = "yes"
    UNSURE = "unsure"
    NO = "no"


class Reason(Enum):
    """The reason for a verdict. Its name is the `reason` column, and its text is `why`."""

    MET = Meets.YES, ""
    MET_AS_RUN = Meets.YES, "", "the target is only a rate, and the trials had a lighter load"
    ALL_FAILED = Meets.NO, "every trial failed"
    TOO_SLOW = Meets.NO, "the highest measured rate is below the target"
    TOO_MANY_BROKERS = Meets.NO, "the target needs more brokers than a cluster may have"
    TOO_SMALL = Meets.NO, "the given brokers or disks are too small for the target"
    P99_TOO_HIGH = Meets.NO, "the p99 latency was above the limit in the trials"
    MAY_BE_TOO_SLOW = Meets.UNSURE, "the measured rate is below the target, but not conclusively"
    P99_MAY_BE_TOO_HIGH = Meets.UNSURE, "the p99 latency is above the limit, but not conclusively"
    P99_AT_HIGHER_RATE = Meets.UNSURE, "the p99 latency is above the limit at a higher rate"
    NOT_MEASURED = Meets.UNSURE, "no trial has run"
    OTHER_MACHINES = Meets.UNSURE, "the trials did not run on these machines"
    LOWER_LIMIT = Meets.UNSURE, "the measured cluster was too slow, and more brokers were not tried"
    SCALED = Meets.UNSURE, "the trials ran on a different number of brokers"
    NOT_DRIVEN = Meets.UNSURE, "the trials did not try the rate that the target needs"
    NO_RATE = Meets.UNSURE, "the trials have no rate in the unit of the target"
    NOT_DEGRADED = Meets.UNSURE, "the target's loss or compression ratio was not tested"
    BURST = Meets.UNSURE, "the rate was a burst, which cannot be sustained"
    OTHER_LOAD = Meets.UNSURE, "the load in the trials may be lighter than that of the target"
    ONE_CLUSTER = Meets.UNSURE, "one cluster gives no confidence interval"
    RATE_UNCERTAIN = Meets.UNSURE, "the interval of the rate includes the target"
    NO_P99 = Meets.UNSURE, "the p99 latency was not measured"
    P99_UNCERTAIN = Meets.UNSURE, "the interval of the p99 latency includes the limit"
    SOME_FAILED = Meets.UNSURE, "some trials failed"

    def columns(self) -> dict[str, str]:
        meets, why, *_ = self.value
        return {"meets_target": meets.value, "why": why, "reason": self.name.lower()}


def _needed(target: Requirement) -> float:
    return target.peak_rate * (1 + target.headroom_pct / 100)


def _too_slow(measured: Measurement, target: Requirement) -> Reason | None:
    """Judge the limit of a cluster that the bill cannot enlarge."""
    rate, needed = measured.rate(target), _needed(target)
    if not (measured.is_limit and rate.value < needed):
        return None
    at_best = rate.value if math.isnan(rate.high) else rate.high
    at_best *= 1 if target.is_only_a_rate else measured.heavier_by(target)
    return Reason.TOO_SLOW if at_best < needed else Reason.MAY_BE_TOO_SLOW


def _p99_too_high(measured: Measurement, target: Requirement) -> Reason | None:
    p99, rate = measured.p99_ms, measured.rate(target)
    if not (target.p99_ms and p99.value > target.p99_ms):
        return None
    if p99.low <= target.p99_ms:
        return Reason.P99_MAY_BE_TOO_HIGH
    at_least = rate.value if math.isnan(rate.low) else rate.low
    higher_rate = not measured.is_paced or at_least * SAME_RATE > _needed(target)
    return Reason.P99_AT_HIGHER_RATE if higher_rate else Reason.P99_TOO_HIGH


def _share(measured: Measurement, target: Requirement, month: Month | None) -> float:
    """Return the share of the measured rate that the billed cluster is shown to sustain."""
    if not (month and month.size.brokers and measured.brokers):
        # With no number of brokers to take one from, only a loss that the target states counts.
        return 0 if target.is_loss_stated and target.loss not in ("nothing", measured.down) else 1
    working = measured.brokers - measured.brokers_down
    share = surviving_share(month.size.brokers, working, month.demand)
    if target.compression_ratio and measured.compression_ratio:
        share *= min(target.compression_ratio / measured.compression_ratio.value, 1)
    return share


def _doubt(
    measured: Measurement, target: Requirement, month: Month | None, bound: Bound | None
) -> Reason:
    """Return the first reason why a cluster that is not known to miss is not shown to meet."""
    rate, share, limit = measured.rate(target), _share(measured, target, month), target.p99_ms
    needed = _needed(target) * (1 if measured.is_limit else SAME_RATE)
    is_short = not rate.value * share >= needed
    size = month and month.size
    is_enlarged = bool(size and size.limited_by is Limit.MEASURED_RATE) and is_short
    resized = bool(size and measured.brokers and size.brokers not in (None, measured.brokers))
    is_shrunk = bool(size and size.brokers and size.brokers < (measured.brokers or 0))
    lighter = (
        (measured.replicas or 0) < target.replicas
        or measured.consumer_groups < target.consumer_groups
        or (target.is_tiered and not measured.is_tiered)
    )
    rules = [
        (math.isnan(rate.value), Reason.NO_RATE),
        (bound is Bound.AT_MOST and (is_enlarged or rate.value < needed), Reason.LOWER_LIMIT),
        (is_short and resized and measured.is_limit, Reason.SCALED),
        (is_short and rate.value >= needed, Reason.NOT_DEGRADED),
        (is_short, Reason.NOT_DRIVEN),
        (is_shrunk, Reason.SCALED),
        (measured.is_burst, Reason.BURST),
        (not measured.like_an_application, Reason.OTHER_LOAD),
        # A target that is only a rate asks about the workload as it was run.
        (lighter and not target.is_only_a_rate, Reason.OTHER_LOAD),
        (math.isnan(rate.low), Reason.ONE_CLUSTER),
        (rate.low * share < needed, Reason.RATE_UNCERTAIN),
        (limit and math.isnan(measured.p99_ms.high), Reason.NO_P99),
        (limit and measured.p99_ms.high > limit, Reason.P99_UNCERTAIN),
        (measured.failed, Reason.SOME_FAILED),
        (lighter, Reason.MET_AS_RUN),
    ]
    return next((reason for applies, reason in rules if applies), Reason.MET)


def check(
    measured: Measurement | None,
    target: Requirement,
    *,
    same_machines: bool,
    month: Month | None = None,
    bound: Bound | None = None,
) -> Reason:
    """Judge the billed cluster, or the measured one if there is no bill.

    `bound` says how the measured rate entered the size of the billed cluster, if it did.
    """
    if month and month.size.is_too_small:
        return Reason.TOO_SMALL
    if measured is None:
        return Reason.NOT_MEASURED
    is_scaled = month and month.size.brokers and bound in (Bound.EXACT, Bound.AT_MOST)
    too_slow = _too_slow(measured, target) if same_machines and not is_scaled else None
    high_p99 = _p99_too_high(measured, target)
    if high_p99 is Reason.P99_TOO_HIGH:
        return high_p99
    if miss := too_slow or high_p99:
        return miss
    return _doubt(measured, target, month, bound) if same_machines else Reason.OTHER_MACHINES
