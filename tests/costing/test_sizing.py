"""Sizing that an operator would accept: disks, partitions, controllers and the default margins."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bills import bill_of, printed, row_of
from helpers import quickly, write
from kafkabench.catalog.disks import Provisioned, disk_types
from kafkabench.planning.confirmation import study_to_run
from kafkabench.study.candidates import check_disk

AWS = {"provider": {"kind": "aws", "region": "us-east-1"}, "instance_type": "m7g.2xlarge"}


def on_ebs(**volume):
    return AWS | {"brokers": 3, "volumes": {"name": "data", "kind": "ebs"} | volume}


def test_the_defaults_are_three_zones_with_headroom_and_a_spare():
    row = row_of(on_ebs(size="500GiB"), mib_per_s=100)
    assert (row.zones, row.sized_for_mib_per_s, row.cross_zone_mib_per_s > 0) == (3, 125, True)
    assert (row.brokers, row.volume_mib_per_s) == (3, math.ceil(125 * 3 / 2))
    alone = row_of(on_ebs(size="500GiB"), mib_per_s=300, replicas=1)
    assert (alone.brokers, alone.volume_mib_per_s) == (3, 125)


def test_hard_disks_are_as_fast_as_their_billed_size():
    row = row_of(on_ebs(type="st1", size="500GiB"), mib_per_s=120, retention="5d")
    assert (row.brokers, row.limited_by, row.volume_mib_per_s) == (12, "disk size", 500)


@pytest.mark.parametrize(
    ("kind", "per_gib"), [("st1", 40 / 1024), ("sc1", 12 / 1024), ("gp2", 0.75)]
)
def test_a_volume_grows_until_it_sustains_the_rate(kind, per_gib):
    row = row_of(on_ebs(type=kind, size="8000GiB"), mib_per_s=120, retention="10m")
    assert row.volume_gib * per_gib * (row.brokers - 1) >= 150 * 3 - 1e-6
    assert row.volume_gib < 8000 or kind == "sc1"
    assert row.storage_usd == pytest.approx(
        row.brokers * row.volume_gib * row.storage_usd_per_gib_month
    )


@pytest.mark.slow
@given(st.floats(1, 2000), st.sampled_from(["gp3", "st1", "sc1"]), st.sampled_from(["1h", "2d"]))
def test_no_other_number_of_brokers_is_cheaper(rate, kind, retention):
    keys = {"instance_type": "m7g.large", "volume": kind, "retention": retention, "mib_per_s": rate}
    best = row_of(**keys)
    for brokers in (best.brokers + 3, best.brokers + 30):
        assert row_of(brokers=brokers, **keys).usd_per_month > best.usd_per_month - 0.02
    if best.brokers > 3:
        fewer = row_of(brokers=best.brokers - 3, **keys)
        assert fewer.meets_target == "no" or fewer.usd_per_month > best.usd_per_month


@given(st.sampled_from(list(disk_types().values())), st.floats(0.01, 16_000), st.floats(0, 5000))
def test_a_grown_disk_can_be_ordered_and_sustains_the_rate(kind, gib, mib_per_s):
    disk = kind.grown(Provisioned(gib), mib_per_s)
    check_disk(kind, disk)
    assert disk.gib >= gib
    assert kind.mib_per_s(disk) >= min(mib_per_s, kind.most_mib_per_s) - 1e-6


def test_gp3_throughput_above_750_needs_iops_too():
    keys = {"instance_type": "m7g.16xlarge", "mib_per_s": 500, "retention": "1h"}
    lines = bill_of(**keys).by("line").set_index("line")["quantity"]
    assert lines["gp3 throughput"] == 3 * (938 - 125)
    assert lines["gp3 IOPS"] == 3 * (4 * 938 - 3000)


def test_a_change_of_disk_type_drops_the_old_types_throughput(work):
    study = "target: {mib_per_s: 5, retention: 1d, volume: {type: gp3, iops: 6000, mib_per_s: 500}}"
    for kind in ("st1", "instance_store"):
        assert printed(study, f"target.volume.type={kind}")[0]["volume"] == kind


def test_io2_has_three_price_tiers():
    row = row_of(on_ebs(type="io2", size="100GiB", iops=80_000), mib_per_s=1)
    iops = 32_000 * 0.065 + 32_000 * 0.0455 + 16_000 * 0.03185
    assert row.storage_usd == pytest.approx(3 * (100 * 0.125 + iops))


def test_a_workloads_partitions_count_unless_the_target_gives_its_own(work):
    study = """
        cluster: {provider: {kind: aws, region: us-east-1}, instance_type: m7g.large, brokers: 3}
        target: {mib_per_s: 10, retention: 1d, managed: msk}
        workloads: {name: w, duration: 1m, topic: {partitions: 4000}}
    """
    for row in printed(study):
        assert (row["brokers"], row["limited_by"]) == (12, "partitions")
        assert "12,000 partition replicas" in row["note"]
    assert {row["brokers"] for row in printed(study, "target.partitions=10")} == {3}


def test_controllers_and_the_discount_follow_a_change_of_type():
    candidate = AWS | {
        "brokers": 3,
        "controllers": {"separate": True, "instance_type": "m7g.medium"},
        "price": {"what": "broker", "amount": 0.3, "discount_pct": 40},
    }
    row = row_of(candidate, mib_per_s=1, instance_type="m7g.large")
    assert row.machines_usd == pytest.approx(3 * 730 * (0.0816 * 0.6 + 0.0408))
    row = row_of(candidate, mib_per_s=1, instance_type="m7g.large", discount_pct=25)
    assert row.machines_usd == pytest.approx(3 * 730 * (0.0816 + 0.0408) * 0.75)


def test_a_cluster_of_over_200_brokers_is_billed():
    assert row_of(instance_type="m7g.large", mib_per_s=5000).brokers == 252


def test_any_type_lists_disks_of_unknown_speed_last_and_keeps_the_bought_throughput(work):
    study = "target: {mib_per_s: 300, retention: 7d}"
    known = [row["volume_mib_per_s"] is not None for row in printed(study, options=["--any-type"])]
    assert known == sorted(known, reverse=True) and not all(known)
    assert "instance storage are listed last" in quickly("bill", "study.yml", "--any-type").stderr

    short = "target.retention=1h"
    block = quickly("bill", "study.yml", "--any-type", "--set", short).stdout.partition("\n\n")[2]
    rest = """
cluster: {provider: {kind: aws, region: us-east-1}}
load_generators: {colocated: true}
workloads: {name: w, records: 1}
"""
    first = study_to_run(write("short.yml", block + rest)).candidates[0]
    (row,) = printed(study, short, f"target.instance_type={first.name}")
    assert first.volumes[0].mib_per_s == row["volume_mib_per_s"] > 125


@pytest.mark.parametrize("what", ["support", "broker licence", "cluster management", ""])
@pytest.mark.parametrize("instance_type", ["m7g.2xlarge", "m7g.large"])
def test_a_studys_other_price_items_are_billed_whatever_their_name(what, instance_type):
    keys = {"mib_per_s": 1, "instance_type": instance_type}
    priced = AWS | {"price": {"what": what, "amount": 100, "per": "month"}}
    more = row_of(priced, **keys).usd_per_month - row_of(AWS, **keys).usd_per_month
    assert more == pytest.approx(100)
