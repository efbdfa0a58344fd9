"""What a log says beside its summary, and what a cut leaves of it."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import FIXTURES, quickly, rows_of, write
from imports import TOOLS, imported, picked
from kafkabench.errors import InputError
from kafkabench.importing.readers import read_output
from kafkabench.importing.source_files import Source

OTHER = FIXTURES / "other-output"
OVERLOAD = json.loads((OTHER / "omb-overload.json").read_text())
PRODUCER = (TOOLS / "producer-clean-4.4.0.stdout").read_text()


def text(name):
    return (OTHER / name).read_text()


def test_commands_give_points_and_say_what_was_offered(work):
    found = imported(text("commands.txt"))
    assert picked(found, "point", "status") == [
        ("record_bytes=100, rate=1000", "ok"),
        ("record_bytes=100, rate=2000", "ok"),
        ("record_bytes=1000, rate=5000000", "suspect"),
    ]
    short = imported(text("commands.txt").replace("--num-records 6000", "--num-records 9000"))
    assert "6,000 of the 9,000" in short[1]["reason"]
    assert short[1]["status"] == "failed"


def test_record_sizes_in_one_log_are_no_repeats(work):
    points = [row["point"] for row in imported(text("sizes.txt"))]
    assert points == ["record_bytes=100", "record_bytes=1024", "record_bytes=100"]


def test_the_steady_state_takes_the_place_of_the_summary(work):
    log = (TOOLS / "producer-warmup-4.4.0.stdout").read_text()
    steady = next(line for line in log.splitlines() if "steady state records" in line).split()
    assert picked(imported(log), "records", "status") == [(steady[0], "ok")]
    (row,) = imported(log[: log.index(" ".join(steady[:3]))])
    assert (row["status"], "warm-up" in row["reason"]) == ("suspect", True)


@pytest.mark.parametrize(
    ("metric", "status", "said"),
    [
        ("record-error-total", "failed", "7 records that failed"),
        ("produce-throttle-time-avg", "suspect", "quota"),
    ],
)
def test_metrics_speak_against_a_summary(work, metric, status, said):
    lines = (TOOLS / "producer-print-metrics-4.4.0.stdout").read_text().splitlines(True)
    wanted = f"producer-metrics:{metric}:"
    changed = (line.replace("0.000", "7.000") if wanted in line else line for line in lines)
    (row,) = imported("".join(changed))
    assert (row["status"], said in row["reason"]) == (status, True)


@pytest.mark.parametrize(
    ("name", "status", "records", "per_s"),
    [
        ("one-payload.txt", "suspect", 50_000, 15_792.8),
        ("share-consumer.txt", "ok", 20_075, 1763.6),
        ("rdkafka-producer.txt", "ok", 2_000_000, 2_000_000 / 2.504),
        ("rdkafka-endless.txt", "ok", 54_068, 54_068 / 3.497),
        ("rdkafka-consumer-idle.txt", "suspect", 2_000_000, 2_000_000 / 1.332),
    ],
)
def test_each_tool_gives_its_own_figures(work, name, status, records, per_s):
    (row,) = imported(text(name))
    assert (row["status"], int(row["records"])) == (status, records)
    assert float(row["records_per_s"]) == pytest.approx(per_s, rel=1e-4)


def test_detailed_rows_add_up_to_a_doubted_total(work):
    log = (TOOLS / "consumer-detailed-4.4.0.stdout").read_text()
    (row,) = imported(log)
    assert (row["status"], row["records"]) == ("suspect", log.splitlines()[-1].split(", ")[4])


def test_what_log4j_says_of_itself_is_no_error(work):
    noise = "2026-01-02T03:04:05.678Z main ERROR Reconfiguration failed: No configuration found\n"
    assert picked(imported(noise + PRODUCER), "status") == [("ok",)]
    real = "[2026-01-02 03:04:05,678] ERROR Error when sending message to topic a\n"
    assert picked(imported(real + PRODUCER), "status") == [("failed",)]


def test_openmessaging_gives_the_same_from_its_log_and_its_json_in_any_order(work):
    backwards = json.dumps(dict(reversed(OVERLOAD.items())))
    for content in (text("omb-overload.json"), backwards, text("omb-overload.log")):
        producer, consumer = imported(content)
        assert float(producer["records_per_s"]) == pytest.approx(131_064.6, rel=1e-5)
        assert float(producer["p99_ms"]) == pytest.approx(4541.2, rel=1e-4)
        assert (consumer["status"], "delay kept growing" in consumer["reason"]) == ("suspect", True)


def test_two_openmessaging_drivers_are_no_repeats(work):
    for driver in ("Kafka", "Kafka-sync"):
        write(work / f"omb/{driver}.json", json.dumps(OVERLOAD | {"driver": driver}))
    quickly("import", "omb", "--out", "run")
    assert len({(row["candidate"], row["point"]) for row in rows_of("results", "run")}) == 2


def test_a_backlog_counts_while_it_falls_and_is_doubted_if_it_only_grows(work):
    result = {"publishRate": [100] * 6, "consumeRate": [0, 0, 200, 200, 100, 100]}
    _, consumer = imported(json.dumps(result | {"backlog": [1000, 2000, 1000, 0, 0, 0]}))
    assert (consumer["status"], consumer["records_per_s"]) == ("ok", "200.0")
    slow = {"consumeRate": [50] * 6, "backlog": list(range(500, 3500, 500))}
    _, consumer = imported(json.dumps(result | slow))
    assert (consumer["status"], "backlog kept growing" in consumer["reason"]) == ("suspect", True)


def read(content):
    """The totals and windows that the readers find."""
    Path("log").write_bytes(content)
    try:
        runs = [
            run for reading in read_output(Source(Path("log"), {}, None)) for run in reading.runs
        ]
    except InputError:
        return []
    return [(run.totals, run.steady, run.windows, run.metrics) for run in runs]


def is_within(part, whole):
    """Whether `whole` has each figure of `part`, in its place."""
    if isinstance(part, list | tuple):
        return len(part) <= len(whole) and all(map(is_within, part, whole))
    if hasattr(part, "model_dump"):
        return whole is not None and is_within(part.model_dump(), whole.model_dump())
    if isinstance(part, dict):
        return all(is_within(value, whole.get(name)) for name, value in part.items())
    return part is None or part == whole


@pytest.mark.parametrize(
    "path",
    [*sorted(OTHER.glob("[a-z]*")), *sorted(TOOLS.glob("*-4.4.0.stdout"))],
    ids=lambda path: path.name,
)
@settings(max_examples=25)
@given(data=st.data())
def test_a_cut_line_gives_its_true_figures_or_none(work, path, data):
    content = path.read_bytes()
    lines = content.splitlines(True) or [b""]
    at = len(lines) - 1 - data.draw(st.integers(0, len(lines) - 1))
    before, line = b"".join(lines[:at]), lines[at]
    found = read(before + line[: data.draw(st.integers(0, len(line)))])
    assert any(is_within(found, read(whole)) for whole in (before, before + line))


@given(data=st.data())
def test_a_table_cut_at_any_byte_is_refused_doubted_or_right(work, data):
    text = data.draw(
        st.sampled_from(
            [
                "candidate,records_per_s\na,1250.5\nä,2345.25\n",
                "| candidate | records/s |\n|---|---|\n| a | 1250.5 |\n| ä | 2345.25 |\n",
            ]
        )
    ).encode()
    Path("table").write_bytes(cut := text[: data.draw(st.integers(0, len(text)))])
    done = quickly("import", "table", "--dry-run", status=None)
    is_whole = cut.rstrip(b" ").endswith((b"\n", b"|"))
    assert done.returncode == 2 or is_whole or "no line end" in done.stdout
