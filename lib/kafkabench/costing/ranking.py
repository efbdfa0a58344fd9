"""The ranking of a study's choices: by their bills where they have them, and else by a metric.

A bill rises in steps, so it has no value for each cluster. Instead, the bounds of each choice's
measured figures are carried through its bill, and two half-widths are added in quadrature.
"""

from functools import partial

import numpy as np
import pandas as pd

from kafkabench.analysis import ranking
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.standings import no_standings, opening, stand
from kafkabench.costing.choices import CHOICE
from kafkabench.costing.ratio import RatioSource
from kafkabench.costing.target_check import Meets, Reason
from kafkabench.errors import InputError, one_of
from kafkabench.store.metrics import BILL, RANKING_METRICS


def _for(bill: pd.DataFrame, *reasons: Reason) -> pd.Series:
    return bill["reason"].isin([reason.name.lower() for reason in reasons])


def _restrictions(bill: pd.DataFrame) -> pd.DataFrame:
    """Return how the target restricts each choice, as the `caveat` and `disqualified` of a side."""
    some_meet = bill["meets_target"].eq(Meets.YES).groupby(bill["workload"]).transform("any")
    untried = _for(bill, Reason.NOT_DRIVEN, Reason.OTHER_LOAD, Reason.OTHER_MACHINES)
    unsure = bill["meets_target"] == Meets.UNSURE
    caveats = [
        (unsure & _for(bill, Reason.MAY_BE_TOO_SLOW, Reason.P99_MAY_BE_TOO_HIGH), Remark.MAY_MISS),
        (unsure & (_for(bill, Reason.LOWER_LIMIT) | (untried & some_meet)), Remark.UNCONFIRMED),
    ]
    misses = [
        (_for(bill, Reason.ALL_FAILED), Remark.NO_RESULT),
        (unsure & _for(bill, Reason.P99_AT_HIGHER_RATE), Remark.SLOW),
        (_for(bill, Reason.P99_TOO_HIGH), Remark.SLOW),
        (bill["meets_target"] == Meets.NO, Remark.FALLS_SHORT),
    ]
    nothing = pd.Series(None, bill.index, object)
    return bill[[*CHOICE, "meets_target"]].assign(
        caveat=nothing.case_when(caveats), disqualified=nothing.case_when(misses)
    )


def _sides(bill: pd.DataFrame) -> pd.DataFrame:
    # Bills that agree to the cent are a tie, which floating-point error must not break.
    value, low, high = bill[BILL.column].round(2), bill["rank_low_ratio"], bill["rank_high_ratio"]
    other_batch_size = bill["ratio_source"] == RatioSource.OTHER_BATCH_SIZE
    # With several clusters and still no bounds, no measured figure entered the bill.
    exact = low.isna() & bill["clusters"].gt(1).fillna(False) & ~other_batch_size
    sides = bill[[*CHOICE, "clusters"]].assign(
        role="producer",
        value=value,
        currency="USD",
        score=-np.log(value),
        down=-np.log(low).mask(exact, 0),
        up=np.log(high).mask(exact, 0).mask(low.notna() & high.isna(), np.inf),
        other_batch_size=other_batch_size,
        caveat=bill["caveat"].astype(object).mask(other_batch_size, Remark.BATCH_SIZE),
        disqualified=None,
    )
    return ranking.restricted(sides, _restrictions(bill))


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


def rank(table: pd.DataFrame, metric: str, margin_pct: float = 3) -> pd.DataFrame:
    """Rank each workload's choices, the leader first. Return the columns of `Results.rank()`.

    `table` is a bill if `metric` is "usd_per_month", and otherwise trials. A choice is `beaten` if
    it is significantly behind the leader. The leader is `best` if no other choice can be better by
    more than `margin_pct`. A choice that misses the target never leads.
    """
    if one_of("metric", metric, RANKING_METRICS) != BILL.column:
        return ranking.rank(table, metric, margin_pct)
    bill = table[~table["is_managed"]]
    priced = bill.dropna(subset=BILL.column)["workload"]
    bill = bill[bill["workload"].isin(priced)].reset_index(drop=True)
    if bill.empty:
        return no_standings()
    sides = _sides(bill)
    return stand(sides, partial(_gaps, sides), BILL, margin_pct)


def _in_order(table: pd.DataFrame, workloads: list[str]) -> pd.DataFrame:
    places = table["workload"].map(workloads.index)
    return table.iloc[places.argsort(kind="stable")].reset_index(drop=True)


def rank_choices(
    trials: pd.DataFrame, bill: pd.DataFrame, metric: str | None = None, margin_pct: float = 3
) -> pd.DataFrame:
    """Rank each workload by `metric`, or else by its bill, or else by its usual metric.

    Whatever the metric, the bill's `meets_target` column decides which choices may lead.
    """
    if metric == BILL.column and bill.empty:
        raise InputError(f"Ranking by {BILL.column} needs a target, and the study has none.")
    bill = bill[~bill["is_managed"]].merge(trials[CHOICE].drop_duplicates())
    by_bill = (
        rank(bill, BILL.column, margin_pct) if metric in ("", None, BILL.column) else no_standings()
    )
    parts = [by_bill]
    if metric != BILL.column:
        rest = trials[~trials["workload"].isin(by_bill["workload"])]
        given = metric and one_of("metric", metric, RANKING_METRICS)
        metrics = ranking.usual_metrics(rest).map(lambda usual: given or usual)
        for name, rows in rest.groupby(rest["workload"].map(metrics), sort=False):
            parts.append(ranking.rank(rows, name, margin_pct, _restrictions(bill)))
    table = pd.concat([no_standings(), *filter(len, parts)], ignore_index=True)
    study_order = list(trials["workload"].unique())
    table = _in_order(
        table, sorted(study_order, key=lambda name: name not in set(by_bill["workload"]))
    )
    # The workload that answers the study's question comes first.
    return _in_order(table, [*opening(table)["workload"].head(1), *table["workload"].unique()])
