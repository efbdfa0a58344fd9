"""How the `savings` command prints a plan."""

import textwrap

from kafkabench.cli.common import say
from kafkabench.cli.printing import WIDTH, print_table
from kafkabench.costing.savings.latency import Review
from kafkabench.costing.savings.table import FIGURES, Plan
from kafkabench.report.words import dollars, figure, listed, phrases

MOST_SETTINGS_SHOWN = 12
_MOST_NAMES = 6


def _print_wrapped(text: str) -> None:
    indents = {"initial_indent": "  ", "subsequent_indent": "    "}
    print(textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False, **indents))  # type: ignore[arg-type]


def _print_steps(plan: Plan) -> None:
    for step, row in zip(plan.steps, plan.table.itertuples(), strict=True):
        kind = "taken out" if step.removed else "an alternative; the plan is without it"
        print(f"\n{step.change}{'' if step.taken else f' ({kind})'}")
        if step.removed:
            _print_wrapped(step.removed)
        for setting in step.settings[:MOST_SETTINGS_SHOWN]:
            _print_wrapped(setting.line(lambda topics: listed(topics, _MOST_NAMES)))
        is_cut = any(len(setting.topics) > _MOST_NAMES for setting in step.settings)
        if is_cut or len(step.settings) > MOST_SETTINGS_SHOWN:
            _print_wrapped("--format csv has the settings of every topic.")
        _print_wrapped(f"Needs: {row.needs}")


def _totals(plan: Plan) -> str:
    today, planned = plan.today.month.usd, plan.planned.month.usd
    yearly = 12 * (today - planned)
    result = f"Saving: {dollars(yearly)}" if yearly >= 0 else f"Added cost: {dollars(-yearly)}"
    return f"Today: {dollars(today)} a month. Planned: {dollars(planned)} a month. {result} a year."


def _latency(review: Review) -> str:
    today, planned = review.today, review.planned
    said = "p99 latency in the trials: "
    said += f"{figure(today.p99_ms.value) or 'unknown'} ms today, "
    said += f"{figure(planned.p99_ms.value) or 'unknown'} ms planned."
    if planned.within_limit:
        why = planned.why and f"because {planned.why}"
        said += f" Within the limit: {phrases(planned.within_limit, why)}."
    return said


def print_plan(plan: Plan, form: str) -> None:
    """Print a plan on standard output, and its notes on standard error before it."""
    notes, row = list(plan.notes), plan.today.row
    if plan.has_other_choices:
        notes.insert(0, f"The plan starts from {phrases(row['candidate'], row['point'])}.")
    where = f"{row['zones']} zones" if row["zones"] > 1 else "one zone"
    where += f" of {row['region']}" if row["region"] else ""
    notes.append(f"The prices are for {where}. kafkabench bill lists them, and what they assume.")
    say("\n".join([*notes, ""]))
    if form != "table":
        print_table(plan.table, form)
        return
    shown = plan.table.assign(
        **{name: plan.table[name].round().astype("Int64") for name in FIGURES}
    )
    print_table(shown, form, ["change", *FIGURES, "basis"])
    _print_steps(plan)
    if plan.review:
        print(f"\n{_latency(plan.review)}")
    print(f"\n{_totals(plan)}" if plan.steps else f"No change lowers this bill.\n{_totals(plan)}")
