"""Logs and tables as people really save them."""

import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import quickly, rows_of, write
from imports import TOOLS, imported, picked, refusal
from kafkabench.study.numbers import read_number
from synthetic import rows, table

CASES = json.loads((TOOLS / "index.json").read_text())["cases"]
PRODUCER, CONSUMER = (
    (TOOLS / f"{role}-clean-4.4.0.stdout").read_text() for role in ("producer", "consumer")
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_broken_run_is_never_ok(work, case):
    done = quickly("import", TOOLS / f"{case['name']}.stdout", "--out", "run", status=None)
    statuses = [] if done.returncode else [row["status"] for row in rows_of("results", "run")]
    mostly_joining = case["name"] == "consumer-overshoot-4.4.0"
    assert (statuses == ["ok"]) == (case["verdict"] == "valid" and not mostly_joining)


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda line: f"kafka-1  | {line}", "utf-8"),
        (lambda line: f"[pod/perf-7d/tools] 2026-01-02T03:04:05.678901234Z {line}", "utf-8"),
        (lambda line: f"2026-01-02 03:04:05, {line}", "utf-8-sig"),
        (lambda line: f"\x1b[32m{line[:3]}\x1b[0m{line[3:]}", "utf-8"),
        (
            lambda line: (
                f"{line}\n[2026-01-02 03:04:05,678] INFO Größe (org.apache.kafka.clients.Metadata)"
            ),
            "cp1252",
        ),
        (lambda line: f"{line}\r", "utf-16"),
        (lambda line: json.dumps({"log": line + "\n"}), "utf-8"),
    ],
    ids=["docker", "kubectl", "timestamps", "colour", "log lines", "powershell", "json lines"],
)
def test_logs_as_found(work, change, encoding):
    text = "".join(change(line) + "\n" for line in (PRODUCER * 2 + CONSUMER).splitlines())
    assert picked(
        imported(text, encoding=encoding), "role", "status", "records_per_s", "p99_ms", "verified"
    ) == [
        *[("producer", "ok", "56359.195942", "4258.0", "false")] * 2,
        ("consumer", "ok", "232198.1424", "", "false"),
    ]


def test_older_and_other_tools(work):
    old = (
        "2016-01-02 03:04:05:000, 2016-01-02 03:04:15:000, 1048576, 95.3674, 9.5367, 1000000, "
        "100000.0000\n"
    )
    assert picked(imported(old), "records", "records_per_s", "mib_per_s") == [
        ("1000000", "100000.0", "9.5367")
    ]
    latency = (
        "0\t9.5\n1000\t1.25\nAvg latency: 1,5000 ms\nPercentiles: 50th = 1, 99th = 7, 99.9th = 9\n"
    )
    assert picked(imported(latency), "status", "p99_ms", "latency_kind") == [
        ("ok", "7.0", "end to end")
    ]
    assert picked(imported("0\t9.5\n1000\t1.25\n"), "status") == [("failed",)]
    header = (
        "| elapsed | msgs | bytes | rtt | dr | dr_m/s | dr_MB/s | dr_err | tx_err | outq | offset\n"
    )
    row = "| 2000 | 1000 | 2097152000 | 1 | {} | 500 | 1048.58 | 0 | 7 | 0 | 999\n"
    assert picked(imported(header + row.format(1000)), "status", "mib_per_s") == [("ok", "1000.0")]
    asked = "% Sending 1000 messages of size 2097152 bytes\n"
    assert picked(imported(asked + header + row.format(900)), "status") == [("failed",)]
    assert picked(imported(header + row.format(900)), "status") == [("suspect",)]


def test_openmessaging_results(work):
    result = {
        "publishRate": [90, 110],
        "consumeRate": [200, 200],
        "messageSize": 2**20,
        "aggregatedPublishLatency99pct": 3,
    }
    found = imported(json.dumps(result))
    assert picked(found, "role", "mib_per_s", "p99_ms") == [
        ("producer", "100.0", "3.0"),
        ("consumer", "200.0", ""),
    ]
    assert {row["status"] for row in imported(json.dumps(result | {"publishRate": [90, 0]}))} == {
        "failed"
    }


