"""Races: their plan and their rounds on stored trials, and one on real Kafka."""

import json
import signal
from datetime import timedelta
from pathlib import Path

import nbformat
import pytest

import kafkabench as kb
from helpers import (
    ROOT,
    assert_nothing_left,
    clusters_of,
    in_background,
    kafkabench,
    quickly,
    rows_of,
    text_of,
    wait_for,
    write,
)
from kafkabench.planning import order
from kafkabench.running.runner import Runner
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Resource, Role, now
from lab import outside_admin
from papers import whitepaper

STUDY = """
clusters: {until: decided, most: 5}
warmup: none
cluster: {heap: 300m, price: {amount: 1}}
candidates: [{name: a}, {name: b}, {name: c}, {name: d}]
workloads: [{name: w, records: 1000}]
"""


@pytest.fixture
def stand_in(work, monkeypatch):
    """Have the runner store these rates, round by round, in place of running its notebooks."""
    rates = {}

    def execute(runner, folder, *_):
        record = folder.record
        folder.note(Resource(kind="nothing", name="nothing", removed=True))
        folder.update(state="running", created_at=now() - timedelta(hours=1))
        for planned in kb.Cluster.open(runner.run.path, folder.id).pending("produce"):
            point = planned.point
            series = rates[point.label or record.candidate]
            if series is None:
                raise kb.KafkabenchError("no machines")
            role = Role(role="producer", records_per_s=series[(record.round - 1) % len(series)])
            facts = {"workload": point.workload, "point": point.label, "point_key": point.key}
            facts |= {"settings": point.load.settings(), "looks": runner.study.looks}
            facts |= {"purpose": "measure", "block": planned.block, "phase": "produce"}
            folder.save_trial(folder.begin_trial(**facts, status="ok", roles=[role]))
        folder.update(state="removed", removed_at=now())

    monkeypatch.setattr(Runner, "_execute", execute)
    monkeypatch.setattr("kafkabench.running.doctor.blocked_candidates", lambda _: {})
    return rates


def race(*sets, status=0):
    write("study.yml", STUDY)
    flags = [word for each in sets for word in ("--set", each)]
    return quickly("run", "study.yml", "--out", "run", "--no-report", *flags, status=status).stderr


def clusters_of_each(run="run"):
    names = [folder.record.candidate for folder in clusters_of(run)]
    return {name: names.count(name) for name in sorted(names)}


def test_plan_gives_the_least_and_the_most(work):
    write("study.yml", STUDY)
    plan = json.loads(quickly("plan", "study.yml", "--format", "json").stdout)
    assert (plan["least_clusters"], plan["clusters"]) == (8, 20)
    assert plan["least_cost_usd"] == pytest.approx(0.4 * plan["cost_usd"], rel=0.01)
    between = f"max_cost_usd={plan['cost_usd'] / 2}"
    assert "at least 8 and at most 20" in quickly("plan", "study.yml", "--set", between).stdout
    few = ["--set", "clusters=3", "--set", "cluster.instance_type=t3.large"]
    assert "clusters to 5 or more" in quickly("plan", "study.yml", *few).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("clusters.until=won", "'decided' or 'gate'"),
        ("clusters.mots=3", 'Did you mean "most"'),
        ("clusters.most=1", "most: input should be greater"),
        ("clusters=0", "clusters: "),
        ("clusters.metric=p99", 'Did you mean "p99_ms"'),
        ("clusters.metric=usd_per_month", "needs a target"),
        ("clusters.metric=[p99_ms, p50_ms]", "one metric"),
        ("candidates=[{name: a}]", "two candidates, or a sweep"),
    ],
)
def test_a_race_that_cannot_be_run_is_refused(work, change, message):
    write("study.yml", STUDY)
    said = quickly("plan", "study.yml", "--set", change, status=2).stderr
    assert (message in said, said.count("\n")) == (True, 1), said


@pytest.mark.slow
def test_a_race_that_ends_open_says_who_is_left_and_what_choosing_could_cost(stand_in):
    stand_in.update(a=[100, 108], b=[107, 100], c=[20, 21], d=[10, 11])
    said = race()
    assert clusters_of_each() == {"a": 5, "b": 5, "c": 2, "d": 2}
    assert "Race: round 3 of at most 5. Still in: a and b." in said
    cost = -float(rows_of("rank", "run")[1]["behind_low_pct"])
    ending = f"Still in: b and a. No other can be better than b by more than {cost:.1f}%."
    assert ending in said
    status = quickly("status", "run").stdout
    assert (ending in status, "Carry on" in status) == (True, False)

    results = kb.Results("run")
    last = results.race().query("measured").groupby("candidate")["round"].max()
    assert last.to_dict() == clusters_of_each()
    paper = whitepaper("run")
    assert "was a race" in text_of(paper.findings().html)
    assert "round by round" in text_of(paper.results().html)

    # The data chose when to stop, so every interval is wider than the same trials would get.
    plain = kb.Results.from_table(results.trials.drop(columns="looks"))
    raced, usual = (each.summary().set_index("candidate")["low_per_s"] for each in (results, plain))
    assert (raced - usual < 0).all()


