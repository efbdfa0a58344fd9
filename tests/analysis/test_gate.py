"""The gate, through its command."""

import json

import mistune
import pytest

from helpers import quickly, text_of
from simulations import gate_passes, normal_noise
from synthetic import rows, table

PACED = {"offered_per_s": 100, "latency_kind": "send to ack"}


def side(name, level, wobble=0.002, **columns):
    return rows(name, [[level * (1 + n * wobble)] for n in (-1, 0, 1)], **columns)


def failed(name):
    return rows(name, [[None]], status="failed")


def imported(*sides):
    table(*sides).to_csv("results.csv", index=False)
    quickly("import", "results.csv", "--out", "run")
    return "run"


@pytest.mark.parametrize(
    ("sides", "status"),
    [
        ([side("old", 100), side("new", 99)], 0),
        ([side("old", 100), side("new", 90)], 1),
        ([side("old", 100), side("new", 99, 0.05)], 3),
        ([side("old", 100), side("new", 150), failed("new")], 1),
        ([side("old", 100), failed("new")], 1),
        ([side("old", 100), side("new", 150), failed("old")], 0),
        ([side("old", 100), side("new", 150), failed("old"), failed("new")], 3),
        ([side("old", 100), side("new", 100, bottleneck="load generator")], 3),
        ([rows("old", [[100]]), rows("new", [[200]])], 3),
        ([side("old", 100)], 3),
        ([side("old", 100, p99_ms=10.5, **PACED), side("new", 100, p99_ms=12.5, **PACED)], 1),
        ([side("old", 100, p99_ms=10.5), side("new", 110, p99_ms=99.5)], 0),
        (
            [
                side(n, v, point=p)
                for n, p, v in [
                    ("old", "a", 100),
                    ("old", "b", 100),
                    ("new", "a", 200),
                    ("new", "b", 80),
                ]
            ],
            1,
        ),
    ],
)
@pytest.mark.slow
def test_the_exit_status(work, sides, status):
    said = quickly("gate", imported(*sides), status=status).stdout
    assert said.splitlines()[-1].startswith({0: "Pass.", 1: "Fail.", 3: "Cannot tell."}[status])


def test_flags_and_formats(work):
    name = "<b>new|*</b> [x](y) @all"
    run = imported(side("old", 100, p99_ms=5.5), side(name, 95, p99_ms=5.5))
    quickly("gate", run, "--tolerance", "10%")
    quickly("gate", run, "--baseline", name)
    quickly("gate", run, "--tolerance", "nan", status=2)
    quickly("gate", run, "--metric", "p99", status=2)
    lenient = ["gate", run, "--tolerance", "10", "--metric", "records_per_s", "--metric"]
    assert "needs a fixed rate" in quickly(*lenient, "p99_ms", status=3).stdout
    assert "by p50_ms" in quickly(*lenient, "p50_ms", status=3).stdout

    found = json.loads(quickly("gate", run, "--format", "json", status=1).stdout)
    assert (found["outcome"], found["checks"][0]["improvement_pct"]) == ("fail", pytest.approx(-5))
    page = mistune.html(quickly("gate", run, "--format", "markdown", status=1).stdout)
    assert (page.count("<td"), "<b>" in page, "<a " in page) == (7, False, False)
    assert name in text_of(page).replace("\N{ZERO WIDTH SPACE}", "")


@pytest.mark.parametrize("most", [None, 10])
@pytest.mark.slow
def test_a_subject_just_beyond_the_tolerance_seldom_passes(most):
    assert gate_passes(300, 3.1, normal_noise(0.03), most) <= 0.05
    assert gate_passes(50, 0, normal_noise(0.003), most) >= 0.9