@pytest.mark.parametrize(
    ("text", "encoding", "options"),
    [
        ("candidate,records_per_s,usd_per_hour\nä,1234567.5,0.25\nb,2000,1.234\n", "utf-8-sig", []),
        (
            "My test;;\n;;\n Candidate ;Records per s;USD per hour\nä;1.234.567,5;0,25\n;;\n"
            "b;2.000;1,234\n",
            "cp1252",
            [],
        ),
        (
            'CANDIDATE\tRecords/s\tprice\r\nä\t"1,234,567.5"\t$0.25\r\nb\t2,000\t$1.234\r\n',
            "utf-16",
            [],
        ),
        (
            "sep=;\ncandidate;records_per_s;usd_per_hour\nä;1 234 567,5;0,25 $\nb;2000;1,234\n",
            "utf-8",
            [],
        ),
        (
            "| candidate | rps | usd_per_hour |\n|---|--:|--:|\n| ä | 1'234'567.5 | .25 |\n"
            "| b | 2e3 | 1.234 |\n",
            "utf-8",
            [],
        ),
        (
            "Box,Speed,usd_per_hour\nä,1234567.5,0.25\nb,2000,1.234\n",
            "utf-8",
            ["--column", "box=candidate", "--column", "Speed=records_per_s"],
        ),
    ],
)
def test_tables_as_saved(work, text, encoding, options):
    found = imported(text, *options, encoding=encoding)
    assert picked(found, "candidate", "records_per_s", "usd_per_hour") == [
        ("ä", "1234567.5", "0.25"),
        ("b", "2000.0", "1.234"),
    ]


def test_a_workbook_in_arms_layout(work):
    book = openpyxl.Workbook()
    for row in [
        ["Producer throughput"],
        [],
        ["Records", "r6g.xlarge", "r5.xlarge"],
        ["50M", 5847850, 1.234],
        [10**8, "6,136,060", None],
    ]:
        book.active.append(row)
    book.save("arm.xlsx")
    assert picked(
        imported(Path("arm.xlsx").read_bytes(), name="arm.xlsx"),
        "candidate",
        "point",
        "records_per_s",
    ) == [
        ("r6g.xlarge", "records=50000000", "5847850.0"),
        ("r6g.xlarge", "records=100000000", "6136060.0"),
        ("r5.xlarge", "records=50000000", "1.234"),
    ]


def test_doubt_is_a_message(work):
    doubtful = "candidate;records_per_s\na;12.345\n"
    assert 'bad.csv, row 2, column "records_per_s": "12.345" could be 12.345 or 12345' in refusal(
        doubtful
    )
    assert picked(imported(doubtful, "--decimal", ","), "records_per_s") == [("12345.0",)]
    assert "row 3" in refusal("candidate,records_per_s\na,1\nb,fast\n")
    assert "more cells than the header" in refusal("candidate,records_per_s\na,1,5\n")
    assert "in EUR, not dollars" in refusal("candidate,records_per_s,usd_per_hour\na,1,€2\n")
    assert "--column" in refusal("candidate,speed\na,1\n")
    assert "must hold records per second" in refusal("RPS/$\nRecords,a,b\n50M,1,2\n")


def test_rows_that_differ_in_a_setting_are_not_repeats(work):
    found = imported("candidate,compression.type,records_per_s\na,none,1\na,lz4,2\n")
    assert picked(found, "point") == [("compression.type=none",), ("compression.type=lz4",)]


def logs(*rates):
    for name, rate in rates:
        figures = f"{rate}.000000 records/sec ({rate * 100 / 2**20:.2f} MB/sec)"
        write(name, re.sub(r"56359.195942 records/sec \(.*?\)", figures, PRODUCER))


def test_an_import_invents_no_certainty_and_is_all_or_nothing(work):
    logs(
        ("logs/old/1.log", 100),
        ("logs/old/2.log", 101),
        ("logs/new/1.log", 200),
        ("logs/new/2.log", 201),
    )
    quickly("import", "logs", "--out", "run", "--price", "2")
    row = rows_of("compare", "run", "--baseline", "old")[0]
    assert (row["candidate"], row["low_pct"], row["verdict"]) == ("new", "", "inconclusive")
    before = {path: path.read_bytes() for path in work.glob("run/**/*.json")}
    assert "already in the run" in quickly("import", "logs/old/1.log", "--out", "run").stderr
    logs(("more.log", 300))
    assert (
        "notes.txt"
        in quickly(
            "import", "more.log", write("notes.txt", "hello"), "--out", "run", status=2
        ).stderr
    )
    assert {path: path.read_bytes() for path in work.glob("run/**/*.json")} == before
    assert not list(work.glob(".kafkabench-*"))


def test_a_manifest_says_more(work):
    logs(*((f"in/{n}.log", rate) for n, rate in enumerate([100, 110, 205, 400, 410])))
    write("in/manifest.csv", """
        File;Candidate;Cluster;Trial;Price;Settings
        0.log;a;1;1;0,5;acks=1
        1.log;a;1;1;0,5;acks=1
        2.log;a;2;1;0,5;acks=1
        3.log;b;1;1;0,5;acks=1
        4.log;b;2;1;0,5;acks=1
    """)  # fmt: skip
    quickly("import", "in", "--out", "run")
    found = rows_of("results", "run")
    assert picked(found, "records_per_s", "client_count", "p99_ms", "usd_per_hour")[0] == (
        "210.0",
        "2",
        "",
        "0.5",
    )
    assert len(found) == 4
    assert rows_of("compare", "run")[0]["verdict"] == "better"


