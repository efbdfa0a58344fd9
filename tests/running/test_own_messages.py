"""A run keeps using the sample messages that it began with, and its paper describes them."""

import hashlib
import shutil

import pytest

import kafkabench as kb
from helpers import clusters_of, quickly, text_of, write
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import new_id
from papers import whitepaper

STUDY = """
    cluster: {heap: 300m}
    clusters: 2
    warmup: none
    workloads: {name: w, records: 200, producers: {files: own.txt, rate: 100KB}}
"""
FIRST, SECOND = ("a" * 231 + "\n") * 300, ("b" * 100 + "\n") * 50


def test_a_run_stores_what_it_read_and_resume_refuses_anything_else(work):
    file = write("own.txt", FIRST)
    kb.Cluster.new(write("study.yml", STUDY), "run").teardown()
    (pinned,) = RunFolder(work / "run").record.messages
    assert (pinned.count, pinned.mean_bytes) == (300, 231)
    assert pinned.sha256 == hashlib.sha256(file.read_bytes()).hexdigest()

    for content, cause in [(SECOND, "now holds 50 messages"), ("\0", "is binary"), (None, "not a")]:
        write(file, content) if content else file.unlink()
        said = quickly("resume", "run", status=2).stderr
        assert cause in said
        assert "Put the original back" in said
        assert len(clusters_of("run")) == 1
        quickly("status", "run")
        quickly("teardown", "run")


def test_notebooks_give_changed_messages_a_run_of_their_own(work):
    write("own.txt", FIRST)
    first = kb.Cluster.new(write("study.yml", STUDY), None)
    first.teardown()
    write("own.txt", SECOND)
    assert kb.Cluster.new("study.yml", None)._deployment.run.path != first._deployment.run.path


@pytest.mark.kafka
def test_a_file_that_changes_between_trials_is_refused_and_the_paper_describes_it(work):
    write("own.txt", FIRST)
    bench = kb.Cluster.new(write("study.yml", STUDY), "run")
    for step in (bench.provision, bench.prepare_volumes, bench.install, bench.configure):
        step()
    bench.start()
    (trial,) = bench.pending("produce")
    bench.measure(trial)
    write("own.txt", SECOND)
    for again in bench.pending("produce"):  # its rate in records has changed with the file
        with pytest.raises(kb.KafkabenchError, match="has changed"):
            bench.measure(again)
    with pytest.raises(kb.KafkabenchError, match="has changed"):
        bench.measure(trial)
    bench.teardown()

    results = kb.Results("run")
    assert results.trials["records"].tolist() == [200]
    setup = text_of(whitepaper("run").setup().html)
    assert "own.txt: 300 messages, mean 231 B, no keys" in setup
    assert "payload=" not in setup

    other = RunFolder(shutil.copytree("run", work / "other"))
    (pinned,) = other.record.messages
    other.update(id=new_id("run"), messages=[pinned.model_copy(update={"sha256": "0" * 64})])
    (record,) = other.path.rglob("trial.json")
    record.write_text(record.read_text().replace(record.parent.name, "t-other"))
    record.parent.rename(record.parent.with_name("t-other"))
    assert kb.Results(["run", "other"]).trials["workload"].nunique() == 2
