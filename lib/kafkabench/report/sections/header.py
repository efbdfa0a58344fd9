"""The top of the paper: its title, the answer, one chart, and then the abstract and caveats."""

from dataclasses import replace
from pathlib import Path

from markupsafe import Markup

from kafkabench.report import markdown
from kafkabench.report.blocks import BILL_HEADER, Section, bullets, joined, paragraph
from kafkabench.report.exhibits import Exhibit, Picture, Place
from kafkabench.report.sections import decision, standings
from kafkabench.report.sections.author import author_text
from kafkabench.report.sections.opening import Opening
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import listed
from kafkabench.store.records import RunRecord

_FIRST = ["bill", "bad-day", "leaders"]  # the charts that answer the question


def _origin(run: RunRecord) -> str:
    if run.credit:
        return f"Published by {run.credit.publisher}; not measured here"
    if run.rehearsal:
        return f"Rehearsed on {run.created_at:%Y-%m-%d}"
    return f"{'Measured' if run.study else 'Imported'} on {run.created_at:%Y-%m-%d}"


def title(paper: Paper, author: Path | None) -> str:
    runs = paper.data.runs
    text = (
        author_text(author, "title").lstrip("# ")
        or next((run.title for run in runs if run.title), None)
        or f"Apache Kafka benchmark: {listed(run.name for run in runs)}"
    )
    return f"Rehearsal: {text}" if paper.data.rehearsed else text


def authors(paper: Paper, author: Path | None) -> str:
    """Those of authors.md, one on each line, or else of the studies."""
    typed = [line.lstrip("-* ").strip() for line in author_text(author, "authors").splitlines()]
    names = list(filter(None, typed)) or [name for run in paper.data.runs for name in run.authors]
    return listed(names, most=len(names) + 1)


def _first_chart(paper: Paper) -> Exhibit | None:
    charts = [e for e in paper.within(Place.FINDINGS) if isinstance(e.content, Picture)]
    answers = [chart for name in _FIRST for chart in charts if chart.name == name]
    return next(iter(answers + charts), None)


def _part(kind: str, heading: str, body: Markup) -> Markup:
    label = Markup('<p class="label">{}</p>').format(heading) if heading else ""
    return Markup('<div class="{}">{}{}</div>').format(kind, label, body) if body else Markup()


def header(paper: Paper, opening: Opening, author: Path | None) -> Section:
    if paper.data.rehearsed:  # its figures support nothing, so none of them leads
        paper = replace(paper, exhibits=[])
    first = _first_chart(paper)
    passed_over = [*_FIRST, "decision"] if opening.is_bill else _FIRST
    own = [e for e in paper.within(Place.FINDINGS) if e is not first and e.name not in passed_over]
    byline = ". ".join(
        filter(None, [authors(paper, author), listed(map(_origin, paper.data.runs))])
    )
    parts = [
        Markup("<h1>{}</h1>").format(title(paper, author)),
        _part("finding", "", joined([*map(paragraph, opening.answer), paragraph(*opening.alerts)])),
        Markup(paper.plainly(first) if first else ""),
        _part("advice", "What to do", paragraph(*opening.advice)),
        Markup('<p class="origin">{}.</p>').format(byline),
        _part("abstract", "Abstract", joined(map(paragraph, opening.abstract))),
        _part("caveats", "Caveats", bullets(opening.caveats)),
        *map(Markup, paper.write(Place.FINDINGS, decision.WRITERS, only=own)),
    ]
    start = Markup(BILL_HEADER if opening.is_bill else "<header>")
    return Section(start + joined(parts) + Markup("</header>"))


def summary(paper: Paper, opening: Opening, author: Path | None) -> str:
    """The same in Markdown, for a pull request or a chat."""
    sentences = [text.striptags() for text in opening.answer]
    sentences += [" ".join(opening.alerts), " ".join(opening.advice)]
    caveats = "\n".join(f"- {markdown.plain(text)}" for text in opening.caveats)
    parts = [
        f"### {markdown.plain(title(paper, author))}",
        *map(markdown.plain, sentences),
        standings.as_markdown(opening.contest) if opening.contest else "",
        caveats,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
