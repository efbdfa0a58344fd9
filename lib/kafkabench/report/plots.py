"""Choosing from opened runs what each chart shows."""

from collections.abc import Collection

from kafkabench.analysis import warmup
from kafkabench.analysis.cells import Cell
from kafkabench.analysis.compare import headlines
from kafkabench.analysis.curves import curves, lag_curve
from kafkabench.report import figures, time_figures
from kafkabench.report.chart import Chart
from kafkabench.report.dataset import Dataset
from kafkabench.report.figures import MOST_BARS
from kafkabench.report.time_figures import MOST_SERIES
from kafkabench.report.words import short_point
from kafkabench.store.tables import Entry, latency_table, sample_table, swept, window_table

MOST_COURSES = 4


def _name(data: Dataset, candidate: str, point: str) -> str:
    return ", ".join(filter(None, [candidate if len(data.colours) > 1 else "", short_point(point)])) or candidate


def _cells_of(data: Dataset, workload: str | None, role: str | None, having: str) -> list[Cell]:
    """Those of the first workload and role that fit."""
    found = [c for c in data.cells if c.values(having) and workload in (None, c.workload) and role in (None, c.role)]
    return [cell for cell in found if (cell.workload, cell.role) == (found[0].workload, found[0].role)]


def _entries_of(data: Dataset, trials: Collection[str]) -> list[Entry]:
    return [entry for entry in data.entries if entry.trial_name in trials]


def bars(data: Dataset, metric: str, workload: str | None = None, role: str | None = None) -> Chart | None:
    found = _cells_of(data, workload, role, metric)
    return figures.bars(found[:MOST_BARS], metric, data.colours) if found else None


def comparisons(data: Dataset, metric: str, baseline: str | None) -> Chart | None:
    rows = headlines(data.compare([metric], baseline)).dropna(subset="improvement_pct")
    return figures.intervals(rows.head(MOST_BARS), data.margin_pct, data.colours) if len(rows) else None


def courses(data: Dataset, trials: Collection[str] = ()) -> Chart | None:
    table = data.courses
    if trials:
        table = table[table["trial"].isin(trials)]
    else:
        judged = table[table["class"] != "too short"]
        table = judged if len(judged) else table.head(1)
        turns = table.groupby(["class", "candidate"]).cumcount()
        table = table.loc[turns.sort_values(kind="stable").index[:MOST_COURSES]]
    rows = {(row["trial"], row["role"]): row for row in table.to_dict("records")}
    panels = []
    for trial, role, step, per_s in curves(data.windows[data.windows["trial"].isin(table["trial"])]):
        if (row := rows.get((trial, role))) and len(per_s) > 2:
            title = f"{row['class']}: {row['candidate']}, {short_point(row['point']) or row['workload']}"
            steady = row["steady_from_s"], row["steady_per_s"]
            panels.append((title, step, per_s, *steady, data.colours[row["candidate"]]))
    return figures.courses(panels) if panels else None


def slowdown(data: Dataset) -> Chart | None:
    table = warmup.slowdown(data.counted)
    table["series"] = table["workload"] + table["point"]
    labels = ("records written in the trial", "records/s")
    return figures.lines(table, "records", "records_per_s", labels, data.colours, "series") if len(table) else None


def percentiles(data: Dataset, workload: str | None, role: str | None) -> Chart | None:
    found, histograms = _cells_of(data, workload, role, "latency_kind"), []
    alike = [cell for cell in found if cell.kinds("latency_kind") == found[0].kinds("latency_kind")]
    for cell in alike[:MOST_SERIES]:
        table = latency_table(_entries_of(data, cell.kinds("trial")))
        counts = table[table["role"] == cell.role].groupby("latency_us")["count"].sum()
        histograms.append((_name(data, cell.candidate, cell.point), data.colours[cell.candidate], counts.to_dict()))
    return time_figures.percentiles(histograms)


def latency_by_rate(data: Dataset, workload: str | None, role: str | None) -> Chart | None:
    found, rows = _cells_of(data, workload, role, "offered_per_s"), data.counted
    if not found:
        return None
    rows = rows[(rows["workload"] == found[0].workload) & (rows["role"] == found[0].role) & (rows["p99_ms"] > 0)]
    rows = rows[rows["purpose"].isin(["measure", "probe"])]
    rest = rows["point"].map(lambda point: ", ".join(part for name, part in swept(point).items() if name != "rate"))
    lines = [
        (_name(data, candidate, point), data.colours[candidate], medians.index, medians)
        for (candidate, point), its in rows.groupby(["candidate", rest], sort=False)
        if len(medians := its.groupby("offered_per_s")["p99_ms"].median()) > 1
    ]
    return time_figures.against_rate(lines[:MOST_SERIES]) if lines else None


def lag(data: Dataset, workload: str | None) -> Chart | None:
    lines = []
    for cell in _cells_of(data, workload, "consumer", "records")[:MOST_SERIES]:
        entry = _entries_of(data, [cell.rows[0]["trial"]])[0]
        groups = cell.rows[0]["client_count"] if entry.trial.settings.get("group") == "each" else 1
        if entry.trial.settings.get("reads") == "live" and len(behind := lag_curve(window_table([entry]), groups)) > 1:
            name, seconds = _name(data, cell.candidate, cell.point), range(1, len(behind) + 1)
            lines.append((name, data.colours[cell.candidate], seconds, behind.tolist()))
    return time_figures.lag(lines) if lines else None


def resources(data: Dataset, trial: str | None) -> Chart | None:
    rows = data.counted[data.counted["trial"] == trial if trial else data.counted["purpose"] == "measure"]
    for row in rows.itertuples():
        entries = _entries_of(data, [row.trial])[:1]
        found, usage = list(curves(window_table(entries))), entries[0].trial.usage
        if found and len(found[0][3]) > 1 and any(host.roles and host.typical for host in usage):
            title, colour = f"{row.workload}: {_name(data, row.candidate, row.point)}", data.colours[row.candidate]
            return time_figures.resources(title, colour, found[0][2:], sample_table(entries), usage)
    return None
