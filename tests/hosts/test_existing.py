"""The existing provider, against a real broker with TLS and SCRAM that is not the study's."""

from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

import psutil
import pytest

from helpers import (
    assert_nothing_left,
    clusters_of,
    in_background,
    kafkabench,
    processes_of,
    quickly,
    rows_of,
    wait_for,
    write,
)
from kafkabench.load import admin
from kafkabench.store.records import now
from lab import running
from secured import PASSWORD, SCRAM, secured, write_login

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with secured(tmp_path_factory.mktemp("managed"), "{heap: 300m}") as lab:
        lab.ask(f"user alice {PASSWORD}")
        lab.ask("allow alice create write read delete")  # the least that the docs ask for
        lab.ask(f"user bob {PASSWORD}")
        lab.ask("allow bob create read delete")
        lab.ask("create strangers")
        yield lab


@pytest.fixture
def study(managed, work, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    write_login(managed, "alice")
    return f"""
cluster:
  provider: {{kind: existing, bootstrap: "{managed.address}", properties: client.properties}}
  price: {{amount: 730, per: month}}
warmup: none
"""


def assert_no_password(work):
    assert not [
        path
        for path in work.rglob("*")
        if path.is_file() and PASSWORD.encode() in path.read_bytes()
    ]


def test_every_driver_over_tls_and_scram_touches_nothing_else_and_shows_no_password(
    managed, work, study
):
    write("study.yml", study + """clusters: 2
workloads:
  - {name: write, records: 2000, sweep: {driver: [stock, wire]}}
  - {name: read, records: 500, consumers: {reads: live}}
  - {name: store, records: 1, phase: storage}
""")  # fmt: skip
    runner, lines = in_background("run", "study.yml", "--out", "run"), set()

    def look():
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                lines.add(" ".join(process.cmdline()))
        return runner.poll() is not None

    wait_for(look, 400)
    said = runner.communicate()[0]
    assert runner.returncode == 0, said
    assert [line for line in lines if "ProducerPerformance" in line]
    assert not [line for line in [*lines, said] if PASSWORD in line]
    assert_no_password(work)
    rows = rows_of("results", "run")
    assert {(row["status"], row["usd_per_hour"]) for row in rows} == {("ok", "1.0")}
    assert (len({row["cluster"] for row in rows}), len({row["replicate"] for row in rows})) == (
        2,
        1,
    )
    assert "one cluster" in said
    assert "Keeps     at most" in said
    assert (managed.ask("topics"), managed.ask("groups")) == ("strangers", "0")
    assert_nothing_left("run")


def test_teardown_deletes_the_topic_of_a_killed_run(managed, work, study):
    write("study.yml", study + "workloads: [{name: w, duration: 5m, producers: {rate: 100}}]")
    runner = in_background("run", "study.yml", "--out", "run")
    wait_for(lambda: "kafkabench-" in managed.ask("topics"))
    runner.kill()
    runner.communicate()
    assert "kafkabench-" in managed.ask("topics")
    kafkabench("teardown", "run")
    wait_for(lambda: managed.ask("topics") == "strangers", 20)
    assert_nothing_left("run")


def test_a_run_that_reaches_its_cap_in_mid_trial_stops_and_leaves_nothing(managed, work, study):
    write("study.yml", study + """clusters: 1
max_cost_usd: 1
workloads: [{name: w, duration: 5m, producers: {rate: 100}}]""")  # fmt: skip
    runner = in_background("run", "study.yml", "--out", "run")
    wait_for(lambda: clusters_of("run") and clusters_of("run")[0].unfinished_trials())
    clusters_of("run")[0].update(created_at=now() - timedelta(hours=2))  # at a dollar an hour
    assert "above max_cost_usd" in runner.communicate(timeout=90)[0]
    assert managed.ask("topics") == "strangers"
    assert_nothing_left("run")


def test_an_error_that_quotes_the_password_hides_it(managed, work, study):
    secret = "${env:KAFKA_PASSWORD}"
    write("client.properties", f"""
        security.protocol=SASL_SSL
        sasl.mechanism=SCRAM-SHA-256
        sasl.jaas.config={SCRAM} username="alice" "{secret}" {secret};
    """)  # fmt: skip
    write("study.yml", study + "clusters: 1\nworkloads: [{name: w, records: 1}]")
    said = kafkabench("run", "study.yml", "--out", "run", status=1).stderr
    assert ("[hidden]" in said, PASSWORD in said) == (True, False), said
    assert_no_password(work)


def test_doctor_logs_in_and_names_the_right_that_is_missing(managed, work, study):
    write("study.yml", study + "workloads: [{name: w, records: 1}]")
    assert (
        "one broker allowed create, write, read and delete" in quickly("doctor", "study.yml").stdout
    )
    write("client.properties", (work / "client.properties").read_text().replace("alice", "bob"))
    assert "Write on topics kafkabench-*" in quickly("doctor", "study.yml", status=1).stdout
    wait_for(lambda: (managed.ask("topics"), managed.ask("groups")) == ("strangers", "0"), 20)


def test_a_throttled_topic_is_waited_for_and_a_fast_trial_is_stopped_at_the_storage_cap(
    managed, work, study
):
    managed.ask("quota throttled 2 controller_mutation_rate")
    write("client.properties", (work / "client.properties").read_text() + "client.id=throttled")
    provider = f"kind: existing, bootstrap: '{managed.address}', properties: client.properties"
    keys = f"{{provider: {{{provider}, most_kept: 16MiB}}}}"
    clients = "{jvm_options: -Dfor.the.login=1 -XX:+UseG1GC}"
    impatient = {"default.api.timeout.ms": 3000, "request.timeout.ms": 3000}
    with (
        patch.dict(admin._API_TIMEOUT, impatient),
        running(work, keys, clients=clients) as lab,
    ):
        assert processes_of(lab.cluster.id, "AdminHelper", "-Dfor.the.login=1")
        producers = {"record_bytes": 10_000, "rate": 200}
        (row,) = lab.measure(duration="5m", topic={"partitions": 14}, producers=producers)
        (trial,) = lab.inner.folder.trials()
        topics = [
            {"name": "slow", "producers": {"rate": 1}},
            {"name": "fast", "producers": producers},
        ]
        _, fast = lab.measure(duration="30s", topic={"partitions": 1}, topics=topics)
    assert "raise provider.most_kept" in (fast["reason"] or ""), fast
    assert (row["status"], "raise provider.most_kept" in row["reason"]) == ("failed", True), row
    assert 0 < 14 * int(trial.topic_settings["retention.bytes"]) < 16 * 2**20
    assert managed.ask("topics") == "strangers"
