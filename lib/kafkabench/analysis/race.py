"""The state of a race: which choices are still in it, and their standings after each round."""

from collections.abc import Callable

import pandas as pd

from kafkabench.analysis.cases import measured
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.gate import GateOutcome, gate

SIDE = ["workload", "candidate", "point"]
_BEHIND = ["behind_pct", "behind_low_pct", "behind_high_pct"]
COLUMNS = ["round", *SIDE, "measured", "standing", *_BEHIND, "needs_clusters"]
Rank = Callable[[Dataset], pd.DataFrame]  # returns the standings of the counted trials
_WORST_FIRST = [GateOutcome.FAIL, GateOutcome.UNSURE, GateOutcome.PASS]


def _at_the_gate(data: Dataset) -> pd.DataFrame:
    """Return each subject's worst outcome, and each baseline. One failure ends the race."""
    found = gate(data)
    checks = found.checks.sort_values("outcome", key=lambda names: names.map(_WORST_FIRST.index))
    is_open = checks["needs_clusters"] & (found.outcome != GateOutcome.FAIL)
    subjects = checks[["workload", "subject_candidate", "subject_point"]].set_axis(SIDE, axis=1)
    baselines = checks[[f"baseline_{name}" for name in SIDE]].set_axis(SIDE, axis=1)
    both = [subjects.assign(standing=checks["outcome"]), baselines.assign(standing="baseline")]
    sides = pd.concat(each.assign(needs_clusters=is_open) for each in both).groupby(SIDE)
    return sides.agg({"standing": "first", "needs_clusters": "any"}).reset_index()


def standings(data: Dataset, rank: Rank) -> pd.DataFrame:
    """Return each choice's `standing` in the race, and whether it `needs_clusters`."""
    return _at_the_gate(data) if data.race and data.race.until == "gate" else rank(data)


def history(data: Dataset, rank: Rank) -> pd.DataFrame:
    """Return a row for each round and choice: whether it was `measured`, and its standing.

    There are no standings before the first test. There are no rows unless the data is one race.
    """
    trials = measured(data.counted).assign(round=data.rounds_of)
    if data.race is None or len(data.runs) > 1 or trials.empty:
        return pd.DataFrame(columns=COLUMNS)
    last = min(trials["round"].max(), data.race.most)
    first = min(data.race.first(len(data.runs[0].candidates)), last)
    judged = [standings(data.after_round(n), rank).assign(round=n) for n in range(first, last + 1)]
    rounds = pd.DataFrame({"round": range(1, last + 1)})
    ran = trials[["round", *SIDE]].drop_duplicates().assign(measured=True)
    table = rounds.merge(trials[SIDE].drop_duplicates(), how="cross").merge(ran, how="left")
    table = table.merge(pd.concat(judged), "left", ["round", *SIDE]).reindex(columns=COLUMNS)
    return table.assign(**table[["measured", "needs_clusters"]].eq(True))
