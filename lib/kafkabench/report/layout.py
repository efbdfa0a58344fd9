"""Tables and figures as numbered HTML, each also saved as a file."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.report.blocks import joined
from kafkabench.report.charts.canvas import image
from kafkabench.report.exhibits import Picture, slug_of
from kafkabench.report.words import figure
from kafkabench.store.files import write_whole
from kafkabench.store.spreadsheets import table_csv

MOST_ROWS = 40
SHORT_ROWS = 16  # a table of no more is kept on one page


@dataclass(frozen=True)
class Column:
    """A heading, with the function that writes each value under it."""

    heading: str
    show: Callable[[Any], str] = figure


Columns = Mapping[str, str | Column]  # a heading alone takes the usual format
KEY_HEADINGS: Columns = {
    "workload": "Workload",
    "role": Column("Clients", "{}s".format),
    "candidate": "Candidate",
    "point": "Settings",
}


def added_columns(table: pd.DataFrame, usual: Collection[str]) -> Columns:
    """The columns that a researcher added to a usual table, under their own names."""
    return {name: name for name in table if name not in usual}


def _breakable(text: str) -> Markup:
    """Let a long word, such as a path or a setting, wrap: in print there is no scrolling."""
    if not re.search(r"\S{17}", text):
        return Markup.escape(text)
    return Markup("<wbr>").join(re.findall(r"\S{0,21}?[=/](?=\S)|\S{22}(?=\S)|\S+|\s+", text))


def _cells(values: pd.Series, column: Column) -> list[Markup]:
    """The heading and cells of a column, or nothing if all of them are empty."""
    texts = [column.show(value) for value in values.astype(object)]
    if not any(texts):
        return []
    kind = "number" if all(re.fullmatch(r"[-−+\d,.%× to]*", text) for text in texts) else "text"
    return [
        Markup('<th scope="col" class="{}">{}</th>').format(kind, column.heading),
        *(Markup('<td class="{}">{}</td>').format(kind, _breakable(text)) for text in texts),
    ]


class Layout:
    """Numbers the exhibits of one paper as they are laid out. With `out`, it saves each there."""

    def __init__(self, out: Path | None) -> None:
        self.out = out
        self.aside: dict[str, Callable[[], Markup]] | None = None  # for an appendix, if it has one
        self._numbers: dict[str, dict[tuple[str, str], int]] = {"table": {}, "figure": {}}

    def save(self, name: str, text: str) -> None:
        if self.out:
            write_whole(self.out / name, text)

    def _number(self, kind: str, caption: str, content: str) -> int:
        """The next number, or the one that this exhibit got when its cell last ran."""
        numbers = self._numbers[kind]
        return numbers.setdefault((caption, content), len(numbers) + 1)

    def figure(self, name: str, picture: Picture | Markup, caption: str) -> Markup:
        """A numbered figure of a chart, or of an image that is already HTML."""
        html = image(picture.svg, picture.alt) if isinstance(picture, Picture) else picture
        number = self._number("figure", caption, html)
        if isinstance(picture, Picture):
            self.save(f"figures/figure-{number:02}-{slug_of(name)}.svg", picture.svg)
        return Markup("<figure>{}<figcaption><b>Figure {}.</b> {}</figcaption></figure>").format(
            html, number, caption
        )

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        columns: Columns | None = None,
        kept: str = "first",
    ) -> Markup:
        """A numbered table of those `columns` that it has, or of all. Empty ones are left out.

        `kept` says which rows come first, for the caption of a table that is too long.
        """
        wanted = columns or added_columns(table, ())
        shown = {
            key: Column(c) if isinstance(c, str) else c for key, c in wanted.items() if key in table
        }
        cells = [_cells(table[key].head(MOST_ROWS), column) for key, column in shown.items()]
        if not any(cells):
            return Markup()
        content = table_csv(table[list(shown)])
        number = self._number("table", caption, content)
        file = f"tables/table-{number:02}-{slug_of(name)}.csv"
        self.save(file, content)
        if len(table) > MOST_ROWS:
            caption += (
                f" These are the {kept} {MOST_ROWS} of {len(table):,} rows; {file} has them all."
            )
        rows = zip(*filter(None, cells), strict=True)
        head, *body = (Markup("<tr>{}</tr>").format(Markup().join(row)) for row in rows)
        return Markup(
            '<div class="table{}"><p class="caption"><b>Table {}.</b> {}</p>'
            '<div class="scroll" tabindex="0">'
            "<table><thead>{}</thead><tbody>{}</tbody></table></div></div>"
        ).format(" short" if len(body) <= SHORT_ROWS else "", number, caption, head, joined(body))
