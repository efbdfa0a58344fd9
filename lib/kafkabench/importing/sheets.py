"""The Sheet class: one table found in a file, and the parsing of the numbers in its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kafkabench.errors import InputError
from kafkabench.importing import units
from kafkabench.importing.column_headers import Column
from kafkabench.store.columns import REAL_COLUMNS
from kafkabench.study.numbers import currency_of, decimal_mark, is_empty, read_number

_MEASURES = {*REAL_COLUMNS, "usd_per_month", "broker_usd_per_hour"}  # their numbers have decimals
NumberedRow = tuple[int, list[str]]


@dataclass
class Sheet:
    source: str
    title: str  # any text above the header
    headings: Sequence[str]  # of its document or worksheet, the nearest last
    header: list[str]  # as written
    columns: list[Column]  # as understood
    rows: list[NumberedRow]
    default_mark: str | None  # the decimal mark that the kind of file implies
    mark: str | None = None  # the decimal mark that the user stated
    in_prose: bool = False
    short_row: int | None = None  # the last row's number, if only that row lacks its last cells
    skipped: list[str] = field(default_factory=list)  # messages for the user, as are `warnings`
    warnings: list[str] = field(default_factory=list)
    _marks: dict[int, str | None] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def problem(self, row: int, column: int, cause: object) -> InputError:
        said = f'{self.source}, row {row}, column "{self.header[column].strip()}": {cause}'
        return InputError(said if said.endswith("?") else f"{said}.")

    def _figures(self, *columns: int) -> list[str]:
        return [units.figure_and_unit(cells[n])[0] for _, cells in self.rows for n in columns]

    def _mark_of(self, column: int) -> str | None:
        """Return a column's decimal mark, inferred from it or else from the other columns."""
        if column not in self._marks:
            own = self._figures(column)
            others = [n for n, name in enumerate(self.names) if name in _MEASURES]
            self._marks[column] = (
                self.mark
                or decimal_mark(own)
                or decimal_mark(self._figures(*others))
                or self._assumed_mark(column, own)
            )
        return self._marks[column]

    def _assumed_mark(self, column: int, figures: list[str]) -> str | None:
        """Return the mark to assume if no cell shows it. In prose, 48,200 is a whole rate."""
        grouped = [figure for figure in figures if "," in figure]
        if grouped and self.in_prose and self.names[column] == "records_per_s":
            assumption = f'"{grouped[0]}" is read with a comma between thousands'
            self.warnings.append(f"{self.source}: {assumption}. If it is decimal, add --decimal ,")
            return "."
        return None if grouped else self.default_mark

    def number(
        self, row: int, cells: list[str], column: int, *, whole: bool = False, name: str = ""
    ) -> float | None:
        """Return a cell's number in the unit of its column (or `name`), or None if it is empty."""
        text, name = cells[column], name or self.names[column]
        if is_empty(text):
            return None
        figure, unit = units.figure_and_unit(text)
        own_scale = units.scale(name, unit) if unit else None
        if unit and not own_scale:
            figure = text  # the suffix is a currency, a multiple such as 50M, or invalid
        usual = self.columns[column].unit
        scale = own_scale or (units.scale(name, usual) if usual else None) or 1
        try:
            units.require_unambiguous(unit if own_scale else usual)
            value = read_number(figure, self._mark_of(column), whole=whole)
        except ValueError as error:
            raise self.problem(row, column, error) from None
        return value if scale == 1 else float(f"{value * scale:.12g}")

    def currency(self, row: int, cells: list[str], column: int) -> str | None:
        sign = currency_of(cells[column]) or currency_of(self.header[column])
        if "usd" in self.names[column] and sign not in (None, "USD"):
            raise self.problem(
                row, column, f"the price is in {sign}, not dollars. Name the column cost_per_hour"
            )
        return "USD" if "usd" in self.names[column] else sign
