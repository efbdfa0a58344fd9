"""Reading of CSV, TSV and xlsx files into grids of text cells."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

from kafkabench.errors import InputError

MAX_TABLE_BYTES = 100 * 2**20
MAX_ROWS = 200_000
Grid = list[list[str]]
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad]")
_OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


@dataclass(frozen=True)
class Page:
    """A grid of cells, such as one worksheet. It may hold several tables."""

    source: str
    grid: Grid
    first_row: int = 1  # the number of the first row in the file
    default_mark: str | None = None  # the decimal mark that the kind of file implies
    headings: Sequence[str] = ()  # the headings above the grid, the nearest last
    in_prose: bool = False  # whether it is in a document, where a table may not hold results
    unended: bool = False  # whether the file stops in its last row, with no line end
    left_open: bool = False  # whether the last row lacks its closing quote or bar


def normalize_text(text: str) -> str:
    """Return the text in NFC form, without invisible characters or extra spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _OTHER_SPACE.sub(" ", _INVISIBLE.sub("", text)))
    return re.sub("  +", " ", text.strip()) if "  " in text else text.strip()


def cell_text(value: object) -> str:
    """Return the text of a value from a workbook or a DataFrame."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat()
    if not isinstance(value, float):
        return str(value)
    if value.is_integer():
        return str(int(value))
    # A stored number is not ambiguous: the added 0 keeps 1.234 from being read as 1,234.
    return re.sub(r"^([1-9]\d{0,2}\.\d{3})$", r"\g<1>0", repr(float(value)))


def workbook_pages(path: Path) -> Iterator[Page]:
    from openpyxl import load_workbook  # slow to import

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 5 * MAX_TABLE_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {5 * MAX_TABLE_BYTES:,} bytes."
                )
        with path.open("rb") as file:
            for page in load_workbook(file, read_only=True, data_only=True).worksheets:
                page.reset_dimensions()
                rows = islice(page.iter_rows(values_only=True), MAX_ROWS + 1)
                grid = [list(map(cell_text, row)) for row in rows]
                yield Page(f'{path}, sheet "{page.title}"', grid, headings=[page.title])
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{path} is not an xlsx workbook that can be read: {error}.") from None


def split(text: str, separator: str, max_rows: int) -> Grid:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, max_rows))


def separated_page(source: str, text: str, separator: str) -> Page:
    try:
        grid = split(text, separator, MAX_ROWS + 1)
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table: {error}.") from None
    unended = not text.endswith(("\n", "\r"))
    last_cell = "".join(grid[-1][-1:]).replace('"', '""') if grid else ""
    left_open = unended and text.endswith(f'"{last_cell}') and text.count('"') % 2 == 1
    mark = "." if separator == "," else None
    return Page(source, grid, default_mark=mark, unended=unended, left_open=left_open)
