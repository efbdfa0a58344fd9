"""Conversion of tool output to trials, with the labels and settings from a manifest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from kafkabench.importing import tool_run_checks
from kafkabench.importing.readers.interface import Reading
from kafkabench.importing.result_tables import ImportedTrial
from kafkabench.importing.table_rows import Row
from kafkabench.store.records import Client, Role, Status, Trial, Window
from kafkabench.tool_output.roles import summed_role, total, without_figures
from kafkabench.tool_output.tool_run import ToolRun

_WORST_FIRST: list[Status] = ["failed", "suspect", "ok"]


@dataclass(frozen=True)
class TrialWithWindows:
    item: ImportedTrial
    windows: Sequence[Window] = ()


def _status(runs: Sequence[ToolRun], manifest_row: Row) -> tuple[Status, str]:
    """Return the worst status of the runs, with its reason. A manifest can only worsen it."""
    verdicts = [run.verdict() for run in runs]
    stated = manifest_row.texts.get("status", "ok").lower()
    if stated != "ok":
        reason = manifest_row.texts.get("reason", f"the manifest gives the status {stated}")
        verdicts.append(("suspect" if stated == "suspect" else "failed", reason))
    return min(verdicts, key=lambda verdict: _WORST_FIRST.index(verdict[0]))


def _default_workload(run: ToolRun) -> str:
    if run.role == "producer":
        return "produce"
    return "latency" if run.latency_kind == "end to end" else "consume"


def _settings_in_output(reading: Reading) -> dict[str, str]:
    """Return the settings that the output shows. The first tool's values take precedence."""
    settings = dict(reading.settings)
    for run in reversed(reading.runs):
        settings |= run.settings | (run.command.settings if run.command else {})
        settings |= {"tool": run.tool} if run.tool else {}
    offered = total(
        tool_run_checks.offered_per_s(run) for run in reading.runs if run.role == "producer"
    )
    return settings | ({"rate": f"{offered:.12g}"} if offered else {})


def _role(runs: Sequence[ToolRun]) -> Role:
    name = runs[0].role
    clients = [
        (run.totals or Client(name="")).model_copy(update={"name": f"{name}-{number}"})
        for number, run in enumerate(runs, 1)
    ]
    further = {
        "offered_per_s": total(map(tool_run_checks.offered_per_s, runs)),
        "throttle_ms": _mean(map(tool_run_checks.throttle_ms, runs)),
        **tool_run_checks.compression(runs),
    }
    return summed_role(name, clients, latency_kind=runs[0].latency_kind).model_copy(update=further)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def trial_of(reading: Reading, manifest_row: Row) -> TrialWithWindows:
    """Return one trial from the output of tools that ran at the same time."""
    runs = list(map(tool_run_checks.checked_run, reading.runs))
    status, reason = _status(runs, manifest_row)
    roles, windows = [], []
    for name in dict.fromkeys(run.role for run in runs):
        its_runs = [run for run in runs if run.role == name]
        role = _role(its_runs)
        roles.append(without_figures(role) if status == "failed" else role)
        for run, client in zip(its_runs, role.clients, strict=True):
            windows += [window._replace(client=client.name) for window in run.windows]
    texts, shown = manifest_row.texts, _settings_in_output(reading)
    paced = any(role.offered_per_s for role in roles) and status != "failed"
    trial = Trial(
        workload=texts.get("workload") or reading.workload or _default_workload(runs[0]),
        point=texts.get("point", ""),
        purpose=manifest_row.purpose,
        sequence=0,
        status=status,
        reason=reason,
        held=all(map(tool_run_checks.is_held, runs)) if paced else None,
        settings=shown | manifest_row.settings,
        shown=[name for name in shown if name not in manifest_row.settings],
        commanded=any(run.command for run in runs),
        cost=manifest_row.cost,
        roles=roles,
    )
    item = ImportedTrial(
        trial,
        texts.get("candidate"),
        texts.get("cluster"),
        brokers=manifest_row.brokers,
        record_bytes=runs[0].record_bytes,
    )
    return TrialWithWindows(item, windows)
