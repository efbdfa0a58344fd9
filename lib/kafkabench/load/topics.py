"""Plans each trial's new topic: its name, volume, consumer groups and retention."""

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.load import remote_tier, storage_cap, volume_space
from kafkabench.load.admin import TOPIC_PREFIX, TopicPlan
from kafkabench.store.records import new_id
from kafkabench.study.loads import Load

# On an existing cluster, a topic that could not be deleted must not incur storage costs for ever.
_ON_EXISTING_CLUSTERS = {"retention.ms": str(24 * 3600 * 1000)}


def plan_topic(cluster: Deployment, load: Load, brokers: int, among: int = 1) -> TopicPlan:
    """Return the topic and groups for a load. Raise if it exceeds its share of the volume."""
    volume = load.volume or cluster.candidate.volumes[0].name
    mounts = [mount for mount in cluster.record.mounts if mount.volume == volume]
    if cluster.record.mounts and not mounts:
        raise KafkabenchError(f'this cluster has no volume "{volume}"')
    settings = {} if cluster.candidate.is_built else _ON_EXISTING_CLUSTERS
    settings = settings | remote_tier.topic_settings(load, brokers) | load.topic.settings
    if mounts:
        budget = min(mount.budget_bytes for mount in mounts) // among
        settings |= volume_space.retention(load, brokers, budget, cluster.candidate.settings)
    most = cluster.candidate.provider.bound_bytes
    most = (
        most // among
        if most and storage_cap.needs_retention(load, brokers, most // among)
        else None
    )
    if most:
        settings |= storage_cap.retention(load, brokers, most)
    name = f"{TOPIC_PREFIX}{new_id('topic').removeprefix('t-')}"
    groups = [f"{name}-{number}" for number in range(load.groups)]
    partitions, replicas = load.topic.shape(brokers)
    return TopicPlan(name, partitions, replicas, settings, mounts, groups, brokers, most)
