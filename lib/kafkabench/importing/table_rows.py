"""Parsing of one row of a table or manifest into text, numbers, settings and a cost."""

import math
import re
from dataclasses import dataclass, field
from typing import get_args

from kafkabench.errors import suggest
from kafkabench.importing.sheets import Sheet
from kafkabench.store.columns import REAL_COLUMNS, SETTING, WHOLE_COLUMNS
from kafkabench.store.masking import masked_settings
from kafkabench.store.records import Cost, Purpose
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.values import MIB, parse_bytes

_BROKER_PRICES = ["broker_cost_per_hour", "broker_usd_per_hour"]
PRICES = ["usd_per_hour", "cost_per_hour", "usd_per_month", *_BROKER_PRICES]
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
    purpose: Purpose = "measure"

    @property
    def brokers(self) -> int | None:
        return int(self.numbers["brokers"]) if "brokers" in self.numbers else None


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


def _cost(
    sheet: Sheet, number: int, cells: list[str], numbers: dict[str, float], stated: str
) -> Cost | None:
    """Return the cost from the first of PRICES that the row gives.

    Its currency is that of its own column, else the `stated` one, else that of another price.
    """
    given = [name for name in PRICES if numbers.get(name)]
    signs = {
        name: sheet.currency(number, cells, sheet.names.index(name)) or stated for name in given
    }
    if not given:
        return None
    name, hourly = given[0], numbers[given[0]]
    currency = signs[name] or next(filter(None, signs.values()), "USD")
    if name == "usd_per_month":
        hourly /= HOURS_PER_MONTH
    elif name in _BROKER_PRICES:
        if not numbers.get("brokers"):
            warning = f"{sheet.source}: {name} is not used in rows that do not give brokers."
            if warning not in sheet.warnings:
                sheet.warnings.append(warning)
            return None
        hourly = round(hourly * numbers["brokers"], 10)
    of_brokers = (n for n in given if n in _BROKER_PRICES and signs[n] in ("", currency))
    broker = next(map(numbers.get, of_brokers), None)
    return Cost(cost_per_hour=hourly, broker_cost_per_hour=broker, currency=currency)


def _purpose(sheet: Sheet, number: int, text: str) -> Purpose:
    purposes: dict[str, Purpose] = {each: each for each in get_args(Purpose)}
    if purpose := purposes.get(re.sub(r"[ _-]", "", text.lower())):
        return purpose
    cause = f'"{text}" is not a purpose. {suggest(text, purposes)}'
    raise sheet.problem(number, sheet.names.index("purpose"), cause.rstrip("."))


def read_row(sheet: Sheet, number: int, cells: list[str]) -> Row:
    texts, numbers = {}, {}
    for column, name in enumerate(sheet.names):
        if name not in NUMBERS:
            if name and cells[column]:
                texts[name] = cells[column]
            continue
        value = sheet.number(number, cells, column, whole=name in _WHOLE)
        if value is not None:
            numbers[name] = int(value) if name in _WHOLE else value
    cost = _cost(sheet, number, cells, numbers, texts.get("currency", "").upper())
    purpose = _purpose(sheet, number, texts.get("purpose", "measure"))
    return Row(number, texts, numbers, _settings(sheet, texts, numbers), cost, purpose)
