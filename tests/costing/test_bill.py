"""The monthly bill: published examples, what must hold of any demand, and what trials may size."""

import json
import math
import re
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import kafkabench as kb
from helpers import FIXTURES, ROOT, quickly, rows_of, write
from kafkabench.catalog.instances import instance_types
from kafkabench.costing import views
from kafkabench.costing.bill import bill
from kafkabench.costing.choices import Choice, Estimate, Measurement
from kafkabench.planning.confirmation import study_to_run
from kafkabench.store.folders import RunFolder
from kafkabench.study.candidates import Candidate
from kafkabench.study.prices import PriceItem
from kafkabench.study.target import Target
from papers import first_screen

RUN = FIXTURES / "run-format-1"
CLOUD = Candidate(
    name="cloud",
    provider={"kind": "aws", "region": "us-east-1", "zones": 3},
    instance_type="m5.4xlarge",
    brokers=3,
    volumes={"name": "data", "kind": "ebs", "size": "100GiB", "mib_per_s": 500},
)
STUDY = """
    cluster:
      provider: {kind: aws, region: us-east-1, zones: 3}
      volumes: {name: data, kind: ebs, size: 500GiB}
    load_generators: {instance_type: c5.large}
    candidates: {matrix: {instance_type: [r6g.xlarge, m7g.large]}}
    target: {mib_per_s: 100, consumer_groups: 2, retention: 3d, headroom_pct: 25}
    workloads: {name: w, records: 10, producers: {record_bytes: 512KiB}}
"""
# Made up, to stand for three brokers whose CPU held them to 90 MiB/s.
AT_THEIR_LIMIT = Measurement(
    Estimate(90, 80, 101), Estimate(9e5), Estimate(1, 1, 1), Estimate(20, 19, 21), replicas=3,
    consumer_groups=1, brokers=3, is_limit=True,
)  # fmt: skip


def billed(measured=None, candidate=CLOUD, settings=None, **keys):
    """The bill with no margins, unless the keys ask for them."""
    choice = Choice(candidate, "w", "", settings or {}, 100, measured=measured)
    found = bill([choice], Target(**{"headroom_pct": 0, "survive": "nothing"} | keys))
    return views.billed(found.table).iloc[0]


def test_kozlovskis_network_costs():
    row = billed(mib_per_s=30, consumer_groups=3)
    assert row.cross_zone_mib_per_s == pytest.approx(140)
    a_day_in_decimal_gb = row.traffic_usd * 24 / 730 * 1024 / 1000
    assert a_day_in_decimal_gb == pytest.approx(241.92)


def test_automqs_traffic_between_zones():
    assert billed(mib_per_s=300, consumer_groups=2).cross_zone_mib_per_s == pytest.approx(1200)


def test_confluents_traffic_and_storage():
    row = billed(mib_per_s=100, consumer_groups=3, retention="7d", disk_fill_pct=100)
    bought_throughput = row.brokers * (500 - 125) * 0.04
    assert row.traffic_usd * 720 / 730 * 1.024 == pytest.approx(24_192)
    assert (row.storage_usd - bought_throughput) * 1.024 == pytest.approx(14_515.20)


def test_awss_right_sizing():
    # Its nine brokers take 690 MB/s through volumes of 230, and 768 through networks of 512.
    keys = {"brokers": 9, "consumer_groups": 4, "volume": {"size": "1TiB", "mib_per_s": 230}}
    assert [billed(mib_per_s=rate, **keys).brokers_for_volume for rate in (690, 691)] == [9, 10]
    rate = 768 * instance_types()["m5.4xlarge"].network_mib_per_s / 512
    assert [billed(mib_per_s=rate + more, **keys).brokers_for_network for more in (0, 1)] == [9, 10]


demands = st.fixed_dictionaries(
    {
        "mib_per_s": st.floats(0.01, 400),
        "average_pct": st.floats(1, 100),
        "headroom_pct": st.floats(0, 100),
        "consumer_groups": st.integers(0, 6),
        "replicas": st.integers(2, 5),
        "zones": st.integers(3, 5),
        "retention": st.sampled_from([None, "1h", "3d", "30d"]),
        "survive": st.sampled_from(["nothing", "broker", "zone"]),
        "follower_fetch": st.booleans(),
    }
)
evidence = st.sampled_from([None, AT_THEIR_LIMIT])


