"""A choice is one candidate at one point of a workload. Each choice gets one row of the bill."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from kafkabench.costing.batches import Batching
from kafkabench.study.candidates import Candidate, Volume
from kafkabench.study.confirmation import Confirmation, ReplayedTopic
from kafkabench.study.kafka_settings import stored_codec
from kafkabench.study.point_labels import swept
from kafkabench.study.schema import ClusterToBill, Study

CHOICE = ["candidate", "workload", "point"]  # the columns that identify a choice in a table
ChoiceKey = tuple[str, str, str]


class Estimate(NamedTuple):
    """A mean over clusters, with its 95% interval and the one-sided bounds that rankings use."""

    value: float
    low: float = math.nan
    high: float = math.nan
    rank_low: float = math.nan
    rank_high: float = math.nan


@dataclass(frozen=True)
class Requirement:
    """A target as the one load with which a choice's trials are compared."""

    peak_rate: float  # in MiB/s before compression, unless it is `in_records`
    in_records: bool
    headroom_pct: float
    p99_ms: float | None
    replicas: int
    consumer_groups: int
    loss: str  # what the cluster must survive: "nothing", "broker" or "zone"
    is_loss_stated: bool  # false if that is only the default
    is_tiered: bool
    is_only_a_rate: bool
    compression_ratio: float | None  # if it does not come from the trials


@dataclass(frozen=True)
class Measurement:
    """What the trials of one choice measured, and under which conditions."""

    mib_per_s: Estimate  # before compression
    records_per_s: Estimate
    compression_ratio: Estimate | None
    p99_ms: Estimate
    replicas: int | None  # unknown for imported trials
    consumer_groups: int
    brokers: int | None  # unknown for an existing cluster, and for some imports
    is_limit: bool  # whether the cluster could go no faster
    is_scalable: bool = True  # false if a quota or a CPU shared with the load was that limit
    is_paced: bool = False
    is_burst: bool = False
    shared_a_machine: bool = False  # brokers with the load generator, or with each other
    load_limited: bool = False
    like_an_application: bool = True
    beside_other_topics: bool = False
    is_tiered: bool = False
    down: str | None = None  # "broker" or "zone", if a rate search ran without one
    brokers_down: int = 0
    batching: Batching | None = None
    sent_ratio: float | None = None  # value bytes divided by the bytes that producers sent
    load_cpu_s_per_gib: float = math.nan
    broker_cpu_s_per_gib: float = math.nan
    clusters: int = 0
    failed: int = 0
    caveat: str | None = None  # why the trials cannot make this choice the best
    problems: Sequence[str] = ()  # the reasons of failed and suspect trials

    def rate(self, target: Requirement) -> Estimate:
        """Return the rate in the unit of the target."""
        return self.records_per_s if target.in_records else self.mib_per_s

    def heavier_by(self, target: Requirement) -> float:
        """Return at most how many times more work a byte took in the trials than at the target."""
        replication = (self.replicas or 1) / target.replicas
        return max(1, replication, (1 + self.consumer_groups) / (1 + target.consumer_groups))


@dataclass(frozen=True, eq=False)
class PlanTrials:
    """The trials that confirm a savings plan. `table` is that of `plan_trials`."""

    confirmation: Confirmation
    table: pd.DataFrame

    def of(self, change: str, topic: str, settings: str) -> pd.Series | None:
        """Return a topic's figures under a change, if the trials had these very settings."""
        replayed = self.replayed(topic)
        if not replayed or replayed.changes.get(change) != settings:
            return None
        variants = [name for name, made in self.confirmation.variants.items() if change in made]
        rows = self.table[(self.table["topic"] == topic) & self.table["variant"].isin(variants)]
        return rows.iloc[0] if len(rows) else None

    def replayed(self, topic: str) -> ReplayedTopic | None:
        return next((each for each in self.confirmation.topics if each.name == topic), None)


@dataclass(frozen=True)
class Choice:
    """One candidate at one point, with its measurement if it has been run."""

    candidate: Candidate
    workload: str
    point: str
    settings: Mapping[str, str]
    record_bytes: float
    exchange_rates: Mapping[str, float] = field(default_factory=dict)
    measured: Measurement | None = None
    all_failed: bool = False
    # The other candidates' measurements of this workload and point, by their instance type.
    of_types: Mapping[str, Measurement] = field(default_factory=dict)
    # The ratio of each codec that this candidate measured in this workload.
    codec_ratios: Mapping[str, Estimate] = field(default_factory=dict)
    # The present codecs of a target's topics that this choice's codec replaces. None is all.
    replaced_codecs: Sequence[str] | None = None
    plan_trials: PlanTrials | None = None
    # The measured shares of bytes that cross zones, by topic index. They replace the formulas.
    producers_crossing: Mapping[int, float] = field(default_factory=dict)
    consumers_crossing: Mapping[int, float] = field(default_factory=dict)

    @property
    def key(self) -> ChoiceKey:
        return self.candidate.name, self.workload, self.point

    @property
    def has_several_topics(self) -> bool:
        """Whether its workload has `topics`."""
        return "topics" in self.settings or bool(
            self.measured and self.measured.beside_other_topics
        )

    @property
    def swept_rack_keys(self) -> list[str]:
        """Those of follower_fetch and rack_aware that its sweep turns on."""
        values = swept(self.point)
        return [key for key in ("follower_fetch", "rack_aware") if values.get(key) == "true"]

    @property
    def volume(self) -> Volume:
        """The volume that stores the topic."""
        named = (v for v in self.candidate.volumes if v.name == self.settings.get("volume"))
        return next(named, self.candidate.volumes[0])

    @property
    def sent_codec(self) -> str:
        return self.settings.get("compression.type", "none").lower()

    @property
    def stored_codec(self) -> str:
        """The producer's codec, unless the topic or the brokers name one."""
        of_brokers = self.candidate.settings.get("compression.type")
        return stored_codec(
            self.sent_codec, self.settings.get("topic.compression.type"), of_brokers
        )

    @property
    def is_compressed(self) -> bool:
        return self.stored_codec != "none"

    @property
    def sent_ratio(self) -> float | None:
        """The producers' compression ratio if the brokers recompress, and otherwise None."""
        if self.sent_codec == self.stored_codec:
            return None
        return (self.measured and self.measured.sent_ratio) or 1


def of_study(study: Study | ClusterToBill) -> Iterator[Choice]:
    """Yield each candidate at each point that produces, or at every point if none does.

    A study with no workloads has one choice for each candidate, whose workload has no name.
    """
    for candidate in study.candidates:
        if isinstance(study, ClusterToBill):
            yield Choice(candidate, "", "", {}, math.nan, study.exchange_rates)
            continue
        points = study.all_points(candidate)
        writing = [point for point in points if point.load.is_live or not point.load.consumers]
        for point in writing or points:
            yield Choice(
                candidate,
                point.workload,
                point.label,
                point.load.settings(),
                point.load.producers.mean_bytes,
                study.exchange_rates,
            )
