"""The `aws` provider, which runs each cluster on new EC2 instances."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from botocore.exceptions import ClientError

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import launch, offerings, preflight, prices, tagged_resources
from kafkabench.hosts.aws.api import (
    CLUSTER_TAG,
    EXPIRY_TAG,
    RUN_TAG,
    Client,
    Json,
    client,
    code_of,
    tag_list,
    translate_errors,
)
from kafkabench.hosts.aws.builder import NO_CAPACITY, START_TIMEOUT_S, Builder, why_ended
from kafkabench.hosts.aws.leftovers import in_aws
from kafkabench.hosts.aws.offerings import Fleet, Zone
from kafkabench.hosts.aws.ssh_keys import key_file, public_key
from kafkabench.hosts.host import Host
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch
from kafkabench.hosts.provider import MachineGroup, Provider, ProviderPrices
from kafkabench.hosts.ssh_host import RECONNECT_S, Route, SshHost
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import Machine, now
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import Aws
from kafkabench.waiting import in_parallel

RECENT = timedelta(minutes=15)  # after this long, EC2 is sure to list every new resource
SETTLE_S = 120.0  # how long to look for a resource that may have been created
BOOT_S = 900  # added to the first expiry, which cannot be extended until SSH is up
OVERHEAD_S = 420
FOLDER = "/var/tmp/kafkabench-{}-"


@dataclass(frozen=True)
class _Instance:
    id: str
    slot: str
    fleet: Fleet


def _disks(fleet: Fleet, details: Json) -> dict[str, list[str]]:
    """Return the serial numbers or the model name of each volume's disks.

    NVMe device numbers are not stable: they depend on the order in which devices respond.
    """
    serials = {
        attached["DeviceName"]: attached["Ebs"]["VolumeId"].replace("-", "")
        for attached in details["BlockDeviceMappings"]
    }
    devices = launch.device_names(fleet.volumes)
    disks = {volume: [serials[name] for name in names] for volume, names in devices.items()}
    for volume in fleet.volumes:
        if volume.kind == "instance_store":
            disks[volume.name] = ["Amazon EC2 NVMe Instance Storage"]
    return disks


class Ec2Host(SshHost):
    may_install = True

    def prepare(self) -> None:
        self.booting, self.patience_s = True, START_TIMEOUT_S
        # sshd starts before the first boot ends. Status 2 is only a recoverable cloud-init error.
        self.run(
            "! command -v cloud-init >/dev/null ||"
            " { cloud-init status --wait --long; [ $? != 1 ]; }",
            timeout_s=START_TIMEOUT_S,
        )
        self.booting, self.patience_s = False, RECONNECT_S
        super().prepare()


class AwsProvider(Provider[Aws]):
    fresh_machines = True
    launches = True
    destroys_by_tag = True

    @cached_property
    def ec2(self) -> Client:
        return client("ec2", self.spec.region, self.spec.profile)

    def _launched(self) -> list[MachineGroup]:
        """Return the groups that need their own instances."""
        colocated = self.study.load_generators.colocated
        return [group for group in self.groups() if not (colocated and group.role == "load")]

    def _fleets(self) -> list[Fleet]:
        spec = self.spec
        if spec.public_addresses and not (spec.ssh_from or spec.security_groups):
            raise KafkabenchError(
                "Set provider.ssh_from to the public address that you connect from, "
                "as in 203.0.113.7/32. Only that address is allowed SSH access."
            )
        return offerings.fleets(self.ec2, spec, self._launched(), self.candidate.volumes)

    def problems(self) -> list[str]:
        with translate_errors("look at the AWS account"):
            fleets = self._fleets()
            offerings.choose_zones(self.ec2, self.spec, fleets)
            calls = preflight.dry_runs(self.spec, fleets)
            return [
                *dict.fromkeys(preflight.dry_run_errors(self.ec2, calls)),
                *preflight.beyond_free_plan(self.spec, fleets),
                *preflight.quota_shortfall(self.ec2, self.spec, fleets),
            ]

    def _volumes_and_traffic(self, pricer: prices.Pricer) -> Iterator[PriceItem]:
        candidate, brokers = self.candidate, self.candidate.brokers
        topics = (point.load.topic for point in self.study.all_points(candidate))
        replicas = max(topic.shape(brokers).replicas for topic in topics)
        yield from pricer.volumes(candidate.volumes, brokers)
        yield from pricer.traffic(min(self.spec.zone_count, brokers), replicas)

    def bill(self) -> ProviderPrices:
        servers = [group for group in self._launched() if group.role != "load"]
        load = [group for group in self._launched() if group.role == "load"]
        load_price = [
            item.model_copy(update={"what": "load"}) if item.name == "cluster" else item
            for item in self.study.load_generators.price
        ]
        target = self.study.target
        of_cluster = prices.Pricer(self.spec, target, self.candidate.price, "the candidate's price")
        of_load = prices.Pricer(self.spec, target, load_price, "load_generators.price")
        return ProviderPrices(
            cluster=of_cluster.items(servers, self._volumes_and_traffic(of_cluster)),
            load=of_load.items(load, [] if servers else of_load.traffic_to_a_service()),
            overhead_s=OVERHEAD_S,
        )

    def _first_expiry(self, cluster: ClusterFolder) -> datetime:
        """Return the expiry time that the instances boot with.

        It is derived from the cluster's record, because a retried launch request must be identical.
        """
        expiry = cluster.record.created_at + timedelta(seconds=self.study.expiry + BOOT_S)
        if expiry < now() + timedelta(seconds=BOOT_S / 2):
            raise KafkabenchError(
                f"Cluster {cluster.id} was planned too long ago. "
                "Tear it down, and provision a new one."
            )
        return expiry

    def _launch_in(
        self, builder: Builder, fleets: list[Fleet], zones: list[Zone], expiry: datetime
    ) -> list[_Instance]:
        """Create the network, launch each fleet across the zones, and return the instances."""
        network, cluster_id = builder.network(zones), builder.cluster.id
        boot = launch.user_data(public_key(cluster_id), expiry, FOLDER.format(cluster_id))
        common: Json = {"UserData": boot}
        if self.spec.placement_group:
            common["Placement"] = {"GroupName": builder.placement_group()}
        instances = []
        for fleet in fleets:
            names = list(network.subnets)[: fleet.group.count]
            for index, zone in enumerate(names):
                slots = fleet.group.slots[index :: len(names)]
                request = launch.launch_request(
                    self.spec, fleet, len(slots), network.subnets[zone], network.security_groups
                )
                ids = sorted(builder.launch(fleet.group.role, zone, request | common))
                instances += [_Instance(*each, fleet) for each in zip(ids, slots, strict=True)]
        return instances

    def _launch(self, builder: Builder, expiry: datetime) -> list[_Instance]:
        """Launch the instances, replacing a zone without capacity unless the study names it."""
        fleets = self._fleets()
        zones = offerings.choose_zones(self.ec2, self.spec, fleets)
        spares = offerings.spare_zones(self.ec2, self.spec, fleets)
        while True:
            for full in builder.full_zones():
                if spares and Zone(full) in zones:
                    builder.leave(full)
                    zones[zones.index(Zone(full))] = spares.pop(0)
            try:
                return self._launch_in(builder, fleets, zones, expiry)
            except ClientError as error:
                if code_of(error) != NO_CAPACITY or not spares:
                    raise

    def create(self, cluster: ClusterFolder) -> list[Machine]:
        expiry = self._first_expiry(cluster)
        public_key(cluster.id)  # first, since the key proves that this user owns the cluster
        tags = {
            RUN_TAG: RunFolder(cluster.path.parents[1]).record.id,
            CLUSTER_TAG: cluster.id,
            EXPIRY_TAG: expiry.isoformat(timespec="seconds"),
        }
        with translate_errors("create the machines"):
            builder = Builder(self.ec2, self.spec, cluster, tags)
            instances = self._launch(builder, expiry)
            ids = [instance.id for instance in instances]
            details = builder.running(ids)
            zone_ids = offerings.zone_ids(self.ec2, {each["SubnetId"] for each in details.values()})
            keys = dict(zip(ids, in_parallel(builder.host_keys, ids), strict=True))
        return [
            self._machine(cluster.id, number, each, details[each.id], keys[each.id], zone_ids)
            for number, each in enumerate(instances, 1)
        ]

    def _machine(
        self,
        cluster_id: str,
        number: int,
        instance: _Instance,
        details: Json,
        host_keys: str,
        zone_ids: dict[str, str],
    ) -> Machine:
        slots, kind = [instance.slot], instance.fleet.kind
        if self.study.load_generators.colocated and instance.slot == "broker-1":
            slots.append("load-1")
        reached = details["PublicIpAddress" if self.spec.public_addresses else "PrivateIpAddress"]
        return Machine(
            name=instance.id,
            slots=slots,
            address=details["PrivateIpAddress"],
            folder=f"{FOLDER.format(cluster_id)}{number}",
            instance_type=kind.name,
            zone=details["Placement"]["AvailabilityZone"],
            zone_id=zone_ids.get(details["SubnetId"]),
            access={
                "host": reached,
                "host_keys": host_keys,
                "cluster": cluster_id,
                "image": kind.image.id,
            },
            disks=_disks(instance.fleet, details),
            limits=kind.limits,
        )

    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        named = {machine.access.get("cluster") for machine in machines}
        return key_file(cluster_id).exists() and named <= {cluster_id}

    def connect(self, machine: Machine) -> Host:
        access = machine.access

        def gone() -> str | None:
            with suppress(KafkabenchError), translate_errors("look at the instance"):
                for item in tagged_resources.find(self.ec2, access["cluster"], ["instance"]):
                    if item.id == machine.name and item.state not in ("pending", "running"):
                        return why_ended(item)
            return None

        identity = str(key_file(access["cluster"]))
        route = Route(
            f"{self.spec.user}@{access['host']}",
            self.spec.jump,
            identity=identity,
            pinned_keys=access["host_keys"],
        )
        return Ec2Host(machine, route, gone)

    @classmethod
    def leftovers(cls, search: LeftoverSearch) -> list[Leftover]:
        return in_aws(search)

    def note_expiry(self, cluster: ClusterFolder, until: datetime) -> None:
        ids = [
            i
            for line in cluster.ledger()
            if line.kind == "instance" and not line.removed
            for i in (line.id or "").split()
        ]
        # If the credentials have expired, trials continue: the instances enforce their own expiry.
        with suppress(KafkabenchError), translate_errors("move the expiry tag"):
            self.ec2.create_tags(
                Resources=ids, Tags=tag_list({EXPIRY_TAG: until.isoformat(timespec="seconds")})
            )

    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        lines = [line for line in cluster.ledger() if line.kind in tagged_resources.KINDS]
        if lines or cluster.lost_ledger:  # the cluster tag finds every resource
            noted = (cluster.path / "ledger.json").stat().st_mtime if lines else 0
            expected = [line.name for line in lines if not line.removed]
            try:
                with translate_errors("remove the machines"):
                    tagged_resources.delete_all(
                        self.ec2,
                        cluster.id,
                        expected,
                        _settle_s(noted),
                        tagged_resources.kinds_made(self.spec),
                    )
            except Exception:
                in_parallel(_power_off, hosts)
                raise
        key_file(cluster.id).unlink(missing_ok=True)

    def _remove_by_tag(self, cluster_id: str, settle_s: float) -> None:
        kinds = tagged_resources.kinds_made(self.spec)
        with translate_errors("remove the machines"):
            # Without a ledger, any part may be missing from the listing, so wait for all of it.
            found = tagged_resources.delete_all(self.ec2, cluster_id, ["unknown"], settle_s, kinds)
        if found:  # otherwise it may be in another candidate's region
            key_file(cluster_id).unlink(missing_ok=True)

    def removal(self, cluster_id: str) -> Callable[[], None] | None:
        key = key_file(cluster_id)
        if not key.exists():
            return None
        return partial(self._remove_by_tag, cluster_id, _settle_s(key.stat().st_mtime))


def _settle_s(created: float) -> float:
    """Return how long to look for resources that were requested at this Unix time."""
    return SETTLE_S if now() - datetime.fromtimestamp(created, UTC) < RECENT else 0


def _power_off(host: Host) -> None:
    """Terminate an instance without the EC2 API, by setting its expiry to the past."""
    with suppress(KafkabenchError):
        host.run(f"echo 0 >{host.quoted('expiry')}")
