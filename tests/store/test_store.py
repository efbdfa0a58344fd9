"""Run folders: format 1 opens for ever, and unlike things are never pooled."""

import csv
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
    """Beside the folder stand its results as the first release gave them.

    Only judgements and the compression ratio may be corrected.
    """
    with FORMAT_1.with_suffix(".csv").open() as file:
        released = list(csv.DictReader(file))
    corrected = ("bottleneck", "evidence", "burst", "compression_ratio")
    facts = [name for name in released[0] if name not in corrected]
    assert len(released) == 18
    assert [[row[name] for name in facts] for row in rows_of("results", run)] == [
        [row[name] for name in facts] for row in released
    ]
    results = kb.Results(run)
    for table, name in (
        (results.windows, "windows"),
        (results.samples, "samples"),
        (results.latencies, "latency"),
    ):
        assert (
            len(table)
            == sum(len(file.read_text().splitlines()) - 1 for file in run.rglob(f"{name}.csv"))
            > 0
        )
    assert RunFolder(run).study().name == "format-1"
    assert results.decision()["verdict"].tolist() == ["meets"]
    assert set(results.compare()["candidate"]) == {"acks=all", "volume=memory"}
    assert "12 ok, 0 suspect, 0 failed, 0 to go" in quickly("status", run).stdout


def test_a_later_format_gets_a_message(run):
    edit(run / "run.json", lambda record: record | {"format": 2})
    assert "Upgrade" in quickly("results", run, status=2).stderr


def test_a_trial_is_never_overwritten(run):
    cluster = RunFolder(run).clusters()[0]
    with pytest.raises(KafkabenchError, match="never overwritten"):
        cluster.save_trial(cluster.trials()[0])


def test_a_copy_counts_once_and_one_name_on_two_specs_is_two_candidates(run, work):
    other = shutil.copytree(run, work / "other")
    assert rows_of("results", run, other) == rows_of("results", run)
    edit(
        other / "run.json",
        lambda r: (
            r | {"id": "r-other", "candidates": [r["candidates"][0] | {"fingerprint": "f" * 12}]}
        ),
    )
    for file in other.glob("clusters/*/trials/*/trial.json"):
        edit(
            file,
            lambda t: t | {"id": t["id"] + "x", "settings": t["settings"] | {"partitions": "99"}},
        )
    rows = rows_of("results", run, other)
    assert len({row["candidate"] for row in rows}) == 2
    assert len({row["workload"] for row in rows}) == 2 * 4


def test_teardown_of_a_mailed_run_removes_no_strangers_folder(run, work):
    precious = write("precious/file", "mine").parent.absolute()
    file = next(run.glob("clusters/*/cluster.json"))
    edit(
        file,
        lambda c: (
            c | {"state": "running", "machines": [c["machines"][0] | {"folder": str(precious)}]}
        ),
    )
    assert "left alone" in quickly("teardown", run, status=1).stderr
    assert (precious / "file").exists()


@pytest.mark.parametrize(
    "record", records.Record.__subclasses__(), ids=lambda record: record.__name__
)
def test_a_field_that_is_left_out_when_empty_reads_back_as_empty(record):
    nullable = [
        field for field in record.model_fields.values() if type(None) in get_args(field.annotation)
    ]
    assert [field.default for field in nullable] == [None] * len(nullable)


def test_a_run_is_read_again_once_any_of_its_files_has_changed(work):
    run = shutil.copytree(FORMAT_1, work / "run")
    before = kb.Results(run)
    assert kb.Results(run)._data is before._data
    file = next(path for path in run.rglob("trial.json") if '"ok"' in path.read_text())
    file.write_text(file.read_text().replace('"ok"', '"failed"'))
    failed = [(each.trials["status"] == "failed").sum() for each in (before, kb.Results(run))]
    assert failed[1] > failed[0]


def test_a_stored_ratio_is_corrected_when_it_is_read_and_its_file_is_not(work):
    run = shutil.copytree(FIXTURES / "four-codecs", work / "run")
    before = {file: file.read_bytes() for file in run.rglob("trial.json")}
    trials = kb.Results(run).trials
    assert set(trials["ratio_basis"]) == {"network bytes"}
    expected = trials["mib_per_s"] / trials["network_mib_per_s"]
    assert trials["compression_ratio"].tolist() == pytest.approx(expected.tolist(), rel=1e-3)
    assert (trials.query("point == 'compression.type=none'")["compression_ratio"] < 1).all()
    assert {file: file.read_bytes() for file in run.rglob("trial.json")} == before
