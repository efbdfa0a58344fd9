"""Tracks which load JVMs are warmed up. A restarted JVM needs a new warm-up."""

from collections.abc import Mapping

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.load.java_helpers import Helper
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.study.model import fingerprint
from kafkabench.study.workloads import Point

CodePath = tuple[str | None, str | None]


def code_path(settings: Mapping[str, str]) -> CodePath:
    """Return the driver and codec. Each pair runs different code, so it needs its own warm-up."""
    return settings.get("driver"), settings.get("compression.type")


def _mark(point: Point) -> str:
    """Return the path of the warm-up marker file, which is deleted when the JVM is replaced."""
    warmed = fingerprint([point.workload, code_path(point.load.settings())])
    return f"processes/{point.load.driver}/warm-{warmed}"


def _hosts(cluster: Deployment, point: Point) -> set[Host]:
    """Return the hosts on which this point's clients run in a long-lived JVM."""
    load = point.load
    clients = max(load.producers.count, load.consumers.count if load.consumers else 0)
    slots = cluster.slots("load")[:clients] if load.traits.stays_warm else []
    return set(map(cluster.host, slots))


def note_warm(cluster: Deployment, point: Point) -> None:
    for host in _hosts(cluster, point):
        host.put({_mark(point): "warm"})


def note_cold(cluster: Deployment) -> None:
    """Forget all warm-ups, because a broker was restarted."""
    for host in cluster.hosts("load"):
        host.run(f"rm -f {host.quoted('processes')}/*/warm-*")


def missing_warmups(cluster: Deployment, point: Point) -> list[PlannedTrial]:
    """Return the study's warm-up trials for a point, unless the running JVMs have had them."""
    study = cluster.study
    (workload,) = (each for each in study.workloads if each.name == point.workload)
    warmup = workload.warmup or study.warmup
    if not warmup.trials or all(
        host.get(_mark(point)) and Helper(cluster, host, point.load.driver).running()
        for host in _hosts(cluster, point)
    ):
        return []
    return [PlannedTrial(warmup.shorten(point), "warmup")] * warmup.trials
