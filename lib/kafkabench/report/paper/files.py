"""The files beside the paper: whole tables, a Markdown summary and the leader's settings."""

from collections.abc import Iterator

import javaproperties
import pandas as pd
from bs4 import BeautifulSoup

from kafkabench.report import markdown
from kafkabench.report.paper.numbering import cell_text
from kafkabench.report.paper.rendering import Paper
from kafkabench.report.paper.rows import distinct, where
from kafkabench.report.words import phrases
from kafkabench.store.spreadsheets import table_csv

MOST_IN_SUMMARY = 8
_ALWAYS_WRITTEN = {"summary", "rank", "compare", "cost", "variance", "warmup"}
Files = Iterator[tuple[str, str]]


def texts(html: str, selector: str) -> list[str]:
    """Return the plain text of each element of a paper's header that a CSS selector matches."""
    top = BeautifulSoup(html.partition("</header>")[0].rpartition("<header")[2], "html.parser")
    return [" ".join(element.get_text().split()) for element in top.select(selector)]


def _tables(paper: Paper) -> Files:
    frames = {name: table.frame() for name, table in paper.tables.items()}
    bill = frames["bill"]
    has_price = bill["usd_per_month"].notna()
    for name, frame in (frames | {"bill": bill[has_price], "unbilled": bill[~has_price]}).items():
        if len(frame) or name in _ALWAYS_WRITTEN:
            flat = frame.astype(object).map(
                lambda v: "; ".join(map(str, v)) if isinstance(v, list) else v
            )
            yield f"tables/{name}.csv", table_csv(flat)


def _summary(paper: Paper, header: str) -> str:
    answer = paper.macros("answer")
    rows = answer.contest if len(answer.contest) > 1 and answer.has_results else []
    columns = paper.columns(paper.keys(rows), answer.STANDING_COLUMNS if rows else {})
    cells = {
        heading: [cell_text(row, key, show) for row in rows[:MOST_IN_SUMMARY]]
        for key, (heading, show) in columns.items()
    }
    parts = [
        f"### {markdown.plain(texts(header, 'h1')[0])}",
        *map(markdown.plain, texts(header, ".finding p, .advice p:not(.label)")),
        markdown.table(pd.DataFrame(cells)),
        f"These are the best {MOST_IN_SUMMARY} of {len(rows):,}." * (len(rows) > MOST_IN_SUMMARY),
        "\n".join(f"- {markdown.plain(text)}" for text in texts(header, ".caveats li")),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _properties(paper: Paper) -> Files:
    settings, leader = paper.saved["settings"], paper.macros("answer").leader
    if not (settings and leader):
        return
    name = phrases(leader["candidate"], leader["point"])
    comment = f" {name}: {leader['standing']} in {leader['workload']}.\n Nothing else was set."
    for owner in dict.fromkeys(["broker", "producer", "consumer", *distinct(settings, "owner")]):
        values = {row["name"]: str(row["value"]) for row in where(settings, owner=owner)}
        yield f"{owner}.properties", javaproperties.dumps(values, comments=comment, timestamp=False)


def files(paper: Paper, header: str) -> dict[str, str]:
    """Return the text of each file by its name. `header` is the HTML of the paper's findings."""
    return {
        "summary.md": _summary(paper, header),
        **dict(_tables(paper)),
        **dict(_properties(paper)),
    }
