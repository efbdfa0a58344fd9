"""Logs of Kafka's perf tools and of rdkafka_performance, which may hold anything else too."""

from collections.abc import Iterator

from kafkabench.importing.readers.reader import Reader, Reading
from kafkabench.importing.sources import Source
from kafkabench.tool_output.kafka_tools import read_runs


def _read(source: Source) -> Iterator[Reading]:
    return (Reading([run]) for run in read_runs(source.lines()))


# Results may stand anywhere in a log, so only reading it all can tell.
READER = Reader("Kafka's perf tools, rdkafka_performance", lambda source: True, _read)
