"""Rendering the paper's templates from the saved tables."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from markupsafe import Markup

from kafkabench.errors import InputError
from kafkabench.report import words
from kafkabench.report.exhibits import Exhibit, Picture, StoredTable, standard_tables
from kafkabench.report.names import Names
from kafkabench.report.paper import rows as row_filters
from kafkabench.report.paper.author import author_html, author_text
from kafkabench.report.paper.numbering import MOST_ROWS, Columns, Numbering
from kafkabench.report.paper.rows import Row
from kafkabench.study.point_labels import swept

_ADDED = "added columns"  # a key of each row of a standard table
_WORDS: list[Callable[..., str]] = [
    words.figure,
    words.exact,
    words.signed,
    words.rough,
    words.number,
    words.count,
    words.listed,
]
_WORDS += [words.sentence, words.quoted, words.amount, words.dollars, words.duration]
_WORDS += [words.shortened]
_FORMATS: dict[str, Callable[..., str]] = {each.__name__: each for each in _WORDS} | {
    "signed2": partial(words.signed, digits=2),
    "percent_unless_zero": lambda pct: words.signed(pct).lstrip("+") if pct else "",
    "whole": "{:,.0f}".format,
    "multiple": "{:.2f}×".format,
    "yes_or_no": lambda flag: "yes" if flag else "no",
}
_NOT_IN_A_PLAN = ["results", "comparisons", "cost", "limits", "warmup", "variance", "conclusion"]
_KEY_HEADINGS = {
    "workload": "Workload",
    "role": "Clients",
    "candidate": "Candidate",
    "point": "Settings",
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= _FORMATS | {each.__name__: each for each in row_filters.FILTERS}
    environment.filters["swept"] = swept
    environment.filters["display_name"] = pass_context(lambda page, name: page["names"].name(name))
    return environment


def _tidy(html: str) -> Markup:
    """Collapse the white space that the templates' layout leaves, and drop empty elements."""
    parts = re.split(r"(<pre>.*?</pre>)", html, flags=re.DOTALL)
    for index in range(0, len(parts), 2):
        text = re.sub(r"\s*\n\s*", " ", parts[index])
        text = re.sub(r"(<(?:p|li|strong)>) | (</(?:p|li|strong)>)", r"\1\2", text)
        parts[index] = re.sub(r"<ul> ?</ul>", "", re.sub(r"<(p|li)></\1> ?", "", text))
    return Markup("".join(parts).strip())


def assumptions(bill: StoredTable, target: StoredTable) -> list[str]:
    """Return what a bill assumes, as the sentences that its section of the paper has."""
    macros: Any = _environment().get_template("assumptions.html.j2").module
    items = _tidy(macros.assumptions(bill.rows(), target.rows()[0])).split("</li>")
    return list(filter(None, (item.striptags() for item in items)))


