"""One cluster's trials, as its phase notebooks show them."""

from itertools import cycle

import pandas as pd

from kafkabench.analysis.curves import curves
from kafkabench.report.chart import FAINT, Chart, canvas, finish, short_numbers, wrapped

MOST_TRIALS = 16
_COLOURS = [f"C{n}" for n in range(10) if n != 7]  # that one is grey, which is for warm-up


def trial_chart(trials: pd.DataFrame, windows: pd.DataFrame) -> Chart | None:
    rows = trials[trials["records_per_s"].notna()].tail(MOST_TRIALS)
    if rows.empty:
        return None
    colours = dict(zip(rows["trial"].unique(), cycle(_COLOURS)))
    colours |= dict.fromkeys(rows.loc[rows["purpose"].isin(["warmup", "prefill"]), "trial"], FAINT)
    series = [found for found in curves(windows) if found[0] in colours and len(found[3]) > 1]
    heights = [0.5 + 0.36 * len(rows), 2.2][: 1 + bool(series)]
    with canvas(sum(heights)) as figure:
        bars, *below = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        two_roles = rows["trial"].duplicated(keep=False)
        labels = [
            wrapped(f"{r.sequence}. {r.point or r.workload}" + f", {r.role}s" * both, 34)
            for r, both in zip(rows.itertuples(), two_roles, strict=True)
        ]
        bars.barh(range(len(rows)), rows["records_per_s"], color=rows["trial"].map(colours), tick_label=labels)
        bars.invert_yaxis()
        bars.set_xlabel("records/s")
        bars.xaxis.set_major_formatter(short_numbers())
        for axes in below:
            for trial, role, step, per_s in series:
                times = [step * (n + 0.5) for n in range(len(per_s))]
                axes.plot(times, per_s, "-" if role == "producer" else ":", color=colours[trial])
            axes.set(xlabel="seconds into the trial", ylabel="records/s", ylim=(0, 1.05 * axes.get_ylim()[1]))
            axes.yaxis.set_major_formatter(short_numbers())
        return finish(figure, "The throughput of each trial on this cluster")
