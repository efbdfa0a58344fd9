"""The topics of a target. Each key of a topic can also stand in the target, as its default."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from kafkabench.study.model import Model, Problem
from kafkabench.study.values import AnyCase, Count, Positive, Seconds, parse_bytes

MAX_TOPICS = 20_000
WITHOUT_PERCENT_SIGN = BeforeValidator(lambda value: str(value).rstrip("% "))
Share = Annotated[float, WITHOUT_PERCENT_SIGN, Field(gt=0, le=100)]
KeyedShare = Annotated[float, WITHOUT_PERCENT_SIGN, Field(ge=0, le=100)]
Groups = Annotated[float, Field(ge=0, le=10_000)]
Replicas = Annotated[Positive, Field(le=20)]
Rate = Annotated[float, Field(ge=0)]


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


Retention = Annotated[Seconds, BeforeValidator(_retention)]
Size = Annotated[int, BeforeValidator(_size), Field(ge=0, le=2**62)]
CleanupPolicy = Annotated[Literal["delete", "compact", "compact,delete"], BeforeValidator(_policy)]


class TopicKeys(Model):
    bytes_in_mib_per_s: Rate | None = None  # the peak after compression, as brokers report it
    mib_per_s: Annotated[Rate, Field(gt=0)] | None = None  # the peak before compression
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], AnyCase] | None = None
    compression_ratio: Annotated[float, Field(ge=0.01, le=1000)] | None = None
    retention: Retention | None = None
    local_retention: Retention | None = None  # on the brokers' disks, with tiered storage
    cleanup_policy: CleanupPolicy | None = None
    stored_size: Size | None = None  # of one replica of all its partitions
    partitions: Annotated[Count, Field(le=10**7)] | None = None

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
    follower_fetch: bool | None = None
    rack_aware_producers: bool | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bytes_in_mib_per_s is not None and self.mib_per_s is not None:
            raise Problem(f'"{self.name}" needs either bytes_in_mib_per_s or mib_per_s, not both')
        return self
