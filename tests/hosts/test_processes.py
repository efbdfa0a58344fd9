"""Tests that a host distinguishes its own processes from exited and unrelated ones."""

import subprocess
import time

import psutil
import pytest

from helpers import wait_for, write
from kafkabench.hosts.local import LocalHost, this_machine


@pytest.fixture
def host(tmp_path):
    host = LocalHost(this_machine(tmp_path / "c-0123456789ab", []))
    host.prepare()
    yield host
    host.remove()


def test_a_process_is_not_lost_while_it_changes_its_program(host):
    """A starting process calls exec a few times, and its command line is then briefly empty."""
    script = write(host.folder / "again.sh", 'exec sh "$0"')
    process = subprocess.Popen(["sh", script])
    try:
        names = [f"p{n}" for n in range(200)]
        host.put({f"processes/{name}/supervisor": f"{process.pid}\n" for name in names})
        assert [name for name, state in host.states(names).items() if not state.running] == []
    finally:
        process.kill()
        process.wait()


def test_a_strangers_process_and_a_dead_one_are_not_ours(host):
    stranger, dead = psutil.Popen(["sleep", "60"]), psutil.Popen(["true", host.folder])
    try:
        wait_for(lambda: dead.status() == psutil.STATUS_ZOMBIE)
        for name, process in {"stranger": stranger, "dead": dead}.items():
            host.put({f"processes/{name}/{f}": f"{process.pid}\n" for f in ("pid", "supervisor")})
        host.stop(["stranger", "dead"])
        assert [state.running for state in host.states(["stranger", "dead"]).values()] == [
            False
        ] * 2
        assert stranger.poll() is None
    finally:
        stranger.kill()
        stranger.wait()
        dead.wait()


def test_a_process_has_a_state_while_a_restart_removes_its_exit_status(host):
    host.put({"processes/p/stdout": ""})
    loop = "while :; do echo 137 >exit.new; mv exit.new exit; rm exit; done"
    restarts = subprocess.Popen(["sh", "-c", loop], cwd=host.folder / "processes/p")
    try:
        statuses = {host.states(["p"] * 100)["p"].exit_status for _ in range(3)}
    finally:
        restarts.kill()
        restarts.wait()
    assert statuses <= {137, None}


def test_a_host_does_not_expire_before_the_time_that_it_was_given(host):
    promised = time.time() + 60.4
    host.expire_in(60.4)
    assert int(host.get("expiry")) >= promised
