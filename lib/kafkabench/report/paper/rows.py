"""Jinja filters that select from a saved table, which templates see as a list of dictionaries."""

from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import Any

Row = dict[str, Any]
MOST_PIVOT_COLUMNS = 6


def where(rows: Iterable[Row], **values: Any) -> list[Row]:
    """Return the rows that have these values."""
    return [row for row in rows if all(row.get(name) == value for name, value in values.items())]


def like(rows: Iterable[Row], other: Row, columns: Sequence[str]) -> list[Row]:
    """Return the rows that agree with `other` in these columns."""
    return where(rows, **{name: other.get(name) for name in columns})


def unlike_any(rows: Iterable[Row], others: Iterable[Row], columns: Sequence[str]) -> list[Row]:
    """Return the rows that agree with none of the `others` in these columns."""
    keys = {tuple(map(row.get, columns)) for row in others}
    return [row for row in rows if tuple(map(row.get, columns)) not in keys]


def having(rows: Iterable[Row], column: str) -> list[Row]:
    """Return the rows that have a value in this column."""
    return [row for row in rows if row.get(column) is not None]


def column(rows: Iterable[Row], name: str) -> list[Any]:
    """Return the values of a column that are known."""
    return [row[name] for row in having(rows, name)]


def distinct(rows: Iterable[Row], name: str) -> list[Any]:
    return list(dict.fromkeys(column(rows, name)))


def median(rows: Iterable[Row], name: str) -> Any:
    """Return the lower median of a column, which is always one of the table's own values."""
    values = column(rows, name)
    return median_low(values) if values else None


def groups(rows: Iterable[Row], *columns: str) -> list[list[Row]]:
    """Group the rows by these columns, in the order of the table."""
    found: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        found.setdefault(tuple(map(row.get, columns)), []).append(row)
    return list(found.values())


def pivot(rows: Sequence[Row], across: str, value: str) -> list[Row]:
    """Return a row for each point and a column for each value of `across`, if that is compact."""
    names, points = distinct(rows, across), groups(rows, "point")
    if not 1 < len(names) <= MOST_PIVOT_COLUMNS or len(points) < 2 or "point" in names:
        return []
    return [{"point": its[0]["point"]} | {r[across]: r.get(value) for r in its} for its in points]


FILTERS = [where, like, unlike_any, having, column, distinct, median, groups, pivot]
