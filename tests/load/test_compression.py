"""Checks the compression ratio and the records per batch against a broker's segment files."""

import json
import random
import re
import uuid
from unittest.mock import patch

import pytest

import kafkabench as kb
from helpers import write
from kafkabench.costing.batches import batching
from kafkabench.load.admin import Admin
from lab import running

pytestmark = pytest.mark.kafka

ZSTD = {"compression.type": "zstd", "linger.ms": 50}
JSON = {"payload": "json", "record_bytes": 231}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    few = dict.fromkeys(["offsets.topic.num.partitions", "transaction.state.log.num.partitions"], 2)
    keys = f"{{heap: 400m, volumes: [{{name: disk, size: 128MiB}}], settings: {few}}}"
    with running(tmp_path_factory.mktemp("compression"), keys) as lab:
        yield lab


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Return the producer options for a file of 42-byte values, each with a UUID as its key."""
    rng = random.Random(1)
    lines = (
        f"{uuid.UUID(int=rng.getrandbits(128))};"
        + json.dumps(
            {"sensor": rng.randrange(100, 999), "celsius": rng.randrange(10, 40), "ok": 1}
        ).ljust(42)
        for _ in range(30_000)
    )
    file = write(tmp_path_factory.mktemp("small") / "small.txt", "\n".join(lines))
    return {"files": str(file), "key_separator": ";"}


def assert_agrees(row, log, value_bytes):
    assert (row["status"], log.records) == ("ok", row["records"]), row["reason"]
    stored_ratio = log.records * value_bytes / len(log.content)
    assert row["compression_ratio"] == pytest.approx(stored_ratio, rel=0.01)
    if row["driver"] != "stock":
        assert row["records_per_batch"] == pytest.approx(log.records / log.batches, rel=0.01)


CASES = {
    "no keys": {"producers": JSON | {"settings": ZSTD}},
    "keys": {"producers": JSON | {"keys": 10_000, "settings": ZSTD}},
    "hot keys": {
        "records": 40_000,  # eight seconds, so that a short pause does not make it miss its rate
        "topic": {"partitions": 36},
        "producers": JSON | {"keys": 1000, "skew": 1.5, "rate": 5000, "settings": ZSTD},
    },
    "one record in a batch": {
        "records": 300,
        "producers": JSON | {"synchronous": True, "settings": {"compression.type": "zstd"}},
    },
    "transactions": {
        "records": 300,
        "producers": JSON | {"keys": 100, "transaction_records": 10, "settings": ZSTD},
    },
    "wire": {"driver": "wire", "producers": JSON | {"settings": {"compression.type": "snappy"}}},
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("basis", ["log size", "batches sent"])
def test_the_ratio_is_value_bytes_over_segment_bytes(lab, case, basis):
    """A managed service may refuse describeLogDirs, and the batches sent must then agree too."""
    tells = Admin.written_bytes if basis == "log size" else lambda *_: None
    with patch.object(Admin, "written_bytes", tells):
        row, log = lab.measure_with_log(**{"records": 5000} | CASES[case])
    assert_agrees(row, log, 231)
    assert row["ratio_basis"] == basis
    assert (row["records_per_batch"] == 1) == (case == "one record in a batch")


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_keys_and_framing_count_against_small_records(lab, small, codec):
    settings = ZSTD | {"compression.type": codec}
    row, log = lab.measure_with_log(records=20_000, producers=small | {"settings": settings})
    assert_agrees(row, log, 42)
    assert row["compression_ratio"] < (0.5 if codec == "none" else 1.6)


def test_a_topic_that_recompresses_has_the_brokers_ratio(lab):
    topic = {"settings": {"compression.type": "gzip"}}
    row, log = lab.measure_with_log(records=5000, producers=JSON, topic=topic)
    assert_agrees(row, log, 231)
    assert row["compression_ratio"] > 1.5 > row["mib_per_s"] / row["network_mib_per_s"]
    with patch.object(Admin, "written_bytes", return_value=None):
        (row,) = lab.measure(records=100, producers=JSON, topic=topic)
    assert (row["status"], row["compression_ratio"]) == ("ok", None)


def test_the_stock_producer_has_a_ratio_too(lab):
    assert_agrees(*lab.measure_with_log(driver="stock", records=5000), 100)


def test_retention_during_the_trial_does_not_change_the_ratio(lab):
    producers = {"record_bytes": 50, "rate": 40_000, "keys": 1000, "skew": 1.5}
    topic = {"settings": {"retention.bytes": "1MiB", "segment.bytes": "1MiB"}}
    row, log = lab.measure_with_log(duration="4s", producers=producers, topic=topic)
    assert (log.records < 0.8 * row["records"], row["ratio_basis"]) == (True, "log size")
    stored_bytes = 50 + 8 + 8 + 61 / row["records_per_batch"]  # value, key, framing, batch header
    assert row["compression_ratio"] == pytest.approx(50 / stored_bytes, rel=0.03)


@pytest.mark.parametrize("record_bytes", [42, 231])
def test_live_consumers_do_not_change_the_ratio(lab, record_bytes):
    # Only full batches are sent, so that the machine's speed does not decide their size. That takes
    # one partition: a request that carries a full batch also carries the others' partial ones.
    settings = ZSTD | {"linger.ms": 1000, "batch.size": 4096}
    producers = JSON | {"record_bytes": record_bytes, "rate": 10_000, "settings": settings}
    # The first hundred or so batches grow as the producer's estimate of compression settles, and
    # that does depend on timing, so they must be a small part.
    load = {"records": 100_000, "producers": producers, "topic": {"partitions": 1}}
    (alone,) = lab.measure(**load)
    beside, read = lab.measure(**load, consumers={"reads": "live"})
    assert beside["compression_ratio"] == pytest.approx(alone["compression_ratio"], rel=0.01)
    assert (read["lost_records"], read["duplicate_records"], read["p99_ms"] > 0) == (0, 0, True)


@pytest.mark.parametrize(
    ("acks", "timestamps"), [("all", "CreateTime"), ("0", "CreateTime"), ("1", "LogAppendTime")]
)
def test_messages_that_are_read_live_are_stored_unchanged_and_all_timed(
    lab, tmp_path, acks, timestamps
):
    file = write(tmp_path / "short.txt", "\n".join(f"<{n:04}>" for n in range(2000)))
    row, log = lab.measure_with_log(
        records=2000,
        topic={"settings": {"message.timestamp.type": timestamps}},
        producers={"files": str(file), "rate": 2000, "settings": {"acks": acks, "linger.ms": 40}},
        consumers={"reads": "live"},
    )
    assert sorted(re.findall(rb"<\d{4}>", log.content)) == file.read_bytes().split()
    table = kb.Results(lab.run).latencies
    timed = table[(table["trial"] == row["trial"]) & (table["role"] == "consumer")]
    assert timed["count"].sum() == 2000
    # A record waits for half of linger.ms on average, before the broker appends it.
    assert (timed["latency_us"] * timed["count"]).sum() / 2000 > 15_000


@pytest.mark.parametrize("keys", [None, 10_000])
def test_a_slow_trial_predicts_the_batches_of_a_faster_one(lab, keys):
    settings = {"linger.ms": 100, "batch.size": "256KiB"}
    slow, fast = (
        lab.measure(
            duration="2s", producers=JSON | {"rate": rate, "keys": keys, "settings": settings}
        )[0]
        for rate in (100, 3000)
    )
    predicted = batching(
        {"linger.ms": "100", "batch.size": "262144"},
        records_per_s=100,
        records_per_batch=slow["records_per_batch"],
        stored_bytes=231 / slow["compression_ratio"],
        keyed_partitions=6 if keys else 1,
        default_linger_ms=5,
    ).records_at(3000)
    assert fast["records_per_batch"] > 10 * slow["records_per_batch"]
    assert 0.6 < predicted / fast["records_per_batch"] < 1.6


def test_headers_are_sent_and_count_against_the_ratio(lab, tmp_path):
    headers = [{"key": "trace", "value": "t" * 100}]
    record = {"topic": "t", "value": "v" * 50, "headers": headers, "partition": 0, "offset": 0}
    file = write(tmp_path / "rpk.jsonl", json.dumps(record))
    row, log = lab.measure_with_log(records=500, producers={"files": str(file)})
    assert_agrees(row, log, 50)
    assert (log.content.count(b"t" * 100), row["compression_ratio"] < 1 / 3) == (500, True)
