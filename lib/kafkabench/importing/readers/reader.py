"""What a reader of one tool's output must do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from kafkabench.importing.sources import Source
from kafkabench.tool_output.tool_run import ToolRun


@dataclass(frozen=True)
class Reading:
    """One trial: the tools that ran at the same time."""

    runs: list[ToolRun]
    workload: str | None = None
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    tools: str  # whose output it reads, for the message about a file that none knows
    knows: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Reading]]
