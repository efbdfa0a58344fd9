"""A target's topics as arrays, with one element for each topic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kafkabench.study.target import Target
from kafkabench.study.values import GIB

PerTopic = NDArray[np.float64]
Flags = NDArray[np.bool_]
ALL_TOPICS = "all topics"  # the name of the one topic of a target that lists none


@dataclass(frozen=True)
class Topics:
    """Each topic's keys, after the target's defaults. A key that is not set is NaN."""

    names: list[str]
    mib_per_s: PerTopic  # the peak
    is_reported: Flags  # whether that peak is after compression, as brokers report it
    codec: NDArray[np.str_]  # empty if it is not given
    ratio: PerTopic
    average_share: PerTopic
    groups: PerTopic
    replicas: PerTopic
    keyed_share: PerTopic
    follower_fetch: Flags
    rack_aware: Flags
    retention_s: PerTopic
    local_retention_s: PerTopic
    is_compacted: Flags
    is_tiered: Flags
    stored_gib: PerTopic  # of one replica
    overhead_gib: PerTopic  # of one replica; 0 if it is not set
    partitions: PerTopic


def topics_of(target: Target) -> Topics:
    """Return the topics of a target, or one topic that has the target's own keys."""

    def numbers(key: str) -> PerTopic:
        return np.array(target.of_topics(key), dtype=float)

    def in_use(key: str) -> Flags:
        return np.array([each is True for each in target.of_topics(key)])

    rates, is_reported = zip(*target.rates(), strict=True)
    codec = np.array([each or "" for each in target.of_topics("compression")])
    # The target's compression ratio is not a default for a topic that has no codec.
    has_no_ratio = [t.compression == "none" and not t.compression_ratio for t in target.topics]
    is_compacted = np.array(["compact" in (p or "") for p in target.of_topics("cleanup_policy")])
    retention, local = numbers("retention"), numbers("local_retention")
    return Topics(
        names=[topic.name for topic in target.topics] or [ALL_TOPICS],
        mib_per_s=np.array(rates, dtype=float),
        is_reported=np.array(is_reported),
        codec=codec,
        ratio=np.where(has_no_ratio or False, np.nan, numbers("compression_ratio")),
        average_share=numbers("average_pct") / 100,
        groups=numbers("consumer_groups"),
        replicas=numbers("replicas"),
        keyed_share=numbers("keyed_pct") / 100,
        follower_fetch=in_use("follower_fetch"),
        rack_aware=in_use("rack_aware_producers"),
        retention_s=retention,
        local_retention_s=local,
        is_compacted=is_compacted,
        is_tiered=(local > 0) & ~(local >= retention) & ~is_compacted,
        stored_gib=numbers("stored_size") / GIB,
        overhead_gib=np.nan_to_num(numbers("segment_overhead")) / GIB,
        partitions=numbers("partitions"),
    )
