"""The aws provider against moto on loopback. botocore's hooks supply what real AWS does and moto
does not.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
from botocore.awsrequest import AWSResponse

import fake_ec2
from helpers import PROGRAM, QUICK_JVM, ROOT, clusters_of, quickly, rows_of, wait_for, write
from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.disks import BlockDevice, choose
from kafkabench.errors import CredentialsError, KafkabenchError
from kafkabench.hosts.aws import api, builder, launch, offerings, prices, provider, tagged_resources
from kafkabench.hosts.aws.ssh_keys import key_file
from kafkabench.planning import estimate
from kafkabench.planning.confirmation import study_to_run
from kafkabench.planning.order import Slot
from kafkabench.running import runs
from kafkabench.running.teardown import teardown
from kafkabench.store.records import now
from machines import Network, needs_root

STUDY = """
cluster:
  provider: {kind: aws, region: us-east-1, ssh_from: 127.0.0.1/32, ami: AMI}
  instance_type: m5.xlarge
load_generators: {instance_type: m5.xlarge}
workloads: [{name: w, duration: 1h, warmup: none}]
clusters: 1
"""


class Crash(Exception):
    """Simulates a crash of the kafkabench process."""


class Account:
    """Records every AWS call, and can override moto's response."""

    def __init__(self):
        self.calls, self.answers, self.crash_at = [], {}, None
        events = api._session(None).events
        events.register("before-parameter-build", self._note)
        events.register("before-call", self._before)
        events.register("after-call", lambda **_: self._maybe_crash("after"))
        self.ec2 = api.client("ec2", fake_ec2.REGION, None)

    def _note(self, model, params, **_):
        self.calls.append((model.name, dict(params)))

    def _maybe_crash(self, moment):
        if self.crash_at == (len(self.calls), moment):
            self.crash_at = None
            raise Crash

    def _before(self, model, **_):
        self._maybe_crash("before")
        if not self.answers.get(model.name):
            return None
        answer = self.answers[model.name].pop(0)
        if answer is None:
            return None
        status = 400 if isinstance(answer, str) else 200
        parsed = {"Error": {"Code": answer, "Message": answer}} if status == 400 else answer
        return AWSResponse("", status, {}, None), parsed | {
            "ResponseMetadata": {"HTTPStatusCode": status}
        }

    def sent(self, operation):
        return [
            params for name, params in self.calls if name == operation and not params.get("DryRun")
        ]

    def live(self):
        """Return the resources that exist in moto's own state.

        A resource made without its tags would be a leak too.
        """
        state = fake_ec2.backend()
        found = [i.id for i in state.all_instances() if i._state.name != "terminated"]
        found += [vpc.id for vpc in state.vpcs.values() if not vpc.is_default]
        found += [
            s.id for zone in state.subnets.values() for s in zone.values() if not s.default_for_az
        ]
        found += [
            g.id for groups in state.groups.values() for g in groups.values() if g.name != "default"
        ]
        return sorted([*found, *state.internet_gateways, *state.volumes])

    def study(self, **changes):
        image = next(
            ami for ami in fake_ec2.backend().amis.values() if ami.architecture == "x86_64"
        )
        overrides = {key.replace("__", "."): value for key, value in changes.items()}
        return study_to_run(write("study.yml", STUDY.replace("AMI", image.id)), overrides)

    def cluster(self, **changes):
        study, path = self.study(**changes), Path(f"run-{time.monotonic_ns()}")
        run = runs.create_run(path, study, Path("study.yml"), {}, estimate.bills(study))
        self.calls.clear()
        return Deployment(run, runs.add_cluster(run, Slot(study.candidates[0].name, 1)))


@pytest.fixture(scope="module")
def endpoint():
    server = fake_ec2.serve()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


