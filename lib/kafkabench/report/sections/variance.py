"""How much repeats differ."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.cases import KEY
from kafkabench.report.blocks import paragraph
from kafkabench.report.layout import Column, Columns, added_columns
from kafkabench.report.sections.paper import Paper, Writer, case_columns
from kafkabench.report.words import count, rough, signed


def _percent(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.1f}%"


def _sentences(table: pd.DataFrame) -> Iterator[str]:
    figures = ["cv_pct", "cluster_share_pct", "clusters_needed", "difference_pct"]
    middle = table.reindex(columns=figures).astype(float).median()
    what = "Repeats of one measurement" if set(KEY) <= set(table) else "The trials of a row below"
    yield f"{what} typically varied by {rough(middle['cv_pct'])} (coefficient of variation)."
    if pd.notna(middle["cluster_share_pct"]):
        yield (
            f"Differences between clusters made up about {middle['cluster_share_pct']:.0f}% of the "
            "variance, and differences between trials the rest."
        )
    else:
        yield (
            "Splitting that between clusters and trials takes several "
            "clusters with several trials each."
        )
    if middle[["clusters_needed", "difference_pct"]].notna().all():
        yield (
            f"To tell apart two candidates {middle['difference_pct']:g}% apart, four times out of "
            f"five, would take about {count(round(middle['clusters_needed']), 'cluster')} each."
        )


def _variance(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    table = table.dropna(subset="cv_pct")
    if table.empty:
        return
    yield paragraph(*_sentences(table))
    figures: Columns = {
        "mean": "Mean",
        "deviation": "Deviation",
        "cv_pct": Column("CV", _percent),
        "between_clusters_cv_pct": Column("Between clusters", _percent),
        "between_trials_cv_pct": Column("Between trials", _percent),
        "clusters_needed": "Clusters needed",
    }
    usual = [*KEY, *figures, "clusters", "trials", "cluster_share_pct", "difference_pct"]
    columns = {**case_columns(paper.data), **added_columns(table, usual), **figures}
    yield paper.table("variance", table, caption, columns)


def _outliers(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    figures: Columns = {
        "cluster": "Cluster",
        "trial": "Trial",
        "value": "Value",
        "from_median_pct": Column("From the median", signed),
    }
    columns = {**case_columns(paper.data), **added_columns(table, [*KEY, *figures]), **figures}
    yield paper.table("outliers", table, caption, columns)


WRITERS = {
    "variance": Writer(["cv_pct"], _variance),
    "outliers": Writer(["from_median_pct"], _outliers),
}
