"""Parsing of one row of a table or manifest into text, numbers, settings and a cost."""

import math
import re
from dataclasses import dataclass, field

from kafkabench.importing.sheets import Sheet
from kafkabench.store.columns import REAL_COLUMNS, SETTING, WHOLE_COLUMNS
from kafkabench.store.masking import masked_settings
from kafkabench.store.records import Cost
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.values import MIB, parse_bytes

_BROKER_PRICES = {"broker_cost_per_hour", "broker_usd_per_hour"}
PRICES = {"usd_per_hour", "cost_per_hour", "usd_per_month", *_BROKER_PRICES}
_WHOLE = {*WHOLE_COLUMNS, "brokers"}
NUMBERS = {*REAL_COLUMNS, *_WHOLE, *PRICES}


@dataclass(frozen=True)
class Row:
    """The non-empty cells of a row, by column name."""

    number: int = 0  # the row's number in its file
    texts: dict[str, str] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    cost: Cost | None = None


def _record_bytes(size: str, numbers: dict[str, float]) -> str:
    """Return a size in bytes if it is unambiguous. The row's rates show whether KB means KiB."""
    spelt = re.sub(r"(?i)\s*bytes?$", "", size)
    try:
        sizes = {parse_bytes(spelt), parse_bytes(re.sub(r"(?i)(?<=[kmg])b$", "ib", spelt))}
    except ValueError:
        return size
    if len(sizes) > 1 and numbers.get("records_per_s"):
        implied = numbers.get("mib_per_s", 0) * MIB / numbers["records_per_s"]
        sizes = {each for each in sizes if math.isclose(each, implied, rel_tol=0.01)}
    return str(sizes.pop()) if len(sizes) == 1 else size


def _settings(sheet: Sheet, texts: dict[str, str], numbers: dict[str, float]) -> dict[str, str]:
    settings = dict(re.findall(r"([^\s,;=]+)\s*=\s*([^\s,;]+)", texts.get("settings", "")))
    for name, value in texts.items():
        if name.startswith(SETTING) and value.lower() != "n/a":
            settings[name.removeprefix(SETTING)] = value
    if "record_bytes" in settings:
        settings["record_bytes"] = _record_bytes(settings["record_bytes"], numbers)
    if "point" not in sheet.names:  # rows that differ in these are not repeats either
        for name, column in (("clients", "client_count"), ("rate", "offered_per_s")):
            if numbers.get(column):
                settings[name] = f"{numbers[column]:.12g}"
    return masked_settings(settings)


def _cost(numbers: dict[str, float], currency: str) -> Cost | None:
    broker = numbers.get("broker_cost_per_hour") or numbers.get("broker_usd_per_hour")
    hourly = (
        numbers.get("usd_per_hour")
        or numbers.get("cost_per_hour")
        or numbers.get("usd_per_month", 0) / HOURS_PER_MONTH
        or round((broker or 0) * numbers.get("brokers", 0), 10)
    )
    if not hourly:
        return None
    return Cost(cost_per_hour=hourly, broker_cost_per_hour=broker, currency=currency)


def read_row(sheet: Sheet, number: int, cells: list[str]) -> Row:
    texts, numbers, sign = {}, {}, None
    for column, name in enumerate(sheet.names):
        if name not in NUMBERS:
            if name and cells[column]:
                texts[name] = cells[column]
            continue
        value = sheet.number(number, cells, column, whole=name in _WHOLE)
        if value is not None:
            numbers[name] = int(value) if name in _WHOLE else value
            if name in PRICES:
                sign = sheet.currency(number, cells, column) or sign
    currency = sign or texts.get("currency", "USD").upper()
    return Row(number, texts, numbers, _settings(sheet, texts, numbers), _cost(numbers, currency))
