"""The answer and its certainty in plain words. Every sentence is computed from the data."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.cells import METRICS
from kafkabench.analysis.compare import ABOUT_CLIENT, ONE_CLUSTER, headlines
from kafkabench.analysis.summary import summary
from kafkabench.report.dataset import Dataset
from kafkabench.report.words import count, figure, listed, quoted, rough, sentence, short_point, signed, span
from kafkabench.store.tables import each_trial_once

MOST_FINDINGS = 3
_SIDES = ["workload", "role", "candidate", "baseline"]


def lead_rows(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each comparison, about cost where the prices differ. Those with a verdict come first."""
    rows = headlines(table)
    # With no interval there is nothing to gain from the geometric mean, and published studies give the plain one.
    means = table[table["scope"] == "mean"].set_index([*_SIDES, "metric"])["improvement_pct"]
    plain = means.reindex(pd.MultiIndex.from_frame(rows[[*_SIDES, "metric"]])).to_numpy()
    use_plain = rows["low_pct"].isna() & pd.notna(plain) & (rows["scope"] == "overall")
    rows = rows.assign(improvement_pct=rows["improvement_pct"].mask(use_plain, plain))
    priced = (rows["metric"] == "records_per_usd") & rows["improvement_pct"].notna()
    priced &= ~((rows["cost_multiple"] - 1).abs() < 1e-6)
    rows = rows.assign(
        workload_first=rows.groupby("workload", sort=False).ngroup(),
        choice=(rows["metric"] != "records_per_s") * 1 - 2 * priced + 4 * rows["improvement_pct"].isna(),
    )
    rows = rows.sort_values("choice", kind="stable").drop_duplicates(_SIDES)
    rows = rows.assign(open=rows["verdict"] == "inconclusive", empty=rows["improvement_pct"].isna())
    order = ["empty", "open", "choice", "workload_first", "improvement_pct"]
    return rows.sort_values(order, ascending=[True, True, True, True, False], kind="stable")


def _change(pct: float, metric: str) -> str:
    words = ("higher", "lower") if METRICS[metric].lower_is_better else ("less", "more")
    return f"{rough(pct)} {words[pct > 0]} {METRICS[metric].noun}"


def _price_and_speed(row: Any, table: pd.DataFrame, data: Dataset) -> str:
    if row.metric != "records_per_usd" or pd.isna(row.price_pct):
        return ""
    same = (table[[*_SIDES, "point"]] == [*(getattr(row, name) for name in _SIDES), row.point]).all(axis=1)
    speed = table[same & (table["metric"] == "records_per_s")]
    price, pace = (abs(math.log1p(pct / 100)) for pct in (row.price_pct, row.speed_pct))
    parts = f"it costs {row.cost_multiple:.2f} times as much" + " an hour" * data.prices_traffic
    if len(speed) and speed["verdict"].iloc[0] == "inconclusive" and pd.notna(speed["low_pct"].iloc[0]):
        parts += f", and their speeds cannot be told apart ({signed(row.speed_pct)})"
    else:
        parts += f", and is {rough(row.speed_pct)} {'faster' if row.speed_pct > 0 else 'slower'}"
    if data.prices_traffic:  # the faster side pays for more of it, so neither part can be called the cause
        return f"With its traffic, {parts}."
    cause = "mostly price" if price > 2 * pace else "mostly speed" if pace > 2 * price else "both price and speed"
    return f"The difference is {cause}: {parts}."


