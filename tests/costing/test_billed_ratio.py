"""Which compression ratio a bill uses, and when that counts as measured for the target."""

import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of, write
from kafkabench.costing.batches import batching
from kafkabench.costing.bill import bill
from kafkabench.costing.choices import Choice, Estimate, Measurement
from kafkabench.store.folders import RunFolder
from kafkabench.study.candidates import Candidate
from kafkabench.study.target import Target
from papers import first_screen

SIZE = 231
ZSTD = {"compression.type": "zstd"}


def batches(settings, rate, records, ratio=1, keyed_partitions=1):
    return batching(
        settings,
        records_per_s=rate,
        records_per_batch=records,
        stored_bytes=SIZE / ratio,
        keyed_partitions=keyed_partitions,
        default_linger_ms=5,
    )


def billed(settings, rate, records, ratio, keyed_partitions=1, sent_ratio=None, **target):
    """The bill from made-up trials at `rate`, with so many `records` in a batch."""
    measured = Measurement(
        Estimate(1), Estimate(rate), Estimate(ratio, 0.99 * ratio, 1.01 * ratio), Estimate(20),
        replicas=1, consumer_groups=0, brokers=1, is_limit=False, sent_ratio=sent_ratio,
        batching=batches(settings, rate, records, ratio, keyed_partitions),
    )  # fmt: skip
    choice = Choice(Candidate(name="c"), "w", "", settings, SIZE, measured=measured)
    keys = {"mib_per_s": 50, "zones": 3, "instance_type": "m7g.large"} | target
    return bill([choice], Target(**keys)).table.iloc[0]


def test_the_ratio_of_tiny_batches_is_not_measured_for_a_fast_target():
    row = billed(ZSTD, 200, 1.3, 1.17)
    assert (row.ratio_source, math.isnan(row.low_usd)) == ("other batch size", True)
    assert row.target_records_per_batch > 40 * row.records_per_batch
    assert "The real bill is lower" in row.note
    assert f"producers.rate to {math.ceil(50 * 2**20 / SIZE)}" in row.note
    at_its_rate = billed(ZSTD, 200, 1.3, 1.17, mib_per_s=200 * SIZE / 2**20)
    assert (at_its_rate.ratio_source, at_its_rate.low_usd > 0) == ("measured", True)


def test_full_batches_are_measured_until_keys_spread_the_rate_too_thinly():
    assert billed(ZSTD, 800_000, 250, 3.8).ratio_source == "measured"
    keyed = billed(ZSTD, 800_000, 41, 3, keyed_partitions=100, mib_per_s=5)
    assert (keyed.ratio_source, "bill is higher" in keyed.note) == ("other batch size", True)
    assert keyed.target_records_per_batch == pytest.approx(2.1, abs=0.1)


def test_a_producer_that_waits_for_each_record_has_one_in_a_batch_at_any_rate():
    assert billed(ZSTD | {"synchronous": "true"}, 200, 1, 0.9).ratio_source == "measured"


def test_without_a_codec_keys_and_framing_are_billed_with_the_targets_batch_headers():
    full, plain = billed({}, 800_000, 60, 0.85), billed({}, 800_000, 60, 0.85, compression_ratio=1)
    assert full.traffic_usd == pytest.approx(plain.traffic_usd / 0.85)
    alone = billed({}, 10, 1, SIZE / (SIZE + 9 + 61))
    assert alone.ratio_source == "scaled"
    assert alone.compression_ratio == pytest.approx(SIZE / (SIZE + 9 + 1), rel=0.005)
    unrecorded = billed({}, 10, math.nan, SIZE / (SIZE + 9 + 61 + 60))  # with request headers
    assert (unrecorded.ratio_source, unrecorded.compression_ratio) == ("assumed", 1)


def test_producers_traffic_stays_uncompressed_where_the_topic_compresses():
    row = billed({"topic.compression.type": "zstd"}, 800_000, 280, 4, sent_ratio=1, mib_per_s=12)
    producers, replicas, consumers = 12 * 2 / 3, 3 * 2, 3 * 2 / 3
    assert row.cross_zone_mib_per_s == pytest.approx(producers + replicas + consumers)


rates = st.floats(1, 1e7)


@given(rates, rates, st.floats(1, 500) | st.just(math.nan), st.integers(1, 200))
def test_batches_are_as_measured_at_the_trials_rate_and_never_shrink_above_it(
    rate, more, records, partitions
):
    found = batches({}, rate, records, keyed_partitions=partitions)
    assert found.records_at(rate) == pytest.approx(found.records_per_batch)
    assert 1 <= found.records_at(rate / 2) <= found.records_at(rate + more) * (1 + 1e-9)


@pytest.mark.slow
def test_a_paper_names_no_winner_and_gives_a_limit_for_other_batches(tmp_path):
    run = RunFolder(shutil.copytree(FIXTURES / "four-codecs", tmp_path / "run"))
    assert set(kb.Results(run.path).bill()["ratio_source"]) == {"measured"}
    run.update(target=run.record.target.model_copy(update={"mib_per_s": 0.2}))
    results = kb.Results(run.path)
    assert set(results.rank()["standing"]) == {"in the running"}
    opening = first_screen(run.path)
    assert "costs at least" in opening
    assert "Measure again at the target's average rate" in opening
    assert "(95% interval $" not in opening


def test_an_imported_producer_metric_is_not_billed_as_the_ratio(work):
    log = """
        kafka-producer-perf-test.sh --topic t --producer-props compression.type=zstd
        1000000 records sent, 100000.000000 records/sec (9.54 MB/sec), 3.10 ms avg latency, \
26.00 ms max latency, 2 ms 50th, 7 ms 95th, 15 ms 99th, 20 ms 99.9th.
        producer-metrics:compression-rate-avg:{client-id=p}  : 0.250
        producer-metrics:record-send-total:{client-id=p}     : 1000000.000
    """
    counted = log + "    producer-metrics:outgoing-byte-total:{client-id=p}   : 50000000.000\n"
    found = {}
    for name, text in {"metric": log, "counted": counted}.items():
        quickly("import", write(f"{name}.log", text), "--out", name, "--candidate", "m7g.large")
        (row,) = rows_of("bill", name, "--set", "target.records_per_s=100000")
        found[name] = row["ratio_source"], round(float(row["compression_ratio"]), 2)
    assert found == {"metric": ("assumed", 1), "counted": ("measured", 2)}
