"""A real topic scaled down for a trial, so that each partition keeps its rate and batch size."""

import math
from dataclasses import dataclass
from itertools import count

from kafkabench.study.values import MIB

MOST_PRODUCERS, MOST_PARTITIONS = 30, 24
# A topic without keys gets fewer partitions than its producers fill if it would exceed these.
_MOST_RECORDS_PER_S, _MOST_BYTES_PER_S = 5000, 4 * MIB
_LEAST_RECORDS = 3000  # in one trial, for a p99 that rests on some tens of them


@dataclass(frozen=True)
class Shape:
    """A topic's size, and how its records are spread over producers and partitions."""

    records_per_s: float
    partitions: int
    producers: int
    is_keyed: bool

    @property
    def batch_records_per_s(self) -> float:
        """The rate at which one batch fills. With keys, a producer has one for each partition."""
        return self.records_per_s / self.producers / (self.partitions if self.is_keyed else 1)


def _multiple(least: float, of: int) -> int:
    return of * max(math.ceil(least / of - 1e-9), 1)


def _keyed_partitions(real: Shape, least: float, racks: int) -> int:
    """Return a number with no factor in common with the real one, or else the real one.

    A sample has the keys of only a few partitions, and only such a number spreads those evenly.
    """
    fewest = max(math.ceil(min(least, MOST_PARTITIONS)), racks)
    coprime = next(n for n in count(fewest) if math.gcd(n, real.partitions) == 1)
    return min(coprime, real.partitions)


def scaled(real: Shape, record_bytes: float, racks: int, duration_s: float) -> Shape:
    """Return the smallest part of a topic that uses every rack, and has enough records.

    No batch fills faster than a real one. If that takes too many producers, the rate is lower.
    """
    share = min(_LEAST_RECORDS / (real.records_per_s * duration_s), 1)
    if real.is_keyed:
        producers = min(real.producers, MOST_PRODUCERS)
        least = share * real.partitions * real.producers / producers
        partitions = _keyed_partitions(real, least, racks)
    else:
        share = max(share, racks / real.partitions)
        producers = min(_multiple(share * real.producers, racks), real.producers, MOST_PRODUCERS)
        most_per_s = min(_MOST_RECORDS_PER_S, _MOST_BYTES_PER_S / record_bytes)
        share = max(share, min(producers / real.producers, most_per_s / real.records_per_s))
        partitions = racks * max(math.floor(share * real.partitions / racks + 1e-9), 1)
        partitions = min(partitions, real.partitions, max(MOST_PARTITIONS // racks, 1) * racks)
    of_partitions = real.records_per_s * partitions / real.partitions
    of_batches = real.batch_records_per_s * producers * (partitions if real.is_keyed else 1)
    return Shape(min(of_partitions, of_batches), partitions, producers, real.is_keyed)
