"""Opening what a user names: run folders, and the published tables that ship."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.importer import Options, import_files
from kafkabench.places import bundled, in_workspace
from kafkabench.report.dataset import Dataset
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Credit
from kafkabench.study.comparisons import Comparison, Side
from kafkabench.study.loading import read_tree, validated
from kafkabench.study.model import Model


class Publication(Model):
    """about.yml, which stands beside a published table."""

    title: str
    publisher: str
    source: str
    notes: list[str] = []
    comparisons: list[Comparison] = []
    baseline: Side | None = None


def find_run(path: str | Path) -> Path:
    """The published tables ship with the package, so their paths work in any folder."""
    found = in_workspace(path)
    if not found.exists() and Path(path).parts[:2] == ("data", "published") and bundled(str(path)).exists():
        return bundled(str(path))
    if not found.exists():
        raise InputError(f"{path} does not exist. Run a study, or import results, first.")
    return found


def _open_published(folder: Path, scratch: Path) -> RunFolder:
    about = validated(Publication, read_tree(folder / "about.yml"), folder / "about.yml")
    import_files([folder / "results.csv"], scratch, Options())
    run = RunFolder(scratch)
    run.update(
        name=folder.name,
        title=about.title,
        credit=Credit(publisher=about.publisher, title=about.source, notes=about.notes),
        comparisons=[*about.comparisons, *([Comparison(baseline=about.baseline)] if about.baseline else [])],
    )
    return run


def open_runs(runs: Sequence[str | Path], *, explore: bool) -> Dataset:
    if not runs:
        raise InputError("Name at least one run folder.")
    paths = list(dict.fromkeys(find_run(run).resolve() for run in runs))
    with tempfile.TemporaryDirectory() as scratch:
        folders = [
            _open_published(path, Path(scratch, str(n))) if (path / "about.yml").exists() else RunFolder(path)
            for n, path in enumerate(paths)
        ]
        rehearsals = [folder for folder in folders if folder.record.rehearsal]
        if 0 < len(rehearsals) < len(folders):
            raise InputError(
                f"{rehearsals[0].path} is a rehearsal, which cannot stand beside real results. Leave it out."
            )
        return Dataset(folders, explore=explore)
