"""The compression ratios that sampled records would have under other codecs and batch sizes."""

import base64
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import accumulate, takewhile
from pathlib import Path

from pydantic import BaseModel

from kafkabench.costing.savings.planner import Screen
from kafkabench.scanning.helper import ScanHelper
from kafkabench.study.messages import Message, folder_messages, read_messages
from kafkabench.study.topics import Rebuilt, SampledRatios, TopicSample
from kafkabench.study.values import GIB, MIB

# What to try. The sizes are those of a batch before compression.
VARIANTS = {
    "codecs": ["none", "gzip", "snappy", "lz4", "zstd-1", "zstd", "zstd-9"],
    "larger_batch_bytes": [1024 * kib for kib in (1, 4, 16, 64, 256)],
    "larger_batch_codecs": ["lz4", "zstd"],
}
MOST_SCREENED_BYTES = 2 * MIB  # of one topic, before compression
_MOST_RECORDS = 50_000
_RATIOS = (0.01, 1000)  # that a study accepts


class _Rebuild(BaseModel):
    """The batches of one size, as they were stored and under each codec."""

    batches: int
    records: int
    stored_bytes: int
    value_bytes: int
    codecs: dict[str, tuple[int, float]]  # bytes and CPU seconds


class Sample(BaseModel):
    """Totals over a topic's fetched batches. Sample.java says what each one counts."""

    fetched_bytes: int = 0
    stored_bytes: int = 0
    marker_bytes: int = 0
    value_bytes: int = 0
    keyed_bytes: int = 0
    whole_bytes: int = 0
    whole_offsets: int = 0
    records: int = 0
    batches: int = 0
    producer_ids: int = 0
    is_transactional: bool = False
    has_old_format: bool = False
    bytes_by_codec: dict[str, int] = {}
    rebuilt: list[_Rebuild] = []

    @property
    def bytes_per_offset(self) -> float | None:
        return self.whole_bytes / self.whole_offsets if self.whole_offsets else None

    @property
    def ratio(self) -> float | None:
        """Value bytes divided by stored bytes, as in a bill."""
        ratio = self.value_bytes / (self.stored_bytes or 1)
        return ratio if _RATIOS[0] <= ratio <= _RATIOS[1] else None

    def ratios(self) -> SampledRatios | None:
        """Return the whole sample's ratio under each variant. Only a part of it was rebuilt."""
        if not (self.ratio and self.rebuilt):
            return None
        markers, found = self.marker_bytes / self.stored_bytes, {}
        present = self.records / self.batches
        for index, part in enumerate(self.rebuilt):
            records = significant(part.records / part.batches if index else present)
            if part.value_bytes and (not index or records > significant(present)):
                found[records] = {
                    name: Rebuilt(
                        _in_range(
                            self.ratio / (markers + (1 - markers) * size / part.stored_bytes)
                        ),
                        significant(cpu_s * GIB / part.value_bytes, 2),
                    )
                    for name, (size, cpu_s) in part.codecs.items()
                }
        return found or None  # type: ignore[return-value]


def significant(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _in_range(ratio: float) -> float:
    return significant(min(max(ratio, _RATIOS[0]), _RATIOS[1]))


def _first_messages(sample: TopicSample) -> list[Message]:
    """Return a sample's first messages, up to the amount that is screened."""
    path = Path(sample.files)
    if not path.is_file():
        return folder_messages(path, MOST_SCREENED_BYTES)
    messages = read_messages(sample.source)[:_MOST_RECORDS]
    sizes = accumulate(len(each.value) + len(each.key or b"") for each in messages)
    return messages[: 1 + len(list(takewhile(lambda size: size < MOST_SCREENED_BYTES, sizes)))]


def _encoded(message: Message) -> list[str | None]:
    parts = [message.key, message.value, *(part for pair in message.headers for part in pair)]
    return [None if part is None else base64.b64encode(part).decode() for part in parts]


@contextmanager
def screening() -> Iterator[Screen]:
    """Give a function that screens sample files, in one JVM that starts when it is first used."""
    with ExitStack() as stack:
        started = cache(lambda: stack.enter_context(ScanHelper()))

        @cache
        def screen(sample: TopicSample, records_per_batch: float) -> SampledRatios:
            reply = started().ask(
                "screen",
                None,
                records=list(map(_encoded, _first_messages(sample))),
                records_per_batch=records_per_batch,
                screened_bytes=2 * MOST_SCREENED_BYTES,
                **VARIANTS,
            )
            return Sample.model_validate(reply).ratios() or {}

        yield screen
