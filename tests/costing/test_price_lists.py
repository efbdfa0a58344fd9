"""Clouds, regions, and whose price a bill uses."""

import re
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from bills import GIB_A_MONTH, MY_CLUSTER, bill_of, printed, refusal, row_of
from helpers import FIXTURES, ROOT, quickly, write
from kafkabench.catalog.clouds import clouds
from kafkabench.catalog.files import rows_of
from kafkabench.catalog.instances import instance_type
from kafkabench.catalog.services import services
from kafkabench.store.folders import RunFolder
from kafkabench.study.target import Target
from kafkabench.study.target_changes import changed_target

DEMAND = {"mib_per_s": 30, "retention": "1d"}
STORED_GIB = 30 * 86400 * 3 / 1024 / 0.8
CROSSING_GIB = 30 * (2 / 3 + 2 + 2 / 3) * GIB_A_MONTH


@pytest.mark.parametrize(
    ("keys", "place", "prices"),
    [
        ({"instance_type": "m7g.large"}, ("aws", "us-east-1", "gp3"), (0.0816, 0.08, 0.02)),
        (
            {"instance_type": "N2-standard-4"},
            ("gcp", "us-central1", "pd-balanced"),
            (0.194236, 0.1, 0.01),
        ),
        (
            {"instance_type": "c4a-standard-4", "cloud": "GCP"},
            ("gcp", "us-central1", "hyperdisk-balanced"),
            (0.1796, 0.08, 0.01),
        ),
        (
            {"instance_type": "Standard_D16s_v5", "region": "eastus", "volume": "Premium SSD v2"},
            ("azure", "eastus", "premium-ssd-v2"),
            (0.768, 0.08, 0),
        ),
    ],
)
def test_each_cloud_has_its_own_prices_and_default_disk(keys, place, prices):
    row = row_of(**DEMAND, **keys)
    assert (row.cloud, row.region, row.volume, row.brokers) == (*place, 3)
    expected = 3 * 730 * prices[0], STORED_GIB * prices[1], CROSSING_GIB * prices[2]
    assert (row.machines_usd, row.storage_usd, row.traffic_usd) == pytest.approx(expected)


def test_every_row_has_the_prices_of_the_studys_region():
    candidate = {"provider": {"kind": "aws", "region": "sa-east-1"}, "instance_type": "m7g.large"}
    lines = bill_of(candidate, managed="msk", **DEMAND).by("line").set_index("line")["usd_per_unit"]
    names = ["m7g.large brokers", "gp3 storage", "kafka.m7g.large brokers", "MSK storage"]
    assert lines[names].tolist() == [0.1301, 0.152, 0.3253, 0.19]


def test_a_studys_price_is_not_used_in_another_region():
    candidate = {"provider": {"kind": "aws", "region": "us-east-1"}, "instance_type": "m7g.large"}
    candidate["price"] = {"what": "broker", "amount": 0.05, "discount_pct": 40}
    rows = (row_of(candidate, region=each, **DEMAND) for each in ("us-east-1", "sa-east-1"))
    assert [row.machines_usd / 3 / 730 for row in rows] == pytest.approx([0.03, 0.6 * 0.1301])


@pytest.mark.parametrize(
    "keys",
    [
        "instance_type: m9g.large, region: eu-west-1",
        "instance_type: m7g.large, region: eu-west-2, local_retention: 1h",
        "instance_type: m7g.large, region: sa-east-1, volume: {type: io2, iops: 1000}",
        "instance_type: m7g.large, region: af-south-1",
        "instance_type: c4a-standard-4, region: europe-west4",
        "instance_type: Standard_D16s_v5, region: westeurope",
        "instance_type: n2-standard-4, volume: pd-ssd",
        "instance_type: kafka.m5.large",
        "cloud: own",
    ],
)
def test_a_missing_price_is_an_error_that_names_the_key_to_set(work, keys):
    study, changes = f"target: {{mib_per_s: 30, retention: 1d, {keys}}}", []
    while len(changes) < 2 and (said := bill_error(study, changes)):
        changes.append(re.search(r"target\.(prices\.\w+|\w*_usd_per_\w+)", said)[0] + "=0.07")
    assert changes
    lines = printed(study, *changes, options=["--by", "line"])
    assert sum(row["source"] == "the target" for row in lines) == len(changes)


