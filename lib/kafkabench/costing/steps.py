"""The bill and its savings as analysis steps, which take and return tables."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from kafkabench.costing import bill as billing
from kafkabench.costing import views
from kafkabench.costing.choices import CHOICE
from kafkabench.costing.measurements import choices_of
from kafkabench.costing.views import SAVINGS_COLUMNS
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
    changes: Mapping[str, Mapping[str, Any]],
) -> pd.DataFrame:
    """Return what each change to a bill's target would save. A negative saving is a higher cost.

    `changes` has keys of the target under each name, as in {"One day": {"retention": "1d"}}.
    """
    target = views.target_of(bill)
    if target is None or not changes:
        return pd.DataFrame(columns=SAVINGS_COLUMNS)
    choices = list(choices_of(trials, setups))
    # A managed service may need another size, and so have another name, after a change.
    before = bill.loc[~bill["is_managed"], CHOICE].merge(billing.bill(choices, target).table)
    before = before[[*CHOICE, "usd_per_month"]].dropna()
    parts = []
    for name, keys in changes.items():
        after = billing.bill(
            choices, changed_target(target, keys, [c.candidate for c in choices])
        ).table
        after = after[[*CHOICE, "meets_target"]].assign(changed_usd=after["usd_per_month"])
        parts.append(before.merge(after, "left").assign(change=name))
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(saving_usd=rows["usd_per_month"] - rows["changed_usd"])[SAVINGS_COLUMNS]
