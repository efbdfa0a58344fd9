"""The savings plan, with the screening of sample files, which needs Java."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

import pandas as pd

from kafkabench.costing import steps
from kafkabench.costing.of_studies import StudyToBill
from kafkabench.costing.savings.plan import plan
from kafkabench.costing.savings.planner import Screen
from kafkabench.costing.savings.table import Plan


def _screening() -> AbstractContextManager[Screen]:
    from kafkabench.scanning.screening import screening  # late, since it imports `cluster`

    return screening()


def plan_of(study: StudyToBill, without: Iterable[str]) -> Plan:
    """Return the savings plan of a study file or of runs, without the named changes."""
    with _screening() as screen:
        return plan(study.choices, study.target, screen, without, study.baselines)


def savings(
    bill: pd.DataFrame,
    trials: pd.DataFrame,
    setups: pd.DataFrame,
    pairs: pd.DataFrame,
    without: Iterable[str] = (),
) -> pd.DataFrame:
    """Return the savings plan for a bill's target, with a row for each change that applies.

    It starts from the baseline of `pairs`, and uses only the choices that are in the bill.
    `without` names changes to leave out, such as "managed". An empty bill gives no rows.
    """
    with _screening() as screen:
        return steps.savings(bill, trials, setups, pairs, without, screen)
