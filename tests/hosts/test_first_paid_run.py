"""Tests, without a broker, of what could spoil a first run on AWS or a managed service."""

import json
import re
import shutil
import subprocess
import tarfile
from unittest.mock import patch

import pytest

import kafkabench as kb
from helpers import ROOT, clusters_of, quickly, write
from kafkabench.analysis.bottleneck import limit_of
from kafkabench.cluster import software
from kafkabench.cluster.artifacts import program
from kafkabench.hosts.aws.builder import _host_keys_in
from kafkabench.hosts.host import Host, Output
from kafkabench.hosts.local import this_machine
from kafkabench.load.checks import check_rate
from kafkabench.load.job import Job
from kafkabench.load.result import TrialResult
from kafkabench.store.allowances import above_baseline
from kafkabench.store.records import Role, Trial, Usage
from kafkabench.study.loads import Load, Search
from machines import needs_root, new_key

AWS = ROOT / "params/aws.yml"
SERVICE = """
cluster: {provider: {kind: existing, bootstrap: "127.0.0.1:9", properties: client.properties}}
warmup: none
clusters: 1
workloads:
  - {name: flood, duration: 10m}
  - {name: read, records: 20M, producers: {record_bytes: 1008}, consumers: 1}
"""


def plan(study, *sets, status=0):
    flags = [f"--set={each}" for each in sets]
    done = quickly("plan", study, *flags, "--format=json", status=status)
    return done.stderr if status else json.loads(done.stdout)


def trial(limits=None, typical=None, **facts):
    host = Usage(host="h", roles=["broker"], cores=4, limits=limits or {}, typical=typical or {})
    facts = {"roles": [Role(role="producer")], "usage": [host]} | facts
    return Trial(workload="w", point="", purpose="measure", sequence=1, **facts)


def test_plan_says_what_an_existing_cluster_gets_and_a_terminal_is_asked(work):
    write("study.yml", SERVICE)
    (found,) = plan("study.yml")["existing"]
    filled = 3 * 20e6 * 1024 / 2**30
    assert (found["filled_gib"], found["kept_gib"]) == (pytest.approx(filled, abs=0.01),) * 2
    assert plan("study.yml", "workloads.read.records=1")["existing"][0]["kept_gib"] == 10
    with patch("sys.stdin") as terminal, patch("typer.confirm", return_value=False) as asked:
        terminal.isatty.return_value = True
        assert "Keeps     at most 57.22 GiB" in quickly("run", "study.yml", status=1).stderr
    assert asked.called


def test_traffic_from_aws_load_hosts_is_in_the_estimate(work):
    hosts = "load_generators={provider: {kind: aws, region: us-east-1}, instance_type: c5.large}"
    items = plan(write("study.yml", SERVICE), hosts)["items"]
    (sent,) = (item["cost"] for item in items if "cluster, produced" in item["item"])
    assert sent == pytest.approx(0.09 * (600 * 100 * 2**20 + 20e6 * 1008) / 2**30, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("provider.ssh_from=203.0.113.7/32", "private range or an example"),
        ("provider.ssh_from=192.168.1.0/24", "private range or an example"),
        ("volumes.size=65TiB", "gp3 takes 1 to 65,536 GiB"),
        ("volumes.iops=2000", "3,000 to"),
        ("volumes={name: v, kind: ebs, size: 10GiB, iops: 6000}", "5,000 for 10 GiB"),
        ("volumes.mib_per_s=100", "125 to 2,000"),
        ("volumes={name: v, kind: ebs, type: st1, size: 100GiB}", "125 to 16,384"),
    ],
)
def test_what_aws_would_refuse_or_never_answer(change, message):
    assert message in plan(AWS, f"cluster.{change}", status=2)


def test_the_example_stays_below_the_allowances_and_plan_knows_how_long_they_last():
    assert plan(AWS)["warnings"] == []
    flood = ["workloads.ingest.search=null", "warmup={duration: 30m, unthrottled: true}"]
    said = plan(AWS, *flood, "max_cost_usd=null")["warnings"]
    assert [
        text for text in said if "114 minutes at 250 MiB/s" in text and "within_baseline" in text
    ]
    assert plan(ROOT / "params/aws-first.yml")["cost_usd"] < 1


@pytest.mark.parametrize(("mib_per_s", "held"), [(130, True), (140, False)])
def test_a_search_within_the_baseline_holds_no_rate_above_it(work, mib_per_s, held):
    write("study.yml", "workloads: [{name: w, records: 1}]")
    role = Role(role="producer", records=1000, records_per_s=100, offered_per_s=100)
    probe = trial({"ebs_baseline": 137}, roles=[role], each_broker_mib_per_s=mib_per_s)
    load = Load(duration="10s", producers={"rate": 100})
    job = Job(kb.Cluster.new("study.yml", "run")._deployment, probe, load, None)
    judged = check_rate(job, TrialResult(probe), Search(within_baseline=True)).trial
    assert (judged.held, limit_of(judged).name) == (held, "offered rate" if held else "disk")


def test_bursts_of_a_volume_and_of_a_managed_broker():
    on_credit = trial({"volume_baseline": 20, "ebs_baseline": 140}, {"disk_write_mib_per_s": 100})
    assert list(above_baseline(on_credit, 1.05, None)) == ["volume"]
    managed = trial(usage=[], each_broker_mib_per_s=100)
    assert list(above_baseline(managed, 1.05, "kafka.m7g.large")) == ["ebs"]


