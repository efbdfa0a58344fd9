"""Real output of Kafka's tools, including the ways in which they fail and still exit 0."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import FIXTURES
from kafkabench.load.admin import TopicOffsets
from kafkabench.load.checks import check_offsets
from kafkabench.load.drivers.stock import judge
from kafkabench.store.records import Client, Latency
from kafkabench.tool_output import tool_run
from kafkabench.tool_output.kafka_tools import read_one, read_runs
from kafkabench.tool_output.roles import summed_role

FOLDER = FIXTURES / "tool-output"
CASES = json.loads((FOLDER / "index.json").read_text())["cases"]


def read(name):
    return read_one(
        name.split("-")[0],
        *((FOLDER / f"{name}.{stream}").read_text() for stream in ("stdout", "stderr")),
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_each_real_case_gets_its_verdict_and_values(case):
    run = read(case["name"])
    findings = judge("client", run, case["exit_status"], case["requested_records"])
    if run.role == "producer" and run.totals:
        findings += check_offsets(
            run.totals.records, TopicOffsets(case["topic_end_offset"], 0, 0), counted_all=True
        )
    if case["verdict"] != "valid":
        assert "failed" in [status for status, _ in findings]
        return
    assert findings == []
    right, totals = case["right_values"], run.totals
    if run.role == "producer":
        got = (
            totals.records,
            totals.records_per_s,
            totals.mib_per_s,
            totals.latency.p50_ms,
            totals.latency.p99_ms,
        )
        assert got == tuple(
            right[name] for name in ("records", "records_per_s", "mb_per_s", "p50_ms", "p99_ms")
        )
    else:
        got = (totals.records, totals.records_per_s, totals.mib_per_s)
        assert got == tuple(right[name] for name in ("data.consumed.in.nMsg", "nMsg.sec", "MB.sec"))


def test_progress_lines_become_windows():
    windows = read("producer-clean-4.4.0").windows
    assert [(w.start_s, w.length_s, w.records, w.max_ms) for w in windows] == [
        (0, 5, 94340, 2223),
        (5, 5, 402263, 4292),
    ]


def test_duplicates_and_lagging_replicas_are_suspect():
    assert check_offsets(10, TopicOffsets(12, 0, 0), counted_all=True)[0].status == "suspect"
    assert check_offsets(10, TopicOffsets(10, 1, 0), counted_all=True)[0].status == "suspect"
    assert check_offsets(10, TopicOffsets(12, 0, 0), counted_all=False) == []


def test_percentiles_of_several_clients_are_a_range_and_rates_a_sum():
    clients = [
        Client(name="", records=5, records_per_s=r, latency=Latency(p99_ms=p))
        for r, p in ((10, 4), (30, 100))
    ]
    role = summed_role("producer", clients)
    assert (role.records_per_s, role.p99_ms, role.p99_low_ms, role.p99_high_ms) == (
        40,
        None,
        4,
        100,
    )
    assert role.mib_per_s is None


@given(
    st.integers(1, 10**12),
    st.floats(0.01, 1e8),
    st.integers(0, 10**6),
    st.sampled_from(".,"),
    st.text("ab |:[]T-", max_size=20),
)
def test_a_summary_reads_back_in_either_locale_behind_any_prefix(records, rate, p99, mark, prefix):
    figures = (
        f"{rate:f} records/sec (1.50 MB/sec), 2.25 ms avg latency, 9.00 ms max latency".replace(
            ".", mark
        )
    )
    (run,) = read_runs(
        [
            f"{prefix} {records} records sent, {figures}, 1 ms 50th, 2 ms 95th, {p99} ms 99th, "
            "3 ms 99.9th."
        ]
    )
    assert (run.totals.records, run.totals.records_per_s, run.totals.latency.p99_ms) == (
        records,
        float(f"{rate:f}"),
        p99,
    )


@given(st.data())
def test_output_cut_short_is_never_ok(data):
    name = data.draw(st.sampled_from(["producer-clean-4.4.0", "consumer-clean-4.4.0"]))
    text = (FOLDER / f"{name}.stdout").read_text()
    assert (
        read_one(
            name.split("-")[0], text[: data.draw(st.integers(0, len(text) - 1))], ""
        ).verdict()[0]
        == "failed"
    )


def test_a_very_long_run_keeps_its_total_in_fewer_windows(monkeypatch):
    monkeypatch.setattr(tool_run, "MOST_WINDOWS", 10)
    run = tool_run.ToolRun("producer")
    for n in range(1001):
        run.add_window(n, 5)
    assert len(run.windows) <= 10
    assert (
        sum(w.records for w in run.windows),
        run.windows[-1].start_s + run.windows[-1].length_s,
    ) == (500500, 5005)
