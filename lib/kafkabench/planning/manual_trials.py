"""Plans the trials that a user adds to a running cluster by overriding the study's settings."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from pydantic import ValidationError

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning import order
from kafkabench.store.records import Repeat, Trial
from kafkabench.study.model import Problem, fingerprint
from kafkabench.study.rejections import check_load
from kafkabench.study.secrets import from_environment, literal_secrets, refusal, variables_in
from kafkabench.study.spellings import require_distinct_points
from kafkabench.study.workloads import Point, check_has_consumers

Overrides = Mapping[str, Any]
MOST_TIMES = 1000


def _distinct(points: Sequence[Point]) -> list[Point]:
    return list({point.key: point for point in points}.values())


def _changed(cluster: Deployment, phase: str, overrides: Overrides) -> list[Point]:
    points = [
        point for point in cluster.study.all_points(cluster.candidate) if point.phase == phase
    ]
    if not points:
        raise InputError(f"The study has no {phase} workload to change.")
    for secret in literal_secrets({"sweep": dict(overrides)}):
        raise InputError(f"overrides: {refusal(secret)}")
    for name in variables_in(dict(overrides)):
        from_environment(name)
    try:
        changed = _distinct([point.changed(overrides) for point in points])
        for point in points:
            check_has_consumers(point.load, overrides)
        for point in changed:
            check_load(point.load, cluster.candidate)
        return changed
    except ValidationError as error:
        message = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"overrides: {message}") from None
    except ValueError as error:
        raise InputError(f"overrides: {error}") from None


def checked_overrides(overrides: object, example: str = '{"acks": 1}') -> Overrides:
    """Return `overrides` as a mapping, or raise if it is neither a mapping nor empty."""
    if not isinstance(overrides or {}, Mapping):
        raise InputError(f"overrides must map names to values, as in {example}.")
    return overrides if isinstance(overrides, Mapping) else {}


def explore_trials(cluster: Deployment, phase: str, overrides: Overrides) -> list[PlannedTrial]:
    """Return one `explore` trial for each of a phase's points, with the overrides applied."""
    return [PlannedTrial(point, "explore") for point in _changed(cluster, phase, overrides)]


def _trials_of(cluster: Deployment, plan: Repeat) -> list[PlannedTrial]:
    """Return the warm-up trials of the choices, then their measured trials in shuffled blocks."""
    changed = [point for choice in plan.choices for point in _changed(cluster, plan.phase, choice)]
    # Label every choice with all settings that any choice changes, so that they can be compared.
    swept = tuple(dict.fromkeys(name for point in changed for name in point.swept))
    points = _distinct([replace(point, swept=swept) for point in changed])

    todo = []
    for workload in cluster.study.workloads:
        its_points = [point for point in points if point.workload == workload.name]
        todo += order.warmups(cluster.study, workload, its_points, [])
    shuffler = random.Random(plan.id)
    for _ in range(plan.times):
        todo += [PlannedTrial(point, "measure") for point in shuffler.sample(points, len(points))]
    return [
        replace(trial, repeat=plan.model_copy(update={"place": place}))
        for place, trial in enumerate(todo)
    ]


def _is_done(planned: PlannedTrial, trials: Sequence[Trial]) -> bool:
    if planned.block:
        place = planned.point.key, planned.block
        return any(t.fills_plan and (t.point_key, t.block) == place for t in trials)
    ended = (t for t in trials if t.purpose == planned.purpose and not t.interrupted)
    return bool(planned.repeat) and any(trial.repeat == planned.repeat for trial in ended)


def unfinished_repeat(cluster: Deployment, phase: str) -> list[PlannedTrial]:
    """Return the remaining trials of the latest repeat that was started in this phase."""
    trials = cluster.folder.trials()
    plans = [trial.repeat for trial in trials if trial.repeat and trial.repeat.phase == phase]
    todo = _trials_of(cluster, plans[-1]) if plans else []
    return [planned for planned in todo if not _is_done(planned, trials)]


def repeat_trials(
    cluster: Deployment, phase: str, choices: Sequence[Overrides], times: int
) -> list[PlannedTrial]:
    """Return the trials that compare these choices, resuming an identical unfinished repeat."""
    if not isinstance(choices, list | tuple) or not all(isinstance(c, Mapping) for c in choices):
        example = '[{"acks": 1}, {"acks": "all"}]'
        raise InputError(f"repeat takes a list of overrides, such as {example}.")
    if not isinstance(times, Integral) or not 0 <= times <= MOST_TIMES:
        raise InputError(f"times must be a whole number up to {MOST_TIMES:,}, as in times=3.")
    plain = json.loads(json.dumps(list(map(dict, choices)), default=str))
    left = unfinished_repeat(cluster, phase)
    begun = left[0].repeat if left else None
    if begun and (begun.choices, begun.times) == (plain, times):
        return left
    seed = fingerprint([cluster.run.record.seed, cluster.id, len(cluster.folder.trials())])
    todo = _trials_of(cluster, Repeat(id=seed, phase=phase, choices=plain, times=int(times)))
    points = (trial.point for trial in todo if trial.purpose == "measure")
    try:
        require_distinct_points(points, cluster.study.load_generators.kafka)
    except Problem as problem:
        raise InputError(f"repeat: {problem}.") from None
    return todo


def unless_done(cluster: Deployment, planned: PlannedTrial) -> PlannedTrial:
    """Return the trial, or an `explore` trial instead if this planned trial has already run."""
    is_planned = planned.block or planned.repeat
    if is_planned and _is_done(planned, cluster.folder.trials()):
        return PlannedTrial(planned.point, "explore")
    return planned
