"""Tests of the load drivers on real brokers, under known limits."""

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
from kafkabench.cluster.deployment import Deployment
from kafkabench.load import admin, volume_space
from kafkabench.load.admin import Admin
from kafkabench.store.histograms import percentile_ms
from kafkabench.waiting import polls
from lab import running

pytestmark = pytest.mark.kafka(cpu="all")
CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
JSON = {"payload": "json", "record_bytes": 300}
GZIP = {"compression.type": "gzip", "batch.size": "256KiB", "linger.ms": 100}
on_linux = pytest.mark.skipif(
    not Path("/proc/stat").exists() or os.cpu_count() < 2, reason="needs Linux and two cores"
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    few = dict.fromkeys(["offsets.topic.num.partitions", "transaction.state.log.num.partitions"], 2)
    keys = f"{{heap: 512m, volumes: [{{name: disk, size: 256MiB}}], settings: {few}}}"
    with running(tmp_path_factory.mktemp("lab"), keys) as lab:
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
    assert (consumer["records"], consumer["offered_per_s"], consumer["latency_kind"]) == (
        20_000,
        4000,
        "end to end",
    )
    assert (consumer["status"], consumer["lost_records"], consumer["duplicate_records"]) == (
        "ok",
        0,
        0,
    )
    assert (producer["bottleneck"], producer["rate_basis"]) == ("offered rate", "overlap")
    assert [sum(latencies(lab, row).values()) for row in (producer, consumer)] == [10_000, 20_000]
    assert consumer["p99_ms"] == percentile_ms(latencies(lab, consumer), 99)
    samples = kb.Results(lab.run).samples.query("trial == @producer['trial']")
    assert samples.query("metric == 'messages_in_per_s'")["value"].median() == pytest.approx(
        2000, rel=0.2
    )


def test_a_frozen_broker_shows_in_the_percentiles_as_arithmetic_says(lab):
    """Frozen for S of T seconds, the share of records that wait longer than x is (S - x) / T."""
    broker = server_process(lab.cluster.id, "broker-1")
    # The buffer is small, so the producer blocks: timed from the actual send, most of the stall
    # would vanish.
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


@pytest.mark.parametrize("codec", CODECS)
def test_an_ordinary_consumer_reads_back_what_wire_sent(lab, codec):
    producers = JSON | {"count": 2, "rate": 3000, "settings": {"compression.type": codec}}
    with patch.object(Admin, "delete_all"):
        (row,) = lab.measure(
            driver="wire", duration="1500ms", producers=producers, topic={"partitions": 1}
        )
    records, size, objects, span_ms = map(int, lab.ask(f"read {lab.topic}").split())
    Admin(lab.inner).delete_all()
    assert (row["status"], row["latency_kind"]) == ("ok", "request")
    assert (records, size, objects) == (row["records"], 300 * row["records"], 4500)
    assert span_ms > 1000
    least, most = (0.95, 0.99) if codec == "none" else (1.15, 5)
    assert least < row["compression_ratio"] < most


@pytest.mark.parametrize("batch", ["4KiB", "128KiB"], ids=["copied", "from a file"])
def test_wire_goes_on_where_a_full_socket_stopped_it(lab, batch):
    producers = JSON | {"count": 2, "settings": {"batch.size": batch, "send.buffer.bytes": 4096}}
    with patch.object(Admin, "delete_all"):
        (row,) = lab.measure(
            driver="wire", records=10_001, producers=producers, topic={"partitions": 3}
        )
    records, size, objects, _ = map(int, lab.ask(f"read {lab.topic}").split())
    Admin(lab.inner).delete_all()
    assert (row["status"], row["stored_records"]) == ("ok", 20_002)
    assert (records, size, objects) == (20_002, 300 * 20_002, 20_002)


@pytest.mark.parametrize("codec", CODECS[1:])
def test_repeated_messages_do_not_inflate_the_compression_ratio(lab, codec):
    (row,) = lab.measure(
        records=50_000,
        producers={"settings": {"compression.type": codec, "batch.size": "1MB", "linger.ms": 500}},
    )
    assert (row["status"], row["compression_ratio"] < 1.15) == ("ok", True)


def test_the_users_own_files(lab, tmp_path):
    for n in range(3):
        write(tmp_path / f"{n}.json", json.dumps({"n": list(range(100 * (n + 1)))}))
    (row,) = lab.measure(records=300, producers={"files": str(tmp_path), "synchronous": True})
    mean = sum(path.stat().st_size for path in tmp_path.iterdir()) / 3
    assert (row["status"], row["mib_per_s"] * 2**20 / row["records_per_s"]) == (
        "ok",
        pytest.approx(mean, rel=1e-3),
    )
    (row,) = lab.measure(
        records=3000, producers={"files": str(tmp_path), "settings": {"compression.type": "zstd"}}
    )
    assert (row["status"], "repeat within a batch" in row["reason"]) == ("suspect", True)


def test_the_users_own_lines_with_their_keys(lab, tmp_path):
    lines = [json.dumps({"id": "k" * 500, "n": n}) for n in range(100, 200)]
    producers = {"files": str(write(tmp_path / "own.jsonl", "\n".join(lines))), "key_field": "id"}
    (row,) = lab.measure(records=3000, producers=producers)
    value = row["mib_per_s"] * 2**20 / row["records_per_s"]
    assert (row["status"], value) == ("ok", pytest.approx(len(lines[0]), rel=1e-3))
    assert row["network_mib_per_s"] / row["mib_per_s"] == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("driver", ["client", "wire", "stock"])
def test_records_that_the_broker_refuses_fail_the_trial(lab, driver):
    load = {
        "records": 3,
        "producers": {"record_bytes": 5000},
        "topic": {"settings": {"max.message.bytes": 1000}},
    }
    if driver == "client":  # it would split the batch and try again until its time was up
        load["producers"]["settings"] = {"batch.size": 1}
    if driver == "stock":
        load["producers"]["settings"] = {"acks": 0}  # the tool itself then claims success
    (row,) = lab.measure(driver=driver, **load)
    assert (row["status"], row["records_per_s"]) == ("failed", None)
    assert (
        "the topic holds 0" in row["reason"]
        if driver == "stock"
        else "RecordTooLarge" in row["reason"]
    )


@pytest.mark.parametrize("driver", ["client", "wire", "stock"])
def test_a_shared_group_reads_the_topic_once(lab, driver):
    prefill, read = lab.measure(
        driver=driver, records=60_000, consumers={"count": 2, "group": "shared"}
    )
    assert (prefill["purpose"], read["status"] != "failed") == ("prefill", True)
    assert 59_000 <= read["records"] <= 60_000 if driver == "stock" else read["records"] == 60_000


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
    volume = 256 * 2**20
    assert rows.result()[0]["records"] * 10_000 > 1.5 * volume
    assert volume / 8 < most < volume
    (row,) = lab.measure(records="10M", consumers=1)
    assert (row["status"], "the volume allows 256 MiB" in row["reason"]) == ("failed", True)
    with patch.object(volume_space, "RESERVE_BYTES", 2**62):
        (row,) = lab.measure(duration="5m", producers={"rate": 10})
    assert (row["status"], "left for volume" in row["reason"]) == ("failed", True)


def test_a_killed_driver_keeps_its_windows_and_the_next_trial_is_warmed_again(lab):
    with lab.measuring(duration="5m", producers={"rate": 1000}) as rows:
        (jvm,) = processes_of(lab.cluster.id, "ClientDriver")
        jvm.kill()
    (row,) = rows.result()
    assert row["status"] == "failed"
    assert kb.Results(lab.run).windows.query("trial == @row['trial']")["records"].sum() > 0
    rows = lab.measure("measure", records=100)
    assert [(row["purpose"], row["status"]) for row in rows] == [
        ("warmup", "ok"),
        ("measure", "ok"),
    ]
    (jvm,) = processes_of(lab.cluster.id, "ClientDriver")
    assert len(lab.measure("measure", records=100)) == 1
    assert processes_of(lab.cluster.id, "ClientDriver") == [jvm]


def test_records_that_are_dropped_or_repeated_are_counted(lab):
    consumers = {"backlog": "400KB", "timeout": "1s", "settings": {"auto.offset.reset": "earliest"}}
    load = {"duration": "6s", "topic": {"partitions": 1}, "producers": {"rate": "100KB"}}
    lab.ask("topics")
    with lab.measuring(**load, consumers=consumers) as rows:
        lab.ask(f"drop {lab.topic}")
        lab.ask(f"repeat {lab.topic}")
    written, read = rows.result()
    assert (written["records"], read["lost_records"], read["duplicate_records"]) == (6000, 100, 10)
    assert read["status"] == "failed"


@pytest.mark.parametrize("drains", [True, False])
def test_a_backlog_drains_or_does_not(lab, drains):
    # Each fetch then waits for more than it may take, which holds the consumer to a crawl.
    slow = {"fetch.min.bytes": "1MB", "fetch.max.wait.ms": 500, "max.partition.fetch.bytes": 45_000}
    settings = {} if drains else slow
    written, read = lab.measure(
        duration="4s",
        topic={"partitions": 1},
        producers={"rate": 2000 if drains else 1500},
        consumers={"backlog": "300KB", "settings": settings},
    )
    assert (read["status"], read["drained"], read["lost_records"]) == ("ok", drains, 0), read[
        "reason"
    ]
    assert (read["drain_s"] is not None, written["p99_before_ms"] > 0) == (drains, True)
    if drains:
        assert read["catch_up_per_s"] * read["drain_s"] > 2000
        assert 0 <= read["disk_read_pct"] < 50  # so small a backlog is in the page cache


def test_several_topics_with_hot_keys_and_transactions(lab):
    topics = [
        {"name": "hot", "producers": {"keys": 1000, "skew": 3}},
        {"name": "even", "producers": {"keys": 1000, "rate": 1500}},
        {
            "name": "orders",
            "producers": {"transaction_records": 40},
            "consumers": {"reads": "live"},
        },
    ]
    rows = lab.measure(duration="3s", producers={"rate": 500}, topics=topics)
    found = {(row["workload"], row["role"]): row for row in rows}
    assert {key: row["records"] for key, row in found.items()} == {
        ("w/hot", "producer"): 1500,
        ("w/even", "producer"): 4500,
        ("w/orders", "producer"): 1500,
        ("w/orders", "consumer"): 1500,
    }
    hot, even, orders = (found[f"w/{each['name']}", "producer"] for each in topics)
    assert hot["busiest_partition_pct"] > 80 > 25 > even["busiest_partition_pct"]  # 1 / zeta(3)
    assert (orders["stored_records"], orders["commit_p50_ms"] > 0) == (1500, True)
    assert "failed" not in {row["status"] for row in rows}
    written = sum(row["network_mib_per_s"] for row in (hot, even, orders))
    for trial in lab.inner.folder.trials()[-3:]:  # the one broker takes every topic's writes
        assert trial.each_broker_mib_per_s == pytest.approx(written, abs=0.003)

    _, read = lab.measure(records=100, producers={"transaction_records": 30}, consumers=1)
    assert (read["status"], read["records"]) == ("ok", 100)


@on_linux
def test_threads_share_one_producer_and_send_each_record_once(lab):
    """A batch can have several synchronous records only if several threads send them."""
    settings = {"linger.ms": 20}
    producers = {"threads": 8, "synchronous": True, "record_bytes": 123, "settings": settings}
    (row,) = lab.measure(records=403, topic={"partitions": 1}, producers=producers)
    assert (row["status"], row["client_count"]) == ("ok", 1)
    assert (row["records"], row["stored_records"]) == (403, 403)
    assert 4 < row["records_per_batch"] <= 8
    assert row["mib_per_s"] * 2**20 == pytest.approx(123 * row["records_per_s"], rel=1e-3)
    assert sum(latencies(lab, row).values()) == 403
    assert row["p50_ms"] > 15


def test_a_client_that_waits_for_each_record_is_limited_by_round_trips(lab):
    producers = {"synchronous": True, "settings": {"linger.ms": 10}}
    (row,) = lab.measure(duration="3s", producers=producers)
    assert (row["bottleneck"], row["waiting_pct"] > 50) == ("round trips", True), row["evidence"]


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
        (
            "kafka.Kafka",
            "wire",
            {"producers": JSON, "topic": {"settings": {"compression.type": "gzip"}}},
            "broker CPU",
        ),
        (
            "ClientDriver",
            "client",
            {"producers": JSON | {"count": 2, "settings": GZIP}},
            "load generator",
        ),
    ],
)
def test_a_starved_process_is_named(lab, starved, driver, load, name):
    lab.measure(driver=driver, records=100)
    both = [
        *processes_of(lab.cluster.id, "kafka.Kafka"),
        *processes_of(lab.cluster.id, f"{driver.title()}Driver"),
    ]
    cores = psutil.Process().cpu_affinity()
    for process in both:
        pinned(
            process, cores[:1] if process in processes_of(lab.cluster.id, starved) else cores[1:]
        )
    try:
        (row,) = lab.measure(driver=driver, duration="6s", **load)
    finally:
        for process in both:
            pinned(process, cores)
    assert row["bottleneck"] == name, row["evidence"]


