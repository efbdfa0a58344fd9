"""Atomic import of result files into a run folder: either every file is added, or none."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from kafkabench.errors import InputError
from kafkabench.importing import duplicate_imports
from kafkabench.importing.batches import BatchReader, ImportOptions
from kafkabench.importing.import_report import ImportReport, build_report
from kafkabench.importing.record_sizes import with_record_sizes
from kafkabench.importing.result_tables import DEFAULT_CLUSTER, ImportedTrial
from kafkabench.importing.source_files import find_files
from kafkabench.store.folders import IMPORT_LOCK, ClusterFolder, RunFolder
from kafkabench.store.records import CandidateRecord, RunRecord


@dataclass(frozen=True)
class _Change:
    added: list[ImportedTrial]
    kept: list[ImportedTrial]
    removed: set[str]
    report: ImportReport


def _stored(run: RunFolder) -> Iterator[ImportedTrial]:
    unlisted = set(run.record.unlisted)
    for folder in run.clusters():
        record = folder.record
        for trial in folder.trials():
            if trial.id not in unlisted:
                yield ImportedTrial(trial, record.candidate, record.label)


def _change(files: BatchReader, run: RunFolder | None, options: ImportOptions) -> _Change:
    earlier = list(_stored(run)) if run else []
    removed = duplicate_imports.superseded(files.found, earlier) if options.replace else set()
    kept = [item for item in earlier if item.trial.id not in removed]
    new, seen = duplicate_imports.new_batches(files.found, kept)
    added = duplicate_imports.without_duplicate_exports(
        (item for batch in new for item in batch.items), kept
    )
    added = with_record_sizes(added, kept)
    measured = {each.name for each in run.record.candidates if each.fingerprint} if run else set()
    for name in measured.intersection(item.candidate for item in added):
        raise InputError(
            f'"{name}" was measured in this run. Import under another name, or into another run.'
        )
    again = [f"{path} is already in the run." for batch in seen for path in batch.paths]
    skipped = [*files.skipped, *again]
    report = build_report(
        new, added, kept, replaced=len(removed), skipped=skipped, warnings=files.warnings
    )
    return _Change(added, kept, removed, report)


def _candidates(run: RunFolder, change: _Change) -> list[CandidateRecord]:
    """Return the study's candidates and those with remaining trials, then the new ones."""
    staying = {item.candidate for item in change.kept}
    named = {
        each.name: each
        for each in run.record.candidates
        if each.fingerprint or each.name in staying or not change.removed
    }
    for name, brokers in {item.candidate or "": item.brokers for item in change.added}.items():
        named.setdefault(name, CandidateRecord(name=name, brokers=brokers))
    return list(named.values())


def _move_in(run: RunFolder, change: _Change, staging: ClusterFolder) -> None:
    places = Counter[tuple[str | None, str | None]]()
    for item in change.kept:
        places[item.candidate, item.cluster] = item.trial.sequence
    by_key = {(each.record.candidate, each.record.label): each for each in run.clusters()}
    clusters = {key: folder for key, folder in by_key.items() if key in places}
    for item in change.added:
        key = item.candidate or "", item.cluster or DEFAULT_CLUSTER
        if key not in clusters:
            clusters[key] = run.add_cluster(item.cluster_record(key[0]))
        places[key] += 1
        trial = item.trial.model_copy(update={"sequence": item.trial.sequence or places[key]})
        clusters[key].add_imported_trial(trial, staging.trial_path(trial.id))


def _move_out(run: RunFolder, ids: Collection[str], staging: ClusterFolder) -> None:
    """Remove these trials from the run, and any imported cluster that is left empty."""
    for folder in run.clusters() if ids else []:
        for path in list(folder.path.glob("trials/*")):
            if path.name in ids:
                shutil.move(path, staging.path / path.name)
        if folder.record.label and not any(folder.path.glob("trials/*")):
            shutil.move(folder.path, staging.path / folder.id)


def _commit(run: RunFolder, change: _Change, staging: ClusterFolder) -> None:
    """Apply the change. One write of run.json switches from the old trials to the new."""
    _move_out(run, set(run.record.unlisted), staging)  # left by an import that was killed
    run.update(unlisted=[item.trial.id for item in change.added])
    _move_in(run, change, staging)
    run.update(unlisted=sorted(change.removed), candidates=_candidates(run, change))
    if change.removed:
        _move_out(run, change.removed, staging)
        run.update(unlisted=[])


def _is_free_or_a_run(folder: Path) -> bool:
    names = [path.name for path in folder.iterdir()]
    return not names or IMPORT_LOCK in names or "run.json" in names


@contextmanager
def _locked_run(out: Path, say: Callable[[str], None]) -> Iterator[RunFolder]:
    """Yield the run, creating it if necessary, once no other import is using it."""
    if out.exists() and not (out.is_dir() and _is_free_or_a_run(out)):
        RunFolder.require_free(out)
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / IMPORT_LOCK)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another import into {out}.")
        lock.acquire()
    try:
        if not (out / "run.json").exists():
            RunFolder.create(out, RunRecord(name=out.resolve().name))
        run = RunFolder(out)
        with run.held():
            yield run
    finally:
        lock.release()


def import_files(
    paths: Sequence[Path], out: Path, options: ImportOptions, say: Callable[[str], None] = print
) -> ImportReport:
    """Add the results in these files and folders to the run at `out`, which is made if need be."""
    inside = out.resolve()
    found = find_files(paths)
    wanted = {path: its for path, its in found.items() if not path.resolve().is_relative_to(inside)}
    # Files are staged beside the run, so that moving them in is an atomic rename.
    beside = next(folder for folder in out.absolute().parents if folder.exists())
    place = None if options.dry_run else beside
    with tempfile.TemporaryDirectory(prefix=".kafkabench-", dir=place) as temporary:
        staging = ClusterFolder(Path(temporary))
        files = BatchReader(staging, options)
        files.read(wanted)
        exists = (out / "run.json").exists()
        if options.dry_run:
            return _change(files, RunFolder(out) if exists else None, options).report
        # Check the files first, so that a refused import leaves no empty run behind.
        change = None if exists else _change(files, None, options)
        with _locked_run(out, say) as run:
            if change is None or run.record.candidates:
                change = _change(files, run, options)
            if change.added or change.removed:
                _commit(run, change, staging)
            return change.report
