"""The cases of each workload ranked by a metric of their trials."""

from functools import partial

import numpy as np
import pandas as pd

from kafkabench.analysis import pairing
from kafkabench.analysis.borrowing import side_effects
from kafkabench.analysis.cases import KEY, describe, measured, per_cluster, succeeded, typical
from kafkabench.analysis.estimates import estimate
from kafkabench.analysis.intervals import half_width, level_of
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.standings import bars, no_standings, stand
from kafkabench.store.columns import price_currency
from kafkabench.store.metrics import Kind, Metric, metric_named


def in_one_role(trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Each workload's trials in the role that it is ranked by.

    That is the consumers' for a latency, and else the producers', if they have the metric.
    """
    rows = measured(trials)
    preferred = "consumer" if metric.kind is Kind.LATENCY else "producer"
    ranks = pd.DataFrame({"lacks": rows[metric.column].isna(), "other": rows["role"] != preferred})
    roles = rows.loc[ranks.sort_values(list(ranks)).index].groupby("workload")["role"].first()
    return trials[trials["role"] == trials["workload"].map(roles)]


def described_sides(trials: pd.DataFrame) -> pd.DataFrame:
    """Each case, indexed by its key, with the `clusters`, `bar` and `out` of a side."""
    facts = describe(trials)
    crashed = trials[(trials["status"] == "failed") & ~trials["interrupted"]]
    crashed = crashed[crashed["purpose"].isin(["measure", "warmup", "probe"])]
    facts["failed"] = crashed.groupby(KEY).size().reindex(facts.index, fill_value=0)
    out = pd.Series(Remark.NO_RESULT, facts.index, object).where(facts["trials"] == 0)
    return facts[["clusters"]].assign(bar=bars(facts), out=out)


def _sides(trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    sides = described_sides(trials)
    levels = per_cluster(trials, metric.column)
    cases = levels.groupby(KEY).ngroup()
    clusters = levels.groupby(["workload", "candidate", "replicate"]).ngroup()
    levels["level"] = side_effects(levels["log"], cases, clusters)["level"]
    sides["merit"] = levels.groupby(KEY)["level"].first() * (-1 if metric.lower_is_better else 1)
    sides["value"] = typical(trials, [metric.column])[metric.column]
    if metric.column == "drain_s":
        stuck = succeeded(trials).query("drained == False").groupby(KEY).size()
        sides["out"] = sides["out"].mask(sides.index.isin(stuck.index), Remark.NEVER_DRAINS)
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
    reach = half_width(found, 2 * level_of(trials).alpha / count) + found["blur"]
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
            "low": gap - reach,
            "high": gap + reach,
            "obstacle": pd.Series(None, found.index, object).case_when(rules),
            "about_client": found["differs_in_client"],
        }
    )


def rank(trials: pd.DataFrame, metric: str, margin_pct: float = 3) -> pd.DataFrame:
    """Each workload's candidates and points by one metric, the leader first.

    A side's `standing` is `beaten` if it is surely behind the leader. The leader is `best` if no
    other can be better by more than `margin_pct`. Returns the columns of `Results.rank()`.
    """
    declared = metric_named(metric)
    trials = in_one_role(trials, declared)
    if trials.empty:
        return no_standings()
    sides = _sides(trials, declared)
    return stand(sides, partial(_gaps, sides, trials, declared), declared, margin_pct)
