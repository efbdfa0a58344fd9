"""What a driver is given for one trial, and what it hands back."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.load.admin import TopicPlan
from kafkabench.store.files import write_whole
from kafkabench.store.records import Role, RoleName, Trial, Window
from kafkabench.study.loads import Load

SILENCE_S = 150  # a producer that cannot reach a broker waits a minute for each record, for ever


class Finding(NamedTuple):
    """Something that is wrong with a trial."""

    status: Literal["suspect", "failed"]
    reason: str


def failure(reason: object) -> Finding:
    return Finding("failed", str(reason))


def doubt(reason: str) -> Finding:
    return Finding("suspect", reason)


@dataclass(frozen=True)
class Job:
    """One trial's load, on a topic that is ready for it."""

    cluster: Deployment
    trial: Trial
    load: Load
    topic: TopicPlan
    filled: Role | None = None  # what the producers of a topic that was filled beforehand did
    probing: bool = False  # whether to stop on time, with records still on their way

    @property
    def roles(self) -> list[RoleName]:
        return [role.role for role in self.trial.roles]

    @property
    def is_disrupted(self) -> bool:
        return bool(self.load.events or self.load.pause_s)

    def excusing_loss(self, findings: list[Finding]) -> list[Finding]:
        """Records that are lost to a planned fault are what it cost, and no failure."""
        return [doubt(each.reason) for each in findings] if self.load.events else findings

    def host_of(self, index: int) -> Host:
        """The host of a role's client. They are dealt out to the load generators in turn."""
        slots = self.cluster.slots("load")
        return self.cluster.host(slots[index % len(slots)])


@dataclass(frozen=True)
class Outcome:
    """What a driver saw."""

    roles: list[Role]
    windows: list[Window] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    acknowledged: int | None = None  # by the brokers, to all producers
    counted_all: bool = True  # False if producers were stopped with records in flight
    length_s: float | None = None  # how long the load itself ran, where the driver can tell
    start_spread_ms: float | None = None
    markers: int = 0  # of transactions, which take up offsets too
    sent_bytes_per_record: float | None = None  # in the producers' batches, after compression
    # For a trial with events or a backlog: each role's histogram in each second.
    seconds: Mapping[tuple[str, int], Counter[int]] = field(default_factory=dict)


class Watcher:
    """Something that goes on beside a trial's load. It is made before the load is prepared."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def begin(self, in_s: float = 0) -> None:
        """The load is about to start: this long after every watcher has begun."""

    def watch(self) -> None:
        """Called about twice a second while the load runs. Raise to stop and fail the trial."""

    def finish(self) -> None:
        """The load is over, or was interrupted. Raise to fail the trial."""

    def end(self, trial: Trial) -> Trial:
        """The load is over, whether or not it failed. Returns the trial with what this saw."""
        return trial


# What the stock tools measure. It is never masked, since a secret such as 1234 may occur in it.
_LINES_OF_FIGURES = re.compile(
    rb"(?m)(^(?:\d+ records sent, |[\d :-]+, +\d|(?:start\.)?time, |[\w-]+-metrics:).*)"
)


def save_output(cluster: Deployment, host: Host, trial: Trial, process: str, name: str) -> str:
    """Keep a file of a process with its trial, and return its text."""
    data = host.get(f"processes/{process}/{name}")
    if name in ("stdout", "stderr"):  # the other files hold nothing but figures
        parts = _LINES_OF_FIGURES.split(data)
        parts[::2] = map(cluster.without_secrets, parts[::2])
        data = b"".join(parts)
    if data:
        stem = process.removeprefix(f"{trial.id}-")
        write_whole(cluster.folder.trial_path(trial.id) / "raw" / f"{stem}.{name}", data)
    return data.decode(errors="replace")
