"""Ranking the choices of each workload by a metric of their trials."""

from functools import partial

import numpy as np
import pandas as pd

from kafkabench.analysis import pairing
from kafkabench.analysis.cases import (
    KEY,
    bracket,
    describe,
    ends_of,
    measured,
    per_cluster,
    succeeded,
    typical,
)
from kafkabench.analysis.estimates import SPEED, estimate
from kafkabench.analysis.intervals import half_width, level_of, one_sample
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.standings import caveats, no_standings, stand
from kafkabench.analysis.variance_pooling import among_sides, side_effects
from kafkabench.store.columns import price_currency
from kafkabench.store.metrics import METRICS, Kind, Metric, metric_named
from kafkabench.study.point_labels import LENGTHS, point_label, swept


def usual_metrics(trials: pd.DataFrame) -> pd.Series:
    """Return the default ranking metric of each workload, indexed by workload.

    It is throughput per dollar where prices differ, and otherwise throughput. It is p99 latency if
    all choices ran at one fixed rate, or none has a rate. A fault at a fixed rate is ranked by its
    stall, and a backlog by its drain time.
    """
    workloads = measured(trials)["workload"].unique()
    rows = succeeded(trials).assign(currency=price_currency)
    rows["currency"] = rows["currency"].where(rows["records_per_usd"].notna())
    by_workload = rows.groupby("workload")
    prices = rows.groupby(["workload", "candidate", "point"])["cost_per_hour"].mean().round(9)
    no_rate = by_workload[SPEED].count() == 0
    priced = (prices.groupby("workload").nunique() > 1) | no_rate
    priced &= by_workload["currency"].nunique() == 1

    offered = rows.groupby(["workload", "role"])["offered_per_s"].nunique()
    one_rate = describe(rows)["fixed_rate"].groupby("workload").all()
    one_rate &= offered.groupby("workload").max() == 1
    timed = (one_rate | no_rate) & (by_workload["p99_ms"].count() > 0)
    chosen = pd.Series(SPEED, priced.index, object).mask(timed, "p99_ms")
    chosen = chosen.mask(priced, "records_per_usd")
    chosen = chosen.mask(one_rate & (by_workload["longest_stall_s"].count() > 0), "longest_stall_s")
    return chosen.mask(by_workload["drained"].count() > 0, "drain_s").reindex(
        workloads, fill_value=SPEED
    )


