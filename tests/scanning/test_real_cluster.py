"""Scans of three real brokers with TLS and SCRAM, under a known load from Kafka's own tools.

The tests share one cluster, and are in the order in which they change it.
"""

import base64
import json
import os
import re
import stat
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import nbformat
import pytest
from pytest import approx

from helpers import in_background, quickly, rows_of, server_process, wait_for, write
from kafka_tools import PRIVATE, consumer, producer, running_tools, write_events
from kafkabench.study.loading import load_to_bill
from kafkabench.study.messages import read_messages
from secured import PASSWORD, secured, write_login

pytestmark = pytest.mark.kafka
MIB = 2**20
RATES = {"clicks": 3000, "orders": 600, "profiles": 400, "payments": 400}
# The tool has a fixed seed, so two producers send the same records. No real batch has both copies.
PRODUCERS = {"clicks": 1, "orders": 2, "profiles": 1, "payments": 1}
SETTINGS = {
    "clicks": ("none", 20),
    "orders": ("lz4", 100),
    "profiles": ("snappy", 100),
    "payments": ("gzip", 100),
}
KEYS = ["--key-distribution", "random", "--record-key-range", 500]
# Minutes ago, from and to, and records: 100 an hour for 30 hours, and 1,500 in one of them.
PAST = "1800:627:1955 627:567:1500 567:0:945"


def log_bytes(lab, topic):
    """The bytes in one replica's segment files, by the brokers' own disks."""
    files = [f for m in lab.inner.record.mounts for f in Path(m.path).glob(f"{topic}-*/*.log")]
    return sum(file.stat().st_size for file in files) / 3


