"""Tables on standard output, for people or for programs."""

import json
import sys

import pandas as pd

from kafkabench.analysis.cells import plain_rows
from kafkabench.report.blocks import table_csv
from kafkabench.report.words import figure


def print_table(table: pd.DataFrame, form: str, brief: str = "") -> None:
    """`brief` names the columns that people see. Programs get them all, unrounded."""
    if form == "csv":
        sys.stdout.write(table_csv(table))
    elif form == "json":
        print(json.dumps(plain_rows(table), indent=1))
    elif len(table):
        texts = {name: [figure(value) for value in table[name].astype(object)] for name in brief.split() or table}
        columns = []
        for name, cells in ((name, cells) for name, cells in texts.items() if any(cells)):
            width = max(map(len, [name, *cells]))
            align = str.rjust if pd.api.types.is_numeric_dtype(table[name]) else str.ljust
            columns.append([align(text, width) for text in [name, *cells]])
        print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))
