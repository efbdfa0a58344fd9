"""The record of one execution of a perf tool, as parsed from its output."""

from dataclasses import dataclass, field

from kafkabench.store.records import Client, RoleName, Status, Window

MOST_WINDOWS = 20_000


@dataclass(frozen=True)
class Command:
    """The options on a tool's command line."""

    role: RoleName
    records: int | None
    offered_per_s: int | None
    settings: dict[str, str]


@dataclass
class ToolRun:
    """One run of a tool. `totals` is None if it never printed its summary."""

    role: RoleName
    totals: Client | None = None
    windows: list[Window] = field(default_factory=list)
    error: str | None = None
    warning: str | None = None
    latency_kind: str = "send to ack"
    tool: str | None = None
    command: Command | None = None  # if it was pasted with the output
    settings: dict[str, str] = field(default_factory=dict)  # those that the output shows
    record_bytes: tuple[float, float] | None = None  # the range that the rounded output allows
    warms_up: bool = False
    steady: Client | None = None  # the totals without its warm-up
    join_s: float = 0
    metrics: dict[str, float] = field(default_factory=dict)  # from --print-metrics
    _lines_a_window: int = 1
    _lines: int = 0

    def add_window(
        self,
        records: int,
        length_s: float,
        mean_ms: float | None = None,
        max_ms: float | None = None,
    ) -> None:
        start = self.windows[-1].start_s + self.windows[-1].length_s if self.windows else 0
        window = Window(
            self.role, "", round(start, 3), round(length_s, 3), records, mean_ms, max_ms
        )
        if self._lines % self._lines_a_window:
            window = _joined(self.windows.pop(), window)
        self.windows.append(window)
        self._lines += 1
        # For a very long log, halve the resolution to limit memory use.
        if self._lines == MOST_WINDOWS * self._lines_a_window:
            self.windows = list(map(_joined, self.windows[::2], self.windows[1::2]))
            self._lines_a_window *= 2

    def verdict(self) -> tuple[Status, str]:
        """Return the status and reason that the output implies. Only end offsets can verify it."""
        if self.error:
            return "failed", self.error
        if self.totals is None:
            return "failed", "it printed no summary"
        if self.totals.records == 0:
            return "failed", "it counted no records"
        if self.totals.records and not self.totals.records_per_s:
            return "failed", "it gave no usable rate"
        return ("suspect", self.warning) if self.warning else ("ok", "")


def _joined(first: Window, second: Window) -> Window:
    records = first.records + second.records
    mean = most = None
    if records and first.mean_ms is not None and second.mean_ms is not None:
        mean = (first.mean_ms * first.records + second.mean_ms * second.records) / records
    if first.max_ms is not None and second.max_ms is not None:
        most = max(first.max_ms, second.max_ms)
    return first._replace(
        length_s=first.length_s + second.length_s, records=records, mean_ms=mean, max_ms=most
    )
