"""Logs are decoded correctly wherever their non-ASCII characters are, and are streamed."""

import tracemalloc
from pathlib import Path

import pytest

from imports import TOOLS, imported, picked
from kafkabench.importing.source_files import Source
from kafkabench.study.document import read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def lines_of(text, encoding):
    Path("log").write_bytes(text.encode(encoding))
    return "".join(Source(Path("log"), {}, None).lines()).removeprefix("\ufeff")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("character", ["µ", "€", "😊"])
@pytest.mark.parametrize("bytes_before", [1, 2, 3])
def test_a_character_across_byte_65_536(work, encoding, character, bytes_before):
    bom = len("".encode(encoding))
    padding = "x" * ((65_536 - bytes_before - bom) // (len("x".encode(encoding)) - bom))
    assert lines_of(f"{padding}{character}\nGröße\n", encoding)[-8:] == f"{character}\nGröße\n"


def test_results_after_a_character_across_byte_65_536_are_imported(work):
    log = "x" * 32_766 + "😊\n" + (TOOLS / "producer-clean-4.4.0.stdout").read_text()
    assert picked(imported(log, encoding="utf-16"), "records_per_s") == [("56359.195942",)]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_first_non_ascii_character_comes_after_megabytes(work, encoding):
    assert lines_of("INFO started\n" * 300_000 + "5 µs\n", encoding)[-5:] == "5 µs\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["é", "name: café\n", "a;p99 (µs)\n", "ÅÅ,1\n", "5 €"])
def test_short_files(work, encoding, text):
    assert lines_of(text, encoding) == read_text(Path("log"), 100) == text


@pytest.mark.parametrize("text", ["", "INFO started\n"])
def test_an_empty_or_ascii_file_causes_no_warning(work, caplog, text):
    assert lines_of(text, "ascii") == read_text(Path("log"), 100) == text
    assert not caplog.records


def test_a_large_log_is_not_held_in_memory(work):
    Path("log").write_bytes((b"INFO " * 200 + b"\n") * 20_000 + "5 µs\n".encode())
    tracemalloc.start()
    count = sum(1 for _ in Source(Path("log"), {}, None).lines())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20_001
    assert peak_bytes < 2**20
