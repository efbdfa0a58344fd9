"""Latency histograms as counts by microsecond bucket. All come from one bucket layout, so they merge by adding."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

LEAST_BEYOND = 10  # samples above a percentile, for it to be shown


def merged(lines: Iterable[str]) -> dict[str, Counter[int]]:
    """By role, from `role,microseconds,count` lines."""
    roles: dict[str, Counter[int]] = {}
    for role, microseconds, count in (line.split(",") for line in lines):
        roles.setdefault(role, Counter())[int(microseconds)] += int(count)
    return roles


def percentile_ms(counts: Mapping[int, int], pct: float) -> float | None:
    """By nearest rank. None where there are too few samples to say."""
    total = sum(counts.values())
    if round(total * (100 - pct) / 100, 6) < LEAST_BEYOND:
        return None
    rank, buckets = math.ceil(round(total * pct / 100, 6)), sorted(counts)
    return (
        next(b for b, seen in zip(buckets, accumulate(counts[b] for b in buckets), strict=True) if seen >= rank) / 1000
    )
