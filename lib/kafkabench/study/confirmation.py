"""The parts of a study that confirms a savings plan. Its file has no workloads."""

from typing import Annotated

from pydantic import Field

from kafkabench.study.candidates import Candidate
from kafkabench.study.model import Model
from kafkabench.study.values import Positive, Seconds

TODAY, PLANNED = "today", "planned"  # the names of the first two workloads


class Confirm(Model):
    """The `confirm` keys of a study file."""

    topics: Annotated[Positive, Field(le=20)] = 3  # how many of the largest topics are replayed
    duration: Annotated[Seconds, Field(ge=5, le=3600)] = 30


class ReplayedTopic(Model):
    """How one of the target's topics runs in the trials."""

    name: str
    label: str  # its name in the results
    rate_pct: float  # of the real topic's average rate
    partitions: int
    producers: int
    replicas: int
    sample_records: int  # 0 if the trials send generated records
    keyed_pct: float
    added_linger_ms: float = 0  # at most, to gather the real batches at a lower rate
    changes: dict[str, str] = {}  # the plan's settings for it, by change

    @property
    def has_own_records(self) -> bool:
        return self.sample_records > 0


class Confirmation(Model):
    """What the workloads of such a study stand for. A run stores it with the study."""

    source: str  # a digest of the file's keys
    billed: Candidate  # the cluster as the file describes it, which is not the one that is built
    zones: int
    topics: list[ReplayedTopic]
    variants: dict[str, list[str]]  # the changes that each workload makes, by its name
    first: list[str]  # the workloads that always run. The others run if latency requires it.
    notes: list[str] = []  # what the trials assume or leave out

    def workload_with(self, changes: frozenset[str]) -> str:
        return next(name for name, made in self.variants.items() if set(made) == changes)
