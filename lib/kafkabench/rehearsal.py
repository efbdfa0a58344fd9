"""A study shrunk to run on this machine in minutes, so that its mistakes show before they are paid for."""

import os
import shutil
from collections.abc import Mapping, Sequence
from typing import Any

from kafkabench.hosts.local import SHARED_MEMORY
from kafkabench.study.candidates import Candidate
from kafkabench.study.comparisons import Comparison, Side
from kafkabench.study.keys import path_of, short_name
from kafkabench.study.loads import Load
from kafkabench.study.model import Problem, fingerprint
from kafkabench.study.providers import Existing
from kafkabench.study.schema import Study
from kafkabench.study.values import GIB, MIB, seconds_text
from kafkabench.study.workloads import Workload

LEAST_CANDIDATES = 2
MOST_VARIANTS = 4  # of software and settings
MOST_BROKERS = 2
MOST_CLIENTS = 2
MOST_PARTITIONS = 6
MOST_VALUES = 2  # of each sweep
TRIAL_BYTES = 4 * MIB
TRIAL_S = 3
STOCK_TRIAL_S = 10  # the least that the stock producer can be stopped after
_COPIES = ("replication.factor", "min.insync.replicas", "min.isr")  # the endings of settings that count brokers


def _software(candidate: Candidate) -> dict[str, Any]:
    """What a stand-in keeps. Its machines, disks, heap and JDK are this machine's, and it has no price."""
    kept = candidate.model_dump(mode="json", include={"kafka", "metadata", "settings", "sysctls", "tls"})
    if isinstance(candidate.provider, Existing):  # managed clusters are reached over TLS
        kept["tls"] = bool(candidate.provider.properties)
    return kept | {
        "jvm_options": [option for option in candidate.jvm_options if not option.startswith("-Xm")],
        "controllers": candidate.controllers.model_dump(include={"separate", "settings"}),
    }


def _runs(study: Study, candidate: Candidate, workload: Workload) -> bool:
    return any(its.name == workload.name for its, _ in study.points(candidate))


def _chosen(study: Study) -> list[Candidate]:
    """The first few that differ in what a stand-in keeps, and any more that it takes to run every workload."""
    variants: dict[str, Candidate] = {}
    for candidate in study.candidates:
        variants.setdefault(fingerprint(_software(candidate)), candidate)
    chosen = list(variants.values())[:MOST_VARIANTS]
    for workload in study.workloads:
        if not any(_runs(study, candidate, workload) for candidate in chosen):
            chosen += [candidate for candidate in study.candidates if _runs(study, candidate, workload)][:1]
    chosen += [candidate for candidate in study.candidates if candidate not in chosen][
        : max(LEAST_CANDIDATES - len(chosen), 0)
    ]
    return sorted(chosen, key=study.candidates.index)


def _name(candidate: Candidate) -> str:
    """In every table and chart, so that none can be taken for a measurement of the real thing."""
    return f"stand-in for {candidate.name[-180:]}"


def _fewer_copies(settings: Mapping[str, str], brokers: int) -> dict[str, str]:
    return {
        name: str(min(int(value), brokers)) if name.endswith(_COPIES) and value.isdecimal() else value
        for name, value in settings.items()
    }


def _stand_in(candidate: Candidate, brokers: int) -> dict[str, Any]:
    has_tmpfs = os.access(SHARED_MEMORY, os.W_OK) and shutil.disk_usage(SHARED_MEMORY).free > 2 * GIB
    volumes = [
        {"name": volume.name, "kind": "tmpfs" if volume.kind == "tmpfs" and has_tmpfs else "folder", "size": 512 * MIB}
        for volume in candidate.volumes
    ]
    kept = _software(candidate)
    kept["controllers"] |= {
        "count": 1,
        "heap": 256 * MIB,
        "settings": _fewer_copies(candidate.controllers.settings, brokers),
    }
    kept["settings"] = _fewer_copies(candidate.settings, brokers)
    return kept | {"name": _name(candidate), "brokers": brokers, "heap": 384 * MIB, "volumes": volumes}


