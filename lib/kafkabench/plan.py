"""A study expanded: its clusters and trials, their order, and what a run has still to do."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from kafkabench.load.trials import PlannedTrial
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import Trial, now
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study
from kafkabench.study.workloads import PHASES, Point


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
    """Phase by phase; within one, every point once in each block."""
    ordered = []
    for phase in PHASES:
        repeats = [
            (point, workload.repeats or study.repeats)
            for workload, points in study.points(candidate)
            for point in points
            if point.phase == phase
        ]
        for number in range(1, max((times for _, times in repeats), default=0) + 1):
            block = [PlannedTrial(point, "measure", number) for point, times in repeats if number <= times]
            if study.order == "shuffled":
                random.Random(f"{seed} {candidate.name} {round_number} {phase} {number}").shuffle(block)
            ordered += block
    return ordered


def _code_path(settings: dict[str, str]) -> tuple[str | None, ...]:
    return settings.get("driver"), settings.get("compression.type")


def with_warmups(study: Study, candidate: Candidate, todo: list[PlannedTrial], done: list[Trial]) -> list[PlannedTrial]:
    """Put before each phase the warm-up trials that its workloads have not yet had on this deployment."""
    warmups = []
    for workload, points in study.points(candidate):
        if any(planned.point.workload == workload.name for planned in todo):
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
            for path, point in firsts.items():
                warmups += [PlannedTrial(warmup.shorten(point), "warmup")] * (warmup.trials - ended.count(path))
    return sorted(warmups + todo, key=lambda planned: PHASES.index(planned.point.phase))


def deployments(run: RunFolder, slot: Slot) -> list[ClusterFolder]:
    return [folder for folder in run.clusters() if Slot(folder.record.candidate, folder.record.round) == slot]


def _ended(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.block and trial.purpose == "measure" and not trial.interrupted]


def remaining(run: RunFolder, study: Study, slot: Slot, on: ClusterFolder | None = None) -> list[PlannedTrial]:
    """What a slot still needs, in order, on the deployment given or on a new one. A failed trial is not repeated."""
    candidate = study.candidate(slot.candidate)
    done = {(t.point_key, t.block) for folder in deployments(run, slot) for t in _ended(folder.trials())}
    planned = measured_trials(study, candidate, run.record.seed or 0, slot.round)
    todo = [trial for trial in planned if (trial.point.key, trial.block) not in done]
    return with_warmups(study, candidate, todo, on.trials() if on else [])


@dataclass(frozen=True)
class Tally:
    planned: int
    ok: int
    suspect: int
    failed: int

    @property
    def left(self) -> int:
        return max(self.planned - self.ok - self.suspect - self.failed, 0)


def tally(run: RunFolder) -> Tally:
    """The planned trials of a run, by how they ended."""
    ended = [trial.status for folder in run.clusters() for trial in _ended(folder.trials())]
    return Tally(run.record.planned_trials or 0, ended.count("ok"), ended.count("suspect"), ended.count("failed"))


def cluster_table(run: RunFolder) -> pd.DataFrame:
    rows = []
    for folder in run.clusters():
        record, trials = folder.record, folder.trials()
        expiry = record.expires_at if record.state != "removed" else None
        state = "expired" if expiry and expiry < now() else record.state
        ends = f"{expiry:%Y-%m-%d %H:%M:%S} UTC" if expiry else ""
        problem = " ".join((record.error or "").split())[:200]
        rows.append((record.label or record.id, record.candidate, record.round, state, len(trials), ends, problem))
    return pd.DataFrame(rows, columns=["cluster", "candidate", "round", "state", "trials", "expiry", "error"])
