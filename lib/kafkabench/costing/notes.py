"""The `note` column of a bill: what a row assumes, and how to measure what is missing."""

import math
from collections.abc import Iterator

from kafkabench.costing.capacity import evidence_for, mismatches
from kafkabench.costing.choices import Choice
from kafkabench.costing.offers import Offer
from kafkabench.costing.ratio import Ratio, RatioSource
from kafkabench.costing.sizing import Basis, Bound
from kafkabench.study.target import Target


def workload_to_run(target: Target) -> str:
    """Return the YAML of a workload that would measure the brokers under the target's load."""
    search = f"{{find: rate, p99_ms: {target.p99_ms:g}}}" if target.p99_ms else "rate"
    keys = f"duration: 1m, search: {search}, topic: {{replicas: {target.replicas}}}"
    if target.consumer_groups:
        keys += f", consumers: {{count: {target.consumer_groups}, reads: live}}"
    if target.survive != "nothing":
        keys += f", events: {{at: 0s, stop: {target.survive}}}"
    return f"{{{keys}}}"


def _sizing(choice: Choice, offer: Offer, basis: Basis, target: Target) -> Iterator[str]:
    measured = choice.measured
    is_lower_limit = (
        basis is Basis.SCALED and evidence_for(choice, offer, target)[1] is Bound.AT_MOST
    )
    if not (is_lower_limit or basis in (Basis.ALLOWANCES, Basis.STUDY)):
        return
    if measured:
        why = " and ".join(mismatches(measured, offer, target)) or "did not find the brokers' limit"
        size = "is a lower limit" if is_lower_limit else "is not measured"
        yield f"The number of brokers {size}, because the trials {why}."
        if offer.is_as_measured and offer.can_grow and not measured.brokers:
            yield "The import does not say how many brokers were measured. Add a brokers column."
    else:
        yield "CPU and latency are unmeasured."
    if not offer.is_managed:
        yield f"To measure the brokers, run this workload on them: {workload_to_run(target)}"


def notes(
    choice: Choice, offer: Offer, basis: Basis, ratio: Ratio, target: Target
) -> Iterator[str]:
    """Yield a sentence or two for each thing that a reader of this row should know."""
    if ratio.source is RatioSource.OTHER_BATCH_SIZE:
        in_trials, at_target = ratio.records_per_batch, ratio.target_records_per_batch
        yield (
            f"The {choice.stored_codec} compression ratio is not measured for this target: the "
            f"trials had {in_trials:,.1f} records per batch, and the target's average rate would "
            f"give about {at_target:,.0f}. The real bill is "
            f"{'lower' if at_target > in_trials else 'higher'}. "
            f"To measure it, set producers.rate to {math.ceil(ratio.target_records_per_s)}."
        )
    yield from _sizing(choice, offer, basis, target)
    if offer.disk.kind == "instance_store" and basis is Basis.ALLOWANCES:
        yield "The throughput of instance storage is not checked. d3 and d3en have hard disks."
    if offer.is_managed:
        yield "MSK's prices are assumed, and so are its limits: those of the matching EC2 type."
    if choice.is_compressed and ratio.source is RatioSource.ASSUMED:
        yield "The compression ratio is unmeasured, and taken as 1."
    if target.retention is None and not offer.disk.usd_as_in_study and offer.disk.usd_per_gib_month:
        yield "Storage is not billed, because the volume has no price. Set target.retention."
    if not offer.can_grow:
        yield "An existing cluster's price is assumed to include its storage and replication."
    elif target.retention and not offer.disk.most_gib:
        yield "Your own machines are assumed to have room for the data, at the storage price."
    if offer.traffic_prices:
        yield "Traffic includes the study's own traffic prices."
    for problem in choice.measured.problems[:1] if choice.measured else []:
        yield f"A trial failed or looked suspect: {problem}."
