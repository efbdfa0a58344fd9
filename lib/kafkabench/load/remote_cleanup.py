"""Removal of tiered topics' segments from a store that outlives the cluster, such as a bucket."""

from shlex import quote

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import stopped_nodes
from kafkabench.errors import KafkabenchError
from kafkabench.load.admin import REMOTE_DATA, TOPIC_PREFIX, Admin, TopicPlan
from kafkabench.load.interrupted_trials import stop_unfinished
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Resource

_FAILED_DELETION = "Error while stopping the partition"  # as RemoteLogManager logs it


def remote_data(folder: ClusterFolder) -> list[Resource]:
    """Return the topics whose segments may still be in the remote store."""
    return [line for line in folder.ledger() if line.kind == REMOTE_DATA and not line.removed]


def _delete_topics(cluster: Deployment) -> None:
    """Delete the cluster's topics, and wait until every broker has acted on that.

    A broker applies changes in order, and deletes a topic's remote segments as part of its change.
    So it has finished once it holds a replica of a later topic.
    """
    admin, first = Admin(cluster), cluster.candidate.volumes[0].name
    stop_unfinished(cluster)
    admin.delete_all()
    mounts = [mount for mount in cluster.record.mounts if mount.volume == first]
    admin.create(TopicPlan(f"{TOPIC_PREFIX}last", 1, len(cluster.brokers), mounts=mounts))


def _failed_deletions(cluster: Deployment) -> str:
    """Return the lines in which the brokers report segments that they could not delete."""
    lines = []
    for node in cluster.brokers:
        host = cluster.host(node.machine)
        folder = host.quoted(f"processes/{node.name}")
        lines.append(host.run(f"cat {folder}/*.log* | grep {quote(_FAILED_DELETION)} || :").text)
    return "".join(lines)


def delete_remote_data(cluster: Deployment) -> None:
    """Have the brokers delete their remote segments, and record the topics for which they did."""
    topics = remote_data(cluster.folder)
    try:
        if not topics or cluster.record.state != "running" or stopped_nodes(cluster):
            return
        _delete_topics(cluster)
        failures = _failed_deletions(cluster)
    except KafkabenchError:
        return  # the ledger still lists the topics, so teardown reports them
    gone = (line for line in topics if line.name not in failures)
    cluster.folder.note(*(line.model_copy(update={"removed": True}) for line in gone))
