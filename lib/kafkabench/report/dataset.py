"""Opened runs, and what is worked out from them once for the analysis notebooks and the whitepaper alike."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from kafkabench.analysis import compare, target, warmup
from kafkabench.analysis.bottleneck import with_limits
from kafkabench.analysis.cells import Cell, cells
from kafkabench.analysis.pairing import selectable
from kafkabench.errors import InputError
from kafkabench.store.folders import RunFolder
from kafkabench.store.tables import candidate_labels, read_entries, trial_table, window_table
from kafkabench.study.comparisons import Comparison
from kafkabench.study.model import Problem
from kafkabench.study.prices import in_one_currency
from kafkabench.study.schema import resolve_side

if TYPE_CHECKING:
    from kafkabench.report.figures import Colours


class Dataset:
    def __init__(self, folders: Sequence[RunFolder], *, explore: bool = False) -> None:
        folders_by_id = {folder.record.id: folder for folder in folders}
        self.paths = [folder.path for folder in folders_by_id.values()]
        self.runs = [folder.record for folder in folders_by_id.values()]
        self.clusters = [cluster.record for folder in folders for cluster in folder.clusters()]
        self.entries = read_entries(folders)
        self.explore = explore
        self.margin_pct = self.runs[0].margin_pct
        self.trials: pd.DataFrame = with_limits(trial_table(self.entries, self.runs), self.entries)
        self.target = next((run.target for run in self.runs if run.target), None)
        self.rehearsed = any(run.rehearsal for run in self.runs)
        self.prices_traffic = any(item.per == "gb" for run in self.runs for c in run.candidates for item in c.price)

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
    def courses(self) -> pd.DataFrame:
        return warmup.within_trials(self.counted, self.windows)

    @cached_property
    def colours(self) -> "Colours":
        from kafkabench.report.figures import candidate_colours  # seaborn is slow to import

        return candidate_colours(list(candidate_labels(self.runs).values()))

    def compare(self, metrics: Sequence[str] = compare.DEFAULT_METRICS, baseline: str | None = None) -> pd.DataFrame:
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
        # In a rehearsal one machine stood in for every candidate's, so candidates are not held against one another.
        options = {"volumes": not baseline, "between_candidates": not self.rehearsed}
        return compare.compare(self.counted, comparisons, self.margin_pct, metrics, **options)

    def decision(self) -> pd.DataFrame:
        if self.target is None:
            return pd.DataFrame(columns=target.COLUMNS)
        labels = candidate_labels(self.runs)
        prices = {
            labels[item.name, item.fingerprint]: (in_one_currency(item.price, run.exchange_rates), item.brokers)
            for run in self.runs
            for item in run.candidates
        }
        return target.decide(self.counted, self.target, prices)
