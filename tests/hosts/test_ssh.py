"""The ssh provider, over real sshd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import (
    FIXTURES,
    PROGRAM,
    QUICK_JVM,
    assert_nothing_left,
    clusters_of,
    kafkabench,
    processes_of,
    quickly,
    rows_of,
    wait_for,
    write,
)
from kafkabench import Cluster
from kafkabench.cluster.supply import program, supply_kafka
from machines import USER, Network, Sshd, free_port, needs_root, needs_sshd, new_key, sh

pytestmark = needs_sshd
JAVA = program("java")


@pytest.fixture
def server(work):
    port = free_port()
    sshd = Sshd(work / "sshd", "127.0.0.1", port, new_key(work / "id"))
    write("known", sshd.known)
    write("ssh_config", f"""
        Host box
          HostName 127.0.0.1
          Port {port}
          User {USER}
          IdentityFile {work}/id
          UserKnownHostsFile {work}/known
    """)  # fmt: skip
    (work / "on host").mkdir()
    write("study.yml", f"""
        cluster:
          provider: {{kind: ssh, brokers: [box], config: ssh_config, folder: {work}/on host}}
          jdk: {JAVA}
          jvm_options: {QUICK_JVM}
          heap: 300m
          tls: true
          price: 0.5
        load_generators: {{jdk: {JAVA}, jvm_options: "{QUICK_JVM}"}}
        clusters: 1
        warmup: none
        workloads:
          - {{name: write, records: 10k}}
          - {{name: read, records: 10k, consumers: 1, driver: wire}}
          - {{name: store, records: 10k, phase: storage}}
    """)  # fmt: skip
    yield sshd
    sshd.close()


@pytest.mark.kafka
def test_a_whole_study_on_loopback_over_tls_with_the_first_releases_notebooks(work, server):
    shutil.copytree(FIXTURES / "first-release/notebooks", "notebooks")
    kafkabench("run", "study.yml", "--out", "run", "--no-report")
    assert "set_option" in (clusters_of("run")[0].path / "notebooks/05_storage.ipynb").read_text()
    assert [(row["status"], row["records"]) for row in rows_of("results", "run")] == [
        ("ok", "10000")
    ] * 4
    assert (
        "BROKER\\:SSL" in (clusters_of("run")[0].path / "configs/broker-1.properties").read_text()
    )
    assert not list(work.glob("run/**/*.p12"))
    assert_nothing_left("run")
    assert not list((work / "on host").iterdir())


def test_a_wrong_or_unknown_host_key_is_refused(work, server):
    write("known", server.known.replace(server.key, new_key(work / "other")))
    assert "not the expected one" in quickly("run", "study.yml", "--out", "run", status=1).stderr
    write("known", "")
    assert "not in known_hosts" in quickly("run", "study.yml", "--out", "run", status=1).stderr
    assert not list((work / "on host").iterdir())


def test_leftovers_finds_a_cluster_whose_run_folder_is_lost(work, server):
    cluster = Cluster.new("study.yml", "run")
    cluster.provision()
    shutil.rmtree("run")
    assert "spared" in quickly("leftovers", "--delete").stdout
    assert f"{cluster.id} at box" in quickly("leftovers", "--delete", "--unexpired").stdout
    wait_for(lambda: not processes_of(cluster.id), 10)
    assert not list((work / "on host").iterdir())
    assert "Nothing was found" in quickly("leftovers").stderr


@pytest.mark.kafka
@needs_root
def test_three_hosts_through_a_jump_host_with_a_cut_connection_and_a_slow_link(work):
    supply_kafka("4.1.1")  # there is no way out of the namespaces
    network, key = Network(work / "hosts"), new_key(work / "id")
    try:
        brokers, load = [f"10.99.0.{n}" for n in (11, 12)], "10.99.0.20"
        for address in [*brokers, load]:
            network.host(address, key)
        network.ip("hub", f"address add 10.98.0.1/24 dev {network.link('controller', '10.98.0.2')}")
        jump = network.serve("hub", "10.98.0.1", key)
        write("known", "".join(server.known for server in network.servers))
        slow_link = "tc qdisc add dev eth0 root tbf rate 16mbit burst 32kb latency 50ms"
        sh(*network.within(load), *slow_link.split())
        read_sysctl = [*network.within(brokers[0]), "cat", "/proc/sys/net/core/somaxconn"]
        original = sh(*read_sysctl)
        write("study.yml", f"""
            cluster:
              provider: {{kind: ssh, brokers: [{", ".join(brokers)}], load: {load}, jump: 10.98.0.1,
                          identity: id, known_hosts: known, folder: {work}}}
              jdk: {JAVA}
              jvm_options: {QUICK_JVM}
              heap: 300m
              sysctls: {{net.core.somaxconn: 5000, net.core.no_such_setting: 1}}
            load_generators: {{jdk: {JAVA}, jvm_options: "{QUICK_JVM}"}}
            clusters: 1
            warmup: none
            order: listed
            workloads:
              - {{name: cut, duration: 6s, producers: {{rate: 500}}}}
              - {{name: slow link, duration: 8s, driver: wire,
                 producers: {{settings: {{acks: 1}}}}}}
              - {{name: read, records: 2000, consumers: 1}}
              - {{name: fault, phase: storage, duration: 4s, producers: {{rate: 100}},
                 events: {{at: 1s, stop: broker}}}}
        """)  # fmt: skip
        command = [*network.within("controller"), PROGRAM, "run", "study.yml", "--out", "run"]
        command.append("--no-report")
        runner = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        wait_for(
            lambda: (
                runner.poll() is not None
                or [f for f in work.glob("*/processes/t-*/windows") if f.stat().st_size]
            ),
            300,
        )
        during, cut = sh(*read_sysctl), jump.cut()
        said = runner.communicate(timeout=400)[0]
        assert (runner.returncode, cut >= 3) == (0, True), said
        assert (during, sh(*read_sysctl)) == ("5000\n", original)
    finally:
        network.close()
    (cluster,) = clusters_of("run")
    assert {(s.name, s.outcome) for s in cluster.record.sysctls} == {
        ("net.core.somaxconn", "applied"),
        ("net.core.no_such_setting", "refused"),
    }
    rows = {row["workload"]: row for row in rows_of("results", "run")}
    assert {row["status"] for row in rows.values()} == {"ok"}
    assert (rows["cut"]["stored_records"], rows["slow link"]["bottleneck"]) == ("3000", "network")
    assert (rows["fault"]["fault"][:4], rows["fault"]["stored_records"]) == ("stop", "400")
    assert_nothing_left("run")


@pytest.mark.kafka(cpu="all")
@needs_root
def test_a_named_disk_is_formatted_and_a_slow_one_is_called_the_limit(work, server):
    throttle = Path("/sys/fs/cgroup/blkio/blkio.throttle.write_bps_device")
    if not (throttle.exists() and Path("/dev/loop-control").exists()):
        pytest.skip("needs loop devices and the blkio controller")
    with (work / "disk").open("wb") as file:
        file.truncate(2**30)
    # A loop device on a throttled one: throttling alone holds writes above the device, which then
    # looks idle.
    lower = sh("losetup", "--find", "--show", work / "disk").strip()
    upper = sh("losetup", "--find", "--show", "--direct-io=on", lower).strip()
    number = Path(f"/sys/block/{Path(lower).name}/dev").read_text().strip()
    volume = {"name": "slow", "kind": "device", "erase": upper, "filesystem": "ext4"}
    load = {
        "name": "w",
        "driver": "wire",
        "duration": "6s",
        "topic": {"settings": {"flush.messages": 1}},
    }
    load["producers"] = {"settings": {"batch.size": "128KiB"}}
    cluster = Cluster.new(
        "study.yml",
        "run",
        overrides={"cluster.volumes": volume, "cluster.tls": False, "workloads": load},
    )
    try:
        for step in (
            cluster.provision,
            cluster.prepare_volumes,
            cluster.install,
            cluster.configure,
            cluster.start,
        ):
            step()
        assert (
            "is mounted or partitioned"
            in quickly("doctor", "study.yml", "--set", f"cluster.volumes={volume}", status=1).stdout
        )
        throttle.write_text(f"{number} {2 * 2**20}")
        cluster.measure(cluster.pending("produce")[0])
    finally:
        throttle.write_text(f"{number} 0")
        cluster.teardown()
        mounted = upper in Path("/proc/mounts").read_text()
        sh("losetup", "--detach", upper, lower)
    (row,) = rows_of("results", "run")
    assert (row["bottleneck"], row["page_cache"], mounted) == ("disk", "passed", False), row


def test_scripts_carry_any_bytes_and_their_status(work, server):
    cluster = Cluster.new("study.yml", "run")
    (host,) = cluster._it.provider.standing_hosts()
    for data in (b"", bytes(range(256)), bytes(range(256)) * 2000):
        output = host.run('cat; echo "it\'s" >&2; exit 7', stdin=data, check=False)
        assert (output.status, output.stdout, output.stderr) == (7, data, b"it's\n")
    assert server.cut()
    assert host.run("echo again").text == "again\n"


def test_a_run_can_be_closed_after_leftovers_removed_its_cluster(work, server):
    Cluster.new("study.yml", "run").provision()
    quickly("leftovers", "--delete", "--unexpired")
    quickly("teardown", "run")
    assert_nothing_left("run")
