"""Paragraphs, lists and sections as HTML, in which all other text stays text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup

BILL_HEADER = '<header class="bill">'  # of a paper whose whole answer is its bill


def joined(parts: Iterable[str | None]) -> Markup:
    return Markup("\n").join(part for part in parts if part)


def paragraph(*sentences: str | None) -> Markup:
    """A paragraph of those sentences that are not empty. With none, nothing."""
    text = Markup(" ").join(filter(None, sentences))
    return Markup("<p>{}</p>").format(text) if text else Markup()


def bullets(items: Iterable[str]) -> Markup:
    inner = joined(Markup("<li>{}</li>").format(item) for item in items)
    return Markup("<ul>{}</ul>").format(inner) if inner else Markup()


def strong(claim: str, rest: str = "") -> Markup:
    """A sentence that opens with its claim in bold."""
    return Markup("<strong>{}</strong>{}").format(claim, rest)


@dataclass(frozen=True)
class Section:
    """A part of the paper, which shows itself in a notebook's cell."""

    html: Markup

    def _repr_html_(self) -> str:
        return str(self.html)


def section(title: str, parts: Iterable[str | None]) -> Section:
    """The parts under a heading. With nothing to say, a section is left out altogether."""
    body = joined(parts)
    if not body:
        return Section(body)
    anchor = re.sub(r"\W+", "-", title.lower())
    return Section(Markup('<section><h2 id="{}">{}</h2>\n{}</section>').format(anchor, title, body))
