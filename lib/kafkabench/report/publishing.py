"""The executed whitepaper notebook as HTML, as a PDF, and as a few lines for a terminal."""

import logging
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from nbconvert.exporters.templateexporter import TemplateExporter

from kafkabench.errors import InputError, KafkabenchError
from kafkabench.report.folder import ReportFolder
from kafkabench.report.paper.author import data_url
from kafkabench.report.paper.files import texts

TEMPLATES = Path(__file__).with_name("paper") / "templates"


def _embedded(address: str, cell: Any, source: Path) -> str:
    """Return a picture of a Markdown cell as a data URL: an attachment, or a file on disk."""
    name = unquote(address)
    for kind, data in cell.get("attachments", {}).get(name.removeprefix("attachment:"), {}).items():
        return f"data:{kind};base64,{''.join(data.split())}"
    if address.startswith("data:"):
        return address
    if not (source.parent / name).is_file():
        raise InputError(
            f'A Markdown cell of {source} shows "{address}", which is neither an attachment nor a '
            "file. Paste the picture into the cell, or give its path from the notebook's folder."
        )
    return data_url(source.parent / name)


def _markdown_html(number: int, cell: Any, source: Path) -> str:
    """Return a researcher's Markdown cell as HTML, with its pictures embedded."""
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(cell.source)
    page = BeautifulSoup(html, "html.parser")
    for image in page.select("img[src]"):
        image["src"] = _embedded(str(image["src"]), cell, source)
    for place, heading in enumerate(page.select("h1, h2")):  # the paper's title is its only h1
        heading.name, heading.attrs = "h2", {"id": f"cell-{number}-{place}"}
    return str(page)


def export_html(executed: Path, source: Path) -> str:
    """Return one page with everything that the notebook showed. `source` is the unexecuted one."""
    notebook = nbformat.read(executed, as_version=4)
    notebook.cells = [c for c in notebook.cells if "protocol" not in c.metadata.get("tags", [])]
    shown = ""
    for number, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            cell.source = _markdown_html(number, cell, source)
            shown += cell.source
        shown += "".join(o.get("data", {}).get("text/html", "") for o in cell.get("outputs", []))
    title = re.search(r"<h1>(.*?)</h1>", shown, re.DOTALL)
    resources = {
        "title": title[1] if title else "Whitepaper",
        "contents": re.findall(r'<h2 id="(.*?)">(.*?)</h2>', shown),
    }
    exporter = TemplateExporter(template_file="page.html.j2", extra_template_paths=[str(TEMPLATES)])
    page: str = exporter.from_notebook_node(notebook, resources=resources)[0]
    return page


def plain_findings(page: str) -> list[str]:
    """Return the top of a page as plain text. A bill comes last, where a terminal shows it."""
    answer = texts(page, ".finding p, .advice p:not(.label)")
    details = texts(page, ".abstract p:not(.label), .caveats li")
    return [*details, "", *answer] if '<header class="bill">' in page else [*answer, "", *details]


def print_pdf(page: Path) -> Path:
    """Write the page as a PDF beside it, and return that path."""
    try:
        from weasyprint import HTML, URLFetcher  # it loads Pango on import
    except OSError:
        raise KafkabenchError(
            f"The PDF needs Pango, which is missing. {page} was still written.\n"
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
