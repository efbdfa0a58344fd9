"""Saves sampled records for replay, in private files."""

import base64
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kafkabench.errors import InputError


def _text(encoded: str | None) -> str | None:
    """Return bytes as text from which `study.messages` restores each of them, binary or not."""
    return None if encoded is None else base64.b64decode(encoded).decode(errors="surrogateescape")


@dataclass
class SampleFolder:
    """A folder with a file for each topic, in the format of `kcat -J`."""

    path: Path
    files: dict[str, Path] = field(default_factory=dict)

    def check(self) -> None:
        """Refuse a folder that has files, or that is part of something that people share."""
        if self.path.exists() and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise InputError(f"{self.path} is not an empty folder. Name a new one for the samples.")
        whole = self.path.resolve()
        for folder in [whole, *whole.parents]:
            if any((folder / name).exists() for name in ("run.json", "whitepaper.html")):
                raise InputError(
                    f"{self.path} is inside the run or report {folder}, which people share. "
                    "Keep the samples somewhere else."
                )

    def save(self, topic: str, records: Sequence[Sequence[Any]]) -> None:
        """Save a topic's records, except those with no value, which a replay would skip.

        The partitions are mixed evenly, so that a replay does not send to one at a time.
        """
        sizes, seen = Counter(record[0] for record in records), Counter[int]()

        def place(record: Sequence[Any]) -> float:
            seen[record[0]] += 1
            return seen[record[0]] / sizes[record[0]]

        lines = [
            json.dumps(
                {"topic": topic, "partition": partition, "offset": None}
                | {"key": _text(key), "payload": _text(value), "headers": list(map(_text, headers))}
            )
            for partition, key, value, *headers in sorted(records, key=place)
            if value
        ]
        if not lines:
            return
        if not self.path.exists():
            self.path.mkdir(mode=0o700, parents=True)
            (self.path / ".gitignore").write_text("*\n")
        path = self.path / f"{topic}.jsonl"
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            self.files[topic] = path
            file.writelines(f"{line}\n" for line in lines)

    def discard(self) -> None:
        """Delete the files that this scan saved."""
        for path in self.files.values():
            path.unlink(missing_ok=True)
