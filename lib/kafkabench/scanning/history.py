"""How many records each topic got in each past hour, from its offsets by timestamp."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kafkabench.scanning.reader import Found, Lookups, TopicLayout
from kafkabench.scanning.snapshot import (
    PartitionLog,
    is_truncated,
    retained_offsets,
    size_of,
)

HOUR_MS = 3_600_000
WEEK_MS = 168 * HOUR_MS
LEAST_HOURS = 2  # a shorter history does not show a peak
MOST_PARTITIONS = 3000  # that are looked up. Each lookup makes a broker read from its disk.
_MOST_TIERED_PARTITIONS = 4  # of a topic, because a lookup may read from object storage
_STEP_MS = 180_000  # by which the busiest hour is shifted, to find where it really begins
_CLOCK_SKEW_MS = 300_000
_MOST_JUMPS_CHECKED = 16  # in one topic

Lookup = Callable[[Lookups], Found]
Track = Callable[[Sequence[int]], Iterable[int]]  # shows the progress of a loop


@dataclass(frozen=True)
class History:
    """A topic's offsets over time. Transaction markers have offsets too."""

    span_s: float
    total: float
    hourly: Sequence[float]  # in each whole hour, the latest first
    busiest_hour: float
    hour_ago: Mapping[int, int]  # the offset of each partition that was looked up
    is_scaled: bool  # whether only some of its partitions were looked up

    @property
    def is_enough(self) -> bool:
        return self.span_s * 1000 >= LEAST_HOURS * HOUR_MS


@dataclass
class _Curve:
    """The offsets of some of a topic's partitions at the times that have been looked up."""

    topic: TopicLayout
    logs: Sequence[PartitionLog]
    partitions: list[int]
    now_ms: int
    start_ms: int = 0
    silent_from_ms: int | None = None  # an earlier start, if the topic proves to have pauses
    found: dict[int, NDArray[np.int64]] = field(default_factory=dict)  # offsets and timestamps

    @property
    def ends(self) -> NDArray[np.int64]:
        return np.array([self.logs[partition].end for partition in self.partitions])

    @property
    def edges(self) -> list[int]:
        """The times between its hours, from now back to its start. The last hour may be short."""
        return [*range(self.now_ms, self.start_ms, -HOUR_MS), self.start_ms]

    def offsets(self, at_ms: int) -> NDArray[np.int64]:
        """Return each partition's first offset at or after a time."""
        if at_ms not in self.found:  # it is now, or nothing was written in the whole history
            return self.ends
        offsets = self.found[at_ms][:, 0]
        return np.where(offsets < 0, self.ends, np.minimum(offsets, self.ends))

    def written_until(self, times: Sequence[int]) -> NDArray[np.float64]:
        """Return the sum of the partitions' offsets at each time."""
        if not (self.topic.is_compacted and self.found):
            return np.array([self.offsets(at).sum() for at in times], dtype=float)
        # Compaction leaves gaps, which would all count toward the hour of the record before them.
        # Spread each gap over the time between the records that remain.
        asked = sorted([*self.found, self.now_ms])
        offsets = np.array([self.offsets(at) for at in asked])
        stamps = np.array([self.found[at][:, 1] for at in asked[:-1]] + [0 * self.ends])
        stamps = np.minimum(np.maximum(stamps, np.array(asked)[:, None]), self.now_ms)
        curves = [np.interp(times, *pair) for pair in zip(stamps.T, offsets.T, strict=True)]
        return np.asarray(np.sum(curves, axis=0))

    def between(self, times: Sequence[int]) -> NDArray[np.float64]:
        """Return the offsets written between times that are in order, the latest first."""
        return np.maximum(-np.diff(self.written_until(times)), 0)

    def around_busiest(self) -> list[int]:
        """Return the times at which an hour that overlaps the busiest one may begin or end."""
        counts = self.between(self.edges)
        if self.topic.is_compacted or len(counts) < LEAST_HOURS or not counts.any():
            return []
        end = self.edges[int(counts.argmax())]
        last, first = min(end + HOUR_MS, self.now_ms), max(end - 2 * HOUR_MS, self.start_ms)
        return list(range(last, first - 1, -_STEP_MS))