def load(lab, events):
    def writer(topic, *options):
        codec, linger_ms = SETTINGS[topic]
        settings = [f"compression.type={codec}", f"linger.ms={linger_ms}"]
        rate = RATES[topic] // PRODUCERS[topic]
        return producer(at, topic, rate, events, *settings, options=options)

    at = lab.inner.bootstrap
    return [
        writer("clicks"),
        writer("orders", *KEYS),
        writer("orders", *KEYS),
        writer("profiles", *KEYS),
        writer("payments", "--transactional-id", "pay", "--transaction-duration-ms", 200),
        consumer(at, "clicks", "analytics"),
        consumer(at, "clicks", "search"),
        consumer(at, "orders", "billing"),
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    more = {"transaction.state.log.num.partitions": "2", "log.cleaner.backoff.ms": "500"}
    with (
        secured(folder, "{brokers: 3, racks: 3, heap: 300m}", **more) as lab,
        patch.dict(os.environ, KAFKA_PASSWORD=PASSWORD),
        ExitStack() as lab.load,
    ):
        for user in ("reader", "describer"):
            lab.ask(f"user {user} {PASSWORD}")
            for resource in ("topic *", "group *", "cluster kafka-cluster"):
                lab.ask(f"grant {user} {resource} describe")
        lab.ask("grant reader topic * read describe_configs")
        lab.ask("grant reader cluster kafka-cluster describe_configs")
        lab.ask(f"user stranger {PASSWORD}")
        lab.ask("grant stranger topic history describe")
        lab.folder = folder
        yield lab


def scan(lab, user, *options, status=0):
    login = write_login(lab, user, lab.folder / user)
    return quickly("scan", lab.address, "--properties", login, *options, status=status)


def topics_in(path):
    return {topic.name: topic for topic in load_to_bill(Path(path), {}).target.topics}


def test_an_empty_cluster_and_a_wrong_login_each_get_a_message(cluster, work, monkeypatch):
    before = cluster.ask("state")
    said = scan(cluster, "reader", "--out", "prod.yml", status=1).stderr
    assert "has no topics to scan" in said
    assert cluster.ask("state") == before == "[]"
    monkeypatch.setenv("KAFKA_PASSWORD", "wr0ng-passw0rd")
    said = scan(cluster, "reader", "--out", "prod.yml", status=1).stderr
    assert f"The login to {cluster.address} failed" in said
    assert "wr0ng-passw0rd" not in said
    said = quickly("scan", cluster.address, "--out", "prod.yml", status=1).stderr
    assert "It may require TLS or a login" in said
    assert not list(work.iterdir())


@pytest.fixture(scope="module")
def scanned(cluster):
    """One scan under load, and how fast each log grew during it."""
    lab, events = cluster, write_events(cluster.folder / "events.jsonl")
    compacted = "cleanup.policy=compact segment.ms=1000 min.cleanable.dirty.ratio=0.01"
    compacted += " min.compaction.lag.ms=4000"
    for topic in [
        "clicks 3 3 retention.ms=259200000",
        "orders 3 3 retention.ms=2592000000",
        f"profiles 1 3 {compacted}",
        "payments 1 3",
        "history 2 3",
        "abandoned 1 3 retention.ms=-1",
        "empty 1 1",
    ]:
        lab.ask(f"topic {topic}")
    lab.ask(f"write history {PAST}")
    lab.ask("write abandoned 20000:19000:300")
    lab.ask("commit retired clicks 0")
    lab.load.enter_context(running_tools(lab.folder / "tools.log", *load(lab, events)))
    wait_for(lambda: all(log_bytes(lab, topic) for topic in RATES))
    wait_for(lambda: lab.ask("state").count("Stable") == 3)
    time.sleep(8)  # until the tools have made up for their slow start

    out, samples = lab.folder / "new/folder/prod.yml", lab.folder / "samples"
    began, before = time.monotonic(), {topic: log_bytes(lab, topic) for topic in RATES}
    done = scan(lab, "reader", "--out", out, "--watch", "12s", "--save-samples", samples)
    seconds = time.monotonic() - began
    grown = {topic: (log_bytes(lab, topic) - before[topic]) / seconds for topic in RATES}
    return SimpleNamespace(
        out=out, samples=samples, done=done, grown=grown, topics=topics_in(out), events=events
    )


def test_rates_agree_with_the_growth_of_the_logs(scanned):
    for name in ("clicks", "orders", "payments"):
        found = scanned.topics[name].bytes_in_mib_per_s * MIB
        assert found == approx(scanned.grown[name], rel=0.05), name
    # The cleaner keeps the compacted log from growing, so compare with the tool's own rate.
    profiles = scanned.topics["profiles"]
    records_per_s = profiles.bytes_in_mib_per_s * MIB * profiles.compression_ratio
    assert records_per_s / profiles.record_bytes == approx(RATES["profiles"], rel=0.05)
    assert scanned.grown["profiles"] < profiles.bytes_in_mib_per_s * MIB / 2


def test_it_finds_the_settings_codecs_keys_and_groups(scanned):
    target, text = load_to_bill(scanned.out, {}).target, scanned.out.read_text()
    assert (target.brokers, target.zones, target.instance_type) == (3, 3, None)
    assert (target.follower_fetch, target.rack_aware_producers) == ("unknown", "unknown")
    facts = {
        t.name: (t.partitions, t.replicas, t.compression, t.keyed_pct, t.consumer_groups)
        for t in target.topics
    }
    assert facts == {
        "clicks": (3, 3, "none", 0, 2),
        "orders": (3, 3, "lz4", 100, 1),
        "profiles": (1, 3, "snappy", 100, 0),
        "payments": (1, 3, "gzip", 0, 0),
        "history": (2, 3, "none", 100, 0),
        "abandoned": (1, 3, "none", 100, 0),
        "empty": (1, 1, None, None, 0),
    }
    clicks, profiles, payments = (scanned.topics[n] for n in ("clicks", "profiles", "payments"))
    assert (clicks.retention, clicks.producers, clicks.stored_size) == (3 * 86400, 1, None)
    assert clicks.record_bytes == approx(scanned.events.stat().st_size / 20_000 - 1, rel=0.02)
    assert (profiles.cleanup_policy, profiles.retention) == ("compact", None)
    assert len(payments.sampled_ratios) == 1 < len(clicks.sampled_ratios)
    assert 'Idle groups: "retired"' in re.sub(r"\n +#", "", text)
    assert re.search(r"instance_type: +# FILL IN", text)
    assert 'Nobody writes to two topics ("abandoned" and "empty")' in scanned.done.stderr
    assert re.search(r'No consumer group reads five topics .*"history"', scanned.done.stderr)


def test_larger_batches_gain_nothing_from_what_two_producers_have_in_common(scanned):
    def ratio(topic):  # in batches of 16 KiB. Both topics have the same events.
        ratios = scanned.topics[topic].sampled_ratios
        return ratios[min(ratios, key=lambda records: abs(records - 72))]["zstd"].ratio

    assert ratio("orders") < 1.05 * ratio("clicks")


def test_back_dated_records_give_the_peak_and_the_average(cluster, scanned):
    history, size = scanned.topics["history"], log_bytes(cluster, "history") / 4400
    assert history.bytes_in_mib_per_s * MIB == approx(1500 * size / 3600, rel=0.05)
    assert history.average_pct == approx(100 * 4400 / 30 / 1500, rel=0.05)
    abandoned = scanned.topics["abandoned"]
    assert (abandoned.bytes_in_mib_per_s, abandoned.retention) == (0, None)
    assert abandoned.stored_size == approx(log_bytes(cluster, "abandoned"), rel=0.001)


def test_the_plan_of_a_scan_says_what_was_not_seen(scanned):
    plan = {row["change"]: row for row in rows_of("savings", scanned.out)}
    assert plan["compression"]["basis"] == "sampled"
    assert "could not see" in plan["follower_fetch"]["needs"]
    assert "could not see" in plan["rack_aware_producers"]["needs"]
    assert "producers of clicks:" in plan["rack_aware_producers"]["settings"]
    assert "profiles" not in plan["tiered_storage"]["settings"]
    assert not plan.keys() & {"instance_type", "managed", "disk_type"}


def test_records_are_only_in_the_private_samples(scanned):
    said = scanned.done.stdout + scanned.done.stderr + scanned.out.read_text()
    said += "".join(quickly(c, scanned.out, "--format", "json").stdout for c in ("bill", "savings"))
    encoded = [base64.b64encode(b" " * n + PRIVATE.encode())[4:-4].decode() for n in range(3)]
    assert not [word for word in (PRIVATE, "customer-", PASSWORD, *encoded) if word in said]
    assert stat.S_IMODE(scanned.samples.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in scanned.samples.glob("*.jsonl")} == {
        0o600
    }
    sent = set(scanned.events.read_bytes().splitlines())
    assert {each.value for each in read_messages(scanned.topics["clicks"].sample.source)} <= sent
    binary = read_messages(scanned.topics["abandoned"].sample.source)
    assert [(len(m.value), m.headers) for m in binary] == [(200, ((b"trace", b"\0\xff"),))] * 300


def test_a_user_who_may_only_describe_gets_the_rates_and_the_missing_rights(cluster, scanned, work):
    said = scan(cluster, "describer", "--out", "few.yml", "--watch", "3s").stderr
    for missing in ("Read on six topics", "DescribeConfigs on seven", "DescribeConfigs on the cl"):
        assert f"This user lacks {missing}" in said
    topics = topics_in("few.yml")
    peak = scanned.topics["history"].bytes_in_mib_per_s
    assert topics["history"].bytes_in_mib_per_s == approx(peak, rel=0.05)
    assert topics["clicks"].bytes_in_mib_per_s * MIB == approx(scanned.grown["clicks"], rel=0.2)
    assert {(t.compression, t.retention, t.cleanup_policy) for t in topics.values()} == {
        (None, None, "unknown")
    }
    changes = {row["change"] for row in rows_of("savings", "few.yml")}
    assert "follower_fetch" in changes
    assert not changes & {"compression", "rack_aware_producers", "tiered_storage"}


def test_a_user_who_sees_only_offsets_is_asked_for_the_rate(cluster, scanned, work):
    said = scan(cluster, "stranger", "--out", "least.yml", "--watch", "0").stderr
    assert "This user lacks Describe on the cluster" in said
    assert "No consumer group reads" not in said
    assert "partial: true" in Path("least.yml").read_text()
    assert '"history" needs bytes_in_mib_per_s' in quickly("savings", "least.yml", status=2).stderr


def test_the_notebook_changes_nothing_and_shows_no_record(cluster, scanned, work):
    cluster.load.close()
    cluster.ask("evict pay analytics search billing")  # or else their timeouts would change things
    before = cluster.ask("state")
    quickly("init", ".")
    given = {"bootstrap": cluster.address, "properties": str(write_login(cluster, "reader"))}
    command = [Path(sys.executable).with_name("papermill"), "notebooks/scan.ipynb", "out.ipynb"]
    done = subprocess.run([*command, "-y", json.dumps(given | {"watch": "0"})], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert cluster.ask("state") == before
    outputs = [
        out for cell in nbformat.read("out.ipynb", 4).cells for out in cell.get("outputs", [])
    ]
    assert sum("image/png" in out.get("data", {}) for out in outputs) == 2
    assert not re.search(f"{PRIVATE}|{PASSWORD}", Path("out.ipynb").read_text())
    assert topics_in("params/scanned.yml").keys() == scanned.topics.keys()


def test_it_says_how_much_it_will_read_and_reads_no_more(cluster, scanned, work):
    limits = ["--most-read", "1MiB", "--read-mib-per-s", "0.5", "--watch", "0"]
    done = scan(cluster, "reader", *limits)
    assert "It reads at most 1 MiB of records, at 0.5 MiB/s" in done.stderr.splitlines()[1]
    assert 0.5 < float(re.search(r"It read ([\d.]+) MiB", done.stderr)[1]) <= 1
    assert topics_in(write("printed.yml", done.stdout))["clicks"].sampled_ratios


def test_a_fetch_quota_slows_the_sampling_down(cluster, scanned, work):
    cluster.ask("quota limited 300000 consumer_byte_rate")
    login = write_login(cluster, "reader")
    login.write_text(login.read_text() + "client.id=limited")
    options = ["--properties", login, "--watch", "0", "--most-read", "12MiB", "--out", "slow.yml"]
    said = quickly("scan", cluster.address, *options).stderr
    assert "Sampling failed" not in said
    assert all(topics_in("slow.yml")[name].sampled_ratios for name in RATES)


def trial_ratio(lab, scanned, topic, settings):
    producers = {"files": scanned.topics[topic].sample.files, "rate": RATES[topic]}
    producers |= {"count": PRODUCERS[topic], "settings": settings}
    (row,) = lab.measure(duration="4s", topic={"partitions": 3}, producers=producers)
    return row["compression_ratio"]


def test_predicted_ratios_agree_with_real_trials(cluster, scanned):
    for topic, codec in [("clicks", "lz4"), ("orders", "zstd")]:
        ratios = scanned.topics[topic].sampled_ratios
        settings = {"compression.type": codec, "linger.ms": SETTINGS[topic][1]}
        found = trial_ratio(cluster, scanned, topic, settings)
        assert ratios[min(ratios)][codec].ratio == approx(found, rel=0.1), topic
    # The plan's own settings, with a latency limit that allows larger batches.
    plan = rows_of("savings", scanned.out, "--set", "target.p99_ms=2000")
    (row,) = [row for row in plan if row["change"] == "compression"]
    line = next(line for line in row["settings"].splitlines() if "orders" in line)
    settings = dict(pair.split("=") for pair in line.partition(": ")[2].split())
    ratios = scanned.topics["orders"].sampled_ratios
    records = 1 + RATES["orders"] / PRODUCERS["orders"] / 3 * int(settings["linger.ms"]) / 1000
    promised = ratios[min(ratios, key=lambda n: abs(n - records))][settings["compression.type"]]
    assert promised.ratio == approx(trial_ratio(cluster, scanned, "orders", settings), rel=0.1)


def test_a_broker_that_dies_during_the_scan_is_named_and_nothing_is_saved(cluster, scanned, work):
    options = ["--properties", write_login(cluster, "reader"), "--save-samples", "samples"]
    scanner = in_background("scan", cluster.address, *options, "--out", "prod.yml", "--watch", "1m")
    assert any(line.startswith("Watching") for line in scanner.stdout)
    server_process(cluster.cluster.id, "broker-2").kill()
    said = scanner.communicate(timeout=60)[0]
    assert scanner.returncode == 1
    assert re.search(r"Broker 2 at \S+ stopped answering during the scan", said), said
    assert not [*work.glob("*.yml"), *work.glob("samples/*.jsonl")]