def bill_error(study, changes):
    try:
        return refusal(study, *changes)
    except AssertionError:  # it has a bill
        return None


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("cloud: gcp, region: eu-west-1", "eu-west-1 is a region of aws, not gcp"),
        ("region: eu-wset-1, instance_type: m5.large", 'Did you mean "eu-west-1"'),
        ("cloud: gcp, instance_type: m5.large", 'has no instance type "m5.large"'),
        ("instance_type: n2-standard-4, volume: gp3", 'no disk type "gp3" is known on Google'),
        ("instance_type: c4a-standard-4, volume: pd-balanced", "only hyperdisk-balanced"),
        ("instance_type: m5.large, volume: {type: st1, size: 20TiB}", "125 to 16,384 GiB"),
        ("instance_type: m5.large, prices: {gp3_storgae: 1}", 'Did you mean "gp3_storage"'),
        ("instance_type: m5.large, brokers: 6, volume: 100TiB", "gp3 takes 1 to 65,536 GiB"),
        ("instance_type: m5.large, brokers: 6, volume: {type: io2, size: 1TiB}", "volume.iops"),
        ("instance_type: n2-standard-4, volume: {iops: 3000}", "remove iops"),
        ("instance_type: kafka.m7g.large, volume: 20TiB", "MSK takes 1 to 16,384 GiB"),
        ("instance_type: kafka.t3.small, broker_usd_per_hour: 1", "are not known"),
        ("managed: {size: 3xlarge}", 'msk has no size "3xlarge"'),
    ],
)
def test_what_a_cloud_does_not_sell_is_refused(work, keys, cause):
    assert cause in refusal(f"target: {{mib_per_s: 30, retention: 1d, {keys}}}")


def test_servers_on_ssh_hosts_cost_only_their_price():
    candidate = {"provider": {"kind": "ssh", "brokers": ["a", "b", "c"]}}
    candidate["price"] = {"what": "broker", "amount": 200, "per": "month"}
    row = row_of(candidate, zones=3, **DEMAND)
    assert (row.cloud, row.usd_per_month) == ("own", pytest.approx(600))
    given = {"traffic_usd_per_gib": 0.001, "storage_usd_per_gib_month": 0.01}
    row = row_of(candidate, zones=3, **DEMAND, **given)
    assert row.usd_per_month == pytest.approx(600 + CROSSING_GIB * 0.001 + STORED_GIB * 0.01)
    assert row_of(candidate, volume="1TiB", **DEMAND).brokers == 10
    assert row_of(candidate, instance_type="m7g.large", **DEMAND).cloud == "aws"


def test_each_part_has_its_own_discount():
    keys = DEMAND | {"instance_type": "m7g.large", "local_retention": "1h"}
    full, less = row_of(**keys), row_of(discount_pct={"storage": "5%", "traffic": 10}, **keys)
    assert (less.machines_usd, less.storage_usd, less.traffic_usd) == pytest.approx(
        (full.machines_usd, 0.95 * full.storage_usd, 0.9 * full.traffic_usd)
    )


@pytest.mark.parametrize(
    ("change", "dropped"),
    [
        ({"instance_type": "m7g.large"}, {"broker_usd_per_hour"}),
        ({"volume.type": "st1"}, {"storage_usd_per_gib_month"}),
        ({"volume.type": "gp3"}, set()),
        (
            {"instance_type": "kafka.m7g.large"},
            {"broker_usd_per_hour", "storage_usd_per_gib_month"},
        ),
        ({"instance_type": "m7g.large", "broker_usd_per_hour": 1}, set()),
        ({"region": "sa-east-1"}, {"broker_usd_per_hour", "storage_usd_per_gib_month", "prices"}),
    ],
)
def test_a_price_does_not_follow_a_change_to_another_machine_disk_or_region(change, dropped):
    prices = {"broker_usd_per_hour": 1, "storage_usd_per_gib_month": 1, "prices": {"m5.large": 1}}
    old = Target(instance_type="m5.large", region="eu-west-1", discount_pct=25, **DEMAND, **prices)
    new = changed_target(old, change)
    assert {key for key in prices if not getattr(new, key)} == dropped
    assert new.discount_pct.machines == 25