@pytest.fixture
def account(endpoint, work, monkeypatch):
    for name, value in (fake_ec2.CREDENTIALS | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setenv(name, value)
    for module, name in (
        (tagged_resources, "POLL_S"),
        (builder, "BACK_OFF_S"),
        (provider, "SETTLE_S"),
    ):
        monkeypatch.setattr(module, name, 0.01)
    caches = (api._session, prices._price_list, prices.listed_price)
    for cached in caches:
        cached.cache_clear()
    made = Account()
    yield made
    made.answers.clear()
    for cluster_id in {
        item.tags[api.CLUSTER_TAG]
        for item in tagged_resources.find(made.ec2, None)
        if not item.gone
    }:
        tagged_resources.delete_all(made.ec2, cluster_id)
    for cached in caches:
        cached.cache_clear()


def create(cluster):
    """Make the machines, but not their record, so that nothing connects to moto's addresses."""
    return cluster.provider.create(cluster.folder)


@pytest.mark.slow
def test_a_crash_before_or_after_any_call_leaks_nothing_and_launches_nothing_twice(account):
    clean, whole = account.live(), account.cluster(load_generators__colocated=True)
    create(whole)
    calls = [name for name, _ in account.calls]
    teardown(whole)
    assert {"CreateVpc", "CreateRoute", "RunInstances", "GetConsoleOutput"} <= set(calls)
    for number, name in enumerate(calls, 1):
        for moment in ("before", "after"):
            for carry_on in {False, not name.startswith(("Describe", "Get"))}:
                cluster = account.cluster(load_generators__colocated=True)
                account.crash_at = (number, moment)
                with pytest.raises(Crash):
                    create(cluster)
                if carry_on:
                    create(cluster)
                    kinds = [item.kind for item in tagged_resources.find(account.ec2, cluster.id)]
                    assert len(kinds) == len(set(kinds)) == 6, (name, moment)
                teardown(cluster)
                assert account.live() == clean, (name, moment)


@pytest.mark.slow
def test_what_is_asked_of_ec2(account):
    volumes = [
        {
            "name": "logs",
            "kind": "ebs",
            "size": "100GiB",
            "iops": 4000,
            "mib_per_s": 500,
            "count": 2,
        }
    ]
    more = {"zones": 3, "spot": True, "kms_key": "alias/k", "tags": {"team": "a"}}
    cluster = account.cluster(
        cluster__brokers=3,
        cluster__volumes=volumes,
        **{f"cluster__provider__{k}": v for k, v in more.items()},
    )
    machines = create(cluster)
    assert len({m.zone for m in machines if m.slots[0].startswith("broker")}) == 3
    assert all(
        len(set(m.disks["logs"])) == 2 and "-" not in m.disks["logs"][0] for m in machines[:3]
    )
    assert machines[0].limits["network_baseline"] == pytest.approx(149, abs=1)
    launches = account.sent("RunInstances")
    assert {request["ClientToken"] for request in launches} == {
        x.token for x in cluster.folder.ledger() if x.kind == "instance"
    }
    request = launches[0]
    assert (
        request["MetadataOptions"]["HttpTokens"],
        request["InstanceInitiatedShutdownBehavior"],
    ) == (
        "required",
        "terminate",
    )
    assert request["InstanceMarketOptions"]["SpotOptions"]["SpotInstanceType"] == "one-time"
    disks = [mapping["Ebs"] for mapping in request["BlockDeviceMappings"]]
    assert all(disk["DeleteOnTermination"] and disk["KmsKeyId"] == "alias/k" for disk in disks)
    assert [(d["VolumeSize"], d["Iops"], d["Throughput"]) for d in disks if "Iops" in d] == [
        (100, 4000, 500)
    ] * 2
    for _, made in (
        call
        for call in account.calls
        if call[0].startswith(("Create", "Run")) and call[0] != "CreateRoute"
    ):
        for tagged in made["TagSpecifications"]:
            assert {api.RUN_TAG, api.CLUSTER_TAG, api.EXPIRY_TAG, "team"} <= {
                tag["Key"] for tag in tagged["Tags"]
            }
    ssh, kafka = (
        call["IpPermissions"][0] for call in account.sent("AuthorizeSecurityGroupIngress")
    )
    assert (ssh["ToPort"], ssh["IpRanges"], "IpRanges" in kafka) == (
        22,
        [{"CidrIp": "127.0.0.1/32"}],
        False,
    )
    assert provider.key_file(cluster.id).stat().st_mode & 0o077 == 0
    assert not [
        path for path in cluster.run.path.rglob("*.*") if b"PRIVATE KEY" in path.read_bytes()
    ]
    teardown(cluster)
    assert not provider.key_file(cluster.id).exists()


def test_the_users_own_network_is_not_modified(account):
    vpc = account.ec2.create_vpc(CidrBlock="10.5.0.0/16")["Vpc"]["VpcId"]
    subnet = account.ec2.create_subnet(
        VpcId=vpc, CidrBlock="10.5.0.0/24", AvailabilityZone="us-east-1a"
    )["Subnet"]["SubnetId"]
    group = account.ec2.create_security_group(VpcId=vpc, GroupName="theirs", Description="x")[
        "GroupId"
    ]
    before = account.live()
    theirs = {"subnets": subnet, "security_groups": group, "public_addresses": False}
    cluster = account.cluster(
        **{f"cluster__provider__{key}": value for key, value in theirs.items()}
    )
    assert all(machine.access["host"].startswith("10.5.0.") for machine in create(cluster))
    teardown(cluster)
    assert {name for name, _ in account.calls if not name.startswith(("Describe", "Get"))} == {
        "RunInstances",
        "TerminateInstances",
    }
    assert account.live() == before


@pytest.mark.slow
def test_the_ubuntu_image_and_a_placement_group(account):
    image = {"ImageId": "ami-1", "Architecture": "arm64", "RootDeviceName": "/dev/sda1"}
    account.answers = {
        "GetParameter": [{"Parameter": {"Value": "ami-1"}}],
        "DescribeImages": [{"Images": [image]}],
    }
    cluster = account.cluster(cluster__provider__ami=None, cluster__provider__placement_group=True)
    assert (
        offerings.describe_instance_type(
            account.ec2, cluster.candidate.provider, "r6g.xlarge"
        ).image.id
        == "ami-1"
    )
    assert account.sent("GetParameter")[0]["Name"].endswith(
        "/24.04/stable/current/arm64/hvm/ebs-gp3/ami-id"
    )

    cluster = account.cluster(cluster__provider__placement_group=True)
    listed = {
        "PlacementGroups": [{"GroupName": "g", "Tags": api.tag_list({api.CLUSTER_TAG: cluster.id})}]
    }
    account.answers = {
        "CreatePlacementGroup": [{"PlacementGroup": {"GroupName": "g"}}],
        "DescribePlacementGroups": [listed, listed, *[{"PlacementGroups": []}] * 9],
        "DeletePlacementGroup": ["InvalidPlacementGroup.InUse", {}],
    }
    create(cluster)
    teardown(cluster)
    assert [request["Placement"] for request in account.sent("RunInstances")] == [
        {"GroupName": "g"}
    ] * 2
    assert account.sent("DeletePlacementGroup") == [{"GroupName": "g"}] * 2


def test_transient_errors_are_retried_with_the_same_token(account):
    clean, cluster = account.live(), account.cluster()
    account.answers = {
        "RunInstances": ["InsufficientInstanceCapacity", "InvalidGroup.NotFound"],
        "AttachInternetGateway": ["InvalidVpcID.NotFound"],
        "GetConsoleOutput": ["UnsupportedOperation", {}, {"Output": ""}],
        "TerminateInstances": ["InvalidInstanceID.NotFound"],
        "DeleteSubnet": ["DependencyViolation"],
    }
    assert len(create(cluster)) == 2
    assert len({request["ClientToken"] for request in account.sent("RunInstances")[:3]}) == 1
    teardown(cluster)
    assert account.live() == clean


def test_an_instance_that_is_not_listed_yet_is_still_terminated(account, monkeypatch):
    monkeypatch.setattr(provider, "SETTLE_S", 60)
    clean, cluster = account.live(), account.cluster()
    create(cluster)
    account.answers = {"DescribeInstances": [{"Reservations": []}] * 3}
    teardown(cluster)
    assert account.live() == clean


@pytest.mark.parametrize(
    ("code", "message", "tries"),
    [
        ("InsufficientInstanceCapacity", "no capacity", 7),
        ("VcpuLimitExceeded", "quota is too low", 1),
        ("Unsupported", "does not offer", 1),
    ],
)
@pytest.mark.slow
def test_a_refused_launch_is_a_plain_message(account, code, message, tries):
    clean, cluster = account.live(), account.cluster(cluster__provider__zone_names="us-east-1a")
    account.answers = {"RunInstances": [code] * 9}
    with pytest.raises(KafkabenchError, match=message):
        create(cluster)
    assert len(account.sent("RunInstances")) == tries
    teardown(cluster)
    assert account.live() == clean


@pytest.mark.slow
def test_a_zone_with_no_capacity_gives_way_to_the_next_with_a_new_token(account):
    clean, cluster = account.live(), account.cluster()
    account.answers = {
        "RunInstances": [None, *["InsufficientInstanceCapacity"] * 7]
    }  # for the load
    machines = create(cluster)
    assert {machine.zone for machine in machines} == {"us-east-1b"}
    assert all(machine.zone_id.startswith("use1-az") for machine in machines)
    assert len({request["ClientToken"] for request in account.sent("RunInstances")}) == 4
    assert [m.name for m in create(cluster)] == [m.name for m in machines]
    assert sum(name.startswith("i-") for name in account.live()) == 2
    teardown(cluster)
    assert account.live() == clean


def test_a_spot_instance_that_was_taken_back_is_known_to_be_gone(account):
    cluster = account.cluster()
    machine = create(cluster)[0]
    host = cluster.provider.connect(machine)
    assert host.gone() is None
    account.ec2.terminate_instances(InstanceIds=[machine.name])
    assert host.gone()


@pytest.mark.slow
def test_teardown_terminates_only_its_own_instances_without_the_run_folder(account):
    create(account.cluster())
    others, cluster = account.live(), account.cluster()
    create(cluster)
    shutil.rmtree(cluster.run.path)
    account.answers = {"DescribeInstances": ["RequestExpired"] * 2}
    with pytest.raises(KafkabenchError, match=r"may still be up.*kafkabench leftovers"):
        teardown(cluster)
    account.answers = {}
    with pytest.raises(KafkabenchError, match="was removed"):
        teardown(cluster)
    assert account.live() == others
    assert not key_file(cluster.id).exists()


@pytest.mark.slow
def test_an_instance_that_is_not_listed_yet_is_terminated_without_the_run_folder(
    account, monkeypatch
):
    monkeypatch.setattr(provider, "SETTLE_S", 1)
    clean, cluster = account.live(), account.cluster()
    create(cluster)
    shutil.rmtree(cluster.run.path)
    for listing in tagged_resources.KINDS.values():  # the first listings are empty
        operation = listing.operation.title().replace("_", "")
        account.answers[operation] = [{}] * (3 if operation == "DescribeInstances" else 2)
    with pytest.raises(KafkabenchError, match="was removed"):
        teardown(cluster)
    assert account.live() == clean


@pytest.mark.slow
def test_a_denied_listing_leaves_no_instance_running_without_the_run_folder(account):
    cluster = account.cluster()
    create(cluster)
    shutil.rmtree(cluster.run.path)
    account.answers = {"DescribeVolumes": ["UnauthorizedOperation"]}
    with pytest.raises(KafkabenchError, match="may still be up"):
        teardown(cluster)
    instances = tagged_resources.find(account.ec2, cluster.id, ["instance"])
    assert [item.gone for item in instances] == [True, True]


@pytest.mark.slow
def test_expired_credentials_leave_the_teardown_to_be_done_again(account):
    clean, cluster = account.live(), account.cluster()
    create(cluster)
    account.answers = {"DescribeInstances": ["RequestExpired"] * 2}
    with pytest.raises(CredentialsError, match="have expired"):
        teardown(cluster)
    assert "kafkabench teardown" in quickly("status", cluster.run.path).stdout
    assert "Renew them" in quickly("teardown", cluster.run.path, status=1).stderr
    quickly("teardown", cluster.run.path)
    assert account.live() == clean


@pytest.mark.slow
def test_doctor_finds_permissions_quota_and_zones(account):
    account.study()
    quickly("doctor", "study.yml")
    account.answers = {
        "RunInstances": ["UnauthorizedOperation"],
        "GetServiceQuota": [{"Quota": {"Value": 5.0}}],
    }
    said = quickly("doctor", "study.yml", status=1).stdout
    assert "may not call ec2:RunInstances" in said
    assert "needs 8 vCPUs, but the quota in us-east-1 is 5" in said
    said = quickly(
        "doctor", "study.yml", "--set", "cluster.provider.zone_names=us-east-1e", status=1
    ).stdout
    assert "that offer every type: us-east-1a" in said
    assert (
        "to the world"
        in quickly(
            "doctor", "study.yml", "--set", "cluster.provider.ssh_from=0.0.0.0/0", status=2
        ).stderr
    )
    assert account.sent("RunInstances") == []


@pytest.mark.slow
def test_leftovers_finds_by_tag_and_spares_what_has_not_expired(account):
    clean, old, young = account.live(), account.cluster(), account.cluster()
    for cluster in (old, young):
        create(cluster)
    past = (now() - timedelta(minutes=1)).isoformat()
    account.ec2.create_tags(
        Resources=[i.id for i in tagged_resources.find(account.ec2, old.id)],
        Tags=api.tag_list({api.EXPIRY_TAG: past}),
    )
    command = ["leftovers", "--region", fake_ec2.REGION]
    assert quickly(*command).stdout.count("2 instance") == 2
    lines = {line.split()[0]: line for line in quickly(*command, "--delete").stdout.splitlines()}
    assert (lines[old.id].endswith("removed"), "spared" in lines[young.id]) == (True, True)
    assert old.id not in quickly(*command, "--delete", "--unexpired").stdout
    assert account.live() == clean


def test_prices_come_from_the_study_then_the_price_list_then_the_table(account):
    def items(**changes):
        return {
            item.what: item
            for item in estimate.bills(account.study(**changes))["m5.xlarge"].cluster
        }

    shipped = items(cluster__brokers=3, cluster__provider__zones=3)
    assert (shipped["broker"].amount, shipped["broker"].count, shipped["broker"].assumed) == (
        0.192,
        3,
        True,
    )
    assert shipped["traffic between zones, produced"].count == pytest.approx(2 + 2 / 3, abs=1e-3)
    assert items(cluster__price={"what": "broker", "amount": 9})["broker"].amount == 9
    for cached in (prices._price_list, prices.listed_price):
        cached.cache_clear()
    product = json.dumps(
        {"terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"pricePerUnit": {"USD": "0.2"}}}}}}}
    )
    account.answers = {"DescribeServices": [{}], "GetProducts": [{"PriceList": [product]}]}
    listed = items()["broker"]
    assert (listed.amount, listed.source, listed.assumed) == (0.2, "AWS Price List", False)
    assert (
        "No price is known for x2gd.large"
        in quickly(
            "plan", "study.yml", "--set", "cluster.instance_type=x2gd.large", status=2
        ).stderr
    )


def test_a_paid_run_asks_first(account):
    account.study()
    assert "--yes" in quickly("run", "study.yml", status=2).stderr
    assert not Path("data").exists()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "params").glob("*.yml")), ids=lambda path: path.name
)
def test_every_shipped_study_plans_with_no_credentials(work, path):
    found = json.loads(quickly("plan", path, "--format", "json").stdout)
    assert found["trials"] > 0
    local = ("codecs", "drivers", "latency", "quickstart", "upgrade", "bad-day", "-local")
    if path.stem.endswith(local):  # on this machine, with no price
        assert found["cost_usd"] is None
    else:
        assert found["cost_usd"] > 0
        assert found["cost_usd"] == pytest.approx(sum(i["cost"] for i in found["items"]), abs=1e-3)


