"""Figures that look sure and are not, and the cost that can be told where speed cannot."""

import pytest

import kafkabench as kb
from simulations import searches_hold
from synthetic import rows, table


def results(*row_lists):
    return kb.Results.from_table(table(*row_lists))


def searched(name, low, high, **columns):
    return rows(name, [[low]] * 3, search_low=low, search_high=high, **columns)


@pytest.mark.parametrize("named", [{}, {"search": "rate", "offered_per_s": 1}])
def test_searches_one_grid_step_apart_cannot_be_told_apart(named):
    found = results(
        searched("a", 100_000, 105_000, **named), searched("b", 105_000, 110_250, **named)
    )
    row = found.compare("records_per_s").iloc[0]
    assert (row.low_pct, row.high_pct) == pytest.approx((0, 10.25), abs=0.1)
    assert (row.verdict, row.remark) == ("inconclusive", "bracket")
    ends = found.summary().loc[0, ["low_per_s", "high_per_s"]]
    assert ends.tolist() == pytest.approx([100_000, 105_000])


def test_searches_that_found_no_limit_are_not_equivalent():
    row = results(searched("a", 5000, None), searched("b", 5000, None)).compare().iloc[0]
    assert (row.verdict, row.remark) == ("inconclusive", "no_limit")


def test_a_search_for_clients_has_no_grid():
    found = results(searched("a", 2, 8, search="clients"), searched("b", 4, 8, search="clients"))
    assert found.compare().iloc[0].low_pct == pytest.approx(100)


def test_the_intervals_of_searches_hold_at_half_a_percent_of_noise():
    assert min(searches_hold(400, 0.005)) >= 0.94


def timed(name, rates, p99_ms, **columns):
    cells = rows(name, [[rate] for rate in rates], latency_kind="send to ack", **columns)
    return [row | {"p99_ms": p99_ms + n / 10} for n, row in enumerate(cells)]


@pytest.mark.parametrize(
    ("rates", "columns", "verdict"),
    [
        ([1000, 1000, 1000], {"driver": "client"}, "inconclusive"),
        ([600, 700, 650], {}, "inconclusive"),
        ([600, 700, 650], {"offered_per_s": 1000}, "inconclusive"),
        ([999, 1000, 998], {"offered_per_s": 1000, "driver": "client"}, "better"),
        ([999, 1000, 998], {}, "better"),
    ],
)
def test_latency_gets_a_verdict_only_at_a_fixed_rate_that_was_held(rates, columns, verdict):
    found = results(timed("a", [1000] * 3, 90.5, **columns), timed("b", rates, 9.05, **columns))
    row = found.compare("p99_ms").iloc[0]
    assert (row.verdict, round(row.improvement_pct)) == (verdict, 90)
    assert ("needs a fixed rate" in str(row.note)) == (verdict == "inconclusive")


def test_of_two_machines_that_hold_one_rate_the_cheaper_wins():
    costly = rows("costly", [[999], [1000], [1000]], offered_per_s=1000, usd_per_hour=2)
    cheap = rows("cheap", [[1000], [998], [1000]], offered_per_s=1000, usd_per_hour=1)
    (row,) = results(costly, cheap).compare().itertuples()
    assert (row.metric, row.candidate, row.verdict) == ("records_per_usd", "cheap", "better")
    assert row.improvement_pct == pytest.approx(100, abs=0.1)


def test_two_fixed_rates_are_not_compared_by_cost():
    points = [
        rows("a", [[n]] * 3, offered_per_s=n, point=f"rate={n}", usd_per_hour=1) for n in (1, 2)
    ]
    assert results(*points).compare().empty