@pytest.mark.parametrize(
    "changes",
    [
        ["region=us-east-1"],
        ["volume.type=gp3", "instance_type=m5.large", "traffic_usd_per_gib=null"],
        ["cloud=azure", "instance_type=Standard_D8s_v5"],
    ],
)
def test_a_price_belongs_to_the_candidates_region_and_disk(work, changes):
    study = """
        cluster:
          provider: {kind: aws, region: eu-west-1}
          instance_type: m7g.large
          volumes: {name: data, kind: ebs, size: 1TiB, type: st1}
        target: {mib_per_s: 30, retention: 1d, broker_usd_per_hour: 1, traffic_usd_per_gib: 1,
                 storage_usd_per_gib_month: 1}
    """
    lines = printed(study, *(f"target.{each}" for each in changes), options=["--by", "line"])
    assert all(row["assumed"] for row in lines)


def test_the_prices_of_your_own_site_are_not_used_on_a_cloud(work):
    study = """
        cluster:
          provider: {kind: ssh, brokers: [a, b, c]}
          price: {what: broker, amount: 200, per: month}
        target: {mib_per_s: 30, retention: 1d, managed: msk, storage_usd_per_gib_month: 0.01,
                 traffic_usd_per_gib: 0, prices: {between_zones: 0}}
    """
    own, managed = printed(study, "target.region=eu-west-1")
    assert own["usd_per_month"] == pytest.approx(600 + STORED_GIB * 0.01)
    assert (managed["region"], managed["traffic_usd_per_gib"]) == ("eu-west-1", 0.02)
    rows = (row for row in printed(study, options=["--any-type"]) if row["volume"] == "gp3")
    prices = {(row["storage_usd_per_gib_month"], row["traffic_usd_per_gib"]) for row in rows}
    assert prices == {(0.08, 0.02)}


def test_a_mistyped_row_of_a_price_list_is_pointed_out(work):
    write("p.csv", "item,usd,region,unit\nm5.2xlarge,1,eu-west1,\nm5.2xlarg,1,,hour\n")
    (row,) = printed(MY_CLUSTER, "target.price_list=p.csv")
    assert "rows for eu-west1, m5.2xlarg are not used" in row["note"]


def test_one_storage_price_is_not_used_for_two_disk_types(work):
    study = """
        cluster: {provider: {kind: aws, region: us-east-1}, instance_type: m7g.large}
        candidates:
          - {name: ssd, volumes: {name: data, kind: ebs, size: 1TiB}}
          - {name: hdd, volumes: {name: data, kind: ebs, size: 1TiB, type: st1}}
        target: {mib_per_s: 30, retention: 1d, storage_usd_per_gib_month: 0.07}
    """
    assert "target.prices.gp3_storage" in refusal(study)
    changes = "candidates.hdd.instance_type=m7g.8xlarge", "target.broker_usd_per_hour=0.05"
    assert "target.prices.m7g.8xlarge" in refusal(study, *changes)


def own_prices(text):
    write("prices.csv", "").write_bytes(text if isinstance(text, bytes) else text.encode())
    lines = printed(MY_CLUSTER, "target.price_list=prices.csv", options=["--by", "line"])
    return {row["line"]: row["usd_per_unit"] for row in lines if not row["assumed"]}


@pytest.mark.parametrize(
    "text",
    [
        "item,usd\nm5.2xlarge,0.3\ngp3_storage,0.07\n",
        "Ours\r\n\r\nItem;USD;Unit\r\nM5.2xlarge;0,3;hour\r\n;;\r\nGP3_storage;0,070;GB-month",
        "usd\titem\tnote\n$0.30\tm5.2xlarge\tprivate offer\n.07\tgp3_storage".encode("utf-16"),
        "region,item,usd\neu-west-1,m5.2xlarge,0.3\nus-east-1,m5.2xlarge,9\n,gp3_storage,0.07\n",
        "region,item,usd\neu-west-1,m5.2xlarge,0.3\n,m5.2xlarge,9\n,gp3_storage,0.07\n",
    ],
    ids=["plain", "excel", "utf-16", "other region", "any region"],
)
def test_a_users_price_list_replaces_the_list_prices(work, text):
    assert own_prices(text) == {"m5.2xlarge brokers": 0.3, "gp3 storage": 0.07}


