"""Parsing and conversion of the units in a table's headers and cells."""

import re

from kafkabench.study.values import MIB

_TO_MS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "usec": 1e-3, "min": 60_000}
_TO_MS |= dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1)
_TO_MS |= dict.fromkeys(["nanos", "nanosecond", "nanoseconds"], 1e-6)
_TO_MS |= dict.fromkeys(["micros", "microsecond", "microseconds"], 1e-3)
_TO_MS |= dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1000)
_EACH_SECOND = r"(?:\s*(?:/|per|_per_|_)\s*(?:s|sec|second)|ps)"
_RECORDS = re.compile(
    rf"(?i)(k|m|thousand|million)?[\s_]*(?:(?:rec|record|msg|message|event)s?|r)?{_EACH_SECOND}"
)
_BYTES = re.compile(rf"(?i)([kmg])i?(bits?|bytes?|b)({_EACH_SECOND})")
_MULTIPLES = {"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "g": 1e9}
# Annotations around a number, such as ~ or ± 3%, are ignored.
_REMARK = re.compile(r"^[~≈]|(?:±|\+/-)\s*[\d.,]+%?|\(\W?\d.*\)$")
_FIGURE_AND_UNIT = re.compile(r"(.*\d)\s*(\D*)")


def _to_mib_per_s(unit: str) -> float | None:
    """Return the factor to MiB/s. MB means MiB, as in Kafka's tools, but bits are decimal."""
    match = _BYTES.fullmatch(unit)
    if not match:
        return None
    prefix = match[1].lower()
    if match[2].lower().startswith("bit") or match[2] + match[3] == "bps":
        return _MULTIPLES[prefix] / 8 / MIB
    return {"k": 1 / 1024, "m": 1.0, "g": 1024.0}[prefix]


def scale(column: str, unit: str) -> float | None:
    """Return the factor from this unit to the column's unit, or None if they are incompatible."""
    if column.endswith("_ms"):
        return _TO_MS.get(re.sub(r"[ -]", "", unit.lower()))
    if column.endswith("mib_per_s"):
        return _to_mib_per_s(unit)
    if column.endswith("_per_s"):
        match = _RECORDS.fullmatch(unit)
        return _MULTIPLES[(match[1] or "").lower()] if match else _MULTIPLES.get(unit.lower())
    if column.endswith("_s") and unit.lower() in _TO_MS:
        return _TO_MS[unit.lower()] / 1000
    return 1 if column.endswith("_pct") and unit == "%" else None


def require_unambiguous(unit: str) -> None:
    """Raise ValueError for a unit such as Mb/s, which people write for both bits and bytes."""
    if match := re.fullmatch(r"([KMG])i?b\s*(?:/|per)\s*s(?:ec(?:ond)?)?", unit):
        raise ValueError(f"{unit} may mean bits or bytes. Write {match[1]}bit/s or {match[1]}B/s")


def figure_and_unit(cell: str) -> tuple[str, str]:
    """Split a cell into its number and its unit: `1.8 s` gives `1.8` and `s`."""
    if cell.isdigit():
        return cell, ""
    bare = _REMARK.sub("", cell[:200]).strip()
    match = _FIGURE_AND_UNIT.fullmatch(bare)
    return (match[1], match[2].split("  ")[0]) if match else (cell, "")
