"""Parsing of counts, sizes, durations and Kafka setting values, as users write them."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainSerializer

MIB = 2**20
GIB = 2**30

_NUMBER = r"(\d{1,30}(?:\.\d{1,30})?(?:e[+-]?\d{1,2})?)"
_GROUPED = re.compile(r"[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*")
_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "bn": 10**9}
# A bare letter is binary, as in Java's -Xmx; "KB" is decimal and "KiB" binary.
_SIZE_UNITS = {"": 1, "b": 1} | {
    letter + suffix: base ** (power + 1)
    for power, letter in enumerate("kmgt")
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_TIME_UNITS = {"ms": 0.001} | {
    word + plural: seconds
    for seconds, words in (
        (1, "s sec second"),
        (60, "m min minute"),
        (3600, "h hr hour"),
        (86400, "d day"),
        (7 * 86400, "w week"),
    )
    for word in words.split()
    for plural in (("", "s") if len(word) > 1 else ("",))
}


def _whole(value: object, units: dict[str, int], example: str) -> int:
    text = str(value).strip().lower().replace("_", "")
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f'"{value}" can be read two ways: write it without the point')
    match = re.fullmatch(rf"{_NUMBER}\s*([a-z]*)", text)
    if match and match[2] in units:
        number = Decimal(match[1]) * units[match[2]]
        if number == int(number) or match[2]:
            return int(number)
    raise ValueError(f'"{value}" is not {example}')


def parse_count(value: object) -> int:
    return _whole(value, _COUNT_UNITS, "a whole number such as 3, 50_000, 1e6 or 50M")


def parse_bytes(value: object) -> int:
    return _whole(value, _SIZE_UNITS, "a size such as 100, 8KB or 512GiB")


def parse_seconds(value: object) -> float:
    text = str(value).lower().replace(" ", "")
    part = rf"{_NUMBER}([a-z]+)"
    parts = re.findall(part, text)
    if not re.fullmatch(f"(?:{part}){{1,4}}", text) or any(
        unit not in _TIME_UNITS for _, unit in parts
    ):
        raise ValueError(f'"{value}" is not a time with its unit, such as 90s, 5m or 1h30m')
    return sum(float(number) * _TIME_UNITS[unit] for number, unit in parts)


def seconds_text(seconds: float) -> str:
    return f"{seconds:.12g}s"


def setting_text(value: object) -> str:
    """Return a setting's value as text for Kafka, expanding numbers such as 1e6 and 64KiB."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ",".join(map(setting_text, value))
    if value is None or isinstance(value, dict):
        raise ValueError("needs a single value; write '' for an empty one")
    text = str(value)
    if re.fullmatch(r"\d+(_\d+)+|\d+(\.\d+)?(e\+?\d\d?| ?[kmgt]i?b)", text.lower()):
        return str(parse_bytes(text))
    return text


def same_value(typed: str, resolved: str) -> bool:
    """Return whether a typed value (50M, 5m, LZ4) equals a resolved one (50000000, 300s, lz4)."""
    if typed.lower() == resolved.lower():
        return True
    for parse in (parse_count, parse_bytes, parse_seconds):
        try:
            if parse(typed) == parse(resolved) and not re.fullmatch(r"\d+\.\d+", typed):
                return True
        except ValueError:
            continue
    return False


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _without_percent_sign(value: Any) -> Any:
    return value.removesuffix("%").strip() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
OneOrMany = BeforeValidator(_listed)
Count = Annotated[int, BeforeValidator(parse_count), Field(ge=0)]
Positive = Annotated[int, BeforeValidator(parse_count), Field(ge=1)]
Bytes = Annotated[int, BeforeValidator(parse_bytes), Field(ge=1)]
Seconds = Annotated[
    float, BeforeValidator(parse_seconds), PlainSerializer(seconds_text), Field(gt=0)
]
Percent = Annotated[float, BeforeValidator(_without_percent_sign), Field(ge=0, lt=100)]
Setting = Annotated[str, BeforeValidator(setting_text)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
