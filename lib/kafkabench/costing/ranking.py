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
from kafkabench.study.point_labels import point_label, swept

# The reasons of rows that did not test the target, that left it open, and that missed it.
_UNTESTED = [Reason.NOT_MEASURED, Reason.OTHER_MACHINES, Reason.NOT_DRIVEN, Reason.NO_RATE]
_UNTESTED += [Reason.BURST, Reason.ALL_FAILED]
_OPEN = [Reason.OTHER_LOAD, Reason.NOT_DEGRADED, Reason.RATE_UNCERTAIN, Reason.P99_UNCERTAIN]
_MISSED = [Reason.TOO_SLOW, Reason.LOWER_LIMIT, Reason.P99_TOO_HIGH, Reason.TOO_MANY_BROKERS]
_MISSED += [Reason.TOO_SMALL]


def _for(bill: pd.DataFrame, *reasons: Reason) -> pd.Series:
    return bill["reason"].isin([reason.name.lower() for reason in reasons])


def _at_other_rates(bill: pd.DataFrame, tests_target: pd.Series) -> pd.Series:
    """Return the rows of a rate sweep that another rate represents. A rate is not a choice.

    The row that counts has the best verdict among those that test the target, or else the highest
    rate.
    """
    order = bill[["workload", "candidate"]].assign(
        rest=bill["point"].map(lambda point: point_label(swept(point), without=["rate"])),
        untested=~tests_target,
        verdict=bill["meets_target"].map(list(Meets).index),
        rate=-pd.to_numeric(bill["point"].map(lambda p: swept(p).get("rate")), errors="coerce"),
    )
    order["rate"] = order["rate"].mask(tests_target, -order["rate"])
    return order.sort_values(list(order)).duplicated(["workload", "candidate", "rest"])


def _too_slow_elsewhere(bill: pd.DataFrame) -> pd.Series:
    """Return the rows whose machines missed the target at every point of some workload."""
    machines = bill["instance_type"].astype(object).fillna(bill["candidate"])
    measured = bill[~_for(bill, *_UNTESTED)]
    slow = _for(measured, *_MISSED).groupby([machines[measured.index], measured["workload"]]).all()
    return machines.isin(slow[slow].index.get_level_values(0))


def _restrictions(bill: pd.DataFrame) -> pd.DataFrame:
    """Return how the target restricts each choice, as the `caveat` and `disqualified` of a side."""
    untested, unsure = _for(bill, *_UNTESTED), bill["meets_target"] == Meets.UNSURE
    doubtful = _for(bill, Reason.MAY_BE_TOO_SLOW, Reason.P99_MAY_BE_TOO_HIGH)
    some_meet = (bill["meets_target"] == Meets.YES).any()
    unconfirmed = [
        _for(bill, Reason.LOWER_LIMIT, Reason.NO_RATE),
        untested & ~untested.all(),
        _for(bill, *_OPEN) & some_meet,
    ]
    caveats = [
        (unsure & (doubtful | (untested & _too_slow_elsewhere(bill))), Remark.MAY_MISS),
        *((unsure & each, Remark.UNCONFIRMED) for each in unconfirmed),
    ]
    misses = [
        (_at_other_rates(bill, ~untested), Remark.OTHER_RATE),
        (_for(bill, Reason.ALL_FAILED), Remark.NO_RESULT),
        (unsure & _for(bill, Reason.P99_AT_HIGHER_RATE), Remark.SLOW),
        (_for(bill, Reason.P99_TOO_HIGH), Remark.SLOW),
        (bill["meets_target"] == Meets.NO, Remark.FALLS_SHORT),
    ]
    nothing = pd.Series(None, bill.index, object)
    return bill[[*CHOICE, "meets_target"]].assign(
        tests_target=~untested,
        caveat=nothing.case_when(caveats),
        disqualified=nothing.case_when(misses),
    )


def _sides(bill: pd.DataFrame, restrictions: pd.DataFrame) -> pd.DataFrame:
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
    return ranking.restricted(sides, restrictions)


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


def _rank_bills(bill: pd.DataFrame, workloads: pd.Series, margin_pct: float) -> pd.DataFrame:
    own = bill[~bill["is_managed"]].reset_index(drop=True)
    ranked = own[own["workload"].isin(workloads)].reset_index(drop=True)
    if ranked[BILL.column].isna().all():
        return no_standings()
    sides = _sides(ranked, _restrictions(own))
    return stand(sides, partial(_gaps, sides), BILL, margin_pct)


def rank(table: pd.DataFrame, metric: str, margin_pct: float = 3) -> pd.DataFrame:
    """Rank each workload's choices, the leader first. Return the columns of `Results.rank()`.

    `table` is a bill if `metric` is "usd_per_month", and otherwise trials. A choice is `beaten` if
    it is significantly behind the leader. The leader is `best` if no other choice can be better by
    more than `margin_pct`. To rank trials against a target, use `rank_choices`.
    """
    if one_of("metric", metric, RANKING_METRICS) != BILL.column:
        return ranking.rank(table, metric, margin_pct)
    return _rank_bills(table, table.dropna(subset=BILL.column)["workload"], margin_pct)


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
    priced, may_meet = bill[BILL.column].notna(), bill["meets_target"] != Meets.NO
    # If only choices without a price may meet the target, the bill cannot find the best of them.
    workloads = bill["workload"]
    is_usable = workloads.isin(workloads[priced & may_meet]) | ~workloads.isin(workloads[may_meet])
    wanted = priced & (is_usable if not metric else metric == BILL.column)
    by_bill = _rank_bills(bill, workloads[wanted], margin_pct)
    parts = [by_bill]
    if metric != BILL.column:
        rest = trials[~trials["workload"].isin(by_bill["workload"])]
        given = metric and one_of("metric", metric, RANKING_METRICS)
        metrics = ranking.usual_metrics(rest).map(lambda usual: given or usual)
        restrictions = _restrictions(bill) if len(bill) and len(rest) else None
        for name, rows in rest.groupby(rest["workload"].map(metrics), sort=False):
            parts.append(ranking.rank(rows, name, margin_pct, restrictions))
    table = pd.concat([no_standings(), *filter(len, parts)], ignore_index=True)
    study_order = list(trials["workload"].unique())
    table = _in_order(
        table, sorted(study_order, key=lambda name: name not in set(by_bill["workload"]))
    )
    # The workload that answers the study's question comes first.
    return _in_order(table, [*opening(table)["workload"].head(1), *table["workload"].unique()])
