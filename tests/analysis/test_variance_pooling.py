"""Borrowed variance, against arithmetic and seeded simulation."""

import math

import numpy as np
import pytest
from scipy import stats

from simulations import azure_noise, comparisons, normal_noise
from synthetic import compared, results_table, rows

LOGS = np.random.default_rng(1).normal(0, 0.03, (4, 3))


def reach(row):
    return math.log((1 + row.high_pct / 100) / (1 + row.low_pct / 100)) / 2


def test_sides_on_their_own_clusters_borrow_one_degree_of_freedom():
    sides = [rows(name, np.exp(logs)[:, None]) for name, logs in zip("abcd", LOGS, strict=True)]
    own = LOGS.var(axis=1, ddof=1)
    a, b = (((own.sum() - own[n]) / 3 + 2 * own[n]) / 3 / 3 for n in (0, 1))
    dof = (a + b) ** 2 / (a**2 / 3 + b**2 / 3)
    wanted = stats.t.ppf(1 - 0.05 / 3 / 2, dof) * math.sqrt(a + b)
    assert reach(compared(results_table(*sides)).iloc[0]) == pytest.approx(wanted)


def test_sides_on_the_same_clusters_borrow_two_from_the_rest_of_the_residual():
    sides = [rows("a", np.exp(logs)[:, None], point=f"n={n}") for n, logs in enumerate(LOGS)]
    residual = LOGS - LOGS.mean(axis=0) - LOGS.mean(axis=1, keepdims=True) + LOGS.mean()
    own = np.var(LOGS[1] - LOGS[0], ddof=1)
    others = 2 * ((residual**2).sum() - own) / 4
    wanted = stats.t.ppf(1 - 0.05 / 3 / 2, 4) * math.sqrt((2 * others + 2 * own) / 4 / 3)
    assert reach(compared(results_table(*sides)).iloc[0]) == pytest.approx(wanted)


def test_two_candidates_borrow_nothing_from_their_other_points_or_workloads():
    def first_reach(other_noise):
        cells = [rows(name, np.exp(LOGS[n])[:, None], point="n=1") for n, name in enumerate("ab")]
        for where in ({"point": "n=2"}, {"point": "n=1", "workload": "other"}):
            cells += [rows(name, np.exp(other_noise * LOGS[2])[:, None], **where) for name in "ab"]
        return reach(compared(results_table(*cells)).iloc[0])

    assert first_reach(1) == pytest.approx(first_reach(10))


@pytest.mark.parametrize("same_clusters", [False, True])
@pytest.mark.parametrize(
    "noise", [normal_noise(0.03), azure_noise("postgres_write_D8s_v5")], ids=["normal", "azure"]
)
@pytest.mark.slow
def test_six_sides_get_narrower_intervals_that_all_hold(noise, same_clusters):
    found = comparisons(400, noise, same_clusters=same_clusters)
    assert found.all_hold >= 0.94
    assert found.reach <= 0.75 * found.reach_unborrowed
