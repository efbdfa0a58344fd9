"""Orders a study's clusters and trials, and works out which of them a run still needs."""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.load.warmup_state import CodePath, code_path
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import ClusterRecord, Heat, RunRecord, Trial
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study
from kafkabench.study.workloads import PHASES, Point, Workload


@dataclass(frozen=True)
class Slot:
    """One planned cluster of a candidate. If its deployment is interrupted, another finishes it."""

    candidate: str
    round: int


def slots(study: Study, seed: int, heats: Mapping[int, Heat] = {}) -> list[Slot]:
    """Return the study's planned clusters in order, including those of added rounds.

    Every candidate appears once in each round, so that drift over time affects all equally.
    """
    everyone = [candidate.name for candidate in study.candidates]
    rounds = dict.fromkeys(range(1, study.first_clusters + 1), everyone)
    ordered = []
    for number, names in (rounds | {n: list(heat) for n, heat in heats.items()}).items():
        block = [Slot(name, number) for name in names]
        if study.order == "shuffled":
            random.Random(f"{seed} {number}").shuffle(block)
        ordered += block
    return ordered


def measured_trials(
    study: Study,
    candidate: Candidate,
    seed: int,
    round_number: int,
    keys: Collection[str] | None = None,
) -> list[PlannedTrial]:
    """Return the measured trials of one cluster, phase by phase. `keys` selects its points.

    In shuffled order, each block has every point once. In listed order, workloads run in turn.
    """
    listed = [
        PlannedTrial(point, "measure", block)
        for workload, points in study.points(candidate)
        for block in range(1, (workload.repeats or study.repeats) + 1)
        for point in points
    ]
    if study.order == "shuffled":
        random.Random(f"{seed} {candidate.name} {round_number}").shuffle(listed)
        listed.sort(key=lambda trial: trial.block or 0)
    wanted = {point.key for point in study.usual_points(candidate)} if keys is None else set(keys)
    listed = [trial for trial in listed if trial.point.key in wanted]
    return sorted(listed, key=lambda trial: PHASES.index(trial.point.phase))


def warmups(
    study: Study, workload: Workload, points: Sequence[Point], done: Sequence[Trial]
) -> list[PlannedTrial]:
    """Return the warm-up trials that these points of a workload still need."""
    warmup = workload.warmup or study.warmup
    ended = [
        code_path(t.settings)
        for t in done
        if (t.purpose, t.workload) == ("warmup", workload.name) and not (t.interrupted or t.follows)
    ]
    firsts: dict[CodePath, Point] = {}
    # A JVM that is restarted for each trial is always cold, so its warm-up helps only the brokers.
    for point in [point for point in points if point.load.traits.stays_warm] or points:
        firsts.setdefault(code_path(point.load.settings()), point)
    return [
        PlannedTrial(warmup.shorten(point), "warmup")
        for path, point in firsts.items()
        for _ in range(warmup.trials - ended.count(path))
    ]


def with_warmups(
    study: Study, candidate: Candidate, todo: list[PlannedTrial], done: list[Trial]
) -> list[PlannedTrial]:
    """Return the trials, with the warm-up that this deployment needs before each phase."""
    wanted = {planned.point.key for planned in todo}
    first = [
        trial
        for workload, points in study.points(candidate)
        for trial in warmups(study, workload, [p for p in points if p.key in wanted], done)
    ]
    return sorted(first + todo, key=lambda planned: PHASES.index(planned.point.phase))


def slot_of(cluster: ClusterRecord) -> Slot:
    return Slot(cluster.candidate, cluster.round)


def deployments(run: RunFolder, slot: Slot) -> list[ClusterFolder]:
    return [folder for folder in run.clusters() if slot_of(folder.record) == slot]


def remaining(run: RunFolder, study: Study, on: ClusterFolder) -> list[PlannedTrial]:
    """Return the trials that a deployment's slot still needs, in order."""
    slot = slot_of(on.record)
    done = [trial for folder in deployments(run, slot) for trial in folder.trials()]
    return _still_to_do(run, study, slot, done, on.trials())


def unfinished_slots(run: RunFolder, study: Study) -> dict[Slot, list[PlannedTrial]]:
    """Return the unfinished slots in order, each with the trials for a new deployment."""
    done = defaultdict[Slot, list[Trial]](list)
    for folder in run.clusters():
        done[slot_of(folder.record)] += folder.trials()
    todo = {
        slot: _still_to_do(run, study, slot, done[slot], [])
        for slot in slots(study, run.record.seed or 0, run.record.heats)
    }
    return {slot: trials for slot, trials in todo.items() if trials}


def planned_trials(run: RunRecord, study: Study, slot: Slot) -> list[PlannedTrial]:
    """Return the measured trials of a slot, or none if its candidate has left the race."""
    keys = run.heats.get(slot.round, {}).get(slot.candidate)
    if study.race and slot.round > study.first_clusters:
        keys = keys or []
    return measured_trials(study, study.candidate(slot.candidate), run.seed or 0, slot.round, keys)


def add_to_plan(run: RunFolder, study: Study, rounds: Mapping[int, Heat]) -> None:
    """Add these candidates to later rounds of the run's plan, which `resume` follows."""
    heats = run.record.heats | {n: run.record.heats.get(n, {}) | heat for n, heat in rounds.items()}
    planned = run.record.model_copy(update={"heats": heats})
    added = (Slot(name, number) for number, heat in rounds.items() for name in heat)
    more = sum(len(planned_trials(planned, study, slot)) for slot in added)
    run.update(heats=heats, planned_trials=(planned.planned_trials or 0) + more)


def include_in_plan(run: RunFolder, study: Study, slot: Slot) -> None:
    """Add a manually provisioned cluster to the run's plan, unless it is already there."""
    if slot.round > study.first_clusters:
        run.reload()  # another kernel may have added it
        if slot.candidate not in run.record.heats.get(slot.round, {}):
            keys = [point.key for point in study.usual_points(study.candidate(slot.candidate))]
            add_to_plan(run, study, {slot.round: {slot.candidate: keys}})


def position(study: Study, slot: Slot) -> str:
    """Return a cluster's place among its candidate's, as in `cluster 2 of 3`."""
    most = max(study.most_clusters, slot.round)
    if study.confirmation:  # each further set of changes gets as many clusters as the first
        most = math.ceil(slot.round / study.most_clusters) * study.most_clusters
    return f"cluster {slot.round} of {'at most ' if study.race else ''}{most}"


def _still_to_do(
    run: RunFolder, study: Study, slot: Slot, done: list[Trial], here: list[Trial]
) -> list[PlannedTrial]:
    filled = {(trial.point_key, trial.block) for trial in done if trial.fills_plan}
    planned = planned_trials(run.record, study, slot)
    todo = [trial for trial in planned if (trial.point.key, trial.block) not in filled]
    return with_warmups(study, study.candidate(slot.candidate), todo, here)
