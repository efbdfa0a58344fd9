"""Building a report: papermill executes the analysis notebooks, and the last one is exported."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kafkabench.analysis.dataset import Choices
from kafkabench.errors import InputError
from kafkabench.report.exhibits import NOTEBOOKS, Shelf
from kafkabench.report.folder import ReportFolder
from kafkabench.report.publishing import export_html, plain_findings
from kafkabench.report.words import listed
from kafkabench.running.kernel import CellError, Kernels, find_notebook, parameters_of

PAGE = "whitepaper.html"
_NOTEBOOKS = [*NOTEBOOKS, "whitepaper"]


@dataclass(frozen=True)
class Request:
    """What a report is to be made of, and where it goes."""

    runs: Sequence[Path]
    out: Path
    choices: Choices
    author: Path | None = None


@dataclass(frozen=True)
class Report:
    page: Path
    findings: list[str]
    choices: Choices  # as `select` made them


def _older_notebooks() -> list[Path]:
    """Those of the workspace that a release before the draft copied there."""
    paths = [find_notebook(f"analysis/{name}") for name in _NOTEBOOKS]
    return [path for path in paths if "draft" not in parameters_of(path)]


def _how_to_renew(older: Sequence[Path]) -> str:
    folder = older[0].parent
    return (
        f"To get the new ones, move {listed(path.name for path in older)} out of {folder}, "
        f"and run: kafkabench init {folder.parents[1]}"
    )


def _require_honoured(choices: Choices, older: Sequence[Path]) -> None:
    if older and (choices.leave_out or choices.baseline):
        raise InputError(
            "This workspace's analysis notebooks are from an earlier release, and can neither "
            f"leave things out nor change the paper's baseline.\n{_how_to_renew(older)}"
        )


def _parameters(name: str, request: Request, scratch: Path) -> dict[str, object]:
    """What a notebook is given. A choice that was not asked for stays as `select` makes it."""
    given: dict[str, object] = {"runs": [str(run.absolute()) for run in request.runs]}
    if "draft" in parameters_of(find_notebook(f"analysis/{name}")):
        given["draft"] = str(scratch / "draft")
    if name == "select":
        return given | request.choices.model_dump(exclude_defaults=True)
    if name == "whitepaper":
        given["out"] = str(scratch / "report")
        given["author"] = str(request.author.absolute()) if request.author else ""
    return given | {"explore": Shelf(scratch / "draft").choices().explore}


def _files_in(folder: Path) -> dict[str, bytes]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def publish(request: Request, kernels: Kernels, say: Callable[[str], None]) -> Report:
    """Build the report aside and then move it in, so one that fails leaves the last one whole."""
    folder = ReportFolder(request.out)
    folder.require_free([PAGE, *(f"notebooks/{name}.ipynb" for name in _NOTEBOOKS)])
    if request.author and not request.author.is_dir():
        raise InputError(f"The author's folder, {request.author}, does not exist.")
    older = _older_notebooks()
    _require_honoured(request.choices, older)
    if older:
        say(f"Edits to an earlier release's notebooks miss the paper. {_how_to_renew(older)}")

    with tempfile.TemporaryDirectory() as temporary, kernels.lend() as kernel:
        scratch = Path(temporary)
        for name in _NOTEBOOKS:
            copy = f"notebooks/{name}.ipynb"
            executed = scratch / "report" / copy
            try:
                parameters = _parameters(name, request, scratch)
                kernel.execute(f"analysis/{name}", executed, parameters, watched=False)
            except CellError as error:
                folder.add({copy: executed.read_bytes()})
                raise CellError(error.what, request.out / copy) from None
            _require_honoured(Shelf(scratch / "draft").choices(), older)
        page = export_html(executed)
        folder.replace(_files_in(scratch / "report") | {PAGE: page.encode()})
        return Report(request.out / PAGE, plain_findings(page), Shelf(scratch / "draft").choices())
