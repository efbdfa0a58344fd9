"""A race in words: what it took, and how it ended."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.cases import measured
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.gate import gate
from kafkabench.analysis.standings import Standing, most_it_could_cost
from kafkabench.analysis.winners import winners
from kafkabench.report.gate import headline
from kafkabench.report.words import count, listed, phrases, quoted, rough


def what_it_took(data: Dataset) -> str:
    """That these results come from a race, and its size."""
    trials = measured(data.counted)
    if data.race is None or trials.empty:
        return ""
    rounds = count(int(data.rounds[trials.index].max()), "round")
    clusters = count(trials.groupby(["candidate", "replicate"]).ngroups, "cluster")
    return (
        f"This was a race, in which further clusters went only to the sides still in it: "
        f"{clusters} in {rounds}, of at most {data.race.most}."
    )


def _standing(rows: pd.DataFrame, *, several_candidates: bool) -> str:
    names = rows["candidate"].where(several_candidates | (rows["point"] == ""), "")
    names = pd.Series(map(phrases, names, rows["point"]), rows.index)
    left, first = names[rows["standing"] != Standing.BEATEN], rows.iloc[0]
    if first["standing"] == Standing.BEST:
        return f"{names.iloc[0]} is best."
    if not first["leads"]:
        return "no side has a result."
    said = f"the race is open. Still in: {listed(left, most=len(left))}."
    if pd.notna(first["note"]):
        return f"{said} The leader, {names.iloc[0]}, cannot be named best: {first['note']}."
    cost = most_it_could_cost(rows)
    if pd.isna(cost):
        return said
    return f"{said} Choosing the leader, {names.iloc[0]}, could cost at most {rough(cost)}."


def race_in_words(data: Dataset) -> Iterator[str]:
    """How a race stands after the rounds that it has had."""
    yield what_it_took(data)
    if data.race and data.race.until == "gate":
        yield f"The gate: {headline(gate(data))}"
        return
    several = len(data.labels.candidates) > 1
    for workload, rows in winners(data).groupby("workload", sort=False):
        if len(rows) > 1:
            yield f"In {quoted(workload)}, {_standing(rows, several_candidates=several)}"
