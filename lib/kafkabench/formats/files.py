"""Any file that someone brings, recognised by its content."""

import csv
import hashlib
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from kafkabench.errors import InputError
from kafkabench.formats.kafka_tools import read_runs
from kafkabench.formats.omb import OmbResult
from kafkabench.formats.result_tables import header_fit, understood_name
from kafkabench.formats.sheets import MAX_TABLE_BYTES, Sheet, SheetReader
from kafkabench.formats.tool_run import ToolRun
from kafkabench.study.document import decoded, read_text

MAX_LOG_BYTES = 2 * 2**30
STDERR_OF = {".stdout": ".stderr", ".out": ".err"}


@dataclass(frozen=True)
class Source:
    path: Path
    columns: Mapping[str, str]  # their name for a column, and ours
    decimal: str | None

    @cached_property
    def digest(self) -> str:
        try:
            if self.path.stat().st_size > MAX_LOG_BYTES:
                raise InputError(f"{self.path} is larger than the limit of {MAX_LOG_BYTES:,} bytes.")
            digest = hashlib.sha256()
            for path in filter(None, [self.path, self.stderr()]):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return digest.hexdigest()[:24]
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _lines(self, path: Path) -> Iterator[str]:
        """As they are read, so that a log may be larger than memory."""
        with path.open("rb") as file:
            encoding = decoded(file.read(65536)).original_encoding
        with path.open(encoding=encoding, errors="replace") as text:
            yield from iter(partial(text.readline, 2**16), "")

    @cached_property
    def opening(self) -> str:
        """Enough to recognise the file by."""
        if self.digest and zipfile.is_zipfile(self.path):
            return ""
        return "".join(line for line, _ in zip(self._lines(self.path), range(60), strict=False)).lstrip("\ufeff")

    @cached_property
    def sheets(self) -> list[Sheet]:
        reader = SheetReader(header_fit, partial(understood_name, theirs=self.columns), self.decimal)
        try:
            return [] if self.opening.lstrip().startswith("{") else reader.read(self.path, self.opening)
        except csv.Error:
            return []

    def omb(self) -> OmbResult | None:
        if not self.opening.lstrip().startswith("{") or '"publishRate"' not in self.opening:
            return None
        try:
            return OmbResult.model_validate_json(read_text(self.path, MAX_TABLE_BYTES))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{self.path}: {' '.join(map(str, first['loc']))} {first['msg']}.") from None

    def stderr(self) -> Path | None:
        """A tool's errors, where they were saved beside its output."""
        sibling = self.path.with_suffix(STDERR_OF.get(self.path.suffix, self.path.suffix))
        return sibling if sibling != self.path and sibling.is_file() else None

    def tool_runs(self) -> Iterator[ToolRun]:
        found = False
        for run in read_runs(chain.from_iterable(map(self._lines, filter(None, [self.stderr(), self.path])))):
            found = True
            yield run
        if not found:
            raise InputError(
                f"{self.path} holds no results: no output of Kafka's perf tools, rdkafka_performance or the "
                "OpenMessaging Benchmark, and no table with a records_per_s column (name yours with "
                "--column THEIRS=records_per_s)."
            )
