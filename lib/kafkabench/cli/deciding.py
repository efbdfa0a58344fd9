"""The commands that decide: `rank` and `gate`."""

import json
from typing import Annotated, Literal

from typer import BadParameter, Exit, Option

from kafkabench.cli.common import pairs, say
from kafkabench.cli.reading import Baseline, Explore, Form, Format, LeaveOut, Runs

_EXIT_STATUS = {"pass": 0, "fail": 1, "cannot tell": 3}


def _percent(text: str) -> float:
    number = float(text.rstrip("% "))
    if not 0 <= number <= 100:
        raise BadParameter("it must be from 0 to 100")
    return number


def rank(
    runs: Runs,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: usd_per_month, records_per_usd or records_per_s."),
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
    leave_out: LeaveOut = None,
) -> None:
    """Print which candidates and settings are best, in the running, or beaten."""
    from kafkabench.api.results import Results
    from kafkabench.cli.printing import print_table

    table = Results(runs, explore=explore, leave_out=pairs(leave_out, "--leave-out")).rank(metric)
    brief = [
        *("workload", "candidate", "point", "metric", "value"),
        *(
            "behind_pct",
            "behind_low_pct",
            "behind_high_pct",
            "standing",
            "meets_target",
            "clusters",
            "note",
        ),
    ]
    print_table(table, form, brief)
    if table.empty:
        say("Nothing to rank: no measured trial has this metric.")


def gate(
    runs: Runs,
    baseline: Baseline = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Default: those of records_per_s and p99_ms that compare."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="PCT", parser=_percent, help="How much worse passes. Default: margin_pct."),
    ] = None,
    form: Annotated[
        Literal["table", "json", "markdown"], Option("--format", case_sensitive=False)
    ] = "table",
    leave_out: LeaveOut = None,
) -> None:
    """Judge whether anything got worse: exit 0 for pass, 1 for fail and 3 for cannot tell."""
    from kafkabench.analysis import gate as gating
    from kafkabench.analysis.dataset import Dataset
    from kafkabench.cli.printing import print_table
    from kafkabench.importing.opening import open_runs
    from kafkabench.report.gate import as_markdown, headline
    from kafkabench.store.selection import Selection
    from kafkabench.store.spreadsheets import plain_rows

    data = Dataset(open_runs(runs), Selection(leave_out=pairs(leave_out, "--leave-out")))
    found = gating.gate(data, baseline, metric or [], tolerance)
    checks = found.checks[gating.COLUMNS]
    if form == "json":
        facts = {"outcome": found.outcome, "tolerance_pct": found.tolerance_pct}
        print(json.dumps(facts | {"doubts": found.doubts, "checks": plain_rows(checks)}, indent=1))
    elif form == "markdown":
        print(as_markdown(found))
    else:
        print_table(checks.drop(columns=["value", "baseline_value"]), form)
        print(headline(found))
    raise Exit(_EXIT_STATUS[found.outcome])