class _Shrinker:
    """Small values that suit all of a workload's loads: its largest records, and its slowest tool."""

    def __init__(self, loads: Sequence[Load], brokers: int) -> None:
        size = max(load.producers.mean_bytes for load in loads)
        self.brokers = brokers
        self.seconds = STOCK_TRIAL_S if any(x.driver == "stock" and not x.producers.rate for x in loads) else TRIAL_S
        self.amounts = {"records": max(int(TRIAL_BYTES / size), 10), "rate": MOST_CLIENTS * max(int(MIB / size), 5)}
        self.most = {"producers": MOST_CLIENTS, "consumers": MOST_CLIENTS}
        self.most |= {"partitions": MOST_PARTITIONS, "replicas": brokers}

    def small(self, name: str, value: str | None, rank: int = 0) -> str | None:
        """`rank` keeps the values of a sweep apart."""
        if value is None:
            return None
        if name == "duration":
            return seconds_text(self.seconds + rank)
        if name in self.amounts:
            return str(self.amounts[name] * (rank + 1))
        if name in self.most and value.isdecimal():
            return str(min(int(value), self.most[name]))
        return _fewer_copies({name: value}, self.brokers)[name]


def _workload(workload: Workload, on: Sequence[Candidate], sides: Sequence[Side], brokers: int) -> dict[str, Any]:
    volumes = {None, *(volume.name for candidate in on for volume in candidate.volumes)}
    loads = [point.load for point in workload.swept_points if point.load.volume in volumes]
    shrinker, sweep, settings = _Shrinker(loads, brokers), {}, [load.settings() for load in loads]
    for key in workload.sweep:
        name = short_name(path_of(key))
        values = list(dict.fromkeys(each.get(name) for each in settings))
        compared = [side[name] for side in sides if name in side and side[name] in values]
        kept = sorted(list(dict.fromkeys([*compared, *values]))[:MOST_VALUES], key=values.index)
        sweep[key] = list(dict.fromkeys(shrinker.small(name, value, rank) for rank, value in enumerate(kept)))
    changes = {name: small for name, value in settings[0].items() if (small := shrinker.small(name, value)) != value}
    tree = loads[0].changed(changes).model_dump(mode="json")
    if search := loads[0].search:
        start = shrinker.amounts["rate"] if search.find == "rate" else 1
        tree["search"] = {"find": search.find, "start": start, "most": 2 * start, "precision_pct": 50}
        tree["search"] |= {"hold": seconds_text(TRIAL_S), "time_limit": "25s"}
    return tree | {"name": workload.name, "phase": workload.phase, "sweep": sweep, "candidates": list(map(_name, on))}


def shrunk(study: Study) -> Study:
    chosen, declared = _chosen(study), study.declared_comparisons()
    brokers = min([MOST_BROKERS, *(candidate.brokers for candidate in chosen if candidate.is_built)])
    sides = [side for item in declared for side in (item.subject, item.baseline) if side]
    workloads = [
        _workload(workload, on, sides, brokers)
        for workload in study.workloads
        if (on := [candidate for candidate in chosen if _runs(study, candidate, workload)])
    ]
    small = Study.model_validate(
        study.model_dump(mode="json", include={"name", "title", "author_folder", "order", "seed", "margin_pct"})
        | {
            "clusters": 1,
            "warmup": {"trials": 0},
            "load_generators": {"kafka": study.load_generators.kafka},
            "candidates": [_stand_in(candidate, brokers) for candidate in chosen],
            "workloads": workloads,
        }
    )

    def applies(comparison: Comparison) -> bool:
        try:
            return bool(small.model_copy(update={"comparisons": [comparison]}).declared_comparisons())
        except Problem:  # it names a machine, or something else that was left out
            return False

    return small.model_copy(update={"comparisons": list(filter(applies, declared))})