def _curves(
    topics: Sequence[TopicLayout], logs: Mapping[str, Sequence[PartitionLog]], now_ms: int
) -> list[_Curve]:
    """Return a curve for each topic. In a large cluster, it has only the largest partitions."""
    filled = {t.name: [p for p in t.partitions if logs[t.name][p].retained] for t in topics}
    counts = np.array([len(each) for each in filled.values()])
    limits = range(1, int(counts.max(initial=1)) + 1)
    most = max(bisect_right(limits, MOST_PARTITIONS, key=lambda n: np.minimum(counts, n).sum()), 1)
    curves = []
    for topic in topics:
        its = logs[topic.name]
        largest = sorted(filled[topic.name], key=lambda p, its=its: -its[p].retained)  # type: ignore[misc]
        limit = min(most, _MOST_TIERED_PARTITIONS) if topic.is_tiered else most
        curves.append(_Curve(topic, its, largest[:limit], now_ms))
    return curves


def is_limited_by_size(topic: TopicLayout, logs: Sequence[PartitionLog]) -> bool:
    """Return whether retention.bytes has been deleting the topic's records."""
    limit = topic.number("retention.bytes")
    if limit is None or not is_truncated(logs):
        return False
    return topic.is_tiered or size_of(logs) is None or any((g.size or 0) >= limit for g in logs)


def _find_start(curve: _Curve, first_ms: Sequence[int]) -> None:
    """Set the time from which every partition still has all its records."""
    topic, now_ms = curve.topic, curve.now_ms
    cut = [at for at, p in zip(first_ms, curve.partitions, strict=True) if curve.logs[p].start]
    start = min(first_ms)
    if topic.is_compacted:
        start = max(first_ms)
    elif cut and (topic.retention_ms is None or is_limited_by_size(topic, curve.logs)):
        start = max(cut)
    elif cut and topic.retention_ms is not None:
        # Either nothing was written before the first record, or the retention was shorter then.
        curve.silent_from_ms = max(now_ms - topic.retention_ms, now_ms - WEEK_MS)
        start = max(start, curve.silent_from_ms)
    curve.start_ms = min(max(start, now_ms - WEEK_MS), now_ms - 1)


def _look_up(lookup: Lookup, times: Mapping[str, int], curves: Mapping[str, _Curve]) -> None:
    found = lookup({name: (at, curves[name].partitions) for name, at in times.items()})
    for name, pairs in found.items():
        curves[name].found[times[name]] = np.array(pairs, dtype=np.int64)


def _look_up_all(
    lookup: Lookup, wanted: Mapping[str, Sequence[int]], curves: Mapping[str, _Curve], track: Track
) -> None:
    """Look up each topic's times. One request carries one time of every topic."""
    missing = {
        name: [at for at in times if at not in curves[name].found and at < curves[name].now_ms]
        for name, times in wanted.items()
    }
    for step in track(range(max(map(len, missing.values()), default=0))):
        _look_up(lookup, {n: its[step] for n, its in missing.items() if step < len(its)}, curves)


