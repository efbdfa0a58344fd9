"""The study's comparisons in plain words, and what a paper with none says instead."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis import summary, verdicts
from kafkabench.analysis.cases import measured, succeeded
from kafkabench.analysis.compare import lead
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.estimates import SPEED, Method
from kafkabench.analysis.pairing import SIDES
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.verdicts import Verdict
from kafkabench.report.blocks import strong
from kafkabench.report.exhibits import Place
from kafkabench.report.names import Names
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import (
    count,
    figure,
    listed,
    phrases,
    quoted,
    rough,
    sentence,
    signed,
    span,
)
from kafkabench.store.columns import each_trial_once
from kafkabench.store.metrics import METRICS

MOST_FINDINGS = 3


def _claim(row: Any, paper: Paper) -> str:
    metric, margin_pct = paper.names.metric(row.metric), paper.data.margin_pct
    subject, baseline = paper.names.side(row.candidate), paper.names.side(row.baseline)
    better, worse = ("lower", "higher") if metric.lower_is_better else ("more", "less")
    direction = better if row.improvement_pct > 0 else worse
    change = f"{rough(row.improvement_pct)} {direction} {metric.noun}"
    if pd.isna(row.low_pct):
        return f"{subject} showed {change} than {baseline}"
    if row.verdict == Verdict.EQUIVALENT:
        return f"{subject} and {baseline} give the same {metric.noun} to within {margin_pct:g}%"
    if row.verdict == Verdict.INCONCLUSIVE:
        return f"Cannot tell yet whether {subject} or {baseline} gives the better {metric.noun}"
    return f"{subject} gives {change} than {baseline}"


def _certainty(row: Any, names: Names) -> str:
    over = f"over {count(int(row.points), 'setting')}" if row.points > 1 else names.point(row.point)
    if pd.isna(row.low_pct):
        return phrases(f"the mean {over}" if row.points > 1 else over, "no interval")
    clusters = count(int(row.clusters), "cluster")
    return phrases(
        f"measured {signed(row.improvement_pct)}" if row.verdict == Verdict.INCONCLUSIVE else "",
        f"95% interval {span(row.low_pct, row.high_pct)}",
        f"{clusters} each" if row.method == Method.WELCH else f"{clusters}, paired",
        over,
    )


def _price_and_speed(row: Any, compared: pd.DataFrame, data: Dataset) -> str:
    """Where a gain per dollar comes from."""
    if not METRICS[row.metric].priced or pd.isna(row.price_pct):
        return ""
    same = {name: getattr(row, name) for name in [*SIDES, "point"]} | {"metric": SPEED}
    speed = compared[(compared[list(same)] == pd.Series(same)).all(axis=1)]
    if speed.empty and abs(row.speed_pct) < data.margin_pct:  # a fixed rate is not compared
        return f"Both held the same rate, and it costs {row.cost_multiple:.2f} times as much."
    if ((speed["verdict"] == Verdict.INCONCLUSIVE) & speed["low_pct"].notna()).any():
        pace = f"their speeds cannot be told apart ({signed(row.speed_pct)})"
    else:
        pace = f"is {rough(row.speed_pct)} {'faster' if row.speed_pct > 0 else 'slower'}"
    price = f"it costs {row.cost_multiple:.2f} times as much"
    if row.cost_multiple == 1:
        return f"It costs the same, and {pace}."
    if data.prices_traffic:  # the faster side pays for more of it, so neither part is the cause
        return f"With its traffic, {price} an hour, and {pace}."

    of_price, of_speed = (abs(math.log1p(pct / 100)) for pct in (row.price_pct, row.speed_pct))
    cause = "both price and speed"
    if of_price > 2 * of_speed:
        cause = "mostly price"
    elif of_speed > 2 * of_price:
        cause = "mostly speed"
    return f"The difference is {cause}: {price}, and {pace}."


def _remarks(row: Any, compared: pd.DataFrame, paper: Paper) -> Iterator[str]:
    if pd.notna(row.note) and row.remark != Remark.ONE_CLUSTER:
        yield f"{sentence(row.note)}."
    elif pd.notna(row.clusters_needed):
        needed = count(int(row.clusters_needed), "cluster")
        yield f"A new run would need about {needed} to settle it."
    yield _price_and_speed(row, compared, paper.data)
    sides = ((row.failed, row.candidate), (row.baseline_failed, row.baseline))
    failures = [f"{count(int(n), 'trial')} of {paper.names.side(name)}" for n, name in sides if n]
    if failures:
        yield f"{sentence(listed(failures))} failed."


def _comparison(row: Any, compared: pd.DataFrame, paper: Paper) -> Markup:
    trials, names = measured(paper.data.counted), paper.names
    where = ""
    if trials.groupby(["workload", "role"]).ngroups > 1:
        where = f" in {quoted(names.name(row.workload))}"
    if trials.loc[trials["workload"] == row.workload, "role"].nunique() > 1:
        where += f", for {row.role}s"
    if pd.isna(row.improvement_pct):
        claim = f"{names.side(row.candidate)} cannot be compared with {names.side(row.baseline)}"
        return Markup.escape(f"{claim}{where}: {row.note}.")
    remarks = " ".join(filter(None, _remarks(row, compared, paper)))
    return Markup.escape(f"{_claim(row, paper)}{where} ({_certainty(row, names)}). {remarks}")


def _figure_alone(row: Any, names: Names) -> Markup:
    if pd.notna(row.low_per_s):
        interval = f"95% interval {figure(row.low_per_s)} to {figure(row.high_per_s)}"
        certainty = f"{interval}, {count(row.clusters, 'cluster')}"
    else:
        spread = f"from {figure(row.min_per_s)} to {figure(row.max_per_s)}"
        trials = f"{count(row.trials, 'trial')} on one cluster"
        certainty = f"{phrases(trials, spread if row.trials > 1 else '')}; no interval"
    verb = "took" if row.role == "producer" else "served"
    claim = f"{names.name(row.candidate)} {verb} {figure(row.records_per_s)} records/s"
    where = phrases(quoted(names.name(row.workload)), names.point(row.point))
    return strong(claim, f" in {where} ({certainty}).")


def figures_alone(paper: Paper) -> list[Markup]:
    """The best rate of the first workloads and roles, for a paper with nothing to rank."""
    rated = paper.required(Place.RESULTS, "summary", summary.COLUMNS).dropna(subset="records_per_s")
    best = rated.groupby(["workload", "role"], sort=False)["records_per_s"].idxmax()
    said = [_figure_alone(row, paper.names) for row in rated.loc[best].head(2).itertuples()]
    return said or [strong("These results hold no rates", ", and nothing to compare them with.")]


def no_result(data: Dataset) -> Markup:
    failed = data.trials[(data.trials["status"] == "failed") & ~data.trials["interrupted"]]
    if failed.empty and data.left_out:
        return strong("Every measured trial was left out", ", so there is no result.")
    if failed.empty:
        return strong("No trial has been measured", ", so there is nothing to compare yet.")
    rest = ", so there is no result."
    if failed["reason"].any():
        rest += f" The commonest reason: {failed['reason'].mode().iloc[0]}."
    return strong("Every measured trial failed", rest)


def rehearsal(data: Dataset) -> Markup:
    trials = each_trial_once(measured(data.counted))
    return strong(
        "This is a rehearsal.",
        " The study ran shrunk, with one machine standing in for every candidate's, so nothing "
        f"here ranks them. {len(succeeded(trials))} of {len(trials)} measured trials ran to "
        "their end.",
    )


def comparisons(paper: Paper) -> list[Markup]:
    """A paragraph for each of the study's leading comparisons."""
    compared = paper.required(Place.COMPARISONS, "compare", verdicts.COLUMNS)
    rows = lead(compared)
    said = [_comparison(row, compared, paper) for row in rows.head(MOST_FINDINGS).itertuples()]
    more = len(rows) - MOST_FINDINGS
    if more > 0:
        counted = sentence(count(more, "more comparison"))
        said[-1] += f" {counted} {'is' if more == 1 else 'are'} in tables/compare.csv."
    return said
