"""Charts of latency, lag and the use of machines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from kafkabench.analysis.steady import Series
from kafkabench.formats.histograms import percentile_ms
from kafkabench.report.chart import FAINT, INK, Chart, canvas, finish, short_numbers, wrapped
from kafkabench.report.words import listed
from kafkabench.store.records import Usage

PERCENTILES = [50, 75, 90, 95, 99, 99.5, 99.9, 99.95, 99.99]
MOST_SERIES = 8
_STYLES = ["o-", "s--", "^:", "D-.", "v-", "P--", "*:", "X-."]
_ROLE_STYLES = {"broker": "-", "load": "--"}
Line = tuple[str, Any, Sequence[float], Sequence[float]]  # its name, colour, x and y


def _draw(figure: Figure, lines: Sequence[Line], *, marked: bool = True) -> Axes:
    axes = figure.subplots()
    for (name, colour, x, y), style in zip(lines, _STYLES, strict=False):
        axes.plot(x, y, style[not marked :], color=colour, ms=4, lw=1.3, label=" " + wrapped(name, 56, 1))
    figure.legend(loc="outside lower center")
    axes.grid()
    return axes


def _height(lines: Sequence[object]) -> float:
    return 2.5 + 0.2 * min(len(lines), MOST_SERIES)


def _log_ms(axes: Axes, label: str) -> None:
    axes.set(yscale="log", ylabel=f"{label}, ms")
    axes.yaxis.set_major_formatter("{x:,g}")
    low, high = axes.get_ylim()
    axes.set_ylim(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    axes.yaxis.set_minor_locator(NullLocator())


def percentiles(histograms: Sequence[tuple[str, Any, Mapping[int, int]]]) -> Chart | None:
    """Each line ends at the last percentile that has enough samples beyond it."""
    lines: list[Line] = []
    for name, colour, counts in histograms:
        points = [(-np.log10(1 - pct / 100), ms) for pct in PERCENTILES if (ms := percentile_ms(counts, pct))]
        if len(points) > 1:
            lines.append((name, colour, [x for x, _ in points], [y for _, y in points]))
    if not lines:
        return None
    with canvas(_height(lines)) as figure:
        axes, ticks = _draw(figure, lines), [50, 90, 99, 99.9, 99.99]
        axes.set_xticks([-np.log10(1 - pct / 100) for pct in ticks], [f"p{pct:g}" for pct in ticks])
        axes.set_xlabel("percentile")
        _log_ms(axes, "latency")
        return finish(figure, f"Latency by percentile for {listed(line[0] for line in lines)}")


def against_rate(lines: Sequence[Line]) -> Chart:
    with canvas(_height(lines)) as figure:
        axes = _draw(figure, lines)
        axes.set(xlabel="offered records/s", xlim=(0, None))
        axes.xaxis.set_major_formatter(short_numbers())
        _log_ms(axes, "p99 latency")
        return finish(figure, f"p99 latency against offered rate for {listed(line[0] for line in lines)}")


def lag(lines: Sequence[Line]) -> Chart:
    with canvas(_height(lines)) as figure:
        axes = _draw(figure, lines, marked=False)
        axes.set(xlabel="seconds into the trial", ylabel="lag, records", ylim=(0, None))
        axes.yaxis.set_major_formatter(short_numbers())
        return finish(figure, f"Consumer lag over time for {listed(line[0] for line in lines)}")


def resources(
    title: str, colour: Any, curve: tuple[float, Series], samples: pd.DataFrame, usage: Sequence[Usage]
) -> Chart:
    """Throughput over CPU, iowait, disk and network, for the busiest broker host and load host. Limits are dotted."""
    wide = samples.pivot_table(index=["host", "time_s"], columns="metric", values="value", observed=True)
    hosts = {
        role: max(found, key=lambda host: host.typical.get(f"{role}_cpu_cores", 0))
        for role in _ROLE_STYLES
        if (found := [host for host in usage if role in host.roles and host.typical])
    }
    machines = {host.host: (role, host) for role, host in reversed(hosts.items())}
    with canvas(6.2) as figure:
        rate, cpu, wait, disk, network = panels = figure.subplots(5, sharex=True)
        step, per_s = curve
        rate.plot(step * (np.arange(len(per_s)) + 1), per_s, color=colour, marker=".")
        rate.set(title=wrapped(title, 58, 1), ylabel="records/s")

        def draw(axes: Axes, role: str, host: Usage, *metrics: str) -> None:
            values = wide.loc[host.host].reindex(columns=list(metrics)).max(axis=1).dropna()
            if values.empty and not axes.texts:
                axes.text(
                    0.5, 0.5, f"not sampled on the {role} host", transform=axes.transAxes, ha="center", color=FAINT
                )
            axes.plot(values.index, values, _ROLE_STYLES[role], color=INK, lw=1.1, label=role)

        def limit(axes: Axes, value: float | None) -> None:
            if value:
                axes.axhline(value, ls=":", color="#b2182b", lw=1.2)

        for role, host in hosts.items():
            draw(cpu, role, host, f"{role}_cpu_cores")
            limit(cpu, host.cores)
        for role, host in machines.values():
            draw(wait, role, host, "cpu_iowait_pct")
            draw(disk, role, host, "disk_write_mib_per_s", "disk_read_mib_per_s")
            draw(network, role, host, "net_in_mib_per_s", "net_out_mib_per_s")
            for axes, name in ((disk, "ebs"), (network, "network")):
                limit(axes, host.limits.get(name))
                limit(axes, host.limits.get(f"{name}_baseline"))
        for axes, label in zip(
            panels, ["records/s", "CPU, cores", "iowait, %", "disk, MiB/s", "net, MiB/s"], strict=True
        ):
            top = max(1.12 * axes.get_ylim()[1], 1)
            axes.set(ylabel=label, ylim=(-0.04 * top, top))  # so that a line at zero is not lost in the axis
            axes.yaxis.set_major_formatter(short_numbers())
        network.set(xlabel="seconds into the trial", xlim=(0, None))
        figure.legend(*cpu.get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return finish(figure, f"Throughput, CPU, iowait, disk and network over time: {title}")
