"""Shrinks a study to run locally in minutes, so that mistakes in it are found at no cost."""

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence

from kafkabench.hosts.local import SHARED_MEMORY
from kafkabench.study.candidates import Candidate
from kafkabench.study.comparisons import Comparison, Side
from kafkabench.study.document import Tree
from kafkabench.study.keys import SETTING_OWNERS, path_of, short_name
from kafkabench.study.loads import Load, Search
from kafkabench.study.model import Problem, fingerprint
from kafkabench.study.schema import Study
from kafkabench.study.values import GIB, MIB, seconds_text
from kafkabench.study.workloads import Workload

LEAST_CANDIDATES = 2
MOST_VARIANTS = 4  # distinct combinations of software and settings
MOST_BROKERS = 2
MOST_CLIENTS = 2
MOST_PARTITIONS = 6
MOST_VALUES = 2  # per swept setting
MOST_POINTS = 8  # per workload; beyond this, further swept settings keep one value
TRIAL_BYTES = 4 * MIB
TRIAL_S = 3
TIERED_TRIAL_S = 10  # to close and upload a segment on a cluster that has had no warm-up
SYNCHRONOUS_PER_S = 10  # a rate that synchronous producers sustain on any machine
# The suffixes of settings whose value is a number of replicas.
_REPLICA_SETTINGS = ("replication.factor", "min.insync.replicas", "min.isr")


def _without_sizes(jvm_options: Sequence[str]) -> list[str]:
    return [
        option
        for option in jvm_options
        if not re.match(r"-Xm|-XX:(Max|Min|Initial)?(Heap|New|RAM)\w*=", option)
    ]


def _software(candidate: Candidate) -> Tree:
    """Return the candidate's fields that a stand-in keeps: not its hardware, JDK or price."""
    kept = candidate.model_dump(mode="json", include={"kafka", "metadata", "settings", "sysctls"})
    return kept | {
        "tiered_storage": bool(candidate.tiered_storage),  # always in a folder
        "tls": candidate.provider.uses_tls(candidate),
        "jvm_options": _without_sizes(candidate.jvm_options),
        "controllers": candidate.controllers.model_dump(include={"separate", "settings"}),
    }


def _runs(study: Study, candidate: Candidate, workload: Workload) -> bool:
    return any(its.name == workload.name for its, _ in study.points(candidate))


def _chosen(study: Study) -> list[Candidate]:
    """Return the first few candidates with distinct software, and any that a workload needs."""
    variants: dict[str, Candidate] = {}
    for candidate in study.candidates:
        variants.setdefault(fingerprint(_software(candidate)), candidate)
    chosen = list(variants.values())[:MOST_VARIANTS]
    for workload in study.workloads:
        if not any(_runs(study, candidate, workload) for candidate in chosen):
            chosen += [
                candidate for candidate in study.candidates if _runs(study, candidate, workload)
            ][:1]
    others = [candidate for candidate in study.candidates if candidate not in chosen]
    chosen += others[: max(LEAST_CANDIDATES - len(chosen), 0)]
    return sorted(chosen, key=study.candidates.index)


def _name(candidate: Candidate) -> str:
    """Return a stand-in's name, which marks every table and chart as a rehearsal."""
    return f"stand-in for {candidate.name[-180:]}"


def _fewer_replicas(
    settings: Mapping[str, str], brokers: int, real: Sequence[Candidate]
) -> dict[str, str]:
    """Return the settings, with replica counts reduced to the stand-in's broker count.

    A count that is too high for the real clusters too is kept, so that the rehearsal reports it.
    """
    most = min((candidate.brokers for candidate in real if candidate.is_built), default=math.inf)
    counts = {
        name: int(value)
        for name, value in settings.items()
        if name.endswith(_REPLICA_SETTINGS) and value.isdecimal()
    }
    return {
        **settings,
        **{name: str(brokers) for name, count in counts.items() if brokers < count <= most},
    }


