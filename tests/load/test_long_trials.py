"""The output of a long trial with many clients, which is larger than the limit on a log."""

import pytest

import kafkabench as kb
from helpers import assert_nothing_left, write
from kafkabench.hosts.host import MAX_LOG_BYTES
from kafkabench.load.drivers.java_driver_results import read_windows
from kafkabench.load.job import save_output
from kafkabench.store.records import Role

WINDOW = "producer-100,3599000000,3600000000,1000000,12345,123456\n"
COUNT = MAX_LOG_BYTES // len(WINDOW) + 1


@pytest.fixture
def begun(work):
    bench = kb.Cluster.new(write("study.yml", "workloads: [{name: w, records: 1}]"), "run")
    bench.provision()
    cluster = bench._deployment
    fields = {"workload": "w", "point": "", "purpose": "measure", "roles": [Role(role="producer")]}
    yield bench, cluster, cluster.folder.begin_trial(**fields)
    bench.teardown()


@pytest.mark.slow
def test_measurements_are_fetched_whole_and_logs_are_shortened(begun):
    _, cluster, trial = begun
    (host,) = cluster.hosts()
    host.put({"processes/p/windows": WINDOW * COUNT, "processes/p/stderr": WINDOW * COUNT})
    assert len(read_windows(save_output(cluster, host, trial, "p", "windows"))) == COUNT
    assert "\n[...]\n" in save_output(cluster, host, trial, "p", "stderr")
    (cluster.folder.trial_path(trial.id) / "raw/p.windows").unlink()  # to keep the teardown quick


def test_an_unreadable_file_of_an_unfinished_trial_does_not_stop_the_teardown(begun):
    bench, cluster, trial = begun
    write(cluster.folder.trial_path(trial.id) / "raw/p.windows", f"{WINDOW}[...]\n{WINDOW}")
    bench.teardown()
    assert_nothing_left("run")
    assert [each.interrupted for each in cluster.folder.trials()] == [True]
