"""Standings: by arithmetic, with sides that must not win, and in seeded races."""

import math

import numpy as np
import pytest
from scipy import stats

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of
from simulations import normal_noise, races, spread_over
from synthetic import rows, table


def side(name, level, wobble=0.003, **columns):
    return rows(name, [[level * (1 + n * wobble)] for n in (-1, 0, 1)], **columns)


def ranked(*sides, metric=None):
    return kb.Results.from_table(table(*sides)).rank(metric)


def standings(*sides, metric=None):
    found = ranked(*sides, metric=metric)
    return list(zip(found["candidate"] + found["point"], found["standing"], strict=True))


def test_the_bounds_are_one_sided_at_alpha_over_the_number_of_sides():
    a, b = side("a", 100, 0.01), side("b", 120, 0.02)
    logs = [np.log([row["records_per_s"] for row in each]) for each in (a, b)]
    low, high = stats.ttest_ind(*logs, equal_var=False).confidence_interval(1 - 2 * 0.05 / 2)
    leader, other = ranked(a, b).itertuples()
    assert (leader.candidate, leader.behind_pct, leader.standing) == ("b", 0, "best")
    assert (other.behind_low_pct, other.behind_high_pct) == pytest.approx(
        (-100 * math.expm1(high), -100 * math.expm1(low))
    )


def test_a_leader_is_best_once_no_other_can_be_better_by_the_margin():
    far = side("c", 70)
    assert standings(side("a", 100), side("b", 100.1), far) == [
        ("b", "best"),
        ("a", "in the running"),
        ("c", "beaten"),
    ]
    found = ranked(side("a", 100, 0.03), side("b", 101, 0.03), far)
    assert found["standing"].tolist() == ["in the running", "in the running", "beaten"]
    assert found["needs_clusters"].tolist() == [True, True, False]


def test_the_usual_metric_follows_prices_and_fixed_rates():
    assert ranked(side("a", 100, usd_per_hour=1), side("b", 110, usd_per_hour=1))["metric"][0] == (
        "records_per_s"
    )
    fast, cheap = side("fast", 150, usd_per_hour=2), side("cheap", 100, usd_per_hour=1)
    assert standings(fast, cheap)[0] == ("cheap", "best")
    assert standings(fast, cheap, metric="records_per_s")[0] == ("fast", "best")

    paced = {"offered_per_s": 100, "latency_kind": "send to ack"}
    slow, quick = side("slow", 100, p99_ms=9.5, **paced), side("quick", 100, p99_ms=4.5, **paced)
    found = ranked(slow, quick)
    assert (found["metric"][0], found["standing"][0]) == ("p99_ms", "best")
    assert found["behind_pct"][1] == pytest.approx(100 * (9.5 / 4.5 - 1))
    assert set(ranked(slow, quick, metric="records_per_s")["standing"]) == {"in the running"}


def test_machines_that_hold_one_rate_are_ranked_by_price():
    prices = {"costly": 2, "cheap": 1, "twin": 1}
    found = ranked(*(side(n, 100, offered_per_s=100, usd_per_hour=p) for n, p in prices.items()))
    assert found["standing"].tolist() == ["best", "in the running", "beaten"]


@pytest.mark.parametrize(
    ("flaw", "remark", "runner_up"),
    [
        (rows("a", [[None]], status="failed"), "failures", "in the running"),
        (rows("a", [[None]], status="failed", purpose="warmup"), "failures", "in the running"),
        (rows("a", [[200]], burst="network"), "burst", "in the running"),
        (side("a", 200, bottleneck="load generator"), "load_limited", "beaten"),
    ],
)
def test_a_flawed_leader_is_not_best_and_one_that_may_be_too_good_beats_nobody(
    flaw, remark, runner_up
):
    found = ranked(side("a", 200), flaw, side("b", 150), side("c", 100))
    assert found["standing"].tolist() == ["in the running", runner_up, "beaten"]
    assert found["remark"][0] == remark
    assert not found["needs_clusters"].any()


def test_the_page_cache_alone_bars_nobody():
    assert standings(side("a", 200, burst="page cache"), side("b", 100))[0] == ("a", "best")


def test_a_side_that_its_load_generator_held_back_is_not_beaten():
    found = standings(side("a", 200), side("b", 100, bottleneck="load generator"))
    assert found == [("a", "in the running"), ("b", "in the running")]


def test_sides_with_nothing_to_go_by():
    found = ranked(
        rows("dead", [[None]], status="failed"),
        side("a", 100, usd_per_hour=1),
        side("b", 100, usd_per_hour=2),
        side("unpriced", 500),
    ).set_index("candidate")
    assert found["standing"].to_dict() == {
        "a": "in the running",
        "b": "beaten",
        "unpriced": "in the running",
        "dead": "beaten",
    }
    assert found["note"][["unpriced", "dead"]].tolist() == ["it has no price", "every trial failed"]
    alone = ranked(rows("a", [[100]]), rows("b", [[200]]))
    assert (set(alone["standing"]), alone["remark"][1]) == ({"in the running"}, "one_cluster")


def test_a_point_that_ran_only_on_the_good_clusters_does_not_lead():
    everywhere = rows("a", [[210], [211], [100], [101]], point="n=1")
    early = rows("a", [[200], [200]], point="n=2")
    assert ranked(everywhere, early)["point"].tolist() == ["n=1", "n=2"]


def test_a_target_ranks_by_the_bill():
    run = FIXTURES / "four-codecs"
    found = rows_of("rank", run)
    bills = [(row["point"], round(float(row["usd_per_month"]), 2)) for row in rows_of("bill", run)]
    assert [(row["point"], float(row["value"])) for row in found] == bills
    assert [row["standing"] for row in found] == ["in the running"] * 2 + ["beaten"] * 2
    assert "usd_per_month" in quickly("rank", run, "--metric", "usd_a_month", status=2).stderr
    assert "behind_pct" in quickly("rank", run, "--metric", "p99_ms").stdout


def test_equal_bills_beat_nobody():
    found = kb.Results(FIXTURES / "run-format-1").rank()
    tied = found[found["behind_pct"] < 0.001]
    assert tied.duplicated("workload").any()
    assert "beaten" not in set(tied["standing"])


@pytest.mark.slow
def test_a_race_of_twelve_is_decided_rightly_with_few_clusters():
    found = races(100, spread_over(12, 60), normal_noise(0.03))
    assert (found.decided >= 0.95, found.wrong <= 0.05, found.clusters <= 40) == (True,) * 3, found


@pytest.mark.slow
def test_a_race_seldom_names_a_side_that_is_just_beyond_the_margin():
    assert races(100, spread_over(6, 3.1, 3.1), normal_noise(0.03)).wrong <= 0.05
