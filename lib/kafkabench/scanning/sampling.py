"""Reads a bounded sample of each topic's latest batches, the largest topics first."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kafkabench.scanning.helper import RequestError
from kafkabench.scanning.history import History
from kafkabench.scanning.reader import EARLIEST, LATEST, Reader, Right, TopicLayout
from kafkabench.scanning.screening import MOST_SCREENED_BYTES, VARIANTS, Sample
from kafkabench.scanning.snapshot import (
    PartitionLog,
    is_truncated,
    local_offsets,
    size_of,
)
from kafkabench.study.values import MIB

MOST_SCREENED_TOPICS = 200
_MOST_BYTES, _LEAST_BYTES = 8 * MIB, 64 * 1024  # of one topic, if the budget allows
_SCREENED_BYTES = 600 * 1024  # enough for two of the largest batches that are tried
_ALL_SCREENED_BYTES = 32 * MIB  # shared in proportion to size, on top of that
_KEPT_BYTES = 16 * MIB  # of decoded records in the helper's heap
_MOST_PARTITIONS = 4
_SHORT_LOG_BYTES = 1024 * MIB
_PROBED_OFFSETS = 100

# Called with a topic's name, and its records as Sample.java lists them.
Keep = Callable[[str, Sequence[Sequence[Any]]], None]


def disk_bytes_per_offset(topic: TopicLayout, logs: Sequence[PartitionLog]) -> float | None:
    """Return the mean size of an offset on disk. Compaction leaves offsets that have no bytes."""
    size, offsets = size_of(logs), local_offsets(logs)
    return size / offsets if size and offsets > 0 and not topic.is_compacted else None


def shares_of(
    topics: Sequence[TopicLayout],
    logs: Mapping[str, Sequence[PartitionLog]],
    history: Mapping[str, History],
) -> dict[str, float]:
    """Return each topic's share of the stored and written bytes, the largest first.

    Where the sizes are not known, it counts records.
    """
    stored, written = {}, {}
    for topic in topics:
        its, past = logs[topic.name], history.get(topic.name)
        if offsets := local_offsets(its):
            stored[topic.name] = size = size_of(its) or offsets
            written[topic.name] = past.total / max(past.span_s, 60) * size / offsets if past else 0
    totals = [(each, sum(each.values())) for each in (stored, written) if any(each.values())]
    shares = {
        name: sum(each[name] / total for each, total in totals) / len(totals) for name in stored
    }
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _tails(logs: Sequence[PartitionLog], partitions: int, offsets: float) -> list[list[int]]:
    """Return the ends of the largest partitions, with about so many offsets in all."""
    filled = [(index, log) for index, log in enumerate(logs) if log.end > log.local_start]
    largest = sorted(filled, key=lambda pair: pair[1].local_start - pair[1].end)[:partitions]
    each = math.ceil(offsets / len(largest))
    return [[index, max(log.end - each, log.local_start), log.end] for index, log in largest]


@dataclass
class Sampler:
    reader: Reader
    most_bytes: int
    bytes_per_s: float
    keep: Keep | None = None
    read_bytes: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # by topic

    def _fetch(self, topic: str, ranges: list[list[int]], most: float, screened: float) -> Sample:
        request = {"topic": topic, "ranges": ranges, "bytes": math.ceil(most), **VARIANTS}
        reply = self.reader.ask(
            "sample",
            bytes_per_s=self.bytes_per_s,
            screened_bytes=int(screened),
            kept_bytes=_KEPT_BYTES if screened else 0,
            with_records=bool(self.keep and screened),
            **request,
        )
        sample = Sample.model_validate(reply)
        self.read_bytes += sample.fetched_bytes
        if self.keep and reply.get("kept_records"):
            self.keep(topic, reply["kept_records"])
        return sample

    def _refreshed(self, topic: TopicLayout, logs: Sequence[PartitionLog]) -> list[PartitionLog]:
        """Return the partitions with their offsets of now, or none if the topic was deleted."""
        starts, ends = (
            self.reader.offsets({topic.name: (at, topic.partitions)}).get(topic.name, [])
            for at in (EARLIEST, LATEST)
        )
        return [
            replace(log, local_start=max(log.local_start, start), end=end)
            for log, (start, _), (end, _) in zip(logs, starts, ends, strict=False)
        ]

    def _sample(
        self, topic: TopicLayout, logs: Sequence[PartitionLog], most: float, screened: float
    ) -> Sample:
        size = disk_bytes_per_offset(topic, logs) if topic.policy else None
        # In a short log, what was the end may have been compacted or deleted by now.
        is_short = is_truncated(logs) and (size_of(logs) or 0) < _SHORT_LOG_BYTES
        if topic.is_compacted or is_short:
            size, logs = None, self._refreshed(topic, logs)
            if not any(log.end > log.local_start for log in logs):
                return Sample()
        if size is None:
            first = min(most, _LEAST_BYTES)
            probe = self._fetch(topic.name, _tails(logs, 1, _PROBED_OFFSETS), first, 0)
            size, most = probe.bytes_per_offset, most - probe.fetched_bytes
            if not (size and screened and most > 0):
                return probe
        if is_short:  # stay away from the oldest segment, which may be deleted next
            most = min(most, max(size * local_offsets(logs) / 2, _LEAST_BYTES))
        partitions = min(max(int(most // MIB), 1), _MOST_PARTITIONS)
        return self._fetch(topic.name, _tails(logs, partitions, most / size), most, screened)

    def sample_all(
        self,
        topics: Mapping[str, TopicLayout],
        logs: Mapping[str, Sequence[PartitionLog]],
        shares: Mapping[str, float],
        track: Callable[[Sequence[str]], Iterable[str]],
    ) -> dict[str, Sample]:
        """Return a sample of each topic that the budget and the user's rights allow."""
        # A broker returns at least one whole batch, which may be more than was asked for.
        budget = self.most_bytes - min(self.most_bytes / 4, 8 * MIB)
        least, samples = min(_LEAST_BYTES, budget / 2 / max(len(shares), 1)), {}
        for rank, name in enumerate(track(list(shares))):
            left = budget - self.read_bytes
            if left <= 0:
                break
            if name in self.reader.deleted:
                continue
            most, screened = least, 0.0
            if rank < MOST_SCREENED_TOPICS:
                most = min(max(budget * shares[name], _SCREENED_BYTES), _MOST_BYTES)
                most = max(min(most, left - least * (len(shares) - rank - 1)), least)
                screened = _SCREENED_BYTES + _ALL_SCREENED_BYTES * shares[name]
            try:
                screened = min(screened, MOST_SCREENED_BYTES)
                sample = self._sample(topics[name], logs[name], min(most, left), screened)
            except RequestError as error:
                if "Authorization" in error.kind:
                    self.reader.refused[Right.READ_TOPICS].add(name)
                else:
                    self.reader.require_brokers()
                    self.failures[name] = error.kind
                continue
            if sample.records:
                samples[name] = sample
            else:
                self.failures[name] = "its latest records were deleted before they could be read"
        return samples
