"""Tables and logs that would give a wrong figure if they were read at face value."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from helpers import quickly, rows_of, write
from imports import TOOLS, account, imported, picked, refusal
from kafkabench.store.folders import RunFolder
from kafkabench.tool_output.log_errors import counted_errors

PRODUCER, CONSUMER = (
    (TOOLS / f"{role}-clean-4.4.0.stdout").read_text() for role in ("producer", "consumer")
)
SUMMARY = PRODUCER.splitlines()[-1]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("cells", [("gp2", "gp3"), ("4", "8"), ("3.9", "4.1")])
def test_an_unread_column_that_tells_rows_apart_is_refused_by_name(work, cells):
    table = "Disk kind,msgs/s\n{},100\n{},200\n".format(*cells)
    assert 'differ in the column "Disk kind"' in refusal(table)
    kept = imported(table, "--column", "disk_kind=set.disk_kind")
    assert picked(kept, "point") == [(f"disk_kind={cell}",) for cell in cells]
    assert picked(imported(table, "--column", "Disk kind=ignore"), "point") == [("",), ("",)]
    with pytest.raises(kb.KafkabenchError, match="Disk kind"):
        kb.Results.from_table(pd.DataFrame({"Disk kind": cells, "records_per_s": [1, 2]}))


@pytest.mark.parametrize(
    "column",
    [
        "avg_message_size 100 10000",
        "total_partitions 6 600",
        "gc G1 ZGC",
        "compression_used lz4 none",
        "rate_limit_per_sec 1000 5000",
        "total_memory 4GB 32GB",
        "read_share 25% 75%",
        "kafka_release 3.10 2.8",
        "host m5.large m5.4xlarge",
        "failed_brokers 0 1",
        "instance 1 2",
    ],
)
def test_so_is_a_setting_whose_name_has_a_word_of_a_measurement(work, column):
    name, *cells = column.split()
    table = "candidate,{},records_per_s\na,{},1000\na,{},5000\n".format(name, *cells)
    assert f'differ in the column "{name}"' in refusal(table)


def test_a_limit_on_errors_is_not_a_count_of_them():
    assert (counted_errors("max_errors=10"), bool(counted_errors("send_errors=10"))) == (None, True)


def test_an_unread_column_of_a_manifest_is_refused_too(work):
    write("a.log", PRODUCER), write("b.log", PRODUCER + "\n")
    assert '"tuning"' in refusal("file,candidate,tuning\na.log,x,on\nb.log,x,off\n")


def test_repeats_may_differ_in_their_number_time_notes_and_other_measurements(work):
    table = """Run,Date,msgs/s,Max latency,CPU %,Heat,Notes,Errors,Standard error,Disk
    1,2026-03-01,100,250,61,40.25,first,0,3,gp3
    2,2026-03-02,110,310,64,41.75,,0.0%,4,GP3
    """
    assert picked(imported(table), "point", "status") == [("", "ok")] * 2


def test_a_column_of_roles_and_prefixed_settings_are_read(work):
    table = "side,producer_acks,msgs/s\nProducer,1,80\nproducer,all,50\nconsumer,N/A,200\n"
    assert picked(imported(table), "role", "point") == [
        ("producer", "acks=1"),
        ("producer", "acks=all"),
        ("consumer", ""),
    ]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Error %", "0.000%", "0.5%"),
        ("failed_sends", "0", "10"),
        ("Timeouts", "-", "3"),
        ("Exception", "none", "TimeoutException"),
        ("Success rate", "100%", "58%"),
        ("lost_records", "0", "7"),
    ],
)
def test_a_row_that_counts_errors_has_failed(work, header, good, bad):
    rows = imported(f"candidate,msgs/s,{header}\na,100,{good}\nb,200,{bad}\n")
    assert picked(rows, "status", "records_per_s") == [("ok", "100.0"), ("failed", "")]
    assert header in rows[1]["reason"]


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("record_size,records/sec,MB/sec\n500,23.84,50000\n", "MB/sec"),
        ("record_size,records/sec,MB/sec\n1KB,50000,4.88\n", "MB/sec"),
        ("records/sec,MB/sec\n95.37,100000\n", "MB/sec"),
        ("records/sec,p50 ms,p99 ms\n1000,40,4\n", "p99 ms"),
    ],
)
def test_figures_that_contradict_each_other_are_refused(work, table, column):
    assert f'row 2, column "{column}"' in refusal(table)


@given(
    st.integers(1, 10**6), st.integers(1, 10**7), st.sampled_from([1e6, 2**20]), st.integers(0, 3)
)
def test_rates_that_agree_are_accepted_however_they_are_rounded(size, rate, megabyte, digits):
    figures = {"record_size": size, "msgs/s": rate, "MB/s": round(size * rate / megabyte, digits)}
    assert kb.Results.from_table(pd.DataFrame([figures])).trials["status"].tolist() == ["ok"]


def test_a_table_of_latencies_is_read_in_the_unit_of_its_title(work):
    page = """# Latency in microseconds

