"""Changes to a target, such as those of `--set target.KEY=VALUE`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kafkabench.catalog.services import broker_size
from kafkabench.errors import InputError
from kafkabench.study.candidates import Candidate
from kafkabench.study.document import Tree, with_value
from kafkabench.study.loading import validated, with_overrides
from kafkabench.study.placement import place_of
from kafkabench.study.target import RATES, Target

_OF_MACHINE, _OF_DISK = {"broker_usd_per_hour"}, {"storage_usd_per_gib_month"}
_OF_SERVICE = {f"managed.{key}" for key in _OF_MACHINE | _OF_DISK}


def _machine(target: Target, candidate: Candidate) -> str:
    return (target.instance_type or candidate.instance_type or "").lower()


def _disk(target: Target, candidate: Candidate) -> str | None:
    if size := broker_size(target.instance_type):
        return size.service.name
    own = candidate.volumes[0].disk_type
    given = (target.volume.type if target.volume else None) or (own.name if own else None)
    return given or place_of(target, candidate)[0].disk


def _service(target: Target, _: Candidate) -> object:
    return target.managed and (target.managed.kind, target.managed.size)


# What a key of the target describes, and the keys that are out of date when that changes.
_KEYS_OF: dict[Callable[[Target, Candidate], object], set[str]] = {
    _machine: _OF_MACHINE,
    _disk: _OF_DISK,
    _service: _OF_SERVICE,
    place_of: _OF_MACHINE | _OF_DISK | _OF_SERVICE | {"traffic_usd_per_gib", "prices"},
}


def _without_outdated(kept: Tree, old: Target, new: Target, of: Sequence[Candidate]) -> Tree:
    """Return the keys without the prices of a machine, disk or region that `new` no longer has."""
    given = {*kept, *(f"managed.{key}" for key in kept.get("managed", []))}
    for fact, keys in _KEYS_OF.items():
        if any(fact(old, candidate) != fact(new, candidate) for candidate in of):
            for key in keys & given:
                kept = with_value(kept, key.split("."), None, key)
    return kept


def changed_target(
    target: Target | None, changes: Mapping[str, Any], candidates: Sequence[Candidate] = ()
) -> Target:
    """Return a target with keys set to values or YAML text. A new rate replaces the old one.

    A price of the target is dropped if a change replaces the machine, disk or region that it is of.
    The study's `candidates` say what those were, where the target does not.
    """
    changes = {key.removeprefix("target."): value for key, value in changes.items()}
    if target and not changes:
        return target
    if not (target or changes.keys() & {*RATES, "topics"}):
        raise InputError(
            "A bill needs a target throughput, and there is no target. Give the peak rate, "
            "as in --set target.mib_per_s=50, or add a target to the study."
        )
    replaced = set(RATES) if changes.keys() & RATES else set()
    kept = target.model_dump(mode="json", exclude_defaults=True, exclude=replaced) if target else {}
    if "topics" in changes:
        with suppress(InputError):  # if some of them have no rate, the old one is their default
            kept = _without_rates(kept, changes)
    volume = kept.get("volume", {})
    if changes.get("volume.type", volume.get("type")) != volume.get("type"):
        # Throughput and IOPS are bought for one type of disk.
        kept["volume"] = {key: volume[key] for key in volume.keys() & {"size", "count"}}
    new = _target_of(kept, changes)
    if target is None:
        return new
    current = _without_outdated(kept, target, new, candidates or [Candidate(name="any")])
    return new if current is kept else _target_of(current, changes)


def _without_rates(kept: Tree, changes: Mapping[str, Any]) -> Tree:
    """Return the keys without their rate. Raise an InputError if the changes then give none."""
    others = {key: value for key, value in kept.items() if key not in RATES}
    _target_of(others, changes)
    return others


def _target_of(kept: Tree, changes: Mapping[str, Any]) -> Target:
    tree = with_overrides({"target": kept}, {f"target.{k}": v for k, v in changes.items()})
    try:
        return validated(Target, tree["target"], Path("target"))
    except InputError as error:  # the keys that were not changed have no line to point to
        raise InputError(str(error).replace("target, line 1:", "target:")) from None