def test_the_estimate_and_its_cap_need_no_credentials(work):
    write("study.yml", STUDY)
    found = json.loads(quickly("plan", "study.yml", "--format", "json").stdout)
    hourly = 2 * (0.192 + 0.005 + 20 * 0.08 / 730)
    assert found["cost_usd"] == pytest.approx(hourly * (3600 + 5 + 420) / 3600, abs=0.001)
    assert (
        "max_cost_usd"
        in quickly("run", "study.yml", "--yes", "--set", "max_cost_usd=0.1", status=2).stderr
    )
    assert not Path("data").exists()
    short = json.loads(
        quickly("plan", "study.yml", "--set", "workloads.w.duration=10s", "--format", "json").stdout
    )
    assert [("burst" in text, "page cache" in text) for text in short["warnings"]] == [
        (True, False),
        (False, True),
    ]


def test_disks_are_chosen_by_serial_or_model_and_never_when_in_use():
    ebs, local = "Amazon Elastic Block Store", "Amazon EC2 NVMe Instance Storage"
    listed = [
        {"name": "/dev/nvme0n1", "serial": "AWS1", "model": local + "  "},
        {"name": "/dev/nvme1n1", "serial": "vol0root", "model": ebs, "children": [{}]},
        {"name": "/dev/nvme2n1", "serial": "vol0logs", "model": ebs},
        {"name": "/dev/nvme3n1", "serial": "AWS2", "model": local},
    ]
    listed = [BlockDevice(**disk) for disk in listed]
    assert choose(listed, ["vol0logs"], "v") == ["/dev/nvme2n1"]
    assert choose(listed, [local], "v") == ["/dev/nvme0n1", "/dev/nvme3n1"]
    for wanted in ("vol0root", "/dev/nvme1n1", "vol0none"):
        with pytest.raises(KafkabenchError):
            choose(listed, [wanted], "v")


