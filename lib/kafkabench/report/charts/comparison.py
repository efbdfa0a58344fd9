"""Charts with a row for each case or comparison."""

import pandas as pd

from kafkabench.analysis.cases import KEY, per_cluster
from kafkabench.report.charts.canvas import FAINT, INK, SHADE, Chart, colours_of, row_chart, styled
from kafkabench.report.charts.trial_selection import cut_note
from kafkabench.report.names import Names
from kafkabench.report.words import figure, listed, signed

MOST_ROWS = 30


@styled()
def bars(
    names: Names, cases: pd.DataFrame, trials: pd.DataFrame, metric: str, most: int = MOST_ROWS
) -> Chart | None:
    """Draw a bar for the `value` of each case, in the table's order, and a dot for each cluster."""
    cases = cases.dropna(subset="value").reset_index(drop=True)
    if cases.empty:
        return None
    rows, labels = cases.head(most), names.labels(cases).head(most)
    dots = rows[KEY].reset_index().merge(per_cluster(trials, metric))
    dots = dots[dots.duplicated("index", keep=False)]

    chart, axes = row_chart(labels)
    unit = names.metric(metric).unit
    axes.barh(
        rows.index,
        rows["value"],
        color=rows["candidate"].map(colours_of(names.candidates)).fillna(FAINT),
    )
    axes.scatter(dots[metric], dots["index"], s=16, color="white", edgecolor=INK, lw=0.8)
    axes.set(xlabel=unit, xlim=(0, None))
    ends = dict.fromkeys([rows["value"].idxmin(), rows["value"].idxmax()])
    values = " to ".join(f"{figure(rows['value'][end])} for {labels[end]}" for end in ends)
    chart.alt = f"Bar chart of {unit}: {values}"
    chart.note = " ".join(
        ["Each dot is a cluster." * bool(len(dots)), cut_note(len(rows), len(cases))]
    )
    return chart


@styled()
def intervals(
    names: Names, compared: pd.DataFrame, margin_pct: float, most: int = MOST_ROWS
) -> Chart | None:
    """Draw each comparison's improvement as a dot and its interval as a line, the best first."""
    known = compared.dropna(subset="improvement_pct")
    if known.empty:
        return None
    rows = known.nlargest(most, "improvement_pct").reset_index(drop=True)
    labels = names.comparisons(rows)
    if rows.groupby(["workload", "role"]).ngroups > 1:
        labels += " (" + rows["workload"].map(names.name) + ", " + rows["role"] + "s)"
    colours = rows["subject_candidate"].map(colours_of(names.candidates)).fillna(FAINT)

    chart, axes = row_chart(labels)
    axes.axvspan(-margin_pct, margin_pct, color=SHADE, zorder=0)
    axes.axvline(0, color=FAINT, lw=0.8)
    axes.hlines(rows.index, rows["low_pct"], rows["high_pct"], color=colours, lw=2.5)
    axes.scatter(rows["improvement_pct"], rows.index, color=colours, edgecolor=INK, zorder=3)
    widest = max(3 * rows["improvement_pct"].abs().max(), 10 * margin_pct, 50)
    left, right = axes.get_xlim()
    # One wide interval must not hide the rest.
    axes.set_xlim(max(left, -widest), min(right, widest))
    axes.xaxis.set_major_formatter("{x:,g}%")
    axes.set_xlabel(f"improvement in {listed(names.metric(name).noun for name in rows['metric'])}")
    chart.alt = "; ".join(labels + ": " + rows["improvement_pct"].map(signed))
    chart.note = " ".join(
        [
            "Lines are 95% intervals." * bool(rows["low_pct"].notna().any()),
            f"The grey band is the margin of equivalence, {margin_pct:g}% either way.",
            cut_note(len(rows), len(known)),
        ]
    )
    return chart