@given(st.decimals("0.0001", "999", places=4), st.sampled_from([",.", ";,", ";.", "\t,", "|."]))
def test_a_price_is_read_with_any_separator_and_decimal_mark(work, usd, marks):
    separator, mark = marks
    write("p.csv", f"item{separator}usd\ngp3_iops{separator}{str(usd).replace('.', mark)}\n")
    target = changed_target(None, {"mib_per_s": 1, "price_list": "p.csv"})
    assert target.price_list[0].usd == float(usd)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,cost\na,1\n", 'needs a header row with the columns "item" and "usd"'),
        ("item,usd\n", "no prices below its header"),
        ("item,usd\ngp3_storage,0,07\n", "line 2: the row has more cells"),
        ("item,usd\n\ngp3_storage,cheap\n", 'line 3: "cheap" is not a number'),
        ("item,usd\ngp3_storage,€0.07\n", "must be in US dollars"),
        ("item,usd\ngp3_storge,0.07\n", 'prices.csv, line 2: no price is named "gp3_storge"'),
        ("item,usd,unit\ngp3_storage,70,TiB-month\n", "must be per GiB-month"),
        ("item,usd\ngp3_storage,0.07\ngp3_storage,0.08\n", "already has another price"),
        ("item;usd\nm5.2xlarge;1,234\n", "1,234"),
    ],
)
def test_a_bad_price_list_is_refused_with_its_line(work, text, cause):
    write("prices.csv", text)
    assert cause in refusal(MY_CLUSTER, "target.price_list=prices.csv")


def test_a_run_keeps_the_rows_of_its_price_list(work):
    write("prices.csv", "item,usd\nm7g.large,0.05\n")
    run = RunFolder(shutil.copytree(FIXTURES / "four-codecs", work / "run"))
    run.update(target=changed_target(run.record.target, {"price_list": "prices.csv"}))
    (work / "prices.csv").unlink()
    assert kb.Results("run").bill()["broker_usd_per_hour"].tolist() == pytest.approx([0.05] * 4)


@pytest.mark.slow
def test_a_bundle_keeps_the_rows_of_a_price_list_that_only_the_report_was_given(work):
    write("prices.csv", "item,usd\nm7g.large,0.05\nm5.large,0.0123\n")
    run = shutil.copytree(FIXTURES / "four-codecs", work / "run")
    quickly("report", run, "--set", "target.price_list=prices.csv", "--bundle", "--out", "first")
    (work / "prices.csv").unlink()
    quickly("report", "first/bundle.zip", "--out", "second")
    prices = pd.read_csv("second/tables/bill.csv")["broker_usd_per_hour"]
    assert prices.tolist() == pytest.approx([0.05] * 4)
    assert "0.0123" not in (work / "first/whitepaper.html").read_text()


def test_a_stored_target_that_is_now_refused_still_opens(work):
    run = RunFolder(shutil.copytree(FIXTURES / "four-codecs", work / "run"))
    run.update(target=run.record.target.model_copy(update={"zones": 2}))
    results = kb.Results("run")
    assert len(results.rank()) == 4
    with pytest.raises(kb.KafkabenchError, match="at least three zones"):
        results.bill()


def test_every_shipped_price_has_a_credited_source_and_every_machine_has_limits():
    credited = set(re.findall(r"(?m)^\| `([\w-]+)`", (ROOT / "data/prices/README.md").read_text()))
    machines, others = rows_of("prices/machines.csv"), rows_of("prices/services.csv")
    assert {row["source"] for row in machines + others} <= credited
    assert all(instance_type(row["item"]).cloud == row["cloud"] for row in machines)


def test_no_code_in_the_bill_names_a_cloud():
    names = {*clouds(), *services(), "ec2", "ebs", "gp3", "us-east-1"} - {"own"}
    for path in (ROOT / "lib/kafkabench/costing").glob("*.py"):
        assert not names & set(re.findall(r"[a-z\d-]+", path.read_text().lower())), path