@pytest.mark.slow
def test_the_boot_script_powers_off_at_the_expiry_as_it_is_moved(work):
    for name, body in (
        ("poweroff", f"date +%s >>'{work}/off'"),
        ("systemctl", f"echo \"$@\" >>'{work}/units'"),
        ("systemd-run", 'shift 2; "$@" >/dev/null 2>&1 &'),
    ):
        write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    # This folder is the whole PATH, so the script cannot reach the machine's real poweroff.
    for name in ("cat", "date", "sleep"):
        (work / "bin" / name).symlink_to(program(name))
    first = now() + timedelta(seconds=1)
    moved = round(first.timestamp()) + 3
    write("cluster-1/expiry", f"{moved}\n")
    data = launch.user_data("key", first, f"{work}/cluster-")
    assert data.startswith("#cloud-config\n")
    assert len(data) < 16_000
    for command in json.loads(data.partition("\n")[2])["bootcmd"]:
        environment = os.environ | {"PATH": f"{work}/bin"}
        subprocess.run(
            command.replace("/var/lib/", f"{work}/"), shell=True, check=True, env=environment
        )
    assert (
        int(wait_for(lambda: (work / "off").exists() and (work / "off").read_text(), 30)) >= moved
    )
    assert {"mask", "apt-daily.timer", "apt-daily-upgrade.timer"} < set(
        (work / "units").read_text().split()
    )


