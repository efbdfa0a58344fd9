"""Inference of the record size from MB/sec and records/sec, for logs that do not state it."""

import math
from collections.abc import Iterable, Sequence

from kafkabench.importing.result_tables import ImportedTrial

SizeRange = tuple[float, float]
_SIZE = "record_bytes"
_TOLERANCE = 0.01  # the mean size of real payloads varies a little from run to run


def _roundest(low: float, high: float) -> int:
    """Return the roundest size in a range, which the user most likely typed."""
    first, last = max(math.ceil(low - 1e-6), 1), math.floor(high + 1e-6)
    if first > last:
        return max(round((low + high) / 2), 1)
    tens = (int(10**power) for power in range(len(str(last)), -1, -1))
    decimal = next(last // ten * ten for ten in tens if last // ten * ten >= first)
    binary = 1 << (last.bit_length() - 1)
    return binary if binary >= first and len(str(decimal).rstrip("0")) > 1 else decimal


def _infer_sizes(ranges: Iterable[SizeRange], known: Iterable[int]) -> dict[SizeRange, int]:
    """Return a size for each range that is narrow enough, reusing a size wherever it fits."""
    sizes, settled = set(known), {}
    for low, high in sorted(set(ranges), key=lambda pair: (pair[1] - pair[0], pair)):
        fitting = [
            size for size in sizes if low * (1 - _TOLERANCE) <= size <= high * (1 + _TOLERANCE)
        ]
        if fitting:
            settled[low, high] = min(fitting, key=lambda size: abs(size - (low + high) / 2))
        elif 0 < high < 2 * low:
            settled[low, high] = _roundest(low, high)
            sizes.add(settled[low, high])
    return settled


def with_record_sizes(
    items: Sequence[ImportedTrial], earlier: Sequence[ImportedTrial]
) -> list[ImportedTrial]:
    """Return the trials, with an inferred record size for each trial that states none."""
    stated = (item.trial.settings.get(_SIZE, "") for item in (*earlier, *items))
    ranges = (item.record_bytes for item in items if item.record_bytes)
    sizes = _infer_sizes(ranges, (int(size) for size in stated if size.isdecimal()))
    return [
        item.with_trial(
            settings=item.trial.settings | {_SIZE: str(sizes[item.record_bytes])},
            shown=[*item.trial.shown, _SIZE],
        )
        if item.record_bytes in sizes and _SIZE not in item.trial.settings
        else item
        for item in items
    ]
