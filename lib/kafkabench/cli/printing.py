"""Tables on standard output, for people or for programs."""

import json
import sys
import textwrap
from collections.abc import Sequence
from functools import partial

import pandas as pd
import tabulate

from kafkabench.report.words import figure
from kafkabench.store.spreadsheets import plain_rows, table_csv

tabulate.MIN_PADDING = 0
WIDTH = 100


def _text(cells: pd.DataFrame, sides: dict[str, str], widths: dict[str, int]) -> str:
    wrapped = cells.assign(
        **{name: cells[name].map(partial(textwrap.fill, width=n)) for name, n in widths.items()}
    )
    align = [sides[name] for name in cells]
    return str(
        tabulate.tabulate(
            wrapped, "keys", "plain", showindex=False, disable_numparse=True, colalign=align
        )
    )


def _fitted(cells: pd.DataFrame, sides: dict[str, str], optional: Sequence[str]) -> str:
    """Return a table of at most WIDTH columns: drop optional columns, and then wrap names."""
    widths = {name: max(len(name), cells[name].str.len().max()) for name in cells}

    def excess() -> int:
        return sum(widths.values()) + 2 * (len(widths) - 1) - WIDTH

    for name in reversed(optional):
        if name in widths and excess() > 0:
            del widths[name]
    names = [name for name in widths if sides[name] == "left"]
    while excess() > 0 and (wide := [name for name in names if widths[name] > len(name)]):
        widths[max(wide, key=widths.__getitem__)] -= 1
    return _text(cells[list(widths)], sides, {name: widths[name] for name in names})


def print_table(
    table: pd.DataFrame, form: str, brief: Sequence[str] = (), optional: Sequence[str] | None = None
) -> None:
    """Print a table. People see the columns in `brief`; programs get them all, unrounded.

    With `optional`, the table is fitted to the width, and those columns are added while they fit.
    """
    if form == "csv":
        sys.stdout.write(table_csv(table))
    elif form == "json":
        print(json.dumps(plain_rows(table), indent=1))
    elif len(table):
        shown = table[[*(brief or table), *(optional or [])]]
        cells = shown.astype(object).map(figure)
        cells = cells.loc[:, cells.astype(bool).any()]
        sides = {c: "right" if pd.api.types.is_numeric_dtype(shown[c]) else "left" for c in cells}
        print(_text(cells, sides, {}) if optional is None else _fitted(cells, sides, optional))
