"""The bill of every choice, as one table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from kafkabench.catalog.clouds import default_cloud
from kafkabench.catalog.instances import InstanceType, instance_types
from kafkabench.catalog.services import broker_size, services
from kafkabench.costing import breakdown, managed, offers
from kafkabench.costing.choices import Choice, ChoiceKey, Estimate, Measurement
from kafkabench.costing.location import Location, UnbillableError, instead_of_own_machines, locate
from kafkabench.costing.month import Month
from kafkabench.costing.offers import Offer
from kafkabench.costing.rows import Row, month_of, row_of, table_of, unbilled_row
from kafkabench.costing.scenario import Scenario
from kafkabench.costing.shortlist import UNSUITABLE, suits_a_broker
from kafkabench.costing.storage import (
    INSTANCE_STORE,
    is_as_provisioned,
    require_retention,
    wanted_volume,
)
from kafkabench.costing.target_check import Meets
from kafkabench.costing.topics import Topics, topics_of
from kafkabench.errors import InputError, one_of
from kafkabench.study.target import Target, TargetVolume

_MakeOffers = Callable[[], Iterable[Offer]]


@dataclass(frozen=True)
class _Request:
    """A request for one row, which gets the cheapest of the offers that can be made and billed."""

    name: str
    scenario: Scenario
    makers: Sequence[_MakeOffers]
    is_managed: bool = False
    note: str = ""


@dataclass(frozen=True)
class Bill:
    """The rows of a bill in the order in which they are shown, and the charges of each."""

    rows: Sequence[tuple[Row, Month | None]]
    target: Target | None

    @cached_property
    def table(self) -> pd.DataFrame:
        return table_of([row for row, _ in self.rows], self.target)

    def by(self, what: str | None) -> pd.DataFrame:
        """Return the table, or its rows divided by "topic" or by "line"."""
        if not what:
            return self.table
        one_of("way to divide a bill by", what, breakdown.COLUMNS)
        return breakdown.divided(self.table, [month for _, month in self.rows], what)


def _cheapest(request: _Request) -> tuple[Offer, Month]:
    """Return the cheapest offer that is not too small. If none has a bill, raise the last error."""
    found, refusal = [], UnbillableError("every trial failed")
    for make in [] if request.scenario.choice.all_failed else request.makers:
        try:
            for offer in make():
                try:
                    found.append((offer, month_of(request.scenario, offer)))
                except UnbillableError as error:
                    refusal = error
        except UnbillableError as error:
            refusal = error
    if not found:
        raise refusal
    return min(found, key=lambda pair: (pair[1].size.is_too_small, pair[1].usd))


def _row(request: _Request) -> tuple[Row, Month | None]:
    scenario, name = request.scenario, request.name
    try:
        offer, month = _cheapest(request)
    except UnbillableError as error:
        choice = scenario.choice
        same = name == choice.candidate.name and not offers.is_moved(choice, scenario.target)
        row = unbilled_row(scenario, name, error, same_machines=same)
        return row | {"is_managed": request.is_managed}, None
    return row_of(scenario, offer, month, request.note) | {"is_managed": request.is_managed}, month


def _bill(
    requests: Iterable[_Request], target: Target, *, unknown_disks_last: bool = False
) -> Bill:
    """Return the rows cheapest first, with those that miss the target last."""

    def place(pair: tuple[Row, Month | None]) -> tuple[bool, bool, bool, float]:
        row, month = pair
        is_unknown = unknown_disks_last and row.get("volume") == INSTANCE_STORE
        return row["meets_target"] == Meets.NO, not month, is_unknown, month.usd if month else 0

    return Bill(sorted(map(_row, requests), key=place), target)


def _of_workload(choices: Iterable[Choice], target: Target) -> list[Choice]:
    choices = list(choices)
    of_types = defaultdict[tuple[str, str], dict[str, Measurement]](dict)
    ratios = defaultdict[tuple[str, str], dict[str, Estimate]](dict)
    for c in choices:
        if c.measured and c.candidate.is_built and c.candidate.instance_type:
            of_types[c.workload, c.point].setdefault(c.candidate.instance_type, c.measured)
        if c.measured and (ratio := c.measured.compression_ratio):
            ratios[c.workload, c.candidate.name].setdefault(c.stored_codec, ratio)
    choices = [
        replace(
            c,
            of_types=of_types[c.workload, c.point],
            codec_ratios=ratios[c.workload, c.candidate.name],
        )
        for c in choices
    ]
    if target.workload:
        return [choice for choice in choices if choice.workload == target.workload]
    # A search with the loss that must be survived replaces the other workloads.
    loss = target.loss
    degraded = [c for c in choices if c.measured and c.measured.down == loss]
    covered = {(c.candidate.name, c.point) for c in degraded}
    return [c for c in choices if c in degraded or (c.candidate.name, c.point) not in covered]


def _as_swept(topics: Topics, choice: Choice) -> Topics:
    """Return the topics with clients in their own zones, if the choice's point turns that on."""
    everywhere = np.ones_like(topics.follower_fetch)
    flags: dict[str, Any] = dict.fromkeys(choice.swept_rack_keys, everywhere)
    return replace(topics, **flags) if flags else topics


