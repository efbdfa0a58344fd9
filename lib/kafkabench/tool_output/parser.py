"""The base class and number formats that the parsers of all tools share."""

import math
from abc import ABC, abstractmethod

from kafkabench.tool_output.tool_run import ToolRun

# The Java tools print in the JVM's locale.
FIGURE = r"(-?\d{1,20}(?:[.,]\d+)?|NaN|Infinity|∞|\?|\ufffd)"
WHOLE = r"(\d{1,18})"


def number(text: str) -> float | None:
    """Return a printed number, or None if it cannot be a rate or a time."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None


class ToolParser(ABC):
    """Parses one tool's lines in a log, and appends each finished run to `ended`."""

    def __init__(self, ended: list[ToolRun]) -> None:
        self.ended = ended
        self.run: ToolRun | None = None  # the run in progress
        self._summaries: set[str] = set()

    def is_echo(self, summary: str) -> bool:
        """Return whether a wrapper is repeating an earlier summary, with no new progress lines."""
        is_known = summary in self._summaries and not (self.run and self.run.windows)
        self._summaries.add(summary)
        if is_known:
            self.run = None
        return is_known

    @abstractmethod
    def read(self, line: str) -> bool:
        """Read a line, and return whether this tool printed it."""

    def end(self) -> None:
        """End the run in progress, whether or not it printed its summary."""
        if self.run:
            self.ended.append(self.run)
        self.run = None
