"""One trial's throughput, drawn above its machines' use of CPU, disk and network."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from kafkabench.analysis.curves import Curve, curves
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.charts.canvas import (
    FAINT,
    INK,
    Chart,
    new_chart,
    short_numbers,
    styled,
    wrapped,
)
from kafkabench.report.charts.trial_selection import colour
from kafkabench.report.overview import names_of
from kafkabench.store.entries import Entry
from kafkabench.store.records import Usage
from kafkabench.store.series import sample_table, window_table

_DASHES = {"broker": "-", "load": "--"}
_LABELS = ["records/s", "CPU, cores", "iowait, %", "disk, MiB/s", "net, MiB/s"]


def _busiest_hosts(usage: Sequence[Usage]) -> dict[str, Usage]:
    """Return the machine of each role that used the most CPU."""
    hosts = {}
    for role in _DASHES:
        sampled = [host for host in usage if role in host.roles and host.typical]
        if sampled:
            hosts[role] = max(sampled, key=lambda host: host.typical.get(f"{role}_cpu_cores", 0))
    return hosts


def _draw_highest(axes: Axes, samples: pd.DataFrame, role: str, *metrics: str) -> None:
    """Draw the highest of these metrics at each moment."""
    values = samples[samples["metric"].isin(metrics)].groupby("time_s")["value"].max()
    if values.empty and not axes.texts:
        text = f"not sampled on the {role} host"
        axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", color=FAINT)
    axes.plot(values, _DASHES[role], color=INK, lw=1.1, label=role)


def _draw_limits(axes: Axes, *values: float | None) -> None:
    for value in filter(None, values):
        axes.axhline(value, ls=":", color="#b2182b", lw=1.2)


def _draw(entry: Entry, curve: Curve, title: str, shade: str) -> Chart:
    samples = sample_table([entry])
    chart = new_chart(6.2)
    rate, cpu, wait, disk, network = chart.subplots(5, sharex=True)
    rate.plot(curve.middles_s + curve.step_s / 2, curve.per_s, color=shade, marker=".")
    rate.set_title(wrapped(title, 58, 1))
    drawn = set()
    for role, host in _busiest_hosts(entry.trial.usage).items():
        its = samples[samples["host"] == host.host]
        _draw_highest(cpu, its, role, f"{role}_cpu_cores")
        if host.host in drawn:  # one machine with both roles
            continue
        drawn.add(host.host)
        _draw_highest(wait, its, role, "cpu_iowait_pct")
        _draw_highest(disk, its, role, "disk_write_mib_per_s", "disk_read_mib_per_s")
        _draw_highest(network, its, role, "net_in_mib_per_s", "net_out_mib_per_s")
        _draw_limits(cpu, host.cores)
        _draw_limits(disk, host.limits.get("ebs"), host.limits.get("ebs_baseline"))
        _draw_limits(network, host.limits.get("network"), host.limits.get("network_baseline"))
    for axes, label in zip(chart.axes, _LABELS, strict=True):
        top = max(1.12 * axes.get_ylim()[1], 1)
        axes.set(ylabel=label, ylim=(-0.04 * top, top))  # a line at zero stands clear of the axis
        axes.yaxis.set_major_formatter(short_numbers())
    network.set(xlabel="seconds into the trial", xlim=(0, None))
    chart.legend(*cpu.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    chart.alt = f"Throughput, CPU, iowait, disk and network over time: {title}"
    return chart


@styled()
def resources(data: Dataset, trial: str | None) -> Chart | None:
    """Draw this trial, or else the first measured one that has samples. Limits are dotted."""
    chosen = data.counted["trial"] == trial if trial else data.counted["purpose"] == "measure"
    for entry in data.entries_of(data.counted[chosen]):
        if not _busiest_hosts(entry.trial.usage):
            continue
        curve = next(curves(window_table([entry])), None)
        if curve and len(curve.per_s) > 1:
            candidate = data.labels.candidate(entry.candidate)
            name = names_of(data).case(candidate, data.labels.point(entry))
            return _draw(entry, curve, f"{entry.trial.workload}: {name}", colour(data, candidate))
    return None
