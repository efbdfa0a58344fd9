"""Published findings, set against a study's own comparisons."""

import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import FIXTURES, quickly, write
from kafkabench import steps
from kafkabench.report.names import Names
from papers import page_of

PAIR = {"workload": "w", "role": "producer", "candidate": "b", "baseline": "a", "point": ""}


def judged(published, interval, remark=None):
    """Return the row of a finding with this range of ratios, given our own interval."""
    low, high = (100 * (ratio - 1) for ratio in interval)
    credit = {"publisher": "p", "title": "t", "differences": []}
    finding = PAIR | credit | {"published_low": published[0], "published_high": published[-1]}
    ours = PAIR | {"metric": "records_per_s", "scope": "point", "remark": remark, "note": remark}
    ours |= {"improvement_pct": (low + high) / 2, "low_pct": low, "high_pct": high}
    return steps.against_published(pd.DataFrame([finding]), pd.DataFrame([ours])).iloc[0].fillna("")


@pytest.mark.parametrize(
    ("published", "interval", "outcome", "direction"),
    [
        ([1.04, 1.08], [1.01, 1.05], "reproduced", "same"),
        ([1.04, 1.08], [0.99, 1.12], "undecided", ""),
        ([1.04, 1.08], [0.98, 1.02], "contradicted", ""),
        ([1.04, 1.08], [0.90, 0.95], "contradicted", "opposite"),
        ([4.1], [8, 12], "contradicted", "same"),
        ([4.1], [4.2, 5], "reproduced", "same"),  # a single ratio is rounded
        ([4.0, 4.1], [4.2, 5], "contradicted", "same"),
        ([0.5], [0.4, 0.6], "reproduced", "same"),
        ([1], [0.98, 1.02], "reproduced", ""),
        ([1], [0.9, 1.1], "undecided", ""),
        ([1], [1.1, 1.2], "contradicted", ""),
    ],
)
def test_the_outcome_follows_from_our_interval(published, interval, outcome, direction):
    row = judged(published, interval)
    assert (row["outcome"], row["direction"]) == (outcome, direction)


ranges = st.lists(st.floats(0.1, 10), min_size=2, max_size=2).map(sorted)


@given(ranges, ranges)
def test_a_wider_interval_never_decides_what_a_narrower_one_left_open(published, interval):
    narrow = judged(published, interval)["outcome"]
    wide = judged(published, [interval[0] / 1.2, interval[1] * 1.2])["outcome"]
    assert wide != "contradicted" or narrow == "contradicted"


@pytest.mark.parametrize("remark", ["load_limited", "failures", "no_limit"])
def test_a_comparison_with_no_verdict_decides_nothing(remark):
    row = judged([2], [1.9, 2.1], remark)
    assert (row["outcome"], row["note"]) == ("undecided", remark)


@pytest.mark.parametrize(
    ("finding", "message"),
    [
        ("subject: {acks: 1}, baseline: {acks: all}", "either a ratio, or both"),
        ("subject: {acks: 1}, baseline: {acks: all}, ratio: 2, value: 3", "either a ratio"),
        ("subject: {acks: 1}, baseline: {acks: all}, ratio: 0", "greater than 0"),
        ("subject: {acks: 0}, baseline: {acks: all}, ratio: 2", 'no acks is "0"'),
    ],
)
def test_a_finding_that_cannot_be_checked_is_refused_with_its_line(work, finding, message):
    study = write(
        "study.yml",
        "workloads: {name: w, records: 1, sweep: {acks: [1, all]}}\n"
        f"published:\n  publisher: P\n  title: T\n  findings:\n    - {{{finding}}}\n",
    )
    said = " ".join(quickly("plan", study, status=2).stderr.split())
    assert "line 6" in said
    assert message in said


def test_the_paper_sets_each_finding_beside_its_own_ratio(work):
    run = shutil.copytree(FIXTURES / "second-release/run", work / "run")
    record = json.loads((run / "run.json").read_text())
    pair = {"subject": {"compression.type": "zstd"}, "baseline": {"compression.type": "none"}}
    record["study"]["published"] = {
        "publisher": "Acme <b>Labs</b>",
        "title": "Codecs",
        "findings": [pair | {"value": 300, "baseline_value": 100}, pair | {"ratio": [1.1, 1.2]}],
        "differences": ["They used <script>five</script> brokers."],
    }
    (run / "run.json").write_text(json.dumps(record))

    page = page_of(run, work / "paper")
    text = " ".join(page.get_text().split())
    assert "that Acme <b>Labs</b> published, one is contradicted and one is undecided" in text
    assert "contradicted. The published ratio is 3.00. Ours is 0.988 (95% interval 0.62" in text
    assert "undecided. The published ratio is 1.10 to 1.20." in text
    assert "They used <script>five</script> brokers." in text
    saved = pd.read_csv(work / "paper/tables/published.csv")
    assert saved["ratio"].tolist() == pytest.approx([1815.537 / 1838.016] * 2, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [1740, 300])
def test_the_chart_cuts_an_interval_that_would_hide_the_rest(work, rate):
    run = shutil.copytree(FIXTURES / "second-release/run", work / "run")
    record = json.loads((run / "run.json").read_text())
    pair = {"subject": {"compression.type": "zstd"}, "baseline": {"compression.type": "none"}}
    findings = [pair | {"ratio": 1.2}]
    record["study"]["published"] = {"publisher": "P", "title": "T", "findings": findings}
    (run / "run.json").write_text(json.dumps(record))
    (file,) = run.glob("clusters/*/trials/t-e9e867c22ad7/trial.json")
    trial = json.loads(file.read_text())
    trial["roles"][0]["records_per_s"] = rate
    file.write_text(json.dumps(trial))
    assert ("continues beyond it" in page_of(run).get_text()) == (rate == 300)


def test_the_chart_names_the_workload_where_a_finding_applies_to_several():
    rows = pd.DataFrame([PAIR, PAIR | {"workload": "x"}, PAIR | {"candidate": "c"}])
    names = Names(display_names={}, candidates=[], workloads=[], currencies=[])
    assert names.pairs(rows).tolist() == ["b against a, w", "b against a, x", "c against a"]


def test_a_paper_that_cites_nothing_has_no_such_section():
    assert "published finding" not in page_of(FIXTURES / "second-release/run").get_text().lower()
