"""Charts with a row for each case or comparison."""

import pandas as pd

from kafkabench.analysis.cases import KEY, per_cluster, typical
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.charts.canvas import FAINT, INK, SHADE, Chart, colours_of, row_chart, styled
from kafkabench.report.charts.choosing import cut_note, first_workload
from kafkabench.report.names import Names
from kafkabench.report.words import figure, listed, signed

MOST_ROWS = 30


@styled()
def bars(data: Dataset, metric: str, workload: str | None, role: str | None) -> Chart | None:
    """A bar for each case of one workload and role, with a dot for each cluster."""
    trials = first_workload(data, metric, workload, role)
    if trials.empty:
        return None
    words = Names(data)
    about, cases = words.metric(metric), typical(trials, [metric])
    if len(cases) > MOST_ROWS:
        cases = cases.sort_values(metric, ascending=about.lower_is_better)
    rows = cases.head(MOST_ROWS).reset_index()
    names = [words.case(row.candidate, row.point) for row in rows.itertuples()]
    dots = rows[KEY].reset_index().merge(per_cluster(trials, metric))
    dots = dots[dots.duplicated("index", keep=False)]

    chart, axes = row_chart(names)
    axes.barh(
        rows.index, rows[metric], color=rows["candidate"].map(colours_of(data.labels.candidates))
    )
    axes.scatter(dots[metric], dots["index"], s=16, color="white", edgecolor=INK, lw=0.8)
    axes.set(xlabel=about.unit, xlim=(0, None), title=cut_note(len(rows), len(cases)))
    ends = dict.fromkeys([rows[metric].idxmin(), rows[metric].idxmax()])
    values = " to ".join(f"{figure(rows[metric][end])} for {names[end]}" for end in ends)
    chart.alt = f"Bar chart of {about.unit}: {values}"
    return chart


@styled()
def intervals(data: Dataset, compared: pd.DataFrame) -> Chart | None:
    """Each of these comparisons' improvement as a dot, and its interval as a line."""
    known, words = compared.dropna(subset="improvement_pct"), Names(data)
    best = known.nlargest(MOST_ROWS, "improvement_pct") if len(known) > MOST_ROWS else known
    rows = best.reset_index(drop=True)
    if rows.empty:
        return None
    names = rows["candidate"].map(words.side) + " against " + rows["baseline"].map(words.side)
    if rows.groupby(["workload", "role"]).ngroups > 1:
        names += " (" + rows["workload"] + ", " + rows["role"] + "s)"
    colours = rows["subject_candidate"].map(colours_of(data.labels.candidates))

    chart, axes = row_chart(names)
    axes.axvspan(-data.margin_pct, data.margin_pct, color=SHADE, zorder=0)
    axes.set_title(cut_note(len(rows), len(known)))
    axes.axvline(0, color=FAINT, lw=0.8)
    axes.hlines(rows.index, rows["low_pct"], rows["high_pct"], color=colours, lw=2.5)
    axes.scatter(rows["improvement_pct"], rows.index, color=colours, edgecolor=INK, zorder=3)
    reach = max(3 * rows["improvement_pct"].abs().max(), 10 * data.margin_pct, 50)
    left, right = axes.get_xlim()
    axes.set_xlim(max(left, -reach), min(right, reach))  # a wild interval must not squash the rest
    axes.xaxis.set_major_formatter("{x:,g}%")
    axes.set_xlabel(f"improvement in {listed(words.metric(name).noun for name in rows['metric'])}")
    chart.alt = "; ".join(names + ": " + rows["improvement_pct"].map(signed))
    return chart
