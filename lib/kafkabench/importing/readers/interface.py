"""The interface that each reader of tool output implements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from kafkabench.importing.source_files import Source
from kafkabench.tool_output.tool_run import ToolRun


@dataclass(frozen=True)
class Reading:
    """The output of the tools that ran at the same time in one trial."""

    runs: list[ToolRun]
    workload: str | None = None
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reader:
    tools: str  # the names of the supported tools, for the error about an unrecognised file
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Reading]]
