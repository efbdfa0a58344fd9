"""Building a report: papermill executes the analysis notebooks, and the last one is exported."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kafkabench.errors import InputError
from kafkabench.report.exhibits import NOTEBOOKS, ExhibitStore
from kafkabench.report.folder import ReportFolder
from kafkabench.report.publishing import export_html, plain_findings
from kafkabench.report.words import listed
from kafkabench.running.kernel import CellError, Kernels, find_notebook, parameters_of
from kafkabench.store.selection import Selection

PAGE = "whitepaper.html"
_NOTEBOOKS = [*NOTEBOOKS, "whitepaper"]
_INPUTS = {"runs", *Selection.model_fields}  # the parameters of select


@dataclass(frozen=True)
class Request:
    """The inputs of a report, and the folder for it."""

    runs: Sequence[Path]
    out: Path
    selection: Selection
    author: Path | None = None


@dataclass(frozen=True)
class Report:
    page: Path
    findings: list[str]
    selection: Selection  # as `select` made it


def require_fitting_notebooks() -> None:
    """Refuse analysis notebooks unless `select` has every input and no other has a copy of one."""
    unfit = []
    for name in _NOTEBOOKS:
        path = find_notebook(f"analysis/{name}")
        given = parameters_of(path)
        if given & {*_INPUTS, "draft"} != {"draft", *(_INPUTS if name == "select" else [])}:
            unfit.append(path)
    if unfit:
        workspace = shlex.quote(str(unfit[0].parents[2]))
        raise InputError(
            f"The parameters of {listed((path.name for path in unfit), 9)} in {unfit[0].parent} "
            f"do not fit this version of kafkabench. select must set {listed(sorted(_INPUTS))}, "
            "and no other notebook may.\nTo renew the notebooks and keep the old ones, run: "
            f"kafkabench init --update {workspace}"
        )


def _parameters(name: str, request: Request, scratch: Path) -> dict[str, object]:
    """Return a notebook's parameters. An input that was not asked for stays as `select` has it."""
    given: dict[str, object] = {"draft": str(scratch / "draft")}
    if name == "select":
        given["runs"] = [str(run.absolute()) for run in request.runs]
        given |= request.selection.model_dump(exclude_defaults=True)
    if name == "whitepaper":
        given["out"] = str(scratch / "report")
        given["author"] = str(request.author.absolute()) if request.author else ""
    return given


def _files_in(folder: Path) -> dict[str, bytes]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def publish(request: Request, kernels: Kernels) -> Report:
    """Build the report in a temporary folder, so that a failure leaves the last one intact."""
    folder = ReportFolder(request.out)
    folder.require_free([PAGE, *(f"notebooks/{name}.ipynb" for name in _NOTEBOOKS)])
    if request.author and not request.author.is_dir():
        raise InputError(f"The author's folder, {request.author}, does not exist.")
    require_fitting_notebooks()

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
        page = export_html(executed, find_notebook("analysis/whitepaper"))
        folder.replace(_files_in(scratch / "report") | {PAGE: page.encode()})
        inputs = ExhibitStore(scratch / "draft").inputs()
        return Report(
            request.out / PAGE,
            plain_findings(page),
            inputs.selection if inputs else request.selection,
        )
