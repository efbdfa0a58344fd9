"""A CSV, TSV or xlsx file as rows under a header, wherever in the file that header is."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.formats.numbers import currency_of, decimal_mark, is_empty, read_number
from kafkabench.study.document import read_text

MAX_TABLE_BYTES = 100 * 2**20
MAX_ROWS = 200_000
HEADER_WITHIN = 30  # rows
Grid = list[list[str]]
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|(sum|mean|average|avg|median):?", re.IGNORECASE)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `unguarded` reverses it."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(r"-?[\d.]+", text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def column_name(header: str) -> str:
    """`Records per s ` and `records-per-s` are `records_per_s`. A setting's name keeps its own spelling."""
    if header.strip().lower().startswith("set."):
        return "set." + header.strip()[4:]
    return re.sub(r"[\W_]+", "_", header.lower().replace("/", " per ").replace("$", " usd ")).strip("_")


@dataclass
class Sheet:
    source: str
    title: str  # whatever stands above the header
    header: list[str]  # as written
    names: list[str]  # as understood
    rows: list[tuple[int, list[str]]]  # with their numbers in the file
    default_mark: str | None  # the decimal mark that the kind of file implies
    mark: str | None = None  # the one that the user stated
    _marks: dict[int, str | None] = field(default_factory=dict)

    def problem(self, row: int, column: int, cause: object) -> InputError:
        return InputError(f'{self.source}, row {row}, column "{self.header[column].strip()}": {cause}.')

    def number(self, row: int, cells: list[str], column: int, *, whole: bool = False) -> float | None:
        """Decimal marks are judged from the column, then from the table's other columns of numbers."""
        if is_empty(cells[column]):
            return None
        if column not in self._marks:
            others = [n for n, name in enumerate(self.names) if name.endswith(("_s", "_ms", "_hour", "_month"))]
            self._marks[column] = (
                self.mark
                or decimal_mark(cells[column] for _, cells in self.rows)
                or decimal_mark(cells[other] for _, cells in self.rows for other in others)
                or (None if any("," in cells[column] for _, cells in self.rows) else self.default_mark)
            )
        try:
            return read_number(cells[column], self._marks[column], whole=whole)
        except ValueError as error:
            raise self.problem(row, column, error) from None

    def currency(self, row: int, cells: list[str], column: int) -> str | None:
        sign = currency_of(cells[column]) or currency_of(self.header[column])
        if "usd" in self.names[column] and sign not in (None, "USD"):
            raise self.problem(row, column, f"{sign} under a dollar heading. Name the column cost_per_hour")
        return "USD" if "usd" in self.names[column] else sign


def _cell_text(value: object) -> str:
    """A workbook's numbers have no marks to guess at: an added 0 keeps 1.234 from being read as thousands."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else re.sub(r"^([1-9]\d{0,2}\.\d{3})$", r"\g<1>0", repr(value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _workbook(path: Path) -> Iterator[tuple[str, Grid]]:
    from openpyxl import load_workbook  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 5 * MAX_TABLE_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {5 * MAX_TABLE_BYTES:,} bytes.")
        with path.open("rb") as file:
            for page in load_workbook(file, read_only=True, data_only=True).worksheets:
                page.reset_dimensions()
                rows = islice(page.iter_rows(values_only=True), MAX_ROWS + 1)
                yield f'{path}, sheet "{page.title}"', [list(map(_cell_text, row)) for row in rows]
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{path} is not an xlsx workbook that can be read: {error}.") from None


def _split(text: str, separator: str, most: int) -> Grid:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, most))


class SheetReader:
    """`is_header` says how well a row's column names, with the rows below it, fit: 0 for not at all."""

    def __init__(
        self, is_header: Callable[[list[str], Grid], int], rename: Callable[[str], str], mark: str | None
    ) -> None:
        self.is_header = is_header
        self.rename = rename
        self.mark = mark

    def _header(self, grid: Grid) -> tuple[int, int]:
        """The best fit and its row."""
        fits = [
            (self.is_header([self.rename(cell) for cell in row], grid[n + 1 : n + 6]), -n)
            for n, row in enumerate(grid[:HEADER_WITHIN])
        ]
        fit, row = max(fits, default=(0, 0))
        return fit, -row

    def _sheet(self, source: str, grid: Grid, default_mark: str | None) -> Sheet:
        if len(grid) > MAX_ROWS:
            raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows.")
        at = self._header(grid)[1]
        header = grid[at]
        rows: list[tuple[int, list[str]]] = []
        names = list(map(self.rename, header))
        for name in filter(None, names):
            if names.count(name) > 1:
                raise InputError(f'{source}, row {at + 1}: two columns both mean "{name}". Keep one.')
        for number, cells in enumerate(grid[at + 1 :], at + 2):
            filled = [cell.strip() for cell in cells if cell.strip()]
            if cells == header or all(re.fullmatch(r":?-{2,}:?", cell) for cell in filled):
                continue  # empty, a repeated header, or Markdown's rule
            if len(filled) == 1 and filled[0].startswith(("#", "```")):
                continue
            if rows and _SUMMARY.fullmatch(filled[0]):  # worked out from the rows above, and no trial of its own
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{source}, row {number}: more cells than the header has. Is a comma in need of quotes?"
                )
            rows.append((number, [unguarded(cell).strip() for cell in cells] + [""] * (len(header) - len(cells))))
        title = " ".join(cell for row in grid[:at] for cell in row)
        return Sheet(source, title, header, names, rows, default_mark, self.mark)

    def read(self, path: Path, opening: str) -> list[Sheet]:
        """The tables in a file: none if it is not one. `opening` is the start of its text."""
        if zipfile.is_zipfile(path):
            return [self._sheet(source, grid, None) for source, grid in _workbook(path) if self._header(grid)[0]]
        fits: Mapping[str, int] = {s: self._header(_split(opening, s, HEADER_WITHIN + 5))[0] for s in ",;\t|"}
        separator = max(fits, key=lambda mark: fits[mark])
        if not fits[separator]:
            return []
        try:
            grid = _split(read_text(path, MAX_TABLE_BYTES), separator, MAX_ROWS + 1)
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as a table: {error}.") from None
        return [self._sheet(str(path), grid, "." if separator == "," else None)]
