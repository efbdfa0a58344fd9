"""The `bill` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import pairs, say
from kafkabench.cli.reading import Explore, Form, Format, LeaveOut
from kafkabench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from kafkabench.analysis.billing.bill import Bill
    from kafkabench.analysis.billing.choices import Choice
    from kafkabench.analysis.dataset import Choices
    from kafkabench.study.target import Target

MOST_TYPES_SHOWN = 20
_SHORTLIST_GIB = 500  # of each EBS volume: enough for trials, where the bill's would be dear


def _of_study(path: Path, sets: dict[str, str]) -> "tuple[list[Choice], Target | None]":
    from kafkabench.analysis.billing.choices import of_study
    from kafkabench.study.loading import load_study

    study = load_study(path, sets)
    return list(of_study(study)), study.target


def _of_runs(paths: list[Path], choices: "Choices") -> "tuple[list[Choice], Target | None]":
    from kafkabench.analysis.billing.evidence import of_trials
    from kafkabench.analysis.dataset import Dataset
    from kafkabench.importing.opening import open_runs

    data = Dataset(open_runs(paths), choices)
    return list(of_trials(data)), data.target


def _candidates_block(types: "pd.DataFrame") -> str:
    lines = ["candidates:   # for the aws provider, with volumes sized for trials"]
    for row in types.itertuples():
        volume = f"{{name: data, kind: ebs, type: {row.volume}, size: {_SHORTLIST_GIB}GiB}}"
        if row.volume == "instance_store":
            volume = "{name: data, kind: instance_store}"
        keys = f"name: {json.dumps(row.candidate)}, instance_type: {row.candidate}"
        lines.append(f"  - {{{keys}, brokers: {row.brokers}, volumes: [{volume}]}}")
    return "\n".join(lines)


def _print(found: "Bill", form: Format, *, any_type: bool) -> None:
    from kafkabench.analysis.billing.bill import shortlist
    from kafkabench.analysis.billing.rows import MAIN_COLUMNS
    from kafkabench.cli.printing import print_table
    from kafkabench.report.assumptions import assumptions, notes

    table = found.required()
    for_people = form == Format.table
    brief = ["workload"] * (table["workload"].nunique() > 1) + MAIN_COLUMNS
    brief += ["volume"] if any_type else ["within_p99"]
    shown = table.head(MOST_TYPES_SHOWN) if any_type and for_people else table
    print_table(shown, form, brief)
    if len(shown) < len(table):
        say(f"These are the cheapest {len(shown)} of {len(table):,}; --format csv has them all.")
    say("")
    for sentence in [
        *found.unbilled[:10],
        *notes(shown),
        *assumptions(found),
    ]:
        say(sentence)
    worth_measuring = shortlist(table) if any_type else table.head(0)
    if len(worth_measuring):
        (print if for_people else say)(f"\n{_candidates_block(worth_measuring)}")


def bill(
    sources: Annotated[
        list[Path], Argument(metavar="STUDY|RUN...", help="One study file, or run folders.")
    ],
    sets: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a value, as in target.retention=7d."),
    ] = None,
    any_type: Annotated[
        bool, Option("--any-type", help="Rank every EC2 type, and print a shortlist.")
    ] = False,
    managed: Annotated[
        str | None, Option(metavar="msk", help="Add a managed service to the table.")
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
    leave_out: LeaveOut = None,
) -> None:
    """Print what the cluster that the target needs would cost a month, cheapest first."""
    from kafkabench.analysis.billing import bill as billing
    from kafkabench.study.loading import changed_target

    given = pairs(sets, "--set") | ({"target.managed.kind": managed} if managed else {})
    changes = {key: value for key, value in given.items() if key.startswith("target.")}
    others = {key: value for key, value in given.items() if key not in changes}
    if any(path.is_file() for path in sources):
        if len(sources) > 1 or explore or leave_out:
            raise InputError("Name one study file, with no choice of trials, or else run folders.")
        choices, target = _of_study(sources[0], others)
    elif others:
        raise InputError(f"--set {next(iter(others))}: of a run, only target.KEY can be changed.")
    else:
        from kafkabench.analysis.dataset import Choices

        counted = Choices(explore=explore, leave_out=pairs(leave_out, "--leave-out"))
        choices, target = _of_runs(sources, counted)
    work_out = billing.on_any_type if any_type else billing.bill
    _print(work_out(choices, changed_target(target, changes)), form, any_type=any_type)
