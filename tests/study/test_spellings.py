"""Values that are typed in a way that means something else, or the same as another."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafkabench as kb
from helpers import quickly, rows_of, write
from kafkabench.errors import InputError
from kafkabench.planning.confirmation import study_to_run
from kafkabench.study.document import parse


def swept(sweep, more=""):
    text = f"{more}\nworkloads: {{name: w, records: 1, consumers: 1, sweep: {sweep}}}"
    return [point.label for point in study_to_run(write("s.yml", text)).workloads[0].swept_points]


@pytest.mark.parametrize(
    ("sweep", "number"),
    [
        ("{batch.size: [16,384, 131,072]}", "16384"),
        ("{batch.size: [16,384,65,536]}", "16384"),
        ("{rate: [1,000,10,000]}", "1000"),
        ("{batch.size: [262,144]}", "262144"),
        ("{batch.size: [0, 1,048,576]}", "1048576"),
        ("{record_bytes: [100, 1,000B]}", "1000B"),
        ("{rate: 50,000}", "50000"),
    ],
)
def test_a_number_that_yaml_splits_at_its_commas_is_refused(work, sweep, number):
    with pytest.raises(InputError, match=f"line 1: .*For one number, write {number}\\."):
        swept(sweep)


@pytest.mark.parametrize("values", ["1,10,100", "100,200,400", "16, 384", "1,2", "'16','384'"])
def test_a_list_without_spaces_stays_a_list_where_it_is_plainly_one(work, values):
    assert len(swept(f"{{batch.size: [{values}]}}")) == values.count(",") + 1


@given(st.lists(st.integers(0, 10**10), min_size=2))
def test_numbers_with_thousands_commas_are_read_right_or_refused(numbers):
    text = f"[{', '.join(f'{number:,}' for number in numbers)}]"
    if max(numbers) < 1000:
        assert list(map(int, parse(text, "s.yml"))) == numbers
    else:
        with pytest.raises(InputError, match="For one number"):
            parse(text, "s.yml")


@pytest.mark.parametrize(
    "sweep",
    [
        "{acks: [all, -1]}",
        "{acks: [1, null, all]}",
        "{compression.type: [none, null, lz4]}",
        "{batch.size: [16KiB, null]}",
        "{linger.ms: [null, 5]}",
        "{linger.ms: [10, 010]}",
        "{enable.idempotence: [False, false]}",
        "{fetch.min.bytes: [null, 1]}",
        "{min.cleanable.dirty.ratio: [0.5, 0.50]}",
        "{synchronous: true, linger.ms: [null, 0]}",
    ],
)
def test_two_spellings_of_one_setting_are_refused(work, sweep):
    with pytest.raises(InputError, match="two spellings of the same settings"):
        swept(sweep)


def test_a_default_is_that_of_the_clients_version_and_of_the_workload(work):
    assert len(swept("{linger.ms: [null, 0], isolation.level: [null, read_uncommitted]}")) == 4
    assert len(swept("{synchronous: true, linger.ms: [null, 5]}")) == 2
    old = "load_generators: {kafka: 2.6.0}"
    assert len(swept("{linger.ms: [null, 5], acks: [null, all]}", old)) == 4
    with pytest.raises(InputError, match="two spellings"):
        swept("{acks: [null, 1]}", old)


def test_candidates_may_be_alike_but_not_differ_only_in_spelling(work):
    assert swept("{}", "candidates: [{name: a}, {name: b}]")
    candidates = "candidates: [{name: a}, {name: b, settings: {num.io.threads: %d}}]"
    assert swept("{}", candidates % 16)
    with pytest.raises(InputError, match='"a" and "b" are two spellings'):
        swept("{}", candidates % 8)


def test_repeat_refuses_two_spellings(work):
    bench = kb.Cluster.new(write("s.yml", "workloads: {name: w, records: 1}"), "run")
    bench._deployment.update(state="running")
    with pytest.raises(InputError, match="two spellings"):
        bench.repeat("produce", [{}, {"compression.type": "none"}])


def test_imported_spellings_of_one_setting_are_one_point(work):
    rows = "candidate,acks,records_per_s\na,all,100\na,-1,101\na,1,150\n"
    quickly("import", write("t.csv", rows), "--out", "run")
    assert [row["point"] for row in rows_of("results", "run")] == ["acks=all", "acks=all", "acks=1"]
