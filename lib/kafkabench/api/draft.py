"""`Draft`: what an analysis notebook holds. It gives the chosen trials, and keeps what is saved."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from kafkabench.analysis.billing.rows import table_of
from kafkabench.analysis.dataset import Choices, Dataset
from kafkabench.analysis.winners import winners
from kafkabench.api.opened import Runs, opened
from kafkabench.api.results import Reasons, Results, reasons_of
from kafkabench.api.showing import in_a_notebook, show, widen_tables
from kafkabench.errors import one_of
from kafkabench.places import in_workspace
from kafkabench.report.blocks import Section, paragraph
from kafkabench.report.charts import canvas
from kafkabench.report.exhibits import (
    NOTEBOOKS,
    Exhibit,
    Picture,
    Place,
    Saved,
    Shelf,
    StoredTable,
    flat_table,
    slug_of,
    stamp_of,
)
from kafkabench.report.names import Names
from kafkabench.report.sections.caveats import kept_apart
from kafkabench.report.words import count, listed
from kafkabench.store.chosen import choose
from kafkabench.store.metrics import RANKING_METRICS, Metric
from kafkabench.store.records import RunRecord
from kafkabench.study.model import fingerprint

WHITEPAPER = "whitepaper"


def _shelf(runs: Iterable[RunRecord], folder: str | Path) -> Shelf:
    first, *others = sorted({run.id: run for run in runs}.values(), key=lambda run: run.id)
    name = f"{slug_of(first.name)}-{fingerprint([run.id for run in (first, *others)])[:6]}"
    return Shelf(in_workspace(folder or Path("reports", "drafts", name)))


class Draft:
    """The paper in the making, as one analysis notebook sees it. Get one from `start` or `open`."""

    def __init__(self, notebook: str, data: Dataset, shelf: Shelf | None) -> None:
        """With no shelf, exhibits are only kept in memory, and are not shown."""
        self._notebook = notebook
        self._data = data
        self._shelf = shelf
        self._results = Results._of(data)
        self._names = Names(data)
        self._exhibits: dict[object, Exhibit] = {}
        self._stamp = stamp_of(data)
        if shelf:
            widen_tables()
            self._store()  # so that the exhibits of cells that were deleted go too

    @classmethod
    def start(
        cls,
        results: Results,
        leave_out: Reasons = None,
        baseline: str = "",
        folder: str | Path = "",
    ) -> Self:
        """Choose the trials for all the analysis notebooks. This is the work of `select`.

        Args:
            results: The opened runs.
            leave_out: A reason for each cluster or trial to leave out, by its id or imported name.
            baseline: A candidate or SETTING=VALUE, in place of the study's comparisons.
            folder: Where the notebooks keep the draft. By default, under reports/drafts/.
        """
        given = results._data.choices
        choices = Choices(
            explore=given.explore,
            leave_out=given.leave_out | reasons_of(leave_out),
            baseline=baseline or "",
        )
        data = results._data.choosing(choices)
        if baseline:
            data.pairs()  # a misspelt one is refused here, and not three notebooks on
        shelf = _shelf(data.runs, folder)
        shelf.save_choices(choices)
        paths = [run.path for run in data.sources if run.path]
        if paths and in_a_notebook() and not folder:  # `report` gives a folder of its own
            choose(runs=paths)
        return cls("select", data, shelf)

    @classmethod
    def open(
        cls,
        notebook: str,
        runs: Runs,
        explore: bool = False,
        leave_out: Reasons = None,
        folder: str | Path = "",
    ) -> Self:
        """Open the trials that `select` chose, and drop what this notebook saved before.

        Args:
            notebook: The name of the notebook, such as "variance".
            runs: Run folders, as for `Results`.
            explore: True counts the trials that were run by hand, whatever `select` chose.
            leave_out: More to leave out than `select` did.
            folder: Where the notebooks keep the draft, as for `start`.
        """
        one_of("analysis notebook", notebook, [*NOTEBOOKS, WHITEPAPER])
        shelf = _shelf(opened(runs).runs, folder)
        chosen = shelf.choices()
        choices = Choices(
            explore=explore or chosen.explore,
            leave_out=chosen.leave_out | reasons_of(leave_out),
            baseline=chosen.baseline,
        )
        return cls(notebook, opened(runs, choices), shelf)

    def _repr_html_(self) -> str:
        left_out = listed(each.part for each in self._data.left_out)
        trials = count(len(self._data.entries), "trial")
        runs = listed(run.path.name if run.path else run.record.name for run in self._data.sources)
        apart = kept_apart(self._data) if self._data.labels.kept_apart else None
        said = f"The draft has {trials}, of {runs}.", left_out and f"Left out: {left_out}.", apart
        return str(paragraph(*said))

    @property
    def results(self) -> Results:
        """The runs, less what is left out."""
        return self._results

    @property
    def trials(self) -> pd.DataFrame:
        """A copy of the chosen trials, in the study's order.

        Trials run by hand have the purpose `measure` if they count, and `records_per_usd` is in
        each row's own `currency`.
        """
        return self._data.counted.copy()

    @property
    def margin_pct(self) -> float:
        """The study's margin, within which two sides are equivalent."""
        return self._data.margin_pct

    @property
    def target(self) -> dict[str, Any]:
        """The keys of the study's target, with `retention` in seconds. Empty if it has none."""
        return dict(self._data.target or {})

    @property
    def colours(self) -> dict[str, str]:
        """The colour that each candidate keeps throughout the paper."""
        return canvas.colours_of(self._data.labels.candidates)

    def labels(self, table: pd.DataFrame) -> pd.Series:
        """The reader's words for each case, by what tells it from the rest, or each comparison."""
        if "baseline" not in table:
            return self._names.labels(table)
        subjects, baselines = (
            table[side].map(self._names.side) for side in ("candidate", "baseline")
        )
        return subjects + " against " + baselines

    def factors(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The same for cases, with a column for the candidate and each setting that differs."""
        return self._names.factors(cases)

    def name(self, name: str) -> str:
        """What the study's `display_names` call a candidate or workload."""
        return self._names.name(name)

    def metric(self, name: str) -> Metric:
        """As `steps.metric_named`, with the `noun` and `unit` in these results' own currency."""
        return self._names.metric(one_of("metric", name, RANKING_METRICS))

    def rank(self, trials: pd.DataFrame, metric: str = "") -> pd.DataFrame:
        """As `Results.rank`, of these rows of `trials`. Unlike the step, it knows the bill."""
        return winners(self._data.counting(trials), metric)

    def pairs(self, baseline: str = "") -> pd.DataFrame:
        """What is held against what, for `steps.estimate`: a row for each comparison and point.

        `baseline`, a candidate or SETTING=VALUE, takes the place of the study's comparisons.
        """
        return self._data.pairs(baseline)

    def bill(self, **changes: object) -> pd.DataFrame:
        """As `Results.bill`, but with no rows where there is no target, or nothing has a bill."""
        if self._data.target is None:
            return table_of([])
        return self._results._bill(changes).table

    def chart(self, rows: Iterable[str] | None = None) -> tuple[canvas.Chart, Axes]:
        """A new matplotlib figure of the paper's width, and its axes.

        With `rows`, it has a row for each of those labels, from the top down at y = 0, 1, 2 and so
        on. From here on, matplotlib draws in the paper's style.
        """
        matplotlib.rcParams.update(canvas.STYLE)
        if rows is not None:
            return canvas.row_chart(rows)
        chart = canvas.new_chart(3.2)
        return chart, chart.subplots()

    def table(
        self,
        table: pd.DataFrame | pd.Series,
        name: str,
        caption: str,
        section: str = "",
        about: tuple[str, str] | None = None,
        if_empty: str = "",
    ) -> None:
        """Show a table, and put it in the paper, where it gets a number.

        Args:
            table: The table. A named index becomes its first columns.
            name: A word for its file. A table that is saved again under one name is replaced.
            caption: What a reader sees above it.
            section: One of findings, setup, bill, results, comparisons, cost, limits, warmup
                and variance. By default it is this notebook's own.
            about: In the results, the workload and role under which it stands.
            if_empty: Why it has no rows, which is shown in its place if that is so.
        """
        table = flat_table(table)
        self._keep(StoredTable.of(table), name, caption, section, about)
        if self._shelf:
            why = paragraph(f'The table "{name}" has no rows.', if_empty)
            show(table if len(table) else Section(why))

    def figure(
        self,
        figure: Any,
        name: str,
        caption: str,
        section: str = "",
        about: tuple[str, str] | None = None,
    ) -> None:
        """Show a figure as it now is, and put it in the paper, where it gets a number.

        `figure` is a matplotlib figure or axes, or a seaborn grid. None, which a `plot` method
        gives when there is nothing to draw, is passed over. The rest is as for `table`.
        """
        if figure is None:
            return
        picture = Picture.of(figure, caption)
        self._keep(picture, name, caption, section, about)
        if self._shelf:
            image = canvas.image(picture.svg, picture.alt)
            show(Section(Markup("{}{}").format(image, paragraph(caption))))

    def _keep(
        self,
        content: StoredTable | Picture,
        name: str,
        caption: str,
        section: str,
        about: tuple[str, str] | None,
    ) -> None:
        usual = NOTEBOOKS.get(self._notebook, Place.RESULTS)
        place = Place(one_of("section", section or usual, list(Place)))
        workload, role = about or (None, None)
        exhibit = Exhibit(
            name=name, caption=caption, section=place, workload=workload, role=role, content=content
        )
        self._exhibits[exhibit.key] = exhibit
        self._store()

    def _store(self) -> None:
        if self._shelf:
            saved = Saved(stamp=self._stamp, exhibits=list(self._exhibits.values()))
            self._shelf.save(self._notebook, saved)
