"""The bill of every choice, as one table."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import pandas as pd

from kafkabench.costing import offers
from kafkabench.costing.choices import Choice, Measurement
from kafkabench.costing.offers import Offer, UnbillableError
from kafkabench.costing.rows import Row, row_of, table_of, unbilled_row
from kafkabench.errors import InputError
from kafkabench.study.instances import instance_types
from kafkabench.study.providers import Local
from kafkabench.study.target import Target

SHORTLIST = 4
_UNSTEADY = re.compile(r"[td]\d|.*-flex")  # the families with CPU credits or hard disks
_LEAST_MEMORY_GIB = 8  # for a heap and a page cache


@dataclass(frozen=True)
class _Request:
    """A request for one row: a choice, and the offers of which it gets the cheapest."""

    name: str
    choice: Choice
    offers: Callable[[], Iterable[Offer]]
    is_managed: bool = False


def _cheapest(request: _Request, target: Target) -> Row:
    """Return the row of the cheapest offer. If none has a bill, raise the last one's error."""
    rows, refusal = [], UnbillableError("every trial failed")
    for offer in [] if request.choice.all_failed else request.offers():
        try:
            rows.append(row_of(request.choice, offer, target))
        except UnbillableError as error:
            refusal = error
    if not rows:
        raise refusal
    return min(rows, key=itemgetter("usd_per_month"))


def _table(requests: Sequence[_Request], target: Target) -> pd.DataFrame:
    rows, any_codec = [], any(request.choice.is_compressed for request in requests)
    without_ratio = target.model_copy(update={"compression_ratio": None})
    for request in requests:
        name, choice = request.name, request.choice
        # Where some choices have a codec, the target's ratio does not apply to those with none.
        its = without_ratio if any_codec and not choice.is_compressed else target
        try:
            rows.append(_cheapest(request, its))
        except UnbillableError as error:
            same = name == choice.candidate.name and not offers.is_moved(choice.candidate, its)
            row = unbilled_row(choice, name, error, its, same_machines=same)
            rows.append(row | {"is_managed": request.is_managed})
    return table_of(rows, target)


def _own_request(choice: Choice, target: Target) -> _Request:
    def own() -> list[Offer]:
        return [offers.of_candidate(choice.candidate, choice.volume, choice.exchange_rates, target)]

    return _Request(choice.candidate.name, choice, own)


def _managed_requests(choices: Sequence[Choice], target: Target) -> Iterator[_Request]:
    """Yield the managed service at each point, with the first candidate's compression ratio."""
    firsts = {(c.workload, c.point): c for c in reversed(choices) if not c.all_failed}
    for choice in reversed(firsts.values()):
        if target.managed:
            sizes = partial(
                offers.of_service, target.managed, choice.candidate, choice.volume, target
            )
            yield _Request("MSK", choice, sizes, is_managed=True)


def _of_workload(choices: Iterable[Choice], target: Target) -> list[Choice]:
    choices, of_types = list(choices), defaultdict[tuple[str, str], dict[str, Measurement]](dict)
    for c in choices:
        if c.measured and c.candidate.is_built and c.candidate.instance_type:
            of_types[c.workload, c.point].setdefault(c.candidate.instance_type, c.measured)
    choices = [replace(c, of_types=of_types[c.workload, c.point]) for c in choices]
    if target.workload:
        return [choice for choice in choices if choice.workload == target.workload]
    # A search with the loss that must be survived replaces the other workloads.
    degraded = [c for c in choices if c.measured and c.measured.down == target.survive]
    covered = {(c.candidate.name, c.point) for c in degraded}
    return [c for c in choices if c in degraded or (c.candidate.name, c.point) not in covered]


def bill(choices: Iterable[Choice], target: Target) -> pd.DataFrame:
    """Return a row for each choice, and for the managed service if the target names one."""
    chosen = _of_workload(choices, target)
    own = [_own_request(choice, target) for choice in chosen]
    return _table([*own, *_managed_requests(chosen, target)], target)


def on_any_type(choices: Iterable[Choice], target: Target) -> pd.DataFrame:
    """Return a row for every instance type with a price, at the point that compresses best."""

    def ratio(choice: Choice) -> tuple[float, bool]:
        measured = choice.measured and choice.measured.compression_ratio
        return measured.value if measured else 1, choice.is_compressed

    working = [choice for choice in _of_workload(choices, target) if not choice.all_failed]
    if not working:
        raise InputError("There is nothing to bill: every trial failed.")
    best = max(working, key=ratio)
    # The list prices are those of one region, and a price for one broker fits no other type.
    zones = target.zones or best.candidate.provider.zone_count
    listed = target.model_copy(update={"broker_usd_per_hour": None, "zones": zones})
    unplaced = best.candidate.model_copy(update={"provider": Local(), "name": ""})
    requests = [
        _Request(
            name,
            replace(best, candidate=unplaced),
            partial(offers.of_type, unplaced, kind, best.volume, listed),
        )
        for name, kind in instance_types().items()
    ]
    return _table([*requests, *_managed_requests([best], target)], listed)


def shortlist(table: pd.DataFrame) -> pd.DataFrame:
    """Return the cheapest instance types that are worth measuring, one from each family.

    Types with one core, little memory, CPU credits or hard disks are left out.
    """
    fit = [
        name
        for name, kind in instance_types().items()
        if kind.vcpus > 1 and kind.memory_gib >= _LEAST_MEMORY_GIB and not _UNSTEADY.match(name)
    ]
    types = table[table["candidate"].isin(fit)]
    family = types["candidate"].str.split(".").str[0]
    return types[~family.duplicated()].head(SHORTLIST)