def test_exploring_and_then_repeating_in_shuffled_order(lab, tmp_path):
    cluster = kb.Cluster.open(lab.run)
    *own, explored = cluster.pending("produce", {"acks": 1})
    assert own == cluster.pending("produce") != []
    cluster.measure(explored)
    assert cluster.trials().iloc[-1][["point", "purpose"]].tolist() == ["acks=1", "explore"]
    first, *todo = cluster.repeat("produce", [{"acks": 1}, {"acks": "all"}], times=6)
    assert first.purpose == "warmup"
    labels = [trial.point.label for trial in todo]
    assert all(sorted(labels[n : n + 2]) == ["acks=1", "acks=all"] for n in range(0, 12, 2))

    choices = [{}, {"linger.ms": 50}]
    whole = cluster.repeat("produce", choices, times=2)
    for trial in whole[:2]:
        cluster.measure(trial)
    cluster = kb.Cluster.open(lab.run)  # as after a restart of the kernel
    assert (
        cluster.repeat("produce", choices, times=2) == whole[2:] == cluster.pending("produce")[:3]
    )
    for trial in whole[2:]:
        cluster.measure(trial)
    assert len(cluster.repeat("produce", choices, times=2)) == len(whole)

    *_, planned = cluster.pending("produce")  # the study's own trial is still to do
    for _ in range(2):  # as when its cell is run twice
        cluster.measure(planned)
    assert cluster.trials()["purpose"].tolist()[-2:] == ["measure", "explore"]
    for explore in (False, True):
        compared = kb.Results(lab.run, explore=explore).compare("records_per_s")
        lingering = compared[(compared["candidate"] + compared["baseline"]).str.contains("linger")]
        assert lingering[["candidate", "baseline"]].to_numpy().tolist() == [
            ["linger.ms=50", "linger.ms=default"]
        ]
    assert "kept apart" in kb.Draft.start(kb.Results(lab.run), folder=tmp_path)._repr_html_()
    assert "planned: 1 ok" in quickly("status", lab.run).stdout

    shown = cluster.extend("5h").squeeze()
    assert shown["state"] == "running"
    assert pd.Timestamp(shown["ends itself at"]) > pd.Timestamp.now("UTC") + pd.Timedelta("299min")


