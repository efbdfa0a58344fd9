"""Selects the run and the cluster that a notebook works on."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path
from typing import Any

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError, KafkabenchError, suggest
from kafkabench.places import in_workspace
from kafkabench.planning import estimate, order
from kafkabench.planning.confirmation import study_to_run
from kafkabench.running import confirming, racing, runs
from kafkabench.store.chosen import chosen
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.pinned_messages import has_same_messages
from kafkabench.study.schema import Study


def _clusters(run: Path) -> list[ClusterFolder]:
    return RunFolder(run).clusters() if (run / "run.json").exists() else []


def _still_up(run: Path, clusters: list[ClusterFolder]) -> list[ClusterFolder]:
    up = (cluster for cluster in clusters if cluster.record.state != "removed")
    return [cluster for cluster in up if Deployment(RunFolder(run), cluster).is_ours]


def existing_cluster(run: Path, name: str) -> Deployment:
    """Return the newest cluster that matches `name` (any if empty), preferring one that is up."""
    known = _clusters(run)
    if not known:
        raise KafkabenchError(f"{run} has no cluster yet. Run 01_provision first.")
    matching = [cluster for cluster in known if name in ("", cluster.id, cluster.record.candidate)]
    if not matching:
        hint = suggest(name, [cluster.id for cluster in known])
        raise InputError(f'{run} has no cluster "{name}". {hint}')
    return Deployment(RunFolder(run), (_still_up(run, matching) or matching)[-1])


def _next_slot(run: RunFolder, study: Study, candidates: list[str]) -> order.Slot:
    heat = {} if order.unfinished_slots(run, study) else racing.next_heat(run, study)
    if heat and racing.is_affordable(run, study, heat):
        racing.add_heat(run, study, heat)
    confirming.add_rounds(run, study)
    for slot in order.unfinished_slots(run, study):
        if slot.candidate in candidates:
            return slot
    # With the plan complete, the candidate with the fewest clusters gets one more.
    records = [cluster.record for cluster in run.clusters()]
    rounds = {
        name: max(
            [study.most_clusters, *(each.round for each in records if each.candidate == name)]
        )
        for name in candidates
    }
    fewest = min(candidates, key=rounds.__getitem__)
    return order.Slot(fewest, rounds[fewest] + 1)


def run_for(study_file: Path, overrides: Mapping[str, Any]) -> Path:
    """Return the run folder that the notebooks last used for this study, or else a new path.

    If the current run still has a cluster up, return that run, whatever its study.
    """
    study, _ = runs.without_missing_volumes(study_to_run(study_file, overrides))

    def is_free(path: Path) -> bool:
        return not path.exists() or (path.is_dir() and not any(path.iterdir()))

    def is_of_study(path: Path) -> bool:
        if not (path / "run.json").exists():
            return False
        run = RunFolder(path)
        same_study = run.record.study is not None and run.study().is_same_as(study)
        return same_study and has_same_messages(run.record)

    current = in_workspace(chosen().run)
    if _still_up(current, _clusters(current)):
        return current
    for path in filter(is_of_study, [current, *map(in_workspace, chosen().earlier)]):
        return path
    name = runs.folder_name(study)
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    paths = chain([current], (in_workspace("data/runs") / name for name in names))
    return next(path for path in paths if is_free(path) or is_of_study(path))


def has_cluster(run: Path, cluster_id: str) -> bool:
    return any(cluster.id == cluster_id for cluster in _clusters(run))


def require_none_left_behind(path: Path) -> None:
    """Raise if switching to this run would leave a cluster up that 06_teardown then misses."""
    current = in_workspace(chosen().run)
    if current.resolve() == path.resolve():
        return
    for cluster in _still_up(current, _clusters(current)):
        if cluster.ledger() and not RunFolder(current).has_runner():
            raise InputError(
                f"Cluster {cluster.id} of {chosen().run} is still up. Run 06_teardown for it "
                f"first, since that notebook would switch to {path.name} and leave the cluster up."
            )


def cluster_to_provision(
    study_file: Path, path: Path, name: str, overrides: Mapping[str, Any]
) -> Deployment:
    """Return the cluster with this id, else one that is up, else the next that the study needs."""
    if has_cluster(path, name):
        return existing_cluster(path, name)
    study, _ = runs.without_missing_volumes(study_to_run(study_file, overrides))
    candidates = [each.name for each in ([study.candidate(name)] if name else study.candidates)]
    if not (path / "run.json").exists():
        billed = estimate.bills(study)
        estimate.require_affordable(study, estimate.estimate(study, billed))
        runs.create_run(path, study, study_file, overrides, billed)
    run, still_up = RunFolder(path), _still_up(path, _clusters(path))
    if not study.is_same_as(run.study()):
        advice = "Leave run as None, or give it a new folder."
        if still_up:
            advice = "Its cluster is still up: run 06_teardown for it first."
        raise InputError(f"{path} was started from a different study. {advice}")
    for cluster in reversed(still_up):
        if cluster.record.candidate in candidates:
            return Deployment(run, cluster)
    return Deployment(run, runs.add_cluster(run, _next_slot(run, run.study(), candidates)))
