"""Numbers and lists formatted for readers. An unknown value becomes an empty string."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import humanize
import pandas as pd


def figure(value: Any) -> str:
    """Format a number with three significant digits, or with all of its whole digits."""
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
    """Format a price or another input without rounding it for display."""
    return "" if pd.isna(value) else f"{value:,.10g}"


def signed(pct: Any, digits: int = 1) -> str:
    """Format a percentage with its sign."""
    if pd.isna(pct):
        return ""
    if abs(pct) >= 10_000:
        return "over +10,000%" if pct > 0 else "under −10,000%"
    return f"{pct:+,.{digits}f}%".replace("-", "−")


def rough(pct: Any) -> str:
    """Format the size of a percentage for a sentence, without its sign."""
    return "" if pd.isna(pct) else f"{abs(pct):,.{int(abs(pct) < 9.5)}f}%"


def number(n: int) -> str:
    """Spell out a number below ten."""
    return "no" if not n else humanize.apnumber(n) if n < 10 else humanize.intcomma(n)


def count(n: int, noun: str) -> str:
    return f"{number(n)} {noun}{'' if n == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """List each item once, as in "a, b and c". Items past `most` are counted."""
    names = list(dict.fromkeys(map(str, items)))
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return humanize.natural_list(names) if names else ""


def shortened(text: str, most: int) -> str:
    """Cut a list from the middle of a line, as in "producers of a, b, ...: acks=1"."""
    head, colon, tail = text.partition(": ")
    return (
        text if len(text) <= most else textwrap.shorten(head, 80, placeholder=" ...") + colon + tail
    )


def phrases(*parts: str) -> str:
    """Join the parts that are not empty with commas."""
    return ", ".join(filter(None, parts))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def quoted(name: str) -> str:
    return f'"{name}"'


def amount(value: Any) -> str:
    """Format a number for a sentence, as in "1.23 billion"."""
    return humanize.intword(value, "%.3g") if pd.notna(value) and value >= 1e6 else figure(value)


def dollars(usd: Any) -> str:
    return "" if pd.isna(usd) else f"${usd:z,.0f}".replace("$-", "-$")


def duration(seconds: float) -> str:
    return humanize.precisedelta(seconds, suppress=["months", "years"])
