"""The study that `run` makes from a file with a target and no workloads, to confirm its plan."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from kafkabench.costing.choices import of_study
from kafkabench.costing.savings.plan import plan, with_screened_samples
from kafkabench.costing.savings.registry import CHANGES
from kafkabench.costing.savings.table import Plan, Step
from kafkabench.errors import InputError
from kafkabench.planning.replay import Replay
from kafkabench.report.words import listed
from kafkabench.scanning.screening import screening
from kafkabench.study.candidates import DEFAULT_KAFKA, Candidate, version_of
from kafkabench.study.confirmation import PLANNED, TODAY, Confirm, Confirmation
from kafkabench.study.document import Tree, merged
from kafkabench.study.loading import cluster_to_bill, study_tree, validated
from kafkabench.study.model import fingerprint
from kafkabench.study.rejections import FIRST_RACK_AWARE_KAFKA
from kafkabench.study.schema import Study
from kafkabench.study.tiering import FIRST_TIERED_KAFKA
from kafkabench.study.values import seconds_text

_RACK_AWARE_CLIENTS = "4.4.0"
_LEAST_SHARE = 0.01  # of the busiest topic's bytes, for another topic to be worth a replay
# Where all JVMs share a few cores, the optimising compiler would still be busy during the trials.
_QUICK_WARM_UP = ["-XX:TieredStopAtLevel=1"]


def _only_candidate(candidates: Sequence[Candidate], path: Path) -> Candidate:
    if len(candidates) > 1:
        raise InputError(
            f"{path} has several candidates but no workloads. A savings plan is confirmed on one "
            "cluster: give its keys under cluster, or add workloads."
        )
    if not candidates[0].is_built:
        raise InputError(
            f"{path} names an existing cluster, and has no workloads. A savings plan is confirmed "
            "only on a cluster that kafkabench builds. Remove the provider, or choose another."
        )
    return candidates[0]


def _require_racks(candidate: Candidate, zones: int, path: Path) -> None:
    """Refuse other racks than the target's zones, since other shares of bytes would cross them."""
    of_provider = candidate.provider.zone_count
    if (racks := candidate.racks or (of_provider if of_provider > 1 else zones)) != zones:
        raise InputError(
            f"{path}: the cluster of the trials would have {racks} racks, but target.zones is "
            f"{zones}. Give both the same number."
        )


def _untried(candidate: Candidate, tree: Tree) -> dict[str, str]:
    """Return the changes that the cluster of the trials cannot make, each with the reason."""
    reasons = {}
    clients = version_of(str((tree.get("load_generators") or {}).get("kafka")))
    if clients and clients < FIRST_RACK_AWARE_KAFKA:
        reasons["rack_aware_producers"] = "the load generators have clients older than Kafka 4.4"
    if (version_of(candidate.kafka) or FIRST_TIERED_KAFKA) < FIRST_TIERED_KAFKA:
        reasons["tiered_storage"] = "the brokers of the trials are older than Kafka 3.9"
    elif not candidate.tiered_storage and (
        "tiered_storage" in candidate.model_fields_set or not candidate.provider.is_this_machine
    ):
        reasons["tiered_storage"] = "cluster.tiered_storage names no plug-in"
    return reasons


def _topic_indexes(found: Plan, steps: Sequence[Step], most: int) -> list[int]:
    """Return the busiest topics, and then the busiest one of each change that they all lack."""
    topics = found.today.scenario.topics
    rates, names = found.today.month.demand.average * (1 + topics.groups), topics.names
    busiest = [i for i in np.argsort(-rates, kind="stable").tolist() if rates[i] > 0]
    chosen = [i for i in busiest[:most] if rates[i] >= _LEAST_SHARE * rates.max()]
    for step in steps:
        texts = step.outcome.option.topic_settings
        if not any(names[index] in texts for index in chosen):
            chosen += [index for index in busiest if names[index] in texts][:1]
    return chosen


def _replays(
    found: Plan, steps: Sequence[Step], confirm: Confirm, untried: Collection[str]
) -> Iterator[Replay]:
    names, zones = found.today.scenario.topics.names, found.today.location.zones
    for index in _topic_indexes(found, steps, confirm.topics):
        texts = {
            step.change: step.outcome.option.topic_settings.get(names[index]) for step in steps
        }
        changes = {name: text for name, text in texts.items() if text}
        yield Replay(found.today, index, changes, zones, confirm.duration, untried)


