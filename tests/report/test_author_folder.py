"""Only the author's documented files, and the pictures that they show, leave their folder."""

import shutil
import zipfile
from pathlib import Path

import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, write

WANTED = {"introduction.md", "title.md", "pictures/a b.svg"}


def fill(folder):
    write(f"{folder}/introduction.md", "Our cluster:\n\n![Layout](pictures/a%20b.svg)\n")
    write(f"{folder}/title.md", "A title")
    for name in ("pictures/a b.svg", "pictures/unused.svg"):
        write(f"{folder}/{name}", '<svg xmlns="http://www.w3.org/2000/svg"/>')
    for name in ("client.properties", "notes.md"):
        write(f"{folder}/{name}", "sasl.password=private")


def test_a_run_copies_only_those_also_from_the_folder_that_holds_the_run(work):
    fill(".")
    kb.Cluster.new(write("s.yml", "author_folder: .\nworkloads: {name: w, records: 1}"), "run")
    copied = work / "run/author"
    assert {str(f.relative_to(copied)) for f in copied.rglob("*") if f.is_file()} == WANTED


@pytest.mark.slow
def test_a_bundle_takes_only_those_and_no_stray_file_of_a_run(work):
    shutil.copytree(FIXTURES / "four-codecs", "run")
    fill("run/author")
    fill("words")
    write("run/client.properties", "sasl.password=private")
    quickly("report", "run", "--out", "out", "--bundle", "--author", "words")
    names = zipfile.ZipFile("out/bundle.zip").namelist()
    for folder in ("author/", "runs/run/author/"):
        assert {name.removeprefix(folder) for name in names if name.startswith(folder)} == WANTED
    assert "client.properties" not in {Path(name).name for name in names}
