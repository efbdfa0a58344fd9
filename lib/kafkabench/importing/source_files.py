"""Listing and reading of the files that the user asks to import."""

import csv
import hashlib
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.importing.cell_grids import normalize_text
from kafkabench.importing.section_headings import names_a_cluster, names_a_repeat
from kafkabench.importing.sheet_finder import SheetFinder
from kafkabench.importing.sheets import Sheet
from kafkabench.study.decoding import encoding_of

MAX_FILES = 50_000
MAX_LOG_BYTES = 2 * 2**30
STDERR_OF = {".stdout": ".stderr", ".out": ".err"}


def _lines_of(path: Path) -> Iterator[str]:
    with path.open(encoding=encoding_of(path), errors="replace") as text:
        yield from iter(partial(text.readline, 2**16), "")


@dataclass(frozen=True)
class Source:
    """A file to import, with the user's options for reading its tables."""

    path: Path
    columns: Mapping[str, str]  # the user's column names, mapped to kafkabench's
    decimal: str | None

    @cached_property
    def digest(self) -> str:
        try:
            if self.path.stat().st_size > MAX_LOG_BYTES:
                raise InputError(
                    f"{self.path} is larger than the limit of {MAX_LOG_BYTES:,} bytes."
                )
            digest = hashlib.sha256()
            for path in filter(None, [self.path, self.stderr()]):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            return digest.hexdigest()[:24]
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None

    def stderr(self) -> Path | None:
        """Return the file with the tool's stderr, if it was saved beside the tool's output."""
        if self.path.suffix not in STDERR_OF:
            return None
        sibling = self.path.with_suffix(STDERR_OF[self.path.suffix])
        return sibling if sibling.is_file() else None

    def lines(self) -> Iterator[str]:
        """Yield the lines of the stderr file and then of this file, without loading either."""
        for path in filter(None, [self.stderr(), self.path]):
            yield from _lines_of(path)

    @cached_property
    def opening(self) -> str:
        """Return the first lines of the file, which are enough to recognise its format."""
        if self.digest and zipfile.is_zipfile(self.path):  # `digest` raises if unreadable
            return ""
        return "".join(islice(_lines_of(self.path), 60)).lstrip("\ufeff")

    @property
    def is_json(self) -> bool:
        return self.opening.lstrip().startswith("{")

    @cached_property
    def sheets(self) -> list[Sheet]:
        """Return the tables in the file, if there are any."""
        finder = SheetFinder(self.columns, self.decimal)
        try:
            return [] if self.is_json else finder.of_file(self.path, self.opening)
        except csv.Error:
            return []


@dataclass(frozen=True)
class PathLabels:
    """The default candidate and cluster of a file, taken from its path."""

    candidate: str
    cluster: str | None = None
    is_named: bool = False  # whether the user named the file, and not only its folder


def _labels_from_path(file: Path, top: Path) -> PathLabels:
    """Return a file's labels. Folders such as `run-1` or `cluster-2` do not name a candidate."""
    parts = file.parent.relative_to(top).parts or top.resolve().parts[-1:]
    cluster = next(filter(names_a_cluster, parts), None)

    def candidate_parts(names: Iterable[str]) -> list[str]:
        return [name for name in names if not (names_a_repeat(name) or name == cluster)]

    names = candidate_parts(parts) or candidate_parts(top.resolve().parts)[-1:]
    return PathLabels(normalize_text("/".join(names)), cluster)


def _files_in(folder: Path, max_files: int) -> list[Path]:
    """Return the files under a folder, except hidden files and Office's lock files."""
    files = (
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    )
    found = sorted(islice(files, max(max_files, 0) + 1))
    if len(found) > max_files:
        raise InputError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    if not found:
        raise InputError(f"{folder} holds no files.")
    return found


def find_files(paths: Iterable[Path]) -> dict[Path, PathLabels]:
    """Return each file, labelled by its folder, or by its own name if it was given directly."""
    found = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            found[path] = PathLabels(normalize_text(path.stem), is_named=True)
            continue
        for file in _files_in(path, MAX_FILES - len(found)):
            found.setdefault(file, _labels_from_path(file, path))
    errors = {
        path.with_suffix(STDERR_OF[path.suffix]) for path in found if path.suffix in STDERR_OF
    }
    return {path: name for path, name in found.items() if path not in errors}
