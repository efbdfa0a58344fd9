"""Racks, moving leaders and planned faults, on three real brokers."""

import re
import shutil
from unittest.mock import patch

import pytest

import kafkabench as kb
from helpers import server_process
from kafkabench.load.admin import Admin
from kafkabench.report.words import figure
from lab import running
from papers import first_screen

pytestmark = pytest.mark.kafka
SESSION_S = 5  # in place of nine
SAFE = {
    "topic": {"replicas": 3, "settings": {"min.insync.replicas": 2}},
    "producers": {"rate": 600, "keys": 600, "settings": {"acks": "all", "linger.ms": 50}},
    "consumers": {"reads": "live"},
}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    settings = {"broker.session.timeout.ms": 1000 * SESSION_S, "broker.heartbeat.interval.ms": 500}
    settings |= {"offsets.topic.num.partitions": 3}
    keys = f"{{brokers: 3, racks: 3, heap: 300m, settings: {settings}}}"
    with running(tmp_path_factory.mktemp("three"), keys, warmup="none") as lab:
        yield lab


def test_consumers_follow_their_rack_and_wire_a_leader(three):
    load = {"duration": "2s", "producers": {"rate": 1000, "record_bytes": 1000, "keys": 600}}
    shares = {}
    for nearest in (False, True):
        consumers = {"count": 3, "reads": "live", "follower_fetch": nearest}
        _, row = three.measure(**load, consumers=consumers)
        assert (row["records"], "own rack" in (row["reason"] or "")) == (6000, False)
        shares[nearest] = row["own_rack_pct"]
    assert (shares[False], shares[True] > 95) == (pytest.approx(100 / 3, abs=3), True)

    three.ask("topics")
    producers = {"rate": 200, "settings": {"acks": "all"}}
    with (
        patch.object(Admin, "delete_all"),
        three.measuring(
            driver="wire", duration="7s", topic={"partitions": 1}, producers=producers
        ) as rows,
    ):
        assert three.ask(f"move {three.topic}") == "true"
        assert not rows.done()
    (row,) = rows.result()
    assert (row["records"], row["stored_records"]) == (
        1400,
        int(three.ask(f"read {three.topic}").split()[0]),
    )
    # A request that was waiting for its replicas at that very moment is sent again, and the
    # trial then says so.
    assert row["stored_records"] >= 1400
    assert ("duplicates" in (row["reason"] or "")) == (row["stored_records"] > 1400)


def test_a_kill_stalls_for_seconds_a_clean_stop_for_less_and_neither_loses_a_record(three):
    crash = [{"at": "3s", "kill": "broker"}, {"at": "9s", "start": "broker"}]
    killed, read = three.measure("measure", duration="40s", events=crash, **SAFE)
    assert killed["status"] == "ok", killed["reason"]
    assert SESSION_S - 1 < killed["longest_stall_s"] < SESSION_S + 6
    assert (read["records"], read["lost_records"], read["duplicate_records"]) == (24_000, 0, 0)
    assert (killed["fault"][:12], killed["hit_controller"]) == ("kill broker-", False)
    assert killed["p99_during_ms"] > max(3000, killed["p99_before_ms"])
    assert 0 < killed["recovery_s"] < 40 - 9
    assert three.ask("balance") == "0 3"

    opening = first_screen(three.run)
    assert "A crash of a broker stalls writes for" in opening
    assert "was killed (SIGKILL)" in opening
    assert "kill" in kb.Results(three.run).plot_events().svg

    stopped, read = three.measure(duration="6s", events={"at": "2s", "stop": "zone"}, **SAFE)
    assert (stopped["status"], stopped["down"], read["lost_records"]) == ("ok", "zone", 0)
    assert stopped["longest_stall_s"] < killed["longest_stall_s"] / 2
    assert three.ask("balance") == "0 3"
    assert three.cluster.health()["running"].all()


def test_a_frozen_broker_stalls_writes_until_the_requests_to_it_time_out(three, tmp_path):
    timeout_s = SESSION_S + 5
    timeout = {"request.timeout.ms": 1000 * timeout_s}
    producers = SAFE["producers"] | {"settings": SAFE["producers"]["settings"] | timeout}
    load = SAFE | {"producers": producers, "consumers": {"reads": "live", "settings": timeout}}
    before = (
        server_process(three.cluster.id, "broker-1"),
        server_process(three.cluster.id, "broker-2"),
    )
    events = [{"at": "2s", "freeze": "broker"}, {"at": "16s", "start": "broker"}]
    frozen, read = three.measure("measure", duration="24s", events=events, **load)
    assert timeout_s - 1 < frozen["longest_stall_s"] < timeout_s + 3
    assert (read["records"], read["lost_records"], read["duplicate_records"]) == (14_400, 0, 0)
    assert re.match(r"freeze (broker-\d); start \1", frozen["fault"])
    assert all(each.is_running() and each.status() != "stopped" for each in before)
    assert three.ask("balance") == "0 3"
    others = set(kb.Results(three.run).trials["trial"]) - {frozen["trial"]}
    alone = dict.fromkeys(others, "another test's")
    results = first_screen(three.run, leave_out=alone)
    stall = figure(frozen["longest_stall_s"])
    assert f"Losing the machine of a broker stalls writes for {stall} s" in results
    assert ("was frozen (SIGSTOP)" in results, "came back" in results) == (True, False)
    assert "It lost no acknowledged records, and repeated none." in results

    # With acks=0 no offsets are acknowledged, so duplicates cannot be counted.
    copy = shutil.copytree(three.run, tmp_path / "copy")
    (record,) = copy.rglob(f"{frozen['trial']}/trial.json")
    record.write_text(re.sub(r'("duplicate_records": ?)0', r"\1null", record.read_text()))
    assert "It lost no acknowledged records. " in first_screen(copy, leave_out=alone)
