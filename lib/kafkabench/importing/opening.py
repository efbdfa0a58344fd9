"""Opening of run folders, and of the published tables that come with kafkabench."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.importing.in_memory_run import in_memory_run
from kafkabench.importing.result_tables import read_results
from kafkabench.importing.source_files import Source
from kafkabench.places import bundled, in_workspace
from kafkabench.store.entries import Run, read_run
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Credit, RunRecord
from kafkabench.study.comparisons import Comparison, Side
from kafkabench.study.loading import read_tree, validated
from kafkabench.study.model import Model


class Publication(Model):
    """The contents of about.yml, which describes a published table."""

    title: str
    publisher: str
    source: str
    notes: list[str] = []
    comparisons: list[Comparison] = []
    baseline: Side | None = None


def find_run(path: str | Path) -> Path:
    """Return the folder for a path. A bundled published table is found from any workspace."""
    found = in_workspace(path)
    published = Path(path).parts[:2] == ("data", "published")
    if not found.exists() and published and bundled(str(path)).exists():
        return bundled(str(path))
    if not found.exists():
        raise InputError(f"{path} does not exist. Run a study, or import results, first.")
    return found


def _published(folder: Path) -> Run:
    about = validated(Publication, read_tree(folder / "about.yml"), folder / "about.yml")
    against_one = [Comparison(baseline=about.baseline)] if about.baseline else []
    record = RunRecord(
        name=folder.name,
        title=about.title,
        credit=Credit(publisher=about.publisher, title=about.source, notes=about.notes),
        comparisons=[*about.comparisons, *against_one],
    )
    sheets = Source(folder / "results.csv", {}, None).sheets
    if not sheets:
        raise InputError(f"{folder / 'results.csv'} holds no table of results.")
    return replace(in_memory_run(read_results(sheets), record), path=folder)


def open_runs(paths: Sequence[str | Path]) -> list[Run]:
    """Return the run for each run folder or published table, ignoring duplicate paths."""
    if not paths:
        raise InputError("Name at least one run folder.")
    runs = [
        _published(path) if (path / "about.yml").exists() else read_run(RunFolder(path))
        for path in dict.fromkeys(find_run(path).resolve() for path in paths)
    ]
    rehearsals = [run.path for run in runs if run.record.rehearsal]
    if 0 < len(rehearsals) < len(runs):
        raise InputError(
            f"{rehearsals[0]} is a rehearsal, which cannot be mixed with real runs. Leave it out."
        )
    return runs
