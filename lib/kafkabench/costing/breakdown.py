"""A bill divided by topic, or into the lines of an invoice."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kafkabench.costing.choices import CHOICE
from kafkabench.costing.lines import SUBTOTALS, TOTALS, Part
from kafkabench.costing.month import Month
from kafkabench.costing.topics import PerTopic

OF_CLUSTER = [*CHOICE, "instance_type", "brokers"]
_DOLLARS = ["usd_per_month", *TOTALS, *SUBTOTALS]
_OF_TOPIC = ["peak_mib_per_s", "average_mib_per_s", "stored_gib", "tiered_gib"]
_OF_LINE = ["line", "part", "quantity", "unit", "usd_per_unit", "discount_pct", "usd_per_month"]
COLUMNS = {
    "topic": ["topic", *_DOLLARS, *_OF_TOPIC],
    "line": [*_OF_LINE, "source", "date", "assumed"],
}


def _shares(weights: PerTopic) -> PerTopic:
    """Return each topic's share. If no topic has any weight, they share equally."""
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


def _by_topic(month: Month) -> pd.DataFrame:
    demand = month.demand
    dollars = {name: np.zeros(len(demand.topics.names)) for name in _DOLLARS}
    for line, weights in month.charges:
        for column in line.part.columns:
            dollars[column] += line.usd * _shares(weights)
    quantities = demand.peak_mib_per_s, demand.average, *month.held_gib
    table = pd.DataFrame(
        {"topic": demand.topics.names} | dollars | dict(zip(_OF_TOPIC, quantities, strict=True))
    )
    return table.sort_values("usd_per_month", ascending=False, kind="stable")


def _by_line(month: Month) -> pd.DataFrame:
    lines = sorted((line for line, _ in month.charges), key=lambda one: list(Part).index(one.part))
    rows = [
        (
            *(line.name, line.part.total, line.quantity, line.price.unit, line.price.usd),
            *(line.discount_pct, line.usd, line.price.source, line.price.date, line.price.assumed),
        )
        for line in lines
    ]
    return pd.DataFrame(rows, columns=COLUMNS["line"])


_DIVIDERS: dict[str, Callable[[Month], pd.DataFrame]] = {"topic": _by_topic, "line": _by_line}


def divided(table: pd.DataFrame, months: list[Month | None], by: str) -> pd.DataFrame:
    """Return the rows that add up to each row of a bill. `months` has each row's charges."""
    parts = [
        table[OF_CLUSTER].iloc[[index]].merge(_DIVIDERS[by](month), how="cross")
        for index, month in enumerate(months)
        if month
    ]
    nothing = pd.DataFrame(columns=[*OF_CLUSTER, *COLUMNS[by]])
    return pd.concat(parts, ignore_index=True) if parts else nothing
