"""The ssh provider, over real sshd."""

import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

from helpers import (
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
from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.cluster.public_listeners import require_authentication
from kafkabench.errors import InputError, KafkabenchError
from kafkabench.hosts import ssh
from kafkabench.store.records import Machine
from kafkabench.study.candidates import Candidate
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
def test_a_whole_study_on_loopback_over_tls(work, server):
    kafkabench("run", "study.yml", "--out", "run", "--no-report")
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


def test_teardown_cleans_the_host_without_the_run_folder(work, server):
    cluster = Cluster.new("study.yml", "run")
    cluster.provision()
    shutil.rmtree("run")
    with pytest.raises(KafkabenchError, match="was removed"):
        cluster.teardown()
    wait_for(lambda: not processes_of(cluster.id), 10)
    assert not list((work / "on host").iterdir())


@pytest.mark.kafka
@needs_root
def test_three_hosts_through_a_jump_host_with_a_cut_connection_and_a_slow_link(work):
    fetch_kafka("4.1.1")  # there is no way out of the namespaces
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
    (host,) = cluster._deployment.provider.existing_hosts()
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


@pytest.mark.parametrize(
    ("address", "private"),
    [
        *((each, True) for each in ("10.1.2.3", "172.31.0.1", "192.168.0.9", "100.100.0.1")),
        *((each, False) for each in ("172.32.0.1", "203.0.113.7", "0.0.0.0", "2001:db8::1", "box")),
    ],
)
def test_which_addresses_are_private(address, private):
    assert ssh.is_private(address) == private


@needs_root
@pytest.mark.slow
def test_a_public_address_is_refused_unless_every_listener_requires_the_certificate(work):
    fetch_kafka("4.1.1")  # there is no way out of the namespace
    network, address = Network(work / "hosts"), "203.0.113.7"
    try:
        network.ip("hub", f"address add {address}/32 dev lo")
        write("known", network.serve("hub", address, key := new_key(work / "id")).known)
        provider = f"{{kind: ssh, brokers: {address}, identity: id, known_hosts: known}}"
        study = f"cluster: {{provider: {provider}, jdk: {JAVA}}}\nload_generators: {{jdk: {JAVA}}}"
        write("study.yml", f"{study}\nworkloads: {{name: w, records: 1}}")

        def doctor(*sets):
            command = [*network.within("hub"), PROGRAM, "doctor", "study.yml"]
            flags = [f"--set=cluster.{each}" for each in sets]
            done = subprocess.run([*command, *flags], capture_output=True, text=True)
            return done.returncode, done.stdout

        status, said = doctor()
        assert (status, f"on {address}, a public address" in said) == (2, True), said
        assert "remove ssl.client.auth" in doctor("tls=true", "settings.ssl.client.auth=none")[1]
        assert doctor("tls=true")[0] == 0
        assert doctor(f"provider.brokers={{host: {address}, address: localhost}}")[0] == 0
        assert "remove listeners" in doctor("tls=true", "controllers.settings.listeners=A://:1")[1]

        private = "10.99.0.2"  # a host that is reached from the public address, as through NAT
        write("known", network.host(private, key).known)
        network.ip("hub", f"route add {private} dev bridge0 src {address}")
        network.ip(private, "route add default via 10.99.0.1")
        assert "through NAT" in doctor(f"provider.brokers={private}")[1]
        assert doctor(f"provider.brokers={{host: {private}, address: {private}}}")[0] == 0
    finally:
        network.close()


def admits_a_stranger(port):
    """Whether a TLS client with no certificate gets an answer to an ApiVersions request."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 30)) as connection:
        try:
            connection.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
            return bool(connection.recv(4))
        except (ssl.SSLError, ConnectionError):
            return False


@pytest.mark.kafka
def test_on_a_public_address_brokers_and_controllers_turn_strangers_away(work, server, monkeypatch):
    monkeypatch.setattr(ssh, "is_private", lambda _: False)  # loopback stands in for it
    separate = {"cluster.controllers.separate": True, "cluster.provider.controllers": "box"}
    bench = Cluster.new("study.yml", "run", overrides=separate)
    try:
        for step in (bench.provision, bench.prepare_volumes, bench.install, bench.configure):
            step()
        bench.start()
        for trial in [*bench.pending("produce"), *bench.pending("consume")]:
            bench.measure(trial)
        ports = [port for node in bench._deployment.record.nodes for port in node.ports.values()]
        assert list(map(admits_a_stranger, ports)) == [False, False]
    finally:
        bench.teardown()
    assert [row["status"] for row in rows_of("results", "run")] == ["ok"] * 3


@pytest.mark.parametrize(("kafka", "tls"), [((4, 1, 1), False), ((2, 6, 0), True)])
def test_plaintext_and_zookeeper_are_refused_on_a_public_address(kafka, tls):
    machine = Machine(name="h", slots=["broker-1"], address="a", folder="/", is_public=True)
    with pytest.raises(InputError, match="ZooKeeper" if tls else "set tls: true"):
        require_authentication(Candidate(name="c", tls=tls), [machine], kafka)
    only_load = machine.model_copy(update={"slots": ["load-1"]})
    require_authentication(Candidate(name="c", tls=tls), [only_load], kafka)