def _variants(changes: Sequence[str], taken: Sequence[str]) -> dict[str, list[str]]:
    """Return every combination of the changes, by the name of its workload."""
    variants = {TODAY: [], PLANNED: list(taken)}
    for size in range(1, len(changes) + 1):
        others = (list(each) for each in combinations(changes, size) if list(each) != list(taken))
        variants |= {" + ".join(each): each for each in others}
    return variants


def _cluster(candidate: Candidate, replays: Sequence[Replay], zones: int, used: set[str]) -> Tree:
    """Return the defaults of the cluster that the trials run on: a broker in each rack, or more."""
    brokers = zones * -(-max(replay.replicas for replay in replays) // zones)
    keys: Tree = {"settings": {"offsets.topic.num.partitions": 3}}
    keys |= {"tiered_storage": True} if "tiered_storage" in used else {}
    keys |= {"racks": zones} if zones > 1 and candidate.provider.zone_count == 1 else {}
    keys |= {} if "brokers" in candidate.model_fields_set else {"brokers": brokers}
    if candidate.provider.is_this_machine:
        keys |= {"heap": "512MiB", "jvm_options": _QUICK_WARM_UP}
    return keys


def _over(defaults: Tree, given: Tree) -> Any:
    """Return the given keys over their defaults. A key with no value keeps its default."""
    return merged(defaults, {key: value for key, value in given.items() if value is not None})


def _notes(replays: Sequence[Replay], untried: Mapping[str, str]) -> Iterator[str]:
    topics = defaultdict[str, list[str]](list)
    for replay in replays:
        for sentence in replay.assumptions():
            topics[sentence].append(replay.name)
    yield from (sentence.format(listed(names)) for sentence, names in topics.items())
    yield from (f"The trials leave out {name}, because {why}." for name, why in untried.items())


def _study_of(tree: Tree, path: Path) -> Study:
    confirm = validated(Confirm, tree.pop("confirm", None) or {}, path)
    source, given = fingerprint([tree, confirm.model_dump()]), cluster_to_bill(tree, path)
    assert given.target is not None
    candidate, choices = _only_candidate(given.candidates, path), list(of_study(given))
    with screening() as screen:
        # The run keeps the ratios, so that its paper has the same plan and needs no sample files.
        target = with_screened_samples(choices, given.target, screen)
        found = plan(choices, target, screen)
    steps = [step for step in found.steps if CHANGES[step.change].in_trial]
    _require_racks(candidate, found.today.location.zones, path)
    topics = found.today.scenario.topics
    in_use = {"tiered_storage": topics.is_tiered, "rack_aware_producers": topics.rack_aware}
    wanted = {step.change for step in steps} | {name for name, on in in_use.items() if on.any()}
    untried = {name: why for name, why in _untried(candidate, tree).items() if name in wanted}
    steps = [step for step in steps if step.change not in untried]
    replays = list(_replays(found, steps, confirm, untried))
    steps = [step for step in steps if any(step.change in each.changes for each in replays)]
    if not (taken := [step.change for step in steps if step.taken]):
        raise InputError(
            f"The savings plan of {path} has no change that trials can measure. "
            + "".join(f"{note} " for note in _notes([], untried))
            + "kafkabench savings shows the plan. To compare machines, add workloads."
        )
    variants = _variants([step.change for step in steps], taken)
    used = {name for replay in replays for name in (*replay.changes, *replay.in_use)}
    clients: Tree = {
        "kafka": _RACK_AWARE_CLIENTS if "rack_aware_producers" in used else DEFAULT_KAFKA
    }
    clients |= {"jvm_options": _QUICK_WARM_UP} if candidate.provider.is_this_machine else {}
    cluster = _cluster(candidate, replays, found.today.location.zones, used)
    duration = seconds_text(confirm.duration)
    confirmation = Confirmation(
        source=source,
        billed=candidate,
        zones=found.today.location.zones,
        topics=[replay.described() for replay in replays],
        variants=variants,
        first=[TODAY, PLANNED],
        notes=list(_notes(replays, untried)),
    )
    made = {
        "candidates": [_over(cluster, tree["candidates"][0])],
        "load_generators": _over(clients, tree.get("load_generators") or {}),
        "workloads": [
            {"name": name, "duration": duration, "topics": [r.load(changes) for r in replays]}
            for name, changes in variants.items()
        ],
        "target": target,
        "confirmation": confirmation,
    }
    return validated(Study, {key: tree[key] for key in tree if key not in made} | made, path)


def study_to_run(path: Path, overrides: Mapping[str, Any] | None = None) -> Study:
    """Read and check a study. One with a target and no workloads gets those of its savings plan."""
    tree = study_tree(path, overrides)
    if tree.get("target") and not tree.get("workloads"):
        return _study_of(tree, path)
    return validated(Study, tree, path)
