"""The commands that read results, which need no cluster."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kafkabench.cli.common import command, pairs, say
from kafkabench.errors import InputError


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or folders of data/published.")]
Form = Annotated[Format, Option("--format", case_sensitive=False)]
Explore = Annotated[bool, Option("--explore", help="Count the trials that were run by hand.")]


def build_report(runs: list[Path], out: Path | None, author: Path | None = None, *, explore: bool = False) -> Path:
    from kafkabench.opening import find_run
    from kafkabench.publish import publish

    paths = [find_run(run) for run in runs]
    say("Building the report")
    built = publish(paths, out or Path("reports", paths[0].resolve().name), author=author, explore=explore)
    print("", *built.findings, "", f"Whitepaper: {built.page}", sep="\n")
    return built.page


def results(runs: Runs, form: Form = Format.table) -> None:
    """Print one row for each trial and role."""
    from kafkabench.printing import print_table
    from kafkabench.results import Results

    brief = (
        "candidate workload point cluster role purpose status records_per_s mib_per_s p50_ms p99_ms bottleneck reason"
    )
    print_table(Results(runs).trials, form, brief)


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

    page = build_report(runs, out, author, explore=explore)
    if pdf:
        print(f"PDF: {print_pdf(page)}")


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
    summary = import_files(files, out, Options(candidate, price, pairs(column, "--column"), decimal))
    for note in summary.notes:
        say(note)
    say(f"Imported {summary.trials} trials ({summary.failed} failed). Next: {command('report', out)}")
