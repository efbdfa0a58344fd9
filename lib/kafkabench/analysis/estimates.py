"""The percent improvement of each pair, with the facts that its verdict depends on."""

from enum import StrEnum

import numpy as np
import pandas as pd

from kafkabench.analysis.cases import (
    KEY,
    bracket,
    describe,
    distinct,
    is_rate_search,
    measured,
    succeeded,
    typical,
)
from kafkabench.analysis.intervals import level_of
from kafkabench.analysis.log_ratios import log_ratios
from kafkabench.analysis.pairing import BASELINE_KEY, SIDES, SUBJECT_KEY
from kafkabench.analysis.remarks import Remark
from kafkabench.store.columns import each_trial_once, price_currency
from kafkabench.store.metrics import Kind, Metric, metric_named
from kafkabench.store.records import HELD_SHARE

SPEED = "records_per_s"
_TROUBLES = ["load_limited", "over_allowance", "open_ended", "unthrottled"]
_TOUCHING = 1.01  # so that rounding never parts two searches whose brackets only touch
_SAME_RATE = 1.02  # achieved rates that are no further apart were set, and not reached


class Scope(StrEnum):
    """What a row of a comparison covers."""

    POINT = "point"
    MEAN = "mean"  # arithmetic, of the points' percentages
    OVERALL = "overall"  # geometric, over points


class Method(StrEnum):
    PAIRED = "paired t"
    WELCH = "Welch t"


def percent(log_ratio: pd.Series, metric: Metric) -> pd.Series:
    """Return the improvement: half the latency is 50%, and twice the throughput is 100%."""
    change = 100 * np.expm1(log_ratio.clip(upper=700))
    return -change if metric.lower_is_better else change


