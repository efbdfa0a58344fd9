"""The drivers on real brokers, and the limits that they are known to meet."""

import json
import math
import os
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psutil
import pytest

import kafkabench as kb
from helpers import processes_of, quickly, server_process, write
from kafkabench.formats.histograms import percentile_ms
from kafkabench.load import footprint
from kafkabench.load.admin import Admin
from kafkabench.waiting import polls
from lab import running

pytestmark = pytest.mark.kafka
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
JSON = {"payload": "json", "record_bytes": 300}
GZIP = {"compression.type": "gzip", "batch.size": "256KiB", "linger.ms": 100}
QUOTA = 500_000  # bytes a second
on_linux = pytest.mark.skipif(not Path("/proc/stat").exists() or os.cpu_count() < 2, reason="needs Linux and two cores")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    # Two quota windows in place of eleven, so that a quota shows within seconds.
    keys = "{heap: 512m, settings: {quota.window.num: 2}, volumes: [{name: disk, size: 256MiB}]}"
    with running(tmp_path_factory.mktemp("lab"), keys) as lab:
        lab.ask(f"quota limited {QUOTA}")
        lab.measure(duration="3s", producers={"rate": 5000}, consumers={"reads": "live"})
        yield lab


def latencies(lab, row):
    table = kb.Results(lab.run).latencies
    its = table[(table["trial"] == row["trial"]) & (table["role"] == row["role"])]
    return Counter(dict(zip(its["latency_us"], its["count"], strict=True)))


def test_a_fixed_rate_with_live_consumers(lab):
    load = {"duration": "5s", "producers": {"count": 2, "rate": 2000, "keys": 100}}
    producer, consumer = lab.measure(**load, consumers={"count": 2, "reads": "live"})
    assert (producer["records"], producer["offered_per_s"], producer["latency_kind"]) == (
        10_000,
        2000,
        "schedule to ack",
    )
    assert (consumer["records"], consumer["offered_per_s"], consumer["latency_kind"]) == (20_000, 4000, "end to end")
    assert (consumer["status"], consumer["lost_records"], consumer["duplicate_records"]) == ("ok", 0, 0)
    assert (producer["bottleneck"], producer["rate_basis"]) == ("offered rate", "overlap")
    assert [sum(latencies(lab, row).values()) for row in (producer, consumer)] == [10_000, 20_000]
    assert consumer["p99_ms"] == percentile_ms(latencies(lab, consumer), 99)
    samples = kb.Results(lab.run).samples.query("trial == @producer['trial']")
    assert samples.query("metric == 'messages_in_per_s'")["value"].median() == pytest.approx(2000, rel=0.2)


def test_a_frozen_broker_shows_in_the_percentiles_as_arithmetic_says(lab):
    """Frozen for S of T seconds, the share of records that wait longer than x is (S - x) / T."""
    broker = server_process(lab.cluster.id, "broker-1")
    # The buffer is small, so the producer blocks: timed from the actual send, most of the stall would vanish.
    settings = {"buffer.memory": 32768, "batch.size": 4096}
    with lab.measuring(duration="8s", producers={"rate": 2000, "settings": settings}) as rows:
        broker.suspend()
        frozen_s = list(polls(2, 0.05))[-1]
        broker.resume()
    (row,) = rows.result()
    counts = latencies(lab, row)
    assert row["records"] == 16_000
    for pct in (90, 99):
        least = 1000 * (frozen_s - 8 * (1 - pct / 100))
        assert 0.95 * least <= percentile_ms(counts, pct) <= least + 700


def test_the_search_lands_within_a_tenth_of_a_known_quota_three_times(lab):
    producers = {"record_bytes": 1000, "settings": {"client.id": "limited"}}
    for start in (330, 420, 600):
        search = {"start": start, "hold": "8s", "precision_pct": 8}
        *probes, found = lab.measure(duration="3500ms", producers=producers, search=search)
        assert (found["purpose"], found["status"], found["held"]) == ("explore", "ok", True)
        assert found["records_per_s"] == pytest.approx(QUOTA / 1020, rel=0.1)
        assert found["search_low"] == found["offered_per_s"] < found["search_high"]
        assert {probe["purpose"] for probe in probes} == {"probe"}
    assert found["bottleneck"] == "quota"


def test_a_search_for_clients_stops_at_a_quota(lab):
    # Each client gets its first requests in before it is throttled, so those must be small against a probe.
    producers = {"record_bytes": 1000, "settings": {"client.id": "limited", "batch.size": 4096}}
    *probes, found = lab.measure(
        driver="wire", duration="7s", producers=producers, search={"find": "clients", "precision_pct": 50, "hold": "3s"}
    )
    assert [probe["client_count"] for probe in probes] == [1, 2, 3]
    assert (found["search_low"], found["status"], found["bottleneck"]) == (1, "ok", "quota")
    assert found["throttle_ms"] > 0