@needs_root
@pytest.mark.kafka
def test_a_full_run_with_network_namespaces_as_instances(work):
    fetch_kafka("4.1.1")  # there is no way out of the namespaces
    network = Network(work / "hosts")
    inside = network.within("hub")
    environment = os.environ | fake_ec2.CREDENTIALS | {"AWS_ENDPOINT_URL": "http://127.0.0.1:5000"}
    command = [*inside, sys.executable, fake_ec2.__file__, network.folder, network.name]
    try:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as aws:
            subnet, image = aws.stdout.readline().split()
            write("study.yml", f"""
                cluster:
                  provider: {{kind: aws, region: us-east-1, subnets: {subnet},
                             public_addresses: false, ami: {image}, user: root}}
                  jdk: {program("java")}
                  jvm_options: {QUICK_JVM}
                  heap: 300m
                  sysctls: {{net.core.somaxconn: 5000}}
                load_generators: {{instance_type: m5.xlarge, jdk: {program("java")},
                                  jvm_options: "{QUICK_JVM}"}}
                candidates: {{matrix: {{instance_type: [m5.xlarge, r5.xlarge, r6g.xlarge]}}}}
                clusters: 1
                warmup: none
                workloads: [{{name: w, records: 20k}}]
            """)  # fmt: skip
            run = [*inside, PROGRAM, "run", "study.yml", "--out", "run", "--yes", "--parallel", "2"]
            done = subprocess.run(run, capture_output=True, text=True, env=environment, timeout=600)
    finally:
        network.close()
        for folder in clusters_of("run"):
            subprocess.run(f"rm -rf /var/tmp/kafkabench-{folder.id}-*", shell=True, check=True)
    assert 'Leaving out "r6g.xlarge" for now. r6g.xlarge needs an arm64 image' in done.stderr
    assert (done.returncode, "kafkabench resume run" in done.stderr) == (1, True), done.stderr
    assert json.loads((network.folder / "left.json").read_text()) == {
        "booted": 4,
        "live": [],
        "subnet": "available",
    }
    assert [row["status"] for row in rows_of("results", "run")] == ["ok", "ok"], done.stderr
    first, second = (folder.record for folder in clusters_of("run"))
    assert second.created_at < first.started_at
    assert (first.state, first.sysctls[0].outcome) == ("removed", "applied")
    assert (
        "broker.rack=us-east-1a"
        in (clusters_of("run")[0].path / "configs/broker-1.properties").read_text()
    )
    assert "throughput per dollar" in done.stdout


