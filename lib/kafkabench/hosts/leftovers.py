"""What any run left behind, found without its run folder."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import boto3

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import sweep
from kafkabench.hosts.aws.api import CLUSTER_TAG, EXPIRY_TAG, Client, client, explained
from kafkabench.hosts.aws.provider import key_file
from kafkabench.hosts.host import Host
from kafkabench.hosts.local import LocalHost, this_machine
from kafkabench.hosts.ssh import host_at, marker
from kafkabench.places import state_folder
from kafkabench.store.records import Machine, now
from kafkabench.study.providers import Ssh
from kafkabench.waiting import at_once

UNARMED_S = 600  # a cluster with no expiry yet may be in the middle of being provisioned


@dataclass(frozen=True)
class Leftover:
    cluster: str
    where: str
    what: str
    expires_at: datetime | None  # None where it cannot be read, which never counts as expired
    remove: Callable[[], None]

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at < now()


def _on_hosts(cluster_id: str, hosts: Sequence[Host], made_s: float) -> Leftover:
    def remove() -> None:
        at_once(Host.remove, hosts)
        marker(cluster_id).unlink(missing_ok=True)

    try:
        seconds = at_once(lambda host: int(host.get("expiry") or 0), hosts)
        expiry, what = datetime.fromtimestamp(max(seconds) or made_s + UNARMED_S, UTC), "working folders"
    except KafkabenchError as error:
        expiry, what = None, str(error)
    return Leftover(cluster_id, ", ".join(host.name for host in hosts), what, expiry, remove)


def on_own_machines() -> Iterator[Leftover]:
    for folder in sorted(state_folder().glob("clusters/c-*")):
        yield _on_hosts(folder.name, [LocalHost(this_machine(folder, []))], folder.stat().st_mtime)
    for file in sorted(marker("any").parent.glob("*.json")):
        saved = json.loads(file.read_bytes())
        hosts = [host_at(Ssh(**saved["spec"]), Machine(**machine)) for machine in saved["machines"]]
        for host in hosts:
            host.patience_s = 0
        yield _on_hosts(file.stem, hosts, file.stat().st_mtime)


def _remove_from_aws(ec2: Client, cluster_id: str) -> None:
    with explained(f"remove cluster {cluster_id}"):
        sweep.sweep(ec2, cluster_id)
    key_file(cluster_id).unlink(missing_ok=True)


def _latest_expiry(items: list[sweep.Found]) -> datetime | None:
    try:
        return max(datetime.fromisoformat(item.tags[EXPIRY_TAG]).astimezone(UTC) for item in items)
    except (KeyError, ValueError):
        return None


def in_aws(region: str, profile: str | None) -> list[Leftover]:
    clusters = defaultdict(list)
    with explained(f"look in {region}"):
        ec2 = client("ec2", region, profile)
        for item in sweep.find(ec2, None):
            if not item.gone:
                clusters[item.tags[CLUSTER_TAG]].append(item)
    return [
        Leftover(
            cluster_id,
            region,
            ", ".join(f"{n} {kind}" for kind, n in Counter(item.kind for item in items).items()),
            _latest_expiry(items),
            partial(_remove_from_aws, ec2, cluster_id),
        )
        for cluster_id, items in clusters.items()
    ]


def find_leftovers(
    regions: Sequence[str], profile: str | None, say: Callable[[str], None]
) -> tuple[list[Leftover], list[str]]:
    """All that was found, and why any place could not be searched."""
    found, problems = list(on_own_machines()), []

    def search(region: str) -> None:
        try:
            found.extend(in_aws(region, profile))
        except KafkabenchError as error:
            problems.append(str(error))

    try:
        with explained("list the AWS regions"):
            if not (regions or boto3.Session(profile_name=profile).get_credentials()):
                say("AWS was not searched: there are no credentials.")
            elif not regions:
                listed = client("ec2", "us-east-1", profile).describe_regions()["Regions"]
                regions = [region["RegionName"] for region in listed]
    except KafkabenchError as error:
        problems.append(str(error))
    at_once(search, regions)
    return found, list(dict.fromkeys(problems))
