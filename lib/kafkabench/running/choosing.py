"""Which cluster of a run a notebook works on."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError, KafkabenchError, suggest
from kafkabench.places import in_workspace
from kafkabench.planning import estimate, order
from kafkabench.running import racing, runs
from kafkabench.store.chosen import chosen
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.pinned_messages import has_same_messages
from kafkabench.study.loading import load_study
from kafkabench.study.schema import Study


def _clusters(run: Path) -> list[ClusterFolder]:
    return RunFolder(run).clusters() if (run / "run.json").exists() else []


def _still_up(clusters: list[ClusterFolder]) -> list[ClusterFolder]:
    return [cluster for cluster in clusters if cluster.record.state != "removed"]


def existing_cluster(run: Path, name: str) -> Deployment:
    """The newest cluster with this id or candidate, or with any. One that is up comes first."""
    known = _clusters(run)
    if not known:
        raise KafkabenchError(f"{run} has no cluster yet. Run 01_provision first.")
    matching = [cluster for cluster in known if name in ("", cluster.id, cluster.record.candidate)]
    if not matching:
        hint = suggest(name, [cluster.id for cluster in known])
        raise InputError(f'{run} has no cluster "{name}". {hint}')
    return Deployment(RunFolder(run), (_still_up(matching) or matching)[-1])


def _next_slot(run: RunFolder, study: Study, candidates: list[str]) -> order.Slot:
    heat = {} if order.unfinished_slots(run, study) else racing.next_heat(run, study)
    if heat and racing.is_affordable(run, study, heat):
        racing.add_heat(run, study, heat)
    for slot in order.unfinished_slots(run, study):
        if slot.candidate in candidates:
            return slot
    # With the plan complete, a further cluster is for exploring, and has no planned trials.
    rounds = [study.most_clusters, *(cluster.record.round for cluster in run.clusters())]
    return order.Slot(candidates[0], max(rounds) + 1)


def run_for(study_file: Path, overrides: Mapping[str, Any]) -> Path:
    """The chosen run if it is of this study or still has a cluster up, and else one that fits."""
    study, _ = runs.without_missing_volumes(load_study(study_file, overrides))

    def fits(path: Path) -> bool:
        if not (path / "run.json").exists():
            return not path.exists() or not any(path.iterdir())
        run = RunFolder(path)
        same_study = run.record.study is not None and run.study().model_dump() == study.model_dump()
        return same_study and has_same_messages(run.record)

    current = in_workspace(chosen().run)
    if fits(current) or _still_up(_clusters(current)):
        return current
    name = runs.folder_name(study)
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(filter(fits, (in_workspace("data/runs") / name for name in names)))


def cluster_to_provision(
    study_file: Path, path: Path, name: str, overrides: Mapping[str, Any]
) -> Deployment:
    """The cluster with this id, one that is still up, or else the next that the study needs."""
    known = _clusters(path)
    if any(cluster.id == name for cluster in known):
        return existing_cluster(path, name)
    study, _ = runs.without_missing_volumes(load_study(study_file, overrides))
    candidates = [each.name for each in ([study.candidate(name)] if name else study.candidates)]
    if not (path / "run.json").exists():
        billed = estimate.bills(study)
        estimate.require_affordable(study, estimate.estimate(study, billed))
        runs.create_run(path, study, study_file, overrides, billed)
    run, still_up = RunFolder(path), _still_up(known)
    if study.model_dump() != run.study().model_dump():
        advice = "Leave run as None, or give it a new folder."
        if still_up:
            advice = "Its cluster is still up: run 06_teardown for it first."
        raise InputError(f"{path} was started from a different study. {advice}")
    for cluster in reversed(still_up):
        if cluster.record.candidate in candidates:
            return Deployment(run, cluster)
    return Deployment(run, runs.add_cluster(run, _next_slot(run, study, candidates)))
