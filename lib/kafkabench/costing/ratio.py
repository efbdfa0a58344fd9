"""The compression ratio that a bill uses, and whether it was measured for the target's rate."""

import math
from dataclasses import dataclass
from enum import StrEnum

from kafkabench.costing.batches import compress_alike
from kafkabench.costing.choices import Choice, Estimate
from kafkabench.study.values import MIB

_BATCH_HEADER_BYTES = 61
_NEGLIGIBLE = 0.01


class RatioSource(StrEnum):
    MEASURED = "measured"
    SCALED = "scaled"  # without a codec, for the batch headers at the target's rate
    OTHER_BATCH_SIZE = "other batch size"  # so the bill is only an upper or a lower limit
    TARGET = "target"
    INCLUDED = "included"  # the target's rates are those after compression
    ASSUMED = "assumed"


@dataclass(frozen=True)
class Ratio:
    estimate: Estimate
    source: RatioSource
    records_per_batch: float = math.nan  # in the trials
    target_records_per_batch: float = math.nan  # expected at the target's average rate
    target_records_per_s: float = math.nan

    @property
    def is_from_trials(self) -> bool:
        return self.source not in (RatioSource.TARGET, RatioSource.INCLUDED, RatioSource.ASSUMED)


def ratio_for(choice: Choice, average_mib_per_s: float) -> Ratio:
    """Return the ratio of a choice at this rate before compression."""
    if not (choice.measured and choice.measured.compression_ratio):
        return Ratio(Estimate(1), RatioSource.ASSUMED)
    estimate, batching = choice.measured.compression_ratio, choice.measured.batching
    if batching is None:
        return Ratio(estimate, RatioSource.MEASURED)

    size, source = choice.record_bytes, RatioSource.MEASURED
    rate = average_mib_per_s * MIB / size
    in_trials, at_target = batching.records_per_batch, batching.records_at(rate)
    more_header_bytes = _BATCH_HEADER_BYTES * (1 / at_target - 1 / in_trials)
    if choice.is_compressed and not compress_alike(in_trials, at_target, size):
        estimate, source = Estimate(estimate.value), RatioSource.OTHER_BATCH_SIZE
    elif not choice.is_compressed and abs(more_header_bytes) > _NEGLIGIBLE * size / estimate.value:
        if not batching.is_recorded:  # its bytes then include request headers, of unknown number
            return Ratio(Estimate(1), RatioSource.ASSUMED)
        estimate = Estimate(*(size / max(size / end + more_header_bytes, size) for end in estimate))
        source = RatioSource.SCALED
    return Ratio(estimate, source, in_trials, at_target, rate)
