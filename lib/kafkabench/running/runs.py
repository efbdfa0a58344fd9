"""Creates a run folder from a study file, and adds clusters to it."""

import platform
import secrets
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kafkabench.errors import InputError
from kafkabench.hosts.provider import ProviderPrices
from kafkabench.hosts.registry import provider_for
from kafkabench.places import in_workspace
from kafkabench.planning.order import Slot, deployments, measured_trials
from kafkabench.report.paper.author import author_files
from kafkabench.store.files import write_whole
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.pinned_messages import pin_messages
from kafkabench.store.records import CandidateRecord, ClusterRecord, RunRecord, new_id
from kafkabench.study.candidates import spec_fingerprint
from kafkabench.study.document import MAX_BYTES, read_text
from kafkabench.study.schema import Study
from kafkabench.study.secrets import without_commented_secrets


def without_missing_volumes(study: Study) -> tuple[Study, list[str]]:
    """Return the study without its unavailable optional volumes, and those volumes' names."""
    candidates, dropped = [], []
    for candidate in study.candidates:
        provider = provider_for(study, candidate)
        missing = [
            v
            for v in candidate.volumes
            if v.optional and not v.path and not provider.offers(v.kind)
        ]
        candidates.append(
            candidate.model_copy(
                update={"volumes": [v for v in candidate.volumes if v not in missing]}
            )
        )
        dropped += [volume.name for volume in missing]
    return study.model_copy(update={"candidates": candidates}), list(dict.fromkeys(dropped))


def folder_name(study: Study) -> str:
    return "".join(char if char.isalnum() else "-" for char in study.name[:60])


def create_run(
    path: Path,
    study: Study,
    source: Path,
    overrides: Mapping[str, Any],
    billed: Mapping[str, ProviderPrices],
    *,
    rehearsal: bool = False,
) -> RunFolder:
    if study.author_folder and not Path(study.author_folder).is_dir():
        raise InputError(f"{source}: the author_folder {study.author_folder} does not exist.")
    folder = Path(study.author_folder or "")
    names = author_files(folder) if study.author_folder else []
    author = {name: (folder / name).read_bytes() for name in names}
    source, top = source.absolute(), in_workspace("")
    points = [point for candidate in study.candidates for point in study.all_points(candidate)]
    record = RunRecord(
        name=study.name,
        title=study.title,
        authors=study.authors,
        display_names=study.display_names,
        study=study.model_dump(mode="json"),
        study_file=str(source.relative_to(top)) if source.is_relative_to(top) else source.name,
        planned_trials=study.first_clusters
        * sum(len(measured_trials(study, item, 0, 1)) for item in study.candidates),
        points=list(dict.fromkeys((point.workload, point.label) for point in points)),
        overrides={key: str(value) for key, value in overrides.items()},
        seed=secrets.randbelow(10**6) if study.seed is None else study.seed,
        versions={"kafkabench": version("kafkabench"), "python": platform.python_version()},
        candidates=[
            CandidateRecord(
                name=candidate.name,
                fingerprint=spec_fingerprint(candidate, study.load_generators),
                factors=candidate.factors(),
                brokers=candidate.brokers if candidate.is_built else None,
                managed_type=None if candidate.is_built else candidate.instance_type,
                price=billed[candidate.name].cluster,
                load_price=billed[candidate.name].load,
            )
            for candidate in study.candidates
        ],
        comparisons=study.declared_comparisons(),
        margin_pct=study.margin_pct,
        target=study.target,
        race=study.race,
        rehearsal=rehearsal,
        exchange_rates=study.exchange_rates,
    )
    run = RunFolder.create(path, record)
    pin_messages(run, study.message_sources())
    write_whole(run.path / "study.yml", without_commented_secrets(read_text(source, MAX_BYTES)))
    for name, content in author.items():
        write_whole(run.path / "author" / name, content)
    return run


def add_cluster(run: RunFolder, slot: Slot) -> ClusterFolder:
    """Add a deployment to a run. Deployments of the same slot count as one replicate."""
    cluster_id = new_id("cluster")
    replicate = next((folder.record.replicate for folder in deployments(run, slot)), cluster_id)
    study = run.study()
    replicate = provider_for(study, study.candidate(slot.candidate)).replicate() or replicate
    return run.add_cluster(
        ClusterRecord(
            id=cluster_id, candidate=slot.candidate, round=slot.round, replicate=replicate
        )
    )
