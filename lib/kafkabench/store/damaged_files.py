"""Tracking of missing and unreadable files in a run folder, so that the rest can still be read."""

import warnings
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from kafkabench.errors import DamageWarning


class Consequence(StrEnum):
    """The consequence of a damaged file, worded as the end of a sentence."""

    CLUSTER = "its cluster's trials are left out"
    TRIAL = "its trial is left out"
    SERIES = "its trial is left out of the charts and tables that need this file"
    LEDGER = "the resources created for its cluster are not known"


@dataclass(frozen=True)
class DamagedFile:
    path: Path
    consequence: Consequence
    is_missing: bool

    def said(self, name: object) -> str:
        return f"{name} is {'missing' if self.is_missing else 'damaged'}: {self.consequence}."


class DamageLog:
    """The damaged files found in one run so far. Each file causes one warning."""

    def __init__(self) -> None:
        self.found: dict[Path, DamagedFile] = {}

    def note(self, path: Path, consequence: Consequence) -> None:
        if path not in self.found:
            self.found[path] = DamagedFile(path, consequence, is_missing=not path.exists())
            warnings.warn(self.found[path].said(path), DamageWarning, stacklevel=1)
