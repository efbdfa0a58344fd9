"""Splitting of a message file into lines, with checks that each line is one whole message."""

import codecs
import json
import re
from collections import Counter
from pathlib import Path

from kafkabench.study.decoding import decode, encoding_of
from kafkabench.study.model import Problem
from kafkabench.study.values import MIB

MAX_BYTES = 128 * MIB
ONE_FILE_EACH = "save each message as a file of its own, and name their folder in files"

_UNPACK = "Unpack it first, for example with"
_SIGNATURES = {
    (b"\x1f\x8b",): f"is compressed. {_UNPACK} gunzip",
    (b"\x28\xb5\x2f\xfd",): f"is compressed. {_UNPACK} zstd -d",
    (b"\xfd7zXZ",): f"is compressed. {_UNPACK} unxz",
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): f"is compressed. {_UNPACK} bunzip2",
    (b"\x04\x22\x4d\x18",): f"is compressed. {_UNPACK} lz4 -d",
    (b"PK\x03\x04",): f"is a zip archive. {_UNPACK} unzip",
    (b"Obj\x01",): f"is an Avro container file. Extract its records, {ONE_FILE_EACH}",
}
# These bytes mean binary data. Text may contain SOH and separators (FIX), and ESC (colours).
CONTROL_BYTES = re.compile(rb"[\x00\x02-\x08\x0b\x0e-\x1a]")
_LINES_INSPECTED = 1000
_ONLY_BRACKETS = re.compile(rb"\s*[\[\]{}]+,?\s*")
_XML_START = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<([A-Za-z_][\w:.-]*)(?:\s[^>]*)?(?<!/)(?:>|$)")
_XML_COMMENT = re.compile(rb"(?s)<!--.*?(?:-->|$)")
_MIN_XML_LIST_ITEMS = 10
_COLLECTIONS = {".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".tar", ".tgz", ".jsonl", ".ndjson"}
_XML_DECLARATION = re.compile(rb"\s*<(\?xml|!DOCTYPE)[^>]*>\s*")


def _is_json_over_lines(lines: list[bytes]) -> bool:
    if sum(bool(_ONLY_BRACKETS.fullmatch(line)) and not _is_json(line) for line in lines) > 1:
        return True
    if _is_json(lines[0]) or len(lines) == 1:
        return False
    first, second = (decode(line).text.strip() for line in lines[:2])
    try:  # a value that is open at the end of the first line, and goes on in the second
        return json.JSONDecoder().raw_decode(f"{first}\n{second}")[1] > len(first)
    except json.JSONDecodeError as error:
        return error.pos > len(first) + 1
    except RecursionError:
        return False


def _is_json(line: bytes) -> bool:
    try:
        json.loads(decode(line).text)
    except (ValueError, RecursionError):
        return False
    return True


def _is_json_list_on_one_line(lines: list[bytes]) -> bool:
    if len(lines) > 1:
        return False
    if not _is_json(lines[0]):
        return bool(re.match(rb"\s*\{.*?\}\s*\{", lines[0]))  # objects with nothing between them
    whole = json.loads(decode(lines[0]).text)
    if isinstance(whole, dict):
        return any(
            isinstance(part, list) and len(part) > 1 and isinstance(part[0], dict)
            for part in whole.values()
        )
    return isinstance(whole, list) and len(whole) > 1


def _is_xml_over_lines(lines: list[bytes], data: bytes) -> bool:
    uncommented = _XML_COMMENT.sub(b"", b"\n".join(lines)).splitlines()
    for line in list(filter(bytes.strip, uncommented))[:2]:  # the first may be a title
        opened = _XML_START.match(line)
        closing = b"</%s>" % opened[1] if opened else None
        if _XML_DECLARATION.fullmatch(line) or (
            closing and closing not in line and closing in data
        ):
            return True
    return False


def _is_xml_list_on_one_line(lines: list[bytes]) -> bool:
    if len(lines) != 1 or not _XML_START.match(lines[0]):
        return False
    closed = Counter(re.findall(rb"</[\w:.-]+>", lines[0]))
    return max(closed.values(), default=0) >= _MIN_XML_LIST_ITEMS


def _format_error(data: bytes, lines: list[bytes], separator: bytes) -> str | None:
    for signatures, fault in _SIGNATURES.items():
        if data.startswith(signatures):
            return fault
    if any(found[0] not in separator for found in CONTROL_BYTES.finditer(data)):
        return (
            f"is binary, as Avro and protobuf are, so it has no lines. To send it, {ONE_FILE_EACH}"
        )
    if lines and (_is_json_over_lines(lines) or _is_json_list_on_one_line(lines)):
        return (
            "does not have one JSON message on each line. Convert it with jq -c . for messages "
            "over several lines, jq -c '.[]' for an array, or jq -c '.NAME[]' for one in a field. "
            "If the file is a single message, put it in a folder, and name the folder in files"
        )
    if _is_xml_over_lines(lines, data):
        return f"is XML over several lines. Put each message on one line, or {ONE_FILE_EACH}"
    if _is_xml_list_on_one_line(lines):
        return f"has all its XML on one line. Put each message on one line, or {ONE_FILE_EACH}"
    return None


def require_one_message(file: Path) -> None:
    """Raise a Problem if a file's suffix shows that it is an archive or a list of messages."""
    if file.suffix.lower() in _COLLECTIONS:
        why = (
            f"{file} would be sent as one message, as every file in a folder is. Unpack and join "
            "such files into one with a message on each line. If it is one message, name it .bin"
        )
        raise Problem(why, "files")


def read_lines(path: Path, key_separator: str | None) -> list[bytes]:
    """Return the file's lines that are not empty, or raise a Problem that says what to do."""
    if path.stat().st_size > MAX_BYTES:
        why = f"{path} is over the limit of {MAX_BYTES // MIB} MiB: give a sample"
        raise Problem(why, "files")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if encoding_of(path).startswith("utf-16"):  # any other file is sent byte for byte
        data = decode(data).text.encode()
    lines = [line for line in data.splitlines() if line.strip()]
    if fault := _format_error(data, lines[:_LINES_INSPECTED], (key_separator or "").encode()):
        raise Problem(f"{path} {fault}", "files")
    return lines