def test_credentials_that_carry_their_own_expiry_lapse_like_any_others():
    with pytest.raises(CredentialsError), api.translate_errors("look"):
        raise RuntimeError(
            "Credentials were refreshed, but the refreshed credentials are still expired."
        )


@pytest.mark.slow
def test_a_run_stops_at_its_cap(account):
    cluster = account.cluster(max_cost_usd=0.1)
    create(cluster)
    cluster.update(created_at=now() - timedelta(hours=1))
    clean = [item.id for item in tagged_resources.find(account.ec2, cluster.id)]
    assert "above max_cost_usd" in quickly("resume", cluster.run.path, status=1).stderr
    assert (len(cluster.run.clusters()), set(clean) & set(account.live())) == (1, set())


@pytest.mark.slow
def test_a_folder_copied_without_its_key_is_torn_down_by_tag_and_reaches_no_host(account):
    cluster, other = account.cluster(), account.cluster()
    create(other)
    others = account.live()
    create(cluster)
    cluster.update(state="running", expires_at=now() + timedelta(hours=1))
    cluster.folder.note(*other.folder.ledger())  # which proves nothing
    key_file(cluster.id).unlink()
    with patch.object(provider.AwsProvider, "connect", side_effect=AssertionError):
        assert "made elsewhere" in quickly("status", cluster.run.path).stdout
        quickly("teardown", cluster.run.path)
    assert account.live() == others


