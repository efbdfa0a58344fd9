"""What every section is written from: the runs, and the exhibits that the notebooks saved."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis import standings
from kafkabench.analysis.dataset import Dataset
from kafkabench.errors import InputError
from kafkabench.report.blocks import paragraph
from kafkabench.report.exhibits import Exhibit, Picture, Place, StoredTable
from kafkabench.report.layout import KEY_HEADINGS, MOST_ROWS, Column, Columns, Layout, added_columns
from kafkabench.report.names import Names
from kafkabench.report.words import figure, listed, quoted

MOST_WORKLOADS = 12
MOST_PIVOT_COLUMNS = 6


@dataclass(frozen=True)
class Writer:
    """How a table that the paper knows becomes sentences and printed tables.

    If a researcher's edit takes away a column that it `needs`, the table is printed as it is.
    """

    needs: Collection[str]
    write: Callable[["Paper", pd.DataFrame, str], Iterable[str]]  # given the table and its caption


@dataclass(frozen=True)
class Paper:
    data: Dataset
    exhibits: Sequence[Exhibit]
    layout: Layout

    @cached_property
    def names(self) -> Names:
        return Names(self.data)

    @cached_property
    def ranked(self) -> pd.DataFrame:
        return self.required(Place.RESULTS, "rank", standings.COLUMNS)

    def _best_first(self, table: pd.DataFrame) -> pd.DataFrame | None:
        """The table in the order of the standings or of improvement, if it has either."""
        if "improvement_pct" in table:
            return table.sort_values("improvement_pct", ascending=False, kind="stable")
        key = [name for name in ("workload", "candidate", "point") if name in table]
        ranked = self.saved(Place.RESULTS, "rank")
        if not key or ranked is None or not {*key, "workload"} <= set(ranked):
            return None
        places = ranked.assign(place=ranked.groupby("workload").cumcount())
        found = table[key].join(places.groupby(key)["place"].min(), on=key)["place"]
        return table.iloc[found.fillna(len(ranked)).argsort(kind="stable")]

    def table(
        self, name: str, table: pd.DataFrame, caption: str, columns: Columns | None = None
    ) -> Markup:
        """One of the paper's own tables, in the reader's words. If cut, its best rows stay."""
        names = self.names
        words = {"candidate": names.side, "baseline": names.side, "workload": names.name}
        words["point"] = names.point
        shown = dict(columns or added_columns(table, ()))
        for key, say in words.items():
            heading = shown.get(key)
            if isinstance(heading, str):
                shown[key] = Column(heading, lambda text, say=say: say(figure(text)))  # type: ignore[misc]
        ordered = self._best_first(table) if len(table) > MOST_ROWS else None
        if ordered is None:
            return self.layout.table(name, table, caption, shown)
        return self.layout.table(name, ordered, caption, shown, kept="best")

    def aside(
        self, name: str, table: pd.DataFrame, caption: str, columns: Columns | None = None
    ) -> Markup:
        """The same for a table that is there to be checked, which any appendix takes."""
        if self.layout.aside is None:
            return self.table(name, table, caption, columns)
        self.layout.aside[caption] = partial(self.table, name, table, caption, columns)
        return Markup()

    def about(self, workload: str, role: str) -> str:
        """A set of results, for a caption."""
        return f"{quoted(self.names.name(workload))}, for {role}s"

    def saved(self, place: Place, name: str) -> pd.DataFrame | None:
        """The table that a notebook saved for this section under this name."""
        for exhibit in self.exhibits:
            found = (exhibit.section, exhibit.name) == (place, name)
            if found and isinstance(exhibit.content, StoredTable):
                return exhibit.content.frame()
        return None

    def required(self, place: Place, name: str, needs: Collection[str]) -> pd.DataFrame:
        """A table without which the paper has no findings."""
        table = self.saved(place, name)
        if table is None:
            raise InputError(
                f'The paper is written from a table "{name}" in the section "{place}", '
                "which the improvement notebook has not saved. Run that to its end."
            )
        missing = [column for column in needs if column not in table]
        if missing:
            raise InputError(
                f'The paper is written from the table "{name}", which lacks {listed(missing)}. '
                "Keep those columns, and save a table of another shape under a name of your own."
            )
        return table

    def plainly(self, exhibit: Exhibit) -> str:
        """An exhibit with its number and caption, just as it was saved."""
        if isinstance(exhibit.content, Picture):
            return self.layout.figure(exhibit.name, exhibit.content, exhibit.caption)
        return self.layout.table(exhibit.name, exhibit.content.frame(), exhibit.caption)

    def write(
        self, place: Place, writers: Mapping[str, Writer], only: Sequence[Exhibit] | None = None
    ) -> Iterator[str]:
        """A section's exhibits in their order, each by the writer of its name if it has one."""
        for exhibit in self.within(place) if only is None else only:
            writer, content = writers.get(exhibit.name), exhibit.content
            if not (writer and isinstance(content, StoredTable)):
                yield self.plainly(exhibit)
            elif set(writer.needs) <= set(content.columns):
                yield from writer.write(self, content.frame(), exhibit.caption)
            else:
                yield self.plainly(exhibit)

    def within(self, place: Place) -> list[Exhibit]:
        return [exhibit for exhibit in self.exhibits if exhibit.section == place]


def case_columns(data: Dataset) -> Columns:
    """The headings of a case's key. A role or candidate that is always the same is left out."""
    same = [name for name in ("role", "candidate") if data.counted[name].nunique() <= 1]
    return {name: column for name, column in KEY_HEADINGS.items() if name not in same}


def cut_short(groups: Sized, most: int, name: str) -> str:
    """A paragraph on the sets of results that the paper has no room for, if there are any."""
    further = len(groups) - most
    said = f"{further:,} further sets of results are in tables/{name}.csv."
    return paragraph(said if further > 0 else None)


def points_down(table: pd.DataFrame, across: str, value: str) -> pd.DataFrame | None:
    """Points down and the column `across` across, as published tables have it, if that fits."""
    names, points = table[across].unique(), table["point"].unique()
    if not 1 < len(names) <= MOST_PIVOT_COLUMNS or len(points) < 2 or "point" in names:
        return None
    wide = table.pivot(index="point", columns=across, values=value)
    return wide.loc[points, names].reset_index()
