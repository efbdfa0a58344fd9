"""What a bill assumes, for the terminal and the notebooks, in the same words as the paper."""

import pandas as pd

from kafkabench.costing import views
from kafkabench.report.exhibits import StoredTable
from kafkabench.report.paper.rendering import assumptions


def assumptions_of(bill: pd.DataFrame) -> list[str]:
    """Return a sentence for each assumption. There are none if no row has a bill."""
    if bill["usd_per_month"].isna().all():
        return []
    target = views.target_table(views.target_of(bill))
    return assumptions(StoredTable.of(bill.drop(columns="target")), StoredTable.of(target))
