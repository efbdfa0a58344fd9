"""`Results`: opened runs and their analysis. Charts are imported late: matplotlib is slow."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from kafkabench.analysis import compare, race, summary, variance, warmup
from kafkabench.analysis.cases import typical
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.disruptions import disruptions
from kafkabench.api.opened import Runs, opened
from kafkabench.api.savings import plan_of
from kafkabench.costing import views
from kafkabench.costing.of_runs import bill_of, runs_to_bill, standings_of
from kafkabench.errors import InputError, one_of
from kafkabench.importing.frames import run_of_frame
from kafkabench.report.overview import names_of
from kafkabench.store.columns import each_trial_once, in_dollars_only
from kafkabench.store.metrics import DEFAULT_METRICS, metric_named
from kafkabench.store.selection import Selection
from kafkabench.store.series import latency_table, sample_table

if TYPE_CHECKING:
    from kafkabench.report.charts.canvas import Chart

Reasons = Mapping[str, str] | None


def reasons_of(leave_out: Reasons) -> dict[str, str]:
    """Return a user's `leave_out` as a dictionary of text, or raise an error."""
    if not isinstance(leave_out or {}, Mapping):
        raise InputError('leave_out gives a reason for each name, as in {"c-3f9a": "noisy disk"}.')
    return {str(name): str(reason or "") for name, reason in (leave_out or {}).items()}


