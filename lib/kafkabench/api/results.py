"""`Results`: opened runs, and their analysis. Charts are imported late, as matplotlib is slow."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from kafkabench.analysis import compare, race, summary, variance, warmup
from kafkabench.analysis.billing.bill import Bill, bill
from kafkabench.analysis.billing.choices import Choice
from kafkabench.analysis.billing.evidence import of_trials
from kafkabench.analysis.dataset import Choices, Dataset
from kafkabench.analysis.disruptions import disruptions
from kafkabench.analysis.winners import winners
from kafkabench.api.opened import Runs, opened
from kafkabench.errors import InputError, one_of
from kafkabench.importing.frames import run_of_frame
from kafkabench.store.columns import each_trial_once, in_dollars_only
from kafkabench.store.metrics import DEFAULT_METRICS, metric_named
from kafkabench.store.series import latency_table, sample_table
from kafkabench.study.loading import changed_target

if TYPE_CHECKING:
    from kafkabench.report.charts.canvas import Chart

Reasons = Mapping[str, str] | None


def reasons_of(leave_out: Reasons) -> dict[str, str]:
    """A `leave_out` as it was typed, checked for its shape."""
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
        choices = Choices(explore=explore, leave_out=reasons_of(leave_out))
        self._data = opened(runs, choices)

    @classmethod
    def from_table(cls, frame: pd.DataFrame, *, leave_out: Reasons = None) -> Self:
        """Analyse a DataFrame, with no run folder.

        Args:
            frame: A row for each trial, with the columns of an imported table: `records_per_s`,
                and for a comparison with an interval `candidate` and `cluster`.
            leave_out: A reason for each cluster or trial to leave out, by its name.
        """
        return cls._of(Dataset([run_of_frame(frame)], Choices(leave_out=reasons_of(leave_out))))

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
        """One row for each trial and role, less those that are left out.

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
        """Each cluster or trial that is left out, with the reason."""
        return self._data.left_out_table()

    def summary(self) -> pd.DataFrame:
        """The throughput and latency of each candidate at each point, as geometric means."""
        return summary.summary(self._data.counted)

    def cost(self) -> pd.DataFrame:
        """The cost of each priced candidate at each point, in each published unit."""
        return summary.cost(self._data.counted)

    def compare(self, metric: str | None = None, baseline: str | None = None) -> pd.DataFrame:
        """Percent improvements, with their intervals and verdicts. Positive is always better.

        Args:
            metric: A column such as `p99_ms`. By default: throughput, cost, p99 and broker CPU.
            baseline: A candidate or SETTING=VALUE, in place of the study's comparisons.
        """
        data, metrics = self._data, [metric_named(metric).column] if metric else DEFAULT_METRICS
        return compare.compare(data.pairs(baseline), data.counted, metrics, data.margin_pct)

    def rank(self, metric: str | None = None) -> pd.DataFrame:
        """Each workload's candidates and points, the leader first, with their `standing`.

        That is `best`, `in the running` or `beaten`. `behind_pct` is how much worse than the
        leader's a side's `value` is, between `behind_low_pct` and `behind_high_pct`.

        Args:
            metric: By default `usd_per_month` where there is a target, else `records_per_usd`
                where prices differ, else `records_per_s`.
        """
        return winners(self._data, metric)

    def race(self) -> pd.DataFrame:
        """A race round by round: whether each side was `measured`, and its `standing` afterwards.

        It has no rows unless one run is open, and that was a race.
        """
        return race.history(self._data)

    def disruptions(self) -> pd.DataFrame:
        """What each fault or backlog cost: stall, recovery, drain and p99, with 95% intervals."""
        return disruptions(self._data.counted)

    def scale_up(self) -> pd.DataFrame:
        """The gain in speed where the subject costs at least 1.5 times what the baseline does."""
        return compare.scale_up(self.compare("records_per_usd"))

    def decision(self) -> pd.DataFrame:
        """Each candidate against the study's target: those that meet it first, cheapest first."""
        return self._data.decision()

    def _bill(self, changes: Mapping[str, object]) -> Bill:
        return bill(self._billed_choices, changed_target(self._data.target, changes))

    @cached_property
    def _billed_choices(self) -> list[Choice]:
        return list(of_trials(self._data))

    def bill(self, **changes: object) -> pd.DataFrame:
        """What the cluster that the target needs costs a month, for each choice, cheapest first.

        `changes` are keys of the target, as in `bill(retention="7d", follower_fetch=True)`. A
        choice that cannot meet the demand, or has no price, gets a warning in place of a row.
        """
        found = self._bill(changes)
        table = found.required()
        for cause in found.unbilled:
            warnings.warn(cause, stacklevel=2)
        return table

    def variance(self, metric: str = "records_per_s", difference_pct: float = 5) -> pd.DataFrame:
        """The spread of a metric's repeats, and the clusters needed to detect `difference_pct`."""
        return variance.variance(self._data.counted, metric_named(metric).column, difference_pct)

    def outliers(self, metric: str = "records_per_s") -> pd.DataFrame:
        """The trials whose metric is far from the others of their point.

        They stay in every mean.
        """
        return variance.outliers(self._data.counted, metric_named(metric).column)

    def warmup(self) -> pd.DataFrame:
        """Each trial's class, such as `warmup` or `flat`, and where its steady part starts."""
        return warmup.within_trials(self._data.counted, self._data.windows())

    def first_trials(self) -> pd.DataFrame:
        """Each fresh cluster's first trial against its later ones at the same point."""
        return warmup.across_trials(self._data.counted)

    def slowdown(self) -> pd.DataFrame:
        """Producer throughput at points that differ only in how much they write."""
        return warmup.slowdown(self._data.counted)

    def bottlenecks(self) -> pd.DataFrame:
        """What limited each candidate at each point, and the CPU that a GiB took."""
        return summary.bottlenecks(self._data.counted)

    def plot(
        self, metric: str = "records_per_s", workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """A bar for each candidate and point, with a dot for each cluster.

        It draws one workload and role, by default the first. Like every `plot` method it returns
        a matplotlib figure, whose `svg` is its text, or None where there is nothing to draw.
        """
        from kafkabench.report.charts.bars import bars

        wanted = self._known("workload", workload), self._known("role", role)
        return bars(self._data, metric_named(metric).column, *wanted)

    def plot_comparisons(
        self, metric: str = "records_per_s", baseline: str | None = None
    ) -> "Chart | None":
        """Each comparison's improvement, with its interval.

        The arguments are those of `compare`.
        """
        from kafkabench.report.charts.bars import intervals

        return intervals(self._data, compare.headlines(self.compare(metric, baseline)))

    def plot_warmup(self, *trials: str) -> "Chart | None":
        """The throughput over time of these trials, or of up to four that show each class."""
        from kafkabench.report.charts.over_time import courses

        return courses(self._data, [trial for trial in trials if self._known("trial", trial)])

    def plot_slowdown(self) -> "Chart | None":
        """Throughput against the records that a trial wrote."""
        from kafkabench.report.charts.over_time import slowdown

        return slowdown(self._data)

    def plot_percentiles(
        self, workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """Latency by percentile, from the merged histograms of all of a point's trials."""
        from kafkabench.report.charts.latency import percentiles

        return percentiles(self._data, self._known("workload", workload), self._known("role", role))

    def plot_latency_by_rate(
        self, workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """p99 at each offered rate, the probes of a search included."""
        from kafkabench.report.charts.latency import latency_by_rate

        wanted = self._known("workload", workload), self._known("role", role)
        return latency_by_rate(self._data, *wanted)

    def plot_lag(self, workload: str | None = None) -> "Chart | None":
        """How far live consumers were behind, in the first trial of each point."""
        from kafkabench.report.charts.latency import lag

        return lag(self._data, self._known("workload", workload))

    def plot_events(self, workload: str | None = None, trial: str | None = None) -> "Chart | None":
        """Rate and latency over time with the events marked, by default of the first such trial."""
        from kafkabench.report.charts.events import events

        return events(self._data, self._known("workload", workload), self._known("trial", trial))

    def plot_resources(self, trial: str | None = None) -> "Chart | None":
        """One trial's throughput over its machines' CPU, iowait, disk and network.

        By default it is the first measured trial.
        """
        from kafkabench.report.charts.resources import resources

        return resources(self._data, self._known("trial", trial))
