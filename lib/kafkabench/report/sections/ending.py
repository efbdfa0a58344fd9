"""The end of the paper: what was not tested, the conclusion, and how to repeat and cite it."""

import os
import shlex
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from markupsafe import Markup

from kafkabench.analysis.dataset import Choices, Dataset
from kafkabench.places import bundled, in_workspace
from kafkabench.report.blocks import bullets, paragraph
from kafkabench.report.sections import leader
from kafkabench.report.sections.header import authors, title
from kafkabench.report.sections.opening import Opening
from kafkabench.report.sections.paper import MOST_WORKLOADS, Paper, cut_short
from kafkabench.report.words import listed
from kafkabench.store.entries import Entry, Run
from kafkabench.study.drivers import driver_of

_PHASES = {
    "produce": "Producing alone",
    "consume": "Consuming",
    "storage": "Sustained writing on each volume",
}


def _gaps(entries: list[Entry], *, rehearsed: bool) -> Iterator[str]:
    trials = [entry.trial for entry in entries]
    if rehearsed:
        yield (
            "The study's own machines, disks, JDKs, heaps, prices and warm-up, "
            "and the way to reach them."
        )
    phases = {trial.phase for trial in trials if trial.status != "failed"}
    yield from (f"{text}." for phase, text in _PHASES.items() if phase not in phases)
    longest_s = max(trial.duration_s or 0 for trial in trials)
    if longest_s:
        yield f"Load held for longer than {longest_s:,.0f} s."
    if all(e.candidate.brokers == 1 or e.trial.settings.get("replicas") == "1" for e in entries):
        yield "Replication: every topic had one copy."
    if all(len(entry.cluster.machines) == 1 and entry.cluster.nodes for entry in entries):
        yield "A network: all traffic stayed within one machine."
    if not any(driver_of(trial.driver).real_payloads for trial in trials):
        yield "Real payloads: the stock tool sends random letters, which compress unlike real data."
    generated = (trial.settings for trial in trials if "files" not in trial.settings)
    if any(settings.get("payload") == "json" for settings in generated):
        yield "Your own payloads: generated JSON may compress unlike them."
    if not rehearsed and not any(entry.candidate.price for entry in entries):
        yield "Cost: the study gives no price."
    if not any(trial.brokers_down is not None for trial in trials):
        yield "Recovery from the loss of a broker."


def not_tested(data: Dataset) -> Iterator[str]:
    ours = [entry for entry in data.entries if entry.run.study and entry.trial.purpose == "measure"]
    if ours:
        yield bullets(_gaps(ours, rehearsed=data.rehearsed))


def _command(*words: str) -> Markup:
    return Markup("<pre>{}</pre>").format(shlex.join(["kafkabench", *words]))


def _from_here(path: Path) -> str:
    """A folder as the user would name it, with nothing of the folders above the workspace."""
    return os.path.relpath(path, in_workspace("").resolve())


def _run_again(source: Run) -> Iterator[str]:
    run = source.record
    yield paragraph(
        f"Run {run.id} began on {run.created_at:%Y-%m-%d} under kafkabench "
        f"{run.versions.get('kafkabench')}.",
        "Its folder keeps a copy of the study as study.yml. This repeats it, in the same order:",
    )
    study = run.study_file or "study.yml"
    if source.path and not in_workspace(study).is_file():
        study = _from_here(source.path / "study.yml")
    words = ["run", study, *(["--rehearse"] if run.rehearsal else [])]
    for key, value in (run.overrides | {"seed": str(run.seed)}).items():
        words += ["--set", f"{key}={value}"]
    yield _command(*words)


def _flags(choices: Choices) -> Iterator[str]:
    if choices.explore:
        yield "--explore"
    if choices.baseline:
        yield from ("--baseline", choices.baseline)
    for name, reason in choices.leave_out.items():
        yield from ("--leave-out", f"{name}={reason}")


def _folder(run: Run, path: Path) -> str:
    shipped = f"data/published/{run.record.name}"
    return shipped if path == bundled(shipped).resolve() else _from_here(path)


def how_to_repeat(data: Dataset, author: Path | None) -> Iterator[str]:
    """`author` is a folder that the user named."""
    for run in data.sources:
        if run.record.study:
            yield from _run_again(run)
    flags = [*_flags(data.choices), *(["--author", _from_here(author)] if author else [])]
    folders = [_folder(run, run.path) for run in data.sources if run.path]
    if folders:
        yield paragraph("This rebuilds the report from the same figures:")
        yield _command("report", *folders, *flags)


def conclusion(paper: Paper, opening: Opening) -> Iterator[str]:
    if opening.contest is None:
        return
    every = leader.contests(paper)
    yield paragraph(*map(leader.in_brief, every[:MOST_WORKLOADS]), *opening.advice)
    yield cut_short(every, MOST_WORKLOADS, "rank")


def citation(paper: Paper, author: Path | None) -> Iterator[str]:
    runs = paper.data.runs
    if paper.data.rehearsed:
        return
    measured = [run for run in runs if not run.credit]
    when = f"{max(run.created_at for run in measured):%Y}" if measured else ""
    tool = f"Analysed with kafkabench {version('kafkabench')}"
    sources = [f'{run.credit.publisher}, "{run.credit.title}"' for run in runs if run.credit]
    sources += [f"run {run.id}" for run in measured]
    parts = [authors(paper, author), title(paper, author), when, f"{tool}, from {listed(sources)}"]
    yield paragraph(
        *(part if part.endswith((".", "?", "!")) else f"{part}." for part in parts if part)
    )
