"""Checks that an edited bill or ranking would not make the paper contradict itself."""

import numpy as np
import pandas as pd

from kafkabench.costing.choices import CHOICE
from kafkabench.costing.lines import TOTALS
from kafkabench.costing.target_check import Meets
from kafkabench.errors import InputError
from kafkabench.store.metrics import BILL


def check_bill(bill: pd.DataFrame, trials: pd.DataFrame) -> None:
    """Refuse a bill whose totals disagree with their parts, or whose choices were renamed."""
    priced = bill.dropna(subset=BILL.column)
    usd = priced[BILL.column]
    outside = (usd < priced["low_usd"] - 0.01) | (usd > priced["high_usd"] + 0.01)
    if outside.any() or not np.allclose(priced[TOTALS].sum(axis=1), usd, rtol=0, atol=1):
        raise InputError(
            f"{BILL.column} must be the sum of {', '.join(TOTALS)}, and lie between low_usd and "
            "high_usd. Change those columns too, or change a price in the target."
        )
    own = bill.loc[~bill["is_managed"] & bill["clusters"].notna(), CHOICE]
    if len(own.merge(trials[CHOICE].drop_duplicates())) < len(own):
        raise InputError(
            "The bill has a candidate, workload or point that the trials do not have. "
            "To show other names in the paper, set display_names in the study."
        )


def check_ranking(ranked: pd.DataFrame, bill: pd.DataFrame) -> None:
    """Refuse a ranking that was not made from this bill, or whose leader was removed."""
    both = ranked.merge(bill, on=CHOICE, suffixes=("", "_billed"))
    by_bill = both[both["metric"] == BILL.column]
    other_values = not np.allclose(
        by_bill["value"], by_bill[BILL.column], rtol=0, atol=0.01, equal_nan=True
    )
    if other_values or (both["leads"] & (both["meets_target_billed"] == Meets.NO)).any():
        raise InputError(
            "This ranking does not follow the bill that the cost notebook saved: its bills differ, "
            "or its leader misses the target. Make it with paper.rank(trials)."
        )
    compared = ranked["behind_pct"].notna()
    if not set(ranked.loc[compared, "workload"]) <= set(ranked.loc[ranked["leads"], "workload"]):
        raise InputError(
            "This ranking has lost its leader, with which the other rows are compared. "
            "To leave a choice out, filter the trials and rank those."
        )
