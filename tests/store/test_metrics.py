"""Every declared metric is a column of the results, for runs of the first release too."""

import numpy as np
import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of, write
from kafkabench.store.metrics import METRICS


def test_further_percentiles_come_from_the_histogram_and_need_their_samples():
    results = kb.Results(FIXTURES / "run-format-1")
    assert set(METRICS) <= set(results.trials)
    timed = results.trials.query("driver == 'client' and workload == 'write'")
    assert len(timed) == 6
    for row in timed.itertuples():
        counts = results.latencies.query("trial == @row.trial")
        samples = np.repeat(counts["latency_us"], counts["count"])
        assert row.p95_ms == np.percentile(samples, 95, method="inverted_cdf") / 1000
    assert timed["p999_ms"].isna().all()  # 1,200 records leave one beyond it


def test_a_tools_own_percentiles_are_kept_compared_and_exported(work):
    log = FIXTURES / "tool-output/producer-clean-4.4.0.stdout"
    quickly("import", log, "--out", "run")
    (row,) = rows_of("results", "run")
    assert f"{float(row['p95_ms']):.0f} ms 95th" in log.read_text()
    assert f"{float(row['p999_ms']):.0f} ms 99.9th" in log.read_text()
    write("table.csv", "candidate,records_per_s,p999_ms\na,1,8.5\nb,1,4.25\n")
    quickly("import", "table.csv", "--out", "table")
    assert kb.Results("table").compare("p999_ms")["improvement_pct"].tolist() == [pytest.approx(50)]


def test_records_per_usd_is_empty_for_another_currency(work):
    write("table.csv", "candidate,records_per_s,price\na,100,$2\nb,100,€2\nc,100,€1\n")
    quickly("import", "table.csv", "--out", "run")
    assert [row["records_per_usd"] for row in rows_of("results", "run")] == ["180000.0", "", ""]
    compared = kb.Results("run").compare("records_per_usd", "b").set_index("candidate")
    assert compared.loc["c", "improvement_pct"] == pytest.approx(100)
