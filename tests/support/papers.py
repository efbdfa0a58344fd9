"""Papers for tests. The real notebooks' cells run in this process, with no kernel."""

import json
import tempfile
from pathlib import Path

from bs4 import BeautifulSoup

import kafkabench as kb
from helpers import ROOT, quickly
from kafkabench.report.charts.canvas import styled
from kafkabench.report.exhibits import NOTEBOOKS
from synthetic import table

SECTIONS = [
    name
    for name in vars(kb.Whitepaper)
    if name[0] != "_" and name not in ("save_tables", "table", "figure")
]
_FOLDER = tempfile.TemporaryDirectory()


def scratch():
    return Path(tempfile.mkdtemp(dir=_FOLDER.name))


def run_of(*sides):
    """Import made-up rows, and return the run folder."""
    folder = scratch()
    table(*sides).to_csv(folder / "table.csv", index=False)
    quickly("import", folder / "table.csv", "--out", folder / "run")
    return folder / "run"


def execute(name, edit=("", ""), **parameters):
    """Run a notebook with one piece of its code replaced, and return its variables."""
    cells = json.loads((ROOT / f"notebooks/analysis/{name}.ipynb").read_text())["cells"]
    cells = [cell for cell in cells if cell["cell_type"] == "code"]
    assert any(edit[0] in "".join(cell["source"]) for cell in cells)
    variables = {}
    with styled():
        for cell in cells:
            exec("".join(cell["source"]).replace(*edit), variables)
            if "parameters" in cell["metadata"].get("tags", []):
                assert parameters.keys() <= variables.keys()
                variables |= parameters
    return variables


def draft_of(runs, edits=None, **inputs):
    """Run every analysis notebook, with the `inputs` of select, and return the draft's folder."""
    folder = scratch()
    for name in NOTEBOOKS:
        given = {"runs": runs, **inputs} if name == "select" else {}
        execute(name, (edits or {}).get(name, ("", "")), draft=folder, **given)
    return folder


def whitepaper(runs, out="", author="", **options):
    return kb.Whitepaper(draft_of(runs, **options), out, author)


def page_of(runs, out="", **options):
    """Return the whole paper, and write its files into `out`."""
    paper = whitepaper(runs, out, **options)
    html = "".join(getattr(paper, name)().html for name in SECTIONS)
    paper.save_tables()
    return BeautifulSoup(html, "html.parser")


def first_screen(runs, **options):
    return BeautifulSoup(whitepaper(runs, **options).findings().html, "html.parser").get_text()
