"""What several test files share."""

import csv
import html
import io
import re
import shutil
import subprocess
import sys
import textwrap
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from kafkabench import cli
from kafkabench.store.folders import RunFolder
from kafkabench.waiting import polls

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
PROGRAM = str(Path(sys.executable).with_name("kafkabench"))
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
# JVMs live too briefly here to repay a second compiler, or the verifier.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"


def kafkabench(*arguments, status=0):
    """The real command, in a process of its own."""
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=900
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def quickly(*arguments, status=0):
    """The same, without the cost of starting Python."""
    out, err, code = io.StringIO(), io.StringIO(), None
    with (
        patch.object(sys, "argv", ["kafkabench", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as exit:
            code = exit.code
    assert status is None or code == status, out.getvalue() + err.getvalue()
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def in_background(*arguments):
    return subprocess.Popen(
        [PROGRAM, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def rows_of(*arguments):
    return list(
        csv.DictReader(io.StringIO(quickly(*arguments, "--format", "csv").stdout, newline=""))
    )


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def wait_for(condition, timeout_s=180):
    for _ in polls(timeout_s, 0.1):
        if found := condition():
            return found
    raise AssertionError(f"still not true after {timeout_s} s")


def clusters_of(run):
    return RunFolder(Path(run)).clusters() if Path(run, "run.json").exists() else []


def processes_of(cluster_id, *words):
    """The live processes whose command line names this cluster, and has these words."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            line = " ".join(process.cmdline())
            if all(word in line for word in (cluster_id, *words)):
                found.append(process)
    return found


def server_process(cluster_id, name):
    return next(
        p
        for p in processes_of(cluster_id, "kafka.Kafka")
        if p.cmdline()[-1].endswith(f"/{name}.properties")
    )


def assert_nothing_left(run):
    for folder in clusters_of(run):
        wait_for(lambda folder=folder: not processes_of(folder.id), 10)
        record = folder.record
        assert record.state == "removed"
        assert all(line.removed for line in folder.ledger())
        assert not [
            path
            for path in (*(m.path for m in record.mounts), *(m.folder for m in record.machines))
            if Path(path).exists()
        ]


def text_of(page):
    return html.unescape(re.sub(r"<[^>]+>", "", str(page)))
