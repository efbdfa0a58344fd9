"""Mapping of a table's column headers to kafkabench's column names and units."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kafkabench.importing import units
from kafkabench.store.columns import COLUMNS, SETTING
from kafkabench.study.kafka_settings import known


def column_name(header: str) -> str:
    """Return a header in snake case, as in `records_per_s`. A `set.` name is kept as it is."""
    if header.strip().lower().startswith("set."):
        return "set." + header.strip()[4:]
    spelt = header.lower().replace("/", " per ").replace("$", " usd ")
    return re.sub(r"[\W_]+", "_", spelt).strip("_")


def _by_synonym(synonyms: Mapping[str, str]) -> dict[str, str]:
    return {word: name for name, words in synonyms.items() for word in words.split()}


UNDERSTOOD = {*COLUMNS, "brokers", "broker_usd_per_hour", "usd_per_month", "file", "settings"}
IGNORE = "ignore"  # --column NAME=ignore leaves a column out without a warning
_ALIASES = _by_synonym(
    {
        "records_per_s": "rps records_per_sec records_per_second records_sec records_s "
        "msgs_per_s messages_per_second",
        "client_count": "clients",
        "usd_per_hour": "price_usd",
        "cost_per_hour": "price price_per_hour price_eur price_gbp",
        "reported_usd_per_billion_records": "usd_per_billion_records",
        "set.records": "records_per_client",
    }
)
_SETTINGS = ["record_bytes", "partitions", "replicas", "volume", "instance_type", "jdk", "kafka"]
_ALIASES |= {column_name(name): SETTING + name for name in [*_SETTINGS, *known("producer")]}
_COMMON_HEADERS = _by_synonym(
    {
        "candidate": "config configuration setup set_up scenario variant",
        "set.replicas": "replication_factor replication rf",
        "set.compression.type": "compression codec",
        "set.batch.size": "batch_size_bytes",
        "set.linger.ms": "linger",
        "set.producers": "producers",
        "set.consumers": "consumers",
        "set.threads": "threads",
        "set.instance_type": "instance machine_type vm_type",
        "offered_per_s": "offered offered_rate offered_load target_rate",
    }
)
_RECORD_SIZE = re.compile(r"(record|message|msg|payload)_?(size|bytes)(_(in_)?(b|bytes))?")
_STATISTICS = _by_synonym(
    {
        "mean_ms": "avg average mean",
        "p50_ms": "median p50 50th 50",
        "p95_ms": "p95 95th 95",
        "p99_ms": "p99 99th 99",
        "p999_ms": "p999 999th 999",
    }
)
_OF_LATENCY = {"latency", "lat", "percentile", "pct", "ile"}
_FILLERS = {"in", "producer", "produce", "publish"}
_THROUGHPUT = re.compile(r"(?i)(?:avg|average|mean)?\W*(?:throughput|speed|rate)?[\W_]*(.*?)[])]?")
_A_ROLE = re.compile(r"(?i)(producer|consumer)s?")
_A_TIME = re.compile(r"(?i)\d+ ?[mµun]?s")  # such as 50 ms, which is a value, not the median
_MAX_HEADER_LENGTH = 60


@dataclass(frozen=True)
class Column:
    name: str
    unit: str = ""  # the unit of cells that give none, if it may differ from the name's
    is_guessed: bool = False  # whether a column with exactly this name takes precedence
    lacks_unit: bool = False
    is_mapped: bool = False  # whether --column gave the name


def is_understood(name: str) -> bool:
    return name in UNDERSTOOD or name.startswith(SETTING)


def _latency(name: str) -> Column | None:
    """Return the column for a header such as `Avg latency`, `p99_latency_ms` or `99.9th (us)`."""
    words = set(name.replace("99_9", "999").split("_")) - _FILLERS
    statistics, times = words & _STATISTICS.keys(), {w for w in words if units.scale("_ms", w)}
    if len(statistics) != 1 or len(times) > 1 or words - statistics - times - _OF_LATENCY:
        return None
    (statistic,) = statistics
    if not (words & _OF_LATENCY or times or re.fullmatch(r"p\d+|\d+th", statistic)):
        return None
    return Column(_STATISTICS[statistic], "".join(times), is_guessed=True, lacks_unit=not times)


def _throughput(header: str, first_cell: str) -> Column | None:
    """Return the column for a header such as `MB/sec`. The unit may be in the first cell."""
    match = _THROUGHPUT.fullmatch(header.strip())
    unit = (match[1] or units.figure_and_unit(first_cell.strip())[1]) if match else ""
    if not re.search(r"(?i)rec|msg|message|event|rps|[kmg]i?b", unit):  # and not just "m/s"
        return None
    fitting = (name for name in ("mib_per_s", "records_per_s") if units.scale(name, unit))
    return next((Column(name, unit, is_guessed=True) for name in fitting), None)


def _unit_in(header: str, name: str) -> str:
    """Return this column's unit in a header: all that is in brackets, or else its last words."""
    text = unicodedata.normalize("NFKC", header).strip()[:_MAX_HEADER_LENGTH]
    options = re.findall(r"[(\[]\s*(.*?)\s*[)\]]", text)
    if not options and len(text) > 1 and not re.search(r"(?i)min$", text):  # min is a minimum
        words = re.split(r"[\s_]+", text)
        # In "Tail over 60 s", the unit belongs to the number.
        starts = (n for n in range(len(words)) if not (n and words[n - 1][:1].isdecimal()))
        options = [" ".join(words[n:]) for n in starts]
    return next((option for option in options if units.scale(name, option)), "")


