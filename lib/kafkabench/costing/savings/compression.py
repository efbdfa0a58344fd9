"""The change of codec and batch size, from a topic's own records or from a run's trials."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kafkabench.costing.choices import Choice
from kafkabench.costing.demand import GIB_A_MONTH
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.ratio import RatioSource
from kafkabench.costing.savings.planner import (
    BilledCluster,
    Evidence,
    Option,
    Planner,
    Setting,
    by_topic,
)
from kafkabench.errors import InputError
from kafkabench.study.kafka_settings import DEFAULT_BATCH_BYTES
from kafkabench.study.messages import MessageSample, sample_of
from kafkabench.study.topics import SampledRatios, TopicSample
from kafkabench.study.values import MIB

# The factor by which a setting must lower a topic's cost to be worth a change. Predicted ratios
# are about this accurate.
LEAST_GAIN = 1.1
LONGEST_LINGER_MS = 50  # if the target has no p99_ms
_SHARE_OF_P99 = 0.5  # that linger.ms may take. The rest is for the network and replication.
_DEFAULT_LINGER_MS = 5
# About what a cloud charges. It keeps the plan from trading much client CPU for a few bytes.
_USD_PER_CORE_HOUR = 0.04
_DEFAULT_BUFFER_BYTES = 32 * MIB
_OF_COMPRESSION = ("compression.", "topic.compression.", "linger.ms", "batch.size")
_NEEDS = [
    "A change to the producers' settings. The topic's own compression.type must be producer, which "
    "is the default.",
    "Records that are already stored keep their size until they expire.",
]


class _Variant(NamedTuple):
    """One way to compress a topic. The fields are in the order in which they are disliked."""

    linger_ms: int  # 0 keeps the present batches
    has_level: bool
    cpu_s_per_gib: float
    ratio: float
    name: str
    records_per_batch: float


@dataclass(frozen=True)
class _SampledTopic:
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

    def best(self, longest_ms: float, usd_per_stored_gib: float) -> _Variant | None:
        """Return the least intrusive variant that costs nearly as little as any other."""

        def usd(ratio: float, cpu_s: float) -> float:
            return usd_per_stored_gib / ratio + cpu_s * _USD_PER_CORE_HOUR / 3600

        lingers = {n: 0 if n == min(self.ratios) else self.linger_ms(n) for n in self.ratios}
        today = usd(self.present_ratio, self.present_cpu_s_per_gib)
        costs = {
            _Variant(int(linger), "-" in name, cpu_s, ratio, name, records): usd(ratio, cpu_s)
            for records, linger in lingers.items()
            if linger <= longest_ms
            for name, (ratio, cpu_s) in self.ratios[records].items()
            if ratio >= LEAST_GAIN * self.present_ratio and LEAST_GAIN * usd(ratio, cpu_s) <= today
        }
        enough = LEAST_GAIN * min(costs.values(), default=0)
        return min((variant for variant, cost in costs.items() if cost < enough), default=None)

    def settings(self, variant: _Variant) -> str:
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

    def added_cores(self, variant: _Variant) -> float:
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
    records = keys["records_per_batch"]
    if records is None:
        batches = (keys["producers"] or 1) * (open_partitions if open_partitions > 0 else 1)
        gathered = payload_mib_per_s * MIB * _DEFAULT_LINGER_MS / 1000 / batches
        most = min(messages.mean_bytes + gathered, DEFAULT_BATCH_BYTES) / messages.mean_bytes
        records = 2 ** max(math.floor(math.log2(most)), 0)  # so that topics can share the result
    return planner.screen(sample, records), messages.mean_bytes


def _sampled_topics(
    planner: Planner, cluster: BilledCluster
) -> Iterator[tuple[int, _SampledTopic]]:
    scenario, topics, demand = cluster.scenario, cluster.scenario.topics, cluster.month.demand
    names = ["sampled_ratios", "sample", "record_bytes", "records_per_batch", "producers"]
    payloads = scenario.payloads()
    open_partitions = np.where(topics.keyed_share > 0, topics.partitions, 1)
    for index, values in enumerate(zip(*map(cluster.target.of_topics, names), strict=True)):
        if not (any(values[:2]) and demand.average[index]):
            continue
        keys, codec = dict(zip(names, values, strict=True)), str(topics.codec[index])
        ratios, record_bytes, given = (
            keys["sampled_ratios"],
            keys["record_bytes"],
            topics.ratio[index],
        )
        if not ratios:
            average = payloads[index] * topics.average_share[index]
            ratios, record_bytes = _screened(planner, keys, average, open_partitions[index])
        if not ratios:  # its values are nearly empty
            continue
        is_reported, of_codec = topics.is_reported[index], ratios[min(ratios)].get(codec)
        if is_reported and keys["sampled_ratios"] and given > 0:
            present = given  # it is of the same sample, whose batches may have had several codecs
        elif of_codec and (is_reported or codec != "none"):
            present = of_codec.ratio
        else:
            present = given if is_reported else payloads[index] / demand.peak_mib_per_s[index]
        if not present > 0:
            planner.note(
                "A topic with a sample and bytes_in_mib_per_s has no compression saving unless its "
                "present codec is known. Set its compression."
            )
            continue
        rate, partitions = float(demand.average[index]), float(open_partitions[index])
        yield (
            index,
            _SampledTopic(
                ratios, codec, float(present), rate, record_bytes, keys["producers"], partitions
            ),
        )


def _from_samples(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    target, peaks = cluster.target, cluster.month.demand.peak_mib_per_s
    longest_ms = target.p99_ms * _SHARE_OF_P99 if target.p99_ms else LONGEST_LINGER_MS
    of_bytes = cluster.row["storage_usd"] + cluster.row["traffic_usd"] or cluster.month.usd
    usd_per_gib = of_bytes / (cluster.row["average_mib_per_s"] * GIB_A_MONTH or math.inf)
    chosen = {
        index: (topic, variant)
        for index, topic in _sampled_topics(planner, cluster)
        if (variant := topic.best(longest_ms, usd_per_gib))
    }
    if not chosen:
        return
    changes = {
        index: {
            "bytes_in_mib_per_s": float(peaks[index]) * topic.present_ratio / variant.ratio,
            "mib_per_s": None,
            "compression": variant.name.partition("-")[0],
            "compression_ratio": variant.ratio,
        }
        | ({} if target.topics else {"records_per_s": None})
        for index, (topic, variant) in chosen.items()
    }
    variants, needs = [variant for _, variant in chosen.values()], list(_NEEDS)
    if any(variant.name.startswith("zstd") for variant in variants):
        needs.append("zstd needs Kafka 2.1 or later on brokers, producers and consumers.")
    if any("-" in variant.name for variant in variants):
        needs.append("A compression level needs Java producers from Kafka 3.8 or later.")
    if linger_ms := max(variant.linger_ms for variant in variants):
        limit = f"p99_ms is {target.p99_ms:g}" if target.p99_ms else "set p99_ms to limit that"
        needs.append(f"linger.ms delays a record by up to {linger_ms} ms; {limit}.")
    if (cores := sum(topic.added_cores(variant) for topic, variant in chosen.values())) >= 0.05:
        needs.append(
            f"The producers use about {cores:,.1f} more cores in all, which is not billed."
        )
    batches = target.of_topics("records_per_batch")
    stored = target.of_topics("sampled_ratios")
    if any(not (batches[index] or stored[index]) for index in chosen):
        needs.append(
            "The size of today's batches is assumed, and the ratio depends on it. Set "
            "records_per_batch to the producers' records-per-request-avg or less."
        )
    names = cluster.scenario.topics.names
    settings = by_topic("producers", {names[i]: t.settings(v) for i, (t, v) in chosen.items()})
    yield Option(cluster.choice, target.with_topics(changes), settings, needs, Evidence.SAMPLED)


def _differences(own: Choice, other: Choice) -> dict[str, str | None]:
    keys = [*other.settings, *own.settings]
    return {k: other.settings.get(k) for k in keys if own.settings.get(k) != other.settings.get(k)}


def _from_trials(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield the measured points that differ from today's only in their codec and batching."""
    own, target, topics = cluster.choice, cluster.target, cluster.scenario.topics
    present = cluster.scenario.present_ratios("value")
    for other in planner.as_measured(cluster):
        changed = _differences(own, other)
        ratio = other.measured and other.measured.compression_ratio
        linger = changed.get("linger.ms") or ""
        is_too_slow = linger.isdecimal() and int(linger) >= (target.p99_ms or math.inf)
        if other.candidate.name != own.candidate.name or is_too_slow or not (ratio and changed):
            continue
        if not all(key.startswith(_OF_COMPRESSION) for key in changed):
            continue
        worse = set(topics.codec[present >= ratio.value])
        choice = replace(other, replaced_codecs=sorted(set(topics.codec) - worse))
        try:
            scenario = planner.billed(choice, target).scenario
        except UnbillableError:
            continue
        found, needs = scenario.ratio, list(_NEEDS)
        if found.source is RatioSource.OTHER_BATCH_SIZE:
            if found.target_records_per_batch < found.records_per_batch:
                planner.note(
                    "A codec whose trials had larger batches than the target's rate would give is "
                    "left out, because its real ratio is lower. See the note of its bill."
                )
                continue
            needs.append("The target's batches are larger than the trials', so it saves more.")
        elif not found.is_from_trials:
            continue
        text = " ".join(f"{key}={value or 'DEFAULT'}" for key, value in changed.items())
        names = np.array(topics.names)[scenario.uses_trial_ratio].tolist()
        needs.append("The ratio is that of the trials' messages.")
        yield Option(choice, target, [Setting("producers", text, names)], needs, Evidence.MEASURED)


def compression(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield better compression, from the topics' samples if there are any, or else from trials."""
    target = cluster.target
    if any(target.of_topics("sampled_ratios") + target.of_topics("sample")):
        return _from_samples(planner, cluster)
    if not any(
        each.stored_codec != cluster.choice.stored_codec for each in planner.as_measured(cluster)
    ):
        planner.note(
            "Compression is not in the plan, because nothing was sampled or measured. Scan the "
            "cluster, or give a topic a sample file."
        )
    return _from_trials(planner, cluster)