def if_it_can_be_met(measured, keys):
    try:
        return billed(measured, **keys)
    except kb.KafkabenchError as error:
        assert "cannot be met" in str(error)
        assume(False)


@given(demands, evidence, st.sampled_from(["mib_per_s", "consumer_groups", "headroom_pct"]))
def test_more_demand_never_costs_less(keys, measured, more):
    assume(not (measured and more == "consumer_groups"))  # the trials then bound only one side
    larger = if_it_can_be_met(measured, keys | {more: 2 * keys[more] + 1})
    assert larger.usd_per_month >= billed(measured, **keys).usd_per_month > 0


@given(demands, evidence)
def test_one_zone_has_no_traffic(keys, measured):
    row = if_it_can_be_met(measured, keys | {"zones": 1, "survive": "broker"})
    assert (row.cross_zone_mib_per_s, row.traffic_usd) == (0, 0)


@given(demands, evidence)
def test_surviving_more_never_takes_fewer_brokers(keys, measured):
    losses = ("nothing", "broker", "zone")
    brokers = [if_it_can_be_met(measured, keys | {"survive": loss}).brokers for loss in losses]
    assert brokers == sorted(brokers)
    assert all(count >= keys["replicas"] and not count % keys["zones"] for count in brokers)


@pytest.mark.parametrize(("replicas", "mib_per_s"), [(3, 20 + 60), (2, 20 + 30 + 20)])
def test_followers_serve_consumers_in_the_zones_that_have_a_replica(replicas, mib_per_s):
    row = billed(mib_per_s=30, consumer_groups=2, replicas=replicas, follower_fetch=True)
    assert row.cross_zone_mib_per_s == pytest.approx(mib_per_s)


def test_a_measured_limit_is_scaled_and_carries_its_interval():
    assert billed(AT_THEIR_LIMIT, mib_per_s=70)[["brokers", "basis"]].tolist() == [3, "measured"]
    row = billed(AT_THEIR_LIMIT, mib_per_s=190)
    assert (row.brokers, row.basis, row.limited_by) == (9, "scaled", "measured rate")
    broker = (row.machines_usd + row.storage_usd) / 9
    assert (row.low_usd, row.high_usd) == pytest.approx(
        (row.usd_per_month - 3 * broker, row.usd_per_month)
    )
    alone = billed(replace(AT_THEIR_LIMIT, mib_per_s=Estimate(90)), mib_per_s=190)
    assert math.isnan(alone.low_usd)


def test_the_measured_ratio_shrinks_the_bill_unless_the_target_gives_one():
    measured = replace(AT_THEIR_LIMIT, compression_ratio=Estimate(4, 2, 5), shared_a_machine=True)
    zstd = {"settings": {"compression.type": "zstd"}, "mib_per_s": 12}
    row, plain = billed(measured, **zstd), billed(mib_per_s=12)
    assert row.traffic_usd == pytest.approx(plain.traffic_usd / 4)
    assert row.high_usd - row.usd_per_month == pytest.approx(row.traffic_usd)
    given = billed(measured, **zstd, compression_ratio=2)
    assert (given.usd_per_month, math.isnan(given.low_usd)) == (pytest.approx(row.high_usd), True)
    assert "taken as 1" in billed(**zstd).note


@pytest.mark.parametrize(
    ("trials", "keys", "cause", "meets"),
    [
        ({"shared_a_machine": True}, {}, "one machine", "no"),
        ({"load_limited": True, "is_limit": False}, {}, "load generator", "unsure"),
        ({"is_limit": False}, {}, "did not find the brokers' limit", "unsure"),
        ({}, {"instance_type": "m5.8xlarge"}, "other machines", "unsure"),
    ],
)
def test_trials_that_size_nothing_say_why_and_what_would(trials, keys, cause, meets):
    row = billed(replace(AT_THEIR_LIMIT, **trials), mib_per_s=190, **keys)
    assert (row.basis, row.brokers, row.meets_target) == ("allowances", 3, meets)
    assert cause in row.note
    assert "topic: {replicas: 3}, consumers: {count: 1, reads: live}" in row.note


