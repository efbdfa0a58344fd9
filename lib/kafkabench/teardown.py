"""Removing a cluster: one function, safe to call at any moment and any number of times."""

from contextlib import suppress

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import save_logs
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.trials import close_interrupted, rescue_output
from kafkabench.store.records import now
from kafkabench.waiting import at_once


def teardown(cluster: Deployment) -> None:
    with FileLock(cluster.folder.path / ".teardown.lock"):
        cluster.record = cluster.folder.record
        if cluster.record.state == "removed":
            return
        unfinished = cluster.folder.unfinished_trials()

        def rescue(host: Host) -> None:
            # Logs are worth having, but nothing here may stand in the way of removing a machine.
            with suppress(KafkabenchError, OSError):
                host.end()
                for node in (node for node in cluster.record.nodes if node.machine == host.name):
                    save_logs(cluster, node)
                for trial in unfinished:
                    rescue_output(cluster, host, trial)

        try:
            at_once(rescue, cluster.hosts())
        finally:
            cluster.provider.destroy(cluster.folder)
        for trial in cluster.folder.unfinished_trials():
            close_interrupted(cluster, trial)
        for line in cluster.folder.ledger():
            if not line.removed:  # topics, which went with their brokers
                cluster.folder.note(line.model_copy(update={"removed": True}))
        cluster.update(state="removed", removed_at=now())
