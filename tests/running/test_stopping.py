"""Tests, without a broker, of signals and failed checks that stop a run."""

import signal

import nbformat
import psutil
import pytest

from helpers import assert_nothing_left, clusters_of, in_background, quickly, wait_for, write

SLEEP = "import pathlib, time\npathlib.Path({flag!r}).touch()\ntime.sleep(600)"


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
        ("{jdk: /nowhere}", "does not run"),
    ],
)
def test_what_would_stop_a_run_stops_it_before_it_starts(work, cluster, message):
    write("study.yml", f"cluster: {cluster}\nworkloads: [{{name: w, records: 1}}]")
    assert message in quickly("doctor", "study.yml", status=1).stdout
    assert message in quickly("run", "study.yml", "--out", "run", status=1).stderr
    assert not (work / "run").exists()
