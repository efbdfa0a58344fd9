"""Whether a choice meets the target, on made-up results."""

import pytest

import kafkabench as kb
from kafkabench import steps
from papers import first_screen, run_of, scratch
from synthetic import rows

SLOW, FAST = [[100], [101], [102]], [[200], [202], [205]]


def priced(name, rates, **columns):
    return rows(name, rates, usd_per_hour=len(name), **columns)


def draft(*sides, **target):
    return kb.Draft.start(kb.Results(run_of(*sides)), folder=scratch(), target=target)


def verdicts(*sides, **target):
    paper = draft(*sides, **target)
    decision, bill = paper.results.decision(), paper.bill().set_index("candidate")
    assert decision.equals(steps.decision(paper.bill()))
    words = bill["meets_target"].map({"yes": "meets", "no": "misses", "unsure": "unsure"})
    assert words.to_dict() == decision.set_index("candidate")["verdict"].to_dict()
    return bill["meets_target"][decision["candidate"]].to_dict()


def test_a_target_is_met_missed_or_left_unsure():
    found = verdicts(
        priced("costly and fast", [[400], [401], [402]]),
        priced("cheap", FAST),
        priced("slow", SLOW),
        priced("slow once", [[100]]),
        priced("noisy", [[100], [160], [250]]),
        priced("once", [[900, 901]]),
        priced("bursting", FAST, burst="network"),
        priced("paced", SLOW, offered_per_s=101),
        priced("starved", SLOW, bottleneck="load generator"),
        priced("crashing", FAST) + priced("crashing", [[1]], status="failed"),
        priced("dead", [[None]], status="failed"),
        records_per_s=120,
        headroom_pct=25,
    )
    assert list(found)[:2] == ["cheap", "costly and fast"]
    assert {name: verdict for name, verdict in found.items() if verdict != "unsure"} == {
        "cheap": "yes",
        "costly and fast": "yes",
        "slow": "no",
        "slow once": "no",
        "dead": "no",
    }


def test_a_latency_limit_counts_only_at_the_rate_needed():
    sides = [
        priced("the quick one", FAST, p99_ms=9.5),
        priced("flooded", FAST, p99_ms=900.5),
        priced("slow", SLOW, p99_ms=900.5, offered_per_s=101),
    ]
    target = {"records_per_s": 101, "p99_ms": 50}
    assert verdicts(*sides, **target) == {"the quick one": "yes", "flooded": "unsure", "slow": "no"}
    assert draft(*sides, **target).results.rank()["candidate"][0] == "the quick one"


@pytest.mark.parametrize("metric", ["", "p99_ms", "records_per_usd"])
def test_a_choice_that_misses_leads_by_no_metric(metric):
    sides = priced("a", SLOW, p99_ms=1.5), priced("the costly one", FAST, p99_ms=9.5)
    first, last = draft(*sides, records_per_s=150).results.rank(metric).itertuples()
    assert (first.candidate, last.candidate, last.standing) == ("the costly one", "a", "beaten")


def test_the_paper_opens_with_the_cheapest_that_meets_the_target():
    sides = priced("s", SLOW), priced("la", FAST), priced("huge", FAST)
    text = first_screen(run_of(*sides), target={"records_per_s": 150})
    assert "la is the cheapest, at $1,460 a month, for a peak of 150 records/s" in text
    assert "s cannot be recommended: the highest measured rate is below the target" in text


def test_without_prices_the_target_still_rules_choices_out():
    text = first_screen(run_of(rows("a", SLOW), rows("b", FAST)), target={"records_per_s": 150})
    assert "it met the target of 150 records/s" in text
    assert "a cannot be recommended" in text
