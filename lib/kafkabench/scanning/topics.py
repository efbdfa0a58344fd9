"""One topic's figures, worked out from its snapshots, history and sample."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from kafkabench.scanning.history import LEAST_HOURS, History, is_limited_by_size
from kafkabench.scanning.reader import Group, TopicLayout
from kafkabench.scanning.sampling import disk_bytes_per_offset
from kafkabench.scanning.screening import Sample
from kafkabench.scanning.snapshot import (
    PartitionLog,
    Snapshot,
    is_truncated,
    retained_offsets,
    size_of,
)
from kafkabench.study.kafka_settings import DEFAULT_BATCH_BYTES

_VISITS_PER_PRODUCER = 3  # with fewer, the sample has probably missed some producers
_NOTABLE_OVERHEAD = 0.01
# A topic that has not reached a longer retention is billed at its present size, not its final one.
_YEAR_MS = 366 * 86_400_000
# Records that were deleted by offset still take space, until their whole segment is deleted.
_IMPLAUSIBLE = 1.5


class RateSource(StrEnum):
    HISTORY = "history"
    WATCH = "watch"
    FIRST_RECORD = "first record"  # the mean since then, if nothing was watched
    NONE = "none"


@dataclass(frozen=True)
class Watched:
    """A topic's partitions at the end of the watch."""

    logs: Sequence[PartitionLog]
    seconds: float


