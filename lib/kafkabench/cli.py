"""The command line: arguments and printing only. Imports are late, so that --help is quick."""

import io
import json
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from kafkabench.errors import InputError, KafkabenchError

if TYPE_CHECKING:
    from kafkabench.store.folders import RunFolder

app = typer.Typer(
    help="Find which machines and settings run Apache Kafka cheapest, and how sure you can be.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study file.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of data/published.")]
Form = Annotated[Format, Option("--format", case_sensitive=False)]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a value, as in cluster.brokers=3.")
]
Parallel = Annotated[int, Option(min=1, max=64, metavar="N", help="Clusters at once, if they share no machine.")]
Explore = Annotated[bool, Option("--explore", help="Count the trials that were run by hand.")]


def say(text: str) -> None:
    with suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def _pairs(texts: Iterable[str] | None, option: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or []]
    for key, equals, value in pairs:
        if not (key and equals):
            raise InputError(f'{option} needs two parts with "=" between them, not "{key}{equals}{value}".')
    return {key.strip(): value for key, _, value in pairs}


def _command(verb: str, run: Path) -> str:
    return f"kafkabench {verb} {shlex.quote(str(run))}"


def _report(runs: list[Path], out: Path | None, author: Path | None = None, *, explore: bool = False) -> Path:
    from kafkabench.opening import find_run
    from kafkabench.publish import publish

    paths = [find_run(run) for run in runs]
    say("Building the report")
    built = publish(paths, out or Path("reports", paths[0].resolve().name), author=author, explore=explore)
    print("", *built.findings, "", f"Whitepaper: {built.page}", sep="\n")
    return built.page


def _carry_on(folder: "RunFolder", shown: Path, parallel: int, blocked: dict[str, str]) -> None:
    from kafkabench.plan import tally
    from kafkabench.runner import Runner

    for name, why in blocked.items():
        say(f'Leaving out "{name}" for now. {why}')
    runner = Runner(folder, parallel, blocked)
    runner.carry_on()
    counts = tally(folder)
    say(f"Run folder: {shown}")
    reported = True
    if not runner.stopped and counts.left < counts.planned:
        try:
            _report([folder.path], None)
        except KafkabenchError as error:  # what follows matters more
            say(str(error))
            reported = False
    if runner.problems:
        say("\n".join([*dict.fromkeys(runner.problems), f"Then clean up with: {_command('teardown', shown)}"]))
    if counts.failed:
        say(f"{counts.failed} of {counts.planned} trials failed. See why with: {_command('results', shown)}")
    if counts.left:
        say(f"{counts.left} of {counts.planned} trials are not measured yet.")
        say(f"Finished trials are saved. Carry on with: {_command('resume', shown)}")
    raise typer.Exit(int(bool(counts.failed or counts.left or runner.problems or not reported)))


def _agree_to(summary: str) -> None:
    say(summary)
    if not sys.stdin.isatty():
        raise InputError("This run costs money. Add --yes to start it without being asked.")
    if not typer.confirm("Start it?", err=True):
        raise typer.Exit(1)