def test_burstable_instances_are_launched_with_standard_cpu_credits(account):
    create(account.cluster(cluster__instance_type="t3.large"))
    credits = {
        r["InstanceType"]: r.get("CreditSpecification") for r in account.sent("RunInstances")
    }
    assert credits == {"t3.large": {"CpuCredits": "standard"}, "m5.xlarge": None}


@pytest.mark.slow
def test_doctor_reports_what_a_dry_run_refuses_for_any_of_the_machines(account):
    account.study()
    load = ["--set", "load_generators.instance_type=c5.large"]
    account.answers = {"RunInstances": [None, "InvalidParameterCombination"]}
    said = quickly("doctor", "study.yml", *load, status=1).stdout
    assert "AWS would refuse ec2:RunInstances for c5.large" in said
    assert "InvalidParameterCombination" in said
    account.answers = {"RunInstances": ["VPCIdNotSpecified"]}  # an account with no default VPC
    quickly("doctor", "study.yml")


def test_on_the_free_plan_doctor_refuses_other_types_and_passes_the_first_study(account):
    image = account.study().candidates[0].provider.ami
    free = {"accountId": "1", "accountPlanType": "FREE", "accountPlanStatus": "ACTIVE"}
    account.answers = {"GetAccountPlanState": [free] * 2}
    assert (
        "Free plan, which cannot launch m5.xlarge"
        in quickly("doctor", "study.yml", status=1).stdout
    )
    sets = [f"--set=cluster.provider.{each}" for each in ("ssh_from=127.0.0.1/32", f"ami={image}")]
    quickly("doctor", ROOT / "params/aws-first.yml", *sets)


def test_plan_takes_the_prices_of_its_region_from_the_lists_of_the_bill(account):
    def amounts(region, **changes):
        study = account.study(cluster__provider__region=region, **changes)
        return {item.what: item.amount for item in estimate.bills(study)["m5.xlarge"].cluster}

    shipped = amounts("sa-east-1")
    assert (shipped["broker"], shipped["volume root"]) == pytest.approx((0.306, 20 * 0.152))
    write("prices.csv", "item,usd,region\nm5.xlarge,0.1,sa-east-1\ngp3_storage,9,us-east-1\n")
    own = amounts("sa-east-1", target={"mib_per_s": 1, "price_list": "prices.csv"})
    assert own == shipped | {"broker": 0.1}
    priced = {
        "cluster__price": {"what": "broker", "amount": 1},
        "load_generators__price": [1, {"what": "volume", "amount": 1}],
    }
    with pytest.raises(KafkabenchError, match=r"gp3_storage in af-south-1. Add {what: volume"):
        amounts("af-south-1", **priced)
    assert amounts("af-south-1", **priced | {"cluster__price": 2}) == {"cluster": 2}
