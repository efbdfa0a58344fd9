"""Opened runs with their analyses: what the analysis notebooks and the whitepaper both draw on."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from kafkabench.analysis import compare, summary, target, variance, warmup
from kafkabench.analysis.bottleneck import with_limits
from kafkabench.analysis.cells import METRICS, Cell, cells
from kafkabench.analysis.pairing import selectable
from kafkabench.errors import InputError, suggest
from kafkabench.store.folders import RunFolder
from kafkabench.store.tables import (
    candidate_labels,
    each_trial_once,
    latency_table,
    read_entries,
    sample_table,
    trial_table,
    window_table,
)
from kafkabench.study.comparisons import Comparison
from kafkabench.study.model import Problem
from kafkabench.study.prices import in_one_currency
from kafkabench.study.schema import resolve_side

if TYPE_CHECKING:
    pass


def known_metric(metric: str) -> str:
    if metric not in METRICS:
        raise InputError(f'There is no metric "{metric}". {suggest(metric, METRICS)}')
    return metric


class Dataset:
    def __init__(self, folders: Sequence[RunFolder], *, explore: bool = False) -> None:
        self.paths = [folder.path for folder in folders]
        self.runs = list({folder.record.id: folder.record for folder in folders}.values())
        self.clusters = [cluster.record for folder in folders for cluster in folder.clusters()]
        self.entries = read_entries(folders)
        self.explore = explore
        self.margin_pct = self.runs[0].margin_pct
        self.trials: pd.DataFrame = with_limits(trial_table(self.entries, self.runs), self.entries)
        self.target = next((run.target for run in self.runs if run.target), None)

    @cached_property
    def windows(self) -> pd.DataFrame:
        return window_table(self.entries)

    @cached_property
    def samples(self) -> pd.DataFrame:
        return sample_table(self.entries)

    @cached_property
    def latencies(self) -> pd.DataFrame:
        return latency_table(self.entries)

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

    def _repr_html_(self) -> str:
        counts = self.trials.pipe(each_trial_once).groupby(["candidate", "purpose", "status"])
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
        metrics = [known_metric(metric)] if metric else compare.DEFAULT_METRICS
        # In a rehearsal one machine stood in for every candidate's, so candidates are not held against one another.
        rehearsed = any(run.rehearsal for run in self.runs)
        options = {"volumes": not baseline, "between_candidates": not rehearsed}
        return compare.compare(self.counted, comparisons, self.margin_pct, metrics, **options)

    def scale_up(self) -> pd.DataFrame:
        """Where the subject costs at least 1.5 times the baseline: the gain in speed against that multiple."""
        return compare.scale_up(self.compare("records_per_usd"))

    def variance(self, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
        if not difference_pct > 0:
            raise InputError("difference_pct must be above 0.")
        return variance.variance(self.counted, known_metric(metric), difference_pct)

    def outliers(self, metric: str = "records_per_s") -> pd.DataFrame:
        return variance.outliers(self.counted, known_metric(metric))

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

    def bottlenecks(self) -> pd.DataFrame:
        """What limited each candidate at each point, and the CPU that a GiB took."""
        return summary.bottlenecks(self.counted)

    def decision(self) -> pd.DataFrame:
        """Each candidate against the study's target."""
        if self.target is None:
            return pd.DataFrame(columns=target.COLUMNS)
        labels = candidate_labels(self.runs)
        prices = {
            labels[item.name, item.fingerprint]: (in_one_currency(item.price, run.exchange_rates), item.brokers)
            for run in self.runs
            for item in run.candidates
        }
        return target.decide(self.counted, self.target, prices)
