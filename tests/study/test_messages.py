"""Files with a message on each line, as people save them."""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import quickly, write
from kafkabench.errors import InputError
from kafkabench.study import messages as reading
from kafkabench.study.loading import load_study

LINES = ['{"user": {"id": 7}, "note": "é"}', '{"user": {"id": "b"}}', '{"note": "no user"}']
STUDY = "workloads: {name: w, records: 1, producers: {files: sample}}"


def messages(data, **keys):
    Path("sample").write_bytes(data)
    reading._read.cache_clear()  # samples follow each other faster than a file's time ticks
    changes = {f"workloads.producers.{key}": json.dumps(value) for key, value in keys.items()}
    return load_study(write("study.yml", STUDY), changes).workloads[0].producers.messages()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("between", ["\n", "\r\n", "\r", "\n \n\n"])
def test_line_ends_and_empty_lines_change_nothing(work, encoding, between):
    found = messages(between.join([*LINES, ""]).encode(encoding), key_field="user.id")
    assert found == list(zip([b"7", b"b", None], map(str.encode, LINES), strict=True))


@given(st.lists(st.tuples(st.none() | st.text(), st.text(min_size=1)), min_size=1))
def test_kcats_envelopes_give_back_their_keys_and_payloads(work, records):
    place = {"topic": "t", "partition": 0, "offset": 0}
    lines = [json.dumps(place | {"key": key, "payload": value}) for key, value in records]
    lines.append(json.dumps(place | {"key": "gone", "payload": None}))
    assert messages("\n".join(lines).encode()) == [
        (None if key is None else key.encode(), value.encode()) for key, value in records
    ]


def test_a_key_before_a_separator(work):
    assert messages(b"a|x|y\n|z\n", key_separator="|") == [(b"a", b"x|y"), (None, b"z")]


@pytest.mark.parametrize(
    ("data", "keys", "cause"),
    [
        (b"\n\n", {}, "nor a file with lines"),
        (LINES[0].encode("utf-16"), {}, "UTF-16"),
        (gzip.compress(b"a", mtime=0), {}, "unpack it"),
        (json.dumps([1, 2], indent=1).encode(), {}, "several lines"),
        (LINES[0].encode(), {"key_field": "usr"}, 'JSON object with "usr"'),
        (b"a|x\nb\n", {"key_separator": "|"}, "not every line"),
        (b"a|x\n", {"key_separator": "|", "keys": 5}, "keys of their own"),
    ],
)
def test_what_would_be_misread_is_refused(work, data, keys, cause):
    with pytest.raises(InputError, match=cause):
        messages(data, **keys)


@pytest.mark.parametrize(("lines", "warned"), [(10, True), (10_000, False)])
def test_plan_warns_of_a_sample_that_would_repeat(work, lines, warned):
    messages("\n".join([LINES[0]] * lines).encode())
    zstd = "workloads.producers.settings={compression.type: zstd}"
    assert ("may repeat" in quickly("plan", "study.yml", "--set", zstd).stdout) == warned
