"""The reader for logs of Kafka's perf tools and rdkafka_performance, mixed with any other lines."""

from collections.abc import Iterator

from kafkabench.importing.readers.interface import Reader, Reading
from kafkabench.importing.source_files import Source
from kafkabench.tool_output.kafka_tools import read_runs


def _read(source: Source) -> Iterator[Reading]:
    return (Reading([run]) for run in read_runs(source.lines()))


# Results may be anywhere in a log, so this reader accepts every file.
READER = Reader("Kafka's perf tools, rdkafka_performance", lambda source: True, _read)