@pytest.mark.parametrize(
    ("trials", "keys", "cause", "brokers"),
    [
        ({"is_burst": True}, {}, "bursts", 9),
        ({"like_an_application": False}, {}, "driver", 9),
        ({"replicas": 1}, {}, "replicas: 1", 9),
        ({"consumer_groups": 0}, {}, "consumer groups: 0", 9),
        ({"consumer_groups": 2}, {}, "consumer groups: 2", 6),  # at most 1.5 times the work
        ({}, {"p99_ms": 10}, "p99 within 10 ms", 9),
    ],
)
def test_a_limit_under_another_load_still_bounds_the_brokers(trials, keys, cause, brokers):
    row = billed(replace(AT_THEIR_LIMIT, **trials), mib_per_s=190, **keys)
    assert (row.brokers, row.limited_by, row.meets_target) == (brokers, "measured rate", "unsure")
    assert re.search(f"is a lower limit, because the trials .*{cause}", row.note)


def test_only_a_load_like_the_targets_shows_that_it_is_met():
    keys = {"mib_per_s": 70, "retention": "1h"}
    loads = [replace(AT_THEIR_LIMIT, consumer_groups=groups) for groups in (0, 1, 2)]
    assert [billed(each, **keys).meets_target for each in loads] == ["unsure", "yes", "yes"]
    assert billed(AT_THEIR_LIMIT, mib_per_s=85).reason == "rate_uncertain"
    assert billed(AT_THEIR_LIMIT, mib_per_s=190).reason == "scaled"
    assert billed(replace(AT_THEIR_LIMIT, brokers=6), mib_per_s=30).reason == "scaled"


def test_a_fixed_rate_that_was_held_counts_only_for_that_cluster():
    held = replace(AT_THEIR_LIMIT, is_limit=False)
    assert billed(held, mib_per_s=70).basis == "measured"
    assert billed(held, mib_per_s=70, survive="broker").basis == "allowances"


def test_outgrowing_what_was_measured_takes_no_fewer_brokers():
    held, six = (
        replace(AT_THEIR_LIMIT, is_limit=False, brokers=6),
        CLOUD.model_copy(update={"brokers": 6}),
    )
    sizes = [billed(held, six, mib_per_s=rate)[["brokers", "basis"]].tolist() for rate in (70, 100)]
    assert sizes == [[6, "measured"], [6, "allowances"]]


def test_a_plan_has_a_fixed_size():
    provider = {"kind": "existing", "bootstrap": "b.example.com:9092"}
    plan = Candidate(name="plan", provider=provider, price={"amount": 660, "per": "month"})
    row = billed(AT_THEIR_LIMIT, plan, mib_per_s=70, retention="1d")
    assert (row.machines_usd, row.storage_usd, row.basis) == (pytest.approx(660), 0, "measured")
    clients = 70 * (2 / 3 + 2 / 3) * 730 * 3600 / 1024 * 0.02
    assert (row.traffic_usd, row.replication_traffic_usd) == (pytest.approx(clients), 0)
    with pytest.raises(kb.KafkabenchError, match="stayed below the demand"):
        billed(AT_THEIR_LIMIT, plan, mib_per_s=190)


def test_a_published_plan_that_was_too_slow_has_no_bill():
    with pytest.warns(UserWarning, match="No bill for") as causes:
        table = kb.Results("data/published/aiven-plans").bill(mib_per_s=50, retention="3d")
    assert any("stayed below the demand" in str(each.message) for each in causes)
    assert (table["sustained_mib_per_s"] >= 50).all()
    assert "Business-4 gcp" not in set(table["candidate"])
    assert table["brokers"].isna().all()


def test_a_given_ratio_is_not_that_of_a_point_with_no_codec():
    table = kb.Results(FIXTURES / "four-codecs").bill(compression_ratio=5)
    assert table["compression_ratio"].tolist() == pytest.approx([5, 5, 5, 0.9915], abs=1e-4)


