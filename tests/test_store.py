"""Run folders: format 1 opens for ever, and unlike things are never pooled."""

import json
import shutil
from typing import get_args

import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of, write
from kafkabench.errors import KafkabenchError
from kafkabench.store import records
from kafkabench.store.folders import RunFolder

FORMAT_1 = FIXTURES / "run-format-1"


@pytest.fixture
def run(work):
    return shutil.copytree(FORMAT_1, work / "run")


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def test_format_1_opens_whole(run):
    stored = {path.parent.name: json.loads(path.read_text()) for path in run.glob("clusters/*/trials/*/trial.json")}
    results = kb.Results(run)
    assert len(stored) == 5
    assert sorted(results.trials["records_per_s"]) == sorted(
        r["records_per_s"] for t in stored.values() for r in t["roles"]
    )
    assert all(len(table) for table in (results.windows, results.samples, results.latencies))
    assert RunFolder(run).study().name == "latency"
    paper = kb.Whitepaper(results)
    assert all(section().html for section in (paper.findings, paper.setup, paper.results, paper.limits))
    assert "0 to go" in quickly("status", run).stdout


def test_a_later_format_and_a_damaged_file_get_a_message(run):
    trial = next(run.glob("clusters/*/trials/*/trial.json"))
    write(trial, "{")
    assert f"{trial} is damaged" in quickly("results", run, status=2).stderr
    edit(run / "run.json", lambda record: record | {"format": 2})
    assert "Upgrade" in quickly("results", run, status=2).stderr


def test_a_trial_is_never_overwritten(run):
    (cluster,) = RunFolder(run).clusters()
    with pytest.raises(KafkabenchError, match="never overwritten"):
        cluster.save_trial(cluster.trials()[0])


def test_a_copy_counts_once_and_one_name_on_two_specs_is_two_candidates(run, work):
    other = shutil.copytree(run, work / "other")
    assert rows_of("results", run, other) == rows_of("results", run)
    edit(
        other / "run.json",
        lambda r: r | {"id": "r-other", "candidates": [r["candidates"][0] | {"fingerprint": "f" * 12}]},
    )
    for file in other.glob("clusters/*/trials/*/trial.json"):
        edit(file, lambda t: t | {"id": t["id"] + "x", "settings": t["settings"] | {"partitions": "99"}})
    rows = rows_of("results", run, other)
    assert len({row["candidate"] for row in rows}) == 2
    assert len({row["workload"] for row in rows}) == 2


def test_teardown_of_a_mailed_run_removes_no_strangers_folder(run, work):
    precious = write("precious/file", "mine").parent.absolute()
    (file,) = run.glob("clusters/*/cluster.json")
    edit(file, lambda c: c | {"state": "running", "machines": [c["machines"][0] | {"folder": str(precious)}]})
    assert "left alone" in quickly("teardown", run, status=1).stderr
    assert (precious / "file").exists()


@pytest.mark.parametrize("record", records.Record.__subclasses__(), ids=lambda record: record.__name__)
def test_a_field_that_is_left_out_when_empty_reads_back_as_empty(record):
    nullable = [field for field in record.model_fields.values() if type(None) in get_args(field.annotation)]
    assert [field.default for field in nullable] == [None] * len(nullable)
