"""What the charts of opened runs share: which trials they draw, in which colours."""

import pandas as pd

from kafkabench.analysis.cases import succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.charts.canvas import colours_of


def first_workload(
    data: Dataset, having: str, workload: str | None, role: str | None
) -> pd.DataFrame:
    """The good trials with a value under `having`, of the first workload and role that fit."""
    rows = succeeded(data.counted).dropna(subset=having)
    for column, wanted in (("workload", workload), ("role", role)):
        if wanted:
            rows = rows[rows[column] == wanted]
    return rows[rows.groupby(["workload", "role"], sort=False).ngroup() == 0]


def cut_note(shown: int, count: int, which: str = "best") -> str:
    """What a chart says of itself if it could not draw everything."""
    return f"The {which} {shown} of {count:,}; the tables have all" if shown < count else ""


def colour(data: Dataset, candidate: str) -> str:
    return colours_of(data.labels.candidates)[candidate]
