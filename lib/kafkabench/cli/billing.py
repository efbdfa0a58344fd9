"""The `bill` and `savings` commands."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import pairs
from kafkabench.cli.reading import Explore, Form, Format, LeaveOut, target_changes
from kafkabench.errors import InputError

if TYPE_CHECKING:
    from kafkabench.costing.of_studies import StudyToBill


class By(StrEnum):
    topic = "topic"
    line = "line"


Sources = Annotated[
    list[Path], Argument(metavar="STUDY|RUN...", help="One study file, or run folders.")
]
TargetSets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a value, as in target.retention=7d."),
]


def _opened(
    sources: list[Path], given: dict[str, str], leave_out: list[str] | None, *, explore: bool
) -> "StudyToBill":
    """Return the choices and the target of one study file, or of run folders."""
    gc.set_threshold(200_000)  # the default takes a fifth of the time for thousands of topics
    if any(path.is_file() for path in sources):
        from kafkabench.costing.of_studies import study_to_bill

        if len(sources) > 1 or explore or leave_out:
            raise InputError(
                "Name either one study file, without --explore or --leave-out, or run folders."
            )
        return study_to_bill(sources[0], given)

    from kafkabench.analysis.dataset import Dataset
    from kafkabench.costing.of_runs import runs_to_bill
    from kafkabench.importing.opening import open_runs
    from kafkabench.store.selection import Selection

    changes = target_changes(given)
    selection = Selection(explore=explore, leave_out=pairs(leave_out, "--leave-out"))
    return runs_to_bill(Dataset(open_runs(sources), selection), changes)


def bill(
    sources: Sources,
    sets: TargetSets = None,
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

    if by and any_type:
        raise InputError("Use either --by or --any-type. Choose a type with target.instance_type.")
    if len(managed or []) > 1:
        raise InputError("--managed takes one service. Run the command once for each.")
    given = pairs(sets, "--set") | ({"target.managed.kind": managed[0]} if managed else {})
    study = _opened(sources, given, leave_out, explore=explore)
    calculate = billing.on_any_type if any_type else billing.bill
    print_bill(calculate(study.choices, study.target), form, by, any_type=any_type)


def savings(
    sources: Sources,
    sets: TargetSets = None,
    without: Annotated[
        list[str] | None,
        Option(
            metavar="CHANGE", help="Plan without a change, such as managed. Repeat it for more."
        ),
    ] = None,
    form: Form = Format.table,
    explore: Explore = False,
    leave_out: LeaveOut = None,
) -> None:
    """Print the changes that would lower the monthly bill, in the order in which to make them."""
    from kafkabench.api.savings import plan_of
    from kafkabench.cli.savings_table import print_plan

    study = _opened(sources, pairs(sets, "--set"), leave_out, explore=explore)
    print_plan(plan_of(study, without or []), form)
