"""The part of a study that describes load, and the points that a sweep expands to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError, ValidationInfo, model_validator

from kafkabench.errors import suggest
from kafkabench.study.document import split_path, with_value
from kafkabench.study.drivers import check_driver
from kafkabench.study.kafka_settings import ConsumerSettings, ProducerSettings, TopicSettings, known
from kafkabench.study.model import LocalPath, Model, Problem, fingerprint
from kafkabench.study.values import (
    AnyCase,
    Bytes,
    Count,
    Name,
    OneOrMany,
    Percent,
    Positive,
    Seconds,
    parse_count,
    seconds_text,
    setting_text,
)

MAX_POINTS = 2_000
Phase = Literal["produce", "consume", "storage"]
PHASES: tuple[Phase, ...] = ("produce", "consume", "storage")
# The short name of each workload key, as sweeps, comparisons and `set.` columns use it.
PATHS = {
    "driver": "driver",
    "records": "records",
    "duration": "duration",
    "volume": "volume",
    "partitions": "topic.partitions",
    "replicas": "topic.replicas",
    "producers": "producers.count",
    "record_bytes": "producers.record_bytes",
    "record_bytes_max": "producers.record_bytes_max",
    "payload": "producers.payload",
    "files": "producers.files",
    "keys": "producers.keys",
    "synchronous": "producers.synchronous",
    "rate": "producers.rate",
    "consumers": "consumers.count",
    "group": "consumers.group",
    "reads": "consumers.reads",
    "timeout": "consumers.timeout",
}
_SETTING_OWNERS = {"producers": "producer", "consumers": "consumer", "topic": "topic"}


def path_of(key: str) -> list[str]:
    """Where a sweep key leads in a workload. A bare Kafka setting is the producer's, consumer's or topic's."""
    if key in PATHS or key in PATHS.values():
        return PATHS.get(key, key).split(".")
    for part, kind in _SETTING_OWNERS.items():
        if key.startswith(f"{part}.settings."):
            return split_path(key)
        if key in known(kind):
            return [part, "settings", key]
    for part, kind in _SETTING_OWNERS.items():
        if key.removeprefix(f"{kind}.") in known(kind):
            return [part, "settings", key.removeprefix(f"{kind}.")]
    names = [*PATHS, *PATHS.values(), *(name for kind in _SETTING_OWNERS.values() for name in known(kind))]
    hint = suggest(key, names)
    if not hint.startswith("Did"):
        hint = f"Use one of {', '.join(PATHS)}, a Kafka setting, or a path such as producers.settings.NAME."
    raise ValueError(f'unknown setting "{key}". {hint}')


def short_name(path: list[str]) -> str:
    if len(path) < 3:
        return next(name for name, full in PATHS.items() if full == ".".join(path))
    owner = next((part for part, kind in _SETTING_OWNERS.items() if path[2] in known(kind)), path[0])
    return path[2] if owner == path[0] else f"{_SETTING_OWNERS[path[0]]}.{path[2]}"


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
        for part in _SETTING_OWNERS:
            for key, value in (tree[part] or {}).get("settings", {}).items():
                flat[short_name([part, "settings", key])] = value
        return flat


@dataclass(frozen=True)
class Point:
    workload: str
    phase: Phase
    swept: tuple[str, ...]
    load: Load

    @cached_property
    def key(self) -> str:
        """A point is known by its resolved settings, not by its label."""
        return fingerprint([self.workload, self.load.settings()])

    @cached_property
    def label(self) -> str:
        settings = self.load.settings()
        return ", ".join(f"{name}={settings[name]}" for name in self.swept if name in settings)

    def changed(self, changes: Mapping[str, Any]) -> "Point":
        swept = dict.fromkeys([*self.swept, *(short_name(path_of(key)) for key in changes)])
        return Point(self.workload, self.phase, tuple(swept), self.load.changed(changes))


class Warmup(Model):
    """Trials of a workload's first point that a fresh cluster gets before any are measured."""

    trials: Annotated[Count, Field(le=100)] = 1
    records: Positive | None = None
    duration: Seconds | None = None
    unthrottled: bool = False  # to use up burst allowances, and fill the page cache

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"trials": 0 if str(value).lower() in ("none", "false", "no", "off") else value}

    def shorten(self, point: Point) -> Point:
        changes = self.model_dump(include={"records", "duration"}, exclude_none=True)
        load = point.load.model_copy(update={"search": None})
        if (search := point.load.search) and search.find == "rate":
            changes["rate"] = search.first
        load = load.changed(changes | ({"rate": None} if self.unthrottled else {}))
        return Point(point.workload, point.phase, point.swept, load)


class Workload(Load):
    name: Name
    phase: Annotated[Phase, AnyCase] | None = None
    candidates: Annotated[list[str], OneOrMany] = []
    sweep: dict[str, Annotated[list[Any], OneOrMany, Field(min_length=1)]] = {}
    repeats: Positive | None = None
    warmup: Warmup | None = None

    @model_validator(mode="after")
    def _expands(self) -> Self:
        if math.prod(map(len, self.sweep.values())) > MAX_POINTS:
            raise Problem(f"the sweep has more than the limit of {MAX_POINTS:,} points", "sweep")
        for key in self.sweep:
            try:
                path_of(key)
            except ValueError as error:
                raise Problem(str(error), "sweep", key) from None
        try:
            points = self.swept_points
        except ValidationError as error:
            first = error.errors()[0]
            path = [*first["loc"], *getattr(first.get("ctx", {}).get("error"), "at", ())]
            key = next((key for key in self.sweep if path_of(key) == path), "")
            raise Problem(f"sweep over {key}: {first['msg'].removeprefix('Value error, ')}", "sweep", key) from None
        if len({point.key for point in points}) < len(points):
            raise Problem("the sweep gives the same value twice", "sweep")
        if any((point.phase == "consume") != bool(point.load.consumers) for point in points):
            raise Problem("workloads with consumers, and only those, belong to the consume phase", "phase")
        return self

    @cached_property
    def swept_points(self) -> list[Point]:
        has_consumers = self.consumers or any(path_of(key)[0] == "consumers" for key in self.sweep)
        start = Point(self.name, self.phase or ("consume" if has_consumers else "produce"), (), self)
        return [start.changed(dict(zip(self.sweep, row, strict=True))) for row in product(*self.sweep.values())]

    def points(self, volumes: list[str]) -> list[Point]:
        """The points for a candidate with these volumes. A storage workload visits each of them."""
        points = self.swept_points
        if self.phase == "storage" and points[0].load.volume is None:
            return [point.changed({"volume": volume}) for point in points for volume in volumes]
        return [point for point in points if point.load.volume in (None, *volumes)]
