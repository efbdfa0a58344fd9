"""One trial's rate and latency over time, with what happened to it."""

from kafkabench.analysis.cases import succeeded
from kafkabench.analysis.curves import curves
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.charts.canvas import FAINT, INK, Chart, new_chart, short_numbers, styled
from kafkabench.report.charts.trial_selection import colour
from kafkabench.report.overview import names_of
from kafkabench.report.words import listed
from kafkabench.store.series import window_table

_DASHES = {"producer": "-", "consumer": ":"}


@styled()
def events(data: Dataset, workload: str | None, trial: str | None) -> Chart | None:
    rows = data.counted[data.counted["trial"] == trial] if trial else succeeded(data.counted)
    rows = rows[rows["fault"].notna() & (rows["workload"] == (workload or rows["workload"]))]
    for entry in data.entries_of(rows):
        windows = window_table([entry])
        if windows.empty or not entry.trial.happenings:
            continue
        candidate = data.labels.candidate(entry.candidate)
        chart, shade = new_chart(3.4), colour(data, candidate)
        rate, latency = chart.subplots(2, sharex=True)
        for curve in curves(windows):
            style = {"color": shade, "linestyle": _DASHES[curve.role]}
            rate.plot(curve.middles_s, curve.per_s, label=f"{curve.role}s", **style)  # type: ignore[arg-type]
            its = windows[windows["role"] == curve.role]
            latency.plot(its.groupby(its["start_s"].round() + 0.5)["max_ms"].max(), **style)  # type: ignore[arg-type]
        for number, each in enumerate(entry.trial.happenings):
            for axes in (rate, latency):
                axes.axvline(each.at_s, color=FAINT, lw=0.8)
            place = {"xycoords": rate.get_xaxis_transform(), "ha": "center", "va": "bottom"}
            height = 1.02 + 0.12 * (number % 2)  # events that are close together must not overlap
            rate.annotate(each.action, (each.at_s, height), color=INK, fontsize=8, **place)  # type: ignore[arg-type]
        rate.set(ylabel="records/s", ylim=(0, None))
        rate.yaxis.set_major_formatter(short_numbers())
        latency.set(yscale="log", ylabel="slowest, ms", xlabel="seconds into the trial")
        latency.yaxis.set_major_formatter("{x:,g}")
        chart.legend(loc="outside lower center", ncols=2)
        name = names_of(data).case(candidate, data.labels.point(entry))
        chart.alt = f"Rate and latency of {name}, through {listed(entry.trial.happenings)}"
        return chart
    return None
