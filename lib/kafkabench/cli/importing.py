"""The `import` command, which reads other tools' results into a run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import command, pairs, say
from kafkabench.errors import InputError

if TYPE_CHECKING:
    from kafkabench.importing.import_report import ImportReport

MAX_LISTED = 20


def _section(heading: str, lines: Sequence[str], limit: int | None) -> Iterator[str]:
    if lines:
        yield f"{heading} ({len(lines):,}):"
    yield from (f"  {line}" for line in lines[:limit])
    if limit and len(lines) > limit:
        yield f"  and {len(lines) - limit:,} more, which --dry-run lists"


def _plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _report_lines(report: "ImportReport", limit: int | None) -> Iterator[str]:
    candidates = [
        f"{each.name}: {_plural(each.trials, 'trial')} on {_plural(each.clusters, 'cluster')}"
        for each in report.candidates
    ]
    points = [
        f"{workload}: {point}" if point else workload
        for workload, its in report.points.items()
        for point in its
    ]
    yield from _section("Candidates", candidates, limit)
    yield from _section("Workloads and points", points, limit)
    yield from _section("Skipped", report.skipped, limit)
    yield from _section("Warnings", report.warnings, limit)


def _trial_counts(report: "ImportReport") -> str:
    statuses = report.statuses
    suspect = f", {statuses['suspect']} suspect" if statuses["suspect"] else ""
    replaced = f" in place of {report.replaced}" if report.replaced else ""
    return f"{_plural(statuses.total(), 'trial')} ({statuses['failed']} failed{suspect}){replaced}"


def import_(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Logs, tables, a manifest, or folders of them."),
    ],
    out: Annotated[
        Path | None, Option(metavar="RUN", help="The run folder to make or add to.")
    ] = None,
    candidate: Annotated[
        str | None, Option(metavar="NAME", help="The candidate, for files that name none.")
    ] = None,
    price: Annotated[
        float | None,
        Option(metavar="USD_PER_HOUR", min=0, max=1e9, help="The whole cluster's price."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="THEIRS=OURS", help="Map a column, as in Speed=records_per_s."),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, if a table is ambiguous.")
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace trials imported from these files before.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Say what would be imported, and write nothing.")
    ] = False,
) -> None:
    """Read results that you already have into a run folder."""
    from kafkabench.importing.batches import ImportOptions
    from kafkabench.importing.importer import import_files

    if decimal not in (None, ".", ","):
        raise InputError('--decimal must be "." or ",".')
    if out is None and not dry_run:
        raise InputError("Missing option '--out': the run folder to make or add to.")
    options = ImportOptions(candidate, price, pairs(column, "--column"), decimal, replace, dry_run)
    report = import_files(files, out or Path(os.devnull), options, say)
    if dry_run or out is None:
        print(*_report_lines(report, None), f"Would import {_trial_counts(report)}.", sep="\n")
        return
    for line in _report_lines(report, MAX_LISTED):
        say(line)
    say(f"Imported {_trial_counts(report)}. Next: {command('report', out)}")
