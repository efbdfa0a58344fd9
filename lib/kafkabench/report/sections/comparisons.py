"""The tables of percent improvement."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from kafkabench.analysis import verdicts
from kafkabench.analysis.compare import headlines
from kafkabench.analysis.remarks import Remark
from kafkabench.report.blocks import paragraph
from kafkabench.report.layout import Column, Columns, added_columns
from kafkabench.report.sections.paper import MOST_WORKLOADS, Paper, Writer, cut_short, points_down
from kafkabench.report.words import listed, number, signed, span
from kafkabench.store.metrics import PRICED_METRICS

_COLUMNS: Columns = {
    "comparison": "Comparison",
    "point": "Settings",
    "improvement_pct": Column("Improvement", signed),
    "interval": "95% interval",
    "verdict": "Verdict",
    "clusters_needed": "Clusters needed",
    "failures": "Failed trials",
    "note": "Note",
}


def _table(paper: Paper, rows: pd.DataFrame, caption: str) -> str:
    added = added_columns(rows, verdicts.COLUMNS)
    side = paper.names.side
    rows = rows.assign(
        comparison=rows["candidate"].map(side) + " against " + rows["baseline"].map(side)
    )
    failed = (rows["failed"] + rows["baseline_failed"]).fillna(0) > 0
    if rows["low_pct"].isna().all() and not failed.any() and not added:
        wide = points_down(rows, "comparison", "improvement_pct")
        if wide is not None:
            columns = {name: Column(name, partial(signed, digits=2)) for name in wide}
            caption += " None has an interval."
            return paper.aside("improvement", wide, caption, {**columns, "point": "Settings"})
    failures = rows["failed"].astype(str) + " and " + rows["baseline_failed"].astype(str)
    shown = rows.assign(
        interval=list(map(span, rows["low_pct"], rows["high_pct"])),
        failures=failures.where(failed, ""),
        note=rows["note"].mask(rows["remark"] == Remark.ONE_CLUSTER, "one cluster"),
    )
    return paper.aside("improvement", shown, caption, {**_COLUMNS, **added})


def improvement_tables(paper: Paper, compared: pd.DataFrame, caption: str) -> Iterator[str]:
    """A table for each metric, workload and role."""
    groups = compared.groupby(["metric", "workload", "role"], sort=False)
    for (metric, workload, role), rows in list(groups)[: 2 * MOST_WORKLOADS]:
        noun = paper.names.metric(metric).noun
        yield _table(
            paper, rows, f"{caption.rstrip('.')} in {noun}: {paper.about(workload, role)}."
        )
    yield cut_short(groups, 2 * MOST_WORKLOADS, "compare")


def _tallies(paper: Paper, compared: pd.DataFrame) -> Iterator[str]:
    """For each metric, how the comparisons came out."""
    for metric, rows in (
        headlines(compared).dropna(subset="improvement_pct").groupby("metric", sort=False)
    ):
        ends = " to ".join(dict.fromkeys(map(signed, rows["improvement_pct"].agg(["min", "max"]))))
        verdicts = [f"{number(n)} {name}" for name, n in rows["verdict"].value_counts().items()]
        noun = paper.names.metric(metric).noun
        yield f"In {noun}, the improvement over the baseline was {ends}: {listed(verdicts)}."


def _compared(paper: Paper, compared: pd.DataFrame, caption: str) -> Iterator[str]:
    """How they came out, and the tables of all but the priced metrics, which go with Cost."""
    rows = compared[~compared["metric"].isin(PRICED_METRICS)]
    if compared.empty:
        return
    certainty = (
        "Intervals come from the differences between clusters, and are widened for the number of "
        "comparisons made. Two sides are equivalent when the whole interval lies within "
        f"{paper.data.margin_pct:g}%."
    )
    yield paragraph(
        *_tallies(paper, compared),
        "A positive figure is always better: more throughput, less latency or less CPU.",
        certainty if compared["low_pct"].notna().any() else None,
    )
    yield from improvement_tables(paper, rows, caption)


WRITERS = {"compare": Writer(verdicts.COLUMNS, _compared)}
