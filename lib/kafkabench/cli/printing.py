"""Tables on standard output, for people or for programs."""

import json
import sys
from collections.abc import Sequence

import pandas as pd
import tabulate

from kafkabench.report.words import figure
from kafkabench.store.spreadsheets import plain_rows, table_csv

tabulate.MIN_PADDING = 0


def print_table(table: pd.DataFrame, form: str, brief: Sequence[str] = ()) -> None:
    """Print a table. People see the columns in `brief`; programs get them all, unrounded."""
    if form == "csv":
        sys.stdout.write(table_csv(table))
    elif form == "json":
        print(json.dumps(plain_rows(table), indent=1))
    elif len(table):
        shown = table[list(brief or table)]
        cells = shown.astype(object).map(figure)
        cells = cells.loc[:, cells.astype(bool).any()]
        sides = ["right" if pd.api.types.is_numeric_dtype(shown[c]) else "left" for c in cells]
        print(
            tabulate.tabulate(
                cells, "keys", "plain", showindex=False, disable_numparse=True, colalign=sides
            )
        )
