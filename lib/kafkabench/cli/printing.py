"""Tables on standard output, for people or for programs."""

import json
import sys
from collections.abc import Sequence

import pandas as pd

from kafkabench.report.words import figure
from kafkabench.store.spreadsheets import plain_rows, table_csv


def _aligned(values: pd.Series) -> list[str]:
    """A column's heading and cells, all of one width. A column with no values has none."""
    cells = [figure(value) for value in values.astype(object)]
    if not any(cells):
        return []
    texts = [str(values.name), *cells]
    align = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
    width = max(map(len, texts))
    return [align(text, width) for text in texts]


def print_table(table: pd.DataFrame, form: str, brief: Sequence[str] = ()) -> None:
    """Print a table. People see the columns in `brief`; programs get them all, unrounded."""
    if form == "csv":
        sys.stdout.write(table_csv(table))
    elif form == "json":
        print(json.dumps(plain_rows(table), indent=1))
    elif len(table):
        columns = filter(None, (_aligned(table[name]) for name in brief or table))
        print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
