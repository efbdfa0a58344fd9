"""A rough compression ratio for a trial that has not run, so that its bytes can be estimated.

It errs on the low side, so that a study's cost is not understated.
"""

import zlib
from functools import lru_cache
from pathlib import Path

from kafkabench.study.loads import Load
from kafkabench.study.messages import MessageSample, folder_messages, read_messages

_FAST_CODECS = ("lz4", "snappy")
_GENERATED_JSON = {"lz4": 1.4, "snappy": 1.4, "gzip": 2.2, "zstd": 2.2}  # in batches of 16 KiB
_LEAST_JSON_BATCH_BYTES = 8192  # in smaller batches, it is taken not to compress
_MOST_BYTES = 2**18
_OF_ZLIB = 0.8  # Kafka's codecs do at least about this well, with their framing


def _batch_bytes(load: Load) -> float:
    """Return the size of a batch before compression: what linger.ms gathers, up to batch.size."""
    producers = load.producers
    if producers.synchronous:
        return producers.mean_bytes
    if not producers.rate:
        return max(producers.batch_bytes, producers.mean_bytes)
    batches = producers.count * (load.topic.shape(3).partitions if producers.has_keys else 1)
    records = 1 + producers.rate * float(producers.settings.get("linger.ms", 5)) / 1000 / batches
    return max(min(records * producers.mean_bytes, producers.batch_bytes), producers.mean_bytes)


@lru_cache(maxsize=256)
def _ratio_of_sample(sample: MessageSample, batch_bytes: int, *, is_fast: bool) -> float:
    """Compress a sample with zlib. With fixed Huffman codes, that does about as well as lz4."""
    path = Path(sample.path)
    read = read_messages(sample.source) if path.is_file() else folder_messages(path, _MOST_BYTES)
    data = b"".join(each.value for each in read[: 1 + round(_MOST_BYTES / sample.mean_bytes)])
    size = 0
    for start in range(0, len(data), batch_bytes):
        codec = zlib.compressobj(1, strategy=zlib.Z_FIXED if is_fast else zlib.Z_DEFAULT_STRATEGY)
        size += len(codec.compress(data[start : start + batch_bytes]) + codec.flush())
    return max(_OF_ZLIB * len(data) / size, 1)


def expected_ratio(load: Load) -> float:
    """Return the ratio to assume for one topic's load. Random bytes do not compress."""
    producers = load.producers
    if producers.codec == "none":
        return 1
    if (sample := producers.sample) and sample.mean_bytes:
        is_fast = producers.codec in _FAST_CODECS
        return _ratio_of_sample(sample, max(round(_batch_bytes(load)), 1), is_fast=is_fast)
    is_json = producers.payload == "json" and _batch_bytes(load) >= _LEAST_JSON_BATCH_BYTES
    return _GENERATED_JSON[producers.codec] if is_json else 1
