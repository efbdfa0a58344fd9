"""Which trials a chart draws, and in which colours."""

import pandas as pd

from kafkabench.analysis.cases import succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.charts.canvas import colours_of


def first_workload(
    data: Dataset, having: str, workload: str | None, role: str | None
) -> pd.DataFrame:
    """Return the successful trials that have a metric, of the first matching workload and role."""
    rows = succeeded(data.counted).dropna(subset=having)
    for column, wanted in (("workload", workload), ("role", role)):
        if wanted:
            rows = rows[rows[column] == wanted]
    return rows[rows.groupby(["workload", "role"], sort=False).ngroup() == 0]


def cut_note(shown: int, count: int, which: str = "best") -> str:
    """Return a sentence for the caption of a chart that has no room for everything."""
    return (
        f"These are the {which} {shown} of {count:,}; the tables have all." if shown < count else ""
    )


def colour(data: Dataset, candidate: str) -> str:
    return colours_of(data.labels.candidates)[candidate]
