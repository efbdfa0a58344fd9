"""Latency histograms as counts by microsecond bucket.

All come from one bucket layout, so they merge by adding.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

LEAST_BEYOND = 10  # samples above a percentile, for it to be shown


def merged(lines: Iterable[str]) -> dict[str, Counter[int]]:
    """A histogram for each role, from `role,microseconds,count` lines."""
    roles: dict[str, Counter[int]] = {}
    for role, microseconds, count in (line.split(",") for line in lines):
        roles.setdefault(role, Counter())[int(microseconds)] += int(count)
    return roles


def percentile_ms(counts: Mapping[int, int], pct: float) -> float | None:
    """A percentile by nearest rank, or None where there are too few samples to say."""
    total = sum(counts.values())
    if round(total * (100 - pct) / 100, 6) < LEAST_BEYOND:
        return None
    rank = math.ceil(round(total * pct / 100, 6))
    buckets = sorted(counts)
    seen = list(accumulate(counts[bucket] for bucket in buckets))
    return buckets[bisect_left(seen, rank)] / 1000


def percentiles_ms(
    counts: Mapping[int, int], wanted: Mapping[str, float]
) -> dict[str, float | None]:
    """Each of the `wanted` percentiles, under its name."""
    return {name: percentile_ms(counts, pct) for name, pct in wanted.items()}