@app.command()
def run(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run folder to make. Default: under data/runs/.")
    ] = None,
    sets: Sets = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Start a paid run without asking.")] = False,
    parallel: Parallel = 1,
    rehearse: Annotated[bool, Option("--rehearse", help="Run the study shrunk, on this machine, for nothing.")] = False,
) -> None:
    """Run every phase on every cluster of a study, then build the report."""
    from kafkabench.study.loading import load_study

    overrides = _pairs(sets, "--set")
    loaded = load_study(study, overrides)

    from kafkabench import doctor, estimate, rehearsal, runs

    loaded, dropped = runs.without_missing_volumes(rehearsal.shrunk(loaded) if rehearse else loaded)
    if dropped:
        say(f"Leaving out optional volumes that this machine lacks: {', '.join(dropped)}")
    billed = estimate.bills(loaded)
    expected = estimate.estimate(loaded, billed)
    estimate.require_affordable(loaded, expected)
    if expected.paid and not yes:
        _agree_to(estimate.describe(expected))
    say("Checking the set-up. The first use of a Kafka version downloads it.")
    blocked = doctor.blocked_candidates(loaded)
    name = "".join(char if char.isalnum() else "-" for char in loaded.name[:60])
    out = out or Path("data/runs", f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    _carry_on(runs.create_run(out, loaded, study, overrides, billed, rehearsal=rehearse), out, parallel, blocked)


@app.command()
def plan(
    study: StudyFile,
    sets: Sets = None,
    form: Annotated[Literal["table", "json"], Option("--format")] = "table",
) -> None:
    """Estimate a study's clusters, trials, hours and dollars. It starts nothing."""
    from kafkabench import estimate
    from kafkabench.study.loading import load_study

    loaded = load_study(study, _pairs(sets, "--set"))
    expected = estimate.estimate(loaded, estimate.bills(loaded))
    print(json.dumps(asdict(expected), indent=1) if form == "json" else estimate.describe(expected))
    estimate.require_affordable(loaded, expected)


@app.command()
def resume(
    run: Run,
    parallel: Parallel = 1,
    max_cost_usd: Annotated[float | None, Option(min=0, metavar="USD", help="A new cap for the whole run.")] = None,
) -> None:
    """Clean up after an interrupted run, and measure what it still lacks."""
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    if max_cost_usd is not None and folder.record.study:
        folder.update(study=folder.record.study | {"max_cost_usd": max_cost_usd})
    _carry_on(folder, run, parallel, {})


@app.command()
def leftovers(
    delete: Annotated[bool, Option("--delete", help="Remove those that have expired.")] = False,
    unexpired: Annotated[bool, Option("--unexpired", help="With --delete: those that may be in use, too.")] = False,
    region: Annotated[list[str] | None, Option(metavar="NAME", help="Default: every AWS region.")] = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="An AWS profile.")] = None,
) -> None:
    """Find what any run left behind: here, on SSH hosts, and in AWS by its tags."""
    from kafkabench.hosts.leftovers import find_leftovers

    found, problems = find_leftovers(region or [], profile, say)
    for item in found:
        expiry = (
            f"{'expired' if item.expired else 'expires'} {item.expires_at:%Y-%m-%d %H:%M} UTC"
            if item.expires_at
            else "expiry unknown"
        )
        outcome = ""
        if delete and (item.expired or unexpired):
            try:
                item.remove()
                outcome = ": removed"
            except KafkabenchError as error:
                problems.append(str(error))
        elif delete:
            outcome = ": spared, as it may be in use (see --unexpired)"
        print(f"{item.cluster} at {item.where} ({item.what}), {expiry}{outcome}")
    if problems:
        raise KafkabenchError("\n".join(problems))
    if not found:
        say("Nothing was found.")


@app.command()
def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Make a workspace with the notebooks, studies and published data, to edit as you like."""
    from kafkabench.places import copy_bundled

    added, kept = copy_bundled(folder)
    say(f"Added {added} files to {folder}" + (f", and left {kept} that were there as they are." if kept else "."))
    say(f"Next: cd {shlex.quote(str(folder))} && kafkabench run params/smoke.yml")


@app.command()
def status(run: Run) -> None:
    """Show a run's clusters, and how many trials are done."""
    from kafkabench.plan import cluster_table, tally
    from kafkabench.printing import print_table
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    counts, clusters = tally(folder), cluster_table(folder)
    print_table(clusters, Format.table)
    if counts.planned:
        print(
            f"{counts.planned} trials planned: {counts.ok} ok, {counts.suspect} suspect, "
            f"{counts.failed} failed, {counts.left} to go"
        )
    if folder.has_runner():
        print("A runner is at work.")
        return
    if (clusters["state"] != "removed").any():
        print(f"No runner is at work, but a cluster is not torn down. Remove it with: {_command('teardown', run)}")
    if counts.left:
        print(f"Carry on with: {_command('resume', run)}")