def in_one_role(trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return each workload's trials in the role that it is ranked by.

    Latency is ranked by the consumers, and other metrics by the producers, if they have the metric.
    """
    rows = measured(trials)
    preferred = "consumer" if metric.kind is Kind.LATENCY else "producer"
    ranks = pd.DataFrame({"lacks": rows[metric.column].isna(), "other": rows["role"] != preferred})
    roles = rows.loc[ranks.sort_values(list(ranks)).index].groupby("workload")["role"].first()
    return trials[trials["role"] == trials["workload"].map(roles)]


def described_sides(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the `clusters`, `caveat` and `disqualified` of each case, indexed by its key."""
    facts = describe(trials)
    crashed = trials[(trials["status"] == "failed") & ~trials["interrupted"]]
    crashed = crashed[crashed["purpose"].isin(["measure", "warmup", "probe"])]
    facts["failed"] = crashed.groupby(KEY).size().reindex(facts.index, fill_value=0)
    out = pd.Series(Remark.NO_RESULT, facts.index, object).where(facts["trials"] == 0)
    return facts[["clusters"]].assign(caveat=caveats(facts), disqualified=out)


def ranking_bounds(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return each case's one-sided bounds, `low` and `high`, at the level of a ranking."""
    level = level_of(trials)
    estimates = one_sample(per_cluster(trials, metric).groupby(KEY)["log"])
    pools = estimates.groupby(["workload", "role"]).ngroup()
    if metric in METRICS:  # the ratios of different codecs are too unlike to pool their variance
        estimates = among_sides(estimates, pools, level.pooled_dof)
    alpha = 2 * level.alpha / pools.map(pools.value_counts()).clip(lower=2)
    return ends_of(estimates, bracket(trials, metric), alpha)


def _has_longer_trials(sides: pd.DataFrame) -> pd.Series:
    """Return which sides also ran in longer trials. A trial's length is not something to choose."""
    lengths = [[swept(point).get(name, "") for name in LENGTHS] for point in sides["point"]]
    numbers = pd.DataFrame(lengths, sides.index, LENGTHS).map(lambda text: text.removesuffix("s"))
    length = numbers.apply(pd.to_numeric, errors="coerce").max(axis=1)
    rest = sides["point"].map(lambda point: point_label(swept(point), without=LENGTHS))
    with_result = length.where(sides["clusters"].gt(0).fillna(False))
    return length < with_result.groupby([sides["workload"], sides["candidate"], rest]).transform(
        "max"
    )


def restricted(sides: pd.DataFrame, restrictions: pd.DataFrame | None) -> pd.DataFrame:
    """Return the sides with the `meets_target`, `caveat` and `disqualified` that a target gives."""
    out = sides["disqualified"].astype(object)
    out = out.mask(out.isna() & _has_longer_trials(sides), Remark.SHORTER)
    if restrictions is None or restrictions.empty:
        return sides.assign(disqualified=out)
    found = (
        sides[["workload", "candidate", "point"]].merge(restrictions, "left").set_axis(sides.index)
    )
    may_miss = found["caveat"] == Remark.MAY_MISS
    return sides.assign(
        meets_target=found["meets_target"],
        tests_target=found["tests_target"],
        score=sides["score"].mask(may_miss),
        caveat=sides["caveat"].mask(sides["caveat"].isna() | may_miss, found["caveat"]),
        disqualified=out.mask(out.isna(), found["disqualified"]),
    )


def _sides(trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    sides = described_sides(trials)
    levels = per_cluster(trials, metric.column)
    cases = levels.groupby(KEY).ngroup()
    clusters = levels.groupby(["workload", "candidate", "replicate"]).ngroup()
    levels["level"] = side_effects(levels["log"], cases, clusters)["level"]
    sides["score"] = levels.groupby(KEY)["level"].first() * (-1 if metric.lower_is_better else 1)
    sides["value"] = typical(trials, [metric.column])[metric.column]
    if metric.column == "drain_s":
        stuck = succeeded(trials).query("drained == False").groupby(KEY).size()
        sides["disqualified"] = sides["disqualified"].mask(
            sides.index.isin(stuck.index), Remark.NEVER_DRAINS
        )
    if metric.priced:
        priced = succeeded(trials).assign(currency=price_currency)
        sides["currency"] = priced.groupby(KEY)["currency"].first()
    return sides.reset_index()


def _gaps(
    sides: pd.DataFrame, trials: pd.DataFrame, metric: Metric, rivals: pd.Series
) -> pd.DataFrame:
    by_key = {(c.workload, c.role, c.candidate, c.point): c for c in pairing.cases_of(trials)}
    cases = [by_key[key] for key in sides[KEY].itertuples(index=False, name=None)]
    matches = [pairing.Match(cases[side], cases[rival], "") for side, rival in rivals.items()]
    found = estimate(pairing.pair_table(matches, cases), trials, metric.column)
    asked = sides.loc[rivals.index, [*KEY, "value"]]
    subjects = asked.set_axis([*pairing.SUBJECT_KEY, "own_value"], axis=1)
    found = subjects.merge(found, "left", pairing.SUBJECT_KEY).set_axis(rivals.index)

    count = asked["workload"].map(sides["workload"].value_counts())
    half = half_width(found, 2 * level_of(trials).alpha / count) + found["resolution"]
    gap = found["log_ratio"] * (1 if metric.lower_is_better else -1)
    hidden = found["metric"].isna()
    rules = [
        (found["own_value"].isna(), Remark.NO_PRICE if metric.priced else Remark.NO_FIGURE),
        (hidden, Remark.FIXED_RATE),
        (found["obstacle"].notna(), found["obstacle"]),
        (found["unthrottled"].eq(True), Remark.UNTHROTTLED),
    ]
    leading = sides["value"].reindex(rivals).to_numpy()
    plain_gap = np.log(found["own_value"].where(found["own_value"] > 0) / leading)
    return pd.DataFrame(
        {
            "gap": gap.mask(hidden, plain_gap * (1 if metric.lower_is_better else -1)),
            "low": gap - half,
            "high": gap + half,
            "obstacle": pd.Series(None, found.index, object).case_when(rules),
            "about_client": found["differs_in_client"],
        }
    )


def rank(
    trials: pd.DataFrame,
    metric: str,
    margin_pct: float = 3,
    restrictions: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the standings of each workload's choices by one metric, the leader first."""
    declared = metric_named(metric)
    trials = in_one_role(trials.reset_index(drop=True), declared)
    if trials.empty:
        return no_standings()
    sides = restricted(_sides(trials, declared), restrictions)
    return stand(sides, partial(_gaps, sides, trials, declared), declared, margin_pct)