def _pace(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each case's offered and achieved rates, and whether its clients' queues were full.

    That is unknown for an imported trial with no offered rate.
    """
    offered, searched = rows["offered_per_s"].fillna(0), is_rate_search(rows)
    fell_behind = (rows[SPEED] < HELD_SHARE * offered) | rows["held"].eq(False)
    no_rate, imported = (offered == 0) & ~searched, rows["driver"].isna()
    flagged = rows.assign(queued=fell_behind | (no_rate & ~imported), unsaid=no_rate & imported)
    return flagged.groupby(KEY, sort=False).agg(
        queued=("queued", "any"),
        unsaid=("unsaid", "any"),
        offered=("offered_per_s", "max"),
        slowest=(SPEED, "min"),
        fastest=(SPEED, "max"),
    )


def _case_facts(trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    rows = succeeded(trials)
    values = rows.assign(fraction=rows[metric.column] % 1).groupby(KEY, sort=False)
    facts = describe(trials)
    facts["value"] = typical(trials, [metric.column])[metric.column]
    facts["least"] = values[metric.column].min()
    facts["bracket"] = bracket(trials, metric.column)
    facts["fraction"] = values["fraction"].max()
    facts = facts.join(_pace(rows))
    if metric.priced:
        facts["units"] = distinct(trials.assign(currency=price_currency(trials)), "currency")
    elif metric.kind is Kind.LATENCY:
        facts["units"] = distinct(trials, "latency_kind")
    else:
        facts["units"] = [frozenset()] * len(facts)

    crashed = trials[(trials["status"] == "failed") & ~trials["interrupted"]]
    crashed = each_trial_once(crashed[crashed["purpose"].isin(["measure", "warmup", "probe"])])
    in_workload = crashed.groupby(["workload", "candidate"]).size()
    places = facts.index.droplevel(["role", "point"])
    facts["failed_in_workload"] = in_workload.reindex(places, fill_value=0).to_numpy()
    return facts


def _with_facts(pairs: pd.DataFrame, trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return each pair with whether it is `shown`, and any `obstacle` to taking a ratio."""
    facts = _case_facts(trials, metric)
    ours, theirs = (
        facts.reindex(pd.MultiIndex.from_frame(pairs[key])).set_axis(pairs.index)
        for key in (SUBJECT_KEY, BASELINE_KEY)
    )
    both = pd.concat([ours, theirs]).assign(
        all_failed=lambda side: side["trials"] == 0,
        lacks_metric=lambda side: (side["trials"] > 0) & side["value"].isna(),
    )
    sides = both.groupby(level=0, sort=False)
    units = pd.Series(map(frozenset.union, ours["units"], theirs["units"]), pairs.index, object)

    shown = ~sides["lacks_metric"].any()  # no price, or no such latency: left out, not zero
    if metric.kind is Kind.THROUGHPUT:
        # Where both delivered what they were asked to, only the cost of one same rate can differ.
        same_work = (sides["offered"].nunique() == 1) & metric.priced
        shown &= ~sides["fixed_rate"].all() | same_work
    if metric.column != SPEED:
        shown &= ~sides["all_failed"].all()
    rates_differ = sides["fastest"].max() > _SAME_RATE * sides["slowest"].min()
    unthrottled = sides["queued"].any() | (sides["unsaid"].any() & rates_differ)

    obstacles = [
        (sides["all_failed"].any(), Remark.ALL_FAILED),
        (units.map(len) > 1, Remark.CURRENCIES if metric.priced else Remark.LATENCY_KINDS),
        (sides["least"].min() <= 0, Remark.ZERO),
    ]
    # Between candidates, a crash anywhere in the workload counts, during warm-up too.
    apart = pairs["subject_candidate"] != pairs["baseline_candidate"]
    return pairs.assign(
        shown=shown,
        obstacle=pd.Series(None, pairs.index, object).case_when(obstacles),
        currencies=units.map(lambda names: " and ".join(sorted(names))),
        value=ours["value"],
        baseline_value=theirs["value"],
        apart=apart,
        failed=ours["failed"].mask(apart, ours["failed_in_workload"]),
        baseline_failed=theirs["failed"].mask(apart, theirs["failed_in_workload"]),
        load_limited=sides["load_limited"].any(),
        over_allowance=sides["over_allowance"].any() & (metric.kind is Kind.THROUGHPUT),
        unthrottled=unthrottled & (metric.kind is Kind.LATENCY),
        open_ended=sides["open_ended"].any() & (metric.kind is Kind.THROUGHPUT),
        bracket=sides["bracket"].max() * _TOUCHING,
        # The stock tools cut latency to whole milliseconds: 1 against 2 may be 1.99 against 2.00.
        rounded=(sides["fraction"].max() == 0) & (metric.kind is Kind.LATENCY),
        resolution=np.log1p(1 / sides["value"].min()),
    )


def _estimated(pairs: pd.DataFrame, trials: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return the figures of each `line` of these pairs."""
    by_line = pairs.groupby("line")
    lines = pd.DataFrame(
        {
            "points": by_line.size(),
            "method": by_line["shares_clusters"]
            .first()
            .map({True: Method.PAIRED, False: Method.WELCH}),
            "resolution": by_line["resolution"].mean().where(by_line["rounded"].all(), 0)
            + by_line["bracket"].mean(),
        }
    ).join(log_ratios(pairs, trials, metric.column))
    lines["improvement_pct"] = percent(lines["log_ratio"], metric)
    if metric.priced:
        speed = log_ratios(pairs, trials, SPEED)["log_ratio"].reindex(lines.index)
        price = lines["log_ratio"] - speed
        lines["speed_pct"] = percent(speed, metric).where(price.notna())
        lines["price_pct"] = percent(price, metric).round(9)
        lines["cost_multiple"] = np.exp(-price).round(9)
    return lines


def _across_points(
    pairs: pd.DataFrame, points: pd.DataFrame, trials: pd.DataFrame, metric: Metric
) -> list[pd.DataFrame]:
    """Return the two rows that average each comparison that has figures at several points."""
    usable = points.dropna(subset="log_ratio")
    usable = usable[usable.duplicated("comparison", keep=False)]
    if usable.empty:
        return []
    by_comparison = usable.groupby("comparison")
    names = by_comparison[[*SIDES, "subject_candidate", "differs_in_client"]].first()
    mean = names.assign(
        point="mean of points",
        scope=Scope.MEAN,
        points=by_comparison.size(),
        improvement_pct=by_comparison["improvement_pct"].mean(),
    )

    # What went wrong at any point counts, also at one that gave no figure.
    whole = pairs.groupby("comparison")
    failures = whole[["failed", "baseline_failed"]]
    troubles = failures.sum().mask(whole["apart"].first(), failures.first(), axis=0)
    troubles = troubles.join(whole[_TROUBLES].any())
    members = pairs.loc[usable.index].assign(line=usable["comparison"])
    overall = names.join(troubles).join(_estimated(members, trials, metric))
    overall = overall.assign(point="geometric mean of points", scope=Scope.OVERALL)
    return [mean.reset_index(), overall.reset_index()]


def estimate(pairs: pd.DataFrame, trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the `improvement_pct` of each pair's subject over its baseline, in one metric.

    There is a row for each pair that can be compared, and two more that average a comparison's
    points. Each has a standard `error`, from the differences between clusters, which `judge` turns
    into an interval and a verdict. A positive figure always means better.
    """
    declared = metric_named(metric)
    cases = pd.MultiIndex.from_frame(measured(trials)[KEY])
    for key in (SUBJECT_KEY, BASELINE_KEY):  # the trials may have been filtered since the pairing
        pairs = pairs[pd.MultiIndex.from_frame(pairs[key]).isin(cases)]
    if pairs.empty or (metric != SPEED and trials[metric].isna().all()):
        return pd.DataFrame()
    pairs = _with_facts(pairs.reset_index(drop=True), trials, declared)
    pairs["comparison"] = pairs.groupby(SIDES, sort=False).ngroup()
    shown = pairs[pairs["shown"]]
    free = shown[shown["obstacle"].isna()]
    figures = _estimated(free.assign(line=free.index), trials, declared)
    points = shown.drop(columns="resolution").join(figures).assign(scope=Scope.POINT)
    rows = pd.concat([points, *_across_points(pairs, points, trials, declared)])
    rows = rows.sort_values("comparison", kind="stable")
    rows = rows.assign(metric=metric, level=level_of(trials).alpha)
    return rows.reset_index(drop=True)
