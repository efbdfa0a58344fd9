"""Opened runs with their analyses: what the analysis notebooks and the whitepaper both draw on."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from kafkabench.analysis import compare, summary, variance, warmup
from kafkabench.analysis.cells import METRICS, Cell, cells
from kafkabench.analysis.curves import curves
from kafkabench.analysis.pairing import selectable
from kafkabench.errors import InputError, suggest
from kafkabench.report.words import short_point
from kafkabench.store.folders import RunFolder
from kafkabench.store.tables import candidate_labels, read_entries, trial_table, window_table
from kafkabench.study.comparisons import Comparison
from kafkabench.study.model import Problem
from kafkabench.study.schema import resolve_side

if TYPE_CHECKING:
    from kafkabench.report.chart import Chart
    from kafkabench.report.figures import Colours


def _known(metric: str) -> str:
    if metric not in METRICS:
        raise InputError(f'There is no metric "{metric}". {suggest(metric, METRICS)}')
    return metric


class Dataset:
    """Charts import their libraries late, so that the commands that print tables start quickly."""

    def __init__(self, folders: Sequence[RunFolder], *, explore: bool = False) -> None:
        self.paths = [folder.path for folder in folders]
        self.runs = list({folder.record.id: folder.record for folder in folders}.values())
        self.clusters = [cluster.record for folder in folders for cluster in folder.clusters()]
        self.entries = read_entries(folders)
        self.explore = explore
        self.margin_pct = self.runs[0].margin_pct
        self.trials: pd.DataFrame = trial_table(self.entries, self.runs)

    @cached_property
    def windows(self) -> pd.DataFrame:
        return window_table(self.entries)

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The trials as analysis sees them, in the study's own order rather than the shuffled one."""
        trials = self.trials.replace({"purpose": {"explore": "measure"}}) if self.explore else self.trials
        listed = {
            "workload": [name for run in self.runs for name, _ in run.points],
            "point": [label for run in self.runs for _, label in run.points],
            "candidate": list(candidate_labels(self.runs).values()),
        }
        ranks = {
            column: trials[column].map(
                {name: n for n, name in enumerate(dict.fromkeys([*names, *trials[column].unique()]))}
            )
            for column, names in listed.items()
        }
        return trials.loc[pd.DataFrame(ranks).sort_values(list(listed), kind="stable").index]

    @cached_property
    def cells(self) -> list[Cell]:
        return cells(self.counted)

    @cached_property
    def colours(self) -> "Colours":
        from kafkabench.report.figures import candidate_colours

        return candidate_colours(list(candidate_labels(self.runs).values()))

    def _repr_html_(self) -> str:
        counts = self.trials.drop_duplicates(["candidate", "cluster", "trial"]).groupby(
            ["candidate", "purpose", "status"]
        )
        return str(counts.size().unstack(fill_value=0).to_html()) if len(self.trials) else "<p>No trials yet.</p>"

    def summary(self) -> pd.DataFrame:
        """Throughput and latency of each candidate at each point."""
        return summary.summary(self.counted)

    def cost(self) -> pd.DataFrame:
        """Cost in each published unit, where there is a price."""
        return summary.cost(self.counted)

    def compare(self, metric: str | None = None, baseline: str | None = None) -> pd.DataFrame:
        """Percent improvement. `baseline`, a candidate or SETTING=VALUE, replaces the study's comparisons."""
        comparisons = [comparison for run in self.runs for comparison in run.comparisons]
        if baseline:
            values = [selectable(cell) for cell in self.cells]
            name, _, value = baseline.partition("=")
            is_candidate = not value or any(found["candidate"] == baseline for found in values)
            try:
                side = resolve_side({"candidate": baseline} if is_candidate else {name: value}, values)
            except Problem as problem:
                raise InputError(f"baseline: {problem}") from None
            comparisons = [Comparison.model_construct(subject=None, baseline=side)]
        metrics = [_known(metric)] if metric else compare.DEFAULT_METRICS
        return compare.compare(self.counted, comparisons, self.margin_pct, metrics, volumes=not baseline)

    def scale_up(self) -> pd.DataFrame:
        """Where the subject costs at least 1.5 times the baseline: the gain in speed against that multiple."""
        return compare.scale_up(self.compare("records_per_usd"))

    def variance(self, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
        if not difference_pct > 0:
            raise InputError("difference_pct must be above 0.")
        return variance.variance(self.counted, _known(metric), difference_pct)

    def outliers(self, metric: str = "records_per_s") -> pd.DataFrame:
        return variance.outliers(self.counted, _known(metric))

    @cached_property
    def courses(self) -> pd.DataFrame:
        return warmup.within_trials(self.counted, self.windows)

    def warmup(self) -> pd.DataFrame:
        """Each trial's class, and where its steady part starts."""
        return self.courses.copy()

    def first_trials(self) -> pd.DataFrame:
        """Each fresh cluster's first trial against its later ones."""
        return warmup.across_trials(self.counted)

    def slowdown(self) -> pd.DataFrame:
        """Throughput as trials write more."""
        return warmup.slowdown(self.counted)

    def plot(
        self, metric: str = "records_per_s", workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """A bar for each candidate and point of a workload, by default the first, with a dot for each cluster."""
        from kafkabench.report.figures import MOST_BARS, bars

        found = [
            c
            for c in self.cells
            if c.values(_known(metric)) and workload in (None, c.workload) and role in (None, c.role)
        ]
        found = [cell for cell in found if (cell.workload, cell.role) == (found[0].workload, found[0].role)]
        return bars(found[:MOST_BARS], metric, self.colours) if found else None

    def plot_comparisons(self, metric: str = "records_per_s", baseline: str | None = None) -> "Chart | None":
        from kafkabench.report.figures import MOST_BARS, intervals

        rows = compare.headlines(self.compare(metric, baseline)).dropna(subset="improvement_pct")
        return intervals(rows.head(MOST_BARS), self.margin_pct, self.colours) if len(rows) else None

    def plot_warmup(self, *trials: str) -> "Chart | None":
        """The curves of these trials, or of up to four that show each class."""
        from kafkabench.report.figures import courses

        table = self.courses
        if trials:
            table = table[table["trial"].isin(trials)]
        else:
            judged = table[table["class"] != "too short"]
            table = judged if len(judged) else table
            table = table.loc[table.groupby(["class", "candidate"]).cumcount().sort_values(kind="stable").index[:4]]
        rows = {(row["trial"], row["role"]): row for row in table.to_dict("records")}
        panels = []
        for trial, role, step, per_s in curves(self.windows[self.windows["trial"].isin(table["trial"])]):
            if (row := rows.get((trial, role))) and len(per_s) > 2:
                title = f"{row['class']}: {row['candidate']}, {short_point(row['point']) or row['workload']}"
                steady = row["steady_from_s"], row["steady_per_s"]
                panels.append((title, step, per_s, *steady, self.colours[row["candidate"]]))
        return courses(panels) if panels else None

    def plot_slowdown(self) -> "Chart | None":
        from kafkabench.report.figures import lines

        table = self.slowdown()
        table["series"] = table["workload"] + table["point"]
        labels = ("records written in the trial", "records/s")
        return lines(table, "records", "records_per_s", labels, self.colours, "series") if len(table) else None
