"""Files with a message on each line, as people save them."""

import bz2
import gzip
import json
import lzma
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import quickly, write
from kafkabench.errors import InputError
from kafkabench.planning.confirmation import study_to_run
from kafkabench.study import messages as reading

LINES = ['{"user": {"id": 7}, "note": "é"}', '{"user": {"id": "b"}}', '{"note": "no user"}']
STUDY = "workloads: {name: w, records: 1, producers: {files: sample}}"
JSON_LINES = "\n".join(LINES).encode()
PRETTY = json.dumps({"user": {"id": 7}}, indent=2).encode()


def rpk(**fields):
    place = {"timestamp": 1, "partition": 0, "offset": 0}
    return json.dumps({"topic": "t"} | fields | place).encode() + b"\n"


def messages(data, **keys):
    Path("sample").write_bytes(data)
    reading._cached_sample.cache_clear()  # samples come faster than file times tick
    changes = {f"workloads.producers.{key}": json.dumps(value) for key, value in keys.items()}
    source = study_to_run(write("study.yml", STUDY), changes).workloads[0].producers.source
    return [each if each.headers else each[:2] for each in reading.read_messages(source)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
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


def test_rpks_lines_give_their_values_keys_and_headers(work):
    headers = [{"key": "trace", "value": "1"}]
    data = rpk(key="gone") + rpk(value='{"a": 1}') + rpk(key="k", value="v", headers=headers)
    assert messages(data) == [(None, b'{"a": 1}'), (b"k", b"v", ((b"trace", b"1"),))]
    said = "2 messages, mean 4 B, 1 with keys, 1 with headers"
    assert said in quickly("plan", "study.yml").stdout


def test_kcats_headers_and_binary_payloads_are_kept(work):
    line = b'{"topic":"t","partition":0,"offset":0,"headers":["h",null],"payload":"\\u0000\xff"}'
    assert messages(line) == [(None, b"\x00\xff", ((b"h", None),))]


@pytest.mark.parametrize(
    "line",
    [
        b"[2026-01-05 10:00:00] INFO started",
        b"<34>Oct 11 22:14:15 host su: failed",
        b"<order><sku>7</sku></order>",
        b'<?xml version="1.0"?><order sku="7"/>',
        b"{'python': 'repr'}",
        b"8=FIX.4.4\x019=12\x01",
        b"caf\xe9;12;\x1b[0m",
        b"[1, 2]",
        b"{}",
        b"12",
        b'{"topic": "t", "partition": 0, "offset": 0, "value": 3, "lag": 9}',
    ],
)
def test_lines_that_only_look_unusual_are_sent_as_they_are(work, line):
    assert messages((line + b"\n") * 3) == [(None, line)] * 3


json_values = st.recursive(
    st.integers() | st.text(),
    lambda parts: st.lists(parts, min_size=1) | st.dictionaries(st.text(), parts, min_size=1),
    max_leaves=6,
)


@given(st.lists(st.dictionaries(st.text(), json_values, min_size=1), min_size=2), st.integers(0, 4))
@pytest.mark.slow
def test_json_is_read_if_compact_and_refused_if_indented(work, objects, indent):
    lines = [json.dumps(each, ensure_ascii=False).encode() for each in objects]
    assert messages(b"\n".join(lines)) == [(None, line) for line in lines]
    with pytest.raises(InputError, match="jq -c"):
        messages("\n".join(json.dumps(each, indent=indent) for each in objects).encode())


def test_plan_prints_what_it_read_of_each_swept_file_beside_the_study(work):
    write("params/a.txt", ("x" * 231 + "\n") * 30_000)
    write("params/b/one.bin", "\0\1")
    study = write("params/s.yml", "workloads: {name: w, records: 1, sweep: {files: [a.txt, b]}}")
    said = quickly("plan", study).stdout
    assert "Messages  30,000 messages, mean 231 B, no keys" in said
    assert "Messages  1 message, mean 2 B, no keys" in said


def test_a_key_before_a_separator(work):
    assert messages(b"a|x|y\n|z\n", key_separator="|") == [(b"a", b"x|y"), (None, b"z")]


@pytest.mark.parametrize(
    ("data", "keys", "cause"),
    [
        (b"\n\n", {}, "nor a file with lines"),
        (gzip.compress(b"a", mtime=0), {}, "Unpack it"),
        (bz2.compress(JSON_LINES), {}, "bunzip2"),
        (lzma.compress(JSON_LINES), {}, "unxz"),
        (b"\x28\xb5\x2f\xfd" + JSON_LINES, {}, "zstd -d"),
        (b"\x04\x22\x4d\x18" + JSON_LINES, {}, "lz4 -d"),
        (b"PK\x03\x04" + JSON_LINES, {}, "unzip"),
        (zlib.compress(JSON_LINES * 9), {}, "is binary"),
        (b"Obj\x01\x04\x14avro.codec\x08null", {}, "Avro container"),
        (b"\x00\x00\x00\x00\x07\x0ahello\n" * 3, {}, "is binary.*a file of its own"),
        (b"\x0a\x05hello\x10\x07\x1a\x02ok" * 3, {}, "protobuf"),
        (JSON_LINES.decode().encode("utf-16-le"), {}, "is binary"),
        (json.dumps([1, 2], indent=1).encode(), {}, "jq -c"),
        (b'{"messages": [\n' + PRETTY + b",\n" + PRETTY + b"]}", {}, "jq -c"),
        (b'{"messages": [\n{"a": 1},\n{"a": 2}]}', {}, "jq -c"),
        (b'[{"a": 1},\n{"a": 2},\n{"a": 3}]', {}, "jq -c"),
        (b'[{"a": 1}, {"a": 2}]', {}, "jq -c"),
        (b'{"messages": [{"a": 1}, {"a": 2}]}', {}, "jq -c"),
        (b"Orders of May\n" + PRETTY + b"\n" + PRETTY, {}, "jq -c"),
        (b'<?xml version="1.0"?>\n<a>1</a>\n', {}, "XML over several"),
        (b'<order id="1">\n  <sku>7</sku>\n</order>\n' * 2, {}, "XML over several"),
        (b"<!-- a -->\n<!-- b\nc -->\n" + b"<m>\n <id>1</id>\n</m>\n" * 2, {}, "XML over several"),
        (b"<all>" + b"<m>1</m>" * 50 + b"</all>", {}, "all its XML on one line"),
        (b'{"a": 1}' * 50, {}, "jq -c"),
        (b'["a", "b"]', {}, "jq -c"),
        (b"% Auto-selecting Consumer mode\n" + rpk(value="a"), {}, "Remove that line"),
        (rpk(value="\x00\x00\ufffd"), {}, "binary values"),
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


@pytest.mark.parametrize("name", ["part-0.jsonl.gz", "part-0.JSONL"])
def test_a_folder_of_exported_parts_is_not_sent_as_one_message_a_file(work, name):
    write(f"sample/{name}", "\n".join(LINES))
    with pytest.raises(InputError, match=f"{name} would be sent as one message"):
        study_to_run(write("study.yml", STUDY))
