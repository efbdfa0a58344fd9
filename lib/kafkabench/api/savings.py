"""The savings plan, with the screening of sample files, which needs Java."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import pandas as pd

from kafkabench.costing import steps
from kafkabench.costing.savings.planner import Screen


@contextmanager
def lazy_screening() -> Iterator[Screen]:
    """Give a Screen that imports and starts nothing unless a topic names a sample file."""
    with ExitStack() as stack:

        @cache
        def started() -> Screen:
            from kafkabench.scanning.screening import screening

            return stack.enter_context(screening())

        yield lambda sample, records_per_batch: started()(sample, records_per_batch)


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
    with lazy_screening() as screen:
        return steps.savings(bill, trials, setups, pairs, without, screen)
