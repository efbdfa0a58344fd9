"""MSK Standard and Express, against the results of AWS's own sizing script."""

import pandas as pd
import pytest

from bills import bill_of, printed, row_of
from helpers import FIXTURES

# The output of msk_sizing.py in github.com/aws/agent-toolkit-for-aws at d6ad2e4 (Apache-2.0).
SCRIPT = list(pd.read_csv(FIXTURES / "msk-sizing.csv").itertuples())
each_case = pytest.mark.parametrize("case", SCRIPT, ids=lambda c: f"{c.case}-{c.broker_type}")


def target_of(case):
    kind = "msk-express" if case.broker_type.startswith("express") else "msk"
    return {
        "bytes_in_mib_per_s": case.peak_in_mib_per_s,
        "average_pct": 100 * case.avg_in_mib_per_s / case.peak_in_mib_per_s,
        "consumer_groups": case.fan_out,
        "partitions": case.partition_replicas // case.replication_factor,
        "retention": f"{case.retention_hours}h",
        "local_retention": f"{case.local_retention_hours}h",
        "follower_fetch": case.rack_aware_consumers,
        "disk_fill_pct": 50,
        "managed": {"kind": kind, "size": case.broker_type},
    }


@each_case
def test_every_cost_line_agrees_with_the_script(case):
    lines = bill_of(brokers=case.brokers, **target_of(case)).by("line")

    def usd(pattern):
        return lines.loc[lines["line"].str.contains(pattern), "usd_per_month"].sum()

    # The script prices the tier like S3, and leaves out the hours that are also on disk.
    kept = case.retention_hours / max(case.retention_hours - case.local_retention_hours, 1)
    tier = case.usd_tiered_storage * 0.06 / 0.023 * kept
    expected = [case.usd_brokers, case.usd_storage, tier, case.usd_data_in, case.usd_between_zones]
    ours = [usd(each) for each in ("brokers", "MSK.*storage", "object", "data in", "traffic")]
    assert ours == pytest.approx(expected, rel=0.001)
    assert sum(ours) == pytest.approx(lines["usd_per_month"].sum())


@each_case
def test_the_count_covers_the_partitions(case):
    assert row_of(**target_of(case)).brokers >= case.brokers_for_partitions


def test_the_manuals_settings_reproduce_the_scripts_caution():
    def our_share(case):
        margins = {"headroom_pct": 255 if case.tiered else 189, "survive": "zone"}
        if case.broker_type.startswith("express"):
            margins = {"headroom_pct": 33, "survive": "nothing"}
        return row_of(**target_of(case) | margins).brokers / case.brokers

    shares = list(map(our_share, SCRIPT))
    assert (min(shares), shares.count(1)) == (1, 33)


def test_the_cheapest_size_is_taken_and_the_quota_is_noted():
    row = row_of(mib_per_s=420, retention="10d", managed="msk")
    assert (row.instance_type, row.brokers) == ("kafka.m7g.large", 84)
    assert "default quota is 60" in row.note
    fixed = row_of(mib_per_s=420, retention="1d", managed={"size": "4xlarge"})
    assert (fixed.instance_type, "quota" in fixed.note) == ("kafka.m7g.4xlarge", False)


def test_a_services_size_can_be_the_targets_own_type():
    keys = {"bytes_in_mib_per_s": 20, "retention": "1d", "brokers": 9, "volume": "1000GiB"}
    table = bill_of(instance_type="kafka.m7g.large", managed="msk-express", discount_pct=25, **keys)
    mine, express = (row for _, row in table.table.sort_values("is_managed").iterrows())
    assert (mine.machines_usd, mine.storage_usd) == pytest.approx((9 * 0.204 * 730, 900))
    assert (mine.replication_traffic_usd, express.brokers) == (0, 3)
    assert "discount on machines does not apply" in mine.note


def test_provisioned_throughput_is_billed_and_counts():
    keys = {"instance_type": "kafka.m7g.8xlarge", "bytes_in_mib_per_s": 150, "brokers": 3}
    plain, faster = (row_of(volume={"size": "1TiB", "mib_per_s": n}, **keys) for n in (None, 1000))
    assert (plain.meets_target, faster.meets_target) == ("no", "unsure")
    assert faster.storage_usd - plain.storage_usd == pytest.approx(3 * 1000 * 0.08)


def test_an_existing_cluster_costs_what_the_same_managed_brokers_do(work):
    study = """
        candidates:
          - name: today
            provider: {kind: existing, bootstrap: "b.example.com:9092"}
            instance_type: kafka.m7g.large
            brokers: 9
            price: {what: broker, amount: 0.204}
          - name: rival
            provider: {kind: aws, region: us-east-1, zones: 2}
            instance_type: m7g.large
        target: {mib_per_s: 100, retention: 1d, brokers: 9, managed: {size: large}}
    """
    rows = {row["candidate"]: row for row in printed(study)}
    assert {row["zones"] for row in rows.values()} == {2}
    today, managed = rows["today"], rows["MSK kafka.m7g.large"]
    assert today["usd_per_month"] == pytest.approx(managed["usd_per_month"])
    assert today["traffic_usd"] > 0 < today["storage_usd"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"region": "us-west-1"}, "in us-west-1. Set target.managed.broker_usd_per_hour"),
        ({"cloud": "gcp"}, "does not run on Google Cloud"),
        ({"zones": 2}, "runs in three zones"),
    ],
)
def test_a_service_is_not_billed_where_it_does_not_run(keys, cause):
    assert cause in bill_of(mib_per_s=1, managed="msk-express", **keys).table["no_bill"].item()
