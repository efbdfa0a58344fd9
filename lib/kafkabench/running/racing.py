"""Continuing a race: planning its next round from the run folder, and describing its state."""

from dataclasses import dataclass
from statistics import fmean

import pandas as pd

from kafkabench.analysis import race
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.gate import gate
from kafkabench.analysis.standings import Standing
from kafkabench.costing.of_runs import standings_of
from kafkabench.planning import order
from kafkabench.report.gate import headline
from kafkabench.report.words import count, listed, phrases, quoted, rough
from kafkabench.running.spending import spent_usd
from kafkabench.store.entries import read_run
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Heat
from kafkabench.store.selection import Selection
from kafkabench.study.schema import Study


def last_round(run: RunFolder, study: Study) -> int:
    """Return the number of the latest planned round, not counting clusters added manually."""
    return study.first_clusters + sum(number <= study.most_clusters for number in run.record.heats)


def next_heat(run: RunFolder, study: Study) -> Heat:
    """Return the points that each candidate would run in a further round: none if it is over."""
    if study.race is None or last_round(run, study) >= study.most_clusters:
        return {}
    table = race.standings(Dataset([read_run(run)], Selection()), standings_of)
    still_in = set(table.loc[table["needs_clusters"], race.SIDE].itertuples(index=False, name=None))
    heat = {
        each.name: [
            point.key
            for point in study.all_points(each)
            if any((name, each.name, point.label) in still_in for name in point.result_names)
        ]
        for each in study.candidates
    }
    return {name: keys for name, keys in heat.items() if keys}


def is_affordable(run: RunFolder, study: Study, heat: Heat) -> bool:
    """Return whether the cost cap allows this round, judging by the earlier clusters' cost."""
    if study.max_cost_usd is None:
        return True
    spent: dict[str, list[float]] = {each.name: [] for each in study.candidates}
    for folder in run.clusters():
        spent[folder.record.candidate].append(spent_usd(run, folder) or 0)
    coming = sum(fmean(spent[name]) for name in heat)
    return sum(map(sum, spent.values())) + coming <= study.max_cost_usd


def add_heat(run: RunFolder, study: Study, heat: Heat) -> None:
    """Plan the race's next round."""
    order.add_to_plan(run, study, {last_round(run, study) + 1: heat})


def round_in_words(run: RunFolder, study: Study) -> str:
    """Describe the latest planned round, and the choices that are still in the race."""
    number = last_round(run, study)
    heat = run.record.heats.get(number)
    if heat is None:
        return f"Race: every choice gets {count(number, 'cluster')} before any is dropped."
    names = []
    for name, keys in heat.items():
        points = study.all_points(study.candidate(name))
        labels = [point.label for point in points if point.key in keys and point.label]
        everywhere = len(keys) == len(points) and len(study.candidates) > 1
        names.append(f"{name} ({'; '.join(labels)})" if labels and not everywhere else name)
    still_in = listed(names, most=len(names))
    return f"Race: round {number} of at most {study.most_clusters}. Still in: {still_in}."


def _outcome(rows: pd.DataFrame, *, several_candidates: bool) -> str:
    names = rows["candidate"].where(several_candidates | (rows["point"] == ""), "")
    names = pd.Series(map(phrases, names, rows["point"]), rows.index)
    left, first = names[rows["standing"] != Standing.BEATEN], rows.iloc[0]
    if first["standing"] == Standing.BEST:
        return f"{names.iloc[0]} is best."
    if not first["leads"]:
        return (
            "no choice has a result that meets the target."
            if rows["value"].any()
            else "no choice has a result."
        )
    said = f"the race is open. Still in: {listed(left, most=len(left))}."
    if pd.notna(first["note"]):
        return f"{said} The leader, {names.iloc[0]}, cannot be named best: {first['note']}."
    if pd.isna(first["regret_pct"]):
        return said
    most = rough(first["regret_pct"])
    return f"{said} No other can be better than {names.iloc[0]} by more than {most}."


@dataclass(frozen=True)
class RaceStatus:
    text: str
    goes_on: bool


def race_status(run: RunFolder) -> RaceStatus:
    """Describe the round that is under way, or the standings after the latest round."""
    study = run.study()
    if order.unfinished_slots(run, study):
        return RaceStatus(round_in_words(run, study), goes_on=True)
    data = Dataset([read_run(run)], Selection())
    rounds = count(last_round(run, study), "round")
    said = [f"The race has had {rounds}, of at most {study.most_clusters}."]
    if study.race and study.race.until == "gate":
        said.append(f"The gate: {headline(gate(data))}")
    else:
        several = len(data.labels.candidates) > 1
        said += [
            f"In {quoted(workload)}, {_outcome(rows, several_candidates=several)}"
            for workload, rows in standings_of(data).groupby("workload", sort=False)
            if len(rows) > 1
        ]
    return RaceStatus(" ".join(said), goes_on=bool(next_heat(run, study)))
