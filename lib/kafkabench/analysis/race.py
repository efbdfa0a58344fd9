"""A race judged: who is still in, and how the sides stood after each round."""

import pandas as pd

from kafkabench.analysis.cases import measured
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.gate import Outcome, gate
from kafkabench.analysis.winners import winners

SIDE = ["workload", "candidate", "point"]
_BEHIND = ["behind_pct", "behind_low_pct", "behind_high_pct"]
COLUMNS = ["round", *SIDE, "measured", "standing", *_BEHIND, "needs_clusters"]
_WORST_FIRST = [Outcome.FAIL, Outcome.UNSURE, Outcome.PASS]


def _at_the_gate(data: Dataset) -> pd.DataFrame:
    """Each subject with its worst outcome, and each baseline. One failure ends the race."""
    found = gate(data)
    checks = found.checks.sort_values("outcome", key=lambda names: names.map(_WORST_FIRST.index))
    is_open = checks["needs_clusters"] & (found.outcome != Outcome.FAIL)
    subjects = checks[["workload", "subject_candidate", "subject_point"]].set_axis(SIDE, axis=1)
    baselines = checks[[f"baseline_{name}" for name in SIDE]].set_axis(SIDE, axis=1)
    both = [subjects.assign(standing=checks["outcome"]), baselines.assign(standing="baseline")]
    sides = pd.concat(each.assign(needs_clusters=is_open) for each in both).groupby(SIDE)
    return sides.agg({"standing": "first", "needs_clusters": "any"}).reset_index()


def standings(data: Dataset) -> pd.DataFrame:
    """Each side's `standing` in the race, and whether it `needs_clusters`."""
    return _at_the_gate(data) if data.race and data.race.until == "gate" else winners(data)


def history(data: Dataset) -> pd.DataFrame:
    """A row for each round and side: whether it was `measured`, and how it stood afterwards.

    No side has a standing before the first judging. Only a single race has a history.
    """
    trials = measured(data.counted).assign(round=data.rounds)
    if data.race is None or len(data.runs) > 1 or trials.empty:
        return pd.DataFrame(columns=COLUMNS)
    last = min(trials["round"].max(), data.race.most)
    first = min(data.race.first(len(data.runs[0].candidates)), last)
    judged = [standings(data.after_round(n)).assign(round=n) for n in range(first, last + 1)]
    rounds = pd.DataFrame({"round": range(1, last + 1)})
    ran = trials[["round", *SIDE]].drop_duplicates().assign(measured=True)
    table = rounds.merge(trials[SIDE].drop_duplicates(), how="cross").merge(ran, how="left")
    table = table.merge(pd.concat(judged), "left", ["round", *SIDE]).reindex(columns=COLUMNS)
    return table.assign(**table[["measured", "needs_clusters"]].eq(True))
