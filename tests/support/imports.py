"""Importing a file, for the tests of each reader."""

import shutil
from pathlib import Path

from helpers import FIXTURES, quickly, rows_of

TOOLS = FIXTURES / "tool-output"


def imported(content, *options, name="file.txt", encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding) if isinstance(content, str) else content)
    shutil.rmtree("run", ignore_errors=True)
    quickly("import", name, "--out", "run", *options)
    return rows_of("results", "run")


def refusal(content, *options, name="bad.csv"):
    Path(name).write_text(content)
    said = quickly("import", name, "--out", "refused", *options, status=2).stderr
    assert not Path("refused").exists()
    return said


def account(content, name="file.txt"):
    Path(name).write_text(content)
    return quickly("import", name, "--dry-run").stdout


def picked(found, *columns):
    return [tuple(row[name] for name in columns) for row in found]
