"""Which cell is held against which, for a study's comparisons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kafkabench.analysis.cells import Cell
from kafkabench.store.tables import swept
from kafkabench.study.comparisons import Comparison, selects
from kafkabench.study.workloads import UNSET


@dataclass
class Pairing:
    """One subject against one baseline, at each point that they share."""

    workload: str
    role: str
    subject: str
    baseline: str
    differs: tuple[str, ...]  # the point settings in which the sides differ
    points: dict[str, tuple[Cell, Cell]] = field(default_factory=dict)


def selectable(cell: Cell) -> dict[str, str]:
    labelled = {name: part.partition("=")[2] for name, part in swept(cell.point).items()}
    return labelled | cell.settings | {"candidate": cell.candidate, "workload": cell.workload}


def default_comparisons(cells: Sequence[Cell]) -> list[Comparison]:
    """Each candidate against the first; with one candidate, each swept value against the first, or the default."""
    if len({cell.candidate for cell in cells}) > 1:
        return [Comparison(baseline={"candidate": cells[0].candidate})]
    return _first_values(cells, None)


def volume_comparisons(cells: Sequence[Cell]) -> list[Comparison]:
    """A storage workload exists to compare volumes, so it need not say so."""
    return _first_values(cells, "volume")


def _first_values(cells: Sequence[Cell], only: str | None) -> list[Comparison]:
    first: dict[tuple[str, str, str], str] = {}
    for cell in cells:
        for name, part in swept(cell.point).items():
            if "=" in part and only in (None, name):
                key, value = (cell.workload, cell.candidate, name), part.partition("=")[2]
                if key not in first or value == UNSET:
                    first[key] = value
    return [
        Comparison.model_construct(subject={"workload": workload, "candidate": candidate}, baseline={name: value})
        for (workload, candidate, name), value in first.items()
    ]


def _matches(comparison: Comparison, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Cell, str]]:
    """The baseline fixes what it names. In everything else it must agree with the subject."""
    named = set(comparison.baseline)
    point_level = {name for cell in cells for name in swept(cell.point)}
    across_candidates = bool(named - point_level - {"workload"})

    def rest(cell: Cell) -> list[str]:
        return [part for name, part in swept(cell.point).items() if name not in named]

    def place(cell: Cell) -> tuple[object, ...]:
        return "" if "workload" in named else cell.workload, cell.role, frozenset(rest(cell))

    def other_factors(cell: Cell) -> dict[str, str]:
        return {name: value for name, value in cell.settings.items() if name not in named | point_level}

    baselines = defaultdict(list)
    for cell in cells:
        if selects(comparison.baseline, selectable(cell)):
            baselines[place(cell)].append(cell)
    one_candidate = len({cell.candidate for found in baselines.values() for cell in found}) == 1
    for cell in cells:
        values = selectable(cell)
        if selects(comparison.baseline, values) or not selects(comparison.subject or {}, values):
            continue
        for baseline in baselines[place(cell)]:
            alike = baseline.candidate == cell.candidate
            if across_candidates and not alike:
                alike = "workload" not in named if one_candidate else other_factors(baseline) == other_factors(cell)
                alike = alike or "candidate" in named
            if alike:
                yield cell, baseline, ", ".join(rest(cell))


def pairings(cells: Sequence[Cell], comparisons: Sequence[Comparison]) -> list[Pairing]:
    several = len({cell.candidate for cell in cells}) > 1
    found: dict[tuple[str, str, str, str], Pairing] = {}
    seen = set()
    for comparison in comparisons:
        for subject, baseline, point in _matches(comparison, cells):
            if (id(subject), id(baseline)) in seen:
                continue
            seen.add((id(subject), id(baseline)))
            parts = swept(subject.point), swept(baseline.point)
            differs = tuple(name for name in parts[0] | parts[1] if parts[0].get(name) != parts[1].get(name))
            subject_name, baseline_name = (
                ", ".join(
                    [cell.candidate] * several
                    + [cell.workload] * (subject.workload != baseline.workload)
                    + [its[name] for name in differs if name in its]
                )
                or cell.candidate
                for cell, its in zip((subject, baseline), parts, strict=True)
            )
            key = subject.workload, subject.role, subject_name, baseline_name
            found.setdefault(key, Pairing(*key, differs)).points[point] = subject, baseline
    return list(found.values())
