"""Numbers and lists as a reader wants them."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

_SMALL = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def figure(value: Any) -> str:
    """A value for a table: three significant digits, or all the whole ones. Unknown is empty."""
    if pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if not value or not math.isfinite(value):
        return f"{value:g}"
    text = f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.replace("-", "−")


def exact(value: Any) -> str:
    """A price, which is not rounded for show."""
    return "" if pd.isna(value) else f"{value:,.6g}"


def signed(pct: Any, digits: int = 1) -> str:
    """A percentage with its sign. Unknown is empty."""
    if pd.isna(pct):
        return ""
    if pct >= 10_000 or pct <= -10_000:
        return "over +10,000%" if pct > 0 else "under −10,000%"
    return f"{pct:+,.{digits}f}%".replace("-", "−")


def rough(pct: float) -> str:
    """A percentage's size, for a sentence."""
    return f"{abs(pct):,.0f}%" if abs(pct) >= 9.5 else f"{abs(pct):.1f}%"


def span(low: Any, high: Any) -> str:
    return "" if pd.isna(low) else f"{signed(low)} to {signed(high)}"


def number(n: int) -> str:
    return _SMALL[n] if n < len(_SMALL) else f"{n:,}"


def count(n: int, noun: str) -> str:
    return f"{number(n)} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """Each item once, as in "a, b and c". Past `most`, the rest are counted."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def phrases(*parts: str) -> str:
    """Those parts that are not empty, with commas between them."""
    return ", ".join(filter(None, parts))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(name: str) -> str:
    return f'"{name}"'


def amount(value: float) -> str:
    """A figure for a sentence, in which many digits would hide its size."""
    for word, scale in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if value >= scale:
            return f"{figure(value / scale)} {word}"
    return figure(value)


def dollars(usd: float) -> str:
    return "" if pd.isna(usd) else f"${usd:,.0f}"