@pytest.mark.parametrize("codec", CODECS)
def test_an_ordinary_consumer_reads_back_what_wire_sent(lab, codec):
    producers = JSON | {"count": 2, "rate": 3000, "settings": {"compression.type": codec}}
    with patch.object(Admin, "delete_all"):
        (row,) = lab.measure(driver="wire", duration="1500ms", producers=producers, topic={"partitions": 1})
    records, size, objects, span_ms = map(int, lab.ask(f"read {lab.topic}").split())
    Admin(lab.inner).delete_all()
    assert (row["status"], row["latency_kind"]) == ("ok", "request")
    assert (records, size, objects) == (row["records"], 300 * row["records"], 4500)
    assert span_ms > 1000
    assert row["compression_ratio"] == 1 if codec == "none" else 1.2 < row["compression_ratio"] < 5


@pytest.mark.parametrize("codec", CODECS[1:])
def test_repeats_do_not_flatter_a_codec(lab, codec):
    (row,) = lab.measure(
        records=50_000, producers={"settings": {"compression.type": codec, "batch.size": "1MB", "linger.ms": 500}}
    )
    assert (row["status"], row["compression_ratio"] < 1.15) == ("ok", True)


def test_the_users_own_files(lab, tmp_path):
    for n in range(3):
        write(tmp_path / f"{n}.json", json.dumps({"n": list(range(100 * (n + 1)))}))
    (row,) = lab.measure(records=300, producers={"files": str(tmp_path), "synchronous": True})
    mean = sum(path.stat().st_size for path in tmp_path.iterdir()) / 3
    assert (row["status"], row["mib_per_s"] * 2**20 / row["records_per_s"]) == ("ok", pytest.approx(mean, rel=1e-3))
    (row,) = lab.measure(records=3000, producers={"files": str(tmp_path), "settings": {"compression.type": "zstd"}})
    assert (row["status"], "flatters" in row["reason"]) == ("suspect", True)


@pytest.mark.parametrize("driver", ["client", "wire", "stock"])
def test_records_that_the_broker_refuses_fail_the_trial(lab, driver):
    load = {"records": 3, "producers": {"record_bytes": 5000}, "topic": {"settings": {"max.message.bytes": 1000}}}
    if driver == "client":  # it would split the batch and try again until its time was up
        load["producers"]["settings"] = {"batch.size": 1}
    if driver == "stock":
        load["producers"]["settings"] = {"acks": 0}  # the tool itself then claims success
    (row,) = lab.measure(driver=driver, **load)
    assert (row["status"], row["records_per_s"]) == ("failed", None)
    assert "the topic holds 0" in row["reason"] if driver == "stock" else "RecordTooLarge" in row["reason"]


@pytest.mark.parametrize("driver", ["client", "wire", "stock"])
def test_a_shared_group_reads_the_topic_once(lab, driver):
    prefill, read = lab.measure(driver=driver, records=60_000, consumers={"count": 2, "group": "shared"})
    assert (prefill["purpose"], read["status"] != "failed") == ("prefill", True)
    assert 59_000 <= read["records"] <= 60_000 if driver == "stock" else read["records"] == 60_000


def test_the_stock_producer_for_a_duration(lab):
    (row,) = lab.measure(
        driver="stock", duration="10s", producers={"settings": {"client.id": "limited", "buffer.memory": "1MB"}}
    )
    assert (row["status"], row["p99_ms"], row["stored_records"] >= row["records"] > 0) == ("ok", None, True)


def test_retention_bounds_the_volume_and_a_last_guard_stops_the_trial(lab):
    folder, most = Path(lab.inner.record.mounts[0].path), 0

    def used():
        return sum(
            entry.stat().st_size
            for part in folder.glob("kafkabench-*")
            for entry in os.scandir(part)
            if entry.name.endswith(".log")
        )

    with lab.measuring(
        driver="wire",
        duration="8s",
        producers={"record_bytes": 10_000, "rate": 6000, "settings": {"batch.size": "256KiB"}},
    ) as rows:
        for _ in polls(math.inf, 0.1):
            try:
                most = max(most, used())
            except FileNotFoundError:
                continue
            if rows.done():
                break
    assert rows.result()[0]["records"] * 10_000 > 1.5 * 256 * 2**20 > 1.5 * most
    (row,) = lab.measure(records="10M", consumers=1)
    assert (row["status"], "the volume allows 256 MiB" in row["reason"]) == ("failed", True)
    with patch.object(footprint, "RESERVE_BYTES", 2**62):
        (row,) = lab.measure(duration="5m", producers={"rate": 10})
    assert (row["status"], "left for volume" in row["reason"]) == ("failed", True)


def test_a_killed_driver_keeps_its_windows_and_the_next_trial_works(lab):
    with lab.measuring(duration="5m", producers={"rate": 1000}) as rows:
        (jvm,) = processes_of(lab.cluster.id, "ClientDriver")
        jvm.kill()
    (row,) = rows.result()
    assert row["status"] == "failed"
    assert kb.Results(lab.run).windows.query("trial == @row['trial']")["records"].sum() > 0
    assert lab.measure(records=100)[0]["status"] == "ok"
    (jvm,) = processes_of(lab.cluster.id, "ClientDriver")
    lab.measure(records=100)
    assert processes_of(lab.cluster.id, "ClientDriver") == [jvm]


