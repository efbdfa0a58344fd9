"""The pieces of a paper as HTML, numbered, with each table and figure also saved as a file."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.formats.sheets import as_text
from kafkabench.report.chart import Chart
from kafkabench.report.words import figure, short_point
from kafkabench.store.folders import csv_text, write_whole

MOST_ROWS = 40
GENERATED = re.compile(r"(table|figure)-\d+-[a-z-]+\.(csv|svg)")
Column = Any  # a heading, or a heading with the function that formats its values


def table_csv(table: pd.DataFrame) -> str:
    """Unknown is empty, and text stays text in a spreadsheet."""

    def cell(value: Any) -> object:
        if isinstance(value, str):
            return as_text(value)
        return "" if pd.isna(value) else str(value).lower() if isinstance(value, bool) else value

    return csv_text(
        [as_text(name) for name in table.columns], (list(map(cell, row)) for row in table.astype(object).to_numpy())
    )


def joined(parts: Iterable[str | None]) -> Markup:
    return Markup("\n").join(part for part in parts if part)


def paragraph(*sentences: str | None) -> Markup:
    return Markup("<p>{}</p>").format(Markup(" ").join(filter(None, sentences))) if any(sentences) else Markup()


def bullets(items: Iterable[str]) -> Markup:
    inner = joined(Markup("<li>{}</li>").format(item) for item in items)
    return Markup("<ul>{}</ul>").format(inner) if inner else Markup()


@dataclass(frozen=True)
class Section:
    html: Markup

    def _repr_html_(self) -> str:
        return str(self.html)


def section(title: str, parts: Iterable[str | None]) -> Section:
    """With nothing to say, a section is left out altogether."""
    body = joined(parts)
    anchor = re.sub(r"\W+", "-", title.lower())
    return Section(Markup('<section><h2 id="{}">{}</h2>\n{}</section>').format(anchor, title, body) if body else body)


class Exhibits:
    def __init__(self, out: Path | None) -> None:
        self.out = out
        self._numbers: dict[str, dict[tuple[str, str, str], int]] = {"table": {}, "figure": {}}

    def save(self, name: str, text: str) -> None:
        if self.out:
            write_whole(self.out / name, text)

    def _number(self, kind: str, slug: str, caption: str, content: str) -> tuple[int, str]:
        """A cell that is run again keeps its number. Two exhibits with one caption do not share a number or a file."""
        number = self._numbers[kind].setdefault((slug, caption, content), len(self._numbers[kind]) + 1)
        return number, f"{kind}s/{kind}-{number:02}-{slug}"

    def figure(self, slug: str, chart: Chart | str | None, caption: str) -> Markup:
        if chart is None:
            return Markup()
        number, name = self._number("figure", slug, caption, chart.svg if isinstance(chart, Chart) else chart)
        if isinstance(chart, Chart):
            self.save(f"{name}.svg", chart.svg)
        return Markup("<figure>{}<figcaption><b>Figure {}.</b> {}</figcaption></figure>").format(chart, number, caption)

    def table(
        self, slug: str, table: pd.DataFrame, caption: str, columns: Mapping[str, Column] | None = None
    ) -> Markup:
        """`columns` gives headings, and formats where the usual one will not do. Empty columns are left out."""
        if table.empty:
            return Markup()
        columns = {key: spec for key, spec in (columns or {key: key for key in table}).items() if key in table}
        number, name = self._number("table", slug, caption, content := table_csv(table[list(columns)]))
        self.save(f"{name}.csv", content)
        shown = {}
        for key, spec in columns.items():
            heading, show = (spec, short_point if key == "point" else figure) if isinstance(spec, str) else spec
            texts = [show(value) for value in table[key].head(MOST_ROWS).astype(object)]
            if any(texts):
                kind = "number" if all(re.fullmatch(r"[-−+\d,.%× to]*", text) for text in texts) else "text"
                shown[key] = [Markup('<th scope="col" class="{}">{}</th>').format(kind, heading)]
                shown[key] += [Markup('<td class="{}">{}</td>').format(kind, _breakable(text)) for text in texts]
        head, *body = (Markup("<tr>{}</tr>").format(Markup().join(row)) for row in zip(*shown.values(), strict=True))
        if len(table) > MOST_ROWS:
            caption += f" These are the first {MOST_ROWS} of {len(table):,} rows; {name}.csv has them all."
        return Markup(
            '<div class="table{}"><p class="caption"><b>Table {}.</b> {}</p>'
            '<div class="scroll" tabindex="0"><table><thead>{}</thead><tbody>{}</tbody></table></div></div>'
        ).format((" short" if len(body) <= 16 else ""), number, caption, head, joined(body))


def _breakable(text: str) -> Markup:
    """Let a long word, such as a path or a setting, wrap: in print there is no scrolling."""
    pieces = re.findall(r"\S{0,21}?[=/](?=\S)|\S{22}(?=\S)|\S+|\s+", text) if re.search(r"\S{17}", text) else [text]
    return Markup("<wbr>").join(pieces)
