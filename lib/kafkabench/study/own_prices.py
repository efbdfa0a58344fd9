"""A user's own price list: its rows, and the reading of them from a CSV file."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationInfo, model_validator

from kafkabench.catalog.price_list import HOUR, Price, units
from kafkabench.errors import InputError, suggest
from kafkabench.study.document import read_text
from kafkabench.study.model import Model, Problem, resolve_study_path
from kafkabench.study.values import AnyCase, Name

MAX_BYTES = 2_000_000
Dollars = Annotated[float, Field(ge=0, le=1e6)]
_HEADERS = {"instance_type": "item", "usd_per_hour": "usd", "price": "usd", "price_date": "date"}


def check_item(item: str, unit: str | None, *at: str | int) -> None:
    """Raise a Problem for an unknown item, or for another unit than the item is billed in."""
    known = units().get(item.lower())
    if not known and (unit or "").lower() != HOUR:
        hint = suggest(item, units())
        others = sorted(name for name, its in units().items() if its != HOUR)
        hint = hint if hint.startswith("Did") else suggest(item, others)
        raise Problem(
            f'no price is named "{item}". {hint} For a disk type that is not listed, set '
            "storage_usd_per_gib_month. For such an instance type, set broker_usd_per_hour, or "
            f'give it the unit "{HOUR}" in price_list',
            *at,
        )
    # The "GB" in a cloud's price list is a GiB.
    spellings = {re.sub(r"[^a-z]|(?<=[gm])i", "", each.lower()) for each in (known, unit) if each}
    if len(spellings) > 1:
        raise Problem(f'the price of {item} must be per {known}, not per "{unit}"', *at)


class OwnPrice(Model):
    """One row of a price list. Without a cloud or a region, it applies in all of them."""

    item: Annotated[Name, AnyCase]
    usd: Dollars
    cloud: Annotated[Name, AnyCase] | None = None
    region: Annotated[Name, AnyCase] | None = None
    unit: Name | None = None
    source: Name | None = None
    date: Name | None = None

    @model_validator(mode="after")
    def _known(self, info: ValidationInfo) -> Self:
        if info.context:
            check_item(self.item, self.unit)
        return self

    def price(self) -> Price:
        source = self.source or "your price list"
        return Price(self.usd, units().get(self.item, HOUR), source, self.date)


def _header(cell: str) -> str:
    name = re.sub(r"\W+", "_", cell.strip().lower()).strip("_")
    return _HEADERS.get(name, name)


def _table(path: Path) -> tuple[str, list[tuple[int, dict[str, str]]]]:
    """Return the separator, and the line number and cells of each row below the header."""
    text = read_text(path, MAX_BYTES)
    for separator in ",;\t|":
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        headers = (list(map(_header, row)) for row in reader)
        if not (header := next((row for row in headers if {"item", "usd"} <= set(row)), None)):
            continue
        if header.count("item") + header.count("usd") > 2:
            raise InputError(f"{path} has two columns of items or of prices. Keep one of each.")
        rows = []
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"{path}, line {reader.line_num}: the row has more cells than the header."
                )
            cells = {name: cell.strip() for name, cell in zip(header, row, strict=False)}
            if any(cells.values()) and list(map(_header, row)) != header:
                rows.append((reader.line_num, cells))
        return separator, rows
    raise InputError(f'{path} needs a header row with the columns "item" and "usd".')


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    from kafkabench.study.numbers import currency_of, decimal_mark, read_number  # slow to import

    separator, rows = _table(path)
    mark = decimal_mark(cells.get("usd", "") for _, cells in rows)
    seen: dict[tuple[str, ...], float] = {}
    for line, cells in rows:
        place, amount = f"{path}, line {line}", cells.get("usd", "")
        if {currency_of(amount), cells.get("currency", "").upper()} - {None, "", "USD"}:
            raise InputError(f"{place}: the price must be in US dollars.")
        try:
            check_item(cells.get("item", ""), cells.get("unit"))
            usd = read_number(amount, mark or ("." if separator == "," else None))
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        key = tuple(cells.get(name, "").lower() for name in ("item", "cloud", "region"))
        if seen.setdefault(key, usd) != usd:
            raise InputError(f"{place}: {key[0]} already has another price. Keep one.")
        yield {name: cells[name] for name in OwnPrice.model_fields if cells.get(name)} | {
            "usd": usd
        }


def read_price_list(path: Path) -> list[dict[str, Any]]:
    """Return the rows of a CSV file of prices."""
    try:
        rows = list(_rows(path))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}.") from None
    if not rows:
        raise InputError(f"{path} has no prices below its header.")
    return rows


def with_rows(value: Any, info: ValidationInfo) -> Any:
    """Replace the path of a price list with its rows, so that a run does not depend on the file."""
    is_path = isinstance(value, str) and info.context
    return read_price_list(Path(resolve_study_path(value, info))) if is_path else value
