"""The runs that were last opened, so that the notebooks of one report read them only once."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kafkabench.analysis.dataset import Dataset
from kafkabench.importing.opening import find_run, open_runs
from kafkabench.store.chosen import chosen
from kafkabench.store.selection import Selection

Runs = str | Path | Sequence[str | Path] | None
_UNREAD = {"raw", "logs", "notebooks", "configs", "author"}


@dataclass
class _Last:
    stamp: int | None = None
    data: Dataset | None = None


_last = _Last()


def _versions(folder: str | Path) -> Iterator[object]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            stat = entry.stat(follow_symlinks=False)
            yield entry.path, stat.st_ino, stat.st_size, stat.st_ctime_ns
        elif entry.name not in _UNREAD:
            yield entry.path, *_versions(entry.path)


def _stamp(paths: Sequence[str | Path]) -> int | None:
    """Return a number that changes whenever a file that analysis reads does, or None if unknown."""
    folders = [find_run(path).resolve() for path in paths]
    try:
        if all((folder / "run.json").is_file() for folder in folders):
            return hash(tuple(version for folder in folders for version in _versions(folder)))
    except OSError:  # a runner moved a file meanwhile
        pass
    return None


def opened(runs: Runs, selection: Selection) -> Dataset:
    """Return these runs with this selection."""
    if runs is None:
        runs = chosen().runs
    paths = [runs] if isinstance(runs, str | Path) else runs
    stamp, data = _stamp(paths), _last.data
    if data is None or stamp is None or stamp != _last.stamp:
        data = Dataset(open_runs(paths), selection)
    data = data.with_selection(selection)
    is_whole = not any(run.damage for run in data.sources)  # else each opening must warn
    _last.stamp, _last.data = stamp, data if is_whole else None
    return data
