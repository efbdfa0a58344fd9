"""The notebooks as a researcher meets them: by plain papermill, and in a real JupyterLab."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import kafkabench as kb
from helpers import (
    BROWSER,
    assert_nothing_left,
    clusters_of,
    processes_of,
    quickly,
    rows_of,
    server_process,
    wait_for,
    write,
)
from kafkabench.running.kernel import Kernel
from machines import free_port, sh

BIN = Path(sys.executable).parent


def papermill(name, *options):
    command = [BIN / "papermill", f"notebooks/{name}.ipynb", "out.ipynb", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def provision():
    small = "overrides: {workloads: [{name: w, records: 1000}]}"
    assert papermill("01_provision", "-y", small).returncode == 0


@pytest.mark.slow
def test_a_phase_out_of_order_says_what_comes_first(work):
    quickly("init", ".")
    assert "Run 01_provision first" in papermill("03_produce").stderr
    provision()
    assert "Run 02_tune first" in papermill("03_produce").stderr


@pytest.mark.slow
def test_every_notebook_follows_the_study_that_was_provisioned_last(work):
    quickly("init", ".")
    first = kb.Cluster.new("params/smoke.yml", None)
    with pytest.raises(kb.KafkabenchError, match=r"different study.*still up"):
        kb.Cluster.new("params/latency.yml", None)
    first.teardown()
    second = kb.Cluster.new("params/latency.yml", None)
    assert [each.id for each in clusters_of("data/runs/latency")] == [second.id]
    assert kb.Cluster.open(None).id == second.id != first.id
    assert "of latency" in kb.Draft.open("variance", None)._repr_html_()

    published = "runs: [data/published/aiven-plans]"
    assert papermill("analysis/select", "-y", published).returncode == 0
    assert "of aiven-plans" in kb.Draft.open("warmup")._repr_html_()
    assert kb.Cluster.open(None).id == second.id


@pytest.mark.slow
def test_a_new_run_is_refused_while_the_last_one_has_a_cluster_up(work):
    quickly("init", ".")
    provision()
    (first,) = clusters_of("data/runs/lab")
    said = papermill("01_provision", "-p", "run", "data/runs/second").stderr
    assert f"Cluster {first.id} of data/runs/lab is still up" in said
    assert papermill("06_teardown").returncode == 0
    assert_nothing_left("data/runs/lab")
    assert not (work / "data/runs/second").exists()


def test_returning_to_a_study_returns_to_its_run(work):
    quickly("init", ".")
    runs = []
    for name in ("smoke", "latency", "smoke", "latency"):
        bench = kb.Cluster.new(f"params/{name}.yml", None)
        runs.append(bench.teardown().squeeze()["run"])
    assert runs == ["lab", "latency", "lab", "latency"]


def test_the_status_gives_the_clusters_place_and_what_is_left(work):
    study = write("s.yml", "candidates: [{name: a}, {name: b}]\nworkloads: {name: w, records: 1}")
    one, other = (kb.Cluster.new(study, "run", name) for name in "ab")
    assert one.status().squeeze()["replicate"] == "cluster 1 of 3"
    assert f"for {one.id}, which is still up" in other.teardown().squeeze()["left to do"]
    assert one.teardown().squeeze()["left to do"] == "01_provision, for six more clusters"


def test_the_runner_takes_no_overrides_from_a_notebook(work, monkeypatch):
    given = {}
    monkeypatch.setattr(Kernel, "execute", lambda _, name, __, sent: given.update({name: sent}))
    study = write("s.yml", "clusters: 1\nworkloads: {name: w, records: 1}")
    quickly("run", study, "--no-report", status=1)
    assert (given["03_produce"]["overrides"], "overrides" in given["02_tune"]) == ({}, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to mount a small disk")
def test_a_full_disk_under_the_run_folder_says_what_to_do_and_stops_no_teardown(work):
    (disk := work / "disk").mkdir()
    sh("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk)
    try:
        bench = kb.Cluster.new(write("s.yml", "workloads: {name: w, records: 1}"), "disk/run")
        bench.provision()
        with suppress(OSError):
            (disk / "filler").write_bytes(bytes(2**20))
        with pytest.raises(OSError, match=r"disk is full.*Free some space") as raised:
            bench.prepare_volumes()
        assert raised.value._render_traceback_() == [str(raised.value)]
        assert "Free some space" in quickly("teardown", "disk/run", status=1).stderr
        wait_for(lambda: not processes_of(bench.id), 10)
        (disk / "filler").unlink()
        quickly("teardown", "disk/run")
        assert_nothing_left("disk/run")
    finally:
        sh("umount", "--lazy", disk)


@pytest.mark.kafka
def test_each_phase_alone_in_a_kernel_of_its_own(work):
    quickly("init", ".")
    provision()
    assert papermill("02_tune").returncode == 0
    assert (
        papermill(
            "03_produce", "-p", "run", "data/runs/lab", "-y", "overrides: {acks: 1}"
        ).returncode
        == 0
    )
    (cluster,) = clusters_of("data/runs/lab")
    server_process(cluster.id, "broker-1").kill()
    wait_for(lambda: "broker-1 stopped" in repr(kb.Cluster.open(None)), 10)
    assert "run 06_teardown, and then 01_provision" in repr(kb.Cluster.open(None))
    said = papermill("03_produce", "-y", "overrides: {acks: 1}").stderr
    assert "broker-1 stopped: it was killed by signal 9" in said
    assert "To measure the rest, run 06_teardown" in said
    assert "running" not in quickly("status", "data/runs/lab").stdout
    assert papermill("06_teardown").returncode == 0
    assert [
        (row["purpose"], row["point"], row["status"]) for row in rows_of("results", "data/runs/lab")
    ] == [("measure", "", "ok"), ("explore", "acks=1", "ok")]
    assert_nothing_left("data/runs/lab")
    assert len(clusters_of("data/runs/lab")) == 1

    # The study had one cluster. The next is a second replicate, and measures the same trials.
    provision()
    status = kb.Cluster.open(None).status().squeeze()
    assert status["replicate"] == "cluster 2 of 2"
    assert status["left to do"] == "02_tune, 03_produce (one trial), 06_teardown"
    for name in ("02_tune", "03_produce", "06_teardown"):
        assert papermill(name).returncode == 0
    assert kb.Results("data/runs/lab").summary()[["clusters", "trials"]].sum().tolist() == [2, 2]
    assert "2 trials planned: 2 ok" in quickly("status", "data/runs/lab").stdout


@contextmanager
def jupyterlab(folder):
    """Gives a function that opens a notebook in the browser, runs it, and returns the page."""
    from playwright.sync_api import sync_playwright

    port, token = free_port(), secrets.token_hex(8)
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        f"--IdentityProvider.token={token}",
    ]
    options += [
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    private = {
        f"JUPYTER{part}_DIR": str(folder / ".jupyter") for part in ("_CONFIG", "_RUNTIME", "_DATA")
    }
    log = folder / "lab.log"
    with log.open("w") as file:
        server = psutil.Popen(
            [BIN / "jupyter-lab", *options], cwd=folder, env=os.environ | private, stderr=file
        )
    try:
        wait_for(lambda: "is running at" in log.read_text(), 60)
        with sync_playwright() as playwright:
            flags = [
                "--disable-background-networking",
                "--disable-quic",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ]
            page = playwright.chromium.launch(executable_path=BROWSER, args=flags).new_page(
                viewport={"width": 1200, "height": 2600}
            )
            page.set_default_timeout(240_000)

            def run_all(name):
                page.goto(
                    f"http://127.0.0.1:{port}/lab/workspaces/{Path(name).name}/tree/notebooks/{name}.ipynb?token={token}"
                )
                page.get_by_text("| Idle").wait_for()
                page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
                return page

            yield run_all
    finally:
        server.terminate()
        server.wait(30)


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
@pytest.mark.slow
def test_in_jupyterlab_the_start_notebook_runs_and_one_out_of_order_says_what_comes_first(work):
    quickly("init", ".")
    with jupyterlab(work) as run_all:
        page = run_all("00_start")
        page.locator(".jp-OutputArea img[alt*='r6g.xlarge against r5.xlarge']").wait_for()
        page.locator(".jp-OutputArea table", has_text="5847850").wait_for()
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count() == 0
        page = run_all("03_produce")
        said = page.locator(".jp-OutputArea-output", has_text="Run 01_provision first")
        assert len(said.inner_text().strip().splitlines()) == 1  # and no traceback
