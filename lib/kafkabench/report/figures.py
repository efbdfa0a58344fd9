"""The charts of a report. Each takes analysed tables and returns a Chart."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kafkabench.analysis.cells import METRICS, Cell
from kafkabench.analysis.steady import Series
from kafkabench.report.chart import FAINT, INK, Chart, canvas, finish, short_numbers, wrapped
from kafkabench.report.words import figure as shown
from kafkabench.report.words import listed, short_point, signed

Colours = Mapping[str, Any]
MOST_BARS = 30
MOST_LINES = 10
_MARKERS = "osD^vP*Xph"


def candidate_colours(candidates: Sequence[str]) -> Colours:
    """Past ten, colours come round again; every chart names its candidates as well."""
    return dict(zip(candidates, cycle(sns.color_palette("colorblind"))))


def _value_axis(axes: Axes, unit: str) -> None:
    axes.set_xlabel(unit)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)


def bars(cells: Sequence[Cell], metric: str, colours: Colours, unit: str | None = None) -> Chart:
    """A bar for each cell, grouped by point, with a dot for each cluster."""
    unit = unit or METRICS[metric].unit
    points = list(dict.fromkeys(cell.point for cell in cells))
    several = len(colours) > 1
    headed = several and (len(points) > 1 or bool(points[0]))
    rows: list[tuple[str, Cell | None]] = []
    for point in points:
        rows += [(short_point(point), None)] * headed
        label = short_point(point) or cells[0].candidate
        rows += [(wrapped(c.candidate if several else label), c) for c in cells if c.point == point]
    pitch = 0.36 if any("\n" in label for label, _ in rows) else 0.22 if len(rows) < 16 else 0.165
    with canvas(0.75 + pitch * len(rows)) as figure:
        axes = figure.subplots()
        for y, (label, cell) in enumerate(rows):
            if cell is None:
                axes.text(
                    0.01,
                    y + 0.1,
                    wrapped(label, 44, 1),
                    transform=axes.get_yaxis_transform(),
                    va="center",
                    weight="bold",
                )
                continue
            axes.barh(y, cell.typical(metric) or 0, height=0.75, color=colours[cell.candidate])
            if len(levels := cell.levels(metric)) > 1:
                axes.plot(np.exp(list(levels.values())), [y] * len(levels), "o", ms=4, mfc="white", mec=INK, mew=0.8)
        axes.set_yticks(range(len(rows)), [label if cell else "" for label, cell in rows])
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, None))
        _value_axis(axes, unit)
        if axes.get_xlim()[1] >= 1000:
            axes.xaxis.set_major_formatter(short_numbers())
        ranked = sorted(cells, key=lambda cell: cell.typical(metric) or 0)
        ends = [f"{shown(c.typical(metric))} for {c.candidate} {c.point}".strip() for c in (ranked[0], ranked[-1])]
        return finish(figure, f"Bar chart of {unit}: {' to '.join(dict.fromkeys(ends))}")


def intervals(rows: pd.DataFrame, margin_pct: float, colours: Colours) -> Chart:
    """Each comparison's improvement as a dot, and its interval as a line."""
    estimates = rows["improvement_pct"]
    reach = max(3 * estimates.abs().max(), 10 * margin_pct, 50)  # a wild interval must not squash the others
    low = max(min(rows["low_pct"].fillna(estimates).min(), -margin_pct), -reach)
    high = min(max(rows["high_pct"].fillna(estimates).max(), margin_pct), reach)
    pad = 0.06 * (high - low) or 1
    named = len(rows[["workload", "role"]].drop_duplicates()) > 1
    labels = []
    with canvas(0.75 + 0.46 * len(rows)) as figure:
        axes = figure.subplots()
        for y, row in enumerate(rows.itertuples()):
            setting = row.candidate.partition("=")[0]  # "lz4 against none" need not name its setting twice
            baseline = row.baseline.removeprefix(f"{setting}=")
            labels.append(f"{row.candidate} against {baseline}" + (f" ({row.workload}, {row.role}s)" if named else ""))
            colour = next((c for name, c in colours.items() if f"{row.candidate}, ".startswith(f"{name}, ")), None)
            colour = colour or next(iter(colours.values()))
            axes.text(
                0.01, y - 0.24, wrapped(labels[-1], 66, 1), transform=axes.get_yaxis_transform(), size=9, zorder=5
            )
            if math.isnan(row.low_pct):
                axes.plot([0, row.improvement_pct], [y, y], ":", color=FAINT, lw=1)
            else:
                axes.plot([max(row.low_pct, low), min(row.high_pct, high)], [y, y], color=colour, lw=2.5)
                for cut, end, marker in ((row.low_pct < low, low, "<"), (row.high_pct > high, high, ">")):
                    if cut:
                        axes.plot(end, y, marker, color=colour)
            axes.plot(row.improvement_pct, y, "o", color=colour, mec=INK, ms=7)
        axes.axvspan(-margin_pct, margin_pct, color="#eeeeee", lw=0, zorder=0)
        axes.axvline(0, color=FAINT, lw=0.8, zorder=1)
        axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.75), xlim=(low - pad, high + pad))
        axes.spines["left"].set_visible(False)
        axes.set_xlabel(f"improvement in {listed(METRICS[metric].noun for metric in rows['metric'])}")
        axes.xaxis.set_major_formatter(PercentFormatter(decimals=0))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        return finish(figure, "; ".join(f"{a}: {signed(b)}" for a, b in zip(labels, estimates, strict=True)))


