"""The change that moves older records to object storage."""

from collections.abc import Iterator

import numpy as np

from kafkabench.costing.savings.planner import BilledCluster, Option, Planner, Setting, by_topic
from kafkabench.study.topics import UNKNOWN

LOCAL_RETENTION_S = 12 * 3600
_LEAST_FREED_GIB = 1
# Object storage holds the whole retention, so a topic that is little larger than its local part
# may cost more with tiering. The plan tries both of these lower limits on that ratio.
_LEAST_SHRINKAGE = (1.1, 2)


def tiered_storage(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield tiering of the topics that would then need less disk. None of them is compacted."""
    target, topics, demand = cluster.target, cluster.scenario.topics, cluster.month.demand
    planned = target.of_topics("planned_local_retention")
    local_s = np.array([each or LOCAL_RETENTION_S for each in planned], dtype=float)
    local_gib = demand.gib_within(local_s)
    frees_disk = (demand.copy_gib - local_gib) * topics.replicas >= _LEAST_FREED_GIB
    frees_disk &= ~topics.is_tiered & ~(topics.retention_s <= local_s)
    policies = np.array([each or "delete" for each in target.of_topics("cleanup_policy")])
    if (frees_disk & (policies == UNKNOWN)).any():
        planner.note(
            "Topics whose cleanup_policy is unknown are not tiered, because they may be compacted."
        )
    needs = [
        "An object store, with a remote storage plug-in on Kafka 3.9 or later, and a rolling "
        "restart of the brokers.",
        "Consumers that fall behind the local retention read from the object store, which is "
        "slower. A tiered topic cannot be compacted.",
        "The saving leaves out requests to the object store.",
    ]
    brokers = Setting("brokers", "remote.log.storage.system.enable=true")
    settings = [brokers]
    if cluster.service:
        needs[0], settings = f"Tiered storage turned on in {cluster.service.title}.", []
    for shrinkage in _LEAST_SHRINKAGE:
        where = frees_disk & (policies == "delete") & (demand.copy_gib >= shrinkage * local_gib)
        seconds = {index: float(local_s[index]) for index in np.flatnonzero(where).tolist()}
        if seconds:
            text = "remote.storage.enable=true local.retention.ms={:.0f}"
            texts = {topics.names[index]: text.format(1000 * s) for index, s in seconds.items()}
            of_topics = by_topic("topic settings", texts)
            changes = {index: {"local_retention": each} for index, each in seconds.items()}
            yield Option(
                cluster.choice,
                target.with_topics(changes),
                [*settings, *of_topics],
                needs,
                topic_settings=texts,
            )