def pinned(process, cores):
    for thread in process.threads():
        try:
            os.sched_setaffinity(thread.id, cores)
        except ProcessLookupError:
            continue


@on_linux
@pytest.mark.parametrize(
    ("starved", "driver", "load", "name"),
    [
        ("kafka.Kafka", "wire", {"producers": JSON, "topic": {"settings": {"compression.type": "gzip"}}}, "broker CPU"),
        ("ClientDriver", "client", {"producers": JSON | {"count": 2, "settings": GZIP}}, "load generator"),
    ],
)
def test_a_starved_process_is_named(lab, starved, driver, load, name):
    lab.measure(driver=driver, records=100)
    both = [*processes_of(lab.cluster.id, "kafka.Kafka"), *processes_of(lab.cluster.id, f"{driver.title()}Driver")]
    cores = psutil.Process().cpu_affinity()
    for process in both:
        pinned(process, cores[:1] if process in processes_of(lab.cluster.id, starved) else cores[1:])
    try:
        (row,) = lab.measure(driver=driver, duration="6s", **load)
    finally:
        for process in both:
            pinned(process, cores)
    assert row["bottleneck"] == name, row["evidence"]


def test_exploring_and_then_repeating_in_shuffled_order(lab):
    cluster = kb.Cluster.open(lab.run)
    for trial in cluster.pending("produce", {"acks": 1}):
        cluster.measure(trial)
    assert cluster.trials().iloc[-1][["point", "purpose"]].tolist() == ["acks=1", "explore"]
    first, *todo = cluster.repeat("produce", [{"acks": 1}, {"acks": "all"}], times=6)
    assert first.purpose == "warmup"
    labels = [trial.point.label for trial in todo]
    assert all(sorted(labels[n : n + 2]) == ["acks=1", "acks=all"] for n in range(0, 12, 2))
    for trial in todo[:2]:
        cluster.measure(trial)
    assert kb.Results(lab.run).compare("records_per_s", "acks=1")["candidate"].tolist() == ["acks=all"]
    against_default = cluster.repeat("produce", [{}, {"linger.ms": 50}], times=1)
    assert {trial.point.label for trial in against_default} == {"linger.ms=default", "linger.ms=50"}

    _, planned = cluster.pending("produce")  # the study's own warm-up and trial are still to do
    for _ in range(2):  # as when its cell is run twice
        cluster.measure(planned)
    assert cluster.trials()["purpose"].tolist()[-2:] == ["measure", "explore"]
    assert "planned: 1 ok" in quickly("status", lab.run).stdout

    shown = cluster.extend("5h").squeeze()
    assert shown["state"] == "running"
    assert pd.Timestamp(shown["ends itself at"]) > pd.Timestamp.now("UTC") + pd.Timedelta("299min")


def test_a_slip_in_a_notebook_gets_a_message(lab):
    study = lab.run.with_name("study.yml")
    for slip, message in [
        (lambda: lab.cluster.pending("prodce"), 'Did you mean "produce"'),
        (lambda: lab.cluster.trials("consumer"), 'Did you mean "consume"'),
        (lambda: lab.cluster.pending("produce", {"lingr.ms": 1}), 'Did you mean "linger.ms"'),
        (lambda: lab.cluster.repeat("produce", {"acks": 1}), "a list of overrides"),
        (lambda: kb.Cluster.new(study, lab.run, overrides={"cluster.brokers": 2}), "different study.*still up"),
    ]:
        with pytest.raises(kb.KafkabenchError, match=message):
            slip()
    assert kb.Cluster.new(study, lab.run).id == lab.cluster.id


def test_wire_follows_a_leader_change_on_three_brokers(lab, tmp_path):
    lab.cluster.teardown()  # one cluster at a time, so this test comes last
    with running(tmp_path, "{brokers: 3, heap: 300m}") as three:
        three.ask("topics")
        producers = {"rate": 200, "settings": {"acks": "all"}}
        with (
            patch.object(Admin, "delete_all"),
            three.measuring(driver="wire", duration="10s", topic={"partitions": 1}, producers=producers) as rows,
        ):
            assert three.ask(f"move {three.topic}") == "true"
            assert not rows.done()
        (row,) = rows.result()
        assert (row["records"], row["stored_records"]) == (2000, int(three.ask(f"read {three.topic}").split()[0]))
        # A request that was waiting for its replicas at that very moment is sent again, and the trial then says so.
        assert row["stored_records"] == 2000 or (row["stored_records"] > 2000 and "duplicates" in row["reason"])


@pytest.mark.parametrize("version", ["2.6.0", "4.4.0"])
def test_the_oldest_and_newest_brokers(lab, tmp_path, version):
    lab.cluster.teardown()
    with running(tmp_path, f"{{kafka: {version}, heap: 300m, volumes: [{{name: a}}, {{name: b}}]}}") as other:
        for driver in ("client", "wire"):
            rows = other.measure(
                driver=driver,
                volume="b",
                records=5000,
                producers={"settings": {"compression.type": "zstd"}},
                consumers=1,
            )
            assert [(row["status"], row["records"]) for row in rows] == [("ok", 5000)] * 2
