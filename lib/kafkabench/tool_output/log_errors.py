"""Finds the errors and warnings in a perf tool's log."""

import re

from kafkabench.tool_output.tool_run import ToolRun

_ERROR = re.compile(
    r"\b(?:ERROR|FATAL)\b|Exception in thread|\w\.[A-Z]\w*(?:Exception|Error)\b|^Error:"
)
_WARNING = re.compile(r"\bWARN\b")
# The stack trace of a warning. Kafka's exceptions do not match, because the tools print one for
# each failed send.
_TRACE = re.compile(r"(?:Caused by: )?javax?\.[\w.]+(?:Exception|Error)\b|\s+(?:at |\.\.\.)")
# A logging library's messages about its own configuration do not affect the run.
_LOGGING_SETUP = re.compile(
    r"log4j:(?:WARN|ERROR)|SLF4J\b|Status(?:Logger|ConsoleListener)"
    r"|\bmain (?:ERROR|WARN) (?!.*org\.apache\.kafka)"
    r".*(?i:configuration|appender|log4j|filemanager|plugin|logger|package scanning)"
)
# As a wrapper prints them: "timeout_exception_count": "18500", errorCount=3, or Errors: 12.
_ERROR_COUNT = re.compile(
    r"""(?ix)(?<![\w.-])(?!(?:max|allowed|tolerated|ignore)_)
    ((?:[a-z]+_)*(?:error|exception|timeout|fail(?:ed|ure))s?[_ ]?(?:count|total)
    |(?:[a-z]+_)*(?:errors|exceptions|timeouts|failures)|failed[_ ](?:records|messages|sends))
    \\?["']?\s*[:=]\s*\\?["']?([1-9]\d*(?:,\d{3})*)\b"""
)


def counted_errors(line: str) -> str | None:
    """Return a failure reason if this line reports a nonzero error count."""
    found = _ERROR_COUNT.search(line) if ":" in line or "=" in line else None
    return found and f"it reported {found[1]}: {found[2]}"


class LogErrors:
    """The first error and the first warning since they were last cleared."""

    def __init__(self) -> None:
        self.error: str | None = None
        self.warning: str | None = None
        self.may_be_traced = False

    def read(self, line: str) -> None:
        if self.may_be_traced and _TRACE.match(line):
            return
        is_warning, is_error = _WARNING.search(line), _ERROR.search(line)
        harmless = (is_warning or is_error) and _LOGGING_SETUP.search(line)
        self.may_be_traced = bool(is_warning or harmless)
        if harmless:
            return
        if is_warning:
            self.warning = self.warning or f"it warned: {line.partition('WARN')[2].strip()[:200]}"
        elif is_error:
            self.error = self.error or f"it reported {line.strip()[:200]}"

    def attach_to(self, run: ToolRun) -> None:
        run.error, run.warning = run.error or self.error, run.warning or self.warning

    def clear(self) -> None:
        self.error = self.warning = None
