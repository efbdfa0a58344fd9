"""The changes that keep clients' traffic within their zones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kafkabench.costing.savings.planner import (
    BilledCluster,
    Option,
    Planner,
    Setting,
    with_measured,
)
from kafkabench.costing.topics import Flags
from kafkabench.study.topics import UNKNOWN

_SELECTOR = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
_ALIKE_WITHIN_PCT = 5  # between the shares of keyed records in a trial and in its real topic


def _measured_crossing(
    cluster: BilledCluster, change: str, clients: Setting, indexes: Sequence[int]
) -> Iterator[tuple[int, float]]:
    """Yield the share of each topic's bytes that still crossed racks in the trials of a change."""
    trials, topics = cluster.choice.plan_trials, cluster.scenario.topics
    for index in indexes:
        replayed = trials and trials.replayed(topics.names[index])
        row = trials.of(change, replayed.name, clients.text) if trials and replayed else None
        if row is None or not replayed:
            continue
        own_pct = row[f"{clients.where}_own_rack_pct"]
        is_alike = (
            abs(replayed.keyed_pct - 100 * topics.keyed_share[index]) <= _ALIKE_WITHIN_PCT
            or clients.where == "consumers"
        )
        if (
            is_alike
            and own_pct >= 0
            and replayed.replicas == topics.replicas[index]
            and trials
            and trials.confirmation.zones == cluster.location.zones
        ):
            yield index, 1 - own_pct / 100


def _turned_on(
    cluster: BilledCluster,
    key: str,
    where: Flags,
    brokers: str,
    clients: Setting,
    needs: Sequence[str],
) -> Iterator[Option]:
    indexes, target = np.flatnonzero(where).tolist(), cluster.target
    if not indexes:
        return
    present, names = target.of_topics(key), cluster.scenario.topics.names
    if is_unseen := any(present[index] == UNKNOWN for index in indexes):
        unseen = (
            "The scan could not see whether this is already in use. Where it is, today's bill is "
            f"lower and there is nothing to save: set {key} to true there."
        )
        needs = [unseen, *needs]
    crossing = dict(_measured_crossing(cluster, key, clients, indexes))
    changed = [names[index] for index in indexes]
    option = Option(
        replace(cluster.choice, **{f"{clients.where}_crossing": crossing}),  # type: ignore[arg-type]
        target.with_topics({index: {key: True} for index in indexes}),
        [Setting("brokers", brokers), replace(clients, topics=changed)],
        needs,
        may_be_in_use=is_unseen,
        topic_settings=dict.fromkeys(changed, clients.text),
    )
    affected = getattr(cluster.month.demand, f"{clients.where}_across_zones")
    yield with_measured(option, names, list(crossing), affected)


def follower_fetch(_: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield fetching from followers, for the topics that have both consumers and followers."""
    topics, demand, target = cluster.scenario.topics, cluster.month.demand, cluster.target
    is_default = "consumer_groups" not in target.model_fields_set
    is_assumed = is_default and any(topic.consumer_groups is None for topic in target.topics)
    return _turned_on(
        cluster,
        "follower_fetch",
        ~topics.follower_fetch & (topics.replicas > 1) & (demand.consumers_across_zones > 0),
        f"broker.rack=ZONE replica.selector.class={_SELECTOR}",
        Setting("consumers", "client.rack=ZONE"),
        [
            "Kafka 2.4 or later on brokers and consumers, and a rolling restart of the brokers.",
            "Each partition's replicas must be in different zones.",
            "A follower serves a record later than the leader does, which adds latency.",
            *["A topic that gives no consumer_groups is taken to have one."] * is_assumed,
        ],
    )


def rack_aware_producers(_: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield rack-aware producers, for records with no key in topics with a leader in each zone."""
    topics, demand = cluster.scenario.topics, cluster.month.demand
    can_choose = (topics.keyed_share < 1) & ~(topics.partitions < demand.zones)
    return _turned_on(
        cluster,
        "rack_aware_producers",
        ~topics.rack_aware & can_choose & (demand.producers_across_zones > 0),
        "broker.rack=ZONE",
        Setting("producers", "partitioner.rack.aware=true client.rack=ZONE"),
        [
            "Java producers from Kafka 4.4 or later. Records with a key are not affected.",
            "Producers must be spread evenly over the zones, or some partitions get more load.",
        ],
    )
