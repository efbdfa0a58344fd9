"""Workloads, and the points that their sweeps expand to."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from kafkabench.study.keys import path_of, short_name
from kafkabench.study.loads import Load
from kafkabench.study.model import Model, Problem, fingerprint, resolve_study_path
from kafkabench.study.values import AnyCase, Count, Name, OneOrMany, Positive, Seconds

MAX_POINTS = 2_000
UNSET = "default"
Phase = Literal["produce", "consume", "storage"]
PHASES: tuple[Phase, ...] = get_args(Phase)


def topic_label(workload: str, topic: str | None) -> str:
    return f"{workload}/{topic}" if topic else workload


def check_has_consumers(load: Load, keys: Collection[str]) -> None:
    """Raise a Problem if a key is a consumer setting and the load has no consumers."""
    paths = {key: path_of(key) for key in keys}
    if load.has_consumers or ["consumers", "count"] in paths.values():
        return
    for key, path in paths.items():
        if path[:2] == ["consumers", "settings"]:
            raise Problem(
                f'"{key}" is a consumer setting, and there are no consumers', "sweep", key
            )


@dataclass(frozen=True)
class Point:
    workload: str
    phase: Phase
    swept: tuple[str, ...]
    load: Load

    @cached_property
    def key(self) -> str:
        """Return a digest of the resolved settings, which identifies the point."""
        return fingerprint([self.workload, self.load.settings()])

    @cached_property
    def label(self) -> str:
        """Return the swept settings, including unset ones, as in `acks=1, linger.ms=default`."""
        settings = self.load.settings()
        named = [
            name for name in self.swept if name in settings or name not in ("records", "duration")
        ]
        return ", ".join(f"{name}={settings.get(name, UNSET)}" for name in named)

    @property
    def result_names(self) -> list[str]:
        """Return the workload's names in the results: one for each topic, if it has several."""
        topics = [topic_label(self.workload, each.name) for each in self.load.topics or []]
        return topics or [self.workload]

    def changed(self, changes: Mapping[str, Any]) -> "Point":
        swept = dict.fromkeys([*self.swept, *(short_name(path_of(key)) for key in changes)])
        return Point(self.workload, self.phase, tuple(swept), self.load.changed(changes))


class Warmup(Model):
    """Unmeasured trials of a workload's first point, which run first on each fresh cluster."""

    trials: Annotated[Count, Field(le=100)] = 1
    records: Positive | None = None
    duration: Seconds | None = None
    unthrottled: bool = False  # to use up burst allowances, and fill the page cache

    @classmethod
    def shorthand(cls, value: Any) -> Any:
        return {"trials": 0 if str(value).lower() in ("none", "false", "no", "off") else value}

    def shorten(self, point: Point) -> Point:
        changes = self.model_dump(include={"records", "duration"}, exclude_none=True)
        load = point.load.undisturbed().model_copy(update={"search": None})
        search = point.load.search
        if search and search.find == "rate":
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

    @field_validator("sweep")
    @classmethod
    def _resolve_file_paths(
        cls, sweep: dict[str, list[Any]], info: ValidationInfo
    ) -> dict[str, list[Any]]:
        return sweep | {
            key: [
                resolve_study_path(each, info) if isinstance(each, str) else each for each in values
            ]
            for key, values in sweep.items()
            if key in ("files", "producers.files") and info.context
        }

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
            raise Problem(
                f"sweep over {key}: {first['msg'].removeprefix('Value error, ')}", "sweep", key
            ) from None
        if len({point.key for point in points}) < len(points):
            raise Problem("the sweep gives the same value twice", "sweep")
        if any((point.phase == "consume") != point.load.has_consumers for point in points):
            raise Problem(
                "workloads with consumers, and only those, belong to the consume phase", "phase"
            )
        return self

    @cached_property
    def swept_points(self) -> list[Point]:
        has_consumers = self.has_consumers or any(path_of(k)[0] == "consumers" for k in self.sweep)
        start = Point(
            self.name, self.phase or ("consume" if has_consumers else "produce"), (), self
        )
        return [
            start.changed(dict(zip(self.sweep, row, strict=True)))
            for row in product(*self.sweep.values())
        ]

    def points(self, volumes: list[str]) -> list[Point]:
        """Return the points for a candidate's volumes. A storage workload runs on each volume."""
        points = self.swept_points
        if self.phase == "storage" and points[0].load.volume is None:
            return [point.changed({"volume": volume}) for point in points for volume in volumes]
        return [point for point in points if point.load.volume in (None, *volumes)]
