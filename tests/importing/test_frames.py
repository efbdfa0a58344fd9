"""A DataFrame is analysed as the same table would be once imported."""

import pandas as pd
import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly
from synthetic import messy_table


def test_a_frame_gives_what_its_import_gives_and_writes_nothing(work):
    results = kb.Results.from_table(messy_table())
    assert results.rank()["candidate"][0] == "tuned"
    assert not list(work.iterdir())
    results.trials.to_csv("in.csv", index=False)
    quickly("import", "in.csv", "--out", "run")
    pd.testing.assert_frame_equal(results.compare(), kb.Results("run").compare())


def test_a_runs_own_trials_can_be_filtered_and_analysed_again():
    run = kb.Results(FIXTURES / "run-format-1")
    again = kb.Results.from_table(run.trials.query("workload == 'write'"))
    pd.testing.assert_frame_equal(again.summary(), run.summary().head(2))


def test_an_index_counts_and_a_number_is_never_taken_for_thousands():
    frame = pd.DataFrame({"Records/s": [1.234, 2.468]}, pd.Index(["a", "b"], name="Candidate"))
    row = kb.Results.from_table(frame).compare().iloc[0]
    assert (row.candidate, row.value, row.improvement_pct) == ("b", 2.468, pytest.approx(100))


def test_what_is_not_understood_is_said():
    with pytest.warns(UserWarning, match="columns rack were not imported"):
        kb.Results.from_table(pd.DataFrame({"records_per_s": [1], "rack": ["r1"]}))
    for frame, message in [
        (
            pd.DataFrame({"candidate": ["a"], "speed": [1]}),
            "no records_per_s among candidate, speed",
        ),
        (pd.DataFrame({"records_per_s": [1, "fast"]}), 'row 1, column "records_per_s"'),
        (pd.DataFrame({"records_per_s": []}), "no results"),
        ("results.csv", "takes a pandas DataFrame"),
    ]:
        with pytest.raises(kb.KafkabenchError, match=message):
            kb.Results.from_table(frame)
