"""The bill and the ranking of opened runs, for callers that do not go through the notebooks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kafkabench.analysis.dataset import Dataset
from kafkabench.costing.bill import Bill, bill
from kafkabench.costing.measurements import choices_of
from kafkabench.costing.of_studies import StudyToBill
from kafkabench.costing.ranking import rank_choices
from kafkabench.costing.setups import setups_of
from kafkabench.costing.steps import baselines_of
from kafkabench.study.target import Target


def bill_of(data: Dataset, target: Target | None) -> Bill:
    """Return the bill of the counted trials. It has no rows if there is no target."""
    return bill(choices_of(data.counted, setups_of(data)), target) if target else Bill([], None)


def runs_to_bill(data: Dataset, changes: Mapping[str, Any]) -> StudyToBill:
    """Return the choices of the counted trials, and the target with some keys changed."""
    choices = list(choices_of(data.counted, setups_of(data)))
    return StudyToBill(choices, data.target_with(changes), baselines_of(data.pairs()))


def ranking_metric(data: Dataset, metric: str | None) -> str | None:
    """Return the metric that was asked for, or else the one that a race names, if any."""
    is_raced = data.race and data.race.until == "decided" and data.race.metric
    return metric or (data.race.metric[0] if data.race and is_raced else None)


def standings_of(data: Dataset, metric: str | None = None) -> pd.DataFrame:
    """Return the standings of the counted trials in each workload."""
    table = bill_of(data, data.target).table
    return rank_choices(data.counted, table, ranking_metric(data, metric), data.margin_pct)
