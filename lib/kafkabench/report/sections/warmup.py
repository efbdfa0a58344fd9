"""Whether the trials had settled."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.cases import KEY
from kafkabench.analysis.steady import LEAST_SECONDS, LEAST_WINDOWS, Shape
from kafkabench.analysis.warmup import SERIES
from kafkabench.report.blocks import paragraph
from kafkabench.report.layout import Column, Columns, added_columns
from kafkabench.report.sections.paper import Paper, Writer, case_columns
from kafkabench.report.words import count, number, rough, signed

_SHAPES = {
    Shape.FLAT: "flat",
    Shape.WARMUP: "slow at first and then steady",
    Shape.SLOWDOWN: "fast at first and then steady",
    Shape.UNSTEADY: "never steady",
    Shape.TOO_SHORT: (
        f"too short to judge, which takes {LEAST_WINDOWS} windows and {LEAST_SECONDS} s"
    ),
}


def _first_trials(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    if table.empty:
        return
    middle = table["first_pct"].median()
    change = f"{rough(middle)} {'slower' if middle < 0 else 'faster'}"
    all_warmup = (table["purpose"] == "warmup").all()
    yield paragraph(
        f"A fresh cluster's first trial was typically {change} than its later ones "
        f"under the same load ({count(len(table), 'cluster')}).",
        "Those first trials were warm-up, and count in no comparison." if all_warmup else None,
    )
    columns: Columns = {
        **case_columns(paper.data),
        "cluster": "Cluster",
        "first_per_s": "First, records/s",
        "later_per_s": "Later, records/s",
        "first_pct": Column("First against later", signed),
    }
    columns = {**columns, **added_columns(table, [*KEY, *columns, "purpose", "later"])}
    yield paper.table("first-trials", table, caption, columns)


def _courses(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    measured = table[table["purpose"] == "measure"]
    if measured.empty:
        return
    shapes = [
        f"{number(n)} {'was' if n == 1 else 'were'} {_SHAPES.get(shape, shape)}"
        for shape, n in measured["class"].value_counts().items()
    ]
    curves = count(len(measured), "measured curve")
    yield paragraph(
        f"Of {curves} of throughput over time, {'; '.join(shapes)}.",
        "Comparisons use each whole trial.",
    )
    columns: Columns = {
        **case_columns(paper.data),
        "class": "Class",
        "steady_from_s": "Steady from, s",
        "records_per_s": "Whole, records/s",
        "steady_per_s": "Steady, records/s",
    }
    usual = [*KEY, *columns, "cluster", "trial", "purpose", "sequence"]
    changed = measured[measured["class"].isin([Shape.WARMUP, Shape.SLOWDOWN])]
    yield paper.table("warm-up", changed, caption, {**columns, **added_columns(table, usual)})


def _slowdown(_paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    if table.empty:
        return
    last = table.groupby(SERIES, sort=False)["change_pct"].last()
    changes = " to ".join(dict.fromkeys([signed(last.min()), signed(last.max())]))
    yield paragraph(f"{caption.rstrip('.')}, throughput changed by {changes}.")


WRITERS = {
    "first-trials": Writer(["cluster", "purpose", "first_pct"], _first_trials),
    "warmup": Writer(["purpose", "class"], _courses),
    "slowdown": Writer([*SERIES, "change_pct"], _slowdown),
}
