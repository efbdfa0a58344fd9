"""Showing things in a notebook's cell."""

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import HTML, display
from markupsafe import escape

from kafkabench.report.words import figure

MOST_ROWS = 60
_KEYS = ["workload", "role", "candidate", "point"]  # hidden if they have only one value


def in_a_notebook() -> bool:
    return get_ipython() is not None


def show(thing: object) -> None:
    """Display an object in the running cell. Outside a notebook, do nothing."""
    if in_a_notebook():
        display(thing)


def show_table(table: pd.DataFrame, if_empty: str) -> None:
    """Display a table with readable numbers and without its empty columns, or else a sentence."""
    if in_a_notebook():
        same = [c for c in _KEYS if c in table and len(table) > 1 and table[c].nunique() == 1]
        cells = (
            table.drop(columns=same)
            .dropna(axis=1, how="all")
            .head(MOST_ROWS)
            .astype(object)
            .map(figure, "ignore")
        )
        more = f"<p>These are the first {MOST_ROWS} of {len(table):,} rows.</p>" * (
            len(table) > MOST_ROWS
        )
        html = (
            cells.fillna("").to_html(index=False) + more
            if len(table)
            else f"<p>{escape(if_empty)}</p>"
        )
        display(HTML(html))


def widen_tables() -> None:
    """Make a notebook show whole reasons and paths, which pandas cuts at 50 characters."""
    if in_a_notebook():
        pd.set_option("display.max_colwidth", None, "display.max_columns", None)
