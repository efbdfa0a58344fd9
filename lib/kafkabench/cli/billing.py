"""The `bill` command."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import pairs
from kafkabench.cli.reading import Explore, Form, Format, LeaveOut, target_changes
from kafkabench.errors import InputError

if TYPE_CHECKING:
    from kafkabench.costing.choices import Choice
    from kafkabench.study.target import Target


class By(StrEnum):
    topic = "topic"
    line = "line"


def _of_study(path: Path, given: dict[str, str]) -> "tuple[list[Choice], Target]":
    from kafkabench.costing.choices import of_study
    from kafkabench.study.loading import load_to_bill
    from kafkabench.study.target_changes import changed_target

    changes = {key: value for key, value in given.items() if key.startswith("target.")}
    try:
        study = load_to_bill(path, {k: v for k, v in given.items() if k not in changes})
    except InputError:
        if not changes:
            raise
        study, changes = load_to_bill(path, given), {}  # they may supply what the file lacks
    return list(of_study(study)), changed_target(study.target, changes, study.candidates)


def _of_runs(
    runs: list[Path], given: dict[str, str], leave_out: dict[str, str], *, explore: bool
) -> "tuple[list[Choice], Target]":
    from kafkabench.analysis.dataset import Dataset
    from kafkabench.costing.measurements import choices_of
    from kafkabench.costing.setups import setups_of
    from kafkabench.importing.opening import open_runs
    from kafkabench.store.selection import Selection

    changes = target_changes(given)
    data = Dataset(open_runs(runs), Selection(explore=explore, leave_out=leave_out))
    return list(choices_of(data.counted, setups_of(data))), data.target_with(changes)


def bill(
    sources: Annotated[
        list[Path], Argument(metavar="STUDY|RUN...", help="One study file, or run folders.")
    ],
    sets: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a value, as in target.retention=7d."),
    ] = None,
    by: Annotated[
        By | None,
        Option(case_sensitive=False, help="Divide the bill by topic, or into an invoice's lines."),
    ] = None,
    any_type: Annotated[
        bool, Option("--any-type", help="Rank every instance type, and print a shortlist.")
    ] = False,
    managed: Annotated[
        list[str] | None,
        Option(metavar="msk|msk-express", help="Add a managed service to the table."),
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
    leave_out: LeaveOut = None,
) -> None:
    """Print the monthly bill of your cluster, or of the one that the target needs."""
    from kafkabench.cli.bill_tables import print_bill
    from kafkabench.costing import bill as billing

    gc.set_threshold(200_000)  # the default takes a fifth of the time for thousands of topics
    if by and any_type:
        raise InputError("Use either --by or --any-type. Choose a type with target.instance_type.")
    if len(managed or []) > 1:
        raise InputError("--managed takes one service. Run the command once for each.")
    given = pairs(sets, "--set") | ({"target.managed.kind": managed[0]} if managed else {})
    if any(path.is_file() for path in sources):
        if len(sources) > 1 or explore or leave_out:
            raise InputError(
                "Name either one study file, without --explore or --leave-out, or run folders."
            )
        choices, target = _of_study(sources[0], given)
    else:
        reasons = pairs(leave_out, "--leave-out")
        choices, target = _of_runs(sources, given, reasons, explore=explore)
    calculate = billing.on_any_type if any_type else billing.bill
    print_bill(calculate(choices, target), form, by, any_type=any_type)
