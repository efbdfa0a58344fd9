"""Finds the AWS resources that any run left behind, by their tags."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import boto3

from kafkabench.errors import KafkabenchError
from kafkabench.hosts.aws import tagged_resources
from kafkabench.hosts.aws.api import CLUSTER_TAG, EXPIRY_TAG, Client, client, translate_errors
from kafkabench.hosts.aws.ssh_keys import key_file
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch
from kafkabench.waiting import in_parallel


def _remove(ec2: Client, cluster_id: str) -> None:
    with translate_errors(f"remove cluster {cluster_id}"):
        tagged_resources.delete_all(ec2, cluster_id)
    key_file(cluster_id).unlink(missing_ok=True)


def _latest_expiry(items: list[tagged_resources.TaggedResource]) -> datetime | None:
    try:
        return max(datetime.fromisoformat(item.tags[EXPIRY_TAG]).astimezone(UTC) for item in items)
    except (KeyError, ValueError):
        return None


def _in_region(search: LeftoverSearch, region: str) -> list[Leftover]:
    try:
        with translate_errors(f"look in {region}"):
            ec2 = client("ec2", region, search.profile)
            live = [item for item in tagged_resources.find(ec2, None) if not item.gone]
    except KafkabenchError as error:
        search.problems.append(str(error))
        return []
    clusters = defaultdict(list)
    for item in live:
        clusters[item.tags[CLUSTER_TAG]].append(item)
    found = []
    for cluster_id, items in clusters.items():
        what = ", ".join(f"{n} {kind}" for kind, n in Counter(i.kind for i in items).items())
        remove = partial(_remove, ec2, cluster_id)
        found.append(Leftover(cluster_id, region, what, _latest_expiry(items), remove))
    return found


def _every_region(search: LeftoverSearch) -> Sequence[str]:
    try:
        with translate_errors("list the AWS regions"):
            if not boto3.Session(profile_name=search.profile).get_credentials():
                search.say("AWS was not searched: there are no credentials.")
                return []
            listed = client("ec2", "us-east-1", search.profile).describe_regions()["Regions"]
    except KafkabenchError as error:
        search.problems.append(str(error))
        return []
    return [region["RegionName"] for region in listed]


def in_aws(search: LeftoverSearch) -> list[Leftover]:
    """Return the leftover clusters in the given regions, or by default in all regions."""
    by_region = in_parallel(partial(_in_region, search), search.regions or _every_region(search))
    return [each for found in by_region for each in found]
