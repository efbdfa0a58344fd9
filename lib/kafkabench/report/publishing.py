"""The executed whitepaper notebook as HTML, as a PDF, and as a few lines for a terminal."""

import logging
import re
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from nbconvert.exporters.templateexporter import TemplateExporter

from kafkabench.errors import KafkabenchError
from kafkabench.report.blocks import BILL_HEADER
from kafkabench.report.folder import ReportFolder

_TEMPLATE = Path(__file__).with_name("template")


def export_html(executed: Path) -> str:
    """One page, with all that the notebook's cells showed."""
    notebook = nbformat.read(executed, as_version=4)
    outputs = (
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    )
    shown = "".join(data.get("text/html", "") for data in outputs)
    title = re.search(r"<h1>(.*?)</h1>", shown, re.DOTALL)
    resources = {
        "title": title[1] if title else "Whitepaper",
        "contents": re.findall(r'<h2 id="(.*?)">(.*?)</h2>', shown),
    }
    exporter = TemplateExporter(
        template_file="whitepaper.html.j2", extra_template_paths=[str(_TEMPLATE)]
    )
    page: str = exporter.from_notebook_node(notebook, resources=resources)[0]
    return page


def plain_findings(page: str) -> list[str]:
    """The answer, advice, abstract and caveats at the top of a page, as plain text.

    A bill comes last, so that a terminal's last lines are the answer.
    """
    top = BeautifulSoup(page.partition("</header>")[0].rpartition("<header")[2], "html.parser")
    answer, abstract, caveats = (
        [" ".join(element.get_text().split()) for element in top.select(selector)]
        for selector in (
            ".finding p, .advice p:not(.label)",
            ".abstract p:not(.label)",
            ".caveats li",
        )
    )
    if BILL_HEADER in page:
        return [*abstract, *caveats, "", *answer]
    return [*answer, "", *abstract, *caveats]


def print_pdf(page: Path) -> Path:
    """Write the page as a PDF beside it, and return that path."""
    try:
        from weasyprint import HTML, URLFetcher  # it loads Pango on import
    except OSError:
        raise KafkabenchError(
            f"The PDF needs Pango, which is missing. {page} is written all the same.\n"
            "Install it with: "
            "apt install libpango-1.0-0 libpangoft2-1.0-0 (Debian, Ubuntu), or brew install pango."
        ) from None
    for name in ("weasyprint", "fontTools"):
        logging.getLogger(name).setLevel(logging.ERROR)
    pdf = page.with_suffix(".pdf")
    document = HTML(
        string=page.read_text("utf-8"), url_fetcher=URLFetcher(allowed_protocols=["data"])
    )
    ReportFolder(page.parent).add({pdf.name: document.write_pdf()})
    return pdf
