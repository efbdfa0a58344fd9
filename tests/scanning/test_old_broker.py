"""A scan of a real 2.6 broker, whose topics change while it runs."""

from pathlib import Path

import pytest
from pytest import approx

from helpers import in_background, wait_for
from kafka_tools import producer, running_tools, write_events
from kafkabench.study.loading import load_to_bill
from lab import running

pytestmark = pytest.mark.kafka


def test_old_formats_short_retention_and_a_deleted_topic_do_not_stop_it(work):
    with running(work, "{kafka: 2.6.0, heap: 300m}") as lab:
        at, folder = lab.inner.bootstrap, Path(lab.inner.record.mounts[0].path)
        lab.ask("topic old 1 1 message.format.version=0.9.0")
        lab.ask("topic capped 1 1 segment.bytes=200000 retention.bytes=800000")
        lab.ask("topic doomed 1 1")
        events = write_events("events.jsonl")
        old = producer(at, "old", 200, events, "enable.idempotence=false")
        with running_tools("tools.log", old, producer(at, "capped", 2000, events)):
            wait_for(lambda: not (folder / f"capped-0/{0:020}.log").exists())
            scanner = in_background("scan", at, "--watch", "8s", "--out", "prod.yml")
            assert any(line.startswith("Watching") for line in scanner.stdout)
            lab.ask("delete doomed")
            said = scanner.communicate(timeout=50)[0]
    assert scanner.returncode == 0, said
    assert 'leaves out one topic ("doomed")' in said
    target = load_to_bill(work / "prod.yml", {}).target
    capped, old = target.topics if target.topics[0].name == "capped" else target.topics[::-1]
    assert (target.follower_fetch, target.partial) == (False, False)
    assert (old.bytes_in_mib_per_s > 0, old.sampled_ratios) == (True, None)
    records_per_s = (
        capped.bytes_in_mib_per_s * 2**20 * capped.compression_ratio / capped.record_bytes
    )
    assert records_per_s == approx(2000, rel=0.1)
    assert capped.stored_size < 2_000_000
    assert capped.sampled_ratios
