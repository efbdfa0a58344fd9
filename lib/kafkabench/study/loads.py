"""What one trial is to do: its topic, producers, consumers and search."""

import math
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from kafkabench.study.document import with_value
from kafkabench.study.drivers import check_driver
from kafkabench.study.kafka_settings import ConsumerSettings, ProducerSettings, TopicSettings
from kafkabench.study.keys import PATHS, SETTING_OWNERS, path_of, short_name
from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.values import (
    AnyCase,
    Bytes,
    Percent,
    Positive,
    Seconds,
    parse_count,
    seconds_text,
    setting_text,
)


def _partitions(value: object) -> int | str:
    if str(value).lower() == "brokers":  # one for each
        return "brokers"
    if not 1 <= (count := parse_count(value)) <= 100_000:
        raise ValueError('must be 1 to 100,000, or "brokers"')
    return count


class Topic(Model):
    partitions: Annotated[
        int | Literal["brokers"], PlainValidator(_partitions), PlainSerializer(lambda value: value)
    ] = 6
    replicas: Positive | None = None
    settings: TopicSettings = {}

    def shape(self, brokers: int) -> tuple[int, int]:
        """Partitions and replicas on a cluster of this size."""
        return brokers if self.partitions == "brokers" else self.partitions, self.replicas or min(brokers, 3)


class Producers(Model):
    count: Annotated[Positive, Field(le=10_000)] = 1
    record_bytes: Annotated[Bytes, Field(le=2**28)] = 100
    record_bytes_max: Annotated[Bytes, Field(le=2**28)] | None = None
    payload: Annotated[Literal["random", "json"], AnyCase] = "random"
    files: LocalPath | None = None
    keys: Positive | None = None
    synchronous: bool = False
    rate: Positive | None = None  # records/s, of all producers together
    settings: ProducerSettings = {}

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"count": value}

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        if self.record_bytes_max and self.record_bytes_max < self.record_bytes:
            raise Problem("record_bytes_max is below record_bytes", "record_bytes_max")
        if self.files and info.context and not self.file_sizes():
            raise Problem(f"{self.files} is not a folder with files in it", "files")
        return self

    def file_sizes(self) -> list[int]:
        found = Path(self.files).glob("[!.]*") if self.files else []
        return [file.stat().st_size for file in found if file.is_file()]

    @property
    def mean_bytes(self) -> float:
        return fmean(self.file_sizes() or [self.record_bytes, self.record_bytes_max or self.record_bytes])


class Search(Model):
    """Probes of the workload's `duration`, and then one longer trial, which is the result."""

    find: Annotated[Literal["rate", "clients"], AnyCase] = "rate"
    start: Positive | None = None
    most: Positive | None = None
    p99_ms: Annotated[float, Field(gt=0)] | None = None
    precision_pct: Annotated[Percent, Field(ge=1)] = 5
    hold: Seconds | None = None
    time_limit: Seconds | None = None

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"find": value}

    @property
    def first(self) -> int:
        return min(self.start or (1000 if self.find == "rate" else 1), self.last)

    @property
    def last(self) -> int:
        return self.most or (10**9 if self.find == "rate" else 64)

    def hold_s(self, probe_s: float) -> float:
        return self.hold or 3 * probe_s

    def limit_s(self, probe_s: float) -> float:
        return self.time_limit or 25 * (probe_s + 5) + 3 * self.hold_s(probe_s)


class Consumers(Model):
    count: Annotated[Positive, Field(le=10_000)] = 1
    group: Annotated[Literal["each", "shared"], AnyCase] = "each"
    reads: Annotated[Literal["filled", "live"], AnyCase] = "filled"
    timeout: Seconds = 60
    settings: ConsumerSettings = {}

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"count": value}


class Load(Model):
    """All that one trial needs to know."""

    driver: Annotated[Literal["client", "stock", "wire"], AnyCase] = "client"
    records: Positive | None = None
    duration: Seconds | None = None
    volume: str | None = None
    topic: Topic = Topic()
    producers: Producers = Producers()
    consumers: Consumers | None = None
    search: Search | None = None

    @property
    def is_live(self) -> bool:
        """Whether consumers read while producers write."""
        return bool(self.consumers and self.consumers.reads == "live")

    @property
    def records_each(self) -> int | None:
        """What each producer sends, where that is known beforehand."""
        if self.duration and self.producers.rate:
            return math.ceil(self.duration * self.producers.rate / self.producers.count)
        return self.records

    @property
    def stock_jvms(self) -> int:
        """How many of the stock tools run at one time."""
        if self.consumers and self.consumers.reads == "live":
            return self.producers.count + self.consumers.count
        return max(self.producers.count, self.consumers.count if self.consumers else 0)

    def changed(self, changes: Mapping[str, Any]) -> "Load":
        """This load with sweep keys set, and checked as a whole."""
        tree = self.model_dump(include=set(Load.model_fields))
        for key, value in changes.items():
            if key in ("records", "duration"):
                tree |= {name: None for name in ("records", "duration") if name not in changes}
            tree = with_value(tree, path_of(key), value, key)
        for part in filter(tree.get, SETTING_OWNERS):  # None leaves a Kafka setting to Kafka
            given = tree[part].get("settings", {})
            tree[part] = tree[part] | {"settings": {name: value for name, value in given.items() if value is not None}}
        load = Load.model_validate(tree)
        load.check()
        return load

    def check(self) -> None:
        if (self.records is None) == (self.duration is None):
            raise Problem("give either records (for each producer) or duration")
        if self.consumers and self.consumers.group == "shared" and self.consumers.count > self.topic.shape(10**6)[0]:
            raise Problem("a shared group needs a partition for each consumer", "consumers")
        if self.search:
            if (self.duration or 0) < 3 or self.producers.rate:
                raise Problem("a search needs a duration for its probes, of 3s or more, and no rate", "search")
            if self.consumers and not self.is_live:
                raise Problem("a search needs consumers that read live, or none", "search")
        clients = {"producers": self.producers.settings, "consumers": self.consumers.settings if self.consumers else {}}
        check_driver(self.settings(), clients, min(self.producers.file_sizes() or [self.producers.record_bytes]))

    def settings(self) -> dict[str, str]:
        """Every value that is set, by its short name."""
        tree = self.model_dump(include=set(Load.model_fields))
        flat = {}
        for name, path in PATHS.items():
            part, _, key = path.partition(".")
            if (value := (tree[part] or {}).get(key) if key else tree[part]) is not None:
                flat[name] = seconds_text(value) if isinstance(value, float) else setting_text(value)
        for key, value in (self.search.model_dump(exclude_none=True) if self.search else {}).items():
            flat[f"search.{key}"] = str(value)
        for part in SETTING_OWNERS:
            for key, value in (tree[part] or {}).get("settings", {}).items():
                flat[short_name([part, "settings", key])] = value
        return flat
