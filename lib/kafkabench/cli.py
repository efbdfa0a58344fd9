"""The command line: arguments and printing only. Imports are late, so that --help is quick."""

import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    from kafkabench.publish import publish
    from kafkabench.results import find_run

    paths = [find_run(run) for run in runs]
    say("Building the report")
    built = publish(paths, out or Path("reports", paths[0].resolve().name), author=author, explore=explore)
    print("", *built.findings, "", f"Whitepaper: {built.page}", sep="\n")
    return built.page


def _carry_on(folder: "RunFolder", shown: Path) -> None:
    from kafkabench.plan import tally
    from kafkabench.runner import Runner

    runner = Runner(folder)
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
        say("\n".join([*runner.problems, f"Try again with: {_command('teardown', shown)}"]))
    if counts.failed:
        say(f"{counts.failed} of {counts.planned} trials failed. See why with: {_command('results', shown)}")
    if counts.left:
        say(f"{counts.left} of {counts.planned} trials are not measured yet.")
        say(f"Finished trials are saved. Carry on with: {_command('resume', shown)}")
    raise typer.Exit(int(bool(counts.failed or counts.left or runner.problems or not reported)))


@app.command()
def run(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run folder to make. Default: under data/runs/.")
    ] = None,
    sets: Sets = None,
) -> None:
    """Run every phase on every cluster of a study, then build the report."""
    from kafkabench.study.loading import load_study

    overrides = _pairs(sets, "--set")
    loaded = load_study(study, overrides)

    from kafkabench import doctor, runs

    loaded, dropped = runs.without_missing_volumes(loaded)
    if dropped:
        say(f"Leaving out optional volumes that this machine lacks: {', '.join(dropped)}")
    say("Checking the set-up. The first use of a Kafka version downloads it.")
    doctor.require_ready(loaded)
    name = "".join(char if char.isalnum() else "-" for char in loaded.name[:60])
    out = out or Path("data/runs", f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    _carry_on(runs.create_run(out, loaded, study, overrides), out)


@app.command()
def resume(run: Run) -> None:
    """Clean up after an interrupted run, and measure what it still lacks."""
    from kafkabench.store.folders import RunFolder

    _carry_on(RunFolder(run), run)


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
    try:
        app()
    except KafkabenchError as error:
        say(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        sys.exit(1)
