"""The bill of a cluster that runs today: by topic, by line, and with tiered storage."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from bills import GIB_A_MONTH, MY_CLUSTER, bill_of, printed, refusal, row_of, with_sets
from helpers import FIXTURES, quickly, rows_of, write
from kafkabench.costing.bill import bill
from kafkabench.costing.choices import Choice, Estimate, Measurement
from kafkabench.study.candidates import Candidate
from kafkabench.study.target import Target
from papers import page_of

TOTALS = ["machines_usd", "storage_usd", "traffic_usd"]
TRAFFIC = ["producer_traffic_usd", "replication_traffic_usd", "consumer_traffic_usd"]
DOLLARS = ["usd_per_month", *TOTALS, *TRAFFIC, "object_storage_usd"]
CODECS = FIXTURES / "four-codecs"


def test_the_worked_cluster_line_by_line():
    (whole,) = printed(MY_CLUSTER)
    assert (whole["instance_type"], whole["brokers"], whole["zones"]) == ("m5.2xlarge", 12, 3)
    assert (whole["usd_per_month"], whole["machines_usd"]) == pytest.approx((38_159, 2_812), abs=1)
    topics = printed(MY_CLUSTER, options=["--by", "topic"])
    assert {row["topic"]: (row["storage_usd"], row["traffic_usd"]) for row in topics} == {
        "clicks": pytest.approx((3_045, 9_978), abs=1),
        "orders": pytest.approx((6_766, 1_663), abs=1),
        "logs": pytest.approx((3_947, 3_465), abs=1),
        "the rest": pytest.approx((3_157, 3_326), abs=1),
    }
    (nearest,) = printed(MY_CLUSTER, "target.follower_fetch=true")
    assert whole["usd_per_month"] - nearest["usd_per_month"] == pytest.approx(7_345, abs=1)


def test_each_line_has_its_quantity_price_and_source():
    lines = {row["line"]: row for row in printed(MY_CLUSTER, options=["--by", "line"])}
    keys = ["quantity", "unit", "usd_per_unit", "discount_pct", "source", "date"]
    assert [lines["m5.2xlarge brokers"][key] for key in keys] == [
        *(12 * 730, "hour", 0.428, 25, "aws-ec2-feed", "2025-04-04")
    ]
    assert [lines["gp3 storage"][key] for key in keys[:3]] == [12 * 16_018, "GiB-month", 0.088]
    assert sum(row["usd_per_month"] for row in lines.values()) == pytest.approx(38_159, abs=1)


def test_the_published_example_of_tiered_storage():
    keys = {"mib_per_s": 477, "consumer_groups": 3, "retention": "7d", "follower_fetch": True}
    row = row_of(instance_type="m7g.2xlarge", local_retention="24h", **keys)
    assert 12 * row.usd_per_month == pytest.approx(1.06e6, rel=0.1)
    assert 12 * row.traffic_usd == pytest.approx(0.8e6, rel=0.1)
    assert row.object_storage_usd == pytest.approx(477 * 7 * 86400 / 1024 * 0.023)
    assert row.stored_gib == pytest.approx(477 * 86400 * 3 / 1024)
    assert "open segment" in row.note


def test_an_upload_is_one_more_reader_on_the_network():
    keys = {
        "instance_type": "m7g.large",
        "mib_per_s": 1000,
        "retention": "1d",
        "survive": "nothing",
    }
    plain, tiered = (row_of(local_retention=each, **keys) for each in ("1d", "1h"))
    assert (plain.brokers_for_network, tiered.brokers_for_network) == (34, 45)  # 111.7 MiB/s each
    assert (plain.object_storage_usd, plain.traffic_usd) == (0, tiered.traffic_usd)


def test_a_compacted_topic_has_its_own_size_and_is_not_tiered():
    state = {"name": "state", "cleanup_policy": "Delete, Compact", "stored_size": "100GiB"}
    keys = {"bytes_in_mib_per_s": 10, "retention": "1d", "local_retention": "1h"}
    topics = bill_of(instance_type="m7g.large", topics=[state, {"name": "log"}], **keys).by("topic")
    state, log = (topics.set_index("topic").loc[name] for name in ("state", "log"))
    assert (state.stored_gib, state.object_storage_usd, log.object_storage_usd > 0) == (
        300,
        0,
        True,
    )
    assert state.traffic_usd == log.traffic_usd


@pytest.mark.parametrize(("keyed_pct", "share"), [(None, 1), (25, 0.25), (0, 0)])
def test_rack_aware_producers_save_only_on_records_without_keys(keyed_pct, share):
    keys = {"instance_type": "m7g.large", "mib_per_s": 30, "rack_aware_producers": True}
    row = row_of(keyed_pct=keyed_pct, **keys)
    assert row.producer_traffic_usd == pytest.approx(share * 20 * GIB_A_MONTH * 0.02)
    assert ("Set keyed_pct" in row.note) == (share == 1)


def test_a_reported_rate_is_not_compressed_again():
    keys = {"instance_type": "m7g.large", "compression": "zstd", "compression_ratio": 4}
    reported, before = row_of(bytes_in_mib_per_s=10, **keys), row_of(mib_per_s=40, **keys)
    assert reported.average_mib_per_s == before.average_mib_per_s == 10


topics = st.lists(
    st.fixed_dictionaries(
        {
            "bytes_in_mib_per_s": st.floats(0.001, 300) | st.just(0),
            "retention": st.sampled_from(["10m", "1d", "30d"]),
            "partitions": st.integers(0, 2000).map(lambda half: 2 * half),
            "consumer_groups": st.floats(0, 6),
        },
        optional={
            "local_retention": st.sampled_from(["1h", "2d"]),
            "replicas": st.integers(1, 4),
            "keyed_pct": st.integers(0, 100),
            "average_pct": st.integers(1, 100),
            "follower_fetch": st.booleans(),
            "rack_aware_producers": st.booleans(),
        },
    ),
    min_size=1,
    max_size=5,
)
clusters = st.sampled_from(
    [
        {"instance_type": "m7g.large"},
        {"instance_type": "m5.4xlarge", "volume": "st1", "discount_pct": {"storage": 5}},
        {"instance_type": "r6g.xlarge", "volume": "gp2", "controllers": "m7g.large", "zones": 2},
        {"instance_type": "m5.2xlarge", "brokers": 12, "volume": "2TiB"},
        {"instance_type": "i3en.xlarge", "volume": "instance_store"},
        {"instance_type": "n2-standard-8"},
        {"managed": "msk"},
        {"managed": "msk-express"},
    ]
)


def named(topics):
    return [topic | {"name": f"t{n}"} for n, topic in enumerate(topics)]


@given(topics, clusters)
def test_topics_and_lines_add_up(topics, cluster):
    found = bill_of(topics=named(topics), **cluster)
    whole, each = found.table.iloc[0], found.by("topic")
    assert len(each) == len(topics)
    assert each[DOLLARS].sum().tolist() == pytest.approx(whole[DOLLARS].tolist())
    for table in (found.table, each):
        assert table[TOTALS].sum(axis=1).tolist() == pytest.approx(table["usd_per_month"].tolist())
        assert table[TRAFFIC].sum(axis=1).tolist() == pytest.approx(table["traffic_usd"].tolist())
    lines = found.by("line").eval("quantity * usd_per_unit * (1 - discount_pct / 100)")
    assert lines.sum() == pytest.approx(whole["usd_per_month"])


@given(topics, clusters)
def test_splitting_a_topic_in_two_changes_nothing(topics, cluster):
    first, *others = topics
    half = first | {key: first[key] / 2 for key in ("bytes_in_mib_per_s", "partitions")}
    before, after = (
        bill_of(topics=named(each), **cluster).table.iloc[0][["brokers", *DOLLARS]].tolist()
        for each in (topics, [half, half, *others])
    )
    assert after == pytest.approx(before)


@given(topics, clusters, st.sampled_from(["bytes_in_mib_per_s", "consumer_groups", "partitions"]))
def test_more_demand_in_a_topic_never_costs_less(topics, cluster, key):
    first, *others = topics
    before, larger, one_more = (
        row_of(topics=named(each), **cluster).usd_per_month
        for each in (topics, [first | {key: 2 * first[key] + 1}, *others], [*topics, first])
    )
    assert min(larger, one_more) >= before - 0.02


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("topics: [{name: a}]", 'line 2: "a" needs bytes_in_mib_per_s'),
        ("mib_per_s: 5, topics: [{name: a, bytes_in_mib_per_s: 1}]", "remove mib_per_s"),
        ("mib_per_s: 5, topics: [{name: a}, {name: a}]", 'two topics are named "a"'),
        ("mib_per_s: 5, topics: [{name: a, retension: 1d}]", 'Did you mean "retention"'),
        ("mib_per_s: 5, topics: [{name: a, retention: 1d}, {name: b}]", '"b" needs a retention'),
        ("mib_per_s: 5, local_retention: 1h", "needs a retention"),
        ("mib_per_s: 5, cleanup_policy: compact", "needs stored_size"),
        ("mib_per_s: 5, cleanup_policy: compact, stored_size: 200", "as in 200GiB"),
        ("mib_per_s: 5, cleanup_policy: compact, stored_size: 1GiB, local_retention: 1h", "tier"),
        ("mib_per_s: 5, retention: 1M", "minutes or months"),
        ("mib_per_s: 5, retention: -1", "give the topic's stored_size"),
        ("mib_per_s: 5, retention: 604800000", "as in 604800000ms"),
        ("mib_per_s: 5, cleanup_policy: delete,compact", "is compacted"),
        ("mib_per_s: 5, brokers: 2", "3 replicas need as many brokers"),
    ],
)
def test_a_target_that_cannot_be_honoured_is_refused(work, target, cause):
    assert cause in refusal(f"target:\n  {{{target}}}")


def test_set_can_supply_what_the_file_lacks_and_change_one_topic(work):
    study = "target: {topics: [{name: a.v1, mib_per_s: 1, retention: 1d}, {name: b, mib_per_s: 1}]}"
    changes = "target.retention=2d", "target.topics.a.v1.retention=4d"
    first, second = printed(study, *changes, options=["--by", "topic"])
    assert (first["topic"], first["stored_gib"]) == ("a.v1", 2 * second["stored_gib"])


def test_a_default_that_every_topic_overrides_is_pointed_out():
    said = quickly("bill", MY_CLUSTER, "--set", "target.partitions=1").stderr
    assert "Every topic sets its own partitions" in said


def test_a_target_alone_gets_the_cheapest_suitable_type(work):
    study = "target: {mib_per_s: 100, retention: 3d}"
    (row,) = printed(study)
    assert (row["cloud"], row["region"], row["volume"]) == ("aws", "us-east-1", "gp3")
    assert (
        row["usd_per_month"] < printed(study, "target.instance_type=m5.large")[0]["usd_per_month"]
    )
    assert "At stake" in quickly("plan", "study.yml").stdout


def test_a_workloads_topics_are_refused_unless_the_target_has_its_own(work):
    study = """
        cluster: {provider: {kind: aws, region: us-east-1}, instance_type: m7g.large, brokers: 3}
        target: {mib_per_s: 50}
        workloads: {name: w, duration: 1m, topics: [{name: a}, {name: b}]}
    """
    assert "under target.topics" in refusal(study)
    assert "not for those of the workload" in printed(study, "target.topics={name: c}")[0]["note"]


def test_a_given_cluster_that_is_too_small_is_still_billed_and_misses():
    (row,) = printed(MY_CLUSTER, "target.brokers=6")
    assert (row["brokers"], row["meets_target"]) == (6, "no")
    assert row["storage_usd"] == pytest.approx(6 * 16_018 * 0.088)
    assert "fill 160%" in row["note"]
    table = quickly("bill", MY_CLUSTER, "--set", "target.brokers=6").stdout.split()
    assert ("meets_target" in table, "no" in table) == (True, True)


def test_given_disks_are_not_replaced_with_fewer_if_their_contents_are_unknown(work):
    study = (
        "target: {mib_per_s: 5, instance_type: m5.large, brokers: 9, volume: 1TiB, managed: msk}"
    )
    assert [row["instance_type"] for row in printed(study)] == ["m5.large"]
    assert "Set target.retention" in quickly("bill", "study.yml", "--any-type", status=2).stderr


@pytest.mark.parametrize("by", [[], ["--by", "topic"], ["--by", "line"], ["--any-type"]], ids=str)
def test_the_terminal_table_fits_and_names_each_type(work, by):
    long = "a.very.long.name." * 8
    topics = f"target.topics={{name: {long}, bytes_in_mib_per_s: 9000, local_retention: 1h}}"
    for source, changes in ((MY_CLUSTER, [topics]), (CODECS, ["target.instance_type=m5.large"])):
        table = quickly("bill", source, *with_sets(changes), "--managed", "msk", *by).stdout
        assert max(map(len, table.splitlines())) <= 100
        assert "--any-type" in by or (
            "kafka.m7g" in table and " m5." in " " + table.replace("\n", " ")
        )


def test_only_the_terminal_has_a_totals_row():
    last = quickly("bill", MY_CLUSTER, "--by", "topic").stdout.splitlines()[-1]
    assert last.split()[:3] == ["(total)", "m5.2xlarge", "38,159"]
    assert len(rows_of("bill", MY_CLUSTER, "--by", "topic")) == 4


def test_a_reported_rate_follows_the_codecs_that_the_trials_compared():
    results = kb.Results(CODECS)
    ratios = results.bill().set_index("point")["compression_ratio"]
    table = results.bill(bytes_in_mib_per_s=30, compression="lz4").set_index("point")
    expected = 15 * ratios["compression.type=lz4"] / ratios
    assert table["average_mib_per_s"].to_dict() == pytest.approx(expected.to_dict())
    assert table["low_usd"].isna().to_dict() == {p: p.endswith("lz4") for p in ratios.index}
    unknown = results.bill(bytes_in_mib_per_s=30, compression="snappy")
    assert unknown["average_mib_per_s"].tolist() == pytest.approx([15] * 4)
    assert unknown["note"].str.contains("measure that codec too").all()


def test_trials_without_tiering_do_not_show_that_a_tiered_target_is_met():
    measured = Measurement(
        Estimate(90, 89, 91), Estimate(9e5), Estimate(1, 1, 1), Estimate(math.nan), replicas=3,
        consumer_groups=1, brokers=3, is_limit=True,
    )  # fmt: skip
    candidate = Candidate(name="c", instance_type="m7g.xlarge", brokers=3)
    choice = replace(Choice(candidate, "w", "", {}, 100), measured=measured)
    targets = (Target(mib_per_s=20, retention="1d", local_retention=each) for each in (None, "1h"))
    assert [bill([choice], each).table["meets_target"][0] for each in targets] == ["yes", "unsure"]


@pytest.mark.slow
def test_the_paper_of_a_run_bills_the_targets_topics(work):
    topics = [
        {"name": "a", "bytes_in_mib_per_s": 20, "compression": "lz4", "local_retention": "6h"},
        {"name": "b", "bytes_in_mib_per_s": 10, "compression": "none", "consumer_groups": 0.5},
    ]
    write("prices.csv", "item,usd\ngp3_storage,0.05\n")
    target = {"topics": topics, "region": "eu-west-1", "price_list": "prices.csv"}
    text = " ".join(page_of(CODECS, target=target).get_text().split())
    cheapest = kb.Results(CODECS).bill(**target)["usd_per_month"].min()
    for words in (
        f"${cheapest:,.0f} a month",
        "30 MiB/s in two topics",
        "eu-west-1",
        "$0.05 a GiB",
    ):
        assert words in text
