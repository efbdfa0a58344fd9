"""Removing a cluster: one function, safe to call at any moment and any number of times."""

from contextlib import suppress

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import save_logs
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.admin import Admin
from kafkabench.load.trials import close_interrupted, rescue_output
from kafkabench.store.records import now
from kafkabench.waiting import at_once

PATIENCE_S = 20  # for a machine that does not answer, while others may be billing


def _rescue(cluster: Deployment, host: Host) -> None:
    """Logs are worth having, but nothing here may stand in the way of removing a machine."""
    host.patience_s = min(host.patience_s, PATIENCE_S)
    with suppress(KafkabenchError, OSError):
        for trial in cluster.folder.unfinished_trials():
            rescue_output(cluster, host, trial)
        for node in (node for node in cluster.record.nodes if node.machine == host.name):
            save_logs(cluster, node)


def _delete_borrowed_topics(cluster: Deployment) -> str | None:
    """On someone else's brokers, topics do not go with the machines. Returns what is left to the user."""
    topics = [line.name for line in cluster.folder.ledger() if line.kind == "topic" and not line.removed]
    if cluster.candidate.is_built or not topics:
        return None
    try:
        for host in cluster.hosts():  # end any load, then come back, also from an expiry
            host.end()
            host.reopen()
        cluster.extend(cluster.study.expiry, anew=True)
        Admin(cluster).delete_all()
    except KafkabenchError as error:
        return f"Delete the topic {', '.join(topics)} yourself. kafkabench could not: {error}"
    return None


def teardown(cluster: Deployment) -> None:
    with FileLock(cluster.folder.path / ".teardown.lock"):
        cluster.record = cluster.folder.record
        if cluster.record.state == "removed":
            return
        try:
            at_once(lambda host: _rescue(cluster, host), cluster.hosts())
            for trial in cluster.folder.unfinished_trials():
                close_interrupted(cluster, trial)
            left = _delete_borrowed_topics(cluster)
        finally:
            cluster.provider.destroy(cluster.folder, cluster.hosts())
        cluster.folder.note(
            *(
                line.model_copy(update={"removed": True})
                for line in cluster.folder.ledger()
                if not (left and line.kind == "topic")
            )
        )
        cluster.update(state="removed", removed_at=now(), error=left or cluster.record.error)
        if left:
            raise KafkabenchError(left)
