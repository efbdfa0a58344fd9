"""The `note` column of a bill: what a row assumes, and how to measure what is missing."""

import math
from collections.abc import Iterator

from kafkabench.catalog.price_list import regions, units
from kafkabench.costing.capacity import evidence_for, mismatches
from kafkabench.costing.choices import Requirement
from kafkabench.costing.month import Month
from kafkabench.costing.offers import Limit, Offer
from kafkabench.costing.ratio import RatioSource
from kafkabench.costing.scenario import Scenario
from kafkabench.costing.sizing import Basis, Bound
from kafkabench.costing.storage import INSTANCE_STORE
from kafkabench.study.target import Target


def workload_to_run(target: Requirement) -> str:
    """Return the YAML of a workload that would find the brokers' limit under the target's load."""
    search = f"{{find: rate, p99_ms: {target.p99_ms:g}}}" if target.p99_ms else "rate"
    keys = f"duration: 1m, search: {search}, topic: {{replicas: {target.replicas}}}"
    if target.consumer_groups:
        keys += f", consumers: {{count: {target.consumer_groups}, reads: live}}"
    if target.loss != "nothing" and target.is_loss_stated:
        keys += f", events: {{at: 0s, stop: {target.loss}}}"
    return f"{{{keys}}}"


def _compression(scenario: Scenario) -> Iterator[str]:
    choice, ratio, topics = scenario.choice, scenario.ratio, scenario.topics
    if ratio.source is RatioSource.OTHER_BATCH_SIZE:
        in_trials, at_target = ratio.records_per_batch, ratio.target_records_per_batch
        yield (
            f"The {choice.stored_codec} compression ratio is not measured for this target: the "
            f"trials had {in_trials:,.1f} records per batch, and the target's average rate would "
            f"give about {at_target:,.0f}. The real bill is "
            f"{'lower' if at_target > in_trials else 'higher'}. "
            f"To measure it, set producers.rate to {math.ceil(ratio.target_records_per_s)}."
        )
    is_assumed = ratio.source is RatioSource.ASSUMED and choice.is_compressed
    if is_assumed or scenario.has_assumed_ratio.any():
        yield "The compression ratio is unmeasured, and taken as 1."
    unchanged = topics.is_reported & ~scenario.changes_codec & (topics.codec != choice.stored_codec)
    if choice.measured and unchanged.any():
        yield (
            "Some topics are billed at their bytes_in_mib_per_s whatever the trials' codec. To "
            "bill a change of codec, give their present compression, and measure that codec too."
        )


def _evidence(scenario: Scenario, offer: Offer, basis: Basis) -> Iterator[str]:
    choice, measured, needed = scenario.choice, scenario.choice.measured, scenario.requirement
    bound = evidence_for(choice, offer, needed)[1]
    is_lower_limit = basis is Basis.SCALED and bound is Bound.AT_MOST
    if not measured:
        whose = " of the billed machines" if choice.plan_trials else ""
        yield f"CPU and latency{whose} are unmeasured."
    if not (is_lower_limit or basis in (Basis.ALLOWANCES, Basis.STUDY)):
        return
    if measured:
        why = " and ".join(mismatches(measured, offer, needed)) or "did not find the brokers' limit"
        size = "is a lower limit" if is_lower_limit else "is not measured"
        yield f"The number of brokers {size}, because the trials {why}."
        if offer.is_as_measured and offer.can_grow and not measured.brokers:
            yield "The import does not say how many brokers were measured. Add a brokers column."
    if not offer.can_grow:
        yield "kafkabench scan reads the load of a cluster that is in use, and adds none."
    elif not offer.service:
        yield (
            "To measure the brokers, run this workload on a test cluster of them. It saturates "
            f"the cluster: {workload_to_run(needed)}"
        )


def _brokers(offer: Offer, found: Month) -> Iterator[str]:
    size, service = found.size, offer.service
    if size.limited_by is Limit.GIVEN and (offer.limits or size.is_too_small):
        limit = max(size.needs, key=size.needs.__getitem__)
        yield (
            f"The target gives {size.brokers:,} broker{'s' * (size.brokers != 1)}. The tightest "
            f'known limit, "{offer.name_of(limit)}", requires {size.needs[limit]:,}.'
        )
    if size.limited_by is Limit.PARTITIONS or size.needs.get(Limit.PARTITIONS, 0) > (
        size.brokers or 0
    ):
        yield (
            f"There are {found.demand.partition_replicas:,.0f} partition replicas, and the "
            f"recommended number for one of these brokers is {offer.limits[Limit.PARTITIONS]:,}."
        )
    if service and (size.brokers or 0) > service.quota_brokers:
        yield (
            f"{service.title}'s default quota is {service.quota_brokers} brokers in a cluster. "
            "Ask for a higher quota, or split the cluster."
        )
    if offer.can_grow and not offer.limits and offer.type_name:
        yield "The bandwidth of this instance type is not known, so it is not checked."


