"""The bill of every choice as one table, cheapest first, with what each figure rests on."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import pandas as pd

from kafkabench.analysis.billing import offers
from kafkabench.analysis.billing.choices import Choice
from kafkabench.analysis.billing.offers import FallsShortError, Offer, UnbillableError
from kafkabench.analysis.billing.rows import row_of, table_of
from kafkabench.errors import InputError
from kafkabench.study.instances import instance_types
from kafkabench.study.providers import Local
from kafkabench.study.target import Target

SHORTLIST = 4
_UNSTEADY = re.compile(r"[td]\d|.*-flex")  # the families with CPU credits or hard disks
_LEAST_MEMORY_GIB = 8  # for a heap and a page cache


@dataclass(frozen=True)
class Bill:
    """A row for each choice that has a bill, and a sentence for each that has none."""

    target: Target
    table: pd.DataFrame
    unbilled: list[str]
    falling_short: list[Choice]  # those that have none because they cannot meet the demand

    def required(self) -> pd.DataFrame:
        """The table, or an error with the causes if it has no rows."""
        if self.table.empty:
            raise InputError("\n".join(self.unbilled[:10]) or self._nothing())
        return self.table

    def _nothing(self) -> str:
        where = f' in the workload "{self.target.workload}"' if self.target.workload else ""
        return f"There is nothing to bill: no producers were found{where}."


def _cheapest(choice: Choice, among: Iterable[Offer], target: Target) -> dict[str, object]:
    """The row of the cheapest offer. If none has a bill, the cause is the last one's."""
    rows, refusal = [], UnbillableError("nothing is on offer")
    for offer in among:
        try:
            rows.append(row_of(choice, offer, target))
        except UnbillableError as error:
            refusal = error
    if not rows:
        raise refusal
    return min(rows, key=itemgetter("usd_per_month"))


@dataclass(frozen=True)
class _Line:
    """One row to be: a choice, and the offers of which it gets the cheapest."""

    name: str
    choice: Choice
    offers: Callable[[], Iterable[Offer]]


def _with_ratio(target: Target, choice: Choice, *, any_codec: bool) -> Target:
    """Among points with a codec, the target's ratio is not that of a point with none."""
    if any_codec and not choice.is_compressed:
        return target.model_copy(update={"compression_ratio": None})
    return target


def _tabled(lines: Sequence[_Line], target: Target) -> Bill:
    rows, any_codec = [], any(line.choice.is_compressed for line in lines)
    refused: dict[str, dict[str, None]] = {}
    falling_short = []
    for line in lines:
        try:
            if line.choice.all_failed:
                raise UnbillableError("every trial failed")
            its = _with_ratio(target, line.choice, any_codec=any_codec)
            rows.append(_cheapest(line.choice, line.offers(), its))
        except UnbillableError as error:
            refused.setdefault(str(error), {})[line.name] = None
            if isinstance(error, FallsShortError):
                falling_short.append(line.choice)
    unbilled = []
    for cause, (first, *others) in refused.items():
        more = f" and {len(others):,} more" if others else ""
        unbilled.append(f"No bill for {first}{more}: {cause}.")
    return Bill(target, table_of(rows), unbilled, falling_short)


def _own_line(choice: Choice, target: Target) -> _Line:
    def own() -> list[Offer]:
        return [offers.of_candidate(choice.candidate, choice.volume, choice.exchange_rates, target)]

    at = f" at {choice.point}" if choice.point else ""
    return _Line(f'"{choice.candidate.name}"{at}', choice, own)


def _managed_lines(choices: Sequence[Choice], target: Target) -> Iterator[_Line]:
    """The service at each point, with the compression of the first candidate that has it."""
    firsts = {(c.workload, c.point): c for c in reversed(choices) if not c.all_failed}
    for choice in reversed(firsts.values()):
        if target.managed:
            sizes = partial(
                offers.of_service, target.managed, choice.candidate, choice.volume, target
            )
            yield _Line("MSK", choice, sizes)


def _of_workload(choices: Iterable[Choice], target: Target) -> list[Choice]:
    choices = list(choices)
    if target.workload:
        return [choice for choice in choices if choice.workload == target.workload]
    # A search with the loss that must be survived takes the place of the other workloads.
    degraded = [c for c in choices if c.seen and c.seen.down == target.survive]
    covered = {(c.candidate.name, c.point) for c in degraded}
    return [c for c in choices if c in degraded or (c.candidate.name, c.point) not in covered]


def bill(choices: Iterable[Choice], target: Target) -> Bill:
    """The bill of each choice, and of the managed service if the target names one."""
    chosen = _of_workload(choices, target)
    return _tabled(
        [*(_own_line(c, target) for c in chosen), *_managed_lines(chosen, target)], target
    )


def on_any_type(choices: Iterable[Choice], target: Target) -> Bill:
    """The bill of every type in the price table, at the point that compresses best."""

    def ratio(choice: Choice) -> tuple[float, bool]:
        measured = choice.seen and choice.seen.compression_ratio
        return measured.value if measured else 1, choice.is_compressed

    working = [choice for choice in _of_workload(choices, target) if not choice.all_failed]
    if not working:
        raise InputError("There is nothing to bill: every trial failed.")
    best = max(working, key=ratio)
    # The table's prices are those of one region, and a price for one broker would fit no other.
    listed = target.model_copy(update={"broker_usd_per_hour": None})
    unplaced = best.candidate.model_copy(update={"provider": Local(), "name": ""})
    listed = listed.model_copy(update={"zones": target.zones or best.candidate.provider.zone_count})
    lines = [
        _Line(
            name,
            replace(best, candidate=unplaced),
            partial(offers.of_type, unplaced, kind, best.volume, listed),
        )
        for name, kind in instance_types().items()
    ]
    return _tabled([*lines, *_managed_lines([best], target)], listed)


def shortlist(table: pd.DataFrame) -> pd.DataFrame:
    """The cheapest types that are worth measuring: one of each family.

    Those with one core, little memory, CPU credits or hard disks look cheap only until measured.
    """
    fit = [
        name
        for name, kind in instance_types().items()
        if kind.vcpus > 1 and kind.memory_gib >= _LEAST_MEMORY_GIB and not _UNSTEADY.match(name)
    ]
    types = table[table["candidate"].isin(fit)]
    family = types["candidate"].str.split(".").str[0]
    return types[~family.duplicated()].head(SHORTLIST)