def courses(panels: Sequence[tuple[str, float, Series, float, float, Any]]) -> Chart:
    """Trials' curves as (title, window, records/s, steady from, steady rate, colour), with the steady part drawn in."""
    with canvas(0.4 + 1.25 * len(panels)) as figure:
        for axes, panel in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
            title, step, per_s, steady_from_s, steady_per_s, colour = panel
            axes.plot(
                step * (np.arange(len(per_s)) + 0.5),
                per_s,
                color=colour,
                lw=1.2,
                marker=("." if len(per_s) < 30 else ""),
            )
            if not math.isnan(steady_per_s):
                axes.axvspan(0, steady_from_s, color="#eeeeee", lw=0)
                axes.plot([steady_from_s, step * len(per_s)], [steady_per_s] * 2, "--", color=INK, lw=1)
            axes.set(title=wrapped(title, 58, 1), xlim=(0, None), ylim=(0, 1.1 * per_s.max() or 1), ylabel="records/s")
            axes.yaxis.set_major_formatter(short_numbers())
        axes.set_xlabel("seconds into the trial")
        return finish(figure, "Throughput over time: " + "; ".join(panel[0] for panel in panels))


def lines(table: pd.DataFrame, x: str, y: str, labels: tuple[str, str], colours: Colours, units: str) -> Chart:
    """A line for each value of `units`, in its candidate's colour and with its candidate's marker."""
    names = list(table["candidate"].unique()[:MOST_LINES])
    table = table[table["candidate"].isin(names)].astype({x: float, y: float})
    markers = dict(zip(names, _MARKERS, strict=False))
    legend_rows = math.ceil(len(names) / 2) * (len(names) > 1)
    with canvas(2.6 + 0.2 * legend_rows) as figure:
        axes = figure.subplots()
        style = {
            "hue": "candidate",
            "style": "candidate",
            "palette": dict(colours),
            "markers": markers,
            "dashes": False,
        }
        sns.lineplot(table, x=x, y=y, units=units, estimator=None, legend=False, lw=1.2, ax=axes, **style)
        axes.set(xlabel=labels[0], ylabel=labels[1], ylim=(0, 1.08 * table[y].max()))
        axes.grid(axis="y")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        for axis, column in ((axes.xaxis, x), (axes.yaxis, y)):
            if table[column].max() >= 1000:
                axis.set_major_formatter(short_numbers())
        if legend_rows:
            keys = [axes.plot([], [], color=colours[name], marker=markers[name])[0] for name in names]
            figure.legend(keys, [" " + wrapped(name, 28, 1) for name in names], loc="outside lower center", ncols=2)
        return finish(figure, f"Line chart of {labels[1]} against {labels[0]}, for {listed(names)}")