_names = (
    st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=8)
    .map(str.strip)
    .filter(bool)
)


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(_names, _names, st.floats(1e-3, 1e9), st.none() | st.floats(1e-3, 1e3)),
        min_size=1,
        max_size=3,
    )
)
@pytest.mark.slow
def test_a_results_csv_imports_as_itself(work, cells):
    trials = table(
        *(
            rows(f"{a}", [[r]], workload=w, trial=f"t{n}", usd_per_hour=p)
            for n, (a, w, r, p) in enumerate(cells)
        )
    )
    first = imported(trials.to_csv(index=False))
    assert sorted(float(row["records_per_s"]) for row in first) == sorted(
        rate for _, _, rate, _ in cells
    )
    assert imported(quickly("results", "run", "--format", "csv").stdout) == first


_pieces = st.sampled_from(
    [
        *(PRODUCER + CONSUMER).splitlines(),
        "candidate,records_per_s",
        "file;x",
        '{"publishRate":',
        "a,1",
    ]
)


@given(
    st.binary()
    | st.lists(_pieces | st.text(), max_size=6).map(lambda lines: "\n".join(lines).encode())
)
def test_any_file_gives_results_or_a_message(work, content):
    Path("any").write_bytes(content)
    shutil.rmtree("run", ignore_errors=True)
    done = quickly("import", "any", "--out", "run", status=None)
    assert (
        rows_of("results", "run")
        if done.returncode == 0
        else (done.returncode == 2 and "any" in done.stderr)
    )


@given(st.integers(0, 10**12), st.sampled_from([(",", "."), (".", ","), (" ", ","), ("'", ".")]))
def test_numbers_read_back_in_any_locale(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans({",": marks[0], ".": marks[1]}))
    assert read_number(text, None) == cents / 100


@pytest.mark.parametrize(
    ("text", "value"),
    [("0,5", 0.5), ("0,123", 0.123), ("12,34,567", 1234567), ("1.234,5e3", 1234500), ("5.", 5)],
)
def test_a_number_with_one_possible_decimal_mark_needs_no_option(text, value):
    assert read_number(text, None) == value


@pytest.mark.parametrize("text", ["1.234", "1,234", "1,2,3", "-1", "inf", "1e999", "1e" + "9" * 30])
def test_ambiguous_and_malformed_numbers_are_refused(text):
    with pytest.raises(ValueError, match=r"could be|is not a number"):
        read_number(text, None)


def test_unlike_rows_in_different_files_or_with_more_clients_are_not_repeats(work):
    write("1.csv", "candidate,acks,clients,records_per_s\na,1,1,100\na,1,4,400\nb,1,1,100\n")
    write("2.csv", "candidate,acks,clients,records_per_s\na,all,1,25\n")
    quickly("import", "1.csv", "2.csv", "--out", "run")
    assert picked(rows_of("compare", "run"), "point", "improvement_pct") == [
        ("acks=1, clients=1", "0.0")
    ]


def test_failures_are_counted_though_trials_are_numbered_afresh(work):
    lines = [
        f"{c},{w},1,{status},100"
        for w in "xy"
        for c, status in (("a", "ok"), ("b", "ok"), ("b", "failed"))
    ]
    imported("\n".join(["candidate,workload,trial,status,records_per_s", *lines]))
    assert picked(rows_of("compare", "run"), "workload", "failed") == [("x", "1"), ("y", "1")]


def test_a_currency_in_a_header(work):
    assert picked(
        imported("candidate,records_per_s,Price (€)\na,1,2\n"), "currency", "usd_per_hour"
    ) == [("EUR", "")]


def test_a_tool_that_failed_at_once_is_a_failed_trial_and_a_warnings_trace_is_a_warning(work):
    for n in (1, 2):
        write(f"in/{n}.out", "")
        write(
            f"in/{n}.err",
            f"org.apache.kafka.common.errors.TimeoutException: Topic {n} not present\n",
        )
    write(
        "in/3.out",
        f"[t] WARN Error connecting\njava.net.UnknownHostException: x\n\tat java.net.Y\n{PRODUCER}",
    )
    quickly("import", "in", "--out", "run")
    assert picked(rows_of("results", "run"), "status") == [("failed",), ("failed",), ("suspect",)]


def test_a_total_row_is_no_trial_and_pasted_spaces_are_spaces(work):
    assert picked(imported("candidate,records_per_s\na,1\nb,2\nTotal,3\n"), "candidate") == [
        ("a",),
        ("b",),
    ]
    assert picked(imported(PRODUCER.replace(" ", "\u00a0")), "status") == [("ok",)]
