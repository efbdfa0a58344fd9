"""A study expanded: its clusters and trials, their order, and what a run has still to do."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kafkabench.load.trials import PlannedTrial
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import ClusterRecord, Trial
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study
from kafkabench.study.workloads import PHASES, Point, Workload


@dataclass(frozen=True)
class Slot:
    """One of a candidate's `clusters`. If a deployment is cut short, another finishes the same slot."""

    candidate: str
    round: int


def slots(study: Study, seed: int) -> list[Slot]:
    """Every candidate once in each round, so that drift over the hours falls on all alike."""
    ordered = []
    for number in range(1, study.clusters + 1):
        block = [Slot(candidate.name, number) for candidate in study.candidates]
        if study.order == "shuffled":
            random.Random(f"{seed} {number}").shuffle(block)
        ordered += block
    return ordered


def measured_trials(study: Study, candidate: Candidate, seed: int, round_number: int) -> list[PlannedTrial]:
    """Phase by phase. Shuffled, each block has every point once; listed, each workload has its own blocks in turn."""
    listed = [
        PlannedTrial(point, "measure", block)
        for workload, points in study.points(candidate)
        for block in range(1, (workload.repeats or study.repeats) + 1)
        for point in points
    ]
    if study.order == "shuffled":
        random.Random(f"{seed} {candidate.name} {round_number}").shuffle(listed)
        listed.sort(key=lambda trial: trial.block or 0)
    return sorted(listed, key=lambda trial: PHASES.index(trial.point.phase))


def _code_path(settings: dict[str, str]) -> tuple[str | None, ...]:
    return settings.get("driver"), settings.get("compression.type")


def warmups(study: Study, workload: Workload, points: Sequence[Point], done: Sequence[Trial]) -> list[PlannedTrial]:
    """Those that these points of a workload need, less those that are done."""
    warmup = workload.warmup or study.warmup
    ended = [
        _code_path(t.settings)
        for t in done
        if (t.purpose, t.workload, t.interrupted) == ("warmup", workload.name, False)
    ]
    # Each driver and codec is other code for a JVM to compile. A stock tool starts cold whatever came before.
    firsts: dict[tuple[str | None, ...], Point] = {}
    for point in [point for point in points if point.load.driver != "stock"] or points:
        firsts.setdefault(_code_path(point.load.settings()), point)
    return [
        PlannedTrial(warmup.shorten(point), "warmup")
        for path, point in firsts.items()
        for _ in range(warmup.trials - ended.count(path))
    ]


def with_warmups(study: Study, candidate: Candidate, todo: list[PlannedTrial], done: list[Trial]) -> list[PlannedTrial]:
    """Put before each phase the warm-up trials that its workloads have not yet had on this deployment."""
    first = [
        trial
        for workload, points in study.points(candidate)
        if any(planned.point.workload == workload.name for planned in todo)
        for trial in warmups(study, workload, points, done)
    ]
    return sorted(first + todo, key=lambda planned: PHASES.index(planned.point.phase))


def slot_of(cluster: ClusterRecord) -> Slot:
    return Slot(cluster.candidate, cluster.round)


def deployments(run: RunFolder, slot: Slot) -> list[ClusterFolder]:
    return [folder for folder in run.clusters() if slot_of(folder.record) == slot]


def remaining(run: RunFolder, study: Study, on: ClusterFolder) -> list[PlannedTrial]:
    """What a deployment's slot still needs, in order."""
    slot = slot_of(on.record)
    done = [trial for folder in deployments(run, slot) for trial in folder.trials()]
    return _still_to_do(run, study, slot, done, on.trials())


def unfinished_slots(run: RunFolder, study: Study) -> dict[Slot, list[PlannedTrial]]:
    """In order, each with what a new deployment of it would measure."""
    done = defaultdict[Slot, list[Trial]](list)
    for folder in run.clusters():
        done[slot_of(folder.record)] += folder.trials()
    todo = {slot: _still_to_do(run, study, slot, done[slot], []) for slot in slots(study, run.record.seed or 0)}
    return {slot: trials for slot, trials in todo.items() if trials}


def _still_to_do(run: RunFolder, study: Study, slot: Slot, done: list[Trial], here: list[Trial]) -> list[PlannedTrial]:
    candidate, filled = study.candidate(slot.candidate), {(t.point_key, t.block) for t in done if t.fills_plan}
    planned = measured_trials(study, candidate, run.record.seed or 0, slot.round)
    return with_warmups(study, candidate, [t for t in planned if (t.point.key, t.block) not in filled], here)
