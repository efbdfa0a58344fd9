"""Rates from offsets by timestamp, on partitions whose every record is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from kafkabench.scanning import history
from kafkabench.scanning.history import HOUR_MS, read_history
from kafkabench.scanning.reader import TopicLayout
from kafkabench.scanning.screening import Sample
from kafkabench.scanning.snapshot import PartitionLog
from kafkabench.scanning.topics import RateSource, ScannedTopic, Watched

NOW = 1_800_000_000_000
DAY_MS = 24 * HOUR_MS
DELETE = {"cleanup.policy": "delete", "retention.ms": str(7 * DAY_MS)}


def evenly(from_hours_ago, to_hours_ago, records):
    hours = np.linspace(from_hours_ago, to_hours_ago, records, endpoint=False)
    return (NOW - hours * HOUR_MS).astype(int)


class Partition:
    """Timestamps by offset. `kept` selects the offsets that still have a record."""

    def __init__(self, *stamps, kept=slice(None), start=0):
        self.stamps = np.concatenate(stamps)
        self.offsets = np.arange(len(self.stamps))[kept]
        self.offsets = self.offsets[self.offsets >= start]
        self.log = PartitionLog(start, start, len(self.stamps), 100 * len(self.offsets), 0)

    def find(self, at):
        later = self.offsets[self.stamps[self.offsets] >= at]
        return (int(later[0]), int(self.stamps[later[0]])) if len(later) else (-1, -1)


def scanned(*partitions, settings=DELETE, watched=None, sample=None, asked=None):
    def lookup(wanted):
        found = {name: [partitions[p].find(at) for p in its] for name, (at, its) in wanted.items()}
        (asked if asked is not None else []).extend(found.get("t", []))
        return {name: pairs for name, pairs in found.items() if pairs}

    layout = TopicLayout("t", [1] * len(partitions), 3, {1}, settings)
    logs = [partition.log for partition in partitions]
    past = read_history(lookup, [layout], {"t": logs}, NOW).get("t")
    return ScannedTopic(layout, logs, watched, past, sample, {})


def per_hour(bytes_per_s):
    return bytes_per_s * 3600 / 100


@given(st.lists(st.lists(st.integers(0, 60), min_size=3, max_size=30), min_size=1, max_size=3))
def test_the_hours_add_up_and_the_peak_is_between_the_busiest_hour_and_two(partitions):
    hours = max(map(len, partitions))
    counts = np.array([[*each, *[0] * (hours - len(each))] for each in partitions])  # latest first
    counts[:, -1] += 1
    logs = [Partition(*(evenly(h + 1, h, n) for h, n in list(enumerate(c))[::-1])) for c in counts]
    topic, totals = scanned(*logs), counts.sum(axis=0)
    assert list(map(per_hour, topic.hourly())) == approx(totals.tolist())
    assert per_hour(topic.average) == approx(totals.mean())
    assert totals.max() - 1e-6 <= per_hour(topic.peak) <= 2 * totals.max() + 1e-6


@pytest.mark.parametrize("ends_hours_ago", [0, 5, 5.5, 5.27, 46.9])
def test_a_busy_hour_is_found_wherever_it_begins(ends_hours_ago):
    quiet, busy = evenly(48, 0, 48), evenly(ends_hours_ago + 1, ends_hours_ago, 2000)
    assert per_hour(scanned(Partition(np.sort([*quiet, *busy]))).peak) == approx(2000, rel=0.03)


def test_only_the_last_week_counts():
    topic = scanned(Partition(evenly(400, 200, 20_000), evenly(200, 0, 2000)))
    assert (len(topic.hourly()), per_hour(topic.peak)) == (168, approx(10, abs=1))


def test_hours_that_retention_has_deleted_do_not_lower_the_average():
    steady = evenly(100, 0, 10_000)
    by_time = DELETE | {"retention.ms": str(DAY_MS)}
    by_size = DELETE | {"retention.bytes": "100000"}
    for settings in (by_time, by_size, DELETE):  # in the last, the retention was just raised
        topic = scanned(*(Partition(steady, start=n) for n in (7000, 7500)), settings=settings)
        assert per_hour(topic.average) == approx(200, rel=0.1), settings
    assert not scanned(Partition(steady, start=7000), settings=by_size).follows_rate


def test_a_daily_job_is_averaged_over_its_retention():
    job = Partition(evenly(29, 28, 2400), evenly(5, 4, 2400), start=2400)
    topic = scanned(job, settings=DELETE | {"retention.ms": str(DAY_MS)})
    assert (per_hour(topic.peak), per_hour(topic.average)) == approx((2400, 100), rel=0.03)


def test_the_gaps_of_a_compacted_topic_are_not_a_peak():
    survivors = [0, 3000, 3010, *range(9900, 10_000)]
    log = Partition(evenly(100, 0, 10_000), kept=survivors)
    sample = Sample(whole_bytes=1000, whole_offsets=10)
    topic = scanned(log, settings={"cleanup.policy": "compact"}, sample=sample)
    assert (per_hour(topic.peak), per_hour(topic.average)) == approx((100, 100), rel=0.03)


def test_a_timestamp_in_the_future_is_not_a_peak():
    steady = evenly(48, 0, 4800)
    wrong = Partition(steady[:100], [NOW + DAY_MS], steady[101:])
    assert per_hour(scanned(wrong, Partition(steady)).peak) == approx(200, rel=0.03)
    assert scanned(wrong).peak is None


def test_a_large_cluster_is_scaled_up_from_a_bounded_number_of_lookups(monkeypatch):
    monkeypatch.setattr(history, "MOST_PARTITIONS", 5)
    asked = []
    topic = scanned(*(Partition(evenly(10, 0, 1000)) for _ in range(50)), asked=asked)
    assert (per_hour(topic.average), topic.history.is_scaled) == (approx(5000), True)
    assert len(asked) < 5 * 80


def watched(log, offsets, size, deleted=0):
    later = PartitionLog(deleted, deleted, log.end + offsets, log.size + size, 10)
    return Watched([later], 10)


def test_the_watch_replaces_a_short_history_and_raises_a_lower_peak():
    young, old = Partition(evenly(1, 0, 100)), Partition(evenly(10, 0, 1000))
    topic = scanned(young, watched=watched(young.log, 50, 20_000))
    assert (topic.rate_source, topic.peak, topic.average) == (RateSource.WATCH, 2000, 2000)
    topic = scanned(old, watched=watched(old.log, 50, 20_000))
    assert (topic.peak, per_hour(topic.average)) == (2000, approx(100))


def test_a_segment_that_is_deleted_during_the_watch_does_not_lower_the_rate():
    young = Partition(evenly(1, 0, 100))
    assert scanned(young, watched=watched(young.log, 50, 1000, deleted=40)).peak == 500


def test_a_tiered_topic_has_its_local_retention_and_its_whole_size():
    log = Partition(evenly(100, 0, 10_000))
    log.log = PartitionLog(0, 8500, 10_000, 150_000, 0)
    tiered = {"remote.storage.enable": "true", "local.retention.ms": str(12 * HOUR_MS)}
    topic = scanned(log, settings=DELETE | tiered | {"retention.ms": "-1"})
    assert (topic.local_retention_s, topic.whole_bytes) == (12 * 3600, 10**6)
    assert topic.overhead_bytes == approx(30_000)


def test_one_record_that_was_stamped_a_day_ahead_is_not_a_peak_but_a_real_burst_is():
    steady = evenly(100, 0, 10_000)
    wrong = steady.copy()
    wrong[5000] += DAY_MS
    assert per_hour(scanned(Partition(wrong), Partition(steady)).peak) == approx(200, rel=0.03)
    assert scanned(Partition(wrong)).history is None
    outage = Partition(evenly(100, 50, 5000), evenly(26, 25.9, 2400), evenly(25, 0, 2500))
    assert per_hour(scanned(outage).peak) == approx(2400, rel=0.05)


def test_an_old_record_does_not_lower_the_average_of_a_new_load():
    topic = scanned(Partition(evenly(9600, 9599, 1), evenly(6, 0, 600)))
    assert per_hour(topic.average) == approx(100)


@pytest.mark.parametrize("retention_ms", [2**63 - 1, 36_500 * DAY_MS, 730 * DAY_MS])
def test_a_retention_of_years_is_not_billed_as_if_it_were_full(retention_ms):
    topic = scanned(
        Partition(evenly(9, 0, 900)), settings=DELETE | {"retention.ms": str(retention_ms)}
    )
    assert (topic.retention_s, topic.follows_rate, topic.whole_bytes) == (None, False, 90_000)


def test_the_segment_of_a_purged_topic_is_not_divided_by_the_few_offsets_that_are_left():
    log = Partition(evenly(0.5, 0, 100_000), start=99_000)
    log.log = PartitionLog(99_000, 99_000, 100_000, 100 * 100_000, 0)
    purged = watched(log.log, 500, 50_000, deleted=100_400)
    assert scanned(log, watched=purged).peak is None
    topic = scanned(log, watched=purged, sample=Sample(whole_bytes=1000, whole_offsets=10))
    assert (topic.peak, topic.follows_rate) == (5000, False)


def test_the_growth_of_a_compacted_log_is_not_its_rate():
    log = Partition(evenly(1, 0, 100))
    cleaned = watched(log.log, 500, 1000)
    assert scanned(log, settings={"cleanup.policy": "compact"}, watched=cleaned).peak is None
