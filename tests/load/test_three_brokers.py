"""Racks, tiered storage, moving leaders and planned faults, on three real brokers."""

import re
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

import kafkabench as kb
from bills import row_of
from helpers import server_process, wait_for
from kafkabench.load.admin import Admin
from kafkabench.report.words import figure
from kafkabench.study.values import MIB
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
    keys = f"{{brokers: 3, racks: 3, heap: 300m, tiered_storage: true, settings: {settings}}}"
    with running(
        tmp_path_factory.mktemp("three"), keys, warmup="none", clients="{kafka: 4.4.0}"
    ) as lab:
        yield lab


@pytest.mark.parametrize(
    ("replicas", "keys", "in_own_rack", "shares_pct"),
    [(3, 6000, False, [33.3, 33.3]), (3, None, True, [100, 100]), (2, 6000, True, [33.3, 66.7])],
)
def test_the_bills_traffic_is_what_crosses_racks(three, replicas, keys, in_own_rack, shares_pct):
    settings = {"compression.type": "zstd", "linger.ms": 200}
    producers = {"count": 3, "rate": 3000, "record_bytes": 1000, "payload": "json", "keys": keys}
    written, read = three.measure(
        duration="2s",
        topic={"replicas": replicas, "partitions": 3},
        producers=producers | {"rack_aware": in_own_rack, "settings": settings},
        consumers={"count": 3, "reads": "live", "follower_fetch": in_own_rack},
    )
    assert (read["records"], "own rack" in (read["reason"] or "")) == (18_000, False)
    assert [written["own_rack_pct"], read["own_rack_pct"]] == pytest.approx(shares_pct, abs=3)
    assert 1 <= written["partition_skew"] < 1.15

    stored = written["mib_per_s"] / written["compression_ratio"]
    row = row_of(
        zones=3,
        bytes_in_mib_per_s=stored,
        replicas=replicas,
        consumer_groups=3,
        keyed_pct=100 * bool(keys),
        follower_fetch=in_own_rack,
        rack_aware_producers=in_own_rack,
    )
    usd_per_mib_s = row.traffic_usd / row.cross_zone_mib_per_s
    counted = {
        "producer": written["cross_rack_mib_per_s"],
        "replication": written["replication_cross_rack_mib_per_s"],
        # The consumers end a little after the producers, which lowers their rates.
        "consumer": read["cross_rack_mib_per_s"] * 3 * written["mib_per_s"] / read["mib_per_s"],
    }
    for part, mib_per_s in counted.items():
        formula = getattr(row, f"{part}_traffic_usd") / usd_per_mib_s
        assert mib_per_s == pytest.approx(formula, rel=0.05, abs=0.02 * stored), part


def test_a_backlog_is_read_from_the_remote_tier_which_is_emptied_afterwards(three):
    remote = Path(three.inner.hosts()[0].folder, "remote")
    with patch.object(Admin, "delete_all"):
        written, read = three.measure(
            "measure",
            duration="10s",
            topic={"partitions": 2, "local_retention": "2s"},
            producers={"rate": 500, "record_bytes": 1000, "settings": {"linger.ms": 100}},
            consumers={"backlog": "3500kB"},
        )
    assert (written["status"], read["records"], read["drained"]) == ("ok", 5000, True)
    # The disks keep the retention of 2 s, an open segment, and what is not yet deleted.
    assert (45 < written["remote_pct"] < 85, 15 < read["remote_read_pct"] < 75) == (True, True)
    assert 0 < written["upload_lag_s"] < 3.5
    one_copy_mib = 5000 * 1000 / written["compression_ratio"] / MIB
    local_mib = 3 * one_copy_mib * (1 - written["remote_pct"] / 100)
    assert written["local_disk_mib"] == pytest.approx(local_mib, abs=0.35 * one_copy_mib)

    def uploaded_mib():
        return sum(file.stat().st_size for file in remote.rglob("*.log")) / MIB

    wait_for(lambda: uploaded_mib() == pytest.approx(one_copy_mib, rel=0.01), 20)
    Admin(three.inner).delete_all()
    wait_for(lambda: not list(remote.rglob("*.log")), 20)
    opening = first_screen(three.run)
    assert "of the backlog was only in the remote tier" in opening
    assert "A folder does not have the latency of S3" in opening
    shutil.rmtree(three.inner.folder.trial_path(written["trial"]))  # other tests make papers too

    (row,) = three.measure(duration="1s", topic={"local_retention": "1h"}, producers={"rate": 1})
    assert (row["status"], row["reason"][:20]) == ("failed", "nothing was uploaded")


def test_wire_follows_a_leader(three):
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
    assert three.ask("balance") == "0 4"

    opening = first_screen(three.run)
    assert "A crash of a broker stalls writes for" in opening
    assert "was killed (SIGKILL)" in opening
    assert "kill" in kb.Results(three.run).plot_events().svg

    stopped, read = three.measure(duration="6s", events={"at": "2s", "stop": "zone"}, **SAFE)
    assert (stopped["status"], stopped["down"], read["lost_records"]) == ("ok", "zone", 0)
    assert stopped["longest_stall_s"] < killed["longest_stall_s"] / 2
    assert three.ask("balance") == "0 4"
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
    assert three.ask("balance") == "0 4"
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
