"""Finding of the tables in a file, including tables under titles and several tables on a page."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.importing import cell_grids, markdown_tables, table_layouts
from kafkabench.importing.cell_grids import MAX_ROWS, MAX_TABLE_BYTES, Grid, Page, normalize_text
from kafkabench.importing.column_headers import Column, columns_of, with_unit_of_title
from kafkabench.importing.section_headings import role_of
from kafkabench.importing.sheets import Sheet
from kafkabench.importing.summary_rows import drop_summaries
from kafkabench.importing.table_rows import NUMBERS
from kafkabench.store.spreadsheets import unguarded
from kafkabench.study.document import read_text

HEADER_WITHIN = 30  # rows
_FIGURE = re.compile(r"[\d.,' ]*\d")
_RULE = re.compile(r":?[-=+]{2,}:?")


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip() and not _RULE.fullmatch(cell.strip())]


def _check_last_row(page: Page, sheet: Sheet) -> None:
    """Raise an InputError if the last row is truncated, and add a warning if it may be."""
    *others, last = (len(page.grid[number - page.first_row]) for number, _ in sheet.rows)
    number, width = sheet.rows[-1][0], len(sheet.header)
    short = last < width <= min(others, default=width)
    unended = page.unended and number == page.first_row + len(page.grid) - 1
    if unended and (short or page.left_open):
        raise InputError(
            f"{sheet.source}, row {number} is cut short: the file stops in the middle of it. "
            "Complete the row, or remove it."
        )
    lacking = [n for n in range(last, width) if sheet.names[n] in NUMBERS]
    if unended:
        sheet.warnings.append(
            f"{sheet.source}, row {number}: the last line has no line end, so it may be cut short."
        )
    elif short and others and any(all(cells[n] for _, cells in sheet.rows[:-1]) for n in lacking):
        sheet.short_row = number


@dataclass(frozen=True)
class SheetFinder:
    column_names: Mapping[str, str]  # the user's column names, mapped to kafkabench's
    mark: str | None  # the decimal mark, if the user stated it

    def _columns(self, grid: Grid, at: int) -> list[Column]:
        first_row = next(filter(_filled, grid[at + 1 : at + 6]), [])
        return columns_of(list(map(normalize_text, grid[at])), first_row, self.column_names)

    def _names(self, grid: Grid, at: int) -> list[str]:
        return [column.name for column in self._columns(grid, at)]

    def _fit(self, grid: Grid, at: int) -> int:
        return table_layouts.header_fit(self._names(grid, at), grid[at + 1 : at + 6])

    def _first_header(self, grid: Grid) -> tuple[int, int]:
        """Return the fit and the index of the row that best fits as the first table's header."""
        best = (0, 0)
        for at, row in enumerate(grid[:HEADER_WITHIN]):
            is_its_row = len(row) == len(grid[best[1]]) and any(map(_FIGURE.fullmatch, row))
            if best[0] and is_its_row and table_layouts.RATES & set(self._names(grid, best[1])):
                break
            fit = self._fit(grid, at)
            best = (fit, at) if fit > best[0] else best
        return best

    def _is_header(self, grid: Grid, at: int) -> bool:
        """Return whether this row is the header of another table."""
        if any(map(_FIGURE.fullmatch, map(str.strip, grid[at]))):
            return False
        names = set(self._names(grid, at))
        return bool(
            self._fit(grid, at) and (table_layouts.RESULTS & names or "candidate" not in names)
        )

    def _sheet(self, page: Page, at: int, above: Sequence[str]) -> Sheet:
        columns = self._columns(page.grid, at)
        names = [column.name for column in columns]
        for name in filter(None, names):
            if names.count(name) > 1:
                raise InputError(f'{page.source}: two columns both mean "{name}". Keep one.')
        header, title = list(map(normalize_text, page.grid[at])), normalize_text(" ".join(above))
        return Sheet(
            page.source,
            title,
            page.headings,
            header,
            with_unit_of_title(columns, [*page.headings, title]),
            rows=[],
            default_mark=page.default_mark,
            mark=self.mark,
            in_prose=page.in_prose,
        )

    def _is_title(self, grid: Grid, at: int) -> bool:
        """Return whether this row's only cell is the title of the next table."""
        later = (n for n in range(at + 1, min(at + 6, len(grid))) if len(_filled(grid[n])) > 1)
        following = next(later, None)
        return following is not None and self._is_header(grid, following)

    def _tables(self, page: Page, first: int) -> Iterator[Sheet]:
        grid, header_at = page.grid, first
        sheet = self._sheet(page, first, [cell for row in grid[:first] for cell in _filled(row)])
        above: list[str] = []
        for at, cells in enumerate(grid[first + 1 :], first + 1):
            filled, width = _filled(cells), len(sheet.header)
            alone = filled[0] if len(filled) == 1 and not _FIGURE.fullmatch(filled[0]) else ""
            if not filled or (cells == grid[header_at] and not above):
                continue
            if cells == grid[header_at] or self._is_header(grid, at):
                yield sheet
                if not sheet.rows:  # the supposed header was a title, such as "Records/s"
                    above = [sheet.title, *sheet.header, *above]
                sheet, header_at, above = self._sheet(page, at, above), at, []
            elif alone and (self._is_title(grid, at) or alone.startswith(("#", "```"))):
                above += [alone] if self._is_title(grid, at) or role_of([alone]) else []
            elif alone and len(alone.split()) < 3 and role_of([alone]):
                above.append(alone)
            elif _filled(cells[width:]):
                raise InputError(
                    f"{page.source}, row {page.first_row + at}: more cells than the header has. "
                    "If a value contains a comma, put it in quotes."
                )
            else:
                if above:  # a subheading within one table
                    yield sheet
                    sheet, above = self._sheet(page, header_at, above), []
                seen = [normalize_text(unguarded(cell)) for cell in cells]
                sheet.rows.append((page.first_row + at, seen + [""] * (width - len(cells))))
        yield sheet

    def of_page(self, page: Page) -> list[Sheet]:
        """Return the tables on a page. An empty table is returned only if there is no other."""
        fit, first = self._first_header(page.grid[: 6 if page.in_prose else None])
        if not fit or (page.in_prose and first):
            return []
        if len(page.grid) > MAX_ROWS:
            raise InputError(f"{page.source} has more than the limit of {MAX_ROWS:,} rows.")
        found = list(self._tables(page, first))
        if found[-1].rows:
            _check_last_row(page, found[-1])
        for sheet in found:
            drop_summaries(sheet)
        return [sheet for sheet in found if sheet.rows] or found[:1]

    def of_values(
        self, source: str, header: Sequence[object], rows: Sequence[Sequence[object]]
    ) -> list[Sheet]:
        """Return the table in these values, if the header is recognised. Rows count from 0."""
        grid = [list(map(cell_grids.cell_text, row)) for row in [header, *rows]]
        page = Page(source, grid, first_row=-1, default_mark=".")
        return self.of_page(page) if self._fit(grid, 0) else []

    def _of_markdown(self, path: Path) -> list[Sheet]:
        pages = markdown_tables.markdown_pages(str(path), read_text(path, MAX_TABLE_BYTES))
        sheets = [sheet for page in pages for sheet in self.of_page(page)]
        return [
            each
            for each in sheets
            if table_layouts.has_results(each) or table_layouts.is_manifest(each)
        ]

    def of_file(self, path: Path, opening: str) -> list[Sheet]:
        """Return the tables in a file, if there are any. `opening` is the start of its text."""
        if not opening and zipfile.is_zipfile(path):
            return [
                sheet for page in cell_grids.workbook_pages(path) for sheet in self.of_page(page)
            ]
        is_markdown = path.suffix.lower() in markdown_tables.SUFFIXES or (
            "|" in opening and markdown_tables.RULE.search(opening)
        )
        if is_markdown and (sheets := self._of_markdown(path)):
            return sheets
        fits = {
            mark: self._first_header(cell_grids.split(opening, mark, HEADER_WITHIN + 5))[0]
            for mark in ",;\t|"
            if mark == "," or mark in opening
        }
        separator = max(fits, key=fits.__getitem__)
        if not fits[separator]:
            return []
        text = read_text(path, MAX_TABLE_BYTES)
        sheets = self.of_page(cell_grids.separated_page(str(path), text, separator))
        return list(filter(table_layouts.has_results, sheets)) if is_markdown else sheets
