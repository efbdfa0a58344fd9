"""`Whitepaper`: each method is one section, which the whitepaper notebook shows in a cell."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from kafkabench.api.draft import Draft
from kafkabench.api.results import Results
from kafkabench.api.showing import show
from kafkabench.api.untouched import untouched_exhibits
from kafkabench.errors import InputError
from kafkabench.places import in_workspace
from kafkabench.report import takeaway
from kafkabench.report.blocks import Section, section
from kafkabench.report.exhibits import NOTEBOOKS, Exhibit, Picture, Place, flat_table, stamp_of
from kafkabench.report.layout import Layout
from kafkabench.report.sections import bill, comparisons, ending, header, limits, variance, warmup
from kafkabench.report.sections.author import author_html
from kafkabench.report.sections.cost import cost
from kafkabench.report.sections.failures import failures
from kafkabench.report.sections.opening import Opening, opening
from kafkabench.report.sections.paper import Paper
from kafkabench.report.sections.results import results as by_workload
from kafkabench.report.sections.setup import setup
from kafkabench.store.columns import in_dollars_only
from kafkabench.store.spreadsheets import table_csv

_WHOLE_TABLES = {
    "summary": Place.RESULTS,
    "rank": Place.RESULTS,
    "race": Place.RESULTS,
    "disruptions": Place.RESULTS,
    "compare": Place.COMPARISONS,
    "bill": Place.BILL,
    "cost": Place.COST,
    "variance": Place.VARIANCE,
    "warmup": Place.WARMUP,
}


class Whitepaper:
    """The paper: it lays out what the analysis notebooks saved, and writes its sentences from that.

    Args:
        results: A `Draft`, whose notebooks' work it takes. For a notebook that has not been run on
            the same trials, or given plain `Results`, it takes what the untouched notebook gives.
        out: A folder in which to save each table and figure too.
        author: A folder with title.md, authors.md, introduction.md or closing.md. By default,
            RUN/author.
        appendix: Whether the tables that are there to be checked wait for `appendix`.
    """

    def __init__(
        self,
        results: Results | Draft,
        out: str | Path = "",
        author: str | Path = "",
        appendix: bool = False,
    ) -> None:
        if not isinstance(results, Results | Draft):
            raise InputError("Whitepaper takes opened runs, as in Whitepaper(Results(run)).")
        self._data = results._data
        self._shelf = results._shelf if isinstance(results, Draft) else None
        self._layout = Layout(in_workspace(out) if out else None)
        first_run = self._data.sources[0].path
        self._named_author = in_workspace(author) if author else None
        self._author = self._named_author or (first_run and first_run / "author")
        self._layout.aside = {} if appendix else None

    def _exhibits_of(self, notebook: str) -> list[Exhibit]:
        saved = self._shelf.load(notebook) if self._shelf else None
        if saved and saved.stamp == stamp_of(self._data):
            return saved.exhibits
        if saved:
            print(f"{notebook} last ran on other trials, so its edits are not here. Run it again.")
        return [] if notebook == "select" else untouched_exhibits(notebook, self._data)

    @cached_property
    def _paper(self) -> Paper:
        exhibits = [exhibit for notebook in NOTEBOOKS for exhibit in self._exhibits_of(notebook)]
        return Paper(self._data, exhibits, self._layout)

    @cached_property
    def _opening(self) -> Opening:
        return opening(self._paper)

    def findings(self) -> Section:
        """The title, the answer with one chart, what to do about it, the abstract and caveats."""
        return header.header(self._paper, self._opening, self._author)

    def introduction(self) -> Section:
        """The author's introduction.md."""
        return section("Introduction", [author_html(self._author, "introduction", self._layout)])

    def bill(self) -> Section:
        """The month's bill of each choice, what would lower it, and all that it assumes."""
        return section("The monthly bill", bill.section(self._paper))

    def setup(self) -> Section:
        """The candidates, machines and workloads, and what was left out."""
        paper = self._paper
        own = map(paper.plainly, paper.within(Place.SETUP))
        return section("Set-up", [*setup(paper), *own])

    def results(self) -> Section:
        """The standings, and then throughput and latency, workload by workload."""
        return section("Results", by_workload(self._paper))

    def comparisons(self) -> Section:
        """Percent improvements in speed, latency and CPU."""
        return section("Comparisons", self._paper.write(Place.COMPARISONS, comparisons.WRITERS))

    def cost(self) -> Section:
        """Cost in each published unit, gains per dollar, and the prices used."""
        return section("Cost", cost(self._paper))

    def limits(self) -> Section:
        """The bottleneck of each result, with its evidence."""
        return section("What limited each result", self._paper.write(Place.LIMITS, limits.WRITERS))

    def warmup(self) -> Section:
        """Whether the trials had settled."""
        return section("Warm-up and slowdown", self._paper.write(Place.WARMUP, warmup.WRITERS))

    def variance(self) -> Section:
        """How much repeats differ, and the outliers."""
        return section("Variance", self._paper.write(Place.VARIANCE, variance.WRITERS))

    def failures(self) -> Section:
        """The trials and clusters that failed, or looked suspect."""
        return section("What went wrong", failures(self._paper))

    def not_tested(self) -> Section:
        """What the results say nothing about."""
        return section("What was not tested", ending.not_tested(self._data))

    def conclusion(self) -> Section:
        """Each workload's outcome, and what to do about it."""
        return section("Conclusion", ending.conclusion(self._paper, self._opening))

    def closing(self) -> Section:
        """The author's closing.md."""
        return section("Closing remarks", [author_html(self._author, "closing", self._layout)])

    def citation(self) -> Section:
        """A reference to this paper."""
        return section("How to cite it", ending.citation(self._paper, self._author))

    def appendix(self) -> Section:
        """The tables that the sections so far have set aside."""
        return section("Appendix", [table() for table in (self._layout.aside or {}).values()])

    def how_to_repeat(self) -> Section:
        """The commands that measure it again, or rebuild the paper."""
        return section("How to repeat it", ending.how_to_repeat(self._data, self._named_author))

    def table(self, table: pd.DataFrame | pd.Series, name: str, caption: str) -> None:
        """Show a table of your own here, with the next number. `name` is a word for its file."""
        show(Section(self._layout.table(name, flat_table(table), caption)))

    def figure(self, figure: Any, name: str, caption: str) -> None:
        """Show a matplotlib figure of your own here, with the next number. None is passed over."""
        if figure is not None:
            show(Section(self._layout.figure(name, Picture.of(figure, caption), caption)))

    def save_tables(self) -> None:
        """Write into `out` the whole tables, unrounded, the summary and the leader's settings."""
        contest = self._opening.contest
        self._layout.save("summary.md", header.summary(self._paper, self._opening, self._author))
        for name, text in (takeaway.files(self._data, contest.rows) if contest else {}).items():
            self._layout.save(name, text)
        self._layout.save("tables/results.csv", table_csv(in_dollars_only(self._data.trials)))
        for name, place in _WHOLE_TABLES.items():
            table = self._paper.saved(place, name)
            if table is not None and (len(table) or name not in ("bill", "race", "disruptions")):
                self._layout.save(f"tables/{name}.csv", table_csv(table))
