"""The choices that get a bill, from a study or from trials, with what is known about each."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kafkabench.analysis.billing.batches import Batching
from kafkabench.study.candidates import Candidate, Volume
from kafkabench.study.kafka_settings import stored_codec
from kafkabench.study.schema import Study


class Estimate(NamedTuple):
    """A mean over clusters, with its 95% interval. One cluster gives none."""

    value: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Seen:
    """What the trials of one case showed, and how they were run."""

    mib_per_s: Estimate  # before compression
    compression_ratio: Estimate | None
    p99_ms: float
    load_cpu_s_per_gib: float
    broker_cpu_s_per_gib: float
    replicas: int
    consumer_groups: int
    shared_a_machine: bool  # brokers with the load, or with each other
    is_burst: bool
    load_limited: bool
    brokers_limited: bool
    like_an_application: bool
    doubts: list[str]  # the reasons of its failed and suspect trials
    down: str | None = None  # "broker" or "zone", if a rate search ran without one
    brokers_down: int = 0
    beside_other_topics: bool = False
    batching: Batching | None = None
    sent_ratio: float | None = None  # value bytes divided by the bytes that producers sent


@dataclass(frozen=True)
class Choice:
    """One candidate at one point."""

    candidate: Candidate
    workload: str
    point: str
    settings: Mapping[str, str]
    record_bytes: float
    exchange_rates: Mapping[str, float] = field(default_factory=dict)
    seen: Seen | None = None
    all_failed: bool = False

    @property
    def volume(self) -> Volume:
        """The one that its topic lies on."""
        named = (v for v in self.candidate.volumes if v.name == self.settings.get("volume"))
        return next(named, self.candidate.volumes[0])

    @property
    def sent_codec(self) -> str:
        return self.settings.get("compression.type", "none").lower()

    @property
    def stored_codec(self) -> str:
        """The producer's codec, unless the topic or the brokers name one."""
        of_brokers = self.candidate.settings.get("compression.type", "producer")
        named = self.settings.get("topic.compression.type", of_brokers).lower()
        return stored_codec(self.sent_codec, named)

    @property
    def is_compressed(self) -> bool:
        return self.stored_codec != "none"

    @property
    def sent_ratio(self) -> float | None:
        """The producers' own ratio, where the brokers recompress what they send."""
        if self.sent_codec == self.stored_codec:
            return None
        return (self.seen and self.seen.sent_ratio) or 1


def of_study(study: Study) -> Iterator[Choice]:
    """Each candidate at each point that writes. One with only reading points has those."""
    for candidate in study.candidates:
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
