"""The bill and its savings as analysis steps, which take and return tables."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kafkabench.costing import bill as billing
from kafkabench.costing import plan_trials as confirming
from kafkabench.costing import views
from kafkabench.costing.choices import CHOICE, ChoiceKey
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.measurements import choices_of
from kafkabench.costing.savings.plan import plan
from kafkabench.costing.savings.planner import Screen
from kafkabench.costing.savings.table import table_of
from kafkabench.study.target_changes import changed_target
from kafkabench.study.values import seconds_text


def bill(
    trials: pd.DataFrame, setups: pd.DataFrame, target: Mapping[str, Any], by: str = ""
) -> pd.DataFrame:
    """Return the monthly bill of each choice, and whether it `meets_target`: yes, no or unsure.

    `setups` and `target` are those of a `Draft`. An empty target gives no rows. A choice that
    cannot be billed has an empty `usd_per_month`, and the cause in `no_bill`. With
    `by="topic"` or `by="line"`, each choice's bill is divided into rows that add up to it.
    """
    if not target:
        return billing.Bill([], None).by(by)
    given = dict(target)
    if isinstance(given.get("retention"), int | float):
        given["retention"] = seconds_text(given["retention"])
    # Values are passed on as JSON, so that a name such as "123" stays text.
    given = {key: json.dumps(value) for key, value in given.items()}
    return billing.bill(choices_of(trials, setups), changed_target(None, given)).by(by)


def target_of(bill: pd.DataFrame) -> dict[str, Any]:
    """Return the keys of the target that a bill was calculated for. An empty bill has none."""
    target = views.target_of(bill)
    return target.values() if target else {}


def savings(
    bill: pd.DataFrame,
    trials: pd.DataFrame,
    setups: pd.DataFrame,
    pairs: pd.DataFrame,
    without: Iterable[str],
    screen: Screen,
) -> pd.DataFrame:
    """Return the savings plan of a bill's target, using only the choices that are in that bill."""
    target = views.target_of(bill)
    if target is None or bill["usd_per_month"].isna().all():
        return table_of([])
    kept = set(bill[CHOICE].itertuples(index=False, name=None))
    choices = [choice for choice in choices_of(trials, setups) if choice.key in kept]
    try:
        # A run that was mailed has no sample files, and must still give its paper.
        baselines = baselines_of(pairs)
        return plan(choices, target, screen, without, baselines, skips_unusable_samples=True).table
    except UnbillableError:  # only a managed service has a bill
        return table_of([])


def plan_trials(trials: pd.DataFrame, setups: pd.DataFrame) -> pd.DataFrame:
    """Return what the trials of a savings plan measured, for each set of changes and each topic.

    It has no rows unless the run's study had a target and no workloads.
    """
    for confirmation in setups["confirmation"].dropna():
        return confirming.plan_trials(trials, confirmation)
    return pd.DataFrame(columns=confirming.COLUMNS)


def baselines_of(pairs: pd.DataFrame) -> list[ChoiceKey]:
    """Return the choices that are only ever compared against, such as the point with no codec."""
    subjects = pairs[["subject_candidate", "workload", "subject_point"]]
    baselines = pairs[["baseline_candidate", "baseline_workload", "baseline_point"]]
    compared = set(subjects.itertuples(index=False, name=None))
    return [key for key in baselines.itertuples(index=False, name=None) if key not in compared]