def scenarios_of(
    choices: Iterable[Choice], target: Target, only: ChoiceKey | None = None
) -> list[tuple[Scenario, Location]]:
    """Return each choice under the target, and where it is billed. `only` selects one of them."""
    chosen, topics = _of_workload(choices, target), topics_of(target)
    candidates = {choice.candidate.name: choice.candidate for choice in chosen}
    rivals = [candidate for candidate in candidates.values() if candidate.is_built]
    places = {name: locate(target, candidate, rivals) for name, candidate in candidates.items()}
    any_codec = any(choice.is_compressed for choice in chosen)
    return [
        (
            Scenario(c, target, _as_swept(topics, c), c.is_compressed or not any_codec),
            places[c.candidate.name],
        )
        for c in chosen
        if only in (None, c.key)
    ]


def names_no_machine(scenario: Scenario) -> bool:
    """Return whether a file has only a target, which leaves the choice of machine to the bill."""
    target, candidate = scenario.target, scenario.choice.candidate
    named = [target.instance_type, target.broker_usd_per_hour, candidate.instance_type]
    is_open = candidate.is_built and not (scenario.choice.workload or candidate.price)
    return is_open and all(each is None for each in named)


def _types_at(location: Location) -> list[InstanceType]:
    return [kind for kind in instance_types().values() if location.prices.get(kind.name)]


def _on_network_disks(
    choice: Choice, kind: InstanceType, target: Target, location: Location
) -> list[Offer]:
    volume = TargetVolume()
    if choice.volume.disk_type or target.volume:
        volume = wanted_volume(choice.volume, target, location)
    if volume.type == INSTANCE_STORE:
        volume = TargetVolume()
    if kind.only_disk and kind.only_disk != volume.type:  # so the given price is of another disk
        location = replace(location, disk_price=None)
    return [offers.on_type(choice, kind.name, volume, target, location)]


def _on_own_disks(
    choice: Choice, kind: InstanceType, target: Target, location: Location
) -> list[Offer]:
    return [offers.on_type(choice, kind.name, TargetVolume(type=INSTANCE_STORE), target, location)]


def _own_request(scenario: Scenario, location: Location) -> _Request:
    choice, target = scenario.choice, scenario.target
    suitable = [k for k in _types_at(location) if suits_a_broker(k)] if not choice.workload else []
    if names_no_machine(scenario) and suitable:
        is_local = target.volume and target.volume.type == INSTANCE_STORE
        make = _on_own_disks if is_local else _on_network_disks
        makers = [partial(make, choice, kind, target, location) for kind in suitable]
        note = "The target has no instance_type, so this is the cheapest type that suits a broker."
        return _Request(choice.candidate.name, scenario, makers, note=note)

    def own() -> list[Offer]:
        if not choice.candidate.is_built:
            return [managed.of_existing(choice, target, location)]
        if size := broker_size(target.instance_type or choice.candidate.instance_type):
            return [managed.of_size(size, choice, target, location)]
        return [offers.of_candidate(choice, target, location)]

    return _Request(choice.candidate.name, scenario, [own])


def _managed_requests(scenarios: Sequence[tuple[Scenario, Location]]) -> Iterator[_Request]:
    """Yield the managed service at each point, with the first candidate's compression ratio."""
    seen = set()
    for scenario, location in scenarios:
        choice, target = scenario.choice, scenario.target
        if target.managed and not choice.all_failed and (choice.workload, choice.point) not in seen:
            seen.add((choice.workload, choice.point))
            sizes = partial(managed.of_service, target.managed, choice, target, location)
            make = partial(sizes, is_the_cluster=names_no_machine(scenario))
            yield _Request(services()[target.managed.kind].title, scenario, [make], is_managed=True)


