"""The description of a trial that has not run yet."""

from dataclasses import dataclass

from kafkabench.store.records import Purpose, Repeat
from kafkabench.study.workloads import Point


@dataclass(frozen=True)
class PlannedTrial:
    point: Point
    purpose: Purpose
    block: int | None = None  # which of the study's `repeats`, if the study planned it
    repeat: Repeat | None = None
    # Set for each topic of a multi-topic trial, where `point` holds only that topic's load.
    topic: str | None = None
    follows: bool = False
    key: str | None = None  # the key of the whole multi-topic point
