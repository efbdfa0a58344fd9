"""Decoding of the text files that users supply: studies, logs, tables and messages."""

from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

_BLOCK_BYTES = 2**16


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """Decode bytes by their byte-order mark, or else as UTF-8, or else as Windows-1252."""
    if not data:  # for which the library logs a false warning
        return Decoded("", "utf-8")
    # Latin-1 accepts every byte, so the library never guesses: guessing garbles short files.
    result = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(result.unicode_markup or "", result.original_encoding or "utf-8")


def encoding_of(path: Path) -> str:
    """Return the encoding of a file of any size, from its first block that is not all ASCII."""
    with path.open("rb") as file:
        while (block := bytearray(file.read(_BLOCK_BYTES))) and block.isascii():
            pass
        # Two ASCII bytes are never the first part of a character, in UTF-8 or in UTF-16.
        while not block[-2:].isascii() and (pair := file.read(2)):
            block += pair
    return decode(bytes(block)).encoding
