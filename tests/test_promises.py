"""Runs and studies of earlier releases still open. Each release wrote its own fixtures."""

import io
import json
import shutil

import pandas as pd
import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly
from papers import page_of

FIRST, SECOND = FIXTURES / "first-release", FIXTURES / "second-release"  # f96c781 and bc976b3
RUNS = {FIRST: FIXTURES / "run-format-1", SECOND: SECOND / "run"}
TABLES = sorted(FIXTURES.glob("*-release/tables/*.csv"))


@pytest.mark.parametrize("path", TABLES, ids=lambda path: f"{path.parts[-3]} {path.stem}")
def test_a_stored_run_gives_the_same_tables(path):
    released, member = pd.read_csv(path), getattr(kb.Results(RUNS[path.parents[1]]), path.stem)
    table = member() if callable(member) else member
    found = pd.read_csv(io.StringIO(table.to_csv(index=False)))[released.columns]
    if "compression_ratio" in released:  # corrected: the ratio counts all the bytes that were sent
        known = released.pop("compression_ratio").notna()
        ratios = (released["mib_per_s"] / released["network_mib_per_s"])[known]
        assert found.pop("compression_ratio")[known].tolist() == pytest.approx(
            list(ratios), rel=1e-3
        )
    if path == FIRST / "tables/compare.csv":  # corrected: no new run settles an unthrottled latency
        corrected = found["note"].fillna("").str.contains("own queue")
        assert set(found.loc[corrected, "metric"]) == {"p99_ms"}
        found["note"] = found["note"].mask(corrected).astype(released["note"].dtype)
        released.loc[corrected, "clusters_needed"] = None
    if path.stem == "decision":  # corrected: it is the bill's cost, of three brokers and not one
        assert found.pop("cost_per_month")[0] - released.pop("cost_per_month")[0] == pytest.approx(
            2 * 73, abs=0.5
        )
    for text in {"evidence", "note"} & set(released):  # the wording of a sentence may change
        assert found.pop(text).notna().equals(released.pop(text).notna())
    pd.testing.assert_frame_equal(found, released, rtol=1e-9)


def test_the_second_releases_run_opens_whole(work):
    results = kb.Results(RUNS[SECOND])
    assert (len(results.windows), len(results.samples), len(results.latencies)) == (72, 1714, 17369)
    copy = shutil.copytree(RUNS[SECOND], work / "run")  # status leaves a lock file in the run
    assert "6 trials planned" in quickly("status", copy).stdout
    text = page_of(RUNS[SECOND]).get_text()
    assert "zstd" in text.partition("\n")[0][:200]
    assert ("Click stream" in text, "A clean stop of a broker stalls" in text) == (True, True)


@pytest.mark.parametrize("path", sorted(FIRST.glob("params/*.yml")), ids=lambda path: path.stem)
def test_studies_still_plan(path):
    assert json.loads(quickly("plan", path, "--format", "json").stdout)["trials"]
