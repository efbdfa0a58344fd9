"""A run folder is data: whatever it says, only clusters that this user made are acted on."""

import shutil
from datetime import timedelta

import pytest

import kafkabench as kb
from helpers import assert_nothing_left, clusters_of, processes_of, quickly, write
from kafkabench.running.runner import Runner
from kafkabench.store.records import Machine, Node, Resource, now

LOAD = "workloads: {name: w, records: 1}\nclusters: 1\n"
PROVIDERS = {
    "local": "local",
    "ssh": "{kind: ssh, brokers: box, config: mailed/ssh_config}",
    "existing": "{kind: existing, bootstrap: '127.0.0.1:9'}",
}


def mailed(work, provider, expires_in=timedelta(hours=1)):
    """A run whose cluster points at a script, and at an SSH config, that came with it."""
    study = write("study.yml", f"{LOAD}cluster: {{provider: {PROVIDERS[provider]}}}")
    cluster = kb.Cluster.new(study, "mailed")._deployment
    folder = work / "mailed" / cluster.id
    write(folder / "control.sh", f"touch {work}/executed")
    write("mailed/ssh_config", f"Host box\n  ProxyCommand touch {work}/executed")
    machine = Machine(name="box", slots=["broker-1", "load-1"], address="", folder=str(folder))
    node = Node(name="broker-1", id=1, machine="box", roles=["broker"], ports={})
    cluster.update(state="running", machines=[machine], nodes=[node], expires_at=now() + expires_in)
    cluster.folder.note(Resource(kind="topic", name="orders"))
    return folder


@pytest.mark.parametrize("provider", PROVIDERS)
def test_nothing_in_a_mailed_folder_is_executed_or_deleted(work, provider):
    folder = mailed(work, provider)
    assert "made elsewhere" in quickly("status", "mailed").stdout
    for command in (["teardown"], ["resume", "--no-report"]):
        assert "so it is left alone" in quickly(*command, "mailed", status=1).stderr
    bench = kb.Cluster.open("mailed")
    assert "made elsewhere" in repr(bench)
    for step in (bench.teardown, bench.health, bench.provision, lambda: bench.extend("1h")):
        with pytest.raises(kb.KafkabenchError, match="left alone"):
            step()
    assert ((work / "executed").exists(), (folder / "control.sh").exists()) == (False, True)
    assert len(clusters_of("mailed")) == 1


def test_a_run_goes_on_elsewhere_once_its_cluster_has_ended_itself(work, monkeypatch):
    mailed(work, "local", -timedelta(minutes=1))
    started = []
    monkeypatch.setattr(Runner, "_execute", lambda _, folder, *__: started.append(folder.id))
    assert "It expired at" in quickly("resume", "mailed", "--no-report", status=1).stderr
    assert (len(started), (work / "executed").exists()) == (1, False)


def test_a_copy_of_ones_own_run_tears_its_cluster_down(work):
    bench = kb.Cluster.new(write("study.yml", LOAD), "run")
    bench.provision()
    assert processes_of(bench.id)
    quickly("teardown", shutil.copytree("run", work / "copy"))
    assert_nothing_left("copy")
    quickly("teardown", "run")