@app.command()
def teardown(run: Run) -> None:
    """Remove everything that a run made, except its results."""
    from kafkabench.runner import signals_go_to, tear_down_run
    from kafkabench.store.folders import RunFolder

    folder = RunFolder(run)
    with folder.held(), signals_go_to(lambda *_: say("Finishing the teardown first.")):
        if problems := tear_down_run(folder, say):
            raise KafkabenchError("\n".join(problems))
    say("Nothing of this run is left up.")


@app.command()
def results(runs: Runs, form: Form = Format.table) -> None:
    """Print one row for each trial and role."""
    from kafkabench.printing import print_table
    from kafkabench.results import Results

    brief = (
        "candidate workload point cluster role purpose status records_per_s mib_per_s p50_ms p99_ms bottleneck reason"
    )
    print_table(Results(runs).trials, form, brief)


@app.command()
def compare(
    runs: Runs,
    baseline: Annotated[str | None, Option(metavar="NAME", help="A candidate, or SETTING=VALUE.")] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="Such as records_per_s, records_per_usd, p99_ms.")
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
) -> None:
    """Print percent improvements, with intervals and verdicts."""
    from kafkabench.printing import print_table
    from kafkabench.results import Results

    table = Results(runs, explore=explore).compare(metric, baseline)
    print_table(
        table, form, "workload role point metric candidate baseline improvement_pct low_pct high_pct verdict note"
    )
    if table.empty:
        say("Nothing to compare: that takes two candidates or points which both have the metric.")


@app.command()
def report(
    runs: Runs,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: under reports/.")] = None,
    pdf: Annotated[bool, Option("--pdf", help="Also write whitepaper.pdf.")] = False,
    author: Annotated[
        Path | None, Option(metavar="DIR", help="Your own text and figures. Default: RUN/author.")
    ] = None,
    explore: Explore = False,
) -> None:
    """Build the whitepaper, with its tables as CSV and its figures as SVG."""
    from kafkabench.publish import print_pdf

    page = _report(runs, out, author, explore=explore)
    if pdf:
        print(f"PDF: {print_pdf(page)}")


@app.command("import")
def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Logs, tables, a manifest, or folders of them.")],
    out: Annotated[Path, Option(metavar="RUN", help="The run folder to make or add to.")],
    candidate: Annotated[str | None, Option(metavar="NAME", help="For files that do not name one.")] = None,
    price: Annotated[float | None, Option(metavar="USD_PER_HOUR", min=0, max=1e9, help="Of the whole cluster.")] = None,
    column: Annotated[list[str] | None, Option(metavar="THEIRS=OURS", help="What a table's column means.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark, where a table leaves doubt.")] = None,
) -> None:
    """Read results that you already have into a run folder."""
    from kafkabench.importer import Options, import_files

    if decimal not in (None, ".", ","):
        raise InputError('--decimal is "." or ",".')
    summary = import_files(files, out, Options(candidate, price, _pairs(column, "--column"), decimal))
    for note in summary.notes:
        say(note)
    say(f"Imported {summary.trials} trials ({summary.failed} failed). Next: {_command('report', out)}")


@app.command()
def doctor(study: Annotated[Path | None, Argument(metavar="[STUDY]")] = None, sets: Sets = None) -> None:
    """Say what would stop a run."""
    from kafkabench.doctor import checks
    from kafkabench.runs import without_missing_volumes
    from kafkabench.study.loading import load_study

    worst = 0
    for check in checks(without_missing_volumes(load_study(study, _pairs(sets, "--set")))[0] if study else None):
        print(f"{'PROBLEM' if check.error else 'ok':8}{check.what}: {check.detail}")
        worst = max(worst, check.error.exit_status if check.error else 0)
    raise typer.Exit(worst)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except KafkabenchError as error:
        say(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(1)
