"""Opened runs with their charts, whose libraries are imported late so that printing a table stays quick."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from kafkabench.analysis import compare
from kafkabench.analysis.cells import Cell
from kafkabench.analysis.curves import curves, lag_curve
from kafkabench.report.dataset import Dataset, known_metric
from kafkabench.report.words import short_point
from kafkabench.store.tables import (
    Entry,
    candidate_labels,
    latency_table,
    sample_table,
    swept,
    window_table,
)

if TYPE_CHECKING:
    from kafkabench.report.chart import Chart
    from kafkabench.report.figures import Colours


class Plotted(Dataset):
    @cached_property
    def colours(self) -> "Colours":
        from kafkabench.report.figures import candidate_colours

        return candidate_colours(list(candidate_labels(self.runs).values()))

    def plot(
        self, metric: str = "records_per_s", workload: str | None = None, role: str | None = None
    ) -> "Chart | None":
        """A bar for each candidate and point of a workload, by default the first, with a dot for each cluster."""
        from kafkabench.report.figures import MOST_BARS, bars

        found = self._cells_of(workload, role, known_metric(metric))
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
            table = judged if len(judged) else table.head(1)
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

    def _name(self, candidate: str, point: str) -> str:
        return ", ".join(filter(None, [candidate if len(self.colours) > 1 else "", short_point(point)])) or candidate

    def _cells_of(self, workload: str | None, role: str | None, having: str) -> list[Cell]:
        """Those of the first workload and role that fit."""
        found = [
            c for c in self.cells if c.values(having) and workload in (None, c.workload) and role in (None, c.role)
        ]
        return [cell for cell in found if (cell.workload, cell.role) == (found[0].workload, found[0].role)]

    def _entries_of(self, trials: Collection[str]) -> list[Entry]:
        return [entry for entry in self.entries if entry.trial_name in trials]

    def plot_percentiles(self, workload: str | None = None, role: str | None = None) -> "Chart | None":
        """Latency by percentile, from the merged histograms of all of a point's trials."""
        from kafkabench.report.time_figures import MOST_SERIES, percentiles

        found, histograms = self._cells_of(workload, role, "latency_kind"), []
        for cell in [cell for cell in found if cell.kinds("latency_kind") == found[0].kinds("latency_kind")][
            :MOST_SERIES
        ]:
            table = latency_table(self._entries_of(cell.kinds("trial")))
            counts = table[table["role"] == cell.role].groupby("latency_us")["count"].sum()
            histograms.append((self._name(cell.candidate, cell.point), self.colours[cell.candidate], counts.to_dict()))
        return percentiles(histograms)

    def plot_latency_by_rate(self, workload: str | None = None, role: str | None = None) -> "Chart | None":
        """p99 at each offered rate, the probes of a search included."""
        from kafkabench.report.time_figures import MOST_SERIES, against_rate

        found, rows = self._cells_of(workload, role, "offered_per_s"), self.counted
        if not found:
            return None
        rows = rows[(rows["workload"] == found[0].workload) & (rows["role"] == found[0].role) & (rows["p99_ms"] > 0)]
        rows = rows[rows["purpose"].isin(["measure", "probe"])]
        rest = rows["point"].map(lambda point: ", ".join(part for name, part in swept(point).items() if name != "rate"))
        lines = [
            (self._name(candidate, point), self.colours[candidate], medians.index, medians)
            for (candidate, point), its in rows.groupby(["candidate", rest], sort=False)
            if len(medians := its.groupby("offered_per_s")["p99_ms"].median()) > 1
        ]
        return against_rate(lines[:MOST_SERIES]) if lines else None

    def plot_lag(self, workload: str | None = None) -> "Chart | None":
        """How far live consumers were behind, in the first trial of each point."""
        from kafkabench.report.time_figures import MOST_SERIES, lag

        lines = []
        for cell in self._cells_of(workload, "consumer", "records")[:MOST_SERIES]:
            entry = self._entries_of([cell.rows[0]["trial"]])[0]
            groups = cell.rows[0]["client_count"] if entry.trial.settings.get("group") == "each" else 1
            if (
                entry.trial.settings.get("reads") == "live"
                and len(behind := lag_curve(window_table([entry]), groups)) > 1
            ):
                seconds = range(1, len(behind) + 1)
                lines.append(
                    (self._name(cell.candidate, cell.point), self.colours[cell.candidate], seconds, behind.tolist())
                )
        return lag(lines) if lines else None

    def plot_resources(self, trial: str | None = None) -> "Chart | None":
        """One trial's throughput over its machines' CPU, iowait, disk and network. By default, the first measured."""
        from kafkabench.report.time_figures import resources

        rows = self.counted[self.counted["trial"] == trial if trial else self.counted["purpose"] == "measure"]
        for row in rows.itertuples():
            entries = self._entries_of([row.trial])[:1]
            samples, found = sample_table(entries), list(curves(window_table(entries)))
            if (
                found
                and len(found[0][3]) > 1
                and any(usage.roles and usage.typical for usage in entries[0].trial.usage)
            ):
                title = f"{row.workload}: {self._name(row.candidate, row.point)}"
                return resources(title, self.colours[row.candidate], found[0][2:], samples, entries[0].trial.usage)
        return None
