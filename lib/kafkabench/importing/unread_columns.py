"""Classification of the columns that are not imported: errors, remarks, results or settings."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from kafkabench.importing.column_headers import is_understood
from kafkabench.importing.sheets import Sheet
from kafkabench.study.numbers import is_empty


class Meaning(Enum):
    ERRORS = auto()
    SUCCESS_PCT = auto()
    REMARK = auto()  # a repeat's number, its time or place, or a note
    LATENCY = auto()
    MEASUREMENT = auto()
    UNKNOWN = auto()  # may be a setting


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{pattern})(?:_|$)")


_STANDARD_ERROR = _words("(?:std?|standard|margin_of)_?err(?:or)?|error_(?:bars?|margin)")
_OF_NAMES = {
    Meaning.ERRORS: _words(
        "err(?:or)?s?|exceptions?|fail(?:ed|ures?|s)|timeouts|timeout_count|timed_out|lost|dropped"
    ),
    Meaning.SUCCESS_PCT: re.compile(r"^success(?:_(?:rate|ratio|pct|percent))?$"),
    Meaning.REMARK: re.compile(
        r"^(?:(?:run|rep|repeat|repetition|iter|iteration|attempt|round|trial|try|sample|test|row)"
        r"_(?:id|no|nr|num|number|index)|run|rep|repeat|repetition|iter|iteration|attempt|round"
        r"|id|no|nr|index|unnamed_\d+|seed|(?:(?:start|end|run)_?)?(?:date|time|datetime|timestamp)"
        r"|when|day|notes?|comments?|remarks?|host|hostname|zone|author|operator|stat|statistic)$"
    ),
    Meaning.LATENCY: _words(
        r"lat|latency|percentile|p\d+|\d+th|\d+_line|avg|average|mean|median|std|stdev|stddev|sd"
        r"|^m(?:in|ax)(?:_[mu]?s)?$"
    ),
    Meaning.MEASUREMENT: _words(
        "throughput|per_s|per_sec|per_second|sec|tps|mbps|cpu_(?:pct|usage|load)|^cpu$|usage"
        "|utili[sz]ation|used|peak|elapsed|duration|samples|sent|received|consumed|total|lag|gc"
        "|retries|published"
    ),
}


# These words take precedence over those above, as in total_partitions or failed_brokers.
_OF_SETTINGS = _words(
    "brokers?|partitions|replicas|threads|clients|producers|consumers|limit|offered|target|share"
    "|version|release|kafka|jdk|(?:message|msg|record|payload)_size|total_(?:memory|ram|heap)"
)
_OF_RESULTS = _words("cpu|usage|utili[sz]ation|used|peak|lag|latency|throughput|err(?:or)?s?")
_INSTANCE_TYPE = re.compile(r"[a-z]\w*\d[\w-]*\.(nano|micro|small|medium|metal|\d*x?large)")
_A_FIGURE = re.compile(r"\W*\d")


def _meaning(name: str, cells: list[str]) -> Meaning:
    if _STANDARD_ERROR.search(name):
        return Meaning.MEASUREMENT
    is_a_setting = _OF_SETTINGS.search(name) and not _OF_RESULTS.search(name)
    if is_a_setting or any(map(_INSTANCE_TYPE.fullmatch, cells)):
        return Meaning.UNKNOWN
    for meaning, words in _OF_NAMES.items():
        if words.search(name):
            needs_figures = meaning in (Meaning.LATENCY, Meaning.MEASUREMENT)
            is_text = not any(map(_A_FIGURE.match, cells))  # such as G1 and ZGC under gc
            return Meaning.UNKNOWN if needs_figures and is_text else meaning
    # A value such as 63.27 is a measurement, but 0.5 and 3.9 may be a setting or a version.
    measured = any(re.fullmatch(r"\d+[.,]\d{2,}|\d\d+[.,]\d|[\d.,]+ ?%", cell) for cell in cells)
    return Meaning.MEASUREMENT if measured else Meaning.UNKNOWN


def unread_columns(sheet: Sheet) -> Iterator[tuple[int, Meaning]]:
    """Yield the index and the likely meaning of each named column that is not imported."""
    for index, name in enumerate(sheet.names):
        if name and not is_understood(name):
            yield index, _meaning(name, [cells[index] for _, cells in sheet.rows])


def shows_errors(meaning: Meaning, cell: str) -> bool:
    """Return whether a cell, in a column with this meaning, shows that requests failed."""
    if is_empty(cell):
        return False
    if meaning is Meaning.SUCCESS_PCT:
        return not re.fullmatch(r"(?i)100([.,]0+)? ?%?|1([.,]0+)?|true|yes|ok", cell)
    none = re.match(r"(?i)(0+([.,]0+)?(?![\d.,])|none|no|false|ok)\b", cell)
    return meaning is Meaning.ERRORS and not none
