"""Changes to a target, such as those of `--set target.KEY=VALUE`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kafkabench.catalog.clouds import clouds, default_cloud
from kafkabench.catalog.price_list import regions
from kafkabench.errors import InputError
from kafkabench.study.document import Tree, with_value
from kafkabench.study.loading import validated, with_overrides
from kafkabench.study.target import RATES, Target


def _outdated_prices(old: Target, new: Target) -> set[str]:
    """Return the keys whose prices are of a machine, disk or region that `new` no longer has."""

    def place(target: Target) -> tuple[str, str | None]:
        cloud = clouds()[target.cloud or regions().get(target.region or "", default_cloud().name)]
        return cloud.name, target.region or cloud.region

    def disk(target: Target) -> str | None:
        return (target.volume and target.volume.type) or clouds()[place(target)[0]].disk

    def service(target: Target) -> tuple[str, str | None] | None:
        return (target.managed.kind, target.managed.size) if target.managed else None

    of_machine, of_disk = {"broker_usd_per_hour"}, {"storage_usd_per_gib_month"}
    of_service = {f"managed.{key}" for key in of_machine | of_disk}
    changed = [
        (old.instance_type != new.instance_type, of_machine),
        (disk(old) != disk(new), of_disk),
        (service(old) != service(new), of_service),
        (
            (old.cloud or old.region) and place(old) != place(new),
            of_machine | of_disk | of_service | {"traffic_usd_per_gib", "prices"},
        ),
    ]
    return {key for is_changed, keys in changed if is_changed for key in keys}


def changed_target(target: Target | None, changes: Mapping[str, Any]) -> Target:
    """Return a target with keys set to values or YAML text. A new rate replaces the old one.

    A price of the target is dropped if a change replaces the machine, disk or region that it is of.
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
    new = _target_of(kept, changes)
    outdated = _outdated_prices(target, new) if target else set()
    given = {*kept, *(f"managed.{key}" for key in kept.get("managed", []))}
    for key in outdated & given:
        kept = with_value(kept, key.split("."), None, key)
    return _target_of(kept, changes) if outdated & given else new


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
