"""Reading of the user's own messages from a folder, a file of lines, or kcat or rpk output."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from kafkabench.study.decoding import decode
from kafkabench.study.message_lines import (
    CONTROL_BYTES,
    ONE_FILE_EACH,
    read_lines,
    require_one_message,
)
from kafkabench.study.model import Model, Problem

_POSITION_FIELDS = {"topic", "partition", "offset"}
_RPK_FIELDS = _POSITION_FIELDS | {"key", "value", "value_size", "headers", "timestamp"}
_REPLACEMENT = "\N{REPLACEMENT CHARACTER}".encode()


class Message(NamedTuple):
    key: bytes | None
    value: bytes
    headers: tuple[tuple[bytes, bytes | None], ...] = ()


class MessageSource(NamedTuple):
    """The keys of a study's `producers` that specify which messages to read."""

    path: str
    key_field: str | None
    key_separator: str | None


class MessageSample(Model):
    """A summary of a source's messages. A run stores this, and never the messages."""

    path: str
    key_field: str | None = None
    key_separator: str | None = None
    sha256: str
    count: int
    mean_bytes: float
    largest_bytes: int
    keyed: int = 0  # how many have a key
    with_headers: int = 0

    @property
    def source(self) -> MessageSource:
        return MessageSource(self.path, self.key_field, self.key_separator)

    def __str__(self) -> str:
        def share(count: int, what: str) -> str:
            return f"{'all' if count == self.count else f'{count:,}'} with {what}"

        parts = [
            f"{self.count:,} message{'s' if self.count > 1 else ''}",
            f"mean {self.mean_bytes:,.0f} B",
            share(self.keyed, "keys") if self.keyed else "no keys",
            share(self.with_headers, "headers") if self.with_headers else "",
        ]
        return ", ".join(filter(None, parts))


def _parsed(line: bytes) -> Any:
    try:  # kcat prints binary payloads as they are, and `_bytes_of` must restore every byte
        return json.loads(line.decode(errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None


def _bytes_of(value: Any) -> bytes | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _key_in(value: bytes, field: str) -> bytes | None:
    """Return a field of a JSON message as bytes. `field` is a name or a dotted path."""
    found = _parsed(value)
    for name in [field] if isinstance(found, dict) and field in found else field.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    return _bytes_of(found)


def _is_envelope(parsed: Any) -> bool:
    """Return whether a parsed line is a record as `kcat -J` or `rpk topic consume` prints it."""
    if not (isinstance(parsed, dict) and parsed.keys() >= _POSITION_FIELDS):
        return False
    return "payload" in parsed or parsed.keys() <= _RPK_FIELDS


def _headers(given: Any) -> Iterable[tuple[Any, Any]]:
    """Return name-value pairs from kcat's object or flat list, or from rpk's list of objects."""
    if isinstance(given, dict):
        return given.items()
    if not isinstance(given, list):
        return ()
    if all(isinstance(each, dict) for each in given):
        return ((each.get("key"), each.get("value")) for each in given)
    return zip(given[::2], given[1::2], strict=False)


def _from_envelope(line: bytes, path: Path) -> Message:
    envelope = _parsed(line)
    if not _is_envelope(envelope):
        shown = decode(line).text[:40]
        why = f'{path} is the JSON of kcat or rpk, except for the line "{shown}". Remove that line'
        raise Problem(why, "files")
    value = _bytes_of(envelope.get("payload", envelope.get("value"))) or b""
    if "payload" not in envelope and _REPLACEMENT in value and CONTROL_BYTES.search(value):
        why = f"{path} has binary values, which rpk's JSON garbles. Instead, {ONE_FILE_EACH}"
        raise Problem(why, "files")
    headers = ((_bytes_of(k) or b"", _bytes_of(v)) for k, v in _headers(envelope.get("headers")))
    return Message(_bytes_of(envelope.get("key")), value, tuple(headers))


def read_messages(source: MessageSource) -> list[Message]:
    """Return the messages of a file in order, without empty lines and tombstones."""
    path, separator, field = Path(source.path), source.key_separator, source.key_field
    lines = read_lines(path, separator)
    if separator:
        parts = [line.partition(separator.encode()) for line in lines]
        if not all(found for _, found, _ in parts):
            raise Problem(f'not every line of {path} has "{separator}" in it', "key_separator")
        messages = [Message(key or None, value) for key, _, value in parts]
    elif any(_is_envelope(_parsed(line)) for line in lines[:5]):
        messages = [_from_envelope(line, path) for line in lines]
    else:
        messages = [Message(None, line) for line in lines]
    if field:
        messages = [each._replace(key=_key_in(each.value, field)) for each in messages]
        if messages and all(each.key is None for each in messages):
            raise Problem(f'no line of {path} is a JSON object with "{field}"', "key_field")
    return [message for message in messages if message.value]


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(filter(Path.is_file, path.glob("[!.]*")))


def folder_messages(folder: Path, most_bytes: int) -> list[Message]:
    """Return the first files of a folder as messages, until they have so many bytes."""
    messages = []
    for file in _files(folder):
        if most_bytes > 0:
            messages.append(Message(None, file.read_bytes()))
            most_bytes -= len(messages[-1].value)
    return messages


def _sha256(path: Path) -> str:
    """Return a file's SHA-256, or for a folder the SHA-256 of its files' digests in order."""
    if not path.is_file():
        return hashlib.sha256("".join(map(_sha256, _files(path))).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_sample(source: MessageSource) -> MessageSample:
    path = Path(source.path)
    if path.is_file():
        messages = read_messages(source)
        sizes = [len(message.value) for message in messages]
    else:
        files = _files(path)
        for file in files:
            require_one_message(file)
        messages, sizes = [], [file.stat().st_size for file in files]
    if not sizes:
        raise Problem(f"{path} is not a folder with files in it, nor a file with lines", "files")
    return MessageSample(
        **source._asdict(),
        sha256=_sha256(path),
        count=len(sizes),
        mean_bytes=sum(sizes) / len(sizes),
        largest_bytes=max(sizes),
        keyed=sum(message.key is not None for message in messages),
        with_headers=sum(bool(message.headers) for message in messages),
    )


@lru_cache(maxsize=64)
def _cached_sample(source: MessageSource, _version: object) -> MessageSample | Problem:
    try:
        return _read_sample(source)
    except Problem as problem:
        return problem


def sample_of(source: MessageSource) -> MessageSample | Problem:
    """Return a summary of a source's current contents, or the Problem that prevents sending it."""
    try:
        stats = (file.stat() for file in _files(Path(source.path)))
        return _cached_sample(source, hash(tuple((s.st_ctime_ns, s.st_size) for s in stats)))
    except OSError as error:
        return Problem(f"cannot read {source.path}: {error.strerror}", "files")


def _with_length(part: bytes | None) -> bytes:
    return (-1 if part is None else len(part)).to_bytes(4, signed=True) + (part or b"")


@lru_cache(maxsize=1)
def packed(sample: MessageSample) -> bytes:
    """Return a file's messages as Payloads.java reads them: key, value, and counted headers."""
    return b"".join(
        _with_length(key)
        + _with_length(value)
        + len(headers).to_bytes(4)
        + b"".join(_with_length(part) for header in headers for part in header)
        for key, value, headers in read_messages(sample.source)
    )
