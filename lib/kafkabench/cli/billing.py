"""The `bill` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kafkabench.cli.common import pairs, say
from kafkabench.cli.reading import Explore, Form, Format, LeaveOut, target_changes
from kafkabench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOST_TYPES_SHOWN = 20
# The size of each EBS volume: enough for trials, which need far less than the bill's cluster.
_SHORTLIST_GIB = 500


def _candidates_block(types: "pd.DataFrame") -> str:
    lines = ["candidates:   # for the aws provider, with volumes sized for trials"]
    for row in types.itertuples():
        volume = f"{{name: data, kind: ebs, type: {row.volume}, size: {_SHORTLIST_GIB}GiB}}"
        if row.volume == "instance_store":
            volume = "{name: data, kind: instance_store}"
        keys = f"name: {json.dumps(row.candidate)}, instance_type: {row.candidate}"
        lines.append(f"  - {{{keys}, brokers: {row.brokers}, volumes: [{volume}]}}")
    return "\n".join(lines)


def _print(bill: "pd.DataFrame", form: Format, *, any_type: bool) -> None:
    from kafkabench.cli.printing import print_table
    from kafkabench.costing import views
    from kafkabench.costing.bill import shortlist
    from kafkabench.costing.rows import PARTS
    from kafkabench.report.assumptions import assumptions_of

    table = views.billed(bill)
    for_people = form == Format.table
    brief = ["workload"] * (table["workload"].nunique() > 1)
    brief += ["candidate", "point", "usd_per_month", "low_usd", "high_usd", "meets_target"]
    brief += ["brokers", "limited_by", "basis", *PARTS, *["volume"] * any_type]
    shown = table.head(MOST_TYPES_SHOWN) if any_type and for_people else table
    print_table(shown, form, brief)
    if len(shown) < len(table):
        say(f"These are the cheapest {len(shown)} of {len(table):,}; --format csv has them all.")
    say("")
    verdicts = shown[["meets_target", "why"]].query("why != ''").drop_duplicates().to_numpy()
    for sentence in [
        *list(views.unbilled(bill))[:10],
        *(f'meets_target is "{meets}" where {why}.' for meets, why in verdicts),
        *assumptions_of(shown),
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
    from kafkabench.analysis.dataset import Dataset
    from kafkabench.costing import bill as billing
    from kafkabench.costing.choices import of_study
    from kafkabench.costing.measurements import choices_of
    from kafkabench.costing.setups import setups_of
    from kafkabench.importing.opening import open_runs
    from kafkabench.store.selection import Selection
    from kafkabench.study.loading import changed_target, load_study

    given = pairs(sets, "--set") | ({"target.managed.kind": managed} if managed else {})
    if any(path.is_file() for path in sources):
        if len(sources) > 1 or explore or leave_out:
            raise InputError(
                "Name either one study file, without --explore or --leave-out, or run folders."
            )
        changes = {key: value for key, value in given.items() if key.startswith("target.")}
        study = load_study(sources[0], {k: v for k, v in given.items() if k not in changes})
        choices, target = of_study(study), changed_target(study.target, changes)
    else:
        changes = target_changes(given)
        selection = Selection(explore=explore, leave_out=pairs(leave_out, "--leave-out"))
        data = Dataset(open_runs(sources), selection)
        choices, target = choices_of(data.counted, setups_of(data)), data.target_with(changes)
    calculate = billing.on_any_type if any_type else billing.bill
    _print(calculate(choices, target), form, any_type=any_type)
