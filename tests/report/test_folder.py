"""A report replaces what an earlier report wrote, and nothing else."""

import pytest

from helpers import quickly, write
from kafkabench.errors import InputError
from kafkabench.report.folder import MANIFEST, ReportFolder

NEW = {"whitepaper.html": b"new", "figures/figure-01-findings.svg": b"new"}


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != MANIFEST)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_the_last_report_goes_and_lookalikes_stay(tmp_path):
    ReportFolder(tmp_path).replace({"whitepaper.html": b"old", "figures/figure-02-lag.svg": b"old"})
    mine = {"whitepaper.pdf": b"mine", "figures/figure-01-architecture.svg": b"mine"}
    for name in mine:
        write(tmp_path / name, "mine")
    ReportFolder(tmp_path).replace(NEW)
    assert contents(tmp_path) == NEW | mine


@pytest.mark.parametrize("earlier", [{}, NEW], ids=["never ours", "edited since"])
@pytest.mark.parametrize("name", NEW)
def test_a_file_of_the_users_in_the_way_stops_all_writing(tmp_path, name, earlier):
    ReportFolder(tmp_path).replace(earlier)
    write(tmp_path / name, "mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        ReportFolder(tmp_path).replace(dict.fromkeys(NEW, b"newer"))
    assert contents(tmp_path) == before


def test_the_command_refuses_before_it_builds(work):
    write("mine/whitepaper.html", "mine")
    said = quickly("report", "data/published/arm-graviton2", "--out", "mine", status=2).stderr
    assert "holds whitepaper.html" in said
    assert contents(work / "mine") == {"whitepaper.html": b"mine"}
