"""Readers of other tools' output. To add a format, write a module and list it in `READERS`."""

from collections.abc import Iterator

from kafkabench.errors import InputError
from kafkabench.importing.readers import omb_console, omb_json, perf_logs
from kafkabench.importing.readers.interface import Reading
from kafkabench.importing.source_files import Source

READERS = [omb_json.READER, omb_console.READER, perf_logs.READER]  # the first match reads the file


class NoResults(InputError):
    """No reader found any results in a file."""


def read_output(source: Source) -> Iterator[Reading]:
    """Yield each trial in a file of tool output. Raise NoResults if there is none."""
    reader = next(reader for reader in READERS if reader.recognises(source))
    found = False
    for reading in reader.read(source):
        found = True
        yield reading
    if not found:
        tools = " or ".join(dict.fromkeys(reader.tools for reader in reversed(READERS)))
        raise NoResults(
            f"{source.path} holds no results: no output of {tools}, and no table with a "
            "records_per_s column (name yours with --column THEIRS=records_per_s)."
        )
