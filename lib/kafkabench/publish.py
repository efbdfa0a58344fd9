"""Building a report: papermill executes the analysis notebooks, and nbconvert exports the whitepaper's."""

import html
import logging
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbconvert.exporters.templateexporter import TemplateExporter

from kafkabench.errors import InputError, KafkabenchError
from kafkabench.notebooks import Kernel
from kafkabench.report.blocks import GENERATED
from kafkabench.store.folders import write_whole

NOTEBOOKS = ["variance", "warmup", "improvement", "bottlenecks", "whitepaper"]
_TEMPLATE = Path(__file__).parent / "report" / "template"


@dataclass(frozen=True)
class Report:
    page: Path
    findings: list[str]


def _export(executed: Path) -> str:
    notebook = nbformat.read(executed, as_version=4)
    outputs = (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
    shown = "".join(data.get("text/html", "") for data in outputs)
    title = re.search(r"<h1>(.*?)</h1>", shown, re.DOTALL)
    resources = {
        "title": title[1] if title else "Whitepaper",
        "contents": re.findall(r'<h2 id="(.*?)">(.*?)</h2>', shown),
    }
    exporter = TemplateExporter(template_file="whitepaper.html.j2", extra_template_paths=[str(_TEMPLATE)])
    page: str = exporter.from_notebook_node(notebook, resources=resources)[0]
    return page


def _findings(page: str) -> list[str]:
    top = page.partition("<header>")[2].partition("</header>")[0]
    said = re.findall(r"<(?:p|li)>(.*?)</(?:p|li)>", top, re.DOTALL)
    return [html.unescape(re.sub(r"<[^>]+>", "", text)).strip() for text in said]


def publish(runs: Sequence[Path], out: Path, *, author: Path | None = None, explore: bool = False) -> Report:
    """The report is built aside and then moved in, so one that fails leaves the last one whole."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder for the report.")
    if author and not author.is_dir():
        raise InputError(f"The author's folder, {author}, does not exist.")
    with tempfile.TemporaryDirectory() as scratch, Kernel() as kernel:
        for name in NOTEBOOKS:
            parameters = {"runs": [str(run.absolute()) for run in runs], "explore": explore}
            if name == "whitepaper":
                parameters |= {"out": scratch, "author": str(author.absolute()) if author else ""}
            kernel.execute(f"analysis/{name}", out / "notebooks" / f"{name}.ipynb", parameters)
        page = _export(out / "notebooks" / "whitepaper.ipynb")
        for old in [*out.glob("tables/*"), *out.glob("figures/*")]:
            if GENERATED.fullmatch(old.name):
                old.unlink()
        for part in Path(scratch).iterdir():
            shutil.copytree(part, out / part.name, dirs_exist_ok=True)
    (out / "whitepaper.pdf").unlink(missing_ok=True)  # it would show the earlier figures
    write_whole(out / "whitepaper.html", page)
    return Report(out / "whitepaper.html", _findings(page))


def print_pdf(page: Path) -> Path:
    try:
        from weasyprint import HTML, URLFetcher  # it loads Pango on import
    except OSError:
        raise KafkabenchError(
            f"The PDF needs Pango, which is missing. {page} is written all the same.\n"
            "Install it with: apt install libpango-1.0-0 libpangoft2-1.0-0 (Debian, Ubuntu), or brew install pango."
        ) from None
    for name in ("weasyprint", "fontTools"):
        logging.getLogger(name).setLevel(logging.ERROR)
    pdf = page.with_suffix(".pdf")
    document = HTML(string=page.read_text("utf-8"), url_fetcher=URLFetcher(allowed_protocols=["data"]))
    write_whole(pdf, document.write_pdf())
    return pdf