def _column(header: str, first_cell: str, column_names: Mapping[str, str]) -> Column:
    name = column_name(header)
    if column_names.get(name) == IGNORE:
        return Column("")
    if name in column_names:
        name = _ALIASES.get(column_names[name], column_names[name])
        return Column(name, _unit_in(header, name), is_mapped=True)
    name = _ALIASES.get(name, name)
    if is_understood(name) or not 0 < len(name) <= _MAX_HEADER_LENGTH:
        return Column(name)
    if name == "instance" and first_cell.strip().isdecimal():  # a number, and not a type
        return Column(name)
    if name in _COMMON_HEADERS or _RECORD_SIZE.fullmatch(name):
        return Column(_COMMON_HEADERS.get(name, "set.record_bytes"), is_guessed=True)
    if (setting := _ALIASES.get(name.removeprefix("producer_"), "")).startswith(SETTING):
        return Column(setting, is_guessed=True)
    if _A_ROLE.fullmatch(first_cell.strip()):
        return Column("role", is_guessed=True)
    latency = None if _A_TIME.fullmatch(header.strip()) else _latency(name)
    return latency or _throughput(header, first_cell) or Column(name)


def with_unit_of_title(columns: Sequence[Column], titles: Sequence[str]) -> list[Column]:
    """Give latency columns with no unit the one in a title, as in `Latency in microseconds`."""
    named = (word for title in titles for word in re.findall(r"(?i)(?:\bin |[(\[])(\w+)", title))
    unit = [word for word in named if units.scale("_ms", word)][-1:]
    if not (unit and re.search("(?i)latenc", " ".join(titles))):
        return list(columns)
    return [replace(c, unit=unit[0], lacks_unit=False) if c.lacks_unit else c for c in columns]


def columns_of(
    header: Sequence[str], first_row: Sequence[str], column_names: Mapping[str, str]
) -> list[Column]:
    """Return the meaning of each column. `column_names` holds the user's --column options."""
    below = [*first_row, *[""] * len(header)]
    columns = [_column(text, cell, column_names) for text, cell in zip(header, below, strict=False)]
    taken = {column.name for column in columns if not column.is_guessed}
    for index, column in enumerate(columns):
        if column.is_guessed and column.name in taken:
            columns[index] = Column(column_name(header[index]))
        taken.add(column.name)
    return columns
