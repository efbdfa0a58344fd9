"""Tables for other programs: as CSV that a spreadsheet can open safely, or as plain rows."""

import re
from typing import Any

import pandas as pd

from kafkabench.store.files import csv_text

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `unguarded` reverses it."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-?[\d.]+", text) else text


def unguarded(text: str) -> str:
    """Return the text as it was before `as_text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: Any) -> object:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if pd.isna(value) else value


def table_csv(table: pd.DataFrame) -> str:
    """Return the table as CSV, unrounded, with text that a spreadsheet cannot run."""
    rows = ([_cell(value) for value in row] for row in table.astype(object).to_numpy())
    return csv_text([as_text(name) for name in table.columns], rows)


def plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows for JSON, with None for every kind of missing value."""
    rows: list[dict[str, Any]] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows
