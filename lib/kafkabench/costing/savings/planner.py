"""What the changes of a savings plan work with: a billed cluster, and an option to change it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from kafkabench.catalog.services import Service, broker_size
from kafkabench.costing.bill import bill_for, scenarios_of
from kafkabench.costing.choices import Choice
from kafkabench.costing.location import Location, UnbillableError
from kafkabench.costing.month import Month
from kafkabench.costing.scenario import Scenario
from kafkabench.costing.target_check import Meets
from kafkabench.costing.topics import ALL_TOPICS, PerTopic
from kafkabench.study.target import Managed, Target
from kafkabench.study.topics import SampledRatios, TopicSample

# Rebuilds a file's messages in batches of so many records. It raises an error if it cannot.
Screen = Callable[[TopicSample, float], SampledRatios]


class Evidence(StrEnum):
    """The values of the `basis` column."""

    MEASURED = "measured"  # in trials on real brokers
    SAMPLED = "sampled"  # by rebuilding a topic's own records in memory
    CALCULATED = "calculated"


@dataclass(frozen=True)
class Setting:
    """Something to set, such as a codec on the producers of some topics."""

    where: str  # such as "brokers" or "producers"
    text: str
    topics: Sequence[str] = ()  # none if it is for the whole cluster

    def line(self, listed: Callable[[Sequence[str]], str] = ", ".join) -> str:
        """Return it as in "producers of clicks, logs: compression.type=zstd"."""
        of = "" if list(self.topics) in ([], [ALL_TOPICS]) else f" of {listed(self.topics)}"
        return f"{self.where}{of}: {self.text}"


def by_topic(where: str, settings: Mapping[str, str]) -> list[Setting]:
    """Return one Setting for all the topics that have the same text."""
    topics = defaultdict[str, list[str]](list)
    for topic, text in settings.items():
        topics[text].append(topic)
    return [Setting(where, text, names) for text, names in topics.items()]


@dataclass(frozen=True)
class Option:
    """One way to make a change: the choice and the target that result."""

    choice: Choice
    target: Target
    settings: Sequence[Setting] = ()
    needs: Sequence[str] = ()
    basis: Evidence = Evidence.CALCULATED
    replaces: Sequence[str] = ()  # the earlier changes that are pointless if this one is made
    may_be_in_use: bool = False  # whether a scan could not see if it has been made already
    # For each topic that it changes, by name: the settings that a trial has to make.
    topic_settings: Mapping[str, str] = field(default_factory=dict)
    measured_topics: Sequence[str] = ()  # those whose measured figures are in the saving
    measured_pct: float | None = None  # their share of the bytes that it changes


@dataclass(frozen=True)
class BilledCluster:
    """One choice under one target, with its row of the bill."""

    scenario: Scenario
    location: Location
    row: Mapping[str, Any]
    month: Month

    @property
    def choice(self) -> Choice:
        return self.scenario.choice

    @property
    def target(self) -> Target:
        return self.scenario.target

    @property
    def service(self) -> Service | None:
        """The managed service that runs it, if one does."""
        size = broker_size(self.row["instance_type"])
        return size.service if size else None

    @property
    def misses_target(self) -> bool:
        return bool(self.row["meets_target"] == Meets.NO)

    @property
    def shortfalls(self) -> dict[object, float]:
        """Each way in which it misses the target. For a limit, it is the factor that is lacking."""
        size, reason = self.month.size, self.row["reason"]
        brokers = size.brokers or 1
        found: dict[object, float] = {k: n / brokers for k, n in size.needs.items() if n > brokers}
        return found or ({reason: 1} if self.misses_target else {})

    def is_worse_than(self, other: "BilledCluster") -> bool:
        """Return whether it misses the target in a new way, or by more."""
        before = other.shortfalls
        return any(factor > before.get(what, 0) for what, factor in self.shortfalls.items())


def with_measured(
    option: Option, names: Sequence[str], indexes: Sequence[int], affected_bytes: PerTopic
) -> Option:
    """Return an option for which these topics were measured. Most of its bytes decide its basis."""
    if not indexes:
        return option
    rates, topics = dict(zip(names, affected_bytes, strict=True)), [names[i] for i in indexes]
    pct = 100 * sum(rates[name] for name in topics) / sum(rates[n] for n in option.topic_settings)
    basis = Evidence.MEASURED if pct >= 50 else option.basis
    return replace(option, basis=basis, measured_topics=topics, measured_pct=float(pct))


@dataclass(frozen=True)
class Planner:
    """The choices that a plan may use, and the notes that it collects for its reader."""

    choices: Sequence[Choice]
    screen: Screen
    managed: Managed | None = None  # the one service to consider, if the target names it
    without: Collection[str] = ()  # the changes that are left out
    skips_unusable_samples: bool = False  # with a note, in place of an error
    is_machine_known: bool = True
    notes: dict[str, None] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def billed(self, choice: Choice, target: Target) -> BilledCluster:
        """Return a choice's bill, on the managed service if the target names one.

        It raises an UnbillableError if there is no bill.
        """
        among = [choice if each.key == choice.key else each for each in self.choices]
        scenarios = scenarios_of(among, target, choice.key)
        if not scenarios:
            raise UnbillableError("it is not in the target's workload")
        rows = bill_for(scenarios, target).rows
        row, month = max(rows, key=lambda pair: bool(pair[0]["is_managed"]))
        if month is None:
            raise UnbillableError(str(row["no_bill"]))
        return BilledCluster(*scenarios[0], row, month)

    def as_measured(self, cluster: BilledCluster) -> list[Choice]:
        """Return the other choices of a cluster's workload that have a measurement."""
        own = cluster.choice
        return [
            each
            for each in self.choices
            if each.measured and each.workload == own.workload and each.key != own.key
        ]
