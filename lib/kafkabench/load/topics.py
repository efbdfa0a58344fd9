"""A fresh topic for each trial, on its volume and within that volume's room."""

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.load import bound, footprint
from kafkabench.load.admin import TOPIC_PREFIX, TopicPlan
from kafkabench.store.records import new_id
from kafkabench.study.loads import Load

# On brokers that outlive the run, a topic that could not be deleted must not be paid for for ever.
_ON_BORROWED_BROKERS = {"retention.ms": str(24 * 3600 * 1000)}


def plan_topic(cluster: Deployment, load: Load, brokers: int, among: int = 1) -> TopicPlan:
    """The topic and consumer groups for this load. Raises if it outgrows its share of a volume."""
    volume = load.volume or cluster.candidate.volumes[0].name
    mounts = [mount for mount in cluster.record.mounts if mount.volume == volume]
    if cluster.record.mounts and not mounts:
        raise KafkabenchError(f'this cluster has no volume "{volume}"')
    settings = ({} if cluster.candidate.is_built else _ON_BORROWED_BROKERS) | load.topic.settings
    if mounts:
        budget = min(mount.budget_bytes for mount in mounts) // among
        settings |= footprint.retention(load, brokers, budget, cluster.candidate.settings)
    most = cluster.candidate.provider.bound_bytes
    most = most // among if most and bound.is_cut(load, brokers, most // among) else None
    if most:
        settings |= bound.retention(load, brokers, most)
    name = f"{TOPIC_PREFIX}{new_id('topic').removeprefix('t-')}"
    groups = [f"{name}-{number}" for number in range(load.groups)]
    partitions, replicas = load.topic.shape(brokers)
    return TopicPlan(name, partitions, replicas, settings, mounts, groups, brokers, most)