class Paper:
    """One paper's saved tables and figures, and the functions with which templates show them."""

    def __init__(
        self, names: Names, exhibits: list[Exhibit], out: Path | None, author: Path | None
    ) -> None:
        self.names, self._exhibits, self._author = names, exhibits, author
        self.numbering = Numbering(_environment().get_template("exhibits.html.j2").module, out)
        self.tables = standard_tables(exhibits)
        for name, notebook in {
            "summary": "results",
            "bill": "cost",
            "rank": "improvement",
            "compare": "improvement",
        }.items():
            if name not in self.tables:
                raise InputError(
                    f'The paper is written from a table "{name}", which the {notebook} notebook '
                    "has not saved. Run that notebook to its end."
                )
        self.saved = defaultdict[str, list[Row]](list)
        for name, table in self.tables.items():
            self.saved[name.replace("-", "_")] = [
                row | {_ADDED: table.added} for row in table.rows()
            ]
        self._key_formats = {
            "candidate": names.side,
            "baseline": names.side,
            "workload": names.name,
            "point": names.point,
            "role": "{}s".format,
        }
        self._context = {
            "paper": self,
            "names": names,
            "saved": self.saved,
            "overview": self.saved["overview"][0],
            "version": version("kafkabench"),
            "CHOICE": ["candidate", "workload", "point"],
            "KEY": list(_KEY_HEADINGS),
            "MOST_WORKLOADS": 12,
        }

    def render(self, template: str, **values: object) -> Markup:
        """Return a section. The paper of a savings plan has its own versions of some."""
        names = [template]
        if self.saved["overview"][0]["confirms_a_plan"]:
            names.insert(0, "plan/own" if template in _NOT_IN_A_PLAN else f"plan/{template}")
        found = _environment().select_template([f"{name}.html.j2" for name in names])
        return _tidy(found.render(self._context | values | {"section": template}))

    def macros(self, template: str) -> Any:
        return _environment().get_template(f"{template}.html.j2").make_module(self._context)

    def author_text(self, name: str) -> str:
        return author_text(self._author, name)

    def author_html(self, name: str) -> Markup:
        return author_html(self._author, name, self.numbering)

    def caption(self, name: str) -> str:
        """Return the caption with which a standard table was saved."""
        return next((e.caption for e in self._exhibits if e.content is self.tables.get(name)), "")

    def own(self, section: str) -> list[Exhibit]:
        """Return a section's figures, and the tables that no template knows."""
        within = (each for each in self._exhibits if each.section == section)
        return [e for e in within if isinstance(e.content, Picture) or not e.content.is_standard]

    def show(self, *exhibits: Exhibit) -> Markup:
        """Return exhibits with their numbers and captions, as they were saved."""
        return Markup("\n").join(
            self.numbering.figure(each.name, each.content, each.caption)
            if isinstance(each.content, Picture)
            else self.numbering.table(
                each.name,
                each.content.rows(),
                each.caption,
                {name: (name, words.figure) for name in each.content.columns},
            )
            for each in exhibits
        )

    def keys(self, rows: Sequence[Row], *always: str) -> dict[str, str]:
        """Return the headings of the key columns that differ among these rows."""
        differs = [key for key in _KEY_HEADINGS if len(row_filters.distinct(rows, key)) > 1]
        return {
            key: heading for key, heading in _KEY_HEADINGS.items() if key in [*differs, *always]
        }

    def columns(self, *given: Mapping[Any, Any]) -> Columns:
        """Return full columns from a heading each, or from a heading and the name of a format."""
        return {
            key: (it, self._key_formats.get(key, words.figure))
            if isinstance(it, str)
            else (it[0], _FORMATS[it[1]])
            for part in given
            for key, it in part.items()
        }

    def _best_first(self, rows: Sequence[Row]) -> list[Row] | None:
        if "improvement_pct" in rows[0]:
            return sorted(rows, key=lambda row: -(row["improvement_pct"] or 0))
        key = [name for name in ("workload", "candidate", "point") if name in rows[0]]
        places: dict[tuple[object, ...], int] = {}
        for ranked in row_filters.groups(self.saved["rank"], "workload"):
            for place, row in enumerate(ranked):
                places.setdefault(tuple(row[name] for name in key), place)
        last = len(self.saved["rank"])
        return (
            sorted(rows, key=lambda row: places.get(tuple(row[k] for k in key), last))
            if key
            else None
        )

    def table(
        self,
        name: str,
        rows: Sequence[Row],
        caption: str,
        *columns: Mapping[Any, Any],
        added: bool = True,
    ) -> Markup:
        """Return a numbered table, with any columns that a researcher `added` to its rows.

        If it is too long to print, its best rows are kept.
        """
        extra = rows[0].get(_ADDED, []) if rows and added else []
        shown = self.columns(*columns, {name: name for name in extra})
        best = self._best_first(rows) if len(rows) > MOST_ROWS else None
        text = _tidy(Markup.escape(caption)).unescape()
        return self.numbering.table(name, best or rows, text, shown, "best" if best else "first")