def _stand_in(study: Study, candidate: Candidate, brokers: int) -> Tree:
    has_tmpfs = (
        os.access(SHARED_MEMORY, os.W_OK) and shutil.disk_usage(SHARED_MEMORY).free > 2 * GIB
    )
    volumes = [
        {
            "name": volume.name,
            "kind": "tmpfs" if volume.kind == "tmpfs" and has_tmpfs else "folder",
            "size": 512 * MIB,
        }
        for volume in candidate.volumes
    ]
    kept = _software(candidate)
    for part in (kept, kept["controllers"]):
        part["settings"] = _fewer_replicas(part["settings"], brokers, [candidate])
    kept["tiered_storage"] |= any(point.load.is_tiered for point in study.all_points(candidate))
    kept["controllers"] |= {"count": 1, "heap": 256 * MIB}
    return kept | {
        "name": _name(candidate),
        "brokers": brokers,
        "racks": brokers if candidate.rack_count > 1 else None,
        "heap": min(candidate.heap, GIB),
        "volumes": volumes,
    }


class _Shrinker:
    """Computes load limits that suit a workload's largest records, lowest rate and driver."""

    def __init__(self, loads: Sequence[Load], brokers: int) -> None:
        size = max(load.producers.mean_bytes for load in loads)
        paces = [SYNCHRONOUS_PER_S] if any(load.producers.synchronous for load in loads) else []
        self.rate = min([max(int(MIB / size), 1) * MOST_CLIENTS, *paces])
        paces += [load.producers.rate for load in loads if load.producers.rate]
        self.records = min([max(int(TRIAL_BYTES / size), 2), *(pace * TRIAL_S for pace in paces)])
        unthrottled = [load for load in loads if not load.producers.rate]
        self.seconds = max([TRIAL_S, *(load.traits.least_unthrottled_s for load in unthrottled)])
        self.is_tiered = any(load.topic.local_retention for load in loads)
        if self.is_tiered:
            self.seconds = max(self.seconds, TIERED_TRIAL_S)
        self.most = {"producers": MOST_CLIENTS, "consumers": MOST_CLIENTS}
        self.most |= {"partitions": MOST_PARTITIONS, "replicas": brokers}

    def small(self, name: str, value: str | None, rank: int = 0) -> str | None:
        """Return a load setting's reduced value. `rank` keeps a sweep's values distinct."""
        if value is None:
            return None
        if name == "duration":
            return seconds_text(self.seconds + rank)
        if name == "records":
            return str(min(int(value), self.records * (rank + 1)))
        if name == "rate":  # the stock driver divides it evenly among producers
            return str(
                math.ceil(min(int(value), self.rate * (rank + 1)) / MOST_CLIENTS) * MOST_CLIENTS
            )
        return (
            str(min(int(value), self.most[name]))
            if name in self.most and value.isdecimal()
            else value
        )


def _sweep(
    workload: Workload, loads: Sequence[Load], sides: Sequence[Side]
) -> dict[str, list[str | None]]:
    """Return a few values of each swept key, preferring those that a comparison names."""
    sweep: dict[str, list[str | None]] = {}
    settings = [load.settings() for load in loads]
    for key in workload.sweep:
        name = short_name(path_of(key))
        if name in ("events", "backlog", "rate_bytes"):
            continue
        values = list(dict.fromkeys(each.get(name) for each in settings))
        if name != "volume":  # a candidate may have only the last volume
            room = MOST_VALUES if math.prod(map(len, sweep.values())) < MOST_POINTS else 1
            compared = [side[name] for side in sides if name in side and side[name] in values]
            kept = list(dict.fromkeys([*compared, *values]))[:room]
            values = [value for value in values if value in kept]
        sweep[key] = values
    return sweep


