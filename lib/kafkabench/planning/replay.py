"""The load that replays one of a target's topics, as it is today or with a plan's changes."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from kafkabench.costing.savings.planner import BilledCluster
from kafkabench.costing.savings.registry import CHANGES
from kafkabench.errors import InputError
from kafkabench.planning.scaling import Shape, scaled
from kafkabench.study.confirmation import ReplayedTopic
from kafkabench.study.document import Tree, merged
from kafkabench.study.kafka_settings import DEFAULT_BATCH_BYTES
from kafkabench.study.messages import MessageSample, sample_of
from kafkabench.study.model import Problem
from kafkabench.study.values import MIB

_USUAL_RECORD_BYTES = 1000
_GENERATED_KEYS = 100_000
_RECORD_OVERHEAD_BYTES = 64  # for its key and its framing
_DEFAULT_LINGER_MS = 5
_LONGEST_LINGER_MS = 1000
_LONGEST_LABEL = 180
_HEAVY_RECORDS_PER_S, _HEAVY_MIB_PER_S = 20_000, 20  # for a machine with a few cores


class Replay:
    """One topic of today's cluster. `changes` has the plan's settings for it, by change."""

    def __init__(
        self,
        today: BilledCluster,
        index: int,
        changes: Mapping[str, str],
        racks: int,
        duration_s: float,
        untried: Collection[str],
    ) -> None:
        self._untried = untried
        self._today, self._index, self._racks, self.changes = today, index, racks, changes
        topics = today.scenario.topics
        self.name = topics.names[index]
        is_long = len(self.name) > _LONGEST_LABEL
        self._label = f"{self.name[:_LONGEST_LABEL]}-{index}" if is_long else self.name
        self.replicas = int(topics.replicas[index])
        self._record_bytes = (
            self._sample.mean_bytes if self._sample else self._key("record_bytes")
        ) or _USUAL_RECORD_BYTES
        mib_per_s = float(today.scenario.payloads()[index] * topics.average_share[index])
        self._real = Shape(
            records_per_s=mib_per_s * MIB / self._record_bytes,
            partitions=self._key("partitions") or racks * math.ceil(mib_per_s / racks),
            producers=self._key("producers") or racks,
            is_keyed=bool(topics.keyed_share[index] >= 0.5),
        )
        shape = scaled(self._real, self._record_bytes, racks, duration_s)
        rate = max(round(shape.records_per_s), 1)  # a producer sends at least one record a second
        self._shape = replace(shape, records_per_s=rate, producers=min(shape.producers, rate))
        # A batch takes this many times as long to fill as a real one.
        self._slower = max(self._real.batch_records_per_s / self._shape.batch_records_per_s, 1)

    def _key(self, name: str) -> Any:
        return self._today.target.of_topics(name)[self._index]

    @cached_property
    def _sample(self) -> MessageSample | None:
        found = sample_of(given.source) if (given := self._key("sample")) else None
        if isinstance(found, Problem):
            raise InputError(f'The sample of "{self.name}" cannot be used: {found}.')
        return found

    def _messages(self) -> Tree:
        sample = self._sample
        keys = {"keys": _GENERATED_KEYS} if self._real.is_keyed else {}
        if sample is None:
            return {"payload": "json", "record_bytes": max(round(self._record_bytes), 2)} | keys
        source = {"files": sample.path} | sample.model_dump(include={"key_field", "key_separator"})
        return source | ({} if sample.keyed else keys)

    def _present_settings(self) -> dict[str, object]:
        """Return the codec of today's producers, and settings that give today's batches."""
        settings: dict[str, object] = {"compression.type": self._key("compression") or "none"}
        records = min(self._key("sampled_ratios") or [self._key("records_per_batch") or 0])
        settings["linger.ms"] = _DEFAULT_LINGER_MS
        if records:
            longest_ms = (self._today.target.p99_ms or math.inf) / 2
            waited_ms = 1000 * (records - 1) / self._real.batch_records_per_s
            settings["linger.ms"] = min(waited_ms, longest_ms, _LONGEST_LINGER_MS)
            size = 1.5 * records * (self._record_bytes + _RECORD_OVERHEAD_BYTES)
            settings["batch.size"] = min(max(round(size), DEFAULT_BATCH_BYTES), MIB)
        return settings

    def _as_today(self) -> Tree:
        topics, index, shape = self._today.scenario.topics, self._index, self._shape
        load: Tree = {
            "name": self._label,
            "topic": {"partitions": shape.partitions, "replicas": self.replicas},
            "producers": self._messages()
            | {"count": shape.producers, "rate": shape.records_per_s}
            | {"settings": self._present_settings()},
        }
        largest = self._sample.largest_bytes if self._sample else self._record_bytes
        if largest > MIB / 2:
            load["topic"]["settings"] = {"max.message.bytes": round(4 * largest)}
            load["producers"]["settings"]["max.request.size"] = round(4 * largest)
        if topics.groups[index] > 0:  # one group in each rack
            load["consumers"] = {"count": self._racks, "reads": "live"}
        return load

    @property
    def in_use(self) -> list[str]:
        """The changes that this topic has today, and that have an effect on its trials."""
        topics, index, has_racks = self._today.scenario.topics, self._index, self._racks > 1
        flags = {
            "follower_fetch": topics.follower_fetch[index]
            and has_racks
            and self.replicas > 1
            and topics.groups[index] > 0,
            "rack_aware_producers": topics.rack_aware[index]
            and has_racks
            and self._shape.partitions >= self._racks,
            "tiered_storage": topics.is_tiered[index],
        }
        return [name for name, is_on in flags.items() if is_on and name not in self._untried]

    def _with_real_linger(self, changes: Collection[str]) -> Tree:
        load = self._as_today()
        for name, text in (dict.fromkeys(self.in_use, "") | dict(self.changes)).items():
            if name in changes or name in self.in_use:
                load = merged(load, CHANGES[name].in_trial(text))  # type: ignore[misc]
        return load

    def load(self, changes: Collection[str]) -> Tree:
        """Return the topic's keys in a workload that makes these changes."""
        load = self._with_real_linger(changes)
        linger_ms = float(load["producers"]["settings"]["linger.ms"])
        settings = {"linger.ms": round(linger_ms * self._slower)}
        result: Tree = merged(load, {"producers": {"settings": settings}})
        return result

    def described(self) -> ReplayedTopic:
        loads = (self._with_real_linger(changes) for changes in ((), self.changes))
        linger_ms = max(float(load["producers"]["settings"]["linger.ms"]) for load in loads)
        sample, keyed_pct = self._sample, 100 * self._real.is_keyed
        return ReplayedTopic(
            name=self.name,
            label=self._label,
            rate_pct=100 * self._shape.records_per_s / self._real.records_per_s,
            partitions=self._shape.partitions,
            producers=self._shape.producers,
            replicas=self.replicas,
            sample_records=sample.count if sample else 0,
            keyed_pct=100 * sample.keyed / sample.count if sample and sample.keyed else keyed_pct,
            added_linger_ms=round(linger_ms * (self._slower - 1), 1),
            changes=dict(self.changes),
        )

    def assumptions(self) -> Iterator[str]:
        """Yield what the replay assumes, each as a sentence in which {} stands for the topics."""
        real, shape = self._real, self._shape
        if not self._sample:
            yield "The trials of {} send generated JSON, because no sample is saved."
            if not self._key("record_bytes"):
                yield f"The records of {{}} are assumed to have {_USUAL_RECORD_BYTES:,} bytes."
        if not self._key("partitions"):
            yield "Each partition of {} is assumed to take at most 1 MiB/s."
        if not self._key("producers"):
            yield "The number of producers of {} is not known, and one for each zone is assumed."
        if shape.records_per_s / shape.partitions < 0.8 * real.records_per_s / real.partitions:
            yield (
                "The partitions of {} get less than their real rate, because the trials run only "
                "some of the producers."
            )
        mib_per_s = shape.records_per_s * self._record_bytes / MIB
        if shape.records_per_s > _HEAVY_RECORDS_PER_S or mib_per_s > _HEAVY_MIB_PER_S:
            yield (
                "The partitions of {} have so high a rate that a small machine may not sustain it. "
                "cluster.provider runs the trials on other machines."
            )
        if self.described().added_linger_ms >= 1:
            yield (
                "The trials of {} have a longer linger.ms, to gather the real batches at a lower "
                "rate. That overstates the latency."
            )