def _jumps(curve: _Curve) -> list[tuple[int, int, int]]:
    """Return each partition's unusually busy hour after a silent one, if it has one.

    That is the partition, the timestamp of the hour's first record, and an offset well into it.
    """
    edges = curve.edges
    if curve.topic.is_compacted or len(curve.found) < LEAST_HOURS:
        return []
    offsets, found = np.array([curve.offsets(at) for at in edges]), []
    for column, counts in enumerate(-np.diff(offsets, axis=0).T):
        hour = int(counts.argmax())
        others = np.delete(counts, hour)
        follows_silence = hour + 1 < len(counts) and not counts[hour + 1]
        if follows_silence and others.any() and counts[hour] > 1.5 * np.median(others[others > 0]):
            offset, at = curve.found[edges[hour + 1]][column].tolist()
            found.append((curve.partitions[column], at, offset + int(counts[hour]) // 3))
    return found


def _drop_misled_partitions(lookup: Lookup, curves: dict[str, _Curve]) -> None:
    """Drop the partitions in which one record was stamped hours ahead of its time.

    Lookups find that record in place of all those after it, so they look like one burst. Unlike a
    real burst, it is over one millisecond later.
    """
    suspects = {name: _jumps(curve) for name, curve in curves.items()}
    misled = defaultdict[str, set[int]](set)
    for step in range(_MOST_JUMPS_CHECKED):
        jumps = {name: its[step] for name, its in suspects.items() if step < len(its)}
        found = lookup({name: (at + 1, [partition]) for name, (partition, at, _) in jumps.items()})
        for name, ((offset, _),) in found.items():
            partition, _, far = jumps[name]
            if offset < 0 or offset > far:
                misled[name] |= {
                    partition,
                    *(p for p, _, _ in suspects[name][_MOST_JUMPS_CHECKED:]),
                }
    for name, partitions in misled.items():
        curve = curves[name]
        kept = [column for column, p in enumerate(curve.partitions) if p not in partitions]
        curve.partitions = [curve.partitions[column] for column in kept]
        curve.found = {at: pairs[kept] for at, pairs in curve.found.items()}
        if not kept:
            del curves[name]


def _history(curve: _Curve, fine: Sequence[int]) -> History:
    looked_up = sum(curve.logs[partition].retained for partition in curve.partitions)
    scale = retained_offsets(curve.logs) / looked_up
    counts = curve.between(curve.edges) * scale
    span_ms = curve.now_ms - curve.start_ms
    hourly = counts[: span_ms // HOUR_MS].tolist()
    since = np.trim_zeros(counts, "b")
    if 0 < len(since) < len(hourly) and since.all():  # a load that began lately, and goes on
        hourly, span_ms = since.tolist(), len(since) * HOUR_MS
    elif curve.silent_from_ms is not None and 0 in hourly:
        span_ms = curve.now_ms - curve.silent_from_ms
    until, steps = curve.written_until(fine) * scale, HOUR_MS // _STEP_MS
    busiest = max([*counts, *(until[:-steps] - until[steps:])])
    hour_ago = curve.offsets(curve.edges[1]).tolist()
    of_partitions = dict(zip(curve.partitions, hour_ago, strict=True))
    return History(span_ms / 1000, counts.sum(), hourly, busiest, of_partitions, scale > 1)


def read_history(
    lookup: Lookup,
    topics: Sequence[TopicLayout],
    logs: Mapping[str, Sequence[PartitionLog]],
    now_ms: int,
    track: Track = iter,
) -> dict[str, History]:
    """Return the last week of each topic that has records with usable timestamps."""
    curves = {each.topic.name: each for each in _curves(topics, logs, now_ms)}
    firsts = lookup({name: (0, each.partitions) for name, each in curves.items()})
    future = lookup({name: (now_ms + _CLOCK_SKEW_MS, c.partitions) for name, c in curves.items()})
    usable = {}
    for name in firsts.keys() & future.keys():
        # A record from the future would be found in place of all those after it.
        rows = zip(curves[name].partitions, firsts[name], future[name], strict=True)
        starts = {p: at for p, (offset, at), (ahead, _) in rows if offset >= 0 and ahead < 0}
        if starts:
            usable[name] = curve = curves[name]
            curve.partitions = list(starts)
            _find_start(curve, list(starts.values()))
    _look_up(lookup, {name: each.start_ms for name, each in usable.items()}, usable)
    written = {n: c for n, c in usable.items() if (c.offsets(c.start_ms) < c.ends).any()}
    _look_up_all(lookup, {name: each.edges for name, each in written.items()}, usable, track)
    _drop_misled_partitions(lookup, usable)
    fine = {name: each.around_busiest() for name, each in usable.items()}
    _look_up_all(lookup, fine, usable, iter)
    return {name: _history(each, fine[name]) for name, each in usable.items()}
