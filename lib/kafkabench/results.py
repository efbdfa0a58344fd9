"""`Results`: the public face of opened runs. Charts are imported late, so that printing a table stays quick."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kafkabench.analysis import compare, summary, variance, warmup
from kafkabench.analysis.cells import METRICS
from kafkabench.errors import InputError, one_of
from kafkabench.opening import open_runs
from kafkabench.store.tables import each_trial_once, latency_table, sample_table

if TYPE_CHECKING:
    from kafkabench.report.chart import Chart


def _metric(name: str) -> str:
    return one_of("metric", name, METRICS)


class Results:
    """One or more runs opened for analysis. It needs no Java and no credentials."""

    def __init__(self, runs: str | Path | Sequence[str | Path], *, explore: bool = False) -> None:
        """Open run folders or published tables. With `explore`, trials run by hand count as measured."""
        self._data = open_runs([runs] if isinstance(runs, str | Path) else runs, explore=explore)

    def _repr_html_(self) -> str:
        counts = self._data.trials.pipe(each_trial_once).groupby(["candidate", "purpose", "status"])
        return str(counts.size().unstack(fill_value=0).to_html()) if len(counts) else "<p>No trials yet.</p>"

    def _known(self, column: str, value: str | None) -> str | None:
        return one_of(column, value, self._data.trials[column].unique()) if value else None

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each trial and role. Like the next three it is a copy: editing it changes no analysis."""
        return self._data.trials.copy()

    @cached_property
    def windows(self) -> pd.DataFrame:
        """What each client did in each second of each trial."""
        return self._data.windows.copy()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """What hosts and brokers were doing: time, host, metric, value."""
        return sample_table(self._data.entries)

    @cached_property
    def latencies(self) -> pd.DataFrame:
        """Each trial's merged histogram."""
        return latency_table(self._data.entries)

    def summary(self) -> pd.DataFrame:
        """Throughput and latency of each candidate at each point."""
        return summary.summary(self._data.counted)

    def cost(self) -> pd.DataFrame:
        """Cost in each published unit, where there is a price."""
        return summary.cost(self._data.counted)

    def compare(self, metric: str | None = None, baseline: str | None = None) -> pd.DataFrame:
        """Percent improvement. `baseline`, a candidate or SETTING=VALUE, replaces the study's comparisons."""
        return self._data.compare([_metric(metric)] if metric else compare.DEFAULT_METRICS, baseline)

    def scale_up(self) -> pd.DataFrame:
        """Where the subject costs at least 1.5 times the baseline: the gain in speed against that multiple."""
        return compare.scale_up(self.compare("records_per_usd"))

    def decision(self) -> pd.DataFrame:
        """Each candidate against the study's target."""
        return self._data.decision()

    def variance(self, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
        """The spread of repeats, and the clusters that it would take to detect `difference_pct`."""
        if not difference_pct > 0:
            raise InputError("difference_pct must be above 0.")
        return variance.variance(self._data.counted, _metric(metric), difference_pct)

    def outliers(self, metric: str = "records_per_s") -> pd.DataFrame:
        """Trials far from the others of their point."""
        return variance.outliers(self._data.counted, _metric(metric))

    def warmup(self) -> pd.DataFrame:
        """Each trial's class, and where its steady part starts."""
        return self._data.courses.copy()

    def first_trials(self) -> pd.DataFrame:
        """Each fresh cluster's first trial against its later ones."""
        return warmup.across_trials(self._data.counted)

    def slowdown(self) -> pd.DataFrame:
        """Throughput as trials write more."""
        return warmup.slowdown(self._data.counted)

    def bottlenecks(self) -> pd.DataFrame:
        """What limited each candidate at each point, and the CPU that a GiB took."""
        return summary.bottlenecks(self._data.counted)

    def plot(
        self, metric: str = "records_per_s", workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """A bar for each candidate and point of a workload, by default the first, with a dot for each cluster."""
        from kafkabench.report import plots

        return plots.bars(self._data, _metric(metric), self._known("workload", workload), self._known("role", role))

    def plot_comparisons(self, metric: str = "records_per_s", baseline: str | None = None) -> "Chart | None":
        """Each comparison's improvement, with its interval."""
        from kafkabench.report import plots

        return plots.comparisons(self._data, _metric(metric), baseline)

    def plot_warmup(self, *trials: str) -> "Chart | None":
        """The curves of these trials, or of up to four that show each class."""
        from kafkabench.report import plots

        return plots.courses(self._data, [trial for trial in trials if self._known("trial", trial)])

    def plot_slowdown(self) -> "Chart | None":
        """Throughput against the records that a trial wrote."""
        from kafkabench.report import plots

        return plots.slowdown(self._data)

    def plot_percentiles(self, workload: str | None = None, role: str | None = None) -> "Chart | None":
        """Latency by percentile, from the merged histograms of all of a point's trials."""
        from kafkabench.report import plots

        return plots.percentiles(self._data, self._known("workload", workload), self._known("role", role))

    def plot_latency_by_rate(self, workload: str | None = None, role: str | None = None) -> "Chart | None":
        """p99 at each offered rate, the probes of a search included."""
        from kafkabench.report import plots

        return plots.latency_by_rate(self._data, self._known("workload", workload), self._known("role", role))

    def plot_lag(self, workload: str | None = None) -> "Chart | None":
        """How far live consumers were behind, in the first trial of each point."""
        from kafkabench.report import plots

        return plots.lag(self._data, self._known("workload", workload))

    def plot_resources(self, trial: str | None = None) -> "Chart | None":
        """One trial's throughput over its machines' CPU, iowait, disk and network. By default, the first measured."""
        from kafkabench.report import plots

        return plots.resources(self._data, self._known("trial", trial))
