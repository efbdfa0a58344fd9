"""Provisions a cluster's machines, and sets their expiry before any other step."""

from kafkabench.cluster.deployment import Deployment
from kafkabench.store.pinned_messages import pin_messages
from kafkabench.waiting import in_parallel


def provision(cluster: Deployment) -> None:
    cluster.require("planned", "provisioned", "running")
    if cluster.record.state != "planned":
        return
    cluster.study.require_environment()
    pin_messages(cluster.run, cluster.study.message_sources())
    cluster.update(
        provider=cluster.candidate.provider.kind, fresh_machines=cluster.provider.fresh_machines
    )
    cluster.update(machines=cluster.provider.create(cluster.folder))
    in_parallel(lambda host: host.prepare(), cluster.hosts())
    cluster.extend(cluster.study.expiry)
    machines = in_parallel(
        lambda host: host.machine.model_copy(update={"facts": host.facts()}), cluster.hosts()
    )
    cluster.update(machines=machines, state="provisioned")
