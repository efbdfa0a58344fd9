"""The drivers on the newest Kafka. tests/running has the oldest."""

import pytest

from lab import running

pytestmark = pytest.mark.kafka


def test_the_newest_brokers(tmp_path):
    keys = "{kafka: 4.4.0, heap: 300m, volumes: [{name: a}, {name: b}]}"
    with running(tmp_path, keys, warmup="none") as other:
        for driver in ("client", "wire"):
            rows = other.measure(
                driver=driver,
                volume="b",
                records=5000,
                producers={"settings": {"compression.type": "zstd"}},
                consumers=1,
            )
            assert [(row["status"], row["records"]) for row in rows] == [("ok", 5000)] * 2
