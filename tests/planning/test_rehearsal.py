"""Any study that loads can be rehearsed, in little time and space, and its report ranks nothing."""

import json
import math
import shutil

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from helpers import FIXTURES, ROOT, kafkabench, quickly, rows_of, write
from kafkabench.errors import InputError
from kafkabench.load.volume_space import bytes_per_broker
from kafkabench.planning.confirmation import study_to_run
from kafkabench.planning.rehearsal import shrunk
from kafkabench.store.folders import RunFolder
from kafkabench.study.values import MIB

SWEEPS = {
    "driver": ["client", "stock", "wire"],
    "record_bytes": ["100", "900KB", "8KB"],
    "producers": [16, 4, 1],
    "partitions": [600, 64, "brokers"],
    "replicas": [3, 1],
    "rate": [None, 48, "1600k"],
    "volume": ["nvme", "spare", "ebs"],
    "synchronous": [False, True],
    "compression.type": [None, "lz4"],
    "min.insync.replicas": [3, 1],
    "producers.settings.plugin.replication.factor": [3, 2, 1],
}


def assert_small(study):
    for candidate in study.candidates:
        assert (candidate.provider.kind, candidate.price, candidate.instance_type) == (
            "local",
            [],
            None,
        )
        assert candidate.name.startswith("stand-in for ")
        for load in (point.load for point in study.all_points(candidate)):
            assert max(load.producers.count, load.topic.replicas or 0) <= 2
            assert int(load.topic.settings.get("min.insync.replicas", 1)) <= candidate.brokers
            pace = load.producers.rate or (10 if load.producers.synchronous else math.inf)
            assert (load.duration or load.records * load.producers.count / pace) <= 13
            written = bytes_per_broker(load, candidate.brokers)
            assert written < 200 * MIB or (written == math.inf and load.duration)


@pytest.mark.parametrize("path", sorted(ROOT.glob("params/*.yml")), ids=lambda path: path.stem)
def test_every_shipped_study_shrinks_and_keeps_its_workloads(path):
    study = study_to_run(path)
    small = shrunk(study)
    assert_small(small)
    names = [workload.name for workload in study.workloads]
    always_run = study.confirmation.first if study.confirmation else names
    assert [workload.name for workload in small.workloads] == always_run
    assert len(small.candidates) <= 3


@settings(max_examples=150)
@given(
    swept=st.lists(st.sampled_from(sorted(SWEEPS)), max_size=4, unique=True),
    length=st.sampled_from(
        [{"records": "50M"}, {"duration": "20m"}, {"duration": "1m", "search": "rate"}]
    ),
    more=st.sampled_from([{}, {"phase": "storage"}, {"consumers": {"count": 8, "reads": "live"}}]),
    limited=st.sampled_from([[], ["c"], ["a", "c"]]),
)
@pytest.mark.slow
def test_any_study_that_loads_shrinks(tmp_path_factory, swept, length, more, limited):
    workload = (
        {"name": "w", "candidates": limited, "sweep": {key: SWEEPS[key] for key in swept}}
        | length
        | more
    )
    tree = {
        "cluster": {"brokers": 3, "volumes": {"name": "ebs"}},
        "candidates": [
            {"name": "a"},
            {"name": "b"},
            {"name": "c", "volumes": [{"name": "nvme"}, {"name": "spare"}]},
        ],
        "workloads": [workload, {"name": "other", "records": 1}],
    }
    try:
        study = study_to_run(write(tmp_path_factory.getbasetemp() / "any.yml", json.dumps(tree)))
    except InputError:
        assume(False)
    small = shrunk(study)
    assert_small(small)
    assert [workload.name for workload in small.workloads] == ["w", "other"]
    assert len(small.workloads[0].swept_points) <= 8 * 3


def test_a_candidate_with_settings_of_its_own_is_rehearsed_wherever_it_is_listed(work):
    text = """
        cluster: {brokers: 3, settings: {offsets.topic.replication.factor: 3},
                  jvm_options: -Xmx31g -Dkept=1}
        candidates: [{name: a}, {name: b}, {name: c}, {name: old, kafka: 2.6.0}]
        workloads: {name: w, records: 1}
    """
    first, second = shrunk(study_to_run(write("study.yml", text))).candidates
    assert (first.name, second.name, second.kafka) == (
        "stand-in for a",
        "stand-in for old",
        "2.6.0",
    )
    assert (first.settings, first.jvm_options) == (
        {"offsets.topic.replication.factor": "2"},
        ["-Dkept=1"],
    )


def test_a_count_that_the_real_cluster_could_not_meet_is_not_repaired(work):
    text = (
        "cluster: {brokers: 3, settings: {offsets.topic.replication.factor: 4}}\n"
        "workloads: {name: w, records: 1}"
    )
    assert shrunk(study_to_run(write("study.yml", text))).candidates[0].settings == {
        "offsets.topic.replication.factor": "4"
    }


def test_a_rehearsal_is_not_opened_with_real_results(work):
    RunFolder(shutil.copytree(FIXTURES / "run-format-1", work / "trial run")).update(rehearsal=True)
    said = quickly("compare", "data/published/arm-graviton2", "trial run", status=2).stderr
    assert "trial run is a rehearsal" in said


def test_a_rehearsal_ranks_no_candidates(work):
    write("rates.csv", "candidate,cluster,records_per_s\na,1,10\na,2,11\nb,3,20\nb,4,21\n")
    quickly("import", "rates.csv", "--out", "run")
    assert rows_of("compare", "run")
    RunFolder(work / "run").update(rehearsal=True)
    assert rows_of("compare", "run") == []


@pytest.mark.kafka
def test_a_managed_plan_is_rehearsed_here_over_tls(work):
    plan = '{name: B4, provider: {bootstrap: "b4.example.com:12693"}}'
    one = ["--set", f"candidates=[{plan}]", "--set", "comparisons=[]"]
    one += ["--set", "workloads=[{name: w, records: 1000, warmup: none}]"]
    study = ROOT / "params/aiven-plans.yml"
    said = kafkabench("run", study, *one, "--rehearse", "--out", "run").stdout
    assert said.strip().startswith("This is a rehearsal.")
    assert "1 of 1 measured trials ran to their end" in said
    assert {row["candidate"] for row in rows_of("results", "run")} == {"stand-in for B4"}
    config = next(work.glob("run/clusters/*/configs/broker-1.properties"))
    assert "BROKER\\:SSL" in config.read_text()
