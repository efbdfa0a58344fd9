"""A trial that is still to be run."""

from dataclasses import dataclass

from kafkabench.store.records import Purpose, Repeat
from kafkabench.study.workloads import Point


@dataclass(frozen=True)
class PlannedTrial:
    point: Point
    purpose: Purpose
    block: int | None = None  # which of the study's `repeats`, if the study planned it
    repeat: Repeat | None = None
    # For each of several topics, whose `point` has the load of that topic alone:
    topic: str | None = None
    follows: bool = False
    key: str | None = None  # of the whole point
