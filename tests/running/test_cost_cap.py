"""No trial starts whose estimate would take a run past max_cost_usd."""

import pytest

import kafkabench as kb
from helpers import assert_nothing_left, clusters_of, kafkabench, quickly, rows_of, write
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import CostCapError
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning.order import Slot
from kafkabench.running import runs
from kafkabench.running.spending import spent_usd, within_cap
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Role

# Each trial sends 1 MB, which costs a dollar.
STUDY = """
    cluster: {heap: 300m, price: {what: traffic, amount: 1000, per: gb}}
    clusters: 2
    repeats: 3
    warmup: none
    workloads: {name: w, records: 1000, producers: {record_bytes: 1000}}
"""


def with_cap(usd, **overrides):
    """A run whose cap is below its whole estimate, as after `resume --max-cost-usd`."""
    kb.Cluster.new(write("study.yml", STUDY), "run", overrides=overrides).teardown()
    run = RunFolder(kb.Cluster.open("run")._deployment.run.path)
    run.update(study=run.record.study | {"max_cost_usd": usd})
    return run


@pytest.mark.kafka
def test_a_run_stops_before_the_trial_that_would_pass_its_cap(work):
    run = with_cap(2.5)
    said = kafkabench("resume", "run", "--no-report", status=1).stderr
    assert "its next trial would add about 1.00" in said
    assert [row["status"] for row in rows_of("results", "run")] == ["ok", "ok"]
    assert 2 < sum(spent_usd(run, each) for each in run.clusters()) < 2.5
    assert [each.record.error for each in run.clusters()] == [None, None]
    assert_nothing_left("run")
    assert "--max-cost-usd" in quickly("resume", "run", "--no-report", status=1).stderr
    assert len(clusters_of("run")) == 2  # none is started that could measure nothing


def test_a_trial_that_is_running_on_a_parallel_cluster_counts(work):
    run = with_cap(1.5)
    one, other = (Deployment(run, runs.add_cluster(run, Slot("study", n))) for n in (1, 2))
    trial = PlannedTrial(one.study.all_points(one.candidate)[0], "measure")
    with within_cap(one, trial), pytest.raises(CostCapError), within_cap(other, trial):
        pass
    with within_cap(other, trial):
        assert other.record.reserved_usd == pytest.approx(1)


def test_unthrottled_load_is_estimated_at_the_fastest_rate_so_far(work):
    with_cap(200, **{"workloads.records": None, "workloads.duration": "1s"})
    cluster = kb.Cluster.open("run")._deployment
    trial = PlannedTrial(cluster.study.all_points(cluster.candidate)[0], "measure")
    with within_cap(cluster, trial):  # at the 100 MiB/s that the plan assumes
        assert cluster.record.reserved_usd == pytest.approx(104.86, abs=0.01)
    role = Role(role="producer", records=0, records_per_s=1, mib_per_s=300)
    fast = cluster.folder.begin_trial(workload="w", point="", purpose="warmup", roles=[role])
    cluster.folder.save_trial(fast)
    with pytest.raises(CostCapError, match=r"about 314\.57"), within_cap(cluster, trial):
        pass


def test_a_refused_resume_leaves_the_cap_as_it_was(work):
    run = with_cap(2.5)
    assert "--max-cost-usd" in quickly("resume", "run", "--max-cost-usd", "nan", status=2).stderr
    with run.held():
        said = quickly("resume", "run", "--max-cost-usd", "999", status=1).stderr
    assert "Another kafkabench" in said
    assert RunFolder(run.path).study().max_cost_usd == 2.5
