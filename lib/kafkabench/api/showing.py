"""Showing things in a notebook's cell."""

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display


def in_a_notebook() -> bool:
    return get_ipython() is not None


def show(thing: object) -> None:
    """Show it in the cell that is running. Outside a notebook, do nothing."""
    if in_a_notebook():
        display(thing)


def widen_tables() -> None:
    """Have a notebook show whole reasons and paths, which pandas cuts at 50 characters."""
    if in_a_notebook():
        pd.set_option("display.max_colwidth", None, "display.max_columns", None)
