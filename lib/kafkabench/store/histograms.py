"""Latency histograms, stored as counts in microsecond buckets that all trials share."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

MIN_TAIL_SAMPLES = 10  # a percentile is shown only if this many samples lie above it


def merged(lines: Iterable[str]) -> dict[str, Counter[int]]:
    """Return a histogram for each role, summed from `role,microseconds,count` lines."""
    roles: dict[str, Counter[int]] = {}
    for role, microseconds, count in (line.split(",") for line in lines):
        roles.setdefault(role, Counter())[int(microseconds)] += int(count)
    return roles


def percentile_ms(counts: Mapping[int, int], pct: float) -> float | None:
    """Return a nearest-rank percentile, or None if there are too few samples."""
    total = sum(counts.values())
    if round(total * (100 - pct) / 100, 6) < MIN_TAIL_SAMPLES:
        return None
    rank = math.ceil(round(total * pct / 100, 6))
    buckets = sorted(counts)
    seen = list(accumulate(counts[bucket] for bucket in buckets))
    return buckets[bisect_left(seen, rank)] / 1000


def percentiles_ms(
    counts: Mapping[int, int], wanted: Mapping[str, float]
) -> dict[str, float | None]:
    """Return each of the `wanted` percentiles, by name."""
    return {name: percentile_ms(counts, pct) for name, pct in wanted.items()}
