"""The commands that read results, which need no cluster."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import pairs, say
from kafkabench.errors import InputError

if TYPE_CHECKING:
    from kafkabench.running.kernel import Kernels
    from kafkabench.running.reporting import Report
    from kafkabench.store.selection import Selection


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Runs = Annotated[
    list[Path], Argument(metavar="RUN...", help="Run folders, or folders of data/published.")
]
Form = Annotated[Format, Option("--format", case_sensitive=False)]
Explore = Annotated[bool, Option("--explore", help="Count the trials that were run by hand.")]
LeaveOut = Annotated[
    list[str] | None,
    Option(metavar="ID=REASON", help="A cluster or trial not to count, by id or imported name."),
]
Baseline = Annotated[str | None, Option(metavar="NAME", help="A candidate, or SETTING=VALUE.")]


def target_changes(sets: dict[str, str]) -> dict[str, str]:
    """Return the values of `--set` by their key in the target. A run has nothing else to change."""
    for key in sets:
        if not key.startswith("target."):
            raise InputError(f"--set {key}: of a run, only target.KEY can be changed.")
    return {key.removeprefix("target."): value for key, value in sets.items()}


def build_report(
    runs: list[Path],
    kernels: "Kernels",
    out: Path | None = None,
    author: Path | None = None,
    selection: "Selection | None" = None,
) -> "Report":
    """Build a report, and print its findings."""
    from kafkabench.importing.opening import find_run
    from kafkabench.running.reporting import Request, publish
    from kafkabench.store.selection import Selection

    paths = [find_run(run) for run in runs]
    out = out or Path("reports", paths[0].resolve().name)
    say("Building the report")
    built = publish(Request(paths, out, selection or Selection(), author), kernels)
    print("", *built.findings, "", f"Whitepaper: {built.page}", sep="\n")
    return built


def results(runs: Runs, form: Form = Format.table) -> None:
    """Print one row for each trial and role."""
    from kafkabench.api.results import Results
    from kafkabench.cli.printing import print_table

    brief = [
        *("candidate", "workload", "point", "cluster", "trial", "role", "purpose", "status"),
        *("records_per_s", "mib_per_s", "p50_ms", "p99_ms", "bottleneck", "reason"),
    ]
    print_table(Results(runs).trials, form, brief)


def compare(
    runs: Runs,
    baseline: Baseline = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="Such as records_per_s, records_per_usd, p99_ms.")
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
    leave_out: LeaveOut = None,
) -> None:
    """Print percent improvements, with intervals and verdicts."""
    from kafkabench.api.results import Results
    from kafkabench.cli.printing import print_table

    opened = Results(runs, explore=explore, leave_out=pairs(leave_out, "--leave-out"))
    table = opened.compare(metric, baseline)
    brief = [
        *("workload", "role", "point", "metric", "candidate", "baseline"),
        *("improvement_pct", "low_pct", "high_pct", "verdict", "note"),
    ]
    print_table(table, form, brief)
    if table.empty:
        say("Nothing to compare: a comparison needs two candidates or points with the metric.")


def report(
    runs: Runs,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: under reports/.")] = None,
    pdf: Annotated[bool, Option("--pdf", help="Also write whitepaper.pdf.")] = False,
    author: Annotated[
        Path | None, Option(metavar="DIR", help="Your own text and figures. Default: RUN/author.")
    ] = None,
    explore: Explore = False,
    leave_out: LeaveOut = None,
    baseline: Baseline = None,
    sets: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="target.KEY=VALUE",
            help="Change the target, as in target.retention=7d.",
        ),
    ] = None,
    bundle: Annotated[
        bool, Option("--bundle", help="Also pack the paper and its runs as bundle.zip.")
    ] = False,
) -> None:
    """Build the whitepaper of runs, or of a bundle, with its tables and figures as files."""
    from kafkabench.importing.opening import find_run
    from kafkabench.report.bundle import Contents, is_bundle, open_bundle, write_bundle
    from kafkabench.report.publishing import print_pdf
    from kafkabench.running.kernel import Kernels
    from kafkabench.store.selection import Selection

    reasons = pairs(leave_out, "--leave-out")
    target = target_changes(pairs(sets, "--set"))
    selection = Selection(
        explore=explore, leave_out=reasons, baseline=baseline or "", target=target
    )
    if len(runs) == 1 and is_bundle(runs[0]):
        packed = open_bundle(runs[0])
        runs, author = packed.runs, author or packed.author
        given = selection.model_dump(exclude_defaults=True) | {
            "target": packed.choices.target | target
        }
        selection = packed.choices.model_copy(update=given)
    with Kernels() as kernels:
        built = build_report(runs, kernels, out, author, selection)
    try:
        if pdf:
            print(f"PDF: {print_pdf(built.page)}")
    finally:
        if bundle:
            made_of = Contents(
                runs=list(map(find_run, runs)), choices=built.selection, author=author
            )
            print(f"Bundle: {write_bundle(built.page.parent, made_of)}")
