"""Tests, without a broker, of signals and failed checks that stop a run."""

import shutil
import signal
from pathlib import Path

import nbformat
import psutil
import pytest

import kafkabench as kb
from helpers import (
    assert_nothing_left,
    clusters_of,
    in_background,
    processes_of,
    quickly,
    wait_for,
    write,
)
from kafkabench.store.records import Resource

SLEEP = "import pathlib, time\npathlib.Path({flag!r}).touch()\ntime.sleep(600)"


LOSSES = {
    "deleted": "shutil.rmtree(run)",
    "moved": "shutil.move(run, run + '-moved')",
    "damaged": "pathlib.Path(run, 'clusters', cluster, 'cluster.json').write_text('{')",
}


def assert_removed(record):
    assert record.machines
    wait_for(lambda: not processes_of(record.id), 10)
    assert not Path(record.machines[0].folder).exists()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.slow
def test_a_run_that_loses_its_folder_still_removes_its_cluster(work, loss):
    quickly("init", ".")
    notebook = nbformat.read("notebooks/02_tune.ipynb", 4)
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", []))
    lose = f"import pathlib, shutil\nshutil.copytree(run, run + '-before')\n{LOSSES[loss]}"
    notebook.cells = [parameters, nbformat.v4.new_code_cell(lose)]
    nbformat.write(notebook, "notebooks/02_tune.ipynb")
    write("study.yml", "cluster: {heap: 300m}\nworkloads: [{name: w, records: 1}]")
    runner = in_background("run", "study.yml", "--out", "run")
    said = runner.communicate(timeout=120)[0]
    (cluster,) = clusters_of("run-before")
    assert_removed(cluster.record)
    assert runner.returncode == 1
    assert f"Cluster {cluster.id} was removed without saving its logs" in said
    assert "Traceback" not in said
    if loss == "damaged":
        assert "Nothing of this run is left up" in quickly("teardown", "run").stderr


def test_a_notebook_removes_a_cluster_whose_run_folder_is_gone(work):
    cluster = kb.Cluster.new(write("study.yml", "workloads: [{name: w, records: 1}]"), "run")
    cluster.provision()
    record = clusters_of("run")[0].record
    shutil.rmtree("run")
    with pytest.raises(kb.KafkabenchError, match=r"cannot be used.*was removed"):
        cluster.teardown()
    assert_removed(record)


def test_teardown_removes_a_cluster_whose_record_is_damaged(work):
    kb.Cluster.new(write("study.yml", "workloads: [{name: w, records: 1}]"), "run").provision()
    (folder,) = clusters_of("run")
    record = folder.record
    write(folder.path / "cluster.json", "")
    assert "was removed" in quickly("teardown", "run").stderr
    assert_removed(record)
    assert "Nothing of this run is left up" in quickly("teardown", "run").stderr


def test_teardown_keeps_naming_a_topic_that_a_damaged_cluster_left(work):
    study = "cluster: {provider: {kind: existing, bootstrap: '127.0.0.1:9'}}\n"
    kb.Cluster.new(
        write("study.yml", study + "workloads: {name: w, records: 1}"), "run"
    ).provision()
    (folder,) = clusters_of("run")
    record = folder.record
    folder.note(Resource(kind="topic", name="kafkabench-abc"))
    write(folder.path / "cluster.json", "")
    for _ in range(2):
        said = quickly("teardown", "run", status=1).stderr
        assert ("topic kafkabench-abc" in said, "may still be up" in said) == (True, False)
    assert_removed(record)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
@pytest.mark.slow
def test_a_signal_ends_the_kernel_and_tears_the_cluster_down(work, number):
    quickly("init", ".")
    notebook = nbformat.read("notebooks/02_tune.ipynb", 4)
    notebook.cells = [nbformat.v4.new_code_cell(SLEEP.format(flag=str(work / "asleep")))]
    nbformat.write(notebook, "notebooks/02_tune.ipynb")
    write("study.yml", "cluster: {heap: 300m}\nworkloads: [{name: w, records: 1}]")
    runner = in_background("run", "study.yml", "--out", "run")
    wait_for((work / "asleep").exists)
    (cluster,) = clusters_of("run")
    assert cluster.record.machines
    kernels = psutil.Process(runner.pid).children()
    assert kernels
    runner.send_signal(number)
    assert "kafkabench resume run" in runner.communicate(timeout=90)[0]
    assert runner.returncode != 0
    wait_for(lambda: not any(k.is_running() and k.status() != "zombie" for k in kernels), 30)
    assert_nothing_left("run")


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("{volumes: {name: ram, kind: tmpfs, size: 900TiB}}", 'Volume "ram"'),
        ("{volumes: {name: big, size: 900TiB}}", "to spare"),
        ("{heap: 900TiB}", "more than is free"),
        ("{kafka: 3.9.1, metadata: zookeeper, controllers: {heap: 900TiB}}", "more than is free"),
        ("{jdk: /nowhere}", "does not run"),
    ],
)
def test_what_would_stop_a_run_stops_it_before_it_starts(work, cluster, message):
    write("study.yml", f"cluster: {cluster}\nworkloads: [{{name: w, records: 1}}]")
    assert message in quickly("doctor", "study.yml", status=1).stdout
    assert message in quickly("run", "study.yml", "--out", "run", status=1).stderr
    assert not (work / "run").exists()
