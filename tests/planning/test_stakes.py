"""`plan` puts a study's cost beside what the study could save."""

import json

import pytest

import kafkabench as kb
from bills import printed, with_sets
from helpers import FIXTURES, quickly, rows_of, write
from kafkabench.planning.confirmation import study_to_run
from kafkabench.planning.expected_ratio import expected_ratio

STUDY = """
    cluster:
      provider: {kind: aws, region: us-east-1, zones: 3}
      brokers: 3
      volumes: {name: data, kind: ebs, size: 500GiB}
    load_generators: {instance_type: c5.large}
    candidates: {matrix: {instance_type: [r6g.xlarge, m7g.large]}}
    target: {mib_per_s: 100, consumer_groups: 2, retention: 3d}
    workloads:
      name: w
      duration: 10m
      producers: {rate: 50MiB, payload: json, record_bytes: 2000, settings: {linger.ms: 50}}
"""


def planned(*changes):
    study = write("study.yml", STUDY)
    return json.loads(quickly("plan", study, *with_sets(changes), "--format", "json").stdout)


def test_a_study_of_machines_can_save_at_most_the_machines_and_names_a_larger_saving(work):
    stake, rows = planned()["at_stake"], printed(STUDY)
    cheapest, dearest = rows
    without_machines = min(row["usd_per_month"] - row["machines_usd"] for row in rows)
    assert stake["bill_usd"] == pytest.approx(dearest["usd_per_month"])
    assert stake["saving_usd"] == pytest.approx(
        dearest["usd_per_month"] - without_machines, abs=0.01
    )
    assert stake["saving_usd"] > dearest["usd_per_month"] - cheapest["usd_per_month"]
    said = quickly("plan", "study.yml").stdout
    largest = max(float(row["saves_usd"] or 0) for row in rows_of("savings", "study.yml"))
    assert f"At stake  at most about {stake['saving_usd']:,.0f} USD a month" in said
    assert f"{largest:,.0f} USD a month could come from a managed service" in said


def test_a_study_that_costs_more_than_it_can_save_gets_a_warning(work):
    warning = "The study costs more than it could save in a year."
    assert warning not in planned()["warnings"]
    assert warning in planned("workloads.duration=100h", "target.mib_per_s=1")["warnings"]


def test_traffic_is_estimated_after_compression(work):
    def traffic(*changes):
        return sum(item["cost"] for item in planned(*changes)["items"] if "traffic" in item["item"])

    zstd = "workloads.producers.settings={linger.ms: 50, compression.type: zstd}"
    assert 2 < traffic() / traffic(zstd) < 3
    assert traffic(zstd, "workloads.producers.payload=random") == pytest.approx(traffic())


def test_the_expected_ratio_is_a_little_below_that_of_real_trials(work):
    run = FIXTURES / "four-codecs"
    measured = kb.Results(run).trials.groupby("point")["compression_ratio"].mean()
    study = study_to_run(run / "study.yml")
    for point in study.all_points(study.candidates[0]):
        assert 0.7 < expected_ratio(point.load) / measured[point.label] < 1.01


def test_plan_says_that_it_counts_a_search_at_its_time_limit(work):
    search = "clusters: 3\nworkloads: {name: w, duration: 5s, search: {time_limit: 1h}}"
    found = json.loads(quickly("plan", write("search.yml", search), "--format", "json").stdout)
    assert found["searches"] == 3
    assert found["hours"] == pytest.approx(3, abs=0.2)
    assert "time limit" in quickly("plan", "search.yml").stdout
    assert "time limit" not in quickly("plan", write("study.yml", STUDY)).stdout


def test_the_larger_saving_starts_from_the_studys_baseline_as_in_savings(work):
    write("study.yml", """
        target: {mib_per_s: 200, retention: 7d, cloud: aws, region: us-east-1}
        candidates:
          - {name: new, instance_type: m7g.xlarge, brokers: 3}
          - {name: old, instance_type: m5.4xlarge, brokers: 3}
        comparisons: [{subject: new, baseline: old}]
        workloads: [{name: w, duration: 5s}]
    """)  # fmt: skip
    stake = json.loads(quickly("plan", "study.yml", "--format", "json").stdout)["at_stake"]
    largest = max(float(row["saves_usd"] or 0) for row in rows_of("savings", "study.yml"))
    assert stake["change_usd"] == pytest.approx(largest, abs=0.01)
