"""Checks that the numbers in a table's row agree, which detects swapped columns and wrong units."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations

from kafkabench.importing.sheets import Sheet
from kafkabench.importing.table_rows import Row
from kafkabench.study.values import MIB, parse_bytes

_SIZE_SLACK = 1.25  # for decimal megabytes, and for keys that a tool counts with the values
_ANY_SIZE = 1, 256 * MIB
_PERCENTILES = ["p50_ms", "p95_ms", "p99_ms", "p999_ms"]


def _rate_conflicts(row: Row) -> Iterator[tuple[str, str]]:
    records, mib = row.numbers.get("records_per_s"), row.numbers.get("mib_per_s")
    if not (records and mib) or "rate_basis" in row.texts:  # kafkabench's exports have real sizes
        return
    min_bytes, max_bytes, records_of = *_ANY_SIZE, "any size"
    with suppress(ValueError):
        min_bytes = max_bytes = parse_bytes(row.settings.get("record_bytes", ""))
        records_of = f"{min_bytes:,} bytes"
    rounding = 0.5 if float(mib).is_integer() else 0.05
    low, high = (mib - rounding) * MIB / (records + 0.5), (mib + rounding) * MIB / records
    if low > max_bytes * _SIZE_SLACK or high < min_bytes / _SIZE_SLACK:
        yield "mib_per_s", f"{records:,.12g} records/s of {records_of} cannot be {mib:,.12g} MiB/s"


def _latency_conflicts(row: Row) -> Iterator[tuple[str, str]]:
    for lower, higher in combinations(filter(row.numbers.get, _PERCENTILES), 2):
        if row.numbers[lower] > row.numbers[higher]:
            yield higher, f"{higher} cannot be below {lower}, which is {row.numbers[lower]:g}"


def require_consistent(sheet: Sheet, row: Row) -> None:
    """Raise an InputError that names the column, if the row contradicts itself."""
    for name, fault in (*_rate_conflicts(row), *_latency_conflicts(row)):
        advice = "Are two columns swapped, or is a unit wrong? Correct the table"
        raise sheet.problem(row.number, sheet.names.index(name), f"{fault}. {advice}")
