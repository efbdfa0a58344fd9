"""Tests of follower fetching: study validation, and the check of each trial."""

import pytest

from helpers import write
from kafkabench.errors import InputError
from kafkabench.load.drivers.java_driver_results import Worker, rack_findings
from kafkabench.planning.rehearsal import shrunk
from kafkabench.study.loading import load_study

STUDY = """
    cluster: {brokers: 3, racks: 3}
    workloads: {name: w, records: 10, consumers: {follower_fetch: true}}
"""


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cluster.racks": None}, "has neither"),
        ({"cluster.racks": 4}, "at least 4 brokers"),
        ({"workloads.topic.replicas": 2}, "a replica in each of the 3 racks"),
        ({"workloads.driver": "wire"}, "cannot honour follower_fetch"),
        ({"workloads.driver": "stock"}, "cannot honour follower_fetch"),
    ],
)
def test_a_study_that_would_read_from_leaders_after_all_is_refused(work, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_study(write("study.yml", STUDY), changes)


def test_it_can_be_rehearsed(work):
    (candidate,) = shrunk(load_study(write("study.yml", STUDY))).candidates
    assert candidate.racks == candidate.brokers > 1


def test_one_consumer_that_read_from_another_rack_makes_the_trial_suspect(work):
    load = load_study(write("study.yml", STUDY)).workloads[0]
    near, far = (
        Worker("c", "h", {"records": "9", "fetched_bytes": "100", "own_rack_bytes": own})
        for own in ("99", "33")
    )
    assert rack_findings(load, [near]) == []
    (finding,) = rack_findings(load, [near] * 20 + [far])
    assert (finding.status, "only 33%" in finding.reason) == ("suspect", True)
