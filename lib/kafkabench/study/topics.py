"""The topics of a target. Each key of a topic can also stand in the target, as its default."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from kafkabench.study.messages import MessageSource
from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.values import AnyCase, Count, Positive, Seconds, parse_bytes

MAX_TOPICS = 20_000
UNKNOWN = "unknown"  # a value that a scan could not see
WITHOUT_PERCENT_SIGN = BeforeValidator(lambda value: str(value).rstrip("% "))
Share = Annotated[float, WITHOUT_PERCENT_SIGN, Field(gt=0, le=100)]
KeyedShare = Annotated[float, WITHOUT_PERCENT_SIGN, Field(ge=0, le=100)]
Groups = Annotated[float, Field(ge=0, le=10_000)]
Replicas = Annotated[Positive, Field(le=20)]
Rate = Annotated[float, Field(ge=0)]
Ratio = Annotated[float, Field(ge=0.01, le=1000)]
RecordsPerBatch = Annotated[float, Field(ge=1, le=10**7)]
Codec = Literal["none", "gzip", "snappy", "lz4", "zstd"]


def _size(value: Any) -> int:
    """Parse a size, refusing a small bare number, which was probably meant as GiB."""
    size = parse_bytes(value)
    if isinstance(value, str) and value.strip().isdecimal() and 0 < size < 2**20:
        raise ValueError(f'"{value}" needs a unit, as in {value}GiB')
    return size


def _retention(value: Any) -> Any:
    """Explain the values that Kafka's own settings have, and refuse one that may mean months."""
    text = str(value).strip()
    if re.fullmatch(r"(?i)-\d+ ?(ms)?|forever|infinite|unlimited", text):
        raise ValueError(
            f'"{text}" is not a time. Leave the key out. If the records are kept forever, give the '
            "topic's stored_size"
        )
    if text.isdecimal():
        raise ValueError(f'"{text}" needs its unit, as in {text}ms or 7d')
    if re.search(r"\d ?M\b", text):
        raise ValueError(f'"{text}" could mean minutes or months. Write min, or days as in 30d')
    return value


def _policy(value: Any) -> Any:
    words = re.split(r"[, ]+", value.lower()) if isinstance(value, str) else value
    return ",".join(sorted(map(str, words))) if isinstance(words, list) else value


def _in_use(value: Any) -> bool | str:
    if str(value).lower() == UNKNOWN:
        return UNKNOWN
    try:
        return _BOOLEAN.validate_python(value)
    except ValueError:
        raise ValueError(f'"{value}" is not true, false or unknown') from None


_BOOLEAN = TypeAdapter(bool)
InUse = Annotated[bool | Literal["unknown"], BeforeValidator(_in_use)]
Retention = Annotated[Seconds, BeforeValidator(_retention)]
Size = Annotated[int, BeforeValidator(_size), Field(ge=0, le=2**62)]
CleanupPolicy = Annotated[
    Literal["delete", "compact", "compact,delete", "unknown"], BeforeValidator(_policy)
]


class Rebuilt(NamedTuple):
    """The result of rebuilding sampled batches under one codec."""

    ratio: Ratio
    cpu_s_per_gib: Annotated[float, Field(ge=0)]  # of record values


# By the records in a batch, and then by codec. The smallest batches are those of today.
SampledRatios = dict[RecordsPerBatch, dict[Literal[Codec, "zstd-1", "zstd-9"], Rebuilt]]


class TopicSample(Model):
    """A file or folder of a topic's messages, with the same keys as a workload's producers."""

    files: LocalPath
    key_field: str | None = None
    key_separator: str | None = None
    made_up: bool = False  # whether the paper must say that these are not real records

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"files": value}

    @property
    def source(self) -> MessageSource:
        return MessageSource(self.files, self.key_field, self.key_separator)


class TopicKeys(Model):
    bytes_in_mib_per_s: Rate | None = None  # the peak after compression, as brokers report it
    mib_per_s: Annotated[Rate, Field(gt=0)] | None = None  # the peak before compression
    compression: Annotated[Codec, AnyCase] | None = None
    compression_ratio: Ratio | None = None
    retention: Retention | None = None
    local_retention: Retention | None = None  # on the brokers' disks, with tiered storage
    cleanup_policy: CleanupPolicy | None = None
    stored_size: Size | None = None  # of one replica of all its partitions
    segment_overhead: Size | None = None  # what one replica holds beyond its retention
    partitions: Annotated[Count, Field(le=10**7)] | None = None

    # The bill does not use the following keys. The savings plan does.
    record_bytes: Annotated[float, Field(gt=0)] | None = None  # the mean size of a value
    records_per_batch: RecordsPerBatch | None = None
    producers: Positive | None = None
    topic_sets_compression: bool | None = None  # if its compression.type is not producer
    sample: TopicSample | None = None
    sampled_ratios: SampledRatios | None = None
    planned_local_retention: Retention | None = None

    @model_validator(mode="before")
    @classmethod
    def _policy_split_at_its_comma(cls, data: Any) -> Any:
        """YAML reads {cleanup_policy: compact,delete} as a policy and a key with no value."""
        for word in ("compact", "delete") if isinstance(data, dict) else ():
            if data.get(word, "") is None and isinstance(data.get("cleanup_policy"), str):
                data = {key: value for key, value in data.items() if key != word}
                data["cleanup_policy"] += f",{word}"
        return data


class TargetTopic(TopicKeys):
    name: Annotated[str, Field(min_length=1, max_length=249)]
    average_pct: Share | None = None
    consumer_groups: Groups | None = None
    replicas: Replicas | None = None
    keyed_pct: KeyedShare | None = None
    follower_fetch: InUse | None = None
    rack_aware_producers: InUse | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bytes_in_mib_per_s is not None and self.mib_per_s is not None:
            raise Problem(f'"{self.name}" needs either bytes_in_mib_per_s or mib_per_s, not both')
        return self
