"""Counts lost and duplicated records, by comparing acknowledged offsets with consumed offsets."""

import gzip
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kafkabench.load.job import Finding, failure, suspect

_PAGE_HEADER = struct.Struct(">iiii")  # owner, partition, page and length, as in Offsets.java
_PRODUCERS = -1


def _pages(file: bytes) -> Iterator[tuple[int, tuple[int, int], int]]:
    """Yield each page's owner, its partition and number, and its offsets as the bits of an int."""
    data, at = gzip.decompress(file), 0
    while at < len(data):
        owner, partition, page, length = _PAGE_HEADER.unpack_from(data, at)
        at += _PAGE_HEADER.size + length
        yield owner, (partition, page), int.from_bytes(data[at - length : at], "little")


def delivered_records(files: Iterable[bytes]) -> int | None:
    """Return how many acknowledged offsets were read, summed over the consumer groups.

    Each load host gives one file. The count is unknown if a file is missing or was cut short.
    """
    offsets = defaultdict[int, defaultdict[tuple[int, int], int]](lambda: defaultdict(int))
    for file in files:
        if not file:
            return None
        try:
            for owner, page, bits in _pages(file):
                offsets[owner][page] |= bits
        except (OSError, EOFError, zlib.error):
            return None
    acknowledged = offsets.pop(_PRODUCERS, defaultdict(int))
    return sum(
        (bits & acknowledged[page]).bit_count()
        for group in offsets.values()
        for page, bits in group.items()
    )


def check_deliveries(
    expected: int, read: int, delivered: int | None
) -> tuple[dict[str, int], list[Finding]]:
    """Return the counts of lost and duplicated records, and what they mean for the trial.

    A record at an offset that no producer was given is a retry's second copy. An offset that was
    acknowledged twice held a record that a new leader truncated. Without `delivered`, only a
    shortfall in the total can be seen.
    """
    distinct = read if delivered is None else delivered
    counts = {"lost_records": max(expected - distinct, 0)}
    if delivered is not None:
        counts["duplicate_records"] = read - delivered
    if distinct < expected:
        return counts, [failure(f"the consumers read {distinct:,} of {expected:,} records")]
    if read > distinct:
        return counts, [suspect(f"the consumers read {read - distinct:,} records twice")]
    return counts, []
