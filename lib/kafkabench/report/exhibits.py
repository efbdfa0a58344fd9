"""Captioned tables and figures, and the folder in which the analysis notebooks leave them."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from kafkabench.analysis.dataset import Choices, Dataset
from kafkabench.errors import InputError
from kafkabench.report.charts.canvas import svg_of
from kafkabench.store.files import write_whole
from kafkabench.store.records import Record
from kafkabench.study.model import fingerprint


class Place(StrEnum):
    """The sections that hold exhibits, named as the methods of `Whitepaper` are."""

    FINDINGS = "findings"
    SETUP = "setup"
    RESULTS = "results"
    COMPARISONS = "comparisons"
    BILL = "bill"
    COST = "cost"
    LIMITS = "limits"
    WARMUP = "warmup"
    VARIANCE = "variance"


# The analysis notebooks in their order, each with the section that it fills unless it says so.
NOTEBOOKS = {
    "select": Place.SETUP,
    "variance": Place.VARIANCE,
    "warmup": Place.WARMUP,
    "improvement": Place.COMPARISONS,
    "cost": Place.BILL,
    "bottlenecks": Place.LIMITS,
}


def flat_table(table: Any) -> pd.DataFrame:
    """A DataFrame or Series with its index as columns, and with a plain name for each column."""
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise InputError(f"A table is a pandas DataFrame or Series, not {type(table).__name__}.")
    table = pd.DataFrame(table)
    parts = (name if isinstance(name, tuple) else [name] for name in table.columns)
    table = table.set_axis([" ".join(map(str, each)).strip() for each in parts], axis=1)
    only_numbers_rows = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    table = table.reset_index(drop=only_numbers_rows, allow_duplicates=True)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f'The table has two columns named "{twice}". Rename one.')
    return table


class StoredTable(Record):
    """A table as JSON can hold it, with every digit."""

    columns: dict[str, list[bool | int | float | str | None]]
    types: dict[str, str]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "StoredTable":
        columns, types = {}, {}
        for name, values in table.items():
            if values.dtype.kind in "biuf":
                types[name] = str(values.dtype)
            plain = values.astype(object).where(values.notna(), None)
            columns[name] = [v if isinstance(v, int | float | None) else str(v) for v in plain]
        return cls(columns=columns, types=types)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns, dtype=object).astype(self.types)


class Picture(Record):
    svg: str
    alt: str

    @classmethod
    def of(cls, drawing: Any, caption: str) -> "Picture":
        """From a matplotlib figure, or from what belongs to one: its axes, or a seaborn grid."""
        figure = getattr(drawing, "figure", None)
        if not isinstance(figure, Figure):
            raise InputError(
                f"A figure is a matplotlib figure or axes, not {type(drawing).__name__}."
            )
        picture = cls(svg=svg_of(figure), alt=getattr(figure, "alt", "") or caption)
        if figure.canvas.manager:  # pyplot would show it once more at the end of the cell
            sys.modules["matplotlib.pyplot"].close(figure)
        return picture


class Exhibit(Record):
    """One table or figure of the paper."""

    name: str
    caption: str
    section: Place
    workload: str | None = None  # with `role`, the part of the results that it belongs to
    role: str | None = None
    content: StoredTable | Picture

    @property
    def key(self) -> tuple[object, ...]:
        """An exhibit that is saved again takes the place of the one with the same key."""
        return type(self.content), self.name, self.section, self.workload, self.role


def slug_of(name: str) -> str:
    """An exhibit's name as part of a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "own"


def stamp_of(data: Dataset) -> str:
    """A digest of the trials and choices that exhibits are worked out from."""
    trials = sorted(entry.trial.id for entry in data.entries)
    return fingerprint([trials, data.choices.explore, data.choices.baseline])


class Saved(Record):
    """All that one notebook saved."""

    stamp: str
    exhibits: list[Exhibit] = []


class Shelf:
    """The folder through which the analysis notebooks hand their work on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def choices(self) -> Choices:
        """Those that `select` made. Before it has run, nothing is left out."""
        file = self.path / "choices.json"
        return Choices.model_validate_json(file.read_bytes()) if file.exists() else Choices()

    def save_choices(self, choices: Choices) -> None:
        write_whole(self.path / "choices.json", choices.model_dump_json())

    def load(self, notebook: str) -> Saved | None:
        file = self.path / f"{notebook}.json"
        return Saved.model_validate_json(file.read_bytes()) if file.exists() else None

    def save(self, notebook: str, saved: Saved) -> None:
        write_whole(self.path / f"{notebook}.json", saved.model_dump_json())