def test_a_volumes_own_price_is_scaled_with_it():
    price = [PriceItem(what="volume", amount=60, count=3, per="month")]  # each of 100 GiB
    row = billed(None, CLOUD.model_copy(update={"price": price}), mib_per_s=10, retention="1d")
    assert row.storage_usd == pytest.approx(row.stored_gib / 0.8 * 0.60)


def test_the_manuals_studies_have_bills(work):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/bill.md").read_text(), re.DOTALL)
    studies = [text for text in blocks if "target:" in text]
    bases = [rows_of("bill", write("study.yml", text))[0]["basis"] for text in studies]
    assert {"given", "allowances"} == set(bases)


def test_a_managed_service_is_never_billed_in_other_zones_than_the_rest(work):
    one_zone = ["--set", "target.zones=1", "--managed", "msk"]
    said = quickly("bill", write("study.yml", STUDY), *one_zone)
    assert ("MSK" in said.stdout, "two or three zones" in said.stderr) == (False, True)


def test_a_study_is_billed_offline_beside_a_managed_service(work):
    study = write("study.yml", STUDY)
    msk, small, large = rows_of("bill", study, "--managed", "MSK")
    assert [row["candidate"] for row in (msk, small, large)] == [
        "MSK kafka.m7g.large",
        "m7g.large",
        "r6g.xlarge",
    ]
    assert (small["brokers"], small["limited_by"], small["low_usd"]) == ("6", "EBS", "")
    assert float(small["machines_usd"]) == pytest.approx(6 * 0.0816 * 730)
    assert float(small["stored_gib"]) == pytest.approx(100 * 3 * 86400 * 3 / 1024)
    assert float(msk["traffic_usd"]) == pytest.approx(float(small["traffic_usd"]) / 2)
    assert "CPU and latency are unmeasured" in quickly("bill", study).stderr
    in_records = rows_of("bill", study, "--set", "target.records_per_s=200")[0]
    assert in_records == small


def test_any_type_ranks_the_whole_table_and_its_shortlist_is_a_study(work):
    study = write("study.yml", STUDY)
    ranked = json.loads(quickly("bill", study, "--any-type", "--format", "json").stdout)
    assert len(ranked) == 978
    said = quickly("bill", study, "--any-type")
    text = study.read_text().replace("candidates:", "# candidates:")
    assert (
        len(study_to_run(write("one.yml", text + said.stdout.partition("\n\n")[2])).candidates) == 1
    )
    assert "Machines are only" in said.stderr
    (only,) = rows_of("bill", "one.yml")
    its = next(row for row in ranked if row["candidate"] == only["candidate"])
    assert float(only["usd_per_month"]) == pytest.approx(its["usd_per_month"])

    text = text.replace("zones: 3", "zones: 1").replace("retention: 3d", "retention: 1h, zones: 1")
    block = quickly("bill", write("study.yml", text.replace("# c", "c")), "--any-type").stdout
    block = block.partition("\n\n")[2]
    listed = study_to_run(write("short.yml", text + block)).candidates
    assert len({candidate.instance_type.split(".")[0] for candidate in listed}) == 4
    bills = [float(row["usd_per_month"]) for row in rows_of("bill", "short.yml")]
    assert min(higher / lower for lower, higher in pairwise(bills)) >= 1.01


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["target.mib_per_s=1e6"], "cannot be met"),
        (["cluster.provider.region=af-south-1"], "in af-south-1. Set target."),
        (["target.survive=zone", "target.zones=1"], "at least three zones"),
        (["target.survive=zone", "target.zones=2"], "at least three zones"),
        (["target.survive=zone", "cluster.provider.zones=2"], "at least three zones"),
        (["target.survive=broker", "target.replicas=1"], "at least two replicas"),
        (["target.instance_type=m7g.larg"], 'Did you mean "m7g.large"'),
        (["cluster.price={amount: 1, currency: EUR}"], "exchange_rates"),
        (["cluster.volumes=instance_store"], "no instance storage"),
    ],
)
def test_what_has_no_bill_gets_a_cause_and_no_row(work, changes, cause):
    sets = [word for change in changes for word in ("--set", change)]
    said = quickly("bill", write("study.yml", STUDY), *sets, status=2)
    assert (cause in said.stderr, said.stdout) == (True, ""), said.stderr