def _require_one_type_for_each_price(found: Bill, target: Target) -> None:
    """Refuse one price for candidates that have different instance types or disk types."""
    rows = [row for row, _ in found.rows if row.get("brokers") and not row["is_managed"]]
    for key, column, item in (
        ("broker_usd_per_hour", "instance_type", "{}"),
        ("storage_usd_per_gib_month", "volume", "{}_storage"),
    ):
        names = sorted({str(row[column]) for row in rows if row[column] and row[key]})
        if getattr(target, key) is not None and len(names) > 1:
            raise InputError(
                f"target.{key} is one price, but the candidates have {' and '.join(names)}. Give "
                f"each its own, as in target.prices.{item.format(names[0])}."
            )


def bill(choices: Iterable[Choice], target: Target) -> Bill:
    """Return a row for each choice, and for the managed service if the target names one."""
    return bill_for(scenarios_of(choices, target), target)


def bill_for(scenarios: Sequence[tuple[Scenario, Location]], target: Target) -> Bill:
    """Return the bill of scenarios that `scenarios_of` gave for this target."""
    own = [
        _own_request(scenario, location)
        for scenario, location in scenarios
        if not (target.managed and names_no_machine(scenario))
    ]
    found = _bill([*own, *_managed_requests(scenarios)], target)
    _require_one_type_for_each_price(found, target)
    return found


def suitable_types(scenario: Scenario, location: Location) -> list[Offer]:
    """Return the types that suit a broker and are large enough, the cheapest first."""
    target = scenario.target.model_copy(update={"broker_usd_per_hour": None})
    found = []
    for kind in filter(suits_a_broker, _types_at(location)):
        with suppress(UnbillableError):
            (offer,) = _on_network_disks(scenario.choice, kind, target, location)
            if not (month := month_of(scenario, offer)).size.is_too_small:
                found.append((month.usd, offer))
    return [offer for _, offer in sorted(found, key=lambda pair: pair[0])]


def _type_request(kind: InstanceType, scenario: Scenario, location: Location) -> _Request:
    """Return the request for a type with network disks, and with its own if it has any."""

    def named(make: Callable[..., list[Offer]]) -> list[Offer]:
        made = make(scenario.choice, kind, scenario.target, location)
        return [replace(offer, name=kind.name) for offer in made]

    makers = [*[_on_own_disks] * bool(kind.disk_gib), _on_network_disks]
    note = "" if suits_a_broker(kind) else UNSUITABLE
    return _Request(kind.name, scenario, [partial(named, make) for make in makers], note=note)


def on_any_type(choices: Iterable[Choice], target: Target) -> Bill:
    """Return a row for every instance type with a price, at the point that compresses best."""

    def ratio(pair: tuple[Scenario, Location]) -> tuple[float, bool]:
        choice = pair[0].choice
        measured = choice.measured and choice.measured.compression_ratio
        return measured.value if measured else 1, choice.is_compressed

    # The number of brokers, their disks' size and their price belong to the target's own type.
    of_its_type: dict[str, object] = {"broker_usd_per_hour": None, "brokers": None}
    if target.volume and is_as_provisioned(target):
        require_retention(target)
        of_its_type["volume"] = target.volume.model_copy(update={"size": None})
    if broker_size(target.instance_type):
        of_its_type["storage_usd_per_gib_month"] = None
    sized = target.model_copy(update=of_its_type)
    scenarios = scenarios_of(choices, sized)
    working = [pair for pair in scenarios if not pair[0].choice.all_failed]
    if not working:
        raise InputError("There is nothing to bill: no trial of the target's workload succeeded.")
    best, location = max(working, key=ratio)
    if not (target.cloud or location.cloud.has_list_prices):
        location = instead_of_own_machines(default_cloud(), sized)
    kinds = _types_at(location)
    if not kinds:
        where = location.region or location.cloud.title
        raise InputError(
            f"--any-type ranks the types whose limits are known, and none has a price for {where}. "
            "Set target.cloud and target.region to a place that has list prices."
        )
    unnamed = best.choice.candidate.model_copy(update={"name": ""})
    if not unnamed.is_built:  # its prices are those of a service, and apply to no other cluster
        unnamed = unnamed.model_copy(update={"price": []})
    scenario = replace(best, choice=replace(best.choice, candidate=unnamed))
    requests = [_type_request(kind, scenario, location) for kind in kinds]
    requests += _managed_requests([(best, location)])
    return _bill(requests, sized, unknown_disks_last=True)
