"""Text and tables as Markdown, in which users' names stay text."""

import re

import pandas as pd


def plain(text: str) -> str:
    """Return the text on one line, escaped so that it is not read as markup or a mention."""
    escaped = re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))
    return escaped.replace("@", "@\N{ZERO WIDTH SPACE}")


def table(cells: pd.DataFrame) -> str:
    """Return a table of text as Markdown, without its empty columns."""
    shown = cells.loc[:, cells.astype(bool).any()].map(plain).rename(columns=plain)
    return shown.to_markdown(index=False, disable_numparse=True) if len(shown.columns) else ""