def test_a_mistake_in_a_notebook_gets_a_message(lab):
    study = lab.run.with_name("study.yml")
    for slip, message in [
        (lambda: lab.cluster.pending("prodce"), 'Did you mean "produce"'),
        (lambda: lab.cluster.trials("consumer"), 'Did you mean "consume"'),
        (lambda: lab.cluster.pending("produce", {"lingr.ms": 1}), 'Did you mean "linger.ms"'),
        (lambda: lab.cluster.repeat("produce", {"acks": 1}), "a list of overrides"),
        (lambda: lab.cluster.repeat("produce", [{}], times="3"), "as in times=3"),
        (lambda: lab.cluster.pending("produce", [{"acks": 1}]), "map names to values"),
        (lambda: lab.cluster.pending("produce", "compression.type=lz4"), "map names to values"),
        (
            lambda: kb.Cluster.new(study, lab.run, overrides={"cluster.brokers": 2}),
            "different study.*still up",
        ),
    ]:
        with pytest.raises(kb.KafkabenchError, match=message):
            slip()
    assert kb.Cluster.new(study, lab.run).id == lab.cluster.id


def test_the_stop_button_gives_one_line_and_ends_the_load(lab):
    with (
        patch("kafkabench.load.drivers.java_driver._wait", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt) as stop,
    ):
        lab.measure(duration="5m", producers={"rate": 10})
    (line,) = stop.value._render_traceback_()
    assert "finished and kept" in line
    assert not processes_of(lab.cluster.id, "ClientDriver")


def test_no_trial_starts_while_a_broker_has_not_joined(lab):
    before = lab.inner.folder.trials()
    with (
        patch.object(Deployment, "brokers", lab.inner.brokers * 2),
        patch.object(admin, "READY_TIMEOUT_S", 0.5),
        pytest.raises(kb.KafkabenchError, match="Only 1 of 2 brokers"),
    ):
        lab.measure(records=1)
    assert lab.inner.folder.trials() == before
