"""Checks that rows of different configurations are not counted as repeats of one another."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kafkabench.errors import InputError
from kafkabench.importing.sheets import Sheet
from kafkabench.importing.table_rows import Row
from kafkabench.importing.unread_columns import Meaning, unread_columns
from kafkabench.study.numbers import is_empty

_IDENTITY = ("candidate", "workload", "point", "role", "purpose")


def _cluster_properties(row: Row) -> dict[str, str]:
    """Return the values that are fixed for a cluster, each as a part of a candidate's name."""
    named = {name: row.settings.get(name) for name in ("kafka", "jdk")}
    named["brokers"] = f"{row.numbers['brokers']:g}" if "brokers" in row.numbers else None
    parts = {name: f"{name}={value}" if value else "" for name, value in named.items()}
    return {"instance_type": row.settings.get("instance_type", "")} | parts


def _split_candidates(rows: Sequence[Row]) -> list[Row]:
    """Return the rows with a separate candidate for each kind of machine and software."""
    values = defaultdict[tuple[str, str], set[str]](set)
    for row in rows:
        for name, part in _cluster_properties(row).items():
            values[row.texts.get("candidate", ""), name].update(filter(None, [part]))

    def named(row: Row) -> Row:
        own = row.texts.get("candidate", "")
        parts = [
            part for name, part in _cluster_properties(row).items() if len(values[own, name]) > 1
        ]
        name = ", ".join(filter(None, [own, *parts]))
        return replace(row, texts=row.texts | {"candidate": name}) if any(parts) else row

    return list(map(named, rows))


def _has_value(cell: str) -> bool:
    return cell.lower() == "none" or not is_empty(cell)  # none may be a codec


def _require_same_unknown_columns(sheet: Sheet, rows: Sequence[Row]) -> None:
    cells = dict(sheet.rows)
    for column in (index for index, meaning in unread_columns(sheet) if meaning is Meaning.UNKNOWN):
        firsts: dict[object, Row] = {}
        for row in (row for row in rows if _has_value(cells[row.number][column])):
            # With no candidate column, each of a manifest's files is a candidate of its own.
            own = None if "candidate" in row.texts else row.texts.get("file")
            group = *map(row.texts.get, _IDENTITY), str(row.settings), own
            first = firsts.setdefault(group, row)
            one, other = cells[first.number][column], cells[row.number][column]
            if one.casefold() != other.casefold():
                header, name = sheet.header[column].strip(), sheet.names[column]
                raise InputError(
                    f"{sheet.source}: rows {first.number} and {row.number} would count as repeats, "
                    f'but they differ in the column "{header}" ("{one}" and "{other}"). If it is a '
                    f"setting, name it set.{name}, or add --column {name}=set.{name}. If it is "
                    f"not, remove it, or add --column {name}=ignore."
                )


def distinct_rows(sheet: Sheet, rows: Sequence[Row]) -> list[Row]:
    """Return the rows with distinct candidates. Raise if repeats differ in an unknown column."""
    named = _split_candidates(rows)
    _require_same_unknown_columns(sheet, named)
    return named
