"""Reading and writing of run folders and their cluster folders. Every write is atomic."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from kafkabench.errors import DamagedRecordError, InputError, KafkabenchError
from kafkabench.store.damaged_files import Consequence, DamageLog
from kafkabench.store.files import csv_text, write_whole
from kafkabench.store.migrations import migrated
from kafkabench.store.records import (
    FORMAT,
    ClusterRecord,
    Record,
    Resource,
    RunRecord,
    Trial,
    Window,
)
from kafkabench.store.series_checks import WINDOWS, line_counts
from kafkabench.study.schema import Study

Stored = TypeVar("Stored", bound=Record)
IMPORT_LOCK = ".import.lock"
_LEDGER = TypeAdapter(list[Resource])


def _save(path: Path, record: Record) -> None:
    write_whole(path, record.model_dump_json(indent=1, exclude_none=True) + "\n")


def _save_finished(folder: Path, trial: Trial) -> None:
    _save(folder / "trial.json", trial.model_copy(update={"lines": line_counts(folder)}))


def _read(path: Path, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedRecordError(
            f"{path} is damaged: {' '.join(map(str, first['loc']))} {first['msg']}."
        ) from None


class ClusterFolder:
    def __init__(self, path: Path, damage: DamageLog | None = None) -> None:
        self.path = path
        self.id = path.name
        self.damage = damage or DamageLog()

    @property
    def record(self) -> ClusterRecord:
        return _read(self.path / "cluster.json", ClusterRecord)

    def lock(self) -> FileLock:
        return FileLock(self.path / ".lock", timeout=60)

    def update(self, **changes: Any) -> None:
        with self.lock():
            _save(self.path / "cluster.json", self.record.model_copy(update=changes))

    def ledger(self) -> list[Resource]:
        path = self.path / "ledger.json"
        try:
            return _LEDGER.validate_json(path.read_bytes()) if path.exists() else []
        except ValidationError:
            self.damage.note(path, Consequence.LEDGER)
            return []

    @property
    def lost_ledger(self) -> bool:
        """Return whether resources may exist that the ledger no longer lists."""
        was_needed = self.record.machines or (self.path / "ledger.json").exists()
        return bool(was_needed) and not self.ledger()

    def note(self, *resources: Resource) -> None:
        """Add resources to the ledger, replacing any of the same kind and name."""
        with self.lock():
            lines = {(line.kind, line.name): line for line in [*self.ledger(), *resources]}
            write_whole(
                self.path / "ledger.json", _LEDGER.dump_json(list(lines.values()), indent=1)
            )

    def trial_path(self, trial_id: str) -> Path:
        return self.path / "trials" / trial_id

    def _trial(self, path: Path) -> Trial | None:
        try:
            return migrated(_read(path, Trial))
        except (InputError, FileNotFoundError):
            self.damage.note(path, Consequence.TRIAL)
            return None

    def trials(self) -> list[Trial]:
        """Return the finished trials that can be read, in the order that they ran."""
        # A trial that is being saved gets its trial.json before it loses its begun.json.
        found = (
            self._trial(folder / "trial.json")
            for folder in self.path.glob("trials/[!.]*/")
            if not (folder / "begun.json").exists() or (folder / "trial.json").exists()
        )
        return sorted(filter(None, found), key=lambda trial: trial.sequence)

    def unfinished_trials(self) -> list[Trial]:
        begun = self.path.glob("trials/*/begun.json")
        found = (self._trial(path) for path in begun if not path.with_name("trial.json").exists())
        return list(filter(None, found))

    def _move_in(self, folder: Path, trial: Trial) -> None:
        """Move a trial's folder into place with its record, so a missing record means damage."""
        (self.path / "trials").mkdir(exist_ok=True)
        shutil.move(folder, self.trial_path(trial.id))

    def begin_trial(self, **fields: Any) -> Trial:
        """Return a new trial with the next sequence number, and record that it has begun."""
        with self.lock():
            trial = Trial(sequence=len(list(self.path.glob("trials/*"))) + 1, **fields)
            aside = self.path / f".{trial.id}"
            _save(aside / "begun.json", trial)
            self._move_in(aside, trial)
        return trial

    def save_windows(self, trial: Trial, windows: Sequence[Window]) -> None:
        if windows:
            write_whole(self.trial_path(trial.id) / WINDOWS, csv_text(Window._fields, windows))

    def add_imported_trial(self, trial: Trial, folder: Path) -> None:
        """Save a trial whose other files, if it has any, are already in `folder`."""
        _save_finished(folder, trial)
        self._move_in(folder, trial)

    def save_trial(self, trial: Trial, windows: Sequence[Window] = ()) -> None:
        """Save a trial, once. Its trial.json marks it as finished, so that is written last."""
        folder = self.trial_path(trial.id)
        with self.lock():
            if (folder / "trial.json").exists():
                raise KafkabenchError(
                    f"Trial {trial.id} is already saved, and a trial is never overwritten."
                )
            self.save_windows(trial, windows)
            _save_finished(folder, trial)
            (folder / "begun.json").unlink(missing_ok=True)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.damage = DamageLog()
        file = self.path / "run.json"
        if not file.is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json.")
        try:
            version = int(json.loads(file.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged, or was not written by kafkabench.") from None
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this kafkabench reads up to {FORMAT}. "
                "Upgrade kafkabench."
            )
        self.record = _read(file, RunRecord)

    @staticmethod
    def require_free(path: Path) -> None:
        if (path / "run.json").exists():
            raise InputError(
                f"{path} already holds a run. "
                "Choose another folder, or continue with kafkabench resume."
            )
        if path.exists() and (not path.is_dir() or {*path.iterdir()} - {path / IMPORT_LOCK}):
            raise InputError(f"{path} exists and is not an empty folder. Choose another.")

    @classmethod
    def create(cls, path: Path, record: RunRecord) -> "RunFolder":
        cls.require_free(path)
        _save(path / "run.json", record)
        return cls(path)

    def reload(self) -> None:
        self.record = _read(self.path / "run.json", RunRecord)

    def update(self, **changes: Any) -> None:
        with FileLock(self.path / ".lock", timeout=60):
            self.record = _read(self.path / "run.json", RunRecord).model_copy(update=changes)
            _save(self.path / "run.json", self.record)

    def study(self) -> Study:
        if self.record.study is None:
            raise InputError(f"{self.path} holds imported results, with no study to run.")
        return Study.model_validate(self.record.study)

    def clusters(self) -> list[ClusterFolder]:
        """Return the run's clusters whose records can be read, oldest first."""
        made = {}
        for path in self.path.glob("clusters/[!.]*/"):
            folder = ClusterFolder(path, self.damage)
            if not any(path.glob("[!.]*")):
                continue  # its first file is still being written
            try:
                made[folder] = folder.record.created_at
            except (InputError, FileNotFoundError):
                self.damage.note(path / "cluster.json", Consequence.CLUSTER)
        return sorted(made, key=made.__getitem__)

    def unreadable_clusters(self) -> list[ClusterFolder]:
        self.clusters()
        lost = (
            each for each in self.damage.found.values() if each.consequence is Consequence.CLUSTER
        )
        return [ClusterFolder(each.path.parent, self.damage) for each in lost]

    def add_cluster(self, record: ClusterRecord) -> ClusterFolder:
        folder = ClusterFolder(self.path / "clusters" / record.id, self.damage)
        _save(folder.path / "cluster.json", record)
        return folder

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the run against other runners. The lock is released if the process dies."""
        lock = FileLock(self.path / ".runner.lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise KafkabenchError(
                f"Another kafkabench is working on {self.path}. Stop it or wait for it."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def has_runner(self) -> bool:
        if not os.access(self.path, os.W_OK):
            return False
        try:
            with FileLock(self.path / ".runner.lock", timeout=0):
                return False
        except Timeout:
            return True
