"""Recognition of a table's layout: a row per trial, a column per candidate, or a list of logs."""

import re
from collections.abc import Sequence

from kafkabench.importing.cell_grids import Grid
from kafkabench.importing.column_headers import UNDERSTOOD, is_understood
from kafkabench.importing.sheets import Sheet
from kafkabench.importing.unread_columns import Meaning, unread_columns
from kafkabench.store.metrics import LATENCY_METRICS
from kafkabench.study.numbers import read_number

RATES = {"records_per_s", "reported_usd_per_billion_records"}
RESULTS = {*RATES, *LATENCY_METRICS}
_AMOUNT = re.compile(r"records?|messages?|msgs?")


def _is_count(text: str) -> bool:
    try:
        return read_number(text, ".", whole=True) > 0
    except ValueError:
        return False


def _could_be_wide(names: Sequence[str]) -> bool:
    """Return whether the first column counts records and the others could be candidates."""
    filled = list(filter(None, names))
    if len(filled) < 3 or not _AMOUNT.search(filled[0]) or filled[0] in RATES:
        return False
    return not any(
        is_understood(name) or re.search("latency|sec|throughput", name) for name in filled[1:]
    )


def header_fit(names: list[str], below: Grid) -> int:
    """Return a score for a row as the header of a table of results. 0 means that it is not one."""
    if {*RATES, "candidate", "file"} & set(names) and (len(names) > 1 or "records_per_s" in names):
        return 1 + len(UNDERSTOOD & set(names))
    if RESULTS & set(names) and len(names) > 1:
        return 1
    if not _could_be_wide(names):
        return 0
    first = next(index for index, name in enumerate(names) if name)
    return int(any(len(row) > first and _is_count(row[first]) for row in below))


def is_wide(sheet: Sheet) -> bool:
    return not {*RESULTS, "candidate", "file"} & set(sheet.names)


def ignored_columns(sheet: Sheet) -> list[str]:
    """Return the original headers of the columns that kafkabench does not recognise."""
    pairs = [] if is_wide(sheet) else zip(sheet.header, sheet.names, strict=True)
    return [header.strip() for header, name in pairs if name and not is_understood(name)]


def has_results(sheet: Sheet) -> bool:
    """Return whether a table has rates, or has latencies and no column that may be a rate."""
    if RATES & set(sheet.names) or is_wide(sheet):
        return True
    may_be_the_rate = "mib_per_s" in sheet.names or any(
        meaning in (Meaning.MEASUREMENT, Meaning.UNKNOWN) and cells[column][:1].isdigit()
        for column, meaning in unread_columns(sheet)
        for _, cells in sheet.rows
    )
    return bool(RESULTS & set(sheet.names)) and not may_be_the_rate


def is_manifest(sheet: Sheet) -> bool:
    names = set(sheet.names)
    lists_logs = not sheet.in_prose or len(names & UNDERSTOOD) > 1  # not a README's index
    return bool(sheet.rows) and "file" in names and not RATES & names and lists_logs
