"""Paths are taken from the top of the workspace, wherever that lies."""

import pytest

from helpers import quickly, write
from kafkabench.places import in_workspace


@pytest.mark.parametrize("top", ["work", "notebooks", "notebooks/work", "notebooks/analysis"])
@pytest.mark.parametrize("below", [".", "notebooks", "notebooks/analysis", "notebooks/mine"])
def test_the_top_is_found_from_each_notebook(work, monkeypatch, top, below):
    quickly("init", top)
    write(f"{top}/notebooks/mine/own.ipynb", "{}")
    monkeypatch.chdir(work / top / below)
    assert in_workspace("data/runs") == work / top / "data/runs"


@pytest.mark.parametrize("top", ["notebooks", "notebooks/work"])
def test_a_folder_with_only_a_study_is_its_own_top(work, monkeypatch, top):
    write(f"{top}/study.yml", "")
    monkeypatch.chdir(work / top)
    assert in_workspace("study.yml").exists()
