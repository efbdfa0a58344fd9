"""What the readers of each tool's lines share."""

import math
from abc import ABC, abstractmethod

from kafkabench.tool_output.tool_run import ToolRun

# The Java tools print in the JVM's locale.
FIGURE = r"(-?\d{1,20}(?:[.,]\d+)?|NaN|Infinity|∞|\?|\ufffd)"
WHOLE = r"(\d{1,18})"


def number(text: str) -> float | None:
    """A printed figure, or None for what cannot be a rate or a time."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) and value >= 0 else None


class Tool(ABC):
    """Follows one tool through a log, and adds each run to `ended` when it is over."""

    def __init__(self, ended: list[ToolRun]) -> None:
        self.ended = ended
        self.run: ToolRun | None = None  # the one that is going on
        self._summaries: set[str] = set()

    def is_echo(self, summary: str) -> bool:
        """Whether a wrapper is repeating an earlier summary. A new run has progress lines."""
        is_known = summary in self._summaries and not (self.run and self.run.windows)
        self._summaries.add(summary)
        if is_known:
            self.run = None
        return is_known

    @abstractmethod
    def read(self, line: str) -> bool:
        """Take a line, and say whether it was this tool's."""

    def end(self) -> None:
        """End the run that is going on, whether or not it printed its summary."""
        if self.run:
            self.ended.append(self.run)
        self.run = None
