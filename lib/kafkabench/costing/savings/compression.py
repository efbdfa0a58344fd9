"""The change of codec and batch size, from a topic's own records or from a run's trials."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kafkabench.costing.batches import compress_alike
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
    with_measured,
)
from kafkabench.costing.savings.sampled_topics import (
    LEAST_GAIN,
    SampledTopic,
    Variant,
    sampled_topics,
)
from kafkabench.study.document import Tree
from kafkabench.study.target import Target

LONGEST_LINGER_MS = 50  # if the target has no p99_ms
_SHARE_OF_P99 = 0.5  # that linger.ms may take. The rest is for the network and replication.
_OF_COMPRESSION = ("compression.", "topic.compression.", "linger.ms", "batch.size")
_NEEDS = [
    "A change to the producers' settings. The topic's own compression.type must be producer, which "
    "is the default.",
    "Records that are already stored keep their size until they expire.",
]


def _longest_linger_ms(target: Target) -> float:
    return target.p99_ms * _SHARE_OF_P99 if target.p99_ms else LONGEST_LINGER_MS


def _delay(linger_ms: int, target: Target) -> str:
    limit = f"p99_ms is {target.p99_ms:g}" if target.p99_ms else "set p99_ms to limit that"
    return f"linger.ms delays a record by up to {linger_ms} ms; {limit}."


def _measured_ratio(
    planner: Planner, cluster: BilledCluster, name: str, topic: SampledTopic, variant: Variant
) -> float | None:
    """Return a variant's ratio on real brokers, if trials sent the topic's own records."""
    trials = cluster.choice.plan_trials
    row = trials.of("compression", name, topic.settings(variant)) if trials else None
    replayed = trials and trials.replayed(name)
    if row is None or not (replayed and replayed.has_own_records and row["compression_ratio"] > 0):
        return None
    records, expected = row["records_per_batch"], variant.records_per_batch
    if records > replayed.sample_records:
        planner.note(
            f"The measured ratio of {name} is not used, because its sample has so few records that "
            "they repeated within a batch."
        )
        return None
    # If the plan's own linger.ms gathers fewer records than expected, the trials are right.
    if compress_alike(records, expected, topic.record_bytes or 0) or (
        variant.linger_ms and records < expected
    ):
        return float(row["compression_ratio"])
    planner.note(
        f"The measured ratio of {name} is not used, because its trials had {records:,.1f} records "
        f"in a batch, and the real topic would have {expected:,.1f}."
    )
    return None


def _from_samples(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    target, peaks = cluster.target, cluster.month.demand.peak_mib_per_s
    of_bytes = cluster.row["storage_usd"] + cluster.row["traffic_usd"] or cluster.month.usd
    usd_per_gib = of_bytes / (cluster.row["average_mib_per_s"] * GIB_A_MONTH or math.inf)
    chosen = {
        index: (topic, variant)
        for index, topic in sampled_topics(planner, cluster)
        if (variant := topic.best(_longest_linger_ms(target), usd_per_gib))
    }
    if not chosen:
        return
    names = cluster.scenario.topics.names
    texts = {names[index]: topic.settings(variant) for index, (topic, variant) in chosen.items()}
    measured = {
        index: ratio
        for index, (topic, variant) in chosen.items()
        if (ratio := _measured_ratio(planner, cluster, names[index], topic, variant))
    }
    chosen |= {i: (chosen[i][0], chosen[i][1]._replace(ratio=r)) for i, r in measured.items()}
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
        needs.append(_delay(linger_ms, target))
    if (cores := sum(topic.added_cores(variant) for topic, variant in chosen.values())) >= 0.05:
        needs.append(
            f"The codec takes about {cores:,.1f} more cores in the producers, which is not billed."
        )
    batches = target.of_topics("records_per_batch")
    stored = target.of_topics("sampled_ratios")
    if any(not (batches[index] or stored[index]) for index in chosen):
        needs.append(
            "The size of today's batches is assumed, and the ratio depends on it. Set "
            "records_per_batch; kafka-dump-log.sh prints each batch's count."
        )
    settings = by_topic("producers", texts)
    overrides = target.of_topics("topic_sets_compression")
    of_topics = {names[index]: "compression.type=producer" for index in chosen if overrides[index]}
    settings += by_topic("topic settings", of_topics)
    changed = target.with_topics(changes)
    option = Option(
        cluster.choice, changed, settings, needs, Evidence.SAMPLED, topic_settings=texts
    )
    yield with_measured(option, names, list(measured), cluster.month.demand.average)


def in_trial(settings: str) -> Tree:
    pairs = (setting.split("=") for setting in settings.split())
    return {"producers": {"settings": dict(pairs)}}


def _differences(own: Choice, other: Choice) -> dict[str, str | None]:
    keys = [*other.settings, *own.settings]
    return {k: other.settings.get(k) for k in keys if own.settings.get(k) != other.settings.get(k)}


def _measured_needs(before: BilledCluster, after: BilledCluster, linger_ms: int) -> Iterator[str]:
    yield from _NEEDS
    yield "The ratio is that of the trials' messages."
    if after.scenario.ratio.source is RatioSource.OTHER_BATCH_SIZE:
        yield "The target's batches are larger than those of the trials, so it would save more."
    if linger_ms:
        yield _delay(linger_ms, after.target)
    old, new = (each.row.get("load_cpu_s_per_gib", math.nan) for each in (before, after))
    if old > 0 and new > 0:
        yield f"The trials' clients used {new:,.0f} CPU seconds a GiB, against {old:,.0f} before."


def _from_trial(planner: Planner, cluster: BilledCluster, other: Choice) -> Option | None:
    """Return a measured point as an option, if it differs only in its codec and batching."""
    own, target, topics = cluster.choice, cluster.target, cluster.scenario.topics
    changed, ratio = _differences(own, other), other.measured and other.measured.compression_ratio
    is_comparable = all(key.startswith(_OF_COMPRESSION) for key in changed)
    if not (ratio and changed and is_comparable and other.candidate.name == own.candidate.name):
        return None
    no_gain = set(topics.codec[LEAST_GAIN * cluster.scenario.present_ratios("value") > ratio.value])
    choice = replace(other, replaced_codecs=sorted(set(topics.codec) - no_gain))
    try:
        after = planner.billed(choice, target)
    except UnbillableError:
        return None
    linger_ms = int(text) if (text := changed.get("linger.ms") or "").isdecimal() else 0
    is_too_slow = linger_ms > _longest_linger_ms(target) and not after.row.get("within_p99")
    found, uses_it = after.scenario.ratio, after.scenario.uses_trial_ratio
    old, new = (each.month.demand.average[uses_it].sum() for each in (cluster, after))
    if is_too_slow or not found.is_from_trials or old < LEAST_GAIN * new:
        return None
    is_other_size = found.source is RatioSource.OTHER_BATCH_SIZE
    if is_other_size and found.target_records_per_batch < found.records_per_batch:
        planner.note(
            "A codec whose trials had larger batches than the target's rate would give is left "
            "out, because its real ratio is lower. See the note of its bill."
        )
        return None
    text = " ".join(f"{key}={value or 'DEFAULT'}" for key, value in changed.items())
    settings = [Setting("producers", text, np.array(topics.names)[uses_it].tolist())]
    needs = list(_measured_needs(cluster, after, linger_ms))
    return Option(choice, target, settings, needs, Evidence.MEASURED)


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
    return filter(None, (_from_trial(planner, cluster, c) for c in planner.as_measured(cluster)))