class Results:
    """One or more runs, opened for analysis. It needs no Java and no credentials.

    Args:
        runs: A run folder or a folder of data/published, or a list of them. None stands for those
            that 01_provision or select last chose.
        explore: Whether trials that were run by hand count as measured.
        leave_out: A reason for each cluster or trial to leave out, by its id or imported name.
    """

    def __init__(self, runs: Runs, *, explore: bool = False, leave_out: Reasons = None) -> None:
        selection = Selection(explore=explore, leave_out=reasons_of(leave_out))
        self._data = opened(runs, selection)

    @classmethod
    def from_table(cls, frame: pd.DataFrame, *, leave_out: Reasons = None) -> Self:
        """Analyse a DataFrame, with no run folder.

        Args:
            frame: A row for each trial, with the columns of an imported table: `records_per_s`,
                and for a comparison with an interval `candidate` and `cluster`.
            leave_out: A reason for each cluster or trial to leave out, by its name.
        """
        return cls._of(Dataset([run_of_frame(frame)], Selection(leave_out=reasons_of(leave_out))))

    @classmethod
    def _of(cls, data: Dataset) -> Self:
        results = cls.__new__(cls)
        results._data = data
        return results

    def _repr_html_(self) -> str:
        counts = (
            each_trial_once(self._data.trials).groupby(["candidate", "purpose", "status"]).size()
        )
        return (
            str(counts.unstack(fill_value=0).to_html()) if len(counts) else "<p>No trials yet.</p>"
        )

    def _known(self, column: str, value: str | None) -> str | None:
        return one_of(column, value, self._data.trials[column].unique()) if value else None

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each trial and role, without those that are left out.

        Like `windows`, `samples` and `latencies` it is a copy: editing it changes no analysis.
        """
        return in_dollars_only(self._data.trials).copy()

    @cached_property
    def windows(self) -> pd.DataFrame:
        """What each client did in each second of each trial."""
        return self._data.windows()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """What hosts and brokers were doing: `trial`, `time_s`, `host`, `metric` and `value`."""
        return sample_table(self._data.entries)

    @cached_property
    def latencies(self) -> pd.DataFrame:
        """Each trial's merged histogram: the `count` of records at each `latency_us`."""
        return latency_table(self._data.entries)

    def left_out(self) -> pd.DataFrame:
        """Return each cluster or trial that is left out, with the reason."""
        return self._data.left_out_table()

    def summary(self) -> pd.DataFrame:
        """Return the throughput and latency of each candidate at each point, as geometric means."""
        return summary.summary(self._data.counted)

    def cost(self) -> pd.DataFrame:
        """Return the cost of each measured cluster, in each unit that benchmarks publish."""
        return summary.cost(self._data.counted)

    def compare(self, metric: str | None = None, baseline: str | None = None) -> pd.DataFrame:
        """Return percent improvements, with intervals and verdicts. Positive is always better.

        Args:
            metric: A column such as `p99_ms`. By default: throughput, cost, p99 and broker CPU.
            baseline: A candidate or SETTING=VALUE, in place of the study's comparisons.
        """
        data, metrics = self._data, [metric_named(metric).column] if metric else DEFAULT_METRICS
        return compare.compare(data.pairs(baseline), data.counted, metrics, data.margin_pct)

    def rank(self, metric: str | None = None) -> pd.DataFrame:
        """Return each workload's choices with their `standing`, the leader first.

        That is `best`, `in the running` or `beaten`. `behind_pct` is how much worse than the
        leader's a side's `value` is, between `behind_low_pct` and `behind_high_pct`.

        Args:
            metric: By default `usd_per_month` where there is a target, else `records_per_usd`
                where prices differ, else `records_per_s`.
        """
        return standings_of(self._data, metric)

    def race(self) -> pd.DataFrame:
        """Return a race round by round: whether each choice was `measured`, and its `standing`.

        It has no rows unless one run is open, and that was a race.
        """
        # The race was decided for the study's own target, whatever is asked of its results now.
        data = self._data
        as_run = (
            data.with_selection(data.selection.model_copy(update={"target": {}}))
            if data.race
            else data
        )
        return race.history(as_run, standings_of)

    def disruptions(self) -> pd.DataFrame:
        """Return the stall, recovery, drain and p99 of each fault or backlog, with intervals."""
        return disruptions(self._data.counted)

    def scale_up(self) -> pd.DataFrame:
        """Return the gain in speed where a subject costs at least 1.5 times its baseline."""
        return compare.scale_up(self.compare())

    def decision(self) -> pd.DataFrame:
        """Return each candidate's best row of the bill: those that meet the target first."""
        return views.decision(bill_of(self._data, self._data.target).table)

    def bill(self, by: str = "", **changes: object) -> pd.DataFrame:
        """Return the monthly bill of the cluster that the target needs, for each choice.

        The cheapest choice is first, and choices that miss the target are last. `changes` are keys
        of the target, as in `bill(retention="7d", follower_fetch=True)`. A choice that cannot be
        billed gets a warning in place of a row. With `by="topic"` or `by="line"`, each choice's
        bill is divided into rows that add up to it.
        """
        found = bill_of(self._data, self._data.target_with(changes))
        rows = views.billed(found.table)
        for cause in views.unbilled(found.table):
            warnings.warn(cause, stacklevel=2)
        return found.by(by) if by else rows

    def savings(self, without: Iterable[str] = (), **changes: object) -> pd.DataFrame:
        """Return the savings plan: a row for each change, in the order in which to make them.

        It starts from the baseline of the comparisons. `without` names changes to leave out, such
        as "managed". `changes` are keys of the target, as for `bill`.
        """
        return plan_of(runs_to_bill(self._data, changes), without).table

    def variance(self, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
        """Return the spread of a metric's repeats, and the clusters to detect `difference_pct`."""
        return variance.variance(self._data.counted, metric_named(metric).column, difference_pct)

    def outliers(self, metric: str = "records_per_s") -> pd.DataFrame:
        """Return the trials that are far from the rest of their point. Means include them."""
        return variance.outliers(self._data.counted, metric_named(metric).column)

    def warmup(self) -> pd.DataFrame:
        """Return each trial's class, such as `flat`, and the start of its steady part."""
        return warmup.within_trials(self._data.counted, self._data.windows())

    def first_trials(self) -> pd.DataFrame:
        """Compare each fresh cluster's first trial with its later ones at the same point."""
        return warmup.across_trials(self._data.counted)

    def slowdown(self) -> pd.DataFrame:
        """Return producer throughput at points that differ only in how much they write."""
        return warmup.slowdown(self._data.counted)

    def bottlenecks(self) -> pd.DataFrame:
        """Return what limited each candidate at each point, and the CPU time for each GiB."""
        return summary.bottlenecks(self._data.counted)

    def plot(
        self, metric: str = "records_per_s", workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """Draw a bar for each candidate and point, with a dot for each cluster.

        It draws one workload and role, by default the first. Like every `plot` method it returns
        a matplotlib figure, whose `svg` is its text, or None where there is nothing to draw.
        """
        from kafkabench.report.charts.comparison import bars
        from kafkabench.report.charts.trial_selection import first_workload

        about, wanted = (
            metric_named(metric),
            (self._known("workload", workload), self._known("role", role)),
        )
        trials = first_workload(self._data, about.column, *wanted)
        values = typical(trials, [metric])[metric].sort_values(ascending=about.lower_is_better)
        return bars(names_of(self._data), values.reset_index(name="value"), trials, metric)

    def plot_comparisons(
        self, metric: str = "records_per_s", baseline: str | None = None
    ) -> "Chart | None":
        """Draw each comparison's improvement and interval. The arguments are those of `compare`."""
        from kafkabench.report.charts.comparison import intervals

        return intervals(
            names_of(self._data),
            compare.headlines(self.compare(metric, baseline)),
            self._data.margin_pct,
        )

    def plot_warmup(self, *trials: str) -> "Chart | None":
        """Draw the throughput over time of these trials, or of up to four examples."""
        from kafkabench.report.charts.over_time import courses

        return courses(self._data, [trial for trial in trials if self._known("trial", trial)])

    def plot_slowdown(self) -> "Chart | None":
        """Draw throughput against the number of records that a trial wrote."""
        from kafkabench.report.charts.over_time import slowdown

        return slowdown(names_of(self._data), self.slowdown())

    def plot_percentiles(
        self, workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """Draw latency by percentile, from the merged histograms of each point's trials."""
        from kafkabench.report.charts.latency import percentiles

        return percentiles(self._data, self._known("workload", workload), self._known("role", role))

    def plot_latency_by_rate(
        self, workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """Draw the p99 latency at each offered rate, including the probes of a search."""
        from kafkabench.report.charts.latency import latency_by_rate

        wanted = self._known("workload", workload), self._known("role", role)
        return latency_by_rate(self._data, *wanted)

    def plot_lag(self, workload: str | None = None) -> "Chart | None":
        """Draw the lag of live consumers, in the first trial of each point."""
        from kafkabench.report.charts.latency import lag

        return lag(self._data, self._known("workload", workload))

    def plot_events(self, workload: str | None = None, trial: str | None = None) -> "Chart | None":
        """Draw one trial's rate and latency over time, with its events marked."""
        from kafkabench.report.charts.events import events

        return events(self._data, self._known("workload", workload), self._known("trial", trial))

    def plot_resources(self, trial: str | None = None) -> "Chart | None":
        """Draw one trial's throughput above its machines' CPU, iowait, disk and network.

        By default it is the first measured trial.
        """
        from kafkabench.report.charts.resources import resources

        return resources(self._data, self._known("trial", trial))