def _search(search: Search, most_rate: int) -> Tree:
    """Return a search that is reduced to two steps."""
    start = min(search.first, most_rate) if search.find == "rate" else 1
    return {
        "find": search.find,
        "start": start,
        "most": 2 * start,
        "precision_pct": 50,
        "hold": seconds_text(TRIAL_S),
        "time_limit": "25s",
    }


def _small_load(load: Load, shrinker: _Shrinker, on: Sequence[Candidate]) -> Load:
    settings = load.settings()
    small = {name: shrinker.small(name, value) for name, value in settings.items()}
    changes = {name: value for name, value in small.items() if value != settings[name]}
    if shrinker.is_tiered and load.records:  # a few records would be sent before any upload
        changes |= {"records": None, "duration": seconds_text(shrinker.seconds)}
        changes["rate"] = changes.get("rate") or str(shrinker.rate)
    copies = _fewer_replicas(load.topic.settings, shrinker.most["replicas"], on)
    return load.changed(changes | {f"topic.settings.{name}": n for name, n in copies.items()})


def _workload(
    workload: Workload, on: Sequence[Candidate], sides: Sequence[Side], brokers: int
) -> Tree:
    volumes = {None, *(volume.name for candidate in on for volume in candidate.volumes)}
    loads = [p.load.undisturbed() for p in workload.swept_points if p.load.volume in volumes]
    first, shrinker = (
        loads[0],
        _Shrinker([its for load in loads for its in load.per_topic()], brokers),
    )

    def small_values(key: str, values: list[str | None]) -> list[str | None]:
        name = short_name(path_of(key))
        fewer = [value and _fewer_replicas({name: value}, brokers, on)[name] for value in values]
        return list(dict.fromkeys(shrinker.small(name, value, n) for n, value in enumerate(fewer)))

    tree = _small_load(first.model_copy(update={"topics": None}), shrinker, on).model_dump(
        mode="json"
    )
    if first.topics:
        tree["topics"] = [
            {"name": stream.name}
            | _small_load(load, shrinker, on).model_dump(mode="json", include=set(SETTING_OWNERS))
            for stream, load in zip(first.topics, first.per_topic(), strict=True)
        ]
    if first.search:
        tree["search"] = _search(first.search, shrinker.rate)
    sweep = _sweep(workload, loads, sides)
    return tree | {
        "name": workload.name,
        "phase": workload.phase,
        "sweep": {key: small_values(key, values) for key, values in sweep.items()},
        "candidates": list(map(_name, on)),
    }


def shrunk(study: Study) -> Study:
    """Return the reduced study that a rehearsal runs."""
    if study.confirmation:
        first = [each for each in study.workloads if each.name in study.confirmation.first]
        study = study.model_copy(update={"workloads": first})
    chosen, declared, load = _chosen(study), study.declared_comparisons(), study.load_generators
    brokers = min(
        [MOST_BROKERS, *(candidate.brokers for candidate in chosen if candidate.is_built)]
    )
    sides = [side for item in declared for side in item.sides]
    workloads = []
    for workload in study.workloads:
        on = [candidate for candidate in chosen if _runs(study, candidate, workload)]
        if on:
            workloads.append(_workload(workload, on, sides, brokers))
    small = Study.model_validate(
        study.model_dump(
            mode="json",
            include={"name", "title", "authors", "author_folder", "order", "seed", "margin_pct"},
        )
        | {
            "clusters": 1,
            "warmup": {"trials": 0},
            "load_generators": {
                "kafka": load.kafka,
                "jvm_options": _without_sizes(load.jvm_options),
            },
            "candidates": [_stand_in(study, candidate, brokers) for candidate in chosen],
            "workloads": workloads,
        }
    )

    def applies(comparison: Comparison) -> bool:
        try:
            return bool(
                small.model_copy(update={"comparisons": [comparison]}).declared_comparisons()
            )
        except Problem:  # the comparison names something that the rehearsal omits
            return False

    return small.model_copy(update={"comparisons": list(filter(applies, declared))})
