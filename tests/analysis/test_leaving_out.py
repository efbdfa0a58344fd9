"""Clusters and trials are left out by name, for a reason that the paper shows."""

import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of, text_of, write
from papers import first_screen

SHEET = """
    candidate,cluster,trial,records_per_s
    old,1,1,100
    old,2,1,101
    old,3,1,102
    new,1,1,120
    new,2,1,121
    new,2,hiccup,60
    new,3,1,122
    new,noisy,1,20
"""
BOTH = ["--leave-out", "noisy=a <backup> ran", "--leave-out", "hiccup=load = 9"]


@pytest.fixture
def run(work):
    quickly("import", write("sheet.csv", SHEET), "--out", "run")
    return "run"


def test_compare_leaves_out_a_cluster_and_a_trial(run):
    assert rows_of("compare", run)[0]["verdict"] == "inconclusive"
    (row,) = rows_of("compare", run, *BOTH)
    assert (row["verdict"], round(float(row["improvement_pct"]))) == ("better", 20)
    assert len(rows_of("results", run)) == 8


@pytest.mark.slow
def test_the_paper_follows_the_flags_and_says_what_is_left_out_and_why(work, run):
    said = quickly("report", run, "--out", "paper", *BOTH, "--baseline", "new").stdout
    assert "old gives 17% less throughput than new" in said
    assert "One cluster and one trial were left out" in said
    page = (work / "paper/whitepaper.html").read_text()
    assert "a &lt;backup&gt; ran" in page
    assert "report run --baseline new --leave-out 'noisy=a <backup> ran'" in text_of(page)
    (listed,) = work.glob("paper/tables/table-*-left-out.csv")
    assert listed.read_text().splitlines()[1:] == [
        "new,noisy,,,,1,a <backup> ran",
        "new,2,hiccup,produce,,1,load = 9",
    ]
    assert "noisy" not in (work / "paper/tables/results.csv").read_text()


@pytest.mark.parametrize(
    ("name", "gone"), [("new/2", [121, 60]), ("old/2/1", [101]), ("new/2/hiccup", [60])]
)
def test_a_path_tells_namesakes_apart(run, name, gone):
    rates = set(kb.Results(run).trials["records_per_s"])
    assert rates - set(kb.Results(run, leave_out={name: "why"}).trials["records_per_s"]) == set(
        gone
    )


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("2=why", "old/2: cluster 2 of old"),
        ("noisey=why", 'Did you mean "noisy"'),
        ("noisy= ", "Give a reason"),
        ("noisy", "needs two parts"),
    ],
)
def test_doubt_is_refused(run, flag, message):
    assert message in quickly("compare", run, "--leave-out", flag, status=2).stderr


@pytest.mark.slow
def test_a_measured_cluster_goes_with_its_windows_and_leaves_the_run_complete():
    whole = kb.Results(FIXTURES / "run-format-1")
    cluster = whole.trials["cluster"].iloc[0]
    rest = kb.Results(FIXTURES / "run-format-1", leave_out={cluster: "why"})
    assert set(rest.windows["trial"]) <= set(rest.trials["trial"]) < set(whole.trials["trial"])
    assert set(rest.summary()["clusters"]) == {1}
    assert "incomplete" not in first_screen(FIXTURES / "run-format-1", leave_out={cluster: "why"})


def test_a_published_trial_has_the_same_id_each_time():
    arm = "data/published/arm-graviton2"
    trial = kb.Results(arm).trials["trial"].iloc[0]
    assert kb.Results(arm, leave_out={trial: "why"}).left_out()["trial"].tolist() == [trial]
