"""Tables of results: one row for each trial, or Arm's layout with one column for each candidate."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from kafkabench.errors import InputError
from kafkabench.formats.numbers import is_empty, read_number
from kafkabench.formats.sheets import Grid, Sheet, column_name
from kafkabench.store.records import Cost, Role, Trial
from kafkabench.store.tables import COLUMNS, REAL_COLUMNS, ROLE_COLUMNS, SETTING, TRIAL_COLUMNS, WHOLE_COLUMNS
from kafkabench.study.kafka_settings import known
from kafkabench.study.prices import HOURS_PER_MONTH
from kafkabench.study.values import MIB

_SYNONYMS = {
    "records_per_s": "rps records_per_sec records_per_second records_sec records_s msgs_per_s messages_per_second",
    "client_count": "clients",
    "usd_per_hour": "price_usd",
    "cost_per_hour": "price price_per_hour price_eur price_gbp",
    "reported_usd_per_billion_records": "usd_per_billion_records",
    "set.records": "records_per_client",
}
_ALIASES = {alias: name for name, aliases in _SYNONYMS.items() for alias in aliases.split()}
_SETTINGS = ["record_bytes", "partitions", "replicas", "volume", "instance_type", "jdk", "kafka"]
_ALIASES |= {column_name(name): SETTING + name for name in [*_SETTINGS, *known("producer")]}
UNDERSTOOD = {*COLUMNS, "brokers", "broker_usd_per_hour", "usd_per_month", "file", "settings"}
_RATES = {"records_per_s", "reported_usd_per_billion_records"}
_AMOUNT = re.compile(r"records?|messages?|msgs?")


@dataclass(frozen=True)
class Imported:
    """A trial, and the labels of what it belongs to where the source gives them."""

    trial: Trial
    candidate: str | None = None
    cluster: str | None = None
    replicate: str | None = None
    brokers: int | None = None


def understood_name(header: str, theirs: Mapping[str, str]) -> str:
    name = column_name(header)
    name = theirs.get(name, name)
    return _ALIASES.get(name, name)


def _is_count(text: str) -> bool:
    try:
        return read_number(text, ".", whole=True) > 0
    except ValueError:
        return False


def _is_wide(names: list[str], below: Grid) -> bool:
    filled = [index for index, name in enumerate(names) if name]
    if len(filled) < 3 or not _AMOUNT.search(names[filled[0]]) or names[filled[0]] in _RATES:
        return False
    others = [names[index] for index in filled[1:]]
    if any(
        name in UNDERSTOOD or name.startswith(SETTING) or re.search("latency|sec|throughput", name) for name in others
    ):
        return False
    return any(len(row) > filled[0] and _is_count(row[filled[0]]) for row in below)


def header_fit(names: list[str], below: Grid) -> int:
    if {*_RATES, "candidate", "file"} & set(names) and (len(names) > 1 or "records_per_s" in names):
        return 1 + len(UNDERSTOOD & set(names))
    return int(_is_wide(names, below))


def is_manifest(sheet: Sheet) -> bool:
    return bool(sheet.rows) and "file" in sheet.names and not _RATES & set(sheet.names)


def ignored_columns(sheet: Sheet) -> list[str]:
    if not {*_RATES, "file"} & set(sheet.names):
        return []
    pairs = zip(sheet.header, sheet.names, strict=True)
    return [
        header.strip() for header, name in pairs if name and name not in UNDERSTOOD and not name.startswith(SETTING)
    ]


def read_row(sheet: Sheet, number: int, cells: list[str]) -> dict[str, Any]:
    """The filled cells by column name, with numbers read, and with `cost` and `settings` put together."""
    row: dict[str, Any] = {}
    for column, name in enumerate(sheet.names):
        if name in (*REAL_COLUMNS, *WHOLE_COLUMNS, "brokers", "broker_usd_per_hour", "usd_per_month"):
            whole = name in (*WHOLE_COLUMNS, "brokers")
            if (value := sheet.number(number, cells, column, whole=whole)) is not None:
                row[name] = int(value) if whole else value
                if name.endswith(("_hour", "_month")) and (sign := sheet.currency(number, cells, column)):
                    row["sign"] = sign
        elif name and cells[column]:
            row[name] = cells[column]
    pairs = re.findall(r"([^\s,;=]+)\s*=\s*([^\s,;]+)", row.get("settings", ""))
    row["settings"] = dict(pairs) | {k.removeprefix(SETTING): v for k, v in row.items() if k.startswith(SETTING)}
    if "point" not in sheet.names:  # rows that differ in these are not repeats either
        loads = {"clients": row.get("client_count"), "rate": row.get("offered_per_s")}
        row["settings"] |= {name: f"{value:.12g}" for name, value in loads.items() if value}
    broker = row.get("broker_cost_per_hour") or row.get("broker_usd_per_hour")
    hourly = row.get("usd_per_hour") or row.get("cost_per_hour") or row.get("usd_per_month", 0) / HOURS_PER_MONTH
    if not hourly and broker and "brokers" in row:
        hourly = round(broker * row["brokers"], 10)
    currency = row.get("sign") or row.get("currency", "USD").upper()
    row["cost"] = Cost(cost_per_hour=hourly or None, broker_cost_per_hour=broker, currency=currency) if hourly else None
    return row


def _trial(row: dict[str, Any], place: str) -> Trial:
    role = row.get("role", "consumer" if "consum" in row.get("workload", "").lower() else "producer").lower()
    row = row | {"role": role.removesuffix("s"), "status": row.get("status", "ok").lower()}
    if "mib_per_s" not in row and "records_per_s" in row and row["settings"].get("record_bytes", "").isdecimal():
        row["mib_per_s"] = (
            None if "rate_basis" in row else row["records_per_s"] * int(row["settings"]["record_bytes"]) / MIB
        )
    if row["status"] != "failed" and not any(name in row for name in (*_RATES, "p50_ms", "p99_ms")):
        raise InputError(f"{place}: there is no records_per_s. Give one, remove the row, or set its status to failed.")
    if row["status"] != "failed" and row.get("records_per_s") == 0:
        row |= {"status": "failed", "reason": "it counted no records", "records_per_s": None}
    fields: dict[str, Any] = {
        "workload": "consume" if role.startswith("c") else "produce",
        "point": "",
        "sequence": 0,
    }
    fields |= {name: row[name] for name in TRIAL_COLUMNS if name in row and name != "verified"}
    fields |= {"purpose": row.get("purpose", "measure").lower(), "label": row.get("trial")}
    if not re.search(r"T.*[+Z]", row.get("started_at", "")):  # a spreadsheet has rewritten it, and dropped its zone
        fields.pop("started_at", None)
    try:
        roles = [Role(**{name: row[name] for name in ROLE_COLUMNS if name in row})]
        return Trial.model_validate(fields | {"roles": roles, "settings": row["settings"], "cost": row["cost"]})
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f'{place}, column "{first["loc"][0]}": {first["msg"]}, not "{first["input"]}".') from None


def _wide_rows(sheet: Sheet) -> Iterator[tuple[int, dict[str, Any]]]:
    if re.search(r"[$%€]|latency|percent|dollar|cost", sheet.title + " ".join(sheet.header), re.IGNORECASE):
        raise InputError(f"{sheet.source}: a table with one column for each candidate must hold records per second.")
    first, *others = [index for index, name in enumerate(sheet.names) if name]
    workload = "consume" if "consum" in sheet.title.lower() else "produce"
    scale = 10**6 if "million" in sheet.names[first] else 1
    for number, cells in sheet.rows:
        records = sheet.number(number, cells, first, whole=True)
        if records is None:
            raise sheet.problem(number, first, "the number of records is missing")
        for column in (column for column in others if not is_empty(cells[column])):
            row = {"candidate": sheet.header[column].strip(), "workload": workload, "cost": None}
            settings = {"records": str(int(records) * scale)}
            yield number, row | {"records_per_s": sheet.number(number, cells, column), "settings": settings}


def read_results(sheet: Sheet) -> list[Imported]:
    if _RATES & set(sheet.names):
        rows = [(number, read_row(sheet, number, cells)) for number, cells in sheet.rows]
    elif not {"candidate", "file"} & set(sheet.names):
        rows = list(_wide_rows(sheet))
    else:
        columns = ", ".join(header.strip() for header in sheet.header)
        raise InputError(f"{sheet.source} has no records_per_s among {columns}. Use --column THEIRS=records_per_s.")
    if not rows:
        raise InputError(f"{sheet.source} has no results under its header.")
    for number, row in rows:
        if "candidate" in sheet.names and "candidate" not in row:
            raise sheet.problem(number, sheet.names.index("candidate"), "the candidate is missing")
    return [
        Imported(
            _trial(row, f"{sheet.source}, row {number}"),
            *map(row.get, ("candidate", "cluster", "replicate", "brokers")),
        )
        for number, row in rows
    ]
