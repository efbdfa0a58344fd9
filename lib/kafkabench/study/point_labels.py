"""The label of a point, such as "acks=1, linger.ms=5", and the settings that it names."""

import re
from collections.abc import Iterable

LENGTHS = ["records", "duration"]  # the settings that say how long a trial is


def swept(point: str) -> dict[str, str]:
    """Return the settings in a point's label.

    An imported point may have any name, such as `small`, which then has an empty value.
    """
    parts = (part.partition("=") for part in re.split(r", (?=[\w.-]+=)", point) if part)
    return {name: value for name, _, value in parts}


def point_label(settings: dict[str, str], without: Iterable[str] = ()) -> str:
    """Return the label of these settings, leaving out those in `without`."""
    kept = (name for name in settings if name not in without)
    return ", ".join(f"{name}={settings[name]}" if settings[name] else name for name in kept)
