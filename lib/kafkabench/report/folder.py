"""A report's folder, in which only what an earlier report wrote is ever replaced or removed."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from kafkabench.errors import InputError
from kafkabench.report.words import listed
from kafkabench.store.files import write_whole

MANIFEST = ".kafkabench-report.json"
_WRITTEN = TypeAdapter(set[tuple[str, str]])  # each file's name, and the digest of its content


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class ReportFolder:
    """The folder that `report` writes to. Files are named by their paths within it."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Name a folder for the report.")
        self.path = path

    def own_files(self) -> dict[str, str]:
        """Return the digest of each file that is unchanged since a report wrote it."""
        files = {
            file.relative_to(self.path).as_posix(): file
            for pattern in ("*", "tables/*", "figures/*", "notebooks/*")
            for file in self.path.glob(pattern)
            if file.is_file()
        }
        try:
            written = _WRITTEN.validate_json((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, ValidationError):
            return {}
        return {
            name: digest
            for name, digest in written
            if name in files and _digest(files[name].read_bytes()) == digest
        }

    def _record(self, written: Iterable[tuple[str, str]]) -> None:
        write_whole(self.path / MANIFEST, _WRITTEN.dump_json(set(written)))

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would overwrite any of the user's own."""
        own = self.own_files()
        taken = [name for name in names if name not in own and (self.path / name).exists()]
        if taken:
            raise InputError(
                f"{self.path} holds {listed(taken)}, which kafkabench did not write or which you "
                "have changed. Nothing was overwritten. Move that away, or name another folder "
                "with --out."
            )

    def add(self, files: Mapping[str, bytes]) -> None:
        """Write these files beside those of the last report."""
        self.require_free(files)
        new = {name: _digest(data) for name, data in files.items()}
        # The manifest is written first, so that an interrupted report still knows its files.
        self._record([*self.own_files().items(), *new.items()])
        for name, data in files.items():
            write_whole(self.path / name, data)

    def replace(self, files: Mapping[str, bytes]) -> None:
        """Write these files, and remove the rest of the last report."""
        self.add(files)
        for name in self.own_files().keys() - files.keys():
            (self.path / name).unlink()
        self._record(self.own_files().items())
