"""Many seeded experiments through the product's own steps, compared with a known truth.

Each experiment is a workload of one table, so that all are judged in one call.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers import FIXTURES
from kafkabench import steps
from kafkabench.analysis import gate
from kafkabench.store.columns import typed_table
from kafkabench.study.race import Race
from synthetic import pairs_of

SPEED = "records_per_s"
AZURE = pd.read_csv(FIXTURES / "azure-noise/azure-vm-noise.csv")


def normal_noise(deviation):
    """A function that draws so many ratios to the truth."""
    return lambda rng, count: np.exp(rng.normal(0, deviation, count))


def azure_noise(column):
    return lambda rng, count: rng.choice(AZURE[column], count)


def sides_of(count, levels, same_clusters=False):
    """A row for each side of each experiment, with its true rate."""
    names = [f"s{number:02}" for number in range(len(levels))]
    sides = pd.DataFrame({"candidate": names, "point": "", "truth": levels})
    if same_clusters:
        sides = sides.assign(candidate="a", point="n=" + sides["candidate"])
    return pd.DataFrame({"workload": [f"w{n}" for n in range(count)]}).merge(sides, how="cross")


def measure(sides, rounds, noise, rng):
    """One trial of each side in each of these rounds. A cluster has an effect of its own too."""
    rows = sides.merge(pd.DataFrame({"round": rounds}), how="cross")
    rows["cluster"] = rows["replicate"] = rows["candidate"] + "-" + rows["round"].astype(str)
    rows[SPEED] = rows["truth"] * noise(rng, len(rows))
    cluster = rows.groupby(["workload", "cluster"]).ngroup()
    if rows["point"].any():
        rows[SPEED] *= np.exp(rng.normal(0, 0.1, cluster.max() + 1))[cluster]
    return rows.assign(role="producer", purpose="measure", status="ok", trial=rows["cluster"])


def as_trials(rows):
    return typed_table(rows.to_dict("records"))


def judged(trials, pairs):
    return steps.judge(steps.estimate(pairs, trials, SPEED), families=["workload"])


def _reach(found):
    return np.log((100 + found["high_pct"]) / (100 + found["low_pct"])).mean() / 2


@dataclass
class Comparisons:
    all_hold: float  # the share of experiments in which every interval holds the truth
    reach: float  # the mean half-width, on a log scale
    reach_unborrowed: float


def comparisons(count, noise, same_clusters, sides=6, clusters=3):
    """Each side against the first, where all are truly 10% faster than that."""
    levels = [100] + [110] * (sides - 1)
    rng = np.random.default_rng(0)
    trials = as_trials(measure(sides_of(count, levels, same_clusters), range(clusters), noise, rng))
    pairs = pairs_of(trials)
    found = judged(trials, pairs)
    holds = (found["low_pct"] <= 10) & (found["high_pct"] >= 10)
    # A pair that is alone at its point has nothing to borrow from.
    alone = judged(trials, pairs.assign(point=pairs["candidate"]))
    return Comparisons(holds.groupby(found["workload"]).all().mean(), _reach(found), _reach(alone))


def searches_hold(count, deviation, step=1.05):
    """How often the intervals of a comparison, and of one side, hold for rates found on a grid."""
    rng = np.random.default_rng(0)
    sides = sides_of(count, [1, 1]).assign(truth=rng.uniform(1e5, 1.2e5, 2 * count))
    rows = measure(sides, range(3), normal_noise(deviation), rng)
    held = step ** np.floor(np.log(rows[SPEED]) / np.log(step))
    rows = rows.assign(
        records_per_s=held, search_low=held.round(), search_high=(held * step).round()
    )
    trials, truths = as_trials(rows), sides.set_index(["workload", "candidate"])["truth"]

    gains = 100 * (truths.xs("s01", level=1) / truths.xs("s00", level=1) - 1)
    found = judged(trials, pairs_of(trials)).set_index("workload").reindex(gains.index)
    ends = steps.interval(trials, SPEED, ["workload", "candidate"])
    return (
        gains.between(found["low_pct"], found["high_pct"]).mean(),
        truths.between(ends["low"], ends["high"]).mean(),
    )


@dataclass
class Races:
    decided: float  # the share that named a best
    wrong: float  # the share that named one which another truly beats by more than the margin
    clusters: float  # on average


def spread_over(count, spread_pct, runner_up_pct=5):
    """True rates: the best, a runner-up, and the rest evenly out to `spread_pct` costlier."""
    return 100 / (1 + np.array([0, *np.linspace(runner_up_pct, spread_pct, count - 1)]) / 100)


def _raced(sides, first, most, noise, still_in):
    """The trials of races in which `still_in` says which sides get a further cluster."""
    rng, looks = np.random.default_rng(0), most - first + 1
    rows, left = measure(sides, range(first), noise, rng), sides
    for number in range(first, most):
        running = rows[rows["workload"].isin(left["workload"])]
        left = sides.merge(still_in(as_trials(running.assign(looks=looks))))
        if left.empty:
            break
        rows = pd.concat([rows, measure(left, [number], noise, rng)], ignore_index=True)
    return as_trials(rows.assign(looks=looks))


def races(count, levels, noise, same_clusters=False, most=10):
    def still_in(trials):
        ranked = steps.rank(trials, SPEED)
        return ranked.loc[ranked["needs_clusters"], ["workload", "candidate", "point"]]

    sides = sides_of(count, levels, same_clusters)
    first = Race(until="decided", most=most).first(1 if same_clusters else len(levels))
    trials = _raced(sides, first, most, noise, still_in)
    named = steps.rank(trials, SPEED).query("standing == 'best'").merge(sides)
    clusters = len(trials.drop_duplicates(["workload", "cluster"]))
    wrong = (max(levels) / named["truth"] > 1.03).sum()
    return Races(len(named) / count, wrong / count, clusters / count)


def gate_passes(count, worse_pct, noise, most=None):
    """How often a gate of 3% passes a subject that is this much worse. With `most`, in a race."""

    def checked(trials):
        return gate.checks(steps.estimate(pairs_of(trials), trials, SPEED), 3, ["workload"])

    def still_in(trials):
        return checked(trials).query("needs_clusters")[["workload"]]

    sides = sides_of(count, [100, 100 - worse_pct])
    return (checked(_raced(sides, 3, most or 3, noise, still_in))["outcome"] == "pass").mean()