def test_a_full_disk_outweighs_the_allowance_counters():
    limits = {"network": 1192, "network_baseline": 149}
    seen = {"net_in_mib_per_s": 250, "allowance_exceeded_per_s": 9}
    found = limit_of(trial(limits, seen | {"disk_busy_pct": 99, "cpu_iowait_pct": 40}))
    assert (found.name, "held some packets back" in found.evidence) == ("disk", True)


def test_the_policy_forbids_tagging_other_instances():
    text = re.search(r"(?s)```json\n(.*?)```", (ROOT / "docs/providers.md").read_text())[1]
    tagging = [each for each in json.loads(text)["Statement"] if "ec2:CreateTags" in each["Action"]]
    keys = [key for each in tagging for test in each["Condition"].values() for key in test]
    assert keys == ["ec2:CreateAction", "aws:ResourceTag/kafkabench:cluster"]


def test_a_damaged_host_key_is_passed_over(work):
    key = new_key(work / "key")
    lines = [f"{key[:40]}[   12.3] cloud-init", "ssh-rsa AAAAB3NzaC1yc2EAAA", f"{key} root@x"]
    console = "\n".join(["BEGIN SSH HOST KEY KEYS", *lines, "END SSH HOST KEY KEYS"])
    assert _host_keys_in(console) == [key]


@pytest.mark.parametrize(
    ("properties", "advice"),
    [
        ("sasl.mechanism=SCRAM-SHA-512\nsasl.username=a", "ScramLoginModule required"),
        ("sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required;", "msk-iam-auth"),
        (
            "sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:9\n"
            "sasl.login.callback.handler.class=org.apache.kafka.Handler",
            "allowed.urls=",
        ),
    ],
)
def test_doctor_says_what_to_write_for_the_java_client(work, properties, advice):
    write("client.properties", properties)
    assert advice in quickly("doctor", write("study.yml", SERVICE), status=2).stdout


def test_two_clusters_that_fail_alike_stop_the_run(work):
    write("study.yml", "candidates: [{name: a}, {name: b}]\nworkloads: [{name: w, records: 1}]")
    with patch("kafkabench.running.kernel.Kernel.execute", side_effect=kb.KafkabenchError("no")):
        said = quickly("run", "study.yml", "--out", "run", status=1).stderr
    assert "Two clusters in a row failed in 01_provision" in said
    assert [folder.record.state for folder in clusters_of("run")] == ["removed"] * 2


class Image(Host):
    """A throwaway copy of this machine's files, with no network, to install things in."""

    may_install = True

    def execute(self, script, stdin, timeout_s):
        layers = f"lowerdir=/,upperdir={self.layers}/upper,workdir={self.layers}/work"
        enter = f"""mount -t overlay -o {layers} overlay {self.layers}/root &&
            cd {self.layers}/root &&
            mount -t proc proc proc && mount --rbind /dev dev &&
            mkdir -p .{self.jdk} && mount --bind -o ro {self.jdk} .{self.jdk} &&
            exec chroot . /bin/sh -c "$0"
        """
        command = ["unshare", "--mount", "--net", "sh", "-c", enter, script]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=timeout_s)
        return Output(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def image(tmp_path):
    host = Image(this_machine("/var/tmp/image", ["broker-1"]))
    host.layers, host.jdk = tmp_path / "layers", program("java").parents[3]
    host.layers.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "tmpfs", host.layers]).returncode:
        pytest.skip("needs to mount")
    try:
        for name in ("upper", "work", "root"):
            (host.layers / name).mkdir()
        if host.run("command -v apt-get dpkg-deb", check=False).status:
            pytest.skip("needs overlay mounts and apt")
        host.run("mkdir -p /var/tmp/image && rm -rf /usr/lib/jvm /usr/bin/java")
        host.default_java = lambda: None
        yield host
    finally:
        subprocess.run(["umount", host.layers], check=True)


@needs_root
def test_a_jdk_by_name_is_installed_by_apt_and_an_image_without_apt_fails_at_once(image):
    """The package is a link to this JDK, from a repository in a folder."""
    real = software.describe_java(image, str(program("java")))
    name = f"openjdk-{real.major}-jre-headless"
    control = f"Package: {name}\nVersion: 999\nArchitecture: all\nDescription: a link\n"
    image.put({"p/DEBIAN/control": control})
    image.run(f"""set -e; cd /var/tmp/image; chmod 755 p/DEBIAN; mkdir -p p/usr/lib/jvm/x/bin
        ln -s {real.program} p/usr/lib/jvm/x/bin/java; dpkg-deb --build p p.deb
        (cat p/DEBIAN/control; echo Filename: ./p.deb; echo Size: $(wc -c <p.deb)) >Packages
        echo SHA256: $(sha256sum <p.deb | cut -c-64) >>Packages
        rm -f /etc/apt/sources.list.d/*; chmod -R a+rX .
        echo 'deb [trusted=yes] file:/var/tmp/image ./' >/etc/apt/sources.list""")
    assert software.find_java(image, f"openjdk-{real.major}") == "/usr/lib/jvm/x/bin/java"

    image.run("rm /usr/bin/apt-get")
    with pytest.raises(kb.KafkabenchError, match="no apt"):
        software.find_java(image, "openjdk-11")


@needs_root
def test_a_jdk_tarball_is_unpacked_and_copied_to_the_host(image, work):
    home = program("java").parents[1]
    with tarfile.open("jdk.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(
            write("java", f'#!/bin/sh\nexec {home}/bin/java "$@"\n'),
            "jdk/bin/java",
            filter=runnable,
        )
    java = software.checked_java(image, str(work / "jdk.tar.gz"), (4, 1, 1))
    assert java.program.startswith("/var/tmp/image/staged/")
    assert not shutil.which(java.program)


def runnable(entry):
    return entry.replace(mode=0o755, deep=False)
