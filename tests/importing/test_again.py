"""Importing into a run that has trials: again, corrected, at once, or after a kill."""

import csv
import shutil
from pathlib import Path

import pytest

from helpers import FIXTURES, in_background, quickly, rows_of, write
from imports import TOOLS, picked
from kafkabench.store.folders import ClusterFolder, RunFolder

HEADER = "candidate,cluster,records_per_s\n"
FIRST = HEADER + "a,1,1000\na,2,1040\na,3,17\nb,1,1100\nb,2,1180\ntypo,1,5\n"
CORRECTED = HEADER + "a,1,1000\na,2,1040\nb,1,1100\nb,2,1190\n"
PRODUCER = (TOOLS / "producer-clean-4.4.0.stdout").read_text()


def figures(run="run"):
    return picked(rows_of("results", run), "candidate", "cluster", "sequence", "records_per_s")


@pytest.mark.parametrize("name", ["in.csv", "in-v2.csv"])
def test_a_corrected_table_is_refused_until_it_replaces_the_old(work, name):
    quickly("import", write("in.csv", FIRST), write("x.log", PRODUCER), "--out", "run")
    before = figures()
    write(name, CORRECTED)
    assert "--replace" in quickly("import", name, "--out", "run", status=2).stderr
    said = quickly("import", name, "--out", "run", "--replace", "--dry-run").stdout
    assert "Would import 4 trials (0 failed) in place of 6" in said
    assert figures() == before

    quickly("import", name, "--out", "run", "--replace")
    quickly("import", "x.log", name, "--out", "fresh")
    assert figures() == figures("fresh")
    run = RunFolder(work / "run")
    assert ([c.name for c in run.record.candidates], len(run.clusters())) == (["x", "a", "b"], 5)


def test_other_rows_at_the_same_path_and_a_longer_log_are_added(work):
    quickly("import", write("in.csv", FIRST), write("x.log", PRODUCER), "--out", "run")
    write("in.csv", HEADER + "a,4,1010\n")
    quickly("import", "in.csv", write("x.log", PRODUCER * 2), "--out", "run")
    assert len(figures()) == 7 + 3


def test_two_forms_of_a_table_in_one_folder_are_refused(work):
    write("in/1.csv", FIRST), write("in/2.csv", CORRECTED)
    assert "count twice" in quickly("import", "in", "--out", "run", status=2).stderr
    assert not Path("run").exists()


def test_a_run_that_the_first_release_imported_opens_as_it_was_and_knows_its_table(work):
    made = FIXTURES / "imported-format-1"
    shutil.copytree(made / "run", "run")
    with (made / "results.csv").open() as file:
        then = list(csv.DictReader(file))
    assert picked(rows_of("results", "run"), *then[0]) == picked(then, *then[0])
    assert not quickly("results", "run").stderr
    assert "already in the run" in quickly("import", made / "sheet.csv", "--out", "run").stderr
    shorter = "".join((made / "sheet.csv").read_text().splitlines(keepends=True)[:-1])
    assert (
        "--replace" in quickly("import", write("s.csv", shorter), "--out", "run", status=2).stderr
    )


@pytest.mark.parametrize(
    "step",
    [(ClusterFolder, "add_imported_trial", 3), (RunFolder, "update", 2), (shutil, "move", 7)],
)
def test_a_replacement_that_dies_leaves_the_old_or_the_new(work, monkeypatch, step):
    quickly("import", write("in.csv", FIRST), "--out", "run")
    quickly("import", write("new.csv", CORRECTED), "--out", "fresh")
    old, new = figures(), figures("fresh")
    owner, name, fatal = step
    real, calls = getattr(owner, name), []

    def dying(*arguments, **keywords):
        calls.append(name)
        if len(calls) == fatal:
            raise OSError("killed")
        return real(*arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, dying)
        quickly("import", write("in.csv", CORRECTED), "--out", "run", "--replace", status=1)
    assert figures() == (new if name == "move" else old)
    quickly("import", "in.csv", "--out", "run", "--replace")
    assert (figures(), len(list(work.glob("run/clusters/*/trials/*")))) == (new, 4)


@pytest.mark.slow
def test_imports_at_once_take_turns(work):
    for n in range(120):
        write(f"in/{'ab'[n % 2]}/{n}.log", f"# {n}\n{PRODUCER}")
    imports = [in_background("import", path, "--out", "run") for path in ("in", "in", "in/a")]
    assert [each.communicate(timeout=120) and each.returncode for each in imports] == [0, 0, 0]
    assert len(figures()) == 120
    assert len(RunFolder(work / "run").clusters()) == 2


def test_a_folder_of_repeats_with_other_files(work):
    for n, folder in enumerate(["gp2/trial-1", "gp2/Run 2", "gp3/cluster-1/rep1", "gp3/cluster-2"]):
        write(f"in/{folder}/producer.log", f"# {n}\n{PRODUCER}")
    write("in/gp2/trial-1/vmstat.txt", " r  b   swpd   free\n 2  0      0 812340\n")
    write("in/package.json", '{"name": "x"}')
    write("in/README.md", "| candidate | records/s |\n|---|---|\n| gp2 | 56,359 |\n")
    said = quickly("import", "in", "--out", "run").stderr
    assert [row[:2] for row in figures()] == [
        *[("gp2", "imported")] * 2,
        ("gp3", "cluster-1"),
        ("gp3", "cluster-2"),
    ]
    for part in (
        "vmstat.txt holds no",
        "package.json holds no",
        "README.md repeats",
        "gp3: 2 trials on 2",
    ):
        assert part in said
    write("empty/notes.txt", "hello")
    assert "notes.txt holds no" in quickly("import", "empty", "--out", "other", status=2).stderr


def test_a_dry_run_writes_nothing(work):
    write("in.csv", "candidate,acks,records_per_s\na,1,1000\na,all,0\nTotal,,1000\n")
    assert quickly("import", "in.csv", "--out", "run", "--dry-run").stdout.splitlines() == [
        "Candidates (1):",
        "  a: 2 trials on 1 cluster",
        "Workloads and points (2):",
        "  produce: acks=1",
        "  produce: acks=all",
        "Skipped (1):",
        '  in.csv, row 4: "Total" summarises other rows.',
        "Warnings (1):",
        "  in.csv: failed: it counted no records.",
        "Would import 2 trials (1 failed).",
    ]
    assert [path.name for path in work.iterdir()] == ["in.csv"]
