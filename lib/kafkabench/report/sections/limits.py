"""What limited each result."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.cases import KEY
from kafkabench.analysis.summary import LIMIT_COLUMNS
from kafkabench.report.blocks import paragraph
from kafkabench.report.layout import KEY_HEADINGS, added_columns
from kafkabench.report.sections.paper import Paper, Writer, case_columns
from kafkabench.report.words import count, listed, quoted

_BURST = (
    "A burst is a rate above an instance's baseline allowance, or a write that the page cache "
    "absorbed. It is no measure of what can be kept up."
)


def _bursts_alone(paper: Paper, table: pd.DataFrame) -> str:
    """For published figures: nothing was sampled, so only bursts can be told."""
    groups = table.groupby(["workload", "role", "candidate", "burst"], sort=False)
    counts = groups.size().reset_index(name="points")
    caption = (
        "Results whose payload alone is above the baseline network allowance "
        "of the brokers' instance type."
    )
    return paper.aside(
        "bursts", counts, caption, {**KEY_HEADINGS, "burst": "Burst", "points": "Results"}
    )


def _examples(paper: Paper, table: pd.DataFrame) -> Iterator[str]:
    """The evidence for one result of each limit."""
    shown = table.reindex(columns=[*KEY, "bottleneck", "evidence"]).dropna()
    for row in shown.drop_duplicates("bottleneck").head(3).itertuples():
        name = paper.names.case(row.candidate, row.point)
        yield f"Take {name} in {quoted(paper.names.name(row.workload))}. {row.evidence}"


def _limits(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    table = table.dropna(subset=["bottleneck", "burst"], how="all")
    if table.empty:
        return
    named = [
        f"{name} in {count(n, 'result')}" for name, n in table["bottleneck"].value_counts().items()
    ]
    bursts = table.dropna(subset="burst")
    yield paragraph(
        f"The limit was {listed(named, 9)}." if named else None,
        *_examples(paper, table),
        f"There were bursts in {listed(map(quoted, bursts['workload']))}. {_BURST}"
        if len(bursts)
        else None,
    )
    if not named:
        yield _bursts_alone(paper, table)
        return
    columns = {
        **case_columns(paper.data),
        "bottleneck": "Limit",
        "evidence": "Evidence",
        "burst": "Burst",
        "broker_cpu_s_per_gib": "Broker CPU s/GiB",
        "load_cpu_s_per_gib": "Load CPU s/GiB",
        **added_columns(table, LIMIT_COLUMNS),
    }
    yield paper.aside("limits", table, caption, columns)


WRITERS = {
    "limits": Writer(["workload", "role", "candidate", "point", "bottleneck", "burst"], _limits)
}
