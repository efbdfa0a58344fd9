"""Tests of hosts whose clocks differ from the local clock."""

import os
import shutil

import pytest

from helpers import write
from kafkabench.hosts.local import LocalHost, this_machine


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="needs GNU date")
@pytest.mark.parametrize("ahead_s", [-90, 0, 90])
def test_a_clocks_error_is_found_and_never_overstated(tmp_path, monkeypatch, ahead_s):
    script = f'#!/bin/sh\nexec {shutil.which("date")} -d "{ahead_s} seconds" "$@"\n'
    write(tmp_path / "date", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    found_s = LocalHost(this_machine(tmp_path, [])).clock_ahead_s()
    assert found_s == pytest.approx(ahead_s, abs=10)
    assert abs(found_s) <= abs(ahead_s)
