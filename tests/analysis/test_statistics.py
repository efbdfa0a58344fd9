"""Intervals, verdicts, variance and cost, against scipy, arithmetic and seeded simulation."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kafkabench import steps
from kafkabench.analysis.compare import scale_up
from kafkabench.analysis.intervals import clusters_to_detect
from kafkabench.analysis.summary import cost, summary
from kafkabench.analysis.variance import outliers, variance
from kafkabench.study.comparisons import Comparison
from synthetic import compared, noisy, pairs_of, results_table, rows

SPEED = ["records_per_s"]
_rates = st.lists(
    st.lists(st.integers(100, 10**6).map(float), min_size=1, max_size=3), min_size=2, max_size=5
)


def first(trials, metric="records_per_s", **options):
    return compared(trials, metrics=[metric], **options).iloc[0]


def experiments(count, levels, clusters, rng, comparisons=()):
    """Many seeded experiments in one table. Each is a workload, and is judged on its own."""
    trials = results_table(
        *(
            rows(name, noisy(rng, level, clusters), workload=f"w{number}")
            for number in range(count)
            for name, level in levels.items()
        )
    )
    estimates = steps.estimate(pairs_of(trials, comparisons), trials, "records_per_s")
    return steps.judge(estimates, families=["workload"])


@pytest.mark.parametrize("clusters", [3, 5, 10])
@pytest.mark.slow
def test_intervals_hold_the_truth_95_times_in_100(clusters):
    found = experiments(600, {"a": 100, "b": 110}, clusters, np.random.default_rng(clusters))
    assert len(found) == 600
    assert 0.93 <= ((found["low_pct"] <= 10) & (found["high_pct"] >= 10)).mean() <= 0.98


def test_six_identical_candidates_rarely_get_a_winner():
    names = "abcdef"
    every_pair = [Comparison(subject=a, baseline=b) for a in names for b in names if a < b]
    found = experiments(500, dict.fromkeys(names, 100), 5, np.random.default_rng(0), every_pair)
    wrong = found["verdict"].isin(["better", "worse"]).groupby(found["workload"]).any()
    assert (len(found), 0 < wrong.mean() <= 0.055) == (15 * 500, True)


@settings(max_examples=20)
@given(_rates, _rates)
@pytest.mark.slow
def test_welch_agrees_with_scipy_and_reverses(a, b):
    levels = [[np.mean(np.log(trials)) for trials in side] for side in (b, a)]
    row = first(results_table(rows("a", a), rows("b", b)))
    if min(map(np.std, levels)) > 1e-3:
        low, high = stats.ttest_ind(*levels, equal_var=False).confidence_interval()
        assert (row.low_pct, row.high_pct) == pytest.approx(
            (100 * math.expm1(low), 100 * math.expm1(high))
        )
    back = first(results_table(rows("b", b), rows("a", a)))
    assert (1 + row.improvement_pct / 100) * (1 + back.improvement_pct / 100) == pytest.approx(1)
    assert (row.verdict == "better") <= (row.low_pct > 0)


def test_points_on_the_same_clusters_are_paired():
    plain, packed = [[100], [200], [400]], [[110], [221], [438]]
    row = first(
        results_table(rows("a", plain, point="codec=none"), rows("a", packed, point="codec=lz4"))
    )
    low, high = stats.ttest_rel(np.log(packed).ravel(), np.log(plain).ravel()).confidence_interval()
    assert (row.candidate, row.baseline, row.method, row.verdict) == (
        "codec=lz4",
        "codec=none",
        "paired t",
        "better",
    )
    assert (row.low_pct, row.high_pct) == pytest.approx(
        (100 * math.expm1(low), 100 * math.expm1(high))
    )


def test_a_resumed_cluster_is_one_replicate_and_pairs_stay_within_a_deployment():
    whole = [
        rows("a", [[100], [100]], point="codec=none"),
        rows("a", [[110], [110]], point="codec=lz4"),
    ]
    again = rows("a", [[5000]], point="codec=lz4", cluster="rebuilt")
    row = first(results_table(*whole, again))
    assert (row.clusters, row.improvement_pct) == (2, pytest.approx(10))
    assert summary(results_table(*whole, again))["clusters"].tolist() == [2, 2]


def test_one_cluster_gives_no_interval_but_a_range():
    trials = results_table(rows("a", [[100, 101, 102]]), rows("b", [[200, 201, 202]]))
    row = first(trials)
    assert math.isnan(row.low_pct)
    assert (row.verdict, row.note) == ("inconclusive", "one cluster gives no interval")
    assert summary(trials)[["min_per_s", "max_per_s"]].to_numpy().tolist() == [
        [100, 102],
        [200, 202],
    ]


@pytest.mark.parametrize(
    ("subject", "verdict"),
    [
        ([101, 101.1, 101.2], "equivalent"),
        ([120, 121, 122], "better"),
        ([80, 81, 82], "worse"),
        ([90, 105, 120], "inconclusive"),
    ],
)
def test_verdicts(subject, verdict):
    row = first(
        results_table(rows("a", [[100], [100.1], [100.2]]), rows("b", [[rate] for rate in subject]))
    )
    assert row.verdict == verdict
    assert verdict != "inconclusive" or row.clusters_needed > 3


def test_failed_trials_enter_no_mean_and_bar_a_win():
    good = [rows("a", [[100], [101], [102]]), rows("b", [[200], [201], [202]])]
    row = first(
        results_table(
            *good,
            rows("b", [[1]], status="failed", purpose="warmup"),
            rows("a", [[1]], purpose="warmup"),
        )
    )
    assert (row.verdict, row.failed, round(row.improvement_pct)) == ("inconclusive", 1, 99)
    assert (
        first(results_table(*good, rows("b", [[1]], status="failed", interrupted=True))).verdict
        == "better"
    )


def test_latency():
    def latencies(name, values, kind="send to ack"):
        return [
            row | {"p99_ms": v, "latency_kind": kind}
            for row, v in zip(rows(name, [[1]] * 3), values, strict=True)
        ]

    base = latencies("a", [10.1, 10.2, 10.3])
    row = first(results_table(base, latencies("b", [5.05, 5.1, 5.15])), "p99_ms")
    assert (row.improvement_pct, row.verdict) == (pytest.approx(50), "better")
    assert "value of 0" in first(results_table(base, latencies("b", [0, 1, 1])), "p99_ms").note
    assert (
        "different kinds"
        in first(results_table(base, latencies("b", [1, 1, 1], "end to end")), "p99_ms").note
    )
    assert (
        first(results_table(latencies("a", [2, 2, 2]), latencies("b", [1, 1, 1])), "p99_ms").verdict
        == "inconclusive"
    )


def test_sides_select_by_factor_and_match_in_the_others():
    cells = [
        rows(f"{cpu} {jdk}", [[rate]], **{"set.cpu": cpu, "set.jdk": jdk})
        for cpu, jdk, rate in [
            ("arm", "17", 110),
            ("arm", "21", 240),
            ("x86", "17", 100),
            ("x86", "21", 200),
        ]
    ]
    found = compared(
        results_table(*cells),
        [Comparison(subject={"cpu": "arm"}, baseline={"cpu": "x86"})],
        metrics=SPEED,
    )
    assert found[["candidate", "baseline"]].to_numpy().tolist() == [
        ["arm 17", "x86 17"],
        ["arm 21", "x86 21"],
    ]
    assert found["improvement_pct"].tolist() == pytest.approx([10, 20])


def test_both_means_across_points():
    cells = [
        rows(n, [[r]] * 2, point=p)
        for n, p, r in [("a", "n=1", 100), ("a", "n=2", 100), ("b", "n=1", 200), ("b", "n=2", 50)]
    ]
    found = compared(results_table(*cells), metrics=SPEED).set_index("scope")["improvement_pct"]
    assert (found["mean"], found["overall"]) == pytest.approx((25, 0))


def test_cost_units_and_the_split_into_price_and_speed():
    small = rows(
        "small",
        [[1e6]],
        cost_per_hour=1.2,
        broker_cost_per_hour=0.4,
        currency="USD",
        mib_per_s=100.0,
    )
    large = rows("large", [[1.5e6]], cost_per_hour=7.2, currency="USD")
    trials = results_table(small, large, rows("unpriced", [[1e6]]))
    costs = cost(trials).set_index("candidate")
    assert list(costs.index) == ["small", "large"]
    units = [
        "records_per_s_per_broker_usd_hour",
        "usd_per_billion_records",
        "million_records_per_cent",
        "usd_per_month_per_mib_s",
    ]
    assert costs.loc["small", units].tolist() == pytest.approx([2.5e6, 1 / 3, 30, 8.76])
    found = compared(trials, metrics=["records_per_usd"])
    assert found[["improvement_pct", "speed_pct", "price_pct"]].to_numpy().tolist() == [
        pytest.approx([-75, 50, -250 / 3])
    ]
    assert scale_up(found)["cost_multiple"].tolist() == [6]


def test_two_currencies_are_not_compared():
    trials = results_table(
        rows("a", [[1]], cost_per_hour=1, currency="USD"),
        rows("b", [[1]], cost_per_hour=1, currency="EUR"),
    )
    row = first(trials, "records_per_usd")
    assert math.isnan(row.improvement_pct)
    assert "no exchange rate" in row.note
    assert cost(trials)["eur_per_billion_records"].notna().tolist() == [False, True]


def test_variance_splits_between_clusters_and_trials():
    row = variance(
        results_table(rows("a", noisy(np.random.default_rng(1), 100, 400, 4))), "records_per_s", 5
    ).iloc[0]
    assert (row.between_clusters_cv_pct, row.between_trials_cv_pct) == pytest.approx(
        (3, 1.5), rel=0.1
    )
    assert (row.cv_pct, row.cluster_share_pct) == pytest.approx((math.hypot(3, 1.5), 80), rel=0.1)


def test_the_clusters_said_to_be_needed_find_the_difference_four_times_in_five():
    rng, needed = (
        np.random.default_rng(2),
        clusters_to_detect(0.03 * math.sqrt(2), math.log(1.05), sides=2),
    )
    sides = rng.normal(0, 0.03, (2, 4000, needed))
    assert (
        0.78
        < np.mean(stats.ttest_ind(sides[0] + math.log(1.05), sides[1], axis=1).pvalue < 0.05)
        < 0.88
    )


def test_outliers_are_shown_and_kept():
    trials = results_table(rows("a", [[100, 101, 99], [100, 102, 40]]))
    assert outliers(trials, "records_per_s")["value"].tolist() == [40]
    assert variance(trials, "records_per_s", 5)["trials"].tolist() == [6]


def test_a_setting_is_held_against_its_default_whichever_ran_first():
    found = compared(
        results_table(
            rows("a", [[120]], point="linger.ms=50"), rows("a", [[100]], point="linger.ms=default")
        )
    )
    assert found[["candidate", "improvement_pct"]].to_numpy().tolist() == [
        ["linger.ms=50", pytest.approx(20)]
    ]
