"""Topics that have a sample, and the best way to compress each of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kafkabench.costing.savings.planner import (
    BilledCluster,
    Planner,
)
from kafkabench.costing.topics import Flags
from kafkabench.errors import InputError, KafkabenchError
from kafkabench.study.kafka_settings import DEFAULT_BATCH_BYTES
from kafkabench.study.messages import MessageSample, sample_of
from kafkabench.study.target import Target
from kafkabench.study.topics import SampledRatios, TopicSample
from kafkabench.study.values import MIB

# The factor by which a setting must lower a topic's cost to be worth a change. Predicted ratios
# are about this accurate.
LEAST_GAIN = 1.1
# About what a cloud charges. It keeps the plan from trading much client CPU for a few bytes.
_USD_PER_CORE_HOUR = 0.04
_DEFAULT_LINGER_MS = 5
_DEFAULT_BUFFER_BYTES = 32 * MIB
_LEAST_MESSAGES, _LEAST_BYTES = 100, 10 * DEFAULT_BATCH_BYTES  # a sample file needs one of these
_KEYS = ["sampled_ratios", "sample", "record_bytes", "records_per_batch", "producers"]


class Variant(NamedTuple):
    """One way to compress a topic. The fields are in the order in which they are disliked."""

    linger_ms: int  # 0 keeps the present batches
    has_level: bool
    cpu_s_per_gib: float
    ratio: float
    name: str
    records_per_batch: float


@dataclass(frozen=True)
class SampledTopic:
    """A topic whose records have been rebuilt under each codec."""

    ratios: SampledRatios
    codec: str
    present_ratio: float
    average_mib_per_s: float  # as it is stored today
    record_bytes: float | None
    producers: int | None
    open_partitions: float  # the batches that one producer fills at a time

    def linger_ms(self, records_per_batch: float) -> float:
        """Return how long a batch takes to gather so many records, at the average rate."""
        if not (self.producers and self.record_bytes and self.open_partitions > 0):
            return math.inf
        records_per_s = self.average_mib_per_s * self.present_ratio * MIB / self.record_bytes
        waited_s = (records_per_batch - 1) * self.producers * self.open_partitions / records_per_s
        return max(math.ceil(1000 * waited_s), 1)

    @property
    def present_cpu_s_per_gib(self) -> float:
        present = self.ratios[min(self.ratios)].get(self.codec)  # type: ignore[call-overload]
        return float(present.cpu_s_per_gib) if present else 0

    def best(self, longest_ms: float, usd_per_stored_gib: float) -> Variant | None:
        """Return the least intrusive variant that costs nearly as little as any other."""

        def usd(ratio: float, cpu_s: float) -> float:
            return usd_per_stored_gib / ratio + cpu_s * _USD_PER_CORE_HOUR / 3600

        lingers = {n: 0 if n == min(self.ratios) else self.linger_ms(n) for n in self.ratios}
        today = usd(self.present_ratio, self.present_cpu_s_per_gib)
        costs = {
            Variant(int(linger), "-" in name, cpu_s, ratio, name, records): usd(ratio, cpu_s)
            for records, linger in lingers.items()
            if linger <= longest_ms
            for name, (ratio, cpu_s) in self.ratios[records].items()
            if ratio >= LEAST_GAIN * self.present_ratio and LEAST_GAIN * usd(ratio, cpu_s) <= today
        }
        enough = LEAST_GAIN * min(costs.values(), default=0)
        return min((variant for variant, cost in costs.items() if cost < enough), default=None)

    def settings(self, variant: Variant) -> str:
        codec, _, level = variant.name.partition("-")
        settings: dict[str, object] = {"compression.type": codec}
        if level:
            settings[f"compression.{codec}.level"] = level
        if variant.linger_ms and self.record_bytes:
            uncompressed = self.ratios[min(self.ratios)].get("none")
            record = self.record_bytes / (uncompressed.ratio if uncompressed else 1)
            size = 2 ** math.ceil(math.log2(record * variant.records_per_batch))
            size = max(size, DEFAULT_BATCH_BYTES)
            settings |= {"linger.ms": variant.linger_ms, "batch.size": size}
            # A batch that is being filled, and one that is being sent, for each partition.
            if (memory := int(2 * size * self.open_partitions)) > _DEFAULT_BUFFER_BYTES:
                settings["buffer.memory"] = memory
        return " ".join(f"{key}={value}" for key, value in settings.items())

    def added_cores(self, variant: Variant) -> float:
        """Return the CPU that the producers need in addition, at the average rate."""
        more = variant.cpu_s_per_gib - self.present_cpu_s_per_gib
        return more * self.average_mib_per_s * self.present_ratio / 1024


def _screened(
    planner: Planner, keys: dict[str, Any], payload_mib_per_s: float, open_partitions: float
) -> tuple[SampledRatios, float]:
    """Return the ratios of a topic's sample file, and the mean size of its messages."""
    sample: TopicSample = keys["sample"]
    messages = sample_of(sample.source)
    if not isinstance(messages, MessageSample):
        raise InputError(f"The sample cannot be used: {messages}.")
    if messages.count < _LEAST_MESSAGES and messages.count * messages.mean_bytes < _LEAST_BYTES:
        raise InputError(
            f"The sample {sample.files} is too small: it has {messages}. "
            f"Give at least {_LEAST_MESSAGES}, and preferably some thousands."
        )
    records = keys["records_per_batch"]
    if records is None:
        batches = (keys["producers"] or 1) * (open_partitions if open_partitions > 0 else 1)
        gathered = payload_mib_per_s * MIB * _DEFAULT_LINGER_MS / 1000 / batches
        most = min(messages.mean_bytes + gathered, DEFAULT_BATCH_BYTES) / messages.mean_bytes
        records = 2 ** max(math.floor(math.log2(most)), 0)  # so that topics can share the result
    return planner.screen(sample, records), messages.mean_bytes


