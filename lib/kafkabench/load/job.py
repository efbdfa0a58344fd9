"""The input and output of a load driver, and the interface for watching a running trial."""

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
from kafkabench.study.loads import Load, Search

SILENCE_S = 150  # a producer that cannot reach a broker never exits by itself


class Finding(NamedTuple):
    """A problem that makes a trial suspect or failed."""

    status: Literal["suspect", "failed"]
    reason: str


def failure(reason: object) -> Finding:
    return Finding("failed", str(reason))


def suspect(reason: str) -> Finding:
    return Finding("suspect", reason)


@dataclass(frozen=True)
class Job:
    """One trial's load, and the topic that was created for it."""

    cluster: Deployment
    trial: Trial
    load: Load
    topic: TopicPlan
    filled: Role | None = None  # the producers' result, if the topic was prefilled
    rate_search: Search | None = None  # if the trial is a step of one

    @property
    def probing(self) -> bool:
        """Return whether the load stops on time or earlier, even with records in flight."""
        return self.rate_search is not None

    @property
    def roles(self) -> list[RoleName]:
        return [role.role for role in self.trial.roles]

    @property
    def is_disrupted(self) -> bool:
        return bool(self.load.events or self.load.pause_s)

    def allow_planned_loss(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings, downgraded to suspect if a planned fault explains the loss."""
        return [suspect(each.reason) for each in findings] if self.load.events else findings

    def host_of(self, index: int) -> Host:
        """Return the host of a role's client. Clients are assigned to load hosts round-robin."""
        slots = self.cluster.slots("load")
        return self.cluster.host(slots[index % len(slots)])


@dataclass(frozen=True)
class DriverOutput:
    """The measurements and findings that a driver returns for one trial."""

    roles: list[Role]
    windows: list[Window] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    acknowledged: int | None = None  # records acknowledged to all producers
    counted_all: bool = True  # False if producers were stopped with records in flight
    length_s: float | None = None  # the duration of the load itself, if the driver knows it
    start_spread_ms: float | None = None
    markers: int = 0  # transaction markers, which also use offsets
    sent_bytes_per_record: float | None = None  # in the producers' batches, after compression
    # For a trial with events or a backlog: each role's histogram in each second.
    seconds: Mapping[tuple[str, int], Counter[int]] = field(default_factory=dict)


class Watcher:
    """A task that runs alongside a trial's load. It is created before the load is prepared."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def begin(self, in_s: float = 0) -> None:
        """Prepare for the load, which starts `in_s` seconds after every watcher has begun."""

    def watch(self) -> None:
        """Check the running load, about twice a second. Raise to stop and fail the trial."""

    def finish(self) -> None:
        """Stop watching, after the load has ended or was interrupted. Raise to fail the trial."""

    def end(self, trial: Trial) -> Trial:
        """Return the trial with this watcher's observations, whether or not the load failed."""
        return trial


# The perf tools' result lines. They are never masked, since a number may equal a secret like 1234.
_LINES_OF_FIGURES = re.compile(
    rb"(?m)(^(?:\d+ records sent, |[\d :-]+, +\d|(?:start\.)?time, |[\w-]+-metrics:).*)"
)


def save_output(cluster: Deployment, host: Host, trial: Trial, process: str, name: str) -> str:
    """Save a process's output file in the trial's folder, and return its text."""
    path = f"processes/{process}/{name}"
    if name in ("stdout", "stderr"):
        parts = _LINES_OF_FIGURES.split(host.get_log(path))
        parts[::2] = map(cluster.without_secrets, parts[::2])
        data = b"".join(parts)
    else:  # the other files contain only measurements
        data = host.get(path)
    if data:
        stem = process.removeprefix(f"{trial.id}-")
        write_whole(cluster.folder.trial_path(trial.id) / "raw" / f"{stem}.{name}", data)
    return data.decode(errors="replace")
