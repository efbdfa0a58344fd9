"""The savings plan, of studies and of runs."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import kafkabench as kb
from bills import GIB_A_MONTH, MY_CLUSTER, printed, row_of, with_sets
from helpers import FIXTURES, quickly, write
from kafka_tools import PRIVATE, write_events
from kafkabench.costing.choices import of_study
from kafkabench.costing.savings.plan import plan
from kafkabench.costing.savings.registry import CHANGES
from kafkabench.study.schema import ClusterToBill

CODECS = FIXTURES / "four-codecs"
TODAY = {"instance_type": "m5.2xlarge", "region": "eu-west-1", "retention": "7d"}
# Of 1,000-byte records that are not compressed, sent two at a time.
SAMPLED = {
    "compression": "none",
    "compression_ratio": 0.95,
    "record_bytes": 1000,
    "producers": 10,
    "keyed_pct": 0,
    "sampled_ratios": {
        2: {"none": [0.95, 1], "lz4": [1.5, 4], "zstd": [1.9, 9], "zstd-9": [2.05, 4000]},
        16: {"zstd": [3.8, 6]},
        64: {"zstd": [4.75, 6]},
    },
}


def plan_of(without=(), **target):
    study = ClusterToBill(candidates=[{"name": "mine"}], target=target)
    return plan(of_study(study), study.target, None, without)


def rows_by_change(source, *changes, without=()):
    options = [word for name in without for word in ("--without", name)]
    said = quickly("savings", source, *with_sets(changes), *options, "--format", "json")
    return {row["change"]: row for row in json.loads(said.stdout)}


def step(found, change):
    return next(row for row in found.table.itertuples() if row.change == change)


def test_on_the_worked_cluster_the_rows_add_up_to_the_difference_between_two_bills():
    rows = rows_by_change(MY_CLUSTER, without=["managed"])
    assert list(rows) == [name for name in CHANGES if name not in ("compression", "managed")]
    before, after = rows["right_size"], rows["follower_fetch"]
    assert round(before["consumer_traffic_usd"] - after["consumer_traffic_usd"]) == 7345
    assert round(after["alone_usd"]) == round(after["saves_usd"]) == 7345
    taken = [row for row in rows.values() if row["saves_usd"] is not None]
    last = taken[-1]
    keys = [
        "follower_fetch=true",
        "rack_aware_producers=true",
        "local_retention=12h",
        "brokers=null",
    ]
    keys += [f"instance_type={last['instance_type']}", f"volume={last['volume']}"]
    (today,), (planned,) = printed(MY_CLUSTER), printed(MY_CLUSTER, *(f"target.{k}" for k in keys))
    assert last["usd_per_month"] == approx(planned["usd_per_month"])
    difference = today["usd_per_month"] - planned["usd_per_month"]
    assert sum(row["saves_usd"] for row in taken) == approx(difference)


def test_the_terminal_ends_with_the_totals_and_csv_has_none():
    lines = quickly("savings", MY_CLUSTER).stdout.splitlines()
    rows = rows_by_change(MY_CLUSTER)
    planned = rows["managed"]["usd_per_month"]
    assert lines[-1] == (
        f"Today: $38,159 a month. Planned: ${planned:,.0f} a month. "
        f"Saving: ${12 * (rows['managed']['today_usd'] - planned):,.0f} a year."
    )
    assert max(map(len, lines)) <= 100
    assert rows.keys() <= CHANGES.keys()


def test_a_managed_service_replaces_the_machines_that_the_plan_would_have_bought():
    rows = rows_by_change(MY_CLUSTER)
    for alternative in (rows["instance_type"], rows["disk_type"]):
        assert alternative["alone_usd"] > 0
        assert (alternative["saves_usd"], alternative["usd_per_month"]) == (None, None)
    keys = ["follower_fetch=true", "rack_aware_producers=true", "local_retention=12h"]
    sets = [f"target.{key}" for key in [*keys, "brokers=null", "volume=null", "managed=msk"]]
    (service,) = [row for row in printed(MY_CLUSTER, *sets) if row["is_managed"]]
    assert rows["managed"]["usd_per_month"] == approx(service["usd_per_month"])


def test_without_right_size_the_brokers_and_disks_stay():
    rows = rows_by_change(MY_CLUSTER, without=["Right-Size"])
    assert {row["brokers"] for row in rows.values()} <= {12, None}
    assert not rows.keys() & {"right_size", "tiered_storage", "managed"}
    said = quickly("savings", MY_CLUSTER, "--without", "tiering", status=2).stderr
    assert 'There is no change "tiering"' in said


def test_a_cluster_that_is_too_small_is_grown_first():
    found = plan_of(**TODAY, bytes_in_mib_per_s=400, brokers=3, volume={"size": "1TiB"})
    assert step(found, "right_size").saves_usd < 0
    assert "This costs more" in step(found, "right_size").needs
    assert "Today's cluster misses the target" in found.notes[0]


def test_machines_that_are_not_known_are_not_changed():
    found = plan_of(bytes_in_mib_per_s=10, retention="7d", brokers=12)
    assert set(found.table["change"]) == {"follower_fetch", "tiered_storage"}
    assert set(found.table["brokers"]) == {12}
    assert "The target has no instance_type" in found.notes[0]


@pytest.mark.parametrize(
    "keys", [{}, {"volume": "9TiB"}, {"volume": "9TiB", "retention": "1d", "partial": True}]
)
def test_a_cluster_whose_data_or_load_is_not_all_known_keeps_its_machines(keys):
    found = plan_of(instance_type="m5.xlarge", bytes_in_mib_per_s=1, brokers=9, **keys)
    assert list(found.table["change"]) == ["follower_fetch"]
    assert "changes no machines or disks" in found.notes[0]


def test_a_cluster_that_misses_one_limit_is_not_made_to_miss_another():
    volume = {"type": "gp3", "size": "10000GiB", "mib_per_s": 700}
    keys = {"bytes_in_mib_per_s": 300, "average_pct": 30, "retention": "34h", "volume": volume}
    found = plan_of(["right_size"], instance_type="m5.8xlarge", brokers=3, **keys)
    assert found.today.misses_target
    assert "disk_type" not in set(found.table["change"])


def test_an_instance_type_that_needs_other_disks_says_so():
    keys = TODAY | {"instance_type": "i3en.6xlarge", "volume": "instance_store", "retention": "1h"}
    found = plan_of(["managed"], **keys, bytes_in_mib_per_s=20)
    assert "volume type: gp3" in step(found, "instance_type").settings
    found = plan_of(["managed", "disk_type"], **keys, bytes_in_mib_per_s=20)
    assert "instance_type" not in set(found.table["change"])


def test_a_service_with_fewer_replicas_is_no_saving():
    found = plan_of(**TODAY, bytes_in_mib_per_s=50, replicas=5, managed="msk-express")
    assert "managed" not in set(found.table["change"])


def test_a_rate_before_compression_gets_its_present_ratio_from_the_sample():
    keys = TODAY | SAMPLED | {"mib_per_s": 80, "compression": "lz4"}
    found, given = (plan_of(**keys | {"compression_ratio": each}) for each in (None, 1.5))
    assert found.today.month.usd == given.today.month.usd
    assert found.table.drop(columns="notes").equals(given.table.drop(columns="notes"))


def test_a_run_whose_sample_is_missing_or_tiny_has_no_compression_saving_but_has_a_paper(work):
    for sample, cause in [("gone.jsonl", "cannot be used"), (write_events("five", 5), "too small")]:
        assert (
            cause in quickly("savings", CODECS, "--set", f"target.sample={sample}", status=2).stderr
        )
    results = kb.Results(CODECS)
    paper = kb.Draft.start(results, folder="draft", target={"sample": "gone.jsonl"})
    table = kb.steps.savings(paper.bill(), paper.trials, paper.setups, paper.pairs())
    assert set(results.savings()["change"]) - set(table["change"]) == {"compression"}


def test_a_run_starts_from_the_targets_own_codec_and_does_not_swap_it_for_an_equal_one():
    results = kb.Results(CODECS)
    for rate in ("mib_per_s", "bytes_in_mib_per_s"):
        table = results.savings(compression="zstd", **{rate: 50})
        assert set(table["point"]) == {"compression.type=zstd"}
        assert "compression" not in set(table["change"])


def test_a_measured_codec_does_not_shrink_records_that_are_already_stored():
    topic = {"name": "state", "bytes_in_mib_per_s": 5, "compression": "none"}
    topic |= {"cleanup_policy": "compact", "stored_size": "4000GiB"}
    rows = kb.Results(CODECS).bill(topics=[topic])
    assert rows["traffic_usd"].nunique() == 4
    assert set(rows["stored_gib"]) == {3 * 4000}


def test_compacted_topics_are_not_tiered_and_keyed_records_are_not_rack_aware():
    sized = {"bytes_in_mib_per_s": 5, "stored_size": "9TiB"}
    topics = [
        {"name": "state", "cleanup_policy": "compact", **sized},
        {"name": "both", "cleanup_policy": "compact,delete", **sized},
        {"name": "unseen", "cleanup_policy": "unknown", **sized},
        {"name": "brief", "bytes_in_mib_per_s": 5, "retention": "6h", "keyed_pct": 40},
        {"name": "single", "bytes_in_mib_per_s": 5, "keyed_pct": 0, "partitions": 1},
        {"name": "slow", "bytes_in_mib_per_s": 5, "planned_local_retention": "1d"},
    ]
    found = plan_of(**TODAY, topics=topics)
    tiered = re.findall(r"of (.*): remote.*ms=(\d+)", step(found, "tiered_storage").settings)
    assert tiered == [("single", "43200000"), ("slow", "86400000")]
    rack_aware = step(found, "rack_aware_producers")
    assert "producers of brief:" in rack_aware.settings
    assert rack_aware.alone_usd == approx(5 * 0.6 * 2 / 3 * GIB_A_MONTH * 0.02)


def test_a_change_that_may_already_be_in_use_says_so():
    for in_use, is_said in [(False, False), ("Unknown", True)]:
        found = plan_of(**TODAY, bytes_in_mib_per_s=5, follower_fetch=in_use)
        assert ("could not see" in step(found, "follower_fetch").needs) == is_said
    found = plan_of(**TODAY, bytes_in_mib_per_s=5, follower_fetch="yes")
    assert "follower_fetch" not in set(found.table["change"])


def test_segment_overhead_stays_on_disk_with_or_without_tiering():
    for keys in ({}, {"local_retention": "12h"}):
        rows = [
            row_of(**TODAY, **keys, mib_per_s=5, segment_overhead=size) for size in ("0B", "10GiB")
        ]
        assert rows[1].stored_gib - rows[0].stored_gib == approx(30)


def test_there_is_no_compression_saving_without_a_sample_or_a_measurement():
    keys = {"mib_per_s": 50, "compression": "none"}
    found = plan_of(**TODAY, **keys)
    assert "compression" not in set(found.table["change"])
    assert "nothing was sampled or measured" in found.notes[0]
    assert "compression" not in rows_by_change(MY_CLUSTER.parents[1] / "codecs.yml")


@pytest.mark.parametrize(
    ("keys", "expected", "gain"),
    [
        # Ten producers share 9,961 records/s, so 15 more records take 16 ms, and 63 take 64 ms.
        ({}, "compression.type=zstd linger.ms=16 batch.size=32768", 4),
        ({"p99_ms": 200}, "compression.type=zstd linger.ms=64 batch.size=131072", 5),
        ({"p99_ms": 20}, "compression.type=zstd", 2),
        ({"p99_ms": 200, "producers": None}, "compression.type=zstd", 2),
        ({"p99_ms": 200, "keyed_pct": 100, "partitions": 100}, "compression.type=zstd", 2),
    ],
)
def test_a_sample_gives_the_codec_and_a_linger_that_fits_within_p99(keys, expected, gain):
    found = plan_of(**TODAY, bytes_in_mib_per_s=10, **(SAMPLED | keys))
    row = step(found, "compression")
    assert (row.basis, row.settings.splitlines()[0]) == ("sampled", f"producers: {expected}")
    assert row.traffic_usd == approx(found.today.row["traffic_usd"] / gain)


def test_a_topic_that_overrides_its_producers_is_changed_too():
    found = plan_of(**TODAY, **SAMPLED, bytes_in_mib_per_s=10, topic_sets_compression=True)
    assert "\ntopic settings: compression.type=producer" in step(found, "compression").settings


@pytest.mark.slow
def test_a_sample_file_is_screened_with_no_broker(work):
    write_events("events.jsonl", 4000)
    study = write("study.yml", """
        target:
          instance_type: m5.xlarge
          retention: 3d
          topics:
            - {name: plain, bytes_in_mib_per_s: 20, compression: none, sample: events.jsonl}
            - {name: best, bytes_in_mib_per_s: 20, compression: zstd, sample: events.jsonl}
            - {name: unknown, bytes_in_mib_per_s: 20, sample: events.jsonl}
    """)  # fmt: skip
    done = quickly("savings", study, "--format", "json")
    row = json.loads(done.stdout)[0]
    assert (row["change"], row["basis"]) == ("compression", "sampled")
    assert row["settings"].startswith("producers of plain: compression.type=zstd\n")
    # These events shrink about six times in batches of 16 KiB on real brokers.
    assert 3 * row["traffic_usd"] / printed(study)[0]["traffic_usd"] - 2 == approx(1 / 6, rel=0.15)
    assert "present codec is known" in done.stderr
    assert PRIVATE not in done.stdout + done.stderr
    (work / "events.jsonl").unlink()
    assert "events.jsonl" in quickly("savings", study, status=2).stderr


def test_a_run_starts_from_its_baseline_and_takes_the_measured_codec():
    results = kb.Results(CODECS)
    table, bill = results.savings().set_index("change"), results.bill().set_index("point")
    row = table.loc["compression"]
    assert (row["basis"], row["point"]) == ("measured", "compression.type=none")
    assert row["today_usd"] == bill.loc["compression.type=none", "usd_per_month"]
    assert row["usd_per_month"] == bill["usd_per_month"].min()
    assert row["settings"].startswith(f"producers: {bill['usd_per_month'].idxmin()}")
    printed_rows = rows_by_change(CODECS, "target.retention=30d")
    longer = results.savings(retention="30d")
    assert [row["alone_usd"] for row in printed_rows.values()] == approx(list(longer["alone_usd"]))


def test_a_run_does_not_convert_todays_reported_rates_or_make_a_topic_larger():
    topics = [{"name": c, "bytes_in_mib_per_s": 10, "compression": c} for c in ("none", "gzip")]
    row = kb.Results(CODECS).savings(topics=topics).set_index("change").loc["compression"]
    as_reported = [topic | {"compression": None} for topic in topics]
    assert row["today_usd"] == approx(
        kb.Results(CODECS).bill(topics=as_reported)["usd_per_month"][0]
    )
    assert row["settings"].startswith("producers of none:")


TOPICS = st.fixed_dictionaries(
    {
        "bytes_in_mib_per_s": st.floats(0, 200),
        "retention": st.sampled_from(["1h", "13h", "3d", "30d"]),
        "replicas": st.integers(2, 4),
        "consumer_groups": st.integers(0, 4),
        "keyed_pct": st.sampled_from([0, 50, 100]),
        "average_pct": st.integers(10, 100),
    }
)
CLUSTERS = st.sampled_from(
    [
        {"instance_type": "m5.2xlarge", "brokers": 9, "volume": "8TiB", "discount_pct": 30},
        {"instance_type": "kafka.m7g.2xlarge", "brokers": 6, "volume": "4TiB"},
        {"instance_type": "i3en.2xlarge", "volume": "instance_store", "survive": "zone"},
        {"instance_type": "n2-standard-8", "region": "us-central1", "p99_ms": 50},
        {"cloud": "own", "broker_usd_per_hour": 1, "brokers": 5, "volume": "20TiB"},
        {"managed": "msk-express"},
        {"brokers": 6},
    ]
)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(TOPICS, min_size=1, max_size=3), CLUSTERS, st.booleans())
def test_any_plan_adds_up_and_keeps_what_the_target_promises(topics, cluster, is_sampled):
    named = [(SAMPLED if is_sampled else {}) | each | {"name": n} for n, each in enumerate(topics)]
    found = plan_of(**cluster, topics=named)
    table, today, planned = found.table, found.today, found.planned
    assert today.month.usd == approx(row_of(**cluster, topics=named).usd_per_month)
    assert table["saves_usd"].sum() == approx(today.month.usd - planned.month.usd)
    assert (table.query("change != 'right_size'")["saves_usd"].dropna() > 0).all()
    assert table["needs"].all() and table["settings"].all()
    for key in ("replicas", "retention", "consumer_groups"):
        assert planned.target.of_topics(key) == today.target.of_topics(key)
    for key in ("survive", "headroom_pct", "disk_fill_pct", "zones"):
        assert getattr(planned.target, key) == getattr(today.target, key)
    # The planned target is one that a user could write, and has that bill.
    again = row_of(**planned.target.model_dump(mode="json", exclude_defaults=True))
    assert again.usd_per_month == approx(planned.month.usd)
