"""Charts of throughput as a trial goes on, and as trials write more."""

from collections.abc import Collection

import pandas as pd
import seaborn as sns

from kafkabench.analysis import warmup
from kafkabench.analysis.curves import curves
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.steady_state import Shape
from kafkabench.report.charts.canvas import (
    INK,
    SHADE,
    Chart,
    colours_of,
    new_chart,
    short_numbers,
    styled,
    wrapped,
)
from kafkabench.report.charts.trial_selection import colour, cut_note
from kafkabench.report.names import Names
from kafkabench.report.overview import names_of
from kafkabench.report.words import listed

MOST_EXAMPLES = 4
MOST_CANDIDATES = 10


def _examples(courses: pd.DataFrame) -> pd.DataFrame:
    """Return a few measured trials, so that each class and candidate appears."""
    courses = courses[courses["purpose"] == "measure"]
    judged = courses[courses["class"] != Shape.TOO_SHORT]
    if judged.empty:
        return courses.head(1)
    turns = judged.groupby(["class", "candidate"]).cumcount()
    return judged.loc[turns.sort_values(kind="stable").index[:MOST_EXAMPLES]]


@styled()
def courses(data: Dataset, trials: Collection[str]) -> Chart | None:
    """Draw the throughput of these trials, or of a few examples, and mark the steady part."""
    if not trials:
        trials = _examples(warmup.within_trials(data.counted, data.windows()))["trial"].tolist()
    if not trials:
        return None
    windows = data.windows(trials)
    table = warmup.within_trials(data.counted, windows).rename(columns={"class": "shape"})
    rows = {(row.trial, row.role): row for row in table.itertuples()}
    drawn = [c for c in curves(windows) if (c.trial, c.role) in rows and len(c.per_s) > 2]
    if not drawn:
        return None
    chart, words = new_chart(0.4 + 1.25 * len(drawn)), names_of(data)
    for axes, curve in zip(chart.subplots(len(drawn), squeeze=False).flat, drawn, strict=True):
        row = rows[curve.trial, curve.role]
        marker = "." if len(curve.per_s) < 30 else ""
        shade = colour(data, row.candidate)
        axes.plot(curve.middles_s, curve.per_s, color=shade, lw=1.2, marker=marker)
        if pd.notna(row.steady_per_s):
            axes.axvspan(0, row.steady_from_s, color=SHADE, lw=0)
            end_s = curve.step_s * len(curve.per_s)
            axes.hlines(row.steady_per_s, row.steady_from_s, end_s, INK, "--", lw=1)
        title = f"{row.shape}: {words.case(row.candidate, row.point)}, {words.name(row.workload)}"
        axes.set(title=wrapped(title, 58, 1), ylabel="records/s")
        axes.set(xlim=(0, None), ylim=(0, 1.1 * curve.per_s.max() or 1))
        axes.yaxis.set_major_formatter(short_numbers())
    chart.axes[-1].set_xlabel("seconds into the trial")
    chart.alt = "Throughput over time: " + "; ".join(axes.get_title("left") for axes in chart.axes)
    return chart


@styled()
def slowdown(names: Names, table: pd.DataFrame) -> Chart | None:
    """Draw producer throughput against the records that a trial wrote."""
    if table.empty:
        return None
    fastest = table.groupby("candidate")["records_per_s"].max()
    drawn = fastest.nlargest(MOST_CANDIDATES).index
    table = table[table["candidate"].isin(drawn)]
    chart = new_chart(3 + 0.1 * len(drawn))
    axes = chart.subplots()
    sns.lineplot(
        table,
        x="records",
        y="records_per_s",
        hue="candidate",
        units=table["workload"] + table["point"],
        estimator=None,
        marker="o",
        palette=colours_of(names.candidates),
        ax=axes,
    )
    axes.set(xlabel="records written in the trial", ylabel="records/s", ylim=(0, None))
    chart.note = cut_note(len(drawn), len(fastest))
    axes.xaxis.set_major_formatter(short_numbers())
    axes.yaxis.set_major_formatter(short_numbers())
    sns.move_legend(axes, "upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, title=None)
    chart.alt = f"Throughput against the records written, for {listed(drawn)}"
    return chart
