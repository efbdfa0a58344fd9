"""Text and tables as Markdown, in which users' names stay text."""

import re
from collections.abc import Mapping, Sequence


def plain(text: str) -> str:
    """Text on one line that no renderer takes for markup, a link or a mention."""
    escaped = re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))
    return escaped.replace("@", "@\N{ZERO WIDTH SPACE}")


def table(columns: Mapping[str, Sequence[str]]) -> str:
    """A table of those columns that have any text."""
    shown = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    if not shown:
        return ""
    head, *body = (" | ".join(map(plain, row)) for row in zip(*shown, strict=True))
    return "\n".join(f"| {row} |" for row in [head, " | ".join(["---"] * len(shown)), *body])