def test_a_run_on_one_machine_sizes_no_cloud_and_answers_what_if():
    keys = {"mib_per_s": 50, "zones": 3, "instance_type": "m7g.large", "workload": "write"}
    table = kb.Results(RUN).bill(**keys)
    assert set(table["basis"]) == {"allowances"}
    assert table["note"].str.contains("other machines").all()
    assert table["p99_ms"].notna().all()
    sets = [word for key, value in keys.items() for word in ("--set", f"target.{key}={value}")]
    printed = rows_of("bill", RUN, *sets, "--set", "target.follower_fetch=true")
    saved = table["cross_zone_mib_per_s"][0] - float(printed[0]["cross_zone_mib_per_s"])
    assert saved == pytest.approx(50 * 2 / 3 / table["compression_ratio"][0])
    assert "only target.KEY" in quickly("bill", RUN, "--set", "clusters=2", status=2).stderr


@pytest.mark.parametrize(
    ("left_out", "claim"),
    [
        ("gzip", "zstd is the cheapest, at $2,696 a month (95% interval $2,650"),
        (
            "lz4",
            "64% less than the baseline, no compression, at $7,449. zstd may be as good, but",
        ),
    ],
)
@pytest.mark.slow
def test_a_codec_is_called_cheapest_only_if_its_interval_is_clear_of_the_rest(left_out, claim):
    run = FIXTURES / "four-codecs"
    trials = kb.Results(run).trials.query("point.str.endswith(@left_out)")["trial"]
    opening = first_screen(run, leave_out=dict.fromkeys(trials, "not on offer"))
    assert claim in opening
    assert ("is the cheapest" in opening) == (left_out == "gzip")
    cpu = "50.8" if left_out == "gzip" else "94.3"
    assert f"The clients used {cpu} CPU seconds a GiB" in opening


@pytest.mark.slow
def test_the_paper_opens_with_the_bill(work):
    target = Target(mib_per_s=50, zones=3, retention="2d", instance_type="m7g.large")
    RunFolder(shutil.copytree(RUN, work / "run")).update(target=target)
    with pytest.warns(UserWarning, match="is memory"):
        cheapest = kb.Results("run").bill().query("workload == 'write'")["usd_per_month"].min()
    said = quickly("report", "run").stdout.strip()
    assert f"${cheapest:,.0f} a month" in said.split("\n\n")[-2]
    page = (work / "reports/run/whitepaper.html").read_text()
    for words in ("Use tiered storage", "Waterfall chart", "kept for 2 days"):
        assert words in page
    assert list(work.glob("reports/run/figures/figure-01-bill.svg"))


def test_a_search_with_a_zone_down_sizes_the_cluster_that_must_survive_one():
    keys = {"mib_per_s": 70, "survive": "zone"}
    assumed = billed(AT_THEIR_LIMIT, **keys)
    degraded = replace(AT_THEIR_LIMIT, down="zone", brokers_down=1)
    assert (assumed.brokers, assumed.basis) == (6, "scaled")
    assert billed(degraded, **keys)[["brokers", "basis"]].tolist() == [
        3,
        "measured with a zone down",
    ]
    larger = billed(degraded, **keys | {"mib_per_s": 140})
    assert (larger.brokers, larger.basis) == (6, "scaled from a search with a zone down")


def test_the_published_disk_limit_does_not_overrule_a_search_with_a_zone_down():
    # With a zone down, each of two brokers writes each byte once, so 125 MiB/s disks take 110.
    slow_disks = CLOUD.model_copy(
        update={"volumes": [CLOUD.volumes[0].model_copy(update={"mib_per_s": 125})]}
    )
    degraded = replace(
        AT_THEIR_LIMIT, mib_per_s=Estimate(110, 105, 115), down="zone", brokers_down=1
    )
    keys = {"mib_per_s": 100, "survive": "zone"}
    assert billed(None, slow_disks, **keys).volume_mib_per_s == 150
    row = billed(degraded, slow_disks, **keys)
    assert (row.brokers, row.basis, row.meets_target) == (3, "measured with a zone down", "yes")
    assert row.volume_mib_per_s == 125
