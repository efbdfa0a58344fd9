"""Whole studies through the command and the notebooks, on real Kafka."""

import json
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import nbformat
import psutil
import pytest

from helpers import (
    ROOT,
    assert_nothing_left,
    clusters_of,
    in_background,
    kafkabench,
    processes_of,
    quickly,
    rows_of,
    server_process,
    wait_for,
    write,
)
from kafkabench.cluster.artifacts import fetch_kafka, program

pytestmark = pytest.mark.kafka
SMALL = "clusters: 1\nwarmup: none\n"


def test_the_smoke_study_in_a_path_with_a_space_and_after_a_move(work):
    run = work / "my {runs}" / "first run"
    study = (ROOT / "params/smoke.yml").read_text()
    study = study.replace("duration: 5s", "duration: 3s").replace("records: 1M", "records: 600k")
    study = study.replace("rate: 100k", "rate: 20k")  # one that busy cores hold too
    said = kafkabench("run", write("smoke.yml", study), "--out", run, "--no-report")
    assert "left]" in said.stderr
    assert_nothing_left(run)
    (cluster,) = clusters_of(run)
    notebooks = sorted(cluster.path.glob("notebooks/*.ipynb"))
    assert [path.name[:2] for path in notebooks] == ["01", "02", "03", "04", "05", "06"]
    assert all(
        any(cell.get("outputs") for cell in nbformat.read(path, 4).cells) for path in notebooks
    )
    assert "Kafka Server started" in (cluster.path / "logs/broker-1.log").read_text()
    assert "-XX:MaxGCPauseMillis=20" in (cluster.path / "configs/broker-1.command").read_text()
    assert [sysctl.outcome for sysctl in cluster.record.sysctls] in (
        ["left as it was"],
        ["already set"],
    )

    rows = rows_of("results", run)
    measured = [row for row in rows if row["purpose"] == "measure"]
    assert rows[0]["purpose"] == "warmup"
    assert {row["phase"] for row in measured} == {"produce", "consume", "storage"}
    assert {(row["status"], row["verified"], row["usd_per_hour"]) for row in measured} == {
        ("ok", "true", "0.1")
    }
    assert all(row["records"] == row["stored_records"] for row in rows if row["role"] == "producer")
    assert all(row["bottleneck"] and row["evidence"] for row in measured)
    assert {row["bottleneck"] for row in measured} != {"unknown"}
    assert all(float(row["load_cpu_s"]) > 0 for row in measured)
    stored = {row["point"]: row["page_cache"] for row in measured if row["phase"] == "storage"}
    assert set(stored) == {f"volume={mount.volume}" for mount in cluster.record.mounts}
    if sys.platform == "linux":
        assert stored["volume=memory"] == "memory" != stored["volume=disk"]
    assert "0 failed, 0 to go" in quickly("status", run).stdout

    moved = shutil.move(run, work / "elsewhere")
    said = kafkabench("report", moved, "--out", "my report")
    assert said.stdout.endswith("Whitepaper: my report/whitepaper.html\n")
    page = (work / "my report/whitepaper.html").read_text()
    assert f"{float(measured[0]['records_per_s']):,.0f}" in page
    assert "show only large effects" in page
    assert "assumed" in page
    assert str(work) not in page

    write("results.csv", quickly("results", moved, "--format", "csv").stdout)
    quickly("import", "results.csv", "--out", "copy")
    assert rows_of("results", "copy") == [row | {"verified": "false"} for row in rows]


def test_kafka_2_6_from_a_tarball_with_zookeeper_and_its_own_tools(work):
    with tarfile.open("kafka.tgz", "w:gz", compresslevel=0) as archive:
        archive.add(fetch_kafka("2.6.0").jars, "kafka_2.13-2.6.0/libs")
    write("study.yml", f"""{SMALL}order: listed
cluster:
  volumes: [{{name: a}}, {{name: b}}]
  kafka: kafka.tgz
  jdk: {json.dumps(str(program("java")))}
  heap: 300m
  jvm_options: -XX:+UseParallelGC
workloads:
  - {{name: read, driver: stock, records: 30k, producers: 2, consumers: {{count: 2, group: each}}}}
  - {{name: ours, volume: b, records: 5000, producers: {{settings: {{compression.type: zstd}}}},
     consumers: 1, sweep: {{driver: [client, wire]}}}}
""")  # fmt: skip
    kafkabench("run", "study.yml", "--out", "run", "--no-report")
    assert not (work / "reports").exists()
    (cluster,) = clusters_of("run")
    assert [node.name for node in cluster.record.nodes] == ["broker-1", "zookeeper-1"]
    assert {
        (item.kafka, "Runtime Environment" in item.jdk) for item in cluster.record.software
    } == {("2.6.0", True)}
    rows = rows_of("results", "run")
    assert [(row["purpose"], row["records"]) for row in rows[:2]] == [
        ("prefill", "60000"),
        ("measure", "120000"),
    ]
    assert [(row["status"], row["records"]) for row in rows[2:]] == [("ok", "5000")] * 4
    for row in rows[:2]:
        assert len(list(cluster.path.glob(f"trials/{row['trial']}/raw/*.stdout"))) == 2
    assert_nothing_left("run")
    shutil.rmtree(fetch_kafka(str(work / "kafka.tgz")).jars.parent)