def _present_ratio(
    cluster: BilledCluster, index: int, ratios: SampledRatios, *, is_scanned: bool
) -> float:
    """Return the ratio that a topic's sample has today, or NaN if its codec is not known."""
    topics = cluster.scenario.topics
    codec, given, is_reported = topics.codec[index], topics.ratio[index], topics.is_reported[index]
    if is_reported and is_scanned and given > 0:
        return float(given)  # it is of the same sample, whose batches may have had several codecs
    if (of_codec := ratios[min(ratios)].get(codec)) and (is_reported or codec != "none"):
        return of_codec.ratio
    if is_reported:
        return float(given)
    return float(cluster.scenario.payloads()[index] / cluster.month.demand.peak_mib_per_s[index])


def sampled_topics(
    planner: Planner, cluster: BilledCluster, among: Flags | bool = True
) -> Iterator[tuple[int, SampledTopic]]:
    """Yield each topic that is written to and has a usable sample, with its index."""
    topics, average = cluster.scenario.topics, cluster.month.demand.average
    payloads = cluster.scenario.payloads() * topics.average_share
    open_partitions = np.where(topics.keyed_share > 0, topics.partitions, 1)
    columns = {key: cluster.target.of_topics(key) for key in _KEYS}
    for index in np.flatnonzero(among & (average > 0)).tolist():
        keys = {key: values[index] for key, values in columns.items()}
        ratios, record_bytes = keys["sampled_ratios"], keys["record_bytes"]
        if keys["sample"] and not ratios:
            try:
                ratios, record_bytes = _screened(
                    planner, keys, payloads[index], open_partitions[index]
                )
            except KafkabenchError as error:
                if not planner.skips_unusable_samples:
                    raise
                planner.note(f"A topic has no compression saving. {error}")
        if not ratios:
            continue
        present = _present_ratio(cluster, index, ratios, is_scanned=bool(keys["sampled_ratios"]))
        if not present > 0:
            planner.note(
                "A topic with a sample and bytes_in_mib_per_s has no compression saving unless its "
                "present codec is known. Set its compression."
            )
            continue
        partitions = float(open_partitions[index])
        if not (keys["producers"] and partitions > 0) and len(ratios) > 1:
            planner.note(
                "Larger batches are considered only for topics that give their producers, and "
                "their partitions if records may have keys."
            )
        codec, rate = str(topics.codec[index]), float(average[index])
        yield (
            index,
            SampledTopic(ratios, codec, present, rate, record_bytes, keys["producers"], partitions),
        )


def with_present_ratios(planner: Planner, cluster: BilledCluster) -> Target:
    """Return the target, with its samples' ratios where the bill has to take a codec's as 1."""
    unknown = cluster.scenario.has_assumed_ratio
    ratios = {
        index: {"compression_ratio": topic.present_ratio}
        for index, topic in sampled_topics(planner, cluster, unknown)
    }
    if not ratios:
        return cluster.target
    planner.note(
        "Today's bill uses the sample's compression ratio for a topic that gives none. "
        "kafkabench bill takes that ratio as 1 until you set compression_ratio."
    )
    return cluster.target.with_topics(ratios)
