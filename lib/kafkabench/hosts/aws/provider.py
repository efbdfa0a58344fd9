"""The `aws` provider."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import launch, preflight, prices, sweep
from kafkabench.hosts.aws.api import CLUSTER_TAG, EXPIRY_TAG, RUN_TAG, Client, client, explained, tag_list
from kafkabench.hosts.aws.builder import START_TIMEOUT_S, Builder, why_ended
from kafkabench.hosts.host import Host
from kafkabench.hosts.provider import Bill, Group, Provider
from kafkabench.hosts.ssh_host import RECONNECT_S, Route, SshHost
from kafkabench.places import state_folder
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import Machine, now
from kafkabench.study.candidates import Volume
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import Aws
from kafkabench.waiting import at_once

SETTLE_S = 120.0  # how long something that may have been made is looked for
BOOT_S = 900  # added to the first expiry: it cannot be moved until SSH answers
OVERHEAD_S = 420
FOLDER = "/var/tmp/kafkabench-{}-"


def key_file(cluster_id: str) -> Path:
    return state_folder() / "keys" / cluster_id


def _public_key(cluster_id: str) -> str:
    """A key for this cluster alone. It reaches the machines through cloud-init, so AWS holds no key pair to leak."""
    file, openssh = key_file(cluster_id), serialization.Encoding.OpenSSH
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
        file.write_bytes(Ed25519PrivateKey.generate().private_bytes(*form))
    public = serialization.load_ssh_private_key(file.read_bytes(), None).public_key()
    return public.public_bytes(openssh, serialization.PublicFormat.OpenSSH).decode()


class Ec2Host(SshHost):
    may_install = True

    def prepare(self) -> None:
        self.booting, self.patience_s = True, START_TIMEOUT_S
        # sshd answers before the first boot is over. Status 2 means only that cloud-init recovered from something.
        self.run("! command -v cloud-init || { cloud-init status --wait; [ $? != 1 ]; }", timeout_s=START_TIMEOUT_S)
        self.booting, self.patience_s = False, RECONNECT_S
        super().prepare()


class AwsProvider(Provider[Aws]):
    fresh_machines = True
    launches = True

    @cached_property
    def ec2(self) -> Client:
        return client("ec2", self.spec.region, self.spec.profile)

    def _launched(self) -> list[Group]:
        return [g for g in self.groups() if not (g.role == "load" and self.study.load_generators.colocated)]

    def _volumes(self, group: Group) -> list[Volume]:
        return self.candidate.volumes if group.role == "broker" else []

    def _survey(self) -> tuple[dict[str | None, launch.Kind], dict[str, dict[str, Any] | None]]:
        spec = self.spec
        if not (spec.ssh_from or spec.security_groups) and spec.public_addresses:
            raise KafkabenchError(
                "Set provider.ssh_from to the public address that you connect from, as in 203.0.113.7/32. "
                "SSH is opened to that alone."
            )
        names = sorted({group.instance_type or "" for group in self._launched()})
        kinds: dict[str | None, launch.Kind] = {name: launch.describe_kind(self.ec2, spec, name) for name in names}
        for group in self._launched():
            details, wanted = kinds[group.instance_type].details, {volume.kind for volume in self._volumes(group)}
            # Disks are found by their NVMe model and serial, which the older Xen types do not have.
            for kind, info in (("instance_store", "InstanceStorageInfo"), ("ebs", "EbsInfo")):
                if kind in wanted and details.get(info, {}).get("NvmeSupport", "unsupported") == "unsupported":
                    raise KafkabenchError(
                        f"{group.instance_type} has no NVMe volumes of kind {kind}. Use another type."
                    )
        return kinds, launch.choose_zones(self.ec2, spec, names)

    def problems(self) -> list[str]:
        with explained("look at the AWS account"):
            kinds, _ = self._survey()
            first = self._launched()[0]
            network = next(iter(self.spec.subnets), ""), self.spec.security_groups
            request = launch.launch_request(self.spec, kinds[first.instance_type], self._volumes(first), 1, *network)
            if not self.spec.subnets:
                del request["NetworkInterfaces"]

            def tagged(*kinds: str) -> dict[str, Any]:
                tags = tag_list(self.spec.tags | dict.fromkeys((RUN_TAG, CLUSTER_TAG, EXPIRY_TAG), "-"))
                return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags} for kind in kinds]}

            calls = {"run_instances": request | tagged("instance", "volume", "network-interface")}
            calls |= {operation: {} for operation, _, _ in map(sweep.KINDS.__getitem__, self._kinds())}
            if not self.spec.subnets:
                calls["create_vpc"] = {"CidrBlock": "10.77.0.0/16"} | tagged("vpc")
                calls["create_internet_gateway"] = tagged("internet-gateway")
            if not self.spec.security_groups:
                calls["create_security_group"] = {"GroupName": "kafkabench", "Description": "-"} | tagged(
                    "security-group"
                )
            wanted = [(kinds[group.instance_type], group.count) for group in self._launched()]
            return [
                *preflight.missing_permissions(self.ec2, calls),
                *preflight.quota_shortfall(self.ec2, self.spec, wanted),
            ]

    def _kinds(self) -> list[str]:
        """Those that this study makes: the user need not be allowed even to list the others."""
        unused = ["subnet", "internet-gateway", "vpc"] if self.spec.subnets else []
        unused += ["security-group"] if self.spec.security_groups else []
        unused += [] if self.spec.placement_group else ["placement-group"]
        return [kind for kind in sweep.KINDS if kind not in unused]

    def bill(self) -> Bill:
        def priced(groups: list[Group], given: list[PriceItem], others: list[PriceItem]) -> list[PriceItem]:
            counts = {group.role: group.count for group in groups}
            given = [i if i.count is not None else i.model_copy(update={"count": counts.get(i.name)}) for i in given]
            named = {item.name for item in given}
            if "cluster" in named or not groups:  # one figure for the whole
                return given
            found = [prices.machines(self.spec, group) for group in groups if group.role not in named]
            others = [*others, *prices.per_machine(self.spec, sum(counts.values()))]
            return [*found, *given, *(i for i in others if not named & {i.name, i.name.split()[0]})]

        servers = [group for group in self._launched() if group.role != "load"]
        load = [group for group in self._launched() if group.role == "load"]
        candidate, extras = self.candidate, []
        if servers:
            replicas = max(p.load.topic.shape(candidate.brokers)[1] for p in self.study.all_points(candidate))
            extras = [prices.volume(self.spec, v, candidate.brokers) for v in candidate.volumes if v.kind == "ebs"]
            extras += prices.traffic(min(self.spec.zone_count, candidate.brokers), replicas)
        load_price = [
            i.model_copy(update={"what": "load"}) if i.name == "cluster" else i
            for i in self.study.load_generators.price
        ]
        return Bill(priced(servers, candidate.price, extras), priced(load, load_price, []), OVERHEAD_S)

    def create(self, cluster: ClusterFolder) -> list[Machine]:
        # Fixed before the first call: a launch that is sent again must be the same to the letter.
        expiry = cluster.record.created_at + timedelta(seconds=self.study.expiry + BOOT_S)
        if expiry < now() + timedelta(seconds=BOOT_S / 2):
            raise KafkabenchError(
                f"Cluster {cluster.id} was planned too long ago. Tear it down, and provision a new one."
            )
        tags = {RUN_TAG: RunFolder(cluster.path.parents[1]).record.id, CLUSTER_TAG: cluster.id}
        with explained("create the machines"):
            kinds, zones = self._survey()
            builder = Builder(self.ec2, self.spec, cluster, tags | {EXPIRY_TAG: expiry.isoformat(timespec="seconds")})
            subnets, security_groups = builder.network(zones)
            common: dict[str, Any] = {
                "UserData": launch.user_data(_public_key(cluster.id), expiry, FOLDER.format(cluster.id))
            }
            if self.spec.placement_group:
                common["Placement"] = {"GroupName": builder.placement_group()}
            placed: dict[str, tuple[str, Group]] = {}
            for group in self._launched():
                for index, (zone, subnet) in enumerate(list(subnets.items())[: group.count]):
                    slots, kind = group.slots[index :: len(subnets)], kinds[group.instance_type]
                    request = launch.launch_request(
                        self.spec, kind, self._volumes(group), len(slots), subnet, security_groups
                    )
                    ids = builder.launch(f"{group.role} {zone}", request | common)
                    placed |= {instance: (slot, group) for instance, slot in zip(sorted(ids), slots, strict=True)}
            instances = builder.running(list(placed))
            keys = dict(zip(placed, at_once(builder.host_keys, placed), strict=True))
        return [
            self._machine(cluster.id, n, *placed[i], instances[i], kinds[placed[i][1].instance_type], keys[i])
            for n, i in enumerate(placed, 1)
        ]

    def _machine(
        self,
        cluster_id: str,
        number: int,
        slot: str,
        group: Group,
        instance: dict[str, Any],
        kind: launch.Kind,
        keys: str,
    ) -> Machine:
        attached = {item["DeviceName"]: item["Ebs"]["VolumeId"] for item in instance["BlockDeviceMappings"]}
        volumes = self._volumes(group)
        # NVMe numbers follow the order in which devices answer, so disks are known by serial and by model.
        disks = {
            name: [attached[d].replace("-", "") for d in devices]
            for name, devices in launch.device_names(volumes).items()
        }
        disks |= {
            volume.name: ["Amazon EC2 NVMe Instance Storage"] for volume in volumes if volume.kind == "instance_store"
        }
        reached = instance["PublicIpAddress" if self.spec.public_addresses else "PrivateIpAddress"]
        return Machine(
            name=instance["InstanceId"],
            slots=[slot, *(["load-1"] if slot == "broker-1" and self.study.load_generators.colocated else [])],
            address=instance["PrivateIpAddress"],
            folder=f"{FOLDER.format(cluster_id)}{number}",
            instance_type=kind.name,
            zone=instance["Placement"]["AvailabilityZone"],
            access={"host": reached, "host_keys": keys, "cluster": cluster_id, "image": kind.image["ImageId"]},
            disks=disks,
            limits=kind.limits,
        )

    def connect(self, machine: Machine) -> Host:
        access = machine.access

        def gone() -> str | None:
            with suppress(KafkabenchError), explained("look at the instance"):
                for item in sweep.find(self.ec2, access["cluster"], ["instance"]):
                    if item.id == machine.name and item.state not in ("pending", "running"):
                        return why_ended(item)
            return None

        identity = str(key_file(access["cluster"]))
        route = Route(
            f"{self.spec.user}@{access['host']}", self.spec.jump, identity=identity, pinned_keys=access["host_keys"]
        )
        return Ec2Host(machine, route, gone)

    def note_expiry(self, cluster: ClusterFolder, until: datetime) -> None:
        ids = [i for line in cluster.ledger() if line.kind == "instance" for i in (line.id or "").split()]
        # With lapsed credentials the trials go on: the machines keep their own expiry.
        with suppress(KafkabenchError), explained("move the expiry tag"):
            self.ec2.create_tags(Resources=ids, Tags=tag_list({EXPIRY_TAG: until.isoformat(timespec="seconds")}))

    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        lines = [line for line in cluster.ledger() if line.kind in sweep.KINDS]
        if lines:
            recent = now() - datetime.fromtimestamp((cluster.path / "ledger.json").stat().st_mtime, UTC) < timedelta(
                minutes=15
            )
            try:
                with explained("remove the machines"):
                    expected = [line.name for line in lines if not line.removed]
                    sweep.sweep(self.ec2, cluster.id, expected, SETTLE_S if recent else 0, self._kinds())
            except Exception:
                at_once(_power_off, hosts)
                raise
        key_file(cluster.id).unlink(missing_ok=True)


def _power_off(host: Host) -> None:
    """Without the API, an instance can still end itself: its expiry is brought forward to now."""
    with suppress(KafkabenchError):
        host.run(f"echo 0 >{host.quoted('expiry')}")
