"""A study's broker settings are in force also where a separate controller reads them."""

import pytest

from lab import running

pytestmark = pytest.mark.kafka
SETTINGS = {
    "min.insync.replicas": 2,
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    keys = f"{{brokers: 2, heap: 300m, controllers: {{separate: true}}, settings: {SETTINGS}}}"
    with running(tmp_path_factory.mktemp("separate"), keys, warmup="none") as lab:
        yield lab


def test_topics_get_the_studys_min_insync_replicas(lab):
    with lab.measuring(duration="4s", producers={"rate": 100}) as rows:
        assert lab.ask(f"setting {lab.topic} min.insync.replicas") == "2"
    assert rows.result()[0]["records"] == 400


def test_a_killed_broker_is_fenced_after_the_studys_session_timeout(lab):
    (row,) = lab.measure(
        duration="6s",
        topic={"settings": {"min.insync.replicas": 1}},
        producers={"rate": 200, "keys": 100},
        events={"at": "1s", "kill": "broker"},
    )
    assert 2 < row["longest_stall_s"] < 7  # the default of 9 s gives 8 s or more
