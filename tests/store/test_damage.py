"""Each kind of file in a run folder, cut, emptied and deleted."""

import shutil
import warnings
from pathlib import Path

import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of, text_of
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Resource

CLUSTER = "clusters/c-89fc230e9705"
TRIAL = "t-bb59aec11c1d"  # it has every kind of file
SERIES = ["windows.csv", "latency.csv", "samples.csv"]
KINDS = [
    *("run.json", "study.yml", f"{CLUSTER}/cluster.json", f"{CLUSTER}/ledger.json"),
    *(f"{CLUSTER}/trials/{TRIAL}/{name}" for name in ["trial.json", *SERIES]),
]
HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
}
COMMANDS = ["status", "results", "compare", "rank", "bill", "teardown"]


def copied(name="run"):
    return Path(shutil.copytree(FIXTURES / "run-format-1", name))


def resealed(run):
    """The run as it would be stored today, with the length of each file in its trial's record."""
    for folder in RunFolder(run).clusters():
        for trial in folder.trials():
            (folder.trial_path(trial.id) / "trial.json").unlink()
            folder.save_trial(trial)
    return run


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    run = copied(tmp_path_factory.mktemp("whole") / "run")
    return {name: quickly(name, run).stdout for name in COMMANDS[:-1]}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: Path(kind).name)
@pytest.mark.slow
def test_every_command_gives_the_right_figures_or_names_the_file(work, whole, kind, harm):
    run = copied()
    HARMS[harm](run / kind)
    for name in COMMANDS:
        done = quickly(name, run, status=None)
        named = Path(kind).name in done.stderr
        assert named or done.stdout == whole.get(name, ""), (name, done.stderr)
        assert done.returncode == (2 if kind == "run.json" else 0), (name, done.stderr)


@pytest.mark.parametrize("name", ["trial.json", "cluster.json"])
def test_only_what_rests_on_a_record_is_left_out(work, name):
    run = copied()
    before = rows_of("results", run)
    HARMS["cut"](run / next(kind for kind in KINDS if kind.endswith(name)))
    lost = TRIAL if name == "trial.json" else Path(CLUSTER).name
    assert rows_of("results", run) == [row for row in before if lost not in row.values()]


@pytest.mark.parametrize("stored", [lambda run: run, resealed], ids=["first release", "today"])
@pytest.mark.parametrize("name", SERIES)
@pytest.mark.slow
def test_a_series_that_is_not_whole_is_never_drawn_from(work, name, stored):
    run = stored(copied())
    path = run / CLUSTER / "trials" / TRIAL / name
    lines = path.read_text().splitlines(keepends=True)
    tables = {"windows.csv": "windows", "latency.csv": "latencies", "samples.csv": "samples"}
    harms = list(HARMS.values())
    if stored is resealed or name != "samples.csv":  # an old run has nothing to check it against
        harms.append(lambda path: path.write_text("".join(lines[: len(lines) // 2])))
    with warnings.catch_warnings(action="error"):
        before = set(getattr(kb.Results(run), tables[name])["trial"])
    for harm in harms:
        path.write_text("".join(lines))
        harm(path)
        with pytest.warns(UserWarning, match=name):
            results = kb.Results(run)
        assert before - set(getattr(results, tables[name])["trial"]) == {TRIAL}


@pytest.mark.slow
def test_the_paper_says_what_is_missing(work):
    run = copied()
    HARMS["emptied"](run / CLUSTER / "trials" / TRIAL / "latency.csv")
    HARMS["cut"](run / CLUSTER / "trials/t-426d68d5911d/trial.json")
    said = quickly("report", run, "--out", "paper").stdout
    page = text_of(Path("paper/whitepaper.html").read_text())
    for text in (said, page):
        assert f"run/{CLUSTER}/trials/{TRIAL}/latency.csv is damaged" in text
        assert "t-426d68d5911d/trial.json is damaged: its trial is left out." in text
    assert str(work) not in page


def test_teardown_does_not_pass_over_a_cluster_that_it_cannot_read(work):
    run = copied()
    RunFolder(run).clusters()[0].note(Resource(kind="instance", name="broker-1"))
    (run / CLUSTER / "cluster.json").unlink()
    assert "kafkabench leftovers" in quickly("teardown", run, status=1).stderr
