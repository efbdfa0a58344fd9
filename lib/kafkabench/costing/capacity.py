"""What a measurement shows about a cluster's capacity under the target's load."""

import math
from collections.abc import Iterator
from dataclasses import replace

from kafkabench.costing.choices import Choice, Measurement, Requirement
from kafkabench.costing.offers import Offer
from kafkabench.costing.sizing import Bound, Capacity


def mismatches(measured: Measurement, offer: Offer, target: Requirement) -> Iterator[str]:
    """Yield each way in which the trials differ from the target, to follow "the trials"."""
    if not offer.is_as_measured:
        yield "ran on other machines"
    elif measured.shared_a_machine:
        yield "ran with brokers and load generator on one machine"
    elif not measured.replicas:
        yield "were imported, so their replicas and consumers are unknown"
    elif math.isnan(measured.mib_per_s.value):
        yield "have no rate in bytes"
    else:
        if measured.is_burst:
            yield "were bursts"
        if measured.beside_other_topics:
            yield "shared the brokers with other topics"
        if measured.load_limited:
            yield "were limited by the load generator"
        if not measured.like_an_application:
            yield "used a driver that is faster than a real client"
        replicas, groups = measured.replicas, measured.consumer_groups
        if (replicas, groups) != (target.replicas, target.consumer_groups):
            yield f"had replicas: {replicas} and consumer groups: {groups}"
        if target.is_tiered:
            yield "did not use tiered storage"
        if target.p99_ms and not measured.p99_ms.value <= target.p99_ms:
            yield f"did not show a p99 within {target.p99_ms:g} ms"


def bound_of(measured: Measurement | None, offer: Offer, target: Requirement) -> Bound | None:
    """Return how the measured rate bounds the capacity, or None if it cannot size the cluster."""
    if measured is None:
        return None
    is_limit = measured.is_limit and measured.is_scalable
    if not any(mismatches(measured, offer, target)):
        return Bound.EXACT if is_limit else Bound.AT_LEAST
    on_these_brokers = offer.is_as_measured and measured.brokers and not measured.shared_a_machine
    return Bound.AT_MOST if is_limit and on_these_brokers and measured.mib_per_s.value > 0 else None


def evidence_for(
    choice: Choice, offer: Offer, target: Requirement
) -> tuple[Measurement | None, Bound | None]:
    """Return the measurement that sizes this offer, and its bound.

    A choice that is billed on another instance type is bounded by that type's own measured limit.
    """
    other = (
        choice.of_types.get(offer.kind.name) if offer.kind and not offer.is_as_measured else None
    )
    if other and bound_of(other, replace(offer, is_as_measured=True), target) in (
        Bound.EXACT,
        Bound.AT_MOST,
    ):
        return other, Bound.AT_MOST
    return choice.measured, bound_of(choice.measured, offer, target)


def capacity_of(
    measured: Measurement, bound: Bound, mib_per_s: float, target: Requirement
) -> Capacity:
    """Return the capacity for one compressed rate, such as an end of the measured interval."""
    if bound is Bound.AT_MOST:
        mib_per_s *= measured.heavier_by(target)
    return Capacity(mib_per_s, measured.brokers or 1, bound, measured.down, measured.brokers_down)
