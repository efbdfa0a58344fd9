"""Configures Kafka's logging, and extracts the errors from a log."""

import re

from kafkabench.study.candidates import Version

_PATTERN = "[%d] %p %m (%c)%n"


def log_config(kafka: Version, *, server: bool) -> tuple[str, str]:
    """Return the JVM option and the text of log.properties.

    Servers write a size-limited server.log, and tools write warnings to stderr.
    """
    level = "INFO" if server else "WARN"
    if kafka >= (4,):
        option = "-Dlog4j2.configurationFile=log.properties"
        target = ["type=Console", "target=SYSTEM_ERR"]
        if server:
            target = ["type=RollingFile", "fileName=server.log", "filePattern=server.log.%i"]
            target += ["size.type=SizeBasedTriggeringPolicy", "size.size=16MB"]
            target += ["strategy.type=DefaultRolloverStrategy", "strategy.max=1"]
        target += ["name=out", "layout.type=PatternLayout", f"layout.pattern={_PATTERN}"]
        lines = [f"rootLogger.level={level}", "rootLogger.appenderRef.out.ref=out"]
        lines += [f"appender.out.{line}" for line in target]
    else:
        option = "-Dlog4j.configuration=file:log.properties"
        target = ["=org.apache.log4j.ConsoleAppender", ".Target=System.err"]
        if server:
            target = [
                "=org.apache.log4j.RollingFileAppender",
                ".File=server.log",
                ".MaxFileSize=16MB",
            ]
        target += [
            ".layout=org.apache.log4j.PatternLayout",
            f".layout.ConversionPattern={_PATTERN}",
        ]
        lines = [
            f"log4j.rootLogger={level}, out",
            *(f"log4j.appender.out{line}" for line in target),
        ]
    return option, "\n".join(lines) + "\n"


def error_lines(log: str, most: int = 6) -> str:
    """Return the first errors of a log without their stack frames, or else its last lines."""
    lines = [
        line.rstrip()[:300] for line in log.splitlines() if line.strip() and not line[0].isspace()
    ]
    errors = [
        line
        for line in lines
        if re.search(r"ERROR|FATAL|Exception|Error\b|Unrecognized|Invalid", line)
    ]
    errors = [line for line in errors if not re.search(r"\] (INFO|WARN) ", line)]
    return "\n".join(f"  {line}" for line in list(dict.fromkeys(errors))[:most] or lines[-2:])
