"""One cluster's trials, as its phase notebooks show them."""

from itertools import cycle

import pandas as pd

from kafkabench.analysis.curves import curves
from kafkabench.report.charts.canvas import FAINT, Chart, new_chart, short_numbers, styled, wrapped

MOST_TRIALS = 16
_COLOURS = [f"C{n}" for n in range(10) if n != 7]  # that one is grey, which is for warm-up


def _labels(rows: pd.DataFrame) -> pd.Series:
    names = (
        rows["sequence"].astype(str)
        + ". "
        + rows["point"].where(rows["point"] != "", rows["workload"])
    )
    names = names.mask(rows["trial"].duplicated(keep=False), names + ", " + rows["role"] + "s")
    return names.map(lambda name: wrapped(name, 34))


@styled()
def trial_chart(trials: pd.DataFrame, windows: pd.DataFrame) -> Chart | None:
    """Draw a bar for each of the latest trials, above their throughput over time."""
    rows = trials[trials["records_per_s"].notna()].tail(MOST_TRIALS)
    if rows.empty:
        return None
    colours = dict(zip(rows["trial"].unique(), cycle(_COLOURS)))
    colours |= dict.fromkeys(rows.loc[rows["purpose"].isin(["warmup", "prefill"]), "trial"], FAINT)
    drawn = [curve for curve in curves(windows) if curve.trial in colours and len(curve.per_s) > 1]
    heights = [0.5 + 0.36 * len(rows), 2.2] if drawn else [0.5 + 0.36 * len(rows)]

    chart = new_chart(sum(heights))
    bars, *below = chart.subplots(len(heights), squeeze=False, height_ratios=heights).flat
    shades = rows["trial"].map(colours)
    bars.barh(range(len(rows)), rows["records_per_s"], color=shades, tick_label=_labels(rows))
    bars.invert_yaxis()
    bars.set_xlabel("records/s")
    bars.xaxis.set_major_formatter(short_numbers())
    for axes in below:
        for curve in drawn:
            dashes = "-" if curve.role == "producer" else ":"
            axes.plot(curve.middles_s, curve.per_s, dashes, color=colours[curve.trial])
        axes.set(xlabel="seconds into the trial", ylabel="records/s")
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.yaxis.set_major_formatter(short_numbers())
    chart.alt = "The throughput of each trial on this cluster"
    return chart
