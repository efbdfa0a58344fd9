"""Tiered storage: study validation, topic settings, and a plug-in that the study names."""

from unittest.mock import patch

import pytest

import kafkabench as kb
from helpers import quickly, server_process, write
from kafkabench.cluster.artifacts import fetch_kafka
from kafkabench.cluster.remote_storage import plug_in
from kafkabench.load import remote_tier, volume_space
from kafkabench.load.admin import Admin
from kafkabench.load.remote_cleanup import delete_remote_data
from kafkabench.planning.confirmation import study_to_run
from kafkabench.planning.rehearsal import shrunk
from kafkabench.study.tiering import TieredStorage
from kafkabench.study.values import GIB, MIB
from lab import running

STUDY = """
    cluster: {tiered_storage: true}
    workloads: {name: w, duration: 60s, topic: {local_retention: 20s}, producers: {rate: 10MiB}}
"""
OWN = "cluster.tiered_storage={class_name: a.B, jars: study.yml, settings: {%s}}"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("cluster.tiered_storage=no", "local_retention needs tiered_storage: true"),
        ("cluster.tiered_storage=s3", "give true, false, or a plug-in's class_name and jars"),
        ("cluster.tiered_storage={class_name: a.B}", "both class_name and jars"),
        ("cluster.tiered_storage={class_name: a.B, jars: .}", "nor a folder with jars"),
        (OWN % "storage.aws.secret.access.key: hunter2", "is a secret"),
        ("cluster.kafka=3.6.1", "needs Kafka 3.9 or later"),
        ("cluster.provider={kind: ssh, brokers: a}", "needs the local provider"),
        ("workloads.topic.settings={local.retention.ms: 1}", "remove local.retention.ms"),
        ("workloads.topic.local_retention=20", "not a time with its unit"),
    ],
)
def test_a_study_that_cannot_be_tiered_is_refused(work, change, cause):
    said = quickly("plan", write("study.yml", STUDY), "--set", change, status=2).stderr
    assert (cause in said, "hunter2" in said) == (True, False), said


def test_segments_close_several_times_and_a_small_volume_loses_no_record(work):
    study = study_to_run(write("study.yml", STUDY))
    (load,) = study.workloads
    settings = remote_tier.topic_settings(load, 1)
    assert (settings["local.retention.ms"], settings["segment.ms"]) == ("20000", "20000")
    assert int(settings["segment.bytes"]) == pytest.approx(40 * MIB, rel=0.001)
    bounds = volume_space.retention(load, 1, GIB // 4, {})
    assert set(bounds) == {"local.retention.bytes", "segment.bytes"}

    small = shrunk(study)
    assert small.candidates[0].tiered_storage.is_folder
    assert small.workloads[0].duration >= 10


@pytest.mark.kafka
def test_teardown_empties_a_store_of_the_users_or_says_what_is_left(work, monkeypatch):
    store = work / "the secret store"
    monkeypatch.setenv("STORE", str(store))
    tiering = {
        "class_name": "org.apache.kafka.server.log.remote.storage.LocalTieredStorage",
        "jars": str(plug_in(TieredStorage(), fetch_kafka("4.1.1"))),
        "settings": {"dir": "${env:STORE}"},
    }

    def leave_a_topic(lab):
        Admin(lab.inner).delete_all()
        topic = {"partitions": 1, "local_retention": "1s"}
        with patch.object(Admin, "delete_all"):
            (row,) = lab.measure(duration="4s", topic=topic, producers={"rate": 100})
        assert (row["status"], bool(list(store.rglob("*.log")))) == ("ok", True)
        return lab.topic

    def use(lab):
        topics.append(leave_a_topic(lab))
        delete_remote_data(lab.inner)
        assert not list(store.rglob("*.log"))
        topics.append(leave_a_topic(lab))
        server_process(lab.cluster.id, "broker-1").kill()

    topics, keys = [], f"{{heap: 300m, tiered_storage: {tiering}}}"
    with pytest.raises(kb.KafkabenchError) as caught, running(work, keys, warmup="none") as lab:
        use(lab)
    assert [topic in str(caught.value) for topic in topics] == [False, True]
    assert lab.inner.folder.record.state == "removed"
    assert topics[1] in quickly("teardown", "run", status=1).stderr
    stored = b"".join(file.read_bytes() for file in (work / "run").rglob("*") if file.is_file())
    assert str(store).encode() not in stored
