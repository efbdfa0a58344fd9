"""What the first release offered still works. That release wrote all of fixtures/first-release."""

import inspect
import io
import json
import shutil

import pandas as pd
import pytest
import typer

import kafkabench as kb
from helpers import FIXTURES, quickly
from kafkabench import cli

RELEASE = FIXTURES / "first-release"
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
RUN = FIXTURES / "run-format-1"


@pytest.fixture
def old_workspace(work):
    for part in ("notebooks", "params"):
        shutil.copytree(RELEASE / part, work / part)
    return work


@pytest.mark.parametrize("name", INTERFACE["python"])
def test_python_names_take_the_same_arguments(name):
    owner, member = name.split(".")
    found, released = getattr(getattr(kb, owner), member), INTERFACE["python"][name]
    if released is None:
        assert not callable(found)
        return
    parameters = inspect.signature(found).parameters.values()
    written = [p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in parameters]
    assert written[: len(released)] == released
    assert all("=" in added for added in written[len(released) :])


def test_commands_take_the_same_flags():
    commands = typer.main.get_command(cli.app).commands
    for name, flags in INTERFACE["commands"].items():
        assert set(flags) <= {flag for option in commands[name].params for flag in option.opts}


@pytest.mark.parametrize("path", sorted(RELEASE.glob("tables/*.csv")), ids=lambda path: path.stem)
def test_a_stored_run_gives_the_same_tables(path):
    released = pd.read_csv(path)
    found = pd.read_csv(io.StringIO(getattr(kb.Results(RUN), path.stem)().to_csv(index=False)))
    found = found.iloc[:, : len(released.columns)]
    if path.stem == "bottlenecks":  # a sentence may say more
        assert all(map(str.startswith, found.pop("evidence"), released.pop("evidence")))
    if path.stem == "summary":  # corrected: the ratio counts all the bytes that were sent
        known = released["compression_ratio"].notna()
        ratios = (released["mib_per_s"] / released["network_mib_per_s"]).where(known)
        assert found["compression_ratio"].where(known).tolist() == pytest.approx(
            ratios.tolist(), rel=1e-3, nan_ok=True
        )
        released["compression_ratio"] = found["compression_ratio"]
    if path.stem == "compare":  # corrected: no new run would settle an unthrottled latency
        corrected = found["note"].fillna("").str.contains("own queue")
        assert set(found.loc[corrected, "metric"]) == {"p99_ms"}
        found.loc[corrected, "note"] = None
        found["note"] = found["note"].astype(released["note"].dtype)
        released.loc[corrected, "clusters_needed"] = None
    pd.testing.assert_frame_equal(found, released, rtol=1e-9)


@pytest.mark.parametrize("path", sorted(RELEASE.glob("params/*.yml")), ids=lambda path: path.stem)
def test_studies_still_plan(old_workspace, path):
    assert json.loads(quickly("plan", f"params/{path.name}", "--format", "json").stdout)["trials"]


def test_old_analysis_notebooks_build_the_whole_paper(old_workspace):
    quickly("report", RUN, "--out", "paper")
    page = (old_workspace / "paper/whitepaper.html").read_text()
    for heading in ("Set-up", "Results", "Comparisons", "Cost", "Variance", "How to repeat it"):
        assert f">{heading}</h2>" in page
    assert "meets the target" in page
    assert page.count("<figure>") > 3
    executed = (old_workspace / "paper/notebooks/variance.ipynb").read_text()
    assert "results.variance(metric, difference_pct).round(2)" in executed
    assert len(pd.read_csv("paper/tables/summary.csv")) == len(kb.Results(RUN).summary())
