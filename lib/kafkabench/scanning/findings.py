"""What a scan has to tell its user: missing rights, topics that are left out, and unused topics."""

from collections.abc import Iterator

from kafkabench.report.words import count, listed, quoted, sentence
from kafkabench.scanning.reader import Right
from kafkabench.scanning.scan import ScanResult
from kafkabench.scanning.topics import RateSource, ScannedTopic

_MOST_NAMES = 10
# For each right: its name, what it is on, and what is unknown without it.
_WITHOUT = {
    Right.DESCRIBE_CLUSTER: (
        "Describe",
        "the cluster",
        "The bytes on disk and the size of the volumes are unknown, and only the topics and "
        "consumer groups that this user may describe are seen.",
    ),
    Right.DESCRIBE_BROKER_CONFIGS: (
        "DescribeConfigs",
        "the cluster",
        "Whether the brokers allow fetching from followers is unknown.",
    ),
    Right.DESCRIBE_TOPIC_CONFIGS: (
        "DescribeConfigs",
        "topic",
        "The retention, cleanup policy and tiering are unknown, so the present size is billed.",
    ),
    Right.DESCRIBE_GROUPS: (
        "Describe",
        "consumer group",
        "Which topics they read is unknown, so consumer_groups may be too low.",
    ),
    Right.READ_TOPICS: (
        "Read",
        "topic",
        "The codec, compression ratio, records per batch and keyed share are unknown, so the plan "
        "has no saving from compression or rack-aware producers there.",
    ),
}


def _named(names: list[str], noun: str = "topic") -> str:
    return f"{count(len(names), noun)} ({listed(map(quoted, names), _MOST_NAMES)})"


def sees_all_groups(result: ScanResult) -> bool:
    return not result.refused.keys() & {Right.DESCRIBE_CLUSTER, Right.DESCRIBE_GROUPS}


def active_groups(result: ScanResult, topic: ScannedTopic) -> int | None:
    """Return the number of groups that read a topic, or None if it may be hidden that any do."""
    active = sum(topic.groups.values())
    # With no watch, a group that has no members shows no sign of life in a young topic.
    may_be_active = topic.groups and not topic.watched and topic.rate_source != RateSource.HISTORY
    return None if not active and (may_be_active or not sees_all_groups(result)) else active


def _gaps(result: ScanResult) -> Iterator[str]:
    for right in (each for each in Right if each in result.refused):
        operation, resource, unknown = _WITHOUT[right]
        names = sorted(result.refused[right])
        on = _named(names, resource) if names else resource + "s" * (resource != "the cluster")
        yield f"This user lacks {operation} on {on}, or the service refuses it. {unknown}"
    if result.hidden:
        yield (
            f"This user lacks Describe on {count(result.hidden, 'other topic')}. The file leaves "
            "that load out, so it is not the whole cluster's."
        )
    if result.down:
        yield f"Some replicas are on brokers that are not running: {listed(sorted(result.down))}."
    for topics, why in [
        (result.leaderless, "a partition with no leader"),
        (result.deleted, "a deletion during the scan"),
    ]:
        if topics:
            yield f"The file leaves out {_named(sorted(topics))}, because of {why}."
    if failures := result.sampling_failures:
        yield f"Sampling failed for {_named(list(failures))}: {listed(failures.values())}."
    if unknown_rates := [topic.name for topic in result.topics if topic.peak is None]:
        yield f"The rate in bytes is unknown for {_named(unknown_rates)}. Fill it in."
    if unknown_sizes := [
        t.name for t in result.topics if not t.follows_rate and t.whole_bytes is None
    ]:
        yield f"The stored_size is unknown for {_named(unknown_sizes)}. Fill it in."


def findings(result: ScanResult) -> Iterator[str]:
    """Yield a sentence or two for each thing that the reader of the study file should know."""
    yield from _gaps(result)
    written = [topic for topic in result.topics if topic.offsets_per_s]
    if young := [topic.name for topic in written if topic.rate_source is not RateSource.HISTORY]:
        yield (
            f"There is too little usable history for {_named(young)}, so one present rate stands "
            "for both the peak and the average. The bill has the size that they will reach at "
            "that rate."
        )
    if idle := [topic.name for topic in result.topics if topic.offsets_per_s == 0]:
        yield (
            f"Nobody writes to {_named(idle)}: nothing arrived in the last week, or during the "
            "watch if the topic is new."
        )
    if unread := [topic.name for topic in result.topics if active_groups(result, topic) == 0]:
        yield (
            f"No consumer group reads {_named(unread)}. A consumer that has no group, or that "
            "runs less than hourly, is not seen."
        )
    unseen = ["producers are rack-aware"]
    if result.has_replica_selector is not False:
        unseen.insert(0, "consumers fetch from followers")
    yield sentence(
        f"a scan cannot see whether {' or whether '.join(unseen)}. Replace each unknown in the "
        "file with true or false."
    )