| Target rate | p50 | p90 | p99 |
|---|---|---|---|
| 5k | 900 | 1500 | 4000 |
| 50k | 1200 | 2500 | 9000 |
"""
    assert picked(imported(page, name="page.md"), "point", "p50_ms", "p99_ms") == [
        ("rate=5000", "0.9", "4.0"),
        ("rate=50000", "1.2", "9.0"),
    ]
    rows = imported("acks,Median latency,p99\n1,20 ms,50 ms\nall,50 ms,99 ms\n")
    assert picked(rows, "p50_ms", "p99_ms") == [("20.0", "50.0"), ("50.0", "99.0")]


@pytest.mark.parametrize(
    ("columns", "cells", "names"),
    [
        ("Instance type", ("c6i.large", "c7g.large"), ("c6i.large", "c7g.large")),
        ("brokers", ("3", "6"), ("brokers=3", "brokers=6")),
        ("candidate,jdk", ("x,17", "x,21"), ("x, jdk=17", "x, jdk=21")),
    ],
)
def test_other_machines_or_software_are_other_candidates(work, columns, cells, names):
    rows = [f"{cell},{n},{100 + 50 * i + n}" for i, cell in enumerate(cells) for n in (1, 2)]
    found = imported("\n".join([f"{columns},cluster,msgs/s", *rows, ""]))
    assert set(picked(found, "candidate", "point")) == {(name, "") for name in names}
    assert set(kb.Results("run").compare("records_per_s")["method"]) == {"Welch t"}


def test_a_wrappers_echo_is_no_further_run(work):
    echoes = f"RESULT: {SUMMARY}\n{json.dumps({'summary': SUMMARY, 'error_count': 0})}\n"
    rows = imported(PRODUCER + echoes + CONSUMER + "Summary:\n" + SUMMARY + "\n" + CONSUMER)
    assert picked(rows, "role", "status") == [("producer", "ok"), ("consumer", "ok")]


@pytest.mark.parametrize(
    "count",
    [json.dumps({"summary": SUMMARY, "timeout_count": "185"}), "Errors: 1,200", "errorCount=3"],
)
def test_errors_that_a_wrapper_counts_fail_the_run_before_them(work, count):
    harmless = "request.timeout.ms = 30000\nErrors: 0\n"
    rows = imported(f"{PRODUCER}{count}\n{PRODUCER}{harmless}")
    assert picked(rows, "status") == [("failed",), ("ok",)]


@pytest.mark.parametrize(
    ("speed", "tail", "figures"),
    [
        ("Speed (k msg/s)", "Tail (us)", (45_000, 8)),
        ("speed_k", "tail_us", (45_000, 8)),
        ("Speed [msgs/sec]", "Tail in seconds", (45, 8_000_000)),
        ("Speed \uff08k msg/s\uff09", "Tail [µs]", (45_000, 8)),
        ("M", "Tail min", (45, 8000)),
        ("Rate at 1 K", "Tail over 60 s", (45, 8000)),
        ("Rate (size M)", "Tail ms (last 10 sec)", (45, 8000)),
        ("msgs/m", "Tail (milli seconds)", (45, 8000)),
        ("Speed k msg/s", "Tail (micro-seconds)*", (45_000, 8)),
    ],
)
def test_a_mapped_column_keeps_the_unit_in_its_header(work, speed, tail, figures):
    options = "--column", f"{speed}=records_per_s", "--column", f"{tail}=p99_ms"
    (row,) = imported(f"candidate,{speed},{tail}\na,45,8000\n", *options)
    assert (float(row["records_per_s"]), float(row["p99_ms"])) == figures


def test_the_import_says_how_it_read_a_mapped_column(work):
    write("t.csv", "Rate (k ops/s),Tail (us)\n45,8000\n")
    options = "--column", "Rate (k ops/s)=records_per_s", "--column", "Tail (us)=p99_ms"
    said = " ".join(quickly("import", "t.csv", "--dry-run", *options).stdout.split())
    assert '"Rate (k ops/s)" names no known unit, so it is not converted' in said
    assert '"Tail (us)" is read in us, and converted' in said


def test_a_rate_that_may_be_in_bits_or_bytes_is_refused(work):
    table = "candidate,records_per_s,Throughput ({})\na,5000,1\n"
    for unit in ("Gb/s", "Gib/s", "Gb per sec"):
        assert "Write Gbit/s or GB/s" in refusal(table.format(unit))
    assert "Write Mbit/s or MB/s" in refusal("records_per_s,mib_per_s\n5000,40 Mb/s\n")
    for unit, mib_per_s in {"Gbit/s": 119.209, "GB/s": 1024, "gb/s": 1024}.items():
        (row,) = imported(table.format(unit))
        assert float(row["mib_per_s"]) == pytest.approx(mib_per_s, abs=0.001)


def test_a_price_has_the_currency_of_its_own_column(work):
    for header, cells in [("usd_per_hour,price_eur", "1.1,1"), ("price_eur,usd_per_hour", "1,1.1")]:
        found = imported(f"candidate,records_per_s,{header}\na,5000,{cells}\n")
        assert picked(found, "cost_per_hour", "currency") == [("1.1", "USD")]


def test_a_currency_column_is_not_overruled_by_another_price(work):
    table = "records_per_s,cost_per_hour,currency,broker_usd_per_hour,brokers\n5000,3,EUR,1.1,3\n"
    found = picked(imported(table), "cost_per_hour", "currency", "broker_cost_per_hour")
    assert found == [("3.0", "EUR", "")]


def test_a_price_for_each_broker_needs_the_number_of_brokers(work):
    said = account("candidate,records_per_s,broker_usd_per_hour\na,5000,0.2\na,5100,0.2\n")
    assert " ".join(said.split()).count("is not used in rows that do not give brokers") == 1


def test_a_success_rate_of_one_percent_is_a_failure(work):
    rates = ["1%", "1.0 %", "1", "100%"]
    table = "candidate,records_per_s,Success rate\n" + "".join(f"a,9,{r}\n" for r in rates)
    assert [row["status"] for row in imported(table)] == ["failed", "failed", "ok", "ok"]


def test_millions_in_both_a_header_and_its_cells_count_once(work):
    found = imported("Records (millions),a,b\n50M,10,20\n100,30,40\n")
    assert {row["set.records"] for row in found} == {"50000000", "100000000"}


def test_a_manifest_gives_its_purposes_and_brokers_or_is_refused(work):
    write("a.log", PRODUCER), write("b.log", PRODUCER + "\n")
    manifest = "file,candidate,purpose,brokers\na.log,a,Warm-up,3\nb.log,a,{},3\n"
    said = refusal(manifest.format("measured"))
    assert 'row 3, column "purpose": "measured" is not a purpose. Did you mean "measure"?' in said
    found = imported(manifest.format("Measure"), name="list.csv")
    assert picked(found, "purpose") == [("warmup",), ("measure",)]
    assert RunFolder(Path("run")).record.candidates[0].brokers == 3


def test_a_table_beside_a_manifest_is_skipped_with_a_message(work):
    write("a.log", PRODUCER)
    write("notes.md", """
        | file | candidate |
        |---|---|
        | a.log | a |

        ## Means

        | candidate | records_per_s |
        |---|---|
        | a | 7 |
    """)  # fmt: skip
    said = quickly("import", "notes.md", "--out", "run").stderr
    assert "columns candidate, records_per_s is beside a manifest" in " ".join(said.split())
    assert len(rows_of("results", "run")) == 1