def test_one_candidate_races_its_settings(stand_in):
    stand_in.update({"acks=0": [100, 107, 104], "acks=1": [107, 100, 103], "acks=all": [9]})
    race("candidates=[{name: a}]", "workloads.w.sweep={acks: [0, 1, all]}")
    counts = kb.Results("run").rank().set_index("point")["clusters"]
    assert counts.to_dict() == {"acks=0": 5, "acks=1": 5, "acks=all": 3}


@pytest.mark.slow
def test_a_cluster_that_is_added_manually_does_not_use_up_a_round(stand_in):
    stand_in.update(a=[100, 108], b=[107, 100], c=[20, 21], d=[10, 11])
    race("max_cost_usd=11")
    run = RunFolder(Path("run"))
    order.include_in_plan(run, run.study(), order.Slot("a", 6))
    quickly("resume", "run", "--max-cost-usd", "100", "--no-report")
    assert clusters_of_each() == {"a": 6, "b": 5, "c": 2, "d": 2}


@pytest.mark.slow
def test_the_cap_ends_a_race_and_a_higher_one_lets_it_go_on(stand_in):
    stand_in.update(a=[100, 108], b=[107, 100], c=[20, 21], d=[10, 11])
    assert "Another round would exceed max_cost_usd" in race("max_cost_usd=11")
    assert sum(clusters_of_each().values()) == 10
    assert "Carry on" in quickly("status", "run").stdout
    quickly("resume", "run", "--max-cost-usd", "13", "--no-report")
    assert sum(clusters_of_each().values()) == 12


def test_a_candidate_with_no_machines_holds_nobody_up_and_catches_up_on_resume(stand_in):
    stand_in.update(a=[100, 101], b=None, c=[20, 21], d=[10, 11])
    assert "kafkabench resume run" in race(status=1)
    assert clusters_of_each() == dict.fromkeys("abcd", 2)
    stand_in.update(b=[300, 301])
    assert "b is best" in quickly("resume", "run", "--no-report").stderr


@pytest.mark.parametrize(("new", "clusters", "status"), [([50], 3, 1), ([100, 101, 102], 4, 0)])
@pytest.mark.slow
def test_a_race_runs_until_its_gate_is_decided(stand_in, new, clusters, status):
    stand_in.update(a=[100, 101, 102], b=new)
    race("candidates=[{name: a}, {name: b}]", "clusters.until=gate")
    assert clusters_of_each() == {"a": clusters, "b": clusters}
    quickly("gate", "run", status=status)
    assert kb.Results("run").race()["standing"].iloc[-1] == ["pass", "fail"][status]


SET_QUOTA = """
import subprocess
record = bench._deployment.record
quota = {{"fast": 3e6, "second": 7e5, "slow": 6e4, "slowest": 5e4}}[record.candidate]
quota *= [0.76, 1.32, 1][record.round - 1]  # so that two clusters cannot separate the first two
command = f"quota limited {{quota}}"
argv = [*{admin!r}, bench._deployment.bootstrap]
tries = (subprocess.run(argv, input=command, text=True, capture_output=True) for _ in range(3))
assert any(not (done := each).returncode for each in tries), done.stderr
"""


@pytest.mark.kafka
def test_a_real_race_drops_the_slow_survives_ctrl_c_and_names_the_fastest(work):
    notebook = nbformat.read(ROOT / "notebooks/02_tune.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(SET_QUOTA.format(admin=outside_admin())))
    write("notebooks/02_tune.ipynb", nbformat.writes(notebook))
    write("study.yml", """
        clusters: {until: decided, most: 3}
        warmup: none
        cluster: {heap: 300m, settings: {quota.window.num: 1}}
        candidates: [{name: slow}, {name: second}, {name: fast}, {name: slowest}]
        workloads:
          - name: w
            driver: wire
            duration: 1500ms
            topic: {partitions: 1}
            producers: {record_bytes: 1000, settings: {client.id: limited, batch.size: 8KiB}}
    """)  # fmt: skip
    runner = in_background("run", "study.yml", "--out", "run", "--no-report")
    wait_for(lambda: runner.poll() is not None or len(clusters_of("run")) > 8, 600)
    runner.send_signal(signal.SIGINT)
    said = runner.communicate(timeout=90)[0]
    assert "kafkabench resume run" in said, said
    assert "Still in: second and fast" in quickly("status", "run").stdout

    assert "fast is best" in kafkabench("resume", "run", "--no-report").stderr
    ranked = [(r["candidate"], r["clusters"], r["standing"]) for r in rows_of("rank", "run")]
    assert ranked[:2] == [("fast", "3", "best"), ("second", "3", "beaten")]
    assert [row[1:] for row in ranked[2:]] == [("2", "beaten")] * 2
    assert_nothing_left("run")
