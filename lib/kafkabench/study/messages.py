"""A file with one message on each line: JSON Lines, plain lines, or what kcat prints."""

import codecs
import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kafkabench.study.model import Problem
from kafkabench.study.values import MIB

MOST_BYTES = 128 * MIB
_KCAT_ENVELOPE = {"topic", "partition", "offset", "payload"}


class Message(NamedTuple):
    key: bytes | None
    value: bytes


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _bytes_of(value: Any) -> bytes | None:
    if value is None:
        return None
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace")


def _key_in(value: bytes, field: str) -> bytes | None:
    """A field of a JSON object, by its own name or by a path with dots."""
    found = _parsed(value)
    for name in [field] if isinstance(found, dict) and field in found else field.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    return _bytes_of(found)


def _is_envelope(parsed: Any) -> bool:
    return isinstance(parsed, dict) and parsed.keys() >= _KCAT_ENVELOPE


def _lines(path: Path) -> list[bytes]:
    if path.stat().st_size > MOST_BYTES:
        why = f"{path} is over the limit of {MOST_BYTES // MIB} MiB: give a sample"
        raise Problem(why, "files")
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Problem(f"{path} is UTF-16: save it as UTF-8", "files")
    if data.startswith(b"\x1f\x8b"):
        raise Problem(f"{path} is compressed: unpack it first", "files")
    lines = [line for line in data.removeprefix(codecs.BOM_UTF8).splitlines() if line.strip()]
    if lines and (lines[0].strip() in (b"[", b"{", b"[{")):
        why = f"{path} is JSON over several lines: put each message on one, as jq -c does"
        raise Problem(why, "files")
    return lines


@lru_cache(maxsize=4)
def _read(path: Path, _version: object, field: str | None, separator: str | None) -> list[Message]:
    lines = _lines(path)
    if separator:
        parts = [line.partition(separator.encode()) for line in lines]
        if not all(found for _, found, _ in parts):
            raise Problem(f'not every line of {path} has "{separator}" in it', "key_separator")
        messages = [Message(key or None, value) for key, _, value in parts]
    elif lines and _is_envelope(_parsed(lines[0])):
        envelopes = [_parsed(line) for line in lines]
        if not all(map(_is_envelope, envelopes)):
            raise Problem(f"{path} begins as kcat -J prints, but does not go on so", "files")
        messages = [
            Message(_bytes_of(each.get("key")), _bytes_of(each["payload"]) or b"")
            for each in envelopes
        ]
    else:
        messages = [Message(None, line) for line in lines]
    if field:
        messages = [Message(_key_in(value, field), value) for _, value in messages]
        if messages and all(key is None for key, _ in messages):
            raise Problem(f'no line of {path} is a JSON object with "{field}"', "key_field")
    return [message for message in messages if message.value]


def read_messages(path: Path, key_field: str | None, key_separator: str | None) -> list[Message]:
    """The file's messages in their order, less empty lines and tombstones."""
    now = path.stat()
    return _read(path, (now.st_mtime_ns, now.st_size), key_field, key_separator)


def packed(messages: list[Message]) -> bytes:
    """As Payloads.java reads them: each key and value after its length, which is -1 for no key."""
    parts = (part for message in messages for part in message)
    return b"".join(
        (-1 if part is None else len(part)).to_bytes(4, signed=True) + (part or b"")
        for part in parts
    )
