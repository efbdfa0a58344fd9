"""Notebooks that no longer fit are refused, and `init --update` renews them."""

import nbformat
import pytest

from helpers import FIXTURES, ROOT, quickly

RUN = FIXTURES / "four-codecs"


def add_parameter(name, line):
    path = f"notebooks/analysis/{name}.ipynb"
    notebook = nbformat.read(path, 4)
    cell = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source += f"\n{line}"
    nbformat.write(notebook, path)


@pytest.mark.parametrize("line", ['leave_out = {"c": "why"}', 'baseline = "x"', "runs = None"])
def test_an_input_outside_select_is_refused_and_not_lost(work, line):
    quickly("init", ".")
    add_parameter("improvement", line)
    for command in (["report", RUN], ["run", "params/smoke.yml"]):
        said = quickly(*command, status=2).stderr
        assert "improvement.ipynb" in said
        assert said.endswith(f"kafkabench init --update {work}\n")
    assert not (work / "reports").exists()
    assert not (work / "data/runs").exists()


def test_update_renews_the_notebooks_and_keeps_every_old_one(work):
    quickly("init", ".")
    (work / "params/smoke.yml").write_text("mine")
    (work / "notebooks/analysis/results.ipynb").unlink()
    for line in ("first = 1", "second = 2"):
        add_parameter("cost", line)
        assert "Kept the old notebook" in quickly("init", "--update").stderr
    assert "Kept" not in quickly("init", "--update", ".").stderr
    for shipped in ROOT.glob("notebooks/analysis/*.ipynb"):
        assert (work / shipped.relative_to(ROOT)).read_bytes() == shipped.read_bytes()
    kept = {file.name: file.read_text() for file in work.rglob("*.old*")}
    assert kept.keys() == {"cost.old.ipynb", "cost.old2.ipynb"}
    assert "first = 1" in kept["cost.old.ipynb"]
    assert "second = 2" in kept["cost.old2.ipynb"]
    assert (work / "params/smoke.yml").read_text() == "mine"
