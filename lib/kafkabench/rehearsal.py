"""A study shrunk to run on this machine in minutes, so that its mistakes show before they are paid for."""

from typing import Any

from kafkabench.study.candidates import Candidate
from kafkabench.study.comparisons import Comparison, selects
from kafkabench.study.model import Problem
from kafkabench.study.providers import Existing
from kafkabench.study.schema import Study
from kafkabench.study.values import MIB, seconds_text
from kafkabench.study.workloads import Load, Workload, path_of, short_name

MOST_CANDIDATES = 2
MOST_CLIENTS = 2
MOST_PARTITIONS = 6
MOST_VALUES = 2  # of each sweep
TRIAL_BYTES = 4 * MIB
TRIAL_S = 3


def _chosen(study: Study) -> list[Candidate]:
    """The sides of the first comparison, so that the report has one, and otherwise the first in the list."""
    sides = [side for item in study.declared_comparisons() for side in (item.subject, item.baseline) if side]
    picked = [
        next((c for c in study.candidates if selects(side, c.factors() | {"candidate": c.name})), None)
        for side in sides
    ]
    names = list(dict.fromkeys(c.name for c in [*filter(None, picked), *study.candidates]))[:MOST_CANDIDATES]
    return [candidate for candidate in study.candidates if candidate.name in names]


def _candidate(candidate: Candidate, brokers: int) -> dict[str, Any]:
    """Its software and settings stay. Its machines, disks, JDK and price are this machine's."""
    kept = candidate.model_dump(
        mode="json", include={"name", "kafka", "metadata", "jvm_options", "settings", "sysctls", "labels", "tls"}
    )
    volumes = [
        {
            "name": volume.name,
            "kind": "tmpfs" if volume.kind == "tmpfs" and index else "folder",
            "size": 512 * MIB,
            "optional": index > 0,
        }
        for index, volume in enumerate(candidate.volumes)
    ]
    if isinstance(candidate.provider, Existing):  # managed clusters are reached over TLS
        kept["tls"] = bool(candidate.provider.properties)
    controllers = {
        "count": 1,
        "separate": candidate.controllers.separate,
        "heap": 256 * MIB,
        "settings": candidate.controllers.settings,
    }
    # What comparisons select by stays as a label, so that they still find their sides.
    kept["labels"] |= {
        name: value for name, value in candidate.factors().items() if name in ("instance_type", "jdk", "brokers")
    }
    return kept | {"brokers": brokers, "heap": 384 * MIB, "controllers": controllers, "volumes": volumes}


def _small(name: str, value: Any, rank: int, load: Load, brokers: int) -> Any:
    """`rank` keeps the values of a sweep apart."""
    size = load.producers.mean_bytes
    limits = {"producers": MOST_CLIENTS, "consumers": MOST_CLIENTS, "partitions": MOST_PARTITIONS, "replicas": brokers}
    limits |= {"records": max(int(TRIAL_BYTES / size), 10), "rate": MOST_CLIENTS * max(int(MIB / size), 5)}
    if name == "duration":
        return seconds_text((10 if load.driver == "stock" and not load.producers.rate else TRIAL_S) + rank)
    if name in ("records", "rate"):
        return limits[name] * (rank + 1)
    return min(int(value), limits[name]) if name in limits and value != "brokers" else value


def _workload(workload: Workload, named: list[dict[str, str]], candidates: list[str], brokers: int) -> dict[str, Any]:
    first = workload.swept_points[0].load
    swept = {short_name(path_of(key)) for key in workload.sweep}
    sized = ("producers", "consumers", "partitions", "replicas", "records", "rate", "duration")
    settings = first.settings()
    small = first.changed({name: _small(name, settings[name], 0, first, brokers) for name in sized if name in settings})
    tree = small.model_dump(mode="json")
    if search := first.search:
        start = _small("rate", 0, 0, first, brokers) if search.find == "rate" else 1
        bounds = {"start": start, "most": 2 * start, "hold": f"{TRIAL_S}s", "time_limit": "25s", "precision_pct": 50}
        tree["search"] |= bounds
    sweep = {}
    for name in sorted(swept):
        values = list(
            dict.fromkeys(
                point.load.settings()[name] for point in workload.swept_points if name in point.load.settings()
            )
        )
        compared = [side[name] for side in named if side.get(name) in values]
        values = [value for value in values if value in list(dict.fromkeys(compared + values))[:MOST_VALUES]]
        sweep[name] = list(
            dict.fromkeys(_small(name, value, rank, first, brokers) for rank, value in enumerate(values))
        )
    # A workload whose candidates were all left out may hold a mistake too, so the first candidate stands in.
    limited = (
        [name for name in workload.candidates if name in candidates] or candidates[:1] if workload.candidates else []
    )
    return tree | {"name": workload.name, "phase": workload.phase, "sweep": sweep, "candidates": limited}


def shrunk(study: Study) -> Study:
    candidates, declared = _chosen(study), study.declared_comparisons()
    names = [candidate.name for candidate in candidates]
    brokers = min(2, *(candidate.brokers if candidate.is_built else 1 for candidate in candidates))
    sides = [side for item in declared for side in (item.subject, item.baseline) if side]
    small = Study.model_validate(
        study.model_dump(mode="json", include={"title", "author_folder", "order", "seed", "margin_pct"})
        | {
            "name": f"{study.name} rehearsal",
            "clusters": 1,
            "warmup": {"trials": 0},
            "load_generators": {"kafka": study.load_generators.kafka, "heap": 384 * MIB},
            "candidates": [_candidate(candidate, brokers) for candidate in candidates],
            "workloads": [_workload(workload, sides, names, brokers) for workload in study.workloads],
        }
    )

    def applies(comparison: Comparison) -> bool:
        try:
            return bool(small.model_copy(update={"comparisons": [comparison]}).declared_comparisons())
        except Problem:  # it names something that was left out
            return False

    return small.model_copy(update={"comparisons": list(filter(applies, declared))})
