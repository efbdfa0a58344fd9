"""The cases of each workload ranked by their monthly bill.

A bill rises in steps, so it has no number for each cluster. Each side's measured figures are
bounded instead, those bounds are carried through its bill, and two sides' reaches are combined as
the root of their squares.
"""

from functools import partial

import numpy as np
import pandas as pd

from kafkabench.analysis.billing.bill import bill
from kafkabench.analysis.billing.evidence import of_trials
from kafkabench.analysis.billing.ratio import RatioSource
from kafkabench.analysis.borrowing import among_sides
from kafkabench.analysis.cases import KEY, bracket, ends_of, interval, per_cluster
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.intervals import level_of, one_sample
from kafkabench.analysis.ranking import described_sides, in_one_role
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.standings import no_standings, stand
from kafkabench.store.metrics import BILL, METRICS
from kafkabench.study.target import Target

_CHOICE = ["workload", "candidate", "point"]


def _bounds(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """As `interval`, but one-sided at the level of a ranking."""
    level = level_of(trials)
    estimates = one_sample(per_cluster(trials, metric).groupby(KEY)["log"])
    pools = estimates.groupby(["workload", "role"]).ngroup()
    if metric in METRICS:  # codecs' ratios are too unlike to borrow from one another
        estimates = among_sides(estimates, pools, level.borrowed)
    alpha = 2 * level.alpha / pools.map(pools.value_counts()).clip(lower=2)
    return ends_of(estimates, bracket(trials, metric), alpha)


def _surely_slow(trials: pd.DataFrame, target: Target) -> pd.Series:
    lows = interval(in_one_role(trials, METRICS["p99_ms"]), "p99_ms", _CHOICE)["low"]
    return (lows > (target.p99_ms or np.inf)).rename("surely_slow")


def _sides(data: Dataset, target: Target) -> pd.DataFrame:
    found = bill(of_trials(data, _bounds), target.model_copy(update={"managed": None}))
    trials = data.counted
    sides = described_sides(trials[trials["role"] == "producer"]).reset_index()
    sides = sides[sides["workload"].isin(found.table["workload"])]
    columns = [BILL.column, "low_usd", "high_usd", "within_p99", "ratio_source"]
    figures = found.table[[*_CHOICE, *columns]]
    sides = sides.merge(figures, how="left").join(_surely_slow(trials, target), on=_CHOICE)

    short = [(each.workload, each.candidate.name, each.point) for each in found.falling_short]
    falls_short = pd.MultiIndex.from_frame(sides[_CHOICE]).isin(short)
    slow = sides["within_p99"].eq(False)
    # Bills that agree to the cent are a tie, which the last digits of a float must not break.
    sides = sides.round(dict.fromkeys([BILL.column, "low_usd", "high_usd"], 2))
    value = sides[BILL.column]
    # With clusters enough and still no bounds, nothing that was measured entered the bill.
    other_batch_size = sides["ratio_source"] == RatioSource.OTHER_BATCH_SIZE
    exact = sides["low_usd"].isna() & (sides["clusters"] > 1) & ~other_batch_size
    unbounded = sides["low_usd"].notna() & sides["high_usd"].isna()
    out = sides["out"].mask(falls_short, Remark.FALLS_SHORT)
    return sides.assign(
        value=value,
        currency="USD",
        merit=-np.log(value).mask(slow),
        down=np.log(value / sides["low_usd"]).mask(exact, 0),
        up=np.log(sides["high_usd"] / value).mask(exact, 0).mask(unbounded, np.inf),
        other_batch_size=other_batch_size,
        bar=sides["bar"].mask(other_batch_size, Remark.BATCH_SIZE).mask(slow, Remark.MAY_BE_SLOW),
        out=out.mask(slow & sides["surely_slow"].eq(True), Remark.SLOW),
    )


def _gaps(sides: pd.DataFrame, rivals: pd.Series) -> pd.DataFrame:
    ours, theirs = sides.loc[rivals.index], sides.loc[rivals].set_axis(rivals.index)
    gap = np.log(ours["value"] / theirs["value"])
    obstacles = [
        (gap.isna(), Remark.NO_BILL),
        (ours["other_batch_size"] | theirs["other_batch_size"], Remark.BATCH_SIZE),
    ]
    return pd.DataFrame(
        {
            "gap": gap,
            "low": gap - np.hypot(ours["down"], theirs["up"]),
            "high": gap + np.hypot(ours["up"], theirs["down"]),
            "obstacle": pd.Series(None, gap.index, object).case_when(obstacles),
            "about_client": ours["candidate"] == theirs["candidate"],
        }
    )


def rank_bills(data: Dataset) -> pd.DataFrame:
    """The standings in each workload that has a bill. A managed service is no candidate."""
    if data.target is None or data.counted.empty:
        return no_standings()
    sides = _sides(data, data.target)
    if sides.empty:
        return no_standings()
    return stand(sides, partial(_gaps, sides), BILL, data.margin_pct)
