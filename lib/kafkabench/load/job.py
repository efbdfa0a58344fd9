"""What a driver is given for one trial, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.load.admin import TopicPlan
from kafkabench.store.folders import write_whole
from kafkabench.store.records import Role, RoleName, Status, Trial, Window
from kafkabench.study.loads import Load

SILENCE_S = 150  # a producer that cannot reach a broker waits a minute for each record, for ever
Finding = tuple[Status, str]


@dataclass(frozen=True)
class Job:
    cluster: Deployment
    trial: Trial
    load: Load
    topic: TopicPlan
    roles: tuple[RoleName, ...]
    watch: Callable[[], None]  # call while waiting; it raises when the trial must be stopped
    begin: Callable[[], None]  # call just before the load starts
    filled: Role | None = None  # what the producers of a topic that was filled beforehand did
    probing: bool = False  # whether to stop on time, with records still on their way

    def host_of(self, index: int) -> Host:
        """Clients are dealt out to the load generators in turn."""
        slots = self.cluster.slots("load")
        return self.cluster.host(slots[index % len(slots)])


@dataclass(frozen=True)
class Outcome:
    roles: list[Role]
    windows: list[Window] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    acknowledged: int | None = None  # by the brokers, to all producers
    counted_all: bool = True  # False if producers were stopped with records in flight
    length_s: float | None = None  # how long the load itself ran, where the driver can tell


def trial_processes(host: Host, trial: Trial) -> list[str]:
    """A trial's processes are named after it."""
    names = host.run(f"ls {host.quoted('processes')}", check=False).text.split()
    return [name for name in names if name.startswith(trial.id)]


def save_output(cluster: Deployment, host: Host, trial: Trial, process: str, *names: str) -> list[str]:
    """Keep these files of a process with its trial, and return their text."""
    files = {name: cluster.without_secrets(host.get(f"processes/{process}/{name}")) for name in names}
    for name, data in files.items():
        if data:
            stem = process.removeprefix(f"{trial.id}-")
            write_whole(cluster.folder.trial_path(trial.id) / "raw" / f"{stem}.{name}", data)
    return [data.decode(errors="replace") for data in files.values()]
