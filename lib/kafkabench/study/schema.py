"""A whole study, and the checks that span its parts."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from kafkabench.errors import InputError, suggest
from kafkabench.study.candidates import Candidate, LoadGenerators
from kafkabench.study.comparisons import Comparison, Side, selects
from kafkabench.study.keys import path_of, short_name
from kafkabench.study.model import LocalPath, Model, Problem
from kafkabench.study.prices import Currency, Rate, in_one_currency
from kafkabench.study.providers import Aws, Existing, Local, Ssh
from kafkabench.study.values import AnyCase, Count, Name, OneOrMany, Percent, Positive, Seconds, same_value
from kafkabench.study.workloads import Point, Warmup, Workload

MAX_TRIALS = 100_000


class Planning(Model):
    """What `plan` assumes."""

    mib_per_s: Annotated[float, Field(gt=0)] = 100
    noise_pct: Annotated[Percent, Field(gt=0)] = 3


class Target(Model):
    """What the cluster must sustain."""

    mib_per_s: Annotated[float, Field(gt=0)] | None = None
    records_per_s: Positive | None = None
    p99_ms: Annotated[float, Field(gt=0)] | None = None
    headroom_pct: Annotated[float, BeforeValidator(lambda value: str(value).rstrip("% ")), Field(ge=0)] = 0
    workload: str | None = None

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if (self.mib_per_s is None) == (self.records_per_s is None):
            raise Problem("a target needs either mib_per_s or records_per_s")
        return self


class Study(Model):
    name: Name
    title: str | None = None
    author_folder: LocalPath | None = None
    candidates: Annotated[list[Candidate], Field(min_length=1)]
    load_generators: LoadGenerators = LoadGenerators()
    clusters: Positive = 3
    repeats: Positive = 1
    order: Annotated[Literal["shuffled", "listed"], AnyCase] = "shuffled"
    seed: Count | None = None
    warmup: Warmup = Warmup()
    expiry: Annotated[Seconds, Field(ge=10, le=7 * 86400)] = 3600
    workloads: Annotated[list[Workload], OneOrMany, Field(min_length=1)]
    baseline: Side | None = None
    comparisons: Annotated[list[Comparison], OneOrMany] = []
    margin_pct: Percent = 3
    exchange_rates: dict[Currency, Rate] = {}
    target: Target | None = None
    max_cost_usd: Annotated[float, Field(ge=0)] | None = None
    planning: Planning = Planning()

    def candidate(self, name: str) -> Candidate:
        by_name = {candidate.name: candidate for candidate in self.candidates}
        if name not in by_name:
            raise InputError(f'The study has no candidate "{name}". {suggest(name, by_name)}')
        return by_name[name]

    def points(self, candidate: Candidate) -> Iterator[tuple[Workload, list[Point]]]:
        """Each workload that this candidate runs, with its points."""
        for workload in self.workloads:
            applies = not workload.candidates or candidate.name in workload.candidates
            applies = applies and (candidate.is_built or workload.phase != "storage")
            if applies and (points := workload.points([volume.name for volume in candidate.volumes])):
                yield workload, points

    def all_points(self, candidate: Candidate) -> list[Point]:
        return [point for _, points in self.points(candidate) for point in points]

    def load_provider(self, candidate: Candidate) -> Local | Ssh | Aws:
        """Where a candidate's load generators come from: beside its brokers, unless those are someone else's."""
        if isinstance(candidate.provider, Existing):
            return candidate.provider.load_provider or self.load_generators.provider or Local()
        return candidate.provider

    def declared_comparisons(self) -> list[Comparison]:
        """The comparisons, with names and values spelt as the results spell them."""
        sides: list[tuple[Side | None, Side, tuple[Any, ...]]] = [
            (item.subject, item.baseline, ("comparisons", index)) for index, item in enumerate(self.comparisons)
        ]
        if self.baseline:
            sides.append((None, self.baseline, ()))
        if not sides:
            return []
        cells = [
            candidate.factors() | point.load.settings() | {"candidate": candidate.name, "workload": point.workload}
            for candidate in self.candidates
            for point in self.all_points(candidate)
        ]
        comparisons = []
        for subject, baseline, at in sides:
            comparison = Comparison.model_construct(
                subject=resolve_side(subject, cells, *at, "subject") if subject else None,
                baseline=resolve_side(baseline, cells, *at, "baseline"),
            )
            if comparison.subject == comparison.baseline:
                raise Problem("the subject and the baseline are the same", *at)
            comparisons.append(comparison)
        return comparisons

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for part in ("candidates", "workloads"):
            names = [item.name for item in getattr(self, part)]
            for name, times in Counter(names).items():
                if times > 1:
                    raise Problem(f'two {part} are named "{name}"', part, names.index(name, names.index(name) + 1))
        each = sum(len(workload.swept_points) * (workload.repeats or self.repeats) for workload in self.workloads)
        if each * len(self.candidates) * self.clusters > MAX_TRIALS:
            raise Problem(f"the study has more than the limit of {MAX_TRIALS:,} trials", "workloads")
        for index, workload in enumerate(self.workloads):
            self._check_workload(workload, "workloads", index)
        for index, candidate in enumerate(self.candidates):
            if not any(self.points(candidate)):
                raise Problem(f'no workload runs on candidate "{candidate.name}"', "candidates", index)
            currencies = sorted({item.currency for item in in_one_currency(candidate.price, self.exchange_rates)})
            if len(currencies) > 1:
                message = f"the price mixes {' and '.join(currencies)}: give exchange_rates, in dollars for one unit"
                raise Problem(message, "candidates", index, "price")
            self._check_load_hosts(candidate)
        if self.load_generators.provider and all(candidate.is_built for candidate in self.candidates):
            message = "this provider is only for existing clusters. Otherwise the cluster's own supplies the load hosts"
            raise Problem(message, "load_generators", "provider")
        names = [workload.name for workload in self.workloads]
        if self.target and self.target.workload not in (None, *names):
            hint = suggest(self.target.workload or "", names)
            raise Problem(f'no workload is named "{self.target.workload}". {hint}', "target", "workload")
        self.declared_comparisons()
        return self

    def _check_load_hosts(self, candidate: Candidate) -> None:
        load, provider = self.load_generators, self.load_provider(candidate)
        if isinstance(provider, Aws) and not (load.instance_type or load.colocated):
            raise Problem("on AWS, load_generators needs an instance_type, or colocated: true", "load_generators")
        if not candidate.is_built and (load.colocated or (isinstance(provider, Ssh) and not provider.load)):
            raise Problem("an existing cluster needs load hosts of their own", "load_generators")

    def _check_workload(self, workload: Workload, *at: str | int) -> None:
        names = [candidate.name for candidate in self.candidates]
        for name in workload.candidates:
            if name not in names:
                raise Problem(f'no candidate is named "{name}". {suggest(name, names)}', *at, "candidates")
        candidates = [self.candidate(name) for name in workload.candidates or names]
        volumes = {volume.name for candidate in candidates for volume in candidate.volumes}
        smallest = min(candidates, key=lambda candidate: (not candidate.is_built, candidate.brokers))
        for load in (point.load for point in workload.swept_points):
            if load.volume and load.volume not in volumes:
                raise Problem(f'no volume is named "{load.volume}". {suggest(load.volume, volumes)}', *at, "volume")
            if smallest.is_built and (load.topic.replicas or 1) > smallest.brokers:
                message = (
                    f'{load.topic.replicas} replicas need as many brokers; "{smallest.name}" has {smallest.brokers}'
                )
                raise Problem(message, *at, "topic", "replicas")
        try:
            (workload.warmup or self.warmup).shorten(workload.swept_points[0])
        except Problem as problem:
            raise Problem(f"in the warm-up, {problem}", *(at if workload.warmup else ()), "warmup") from None


def resolve_side(side: Side, cells: list[dict[str, str]], *at: str | int) -> Side:
    """A side as typed, in the spelling of `cells`. One that selects nothing is a mistake."""
    names = {name for cell in cells for name in cell}
    resolved = {}
    for typed_name, typed in side.items():
        name = typed_name.removeprefix("settings.").removeprefix("labels.").removeprefix("sysctls.")
        if name not in names:
            with suppress(ValueError):
                name = short_name(path_of(name))
        if name not in names:
            raise Problem(f'nothing sets "{typed_name}". {suggest(name, sorted(names))}', *at, typed_name)
        values = list(dict.fromkeys(cell[name] for cell in cells if name in cell))
        matches = [v for v in values if v == typed] or [
            value for value in values if same_value(typed, value) or (name == "kafka" and value == f"{typed}.0")
        ]
        if not matches:
            raise Problem(f'no {name} is "{typed}". {suggest(typed, values)}', *at, typed_name)
        resolved[name] = matches[0]
    if not any(selects(resolved, cell) for cell in cells):
        raise Problem("nothing has all of these values together", *at)
    return resolved