def test_three_brokers_replicate_and_a_killed_one_fails_its_trial(work):
    write("study.yml", f"""{SMALL}order: listed
cluster: {{brokers: 3, heap: 300m}}
workloads:
  - {{name: replicated, driver: stock, records: 20k, topic: {{replicas: 3}},
     producers: {{settings: {{acks: 1}}}}}}
  - {{name: doomed, driver: stock, duration: 5m, producers: {{rate: 1000}}}}
""")  # fmt: skip
    runner = in_background("run", "study.yml", "--out", "run")
    wait_for(lambda: clusters_of("run") and clusters_of("run")[0].trials())
    (cluster,) = clusters_of("run")
    for process in processes_of(cluster.id, "java"):
        listening = {
            c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN
        }
        assert listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    wait_for(
        lambda: cluster.unfinished_trials() and processes_of(cluster.id, "ProducerPerformance")
    )
    server_process(cluster.id, "broker-2").kill()
    said = runner.communicate(timeout=120)[0]
    assert runner.returncode == 1
    assert "logs/broker-2.log" in said
    good, bad = rows_of("results", "run")
    assert (good["status"], good["stored_records"]) == ("ok", "20000")
    assert (bad["status"], bad["records_per_s"], bad["interrupted"]) == ("failed", "", "false")
    assert bad["reason"].startswith("broker-2 stopped: it was killed by signal 9")
    assert "broker-2 stopped" in (work / "reports/run/whitepaper.html").read_text()
    assert_nothing_left("run")


def test_signals_in_tiered_trials_and_in_mid_fault_lose_no_trial_and_leave_nothing(work):
    write("study.yml", f"""{SMALL}order: listed
expiry: 10s
cluster: {{brokers: 2, heap: 300m, tiered_storage: true}}
workloads:
  - {{name: w, driver: stock, records: 50k}}
  - name: fault
    duration: 7s
    topic: {{partitions: 1, local_retention: 1s}}
    producers: {{rate: 100}}
    events: {{at: 5s, stop: broker}}
""")  # fmt: skip

    def interrupt(number, *command, when):
        earlier = len(clusters_of("run"))
        runner = in_background(*command)
        cluster = wait_for(lambda: clusters_of("run")[earlier:])[0]
        assert "Another kafkabench" in quickly("teardown", "run", status=1).stderr
        wait_for(lambda: when(cluster))
        kernels = psutil.Process(runner.pid).children()
        runner.send_signal(number)
        said = runner.communicate(timeout=90)[0]
        wait_for(
            lambda: not any(k.is_running() and k.status() != psutil.STATUS_ZOMBIE for k in kernels),
            30,
        )
        return cluster, said

    def remote_segments(cluster):
        folders = [Path(machine.folder, "remote") for machine in cluster.record.machines]
        return [file for folder in folders for file in folder.rglob("*.log")]

    first, said = interrupt(signal.SIGINT, "run", "study.yml", "--out", "run", when=remote_segments)
    assert "kafkabench resume run" in said
    assert_nothing_left("run")
    saved = first.trials()[0]

    killed, _ = interrupt(signal.SIGKILL, "resume", "run", when=lambda its: its.record.down)
    assert processes_of(killed.id, "kafka.Kafka")
    assert remote_segments(killed)
    wait_for(lambda: not (processes_of(killed.id) or remote_segments(killed)), 40)
    assert "expired" in quickly("status", "run").stdout

    kafkabench("resume", "run", "--no-report")
    assert_nothing_left("run")
    rows = rows_of("results", "run")
    assert first.trials()[0] == saved
    finished = [row for row in rows if row["interrupted"] == "false"]
    assert [(row["status"], row["reason"], row["stored_records"]) for row in finished] == [
        ("ok", "", "50000"),
        ("ok", "", "700"),
    ]
    assert (len({row["cluster"] for row in rows}), len({row["replicate"] for row in rows})) == (
        3,
        1,
    )


def test_a_broker_that_will_not_start_and_a_failing_cell_end_only_their_clusters(work):
    notebook = nbformat.read(ROOT / "notebooks/03_produce.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("1 / 0"))
    write("notebooks/03_produce.ipynb", nbformat.writes(notebook))
    write("study.yml", f"""{SMALL}order: listed
candidates:
  - {{name: broken, settings: {{security.inter.broker.protocol: SSL}}}}
  - {{name: sound, kafka: 3.4.0, heap: 300m, controllers: {{separate: true}}}}
workloads: [{{name: w, records: 1000}}]
""")  # fmt: skip
    said = kafkabench("run", "study.yml", "--out", "run", "--no-report", status=1).stderr
    assert "security.inter.broker.protocol" in said
    assert "03_produce.ipynb failed with ZeroDivisionError" in said
    assert [(row["candidate"], row["status"]) for row in rows_of("results", "run")] == [
        ("sound", "ok")
    ]
    assert [node.roles for node in clusters_of("run")[1].record.nodes] == [
        ["broker"],
        ["controller"],
    ]
    assert_nothing_left("run")
