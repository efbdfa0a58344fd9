"""Warm-up classes, on recorded traces and on seeded synthetic ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import FIXTURES
from kafkabench.analysis.curves import curves
from kafkabench.analysis.steady_state import classify
from kafkabench.analysis.warmup import across_trials, slowdown
from kafkabench.store.records import Window
from synthetic import SHAPES, results_table, rows, trace


def recorded(name):
    return classify(pd.read_csv(FIXTURES / "traces" / f"{name}.csv")["records"].to_numpy(float))


@pytest.mark.parametrize("name", ["cold1", "cold2", "cold3"])
def test_a_trace_that_is_still_climbing_gets_no_steady_figure(name):
    assert (recorded(name).kind, recorded(name).steady_per_s) == ("unsteady", None)


def test_a_warm_broker_with_a_warm_client_is_flat():
    assert recorded("extra-warm-broker-warm-client").kind == "flat"


@pytest.mark.parametrize(
    ("name", "settles_s"),
    [
        ("warm1", 17),
        ("warm2", 17),
        ("warm3", 17),
        ("extra-cold3-135s", 62),
        ("extra-cold4-180s", 46),
    ],
)
def test_real_warm_ups_end_near_their_model_labelled_times(name, settles_s):
    assert (recorded(name).kind, recorded(name).steady_from_s) == (
        "warmup",
        pytest.approx(settles_s, abs=10),
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_synthetic_traces(shape):
    rng, (_, start, change_s) = np.random.default_rng(0), SHAPES[shape]
    courses = [classify(trace(shape, rng)) for _ in range(500)]
    if change_s:
        kind = "warmup" if start < 1 else "slowdown"
        assert (
            np.mean([c.kind == kind and abs(c.steady_from_s - change_s) <= 15 for c in courses])
            >= 0.85
        )
    else:
        assert np.mean([c.kind in ("warmup", "slowdown") for c in courses]) <= 0.1
        assert np.mean([c.kind == "flat" for c in courses]) >= 0.9


@given(st.lists(st.integers(0, 10**7), max_size=80))
def test_the_class_does_not_depend_on_the_unit(values):
    series = np.array(values, float)
    course = classify(series)
    assert course.kind == classify(series * 1024).kind
    assert (course.kind == "too short") == (len(values) < 20)
    assert (
        course.steady_per_s is None
        or min(values) - 1e-6 <= course.steady_per_s <= max(values) + 1e-6
    )


def test_clients_are_added_only_while_all_ran():
    windows = [
        Window("producer", name, 5 * n, 5, rate * 5)
        for name, rate, k in (("a", 10, 4), ("b", 30, 2))
        for n in range(k)
    ]
    (curve,) = curves(pd.DataFrame(windows).assign(trial="t"))
    assert (curve.step_s, curve.per_s.tolist()) == (5, [40, 40])


def test_first_against_later_and_the_slowdown():
    began = {"started_at": "2026-01-01T00:00:00+00:00"}
    trials = results_table(
        rows("a", [[50]], purpose="warmup", sequence=1, point="records=1", records=1, **began),
        rows("a", [[100]], sequence=2, point="records=1", records=1, **began),
        rows("a", [[80]], sequence=3, point="records=9", records=9, **began),
    )
    assert across_trials(trials)["first_pct"].tolist() == pytest.approx([-50])
    assert slowdown(trials)["change_pct"].tolist() == pytest.approx([0, -20])


def test_a_first_probe_is_not_held_against_a_later_step_with_more_clients():
    search = {"started_at": "2026-01-01T00:00:00+00:00", "search": "clients"}
    trials = results_table(
        rows("a", [[50]], purpose="probe", sequence=1, client_count=1, **search),
        rows("a", [[100]], sequence=2, client_count=2, **search),
    )
    assert across_trials(trials).empty