def _storage(scenario: Scenario, offer: Offer, found: Month) -> Iterator[str]:
    disk, demand, volume = offer.disk, found.demand, scenario.target.volume
    if disk.name == INSTANCE_STORE and found.size.basis in (Basis.ALLOWANCES, Basis.GIVEN):
        yield "The throughput of instance storage is not known, so it is not checked."
    elif disk.price and offer.limits and not (disk.kind or disk.is_one_copy):
        yield f"The throughput of {disk.name} is not known, so it is not checked."
    if demand.stored_gib is None:
        if disk.price and disk.price.usd and not disk.stated.gib:
            yield "Storage is not billed, because it has no size. Set target.retention."
    elif offer.given_brokers and disk.is_unchanging and disk.most_gib:
        fill_pct = 100 * demand.stored_gib / (offer.given_brokers * disk.most_gib)
        yield f"The disks are billed as provisioned. The records fill {fill_pct:,.0f}% of them."
    elif offer.can_grow and not (disk.most_gib or disk.is_one_copy):
        yield "The brokers are assumed to have room for the data."
    elif volume and volume.size and disk.kind and not scenario.target.brokers:
        yield "The volumes are resized for the data. To bill their given size, give brokers too."
    if found.held_gib[1].any():
        yield (
            "With tiered storage, the bill leaves out requests to the object store, reads from it, "
            "and each partition's open segment, which stays on disk. Open segments matter if there "
            "are many quiet partitions."
        )


def _service(offer: Offer, target: Target) -> Iterator[str]:
    if (offer.service or not offer.can_grow) and target.discount_pct.machines:
        yield "The discount on machines does not apply to a managed service or a fixed price."
    if not offer.can_grow and (target.brokers or target.volume or target.instance_type):
        yield "A fixed-size cluster keeps its own brokers and disks, whatever the target gives."
    volume = target.volume
    if offer.service and offer.given_brokers and (target.controllers or (volume and volume.type)):
        yield "The service has its own controllers and type of disk, whatever the target gives."
    if offer.service:
        yield "Replication between zones is free on this service."
        if offer.disk.is_one_copy:
            yield "The service bills one copy of the data for its whole retention."
    elif not offer.can_grow:
        parts = ["storage"] * (not offer.disk.price) + ["replication"] * (
            not offer.pays_replication
        )
        if parts:
            yield f"An existing cluster's price is assumed to include its {' and '.join(parts)}."


def _unused_prices(target: Target, offer: Offer) -> Iterator[str]:
    """Point out the rows of a price list that look mistyped, because no bill would use them."""
    controllers = target.controllers.instance_type if target.controllers else ""
    used = {offer.location.region, (offer.type_name or "").lower(), controllers.lower(), None}
    unknown = {row.region for row in target.price_list if row.region not in regions()}
    unknown |= {row.item for row in target.price_list if row.item not in units()}
    if names := sorted(map(str, unknown - used)):
        yield f"The price list's rows for {', '.join(names[:5])} are not used. Check the spelling."


def notes(scenario: Scenario, offer: Offer, found: Month) -> Iterator[str]:
    """Yield a sentence or two for each thing that a reader of this row should know."""
    choice, topics = scenario.choice, scenario.topics
    yield from _compression(scenario)
    yield from _brokers(offer, found)
    yield from _evidence(scenario, offer, found.size.basis)
    yield from _storage(scenario, offer, found)
    yield from _service(offer, scenario.target)
    yield from _unused_prices(scenario.target, offer)
    if topics.rack_aware.any() and (topics.keyed_share[topics.rack_aware] == 1).all():
        yield "Rack-aware producers save nothing, because every record has a key. Set keyed_pct."
    for key in choice.swept_rack_keys:
        yield f"A choice with {key}=true is billed as if every topic of the target had it."
    if not scenario.has_bytes and offer.location.zones > 1:
        yield "Traffic is not billed, because the size of the records is not known."
    if offer.traffic_prices:
        yield "Traffic includes the study's own traffic prices."
    if choice.has_several_topics:
        yield "The bill is for the target's topics, and not for those of the workload."
    for problem in choice.measured.problems[:1] if choice.measured else []:
        yield f"A trial failed or looked suspect: {problem}."
