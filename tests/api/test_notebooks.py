"""The notebooks as a researcher meets them: by plain papermill, and in a real JupyterLab."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import kafkabench as kb
from helpers import (
    BROWSER,
    assert_nothing_left,
    clusters_of,
    quickly,
    rows_of,
    server_process,
    wait_for,
)
from machines import free_port

BIN = Path(sys.executable).parent


def papermill(name, *options):
    command = [BIN / "papermill", f"notebooks/{name}.ipynb", "out.ipynb", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def provision():
    small = "overrides: {workloads: [{name: w, records: 1000}]}"
    assert papermill("01_provision", "-y", small).returncode == 0


def test_a_phase_out_of_order_says_what_comes_first(work):
    quickly("init", ".")
    assert "Run 01_provision first" in papermill("03_produce").stderr
    provision()
    assert "Run 02_tune first" in papermill("03_produce").stderr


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
    assert "of aiven-plans" in kb.Draft.open("warmup", None)._repr_html_()
    assert kb.Cluster.open(None).id == second.id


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
    assert "running" not in quickly("status", "data/runs/lab").stdout
    assert papermill("06_teardown").returncode == 0
    assert [
        (row["purpose"], row["point"], row["status"]) for row in rows_of("results", "data/runs/lab")
    ] == [("explore", "acks=1", "ok")]
    assert_nothing_left("data/runs/lab")
    assert len(clusters_of("data/runs/lab")) == 1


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
