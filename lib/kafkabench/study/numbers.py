"""Parsing of spreadsheet numbers, with either decimal mark, thousands marks and currency signs."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from babel import Locale
from babel.numbers import NumberFormatError, get_decimal_symbol, get_group_symbol, parse_decimal

from kafkabench.study.values import parse_count

SIGNS = {"US$": "USD", "$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY"}
SIGNS |= {code: code for code in ("USD", "EUR", "GBP")}
_SIGN = re.compile("|".join(map(re.escape, SIGNS)), re.IGNORECASE)
_EMPTY = {"", "-", "–", "—", "n/a", "na", "#n/a", "nan", "null", "none"}
_OTHER_GROUPING = re.compile(r"(?<=\d)[ '’_\u00a0\u202f](?=\d{3}(?!\d))")


def _number_pattern(locale: Locale) -> re.Pattern[str]:
    """Return the pattern of a number that is not negative and has its digits grouped plausibly."""
    # Babel's lenient mode reads 0,5 as 5 in English. Its strict mode refuses 1,23,456 (Indian).
    mark, group = re.escape(get_decimal_symbol(locale)), re.escape(get_group_symbol(locale))
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return re.compile(rf"(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?")


_LOCALES = {".": Locale("en"), ",": Locale("de")}  # by decimal mark
_PATTERNS = {mark: _number_pattern(locale) for mark, locale in _LOCALES.items()}


def is_empty(text: str) -> bool:
    return text.strip().lower() in _EMPTY


def currency_of(text: str) -> str | None:
    return SIGNS[match[0].upper()] if (match := _SIGN.search(text)) else None


def values_by_mark(text: str) -> dict[str, float]:
    """Return the value for each possible decimal mark: two for `1.234`, but one for `0,5`."""
    if text.isascii() and text.isdecimal() and len(text) < 300:  # most cells; Babel is slower
        return dict.fromkeys(_LOCALES, float(text))
    bare = _OTHER_GROUPING.sub("", _SIGN.sub("", text).strip().removeprefix("+"))
    found = {}
    for mark, locale in _LOCALES.items():
        if _PATTERNS[mark].fullmatch(bare):
            with suppress(NumberFormatError):  # an exponent of 19 digits or more
                found[mark] = float(parse_decimal(bare, locale))
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that some of these numbers require and none contradicts."""
    proven = {next(iter(found)) for found in map(values_by_mark, texts) if len(found) == 1}
    return proven.pop() if len(proven) == 1 else None


def read_number(text: str, mark: str | None, *, whole: bool = False) -> float:
    found = values_by_mark(text)
    if not found:
        try:  # 50M, 50 million
            return parse_count(re.sub(r"(?i)\s*(m)illions?$", r"\1", text.strip()))
        except ValueError:
            raise ValueError(f'"{text}" is not a number of 0 or more') from None
    values = {value for value in found.values() if not whole or value % 1 == 0}
    if not values:
        raise ValueError(f'"{text}" is not a whole number')
    if len(values) == 1:
        return values.pop()
    if mark is None:
        low, high = sorted(values)
        raise ValueError(
            f'"{text}" could be {low:g} or {high:g}. Say which mark is decimal: --decimal . '
            "or --decimal ,"
        )
    return found[mark]