def _comparison(row: Any, table: pd.DataFrame, data: Dataset, where: str) -> Markup:
    noun, subject, baseline = METRICS[row.metric].noun, row.candidate, row.baseline
    if pd.isna(row.improvement_pct):
        return Markup("<strong>{} cannot be compared with {}</strong>{}: {}.").format(
            subject, baseline, where, row.note
        )
    over = f"over {count(int(row.points), 'point')}" if row.points > 1 else short_point(row.point)
    clusters = count(int(row.clusters), "cluster") + (" each" if row.method == "Welch t" else ", paired")
    certainty = ", ".join(filter(None, [f"95% interval {span(row.low_pct, row.high_pct)}", clusters, over]))
    change, rest = _change(row.improvement_pct, row.metric), ""
    if row.note == ONE_CLUSTER:
        claim = f"{subject} showed {change} than {baseline}"
        certainty = ", ".join(
            filter(None, [over and f"{('the mean ' if row.points > 1 else '')}{over}", "no interval"])
        )
    elif row.verdict == "equivalent":
        claim = f"{subject} and {baseline} give the same {noun} to within {data.margin_pct:g}%"
    elif row.verdict == "inconclusive":
        claim = f"Cannot tell yet whether {subject} or {baseline} gives the better {noun}"
        certainty = f"measured {signed(row.improvement_pct)}, {certainty}"
        if pd.notna(row.note):
            rest = f"{sentence(row.note)}."
        elif pd.notna(row.clusters_needed):
            rest = f"A new run would need about {count(int(row.clusters_needed), 'cluster')} to settle it."
    else:
        claim = f"{subject} gives {change} than {baseline}"
    failures = [
        f"{count(int(n), 'trial')} of {name}"
        for n, name in ((row.failed, subject), (row.baseline_failed, baseline))
        if n
    ]
    if row.note == ABOUT_CLIENT and row.verdict != "inconclusive":
        rest = f"{sentence(ABOUT_CLIENT)}."
    more = [rest, _price_and_speed(row, table, data), f"{sentence(listed(failures))} failed." if failures else ""]
    return Markup("<strong>{}</strong>{} ({}). {}").format(claim, where, certainty, " ".join(filter(None, more)))


def _figures_alone(data: Dataset) -> Iterator[Markup]:
    rated = summary(data.counted).dropna(subset="records_per_s")
    best = rated.loc[rated.groupby(["workload", "role"], sort=False)["records_per_s"].idxmax()]
    for row in best.itertuples():
        verb = "took" if row.role == "producer" else "served"
        if pd.notna(row.low_per_s):
            certainty = (
                f"95% interval {figure(row.low_per_s)} to {figure(row.high_per_s)}, {count(row.clusters, 'cluster')}"
            )
        else:
            spread = f", from {figure(row.min_per_s)} to {figure(row.max_per_s)}" if row.trials > 1 else ""
            certainty = f"{count(row.trials, 'trial')} on one cluster{spread}; no interval"
        at = ", ".join(filter(None, [row.workload, short_point(row.point)]))
        yield Markup("<strong>{} {} {} records/s</strong> in {} ({}).").format(
            row.candidate, verb, figure(row.records_per_s), at, certainty
        )


def findings(data: Dataset, table: pd.DataFrame) -> list[Markup]:
    """`table` is the dataset's comparison table."""
    measured = data.counted[(data.counted["purpose"] == "measure") & ~data.counted["interrupted"]]
    if not (measured["status"] != "failed").any():
        failed = data.trials[(data.trials["status"] == "failed") & ~data.trials["interrupted"]]
        if failed.empty:
            return [Markup("<strong>No trial has been measured</strong>, so there is nothing to compare yet.")]
        why = f" The commonest reason: {failed['reason'].mode().iloc[0]}." if failed["reason"].any() else ""
        return [Markup("<strong>Every measured trial failed</strong>, so there is no result.{}").format(why)]
    if data.rehearsed:
        trials = measured.pipe(each_trial_once)
        ended = f"{(trials['status'] != 'failed').sum()} of {len(trials)} measured trials ran to their end"
        how = "The study ran shrunk, with one machine standing in for every candidate's, so nothing here ranks them"
        return [Markup("<strong>This is a rehearsal.</strong> {}. {}.").format(how, ended)]
    rows = lead_rows(table)
    several = len(measured[["workload", "role"]].drop_duplicates()) > 1
    roles = measured.groupby("workload")["role"].nunique()
    said = []
    for row in rows.head(MOST_FINDINGS).itertuples():
        where = f" in {quoted(row.workload)}" if several else ""
        where += f", for {row.role}s" if roles[row.workload] > 1 else ""
        said.append(_comparison(row, table, data, where))
    if len(rows) > MOST_FINDINGS:
        said.append(
            Markup("{} under Comparisons.").format(
                sentence(count(len(rows) - MOST_FINDINGS, "more comparison"))
                + (" is" if len(rows) == MOST_FINDINGS + 1 else " are")
            )
        )
    if rows["improvement_pct"].isna().all():
        said += list(_figures_alone(data))[:MOST_FINDINGS]
    return said or [
        Markup("<strong>These results hold latencies but no rates</strong>, and nothing to compare them with.")
    ]
