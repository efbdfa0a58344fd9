"""Carrying a race on: its next round, from the run folder alone."""

from dataclasses import dataclass
from statistics import fmean

from kafkabench.analysis import race
from kafkabench.analysis.dataset import Choices, Dataset
from kafkabench.planning import order
from kafkabench.report.race import race_in_words
from kafkabench.report.words import count, listed
from kafkabench.running.spending import spent_usd
from kafkabench.store.entries import read_run
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Heat
from kafkabench.study.schema import Study


def last_round(run: RunFolder, study: Study) -> int:
    """The number of the latest round that has been planned."""
    return study.first_clusters + len(run.record.heats)


def next_heat(run: RunFolder, study: Study) -> Heat:
    """Who would run in a further round. It is empty once the race is over, or if there is none."""
    if study.race is None or last_round(run, study) >= study.most_clusters:
        return {}
    table = race.standings(Dataset([read_run(run)], Choices()))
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
    """Whether the cap leaves room for this round, going by what its candidates' clusters cost."""
    if study.max_cost_usd is None:
        return True
    spent: dict[str, list[float]] = {each.name: [] for each in study.candidates}
    for folder in run.clusters():
        spent[folder.record.candidate].append(spent_usd(run, folder) or 0)
    coming = sum(fmean(spent[name]) for name in heat)
    return sum(map(sum, spent.values())) + coming <= study.max_cost_usd


def add_heat(run: RunFolder, study: Study, heat: Heat) -> None:
    """Plan the race's next round."""
    order.add_to_plan(run, study, last_round(run, study) + 1, heat)


def round_in_words(run: RunFolder, study: Study) -> str:
    """The latest round that has been planned, and who is still in."""
    number = last_round(run, study)
    heat = run.record.heats.get(number)
    if heat is None:
        return f"Race: every side gets {count(number, 'cluster')} before any is dropped."
    names = []
    for name, keys in heat.items():
        points = study.all_points(study.candidate(name))
        labels = [point.label for point in points if point.key in keys and point.label]
        everywhere = len(keys) == len(points) and len(study.candidates) > 1
        names.append(f"{name} ({'; '.join(labels)})" if labels and not everywhere else name)
    still_in = listed(names, most=len(names))
    return f"Race: round {number} of at most {study.most_clusters}. Still in: {still_in}."


@dataclass(frozen=True)
class RaceStatus:
    text: str
    goes_on: bool


def race_status(run: RunFolder) -> RaceStatus:
    """Who is in the round that is under way, or how the race stands after its latest."""
    study = run.study()
    if order.unfinished_slots(run, study):
        return RaceStatus(round_in_words(run, study), goes_on=True)
    data = Dataset([read_run(run)], Choices())
    return RaceStatus(" ".join(race_in_words(data)), goes_on=bool(next_heat(run, study)))
