"""Whether the load's JVMs have had their warm-up. One that failed or was stopped starts cold."""

from collections.abc import Mapping

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.load.helpers import Helper
from kafkabench.load.planned import PlannedTrial
from kafkabench.study.model import fingerprint
from kafkabench.study.workloads import Point

CodePath = tuple[str | None, str | None]


def code_path(settings: Mapping[str, str]) -> CodePath:
    """What a warm-up is good for. Each driver and codec is other code for a JVM to compile."""
    return settings.get("driver"), settings.get("compression.type")


def _mark(point: Point) -> str:
    """A file in the JVM's own folder, which a new JVM does not inherit."""
    warmed = fingerprint([point.workload, code_path(point.load.settings())])
    return f"processes/{point.load.driver}/warm-{warmed}"


def _hosts(cluster: Deployment, point: Point) -> set[Host]:
    """Those on which this point's clients run in a JVM that stays."""
    load = point.load
    clients = max(load.producers.count, load.consumers.count if load.consumers else 0)
    slots = cluster.slots("load")[:clients] if load.traits.stays_warm else []
    return set(map(cluster.host, slots))


def note_warm(cluster: Deployment, point: Point) -> None:
    for host in _hosts(cluster, point):
        host.put({_mark(point): "warm"})


def note_cold(cluster: Deployment) -> None:
    """A broker was started again, so every warm-up is due again."""
    for host in cluster.hosts("load"):
        host.run(f"rm -f {host.quoted('processes')}/*/warm-*")


def missing_warmups(cluster: Deployment, point: Point) -> list[PlannedTrial]:
    """The warm-up that the study asks for, unless the JVMs that are now running have had it."""
    study = cluster.study
    (workload,) = (each for each in study.workloads if each.name == point.workload)
    warmup = workload.warmup or study.warmup
    if not warmup.trials or all(
        host.get(_mark(point)) and Helper(cluster, host, point.load.driver).running()
        for host in _hosts(cluster, point)
    ):
        return []
    return [PlannedTrial(warmup.shorten(point), "warmup")] * warmup.trials