@dataclass(frozen=True)
class ScannedTopic:
    """Rates are in bytes a second, after compression. A figure that is not known is None."""

    layout: TopicLayout
    logs: Sequence[PartitionLog]
    watched: Watched | None
    history: History | None  # None if the topic is empty, or its timestamps cannot be used
    sample: Sample | None
    groups: Mapping[str, bool]  # whether each group that has read it is still active

    @property
    def name(self) -> str:
        return self.layout.name

    @cached_property
    def disk_bytes(self) -> int | None:
        """The size of one replica."""
        return size_of(self.logs)

    @cached_property
    def _growth(self) -> list[tuple[PartitionLog, PartitionLog, int | None]]:
        """Each partition before and after the watch, and its new bytes if none were deleted."""

        def new_bytes(old: PartitionLog, new: PartitionLog) -> int | None:
            if old.size is None or new.size is None or old.local_start != new.local_start:
                return None
            is_cleaned = new.size < old.size or self.layout.is_compacted
            return None if is_cleaned else new.size - old.size

        pairs = zip(self.logs, self.watched.logs, strict=True) if self.watched else ()
        return [(old, new, new_bytes(old, new)) for old, new in pairs]

    @cached_property
    def _recent_bytes_per_offset(self) -> float | None:
        if self.sample and self.sample.bytes_per_offset:
            return self.sample.bytes_per_offset
        grown = [(size, new.end - old.end) for old, new, size in self._growth if size]
        offsets = sum(offsets for _, offsets in grown)
        return sum(size for size, _ in grown) / offsets if offsets else None

    @cached_property
    def bytes_per_offset(self) -> float | None:
        """The mean over the whole log where that is reliable, and otherwise over its end."""
        on_disk = disk_bytes_per_offset(self.layout, self.logs)
        recent = self._recent_bytes_per_offset
        if self._may_be_purged and not recent:
            return None
        if not (on_disk and recent):
            return on_disk or recent
        # Then the disks may hold fewer records than the offsets suggest.
        may_have_gaps = not self.layout.policy or self.layout.is_tiered
        is_too_low = may_have_gaps and recent > _IMPLAUSIBLE * on_disk
        is_too_high = is_truncated(self.logs) and on_disk > _IMPLAUSIBLE * recent
        return recent if is_too_low or is_too_high else on_disk

    @property
    def _may_be_purged(self) -> bool:
        """Whether something other than retention has been deleting all but its latest records."""
        if not is_truncated(self.logs) or is_limited_by_size(self.layout, self.logs):
            return False
        span_s = self.history.span_s if self.history else 0
        return span_s < min((self.retention_s or math.inf) / 2, LEAST_HOURS * 3600)

    def _in_bytes(self, offsets: float, size: float | None = None) -> float | None:
        size = size or self.bytes_per_offset
        return offsets * size if size else None if offsets else 0

    @cached_property
    def watched_rate(self) -> float | None:
        if not self.watched:
            return None
        rate, offsets = 0.0, 0
        for old, new, size in self._growth:
            if size is None:
                offsets += max(new.end - old.end, 0)
            else:
                rate += size / (new.sized_at_s - old.sized_at_s)
        rest = self._in_bytes(offsets / self.watched.seconds, self._recent_bytes_per_offset)
        return None if rest is None else rate + rest

    @property
    def rate_source(self) -> RateSource:
        if (
            self.history
            and self.history.is_enough
            and (self.history.total or not self.watched_rate)
        ):
            return RateSource.HISTORY
        if self.watched:
            return RateSource.WATCH
        is_empty = not retained_offsets(self.logs)
        return RateSource.FIRST_RECORD if self.history or is_empty else RateSource.NONE

    @cached_property
    def offsets_per_s(self) -> float | None:
        """The average rate in offsets, which are records and transaction markers."""
        if self.rate_source is RateSource.WATCH and self.watched:
            return sum(new.end - old.end for old, new, _ in self._growth) / self.watched.seconds
        if self.rate_source is RateSource.NONE:
            return None
        return self.history.total / max(self.history.span_s, 1) if self.history else 0

    @cached_property
    def average(self) -> float | None:
        if self.rate_source is RateSource.WATCH:
            return self.watched_rate
        return None if self.offsets_per_s is None else self._in_bytes(self.offsets_per_s)

    @cached_property
    def peak(self) -> float | None:
        """The rate in the busiest hour, or during the watch if that was higher."""
        if self.average is None or not self.history or self.rate_source is not RateSource.HISTORY:
            return self.average
        busiest = self._in_bytes(self.history.busiest_hour / 3600) or 0
        return max(busiest, self.watched_rate or 0, self.average)

    def hourly(self) -> list[float]:
        """Return the rate in each whole hour of the history, the latest first."""
        if not self.history or self.average is None or self.rate_source is not RateSource.HISTORY:
            return []
        return [self._in_bytes(offsets / 3600) or 0 for offsets in self.history.hourly]

    @property
    def retention_s(self) -> float | None:
        """The time after which records are deleted. It is None if they are kept for years."""
        milliseconds = self.layout.retention_ms
        if milliseconds is None:
            return None
        is_reached = is_truncated(self.logs) and milliseconds < 10 * _YEAR_MS
        return max(milliseconds, 1) / 1000 if is_reached or milliseconds <= _YEAR_MS else None

    @cached_property
    def local_retention_s(self) -> float | None:
        """How long a tiered topic's records stay on disk."""
        layout = self.layout
        if not layout.is_tiered or layout.is_compacted:
            return None
        limits = [ms / 1000] if (ms := layout.number("local.retention.ms")) is not None else []
        if (
            self.average
            and self.disk_bytes is not None
            and (not limits or layout.number("local.retention.bytes") is not None)
        ):
            limits.append(self.disk_bytes / self.average)
        # The bill takes a topic as tiered only if this is shorter than its retention.
        limits += [self.retention_s * 0.999] if self.retention_s else []
        return max(min(limits), 0.001) if limits else None

    @property
    def follows_rate(self) -> bool:
        """Whether the topic's size is its rate multiplied by its retention."""
        is_timed = self.layout.policy == "delete" and self.retention_s is not None
        is_idle = self.average == 0 and self.whole_bytes
        is_cut_short = self._may_be_purged or is_limited_by_size(self.layout, self.logs)
        return is_timed and not is_idle and not is_cut_short

    @cached_property
    def whole_bytes(self) -> float | None:
        """The size of one copy of all its records. Without the disks' sizes, it is an estimate."""
        if self.disk_bytes is None:
            kept = retained_offsets(self.logs)
            # Compaction removes an unknown share of the offsets.
            return None if self.layout.is_compacted and kept else self._in_bytes(kept)
        remote = self._in_bytes(sum(log.local_start - log.start for log in self.logs))
        if self.layout.is_tiered and remote == 0:  # an old broker does not say what is remote
            estimate = self._in_bytes(retained_offsets(self.logs))
            return max(self.disk_bytes, estimate or 0)
        return None if remote is None else self.disk_bytes + remote

    @cached_property
    def overhead_bytes(self) -> float | None:
        """What the disks hold beyond the retention, because Kafka deletes only whole segments."""
        kept_s = self.local_retention_s or (self.retention_s if self.follows_rate else None)
        if not (kept_s and self.disk_bytes and self.average is not None):
            return None
        more = self.disk_bytes - self.average * kept_s
        return more if more > _NOTABLE_OVERHEAD * self.disk_bytes else None

    @property
    def producers(self) -> int | None:
        """The number of producers, if they are idempotent and the sample is large enough."""
        sample = self.sample
        if not (sample and sample.producer_ids):
            return None
        # Without keys, a producer stays on one partition until it has sent a full batch's bytes.
        stays = sample.stored_bytes / DEFAULT_BATCH_BYTES
        visits = sample.batches if sample.keyed_bytes else min(sample.batches, stays)
        is_counted = visits >= _VISITS_PER_PRODUCER * sample.producer_ids
        return sample.producer_ids if is_counted else None


def _is_active(topic: str, old: Group | None, new: Group, history: History | None) -> bool:
    offsets = new.committed.get(topic, {})
    if topic in new.assigned or offsets != (old.committed.get(topic, {}) if old else {}):
        return True
    # A consumer without members, such as Flink, may commit less often than the watch is long.
    recent = history.hour_ago if history and history.is_enough else {}
    return any(offset > recent[p] for p, offset in offsets.items() if p in recent)


def groups_by_topic(
    first: Snapshot, last: Snapshot, history: Mapping[str, History]
) -> dict[str, dict[str, bool]]:
    """Return each topic's consumer groups, and whether each one is reading it."""
    found = defaultdict[str, dict[str, bool]](dict)
    for name, group in sorted((dict(first.groups) | dict(last.groups)).items()):
        for topic in {*group.assigned, *group.committed}:
            found[topic][name] = _is_active(
                topic, first.groups.get(name), group, history.get(topic)
            )
    return found
