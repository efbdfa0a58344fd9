"""Writing files atomically, and formatting rows as CSV."""

import csv
import io
import os
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path

from kafkabench.errors import DiskFullError


def write_whole(path: Path, data: bytes | str) -> None:
    """Write a file atomically: a reader sees either the old content or all of the new."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno not in DiskFullError.ERRNOS:
            raise
        temporary.unlink(missing_ok=True)
        raise DiskFullError(path) from None


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
