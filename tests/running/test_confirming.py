"""`run` on a study with no workloads: its trials, its further rounds, its plan and its paper."""

import json
import re
import shutil

import pandas as pd
import pytest
from weasyprint import HTML

import kafkabench as kb
from bills import with_sets
from helpers import FIXTURES, ROOT, assert_nothing_left, kafkabench, quickly, rows_of, write
from kafkabench.costing.choices import PlanTrials
from kafkabench.costing.savings.latency import latency_of
from kafkabench.planning.confirmation import study_to_run
from kafkabench.report.publishing import TEMPLATES
from kafkabench.running.runner import Runner
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Role, now
from papers import first_screen, page_of

QUICKSTART, STORED = ROOT / "params/quickstart.yml", FIXTURES / "confirmed-plan"
# The stored run is without its time series, which are large.
pytestmark = pytest.mark.filterwarnings(r"ignore:.*\.csv is missing")
# As a scan writes it, so that no sample has to be screened.
STUDY = """
    target:
      instance_type: m7g.large
      retention: 7d
      p99_ms: 100
      without: [disk_type, instance_type, managed]
      topics:
        - name: clicks
          bytes_in_mib_per_s: 16
          compression: none
          partitions: 48
          producers: 48
          keyed_pct: 0
          record_bytes: 373
          sample: clicks.jsonl
          sampled_ratios: {12: {none: [1, 0], zstd: [3, 5]}}
        - {name: quiet, bytes_in_mib_per_s: 1, partitions: 6}
    confirm: {topics: 1}
"""
ALL = ["compression", "follower_fetch", "rack_aware_producers", "tiered_storage"]


@pytest.fixture
def study(work):
    shutil.copy(ROOT / "params/quickstart/clicks.jsonl", work)
    return write("study.yml", STUDY)


@pytest.fixture
def run_with(study, monkeypatch):
    """Run the study with trials whose p99 is a function of their changes, in place of Kafka."""

    def run(p99_of, *changes, spread=1.02, held=True, records_per_batch=12):
        def execute(runner, folder, *_):
            folder.update(state="running")
            for planned in kb.Cluster.open(runner.run.path, folder.id).pending("consume"):
                point, is_measured = planned.point, planned.purpose == "measure"
                made = runner.study.confirmation.variants[point.workload]
                p99 = p99_of(made) * spread ** (folder.record.round % 3 - 1)
                both = {"records": 9000, "records_per_s": 900, "mib_per_s": 0.3, "p99_ms": p99}
                written = Role(
                    role="producer",
                    compression_ratio=4 if "compression" in made else 1,
                    ratio_basis="log size",
                    records_per_batch=records_per_batch,
                    own_rack_pct=95 if "rack_aware_producers" in made else 30,
                    **both,
                )
                read = Role(role="consumer", own_rack_pct=90, **both)
                facts = {"workload": point.workload, "point": "", "point_key": point.key}
                facts |= {"purpose": planned.purpose, "block": planned.block, "topic": "clicks"}
                facts |= {"duration_s": 30}
                if is_measured:
                    trial = folder.begin_trial(
                        **facts, status="ok", held=held, roles=[written, read]
                    )
                    folder.save_trial(trial)
            folder.update(state="removed", removed_at=now())

        monkeypatch.setattr(Runner, "_execute", execute)
        monkeypatch.setattr("kafkabench.running.doctor.blocked_candidates", lambda _: {})
        quickly("run", study, "--out", "run", "--no-report", *with_sets(changes))
        measured = set(kb.Results("run").trials["workload"].str.removesuffix("/clicks"))
        return kb.Results("run").savings().set_index("change"), measured

    return run


def taken(plan):
    return list(plan.dropna(subset="saves_usd").index)


def test_the_trials_keep_each_partitions_rate_and_batch_and_differ_only_in_the_plan(study):
    made = study_to_run(study)
    today, planned = (workload.per_topic()[0] for workload in made.workloads[:2])
    per_partition = 16 * 2**20 / today.producers.mean_bytes / 48
    assert today.producers.rate / today.topic.partitions == pytest.approx(per_partition, rel=0.001)
    gathered = int(today.producers.settings["linger.ms"]) / 1000 * today.producers.rate / 3
    assert 1 + gathered == pytest.approx(12, abs=0.5)
    assert dict(planned.settings().items() - today.settings().items()) == {
        "compression.type": "zstd",
        "follower_fetch": "true",
        "rack_aware": "true",
        "local_retention": "10s",
    }
    (cluster,) = made.candidates
    assert (cluster.provider.kind, cluster.brokers, cluster.racks) == ("local", 3, 3)
    blank = study_to_run(study, {"cluster": {"racks": None, "tiered_storage": None}})
    assert blank.candidates == made.candidates
    assert made.is_same_as(study_to_run(study))
    assert not made.is_same_as(study_to_run(study, {"target.p99_ms": 99}))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("cluster.provider={kind: existing, bootstrap: 'prod:9092'}", "only on a cluster that"),
        ("candidates=[{name: a}, {name: b}]", "several candidates but no workloads"),
        (f"target.without={[*ALL, 'managed']}", "no change that trials can measure"),
        ("target.without=tiering", 'There is no change "tiering"'),
        ("clusters={until: decided}", "a race needs workloads"),
        ("cluster={brokers: 2, racks: 2}", "would have 2 racks, but target.zones is 3"),
        ("confirm.topic=2", 'Did you mean "topics"'),
        ("confirmation={}", 'unknown key "confirmation"'),
        ("target.topics.clicks.sample=gone.jsonl", 'The sample of "clicks" cannot be used'),
        ("workloads={name: w, records: 1}", "confirm is only for a study that has no workloads"),
    ],
)
def test_a_plan_that_cannot_be_measured_is_refused_before_anything_starts(study, change, cause):
    assert cause in quickly("run", study, "--out", "run", "--set", change, status=2).stderr
    assert not (study.parent / "run").exists()


def test_a_change_that_the_cluster_cannot_make_is_left_out_and_named(study):
    changes = ["cluster.tiered_storage=false", "load_generators.kafka=4.1.1"]
    said = quickly("plan", study, *with_sets(changes)).stdout
    assert "with better compression and follower fetching, on a new cluster" in said
    assert "leave out tiered_storage, because cluster.tiered_storage names no plug-in" in said
    assert "leave out rack_aware_producers, because the load generators" in said


def test_a_topic_that_is_tiered_today_is_replayed_untiered_where_the_cluster_cannot_tier(study):
    made = study_to_run(study, {"target.local_retention": "1h", "cluster.tiered_storage": False})
    assert not any("local_retention" in w.per_topic()[0].settings() for w in made.workloads)
    assert "leave out tiered_storage" in made.confirmation.notes[-1]


def test_large_rare_records_keep_their_rate_and_long_names_stay_apart(study):
    keys = {"bytes_in_mib_per_s": 1, "record_bytes": 2**19, "producers": 24, "partitions": 3}
    topics = [keys | {"name": "x" * 200 + end} for end in "ab"]
    trickle = {"name": "trickle", "bytes_in_mib_per_s": 0.001}
    made = study_to_run(study, {"target.topics": [*topics, trickle], "confirm.topics": 3})
    assert [load.producers.rate for load in made.workloads[0].per_topic()] == [2, 2]


def test_a_topic_without_a_p99_does_not_hide_another_that_breaks_the_limit(study):
    made = study_to_run(study, {"confirm.topics": 2}).confirmation

    def verdict(p99):
        row = {"variant": "today", "added_linger_ms": 0, "failed": 0, "held": True}
        timed = {"p99_ms": p99, "p99_ms_low": p99 - 5, "p99_ms_high": p99 + 5}
        table = pd.DataFrame([row | {"topic": "clicks"} | timed, row | {"topic": "quiet"}])
        return latency_of(PlanTrials(made, table), frozenset(), 100)

    assert (verdict(900).within_limit, verdict(50).within_limit) == ("no", "unsure")
    assert verdict(50).why.startswith("quiet had too few records")


def test_measured_ratios_and_shares_replace_the_calculated_ones(run_with):
    plan, measured = run_with(lambda _: 50)
    assert (taken(plan), measured) == (ALL, {"today", "planned"})
    assert list(plan["basis"]) == ["measured"] * 3 + ["calculated"]
    assert set(plan["within_p99"]) == {"yes"}
    usd_per_mib_s, last = 0.02 * 730 * 3600 / 1024, plan.iloc[-1]
    # clicks shrinks from 16 to 4 MiB/s. The quiet topic has keys, and was not replayed.
    assert last["consumer_traffic_usd"] == pytest.approx(4 * 0.10 * usd_per_mib_s)
    assert last["producer_traffic_usd"] == pytest.approx((4 * 0.05 + 2 / 3) * usd_per_mib_s)
    assert plan.loc["follower_fetch", "measured_pct"] == pytest.approx(80)
    (today,) = rows_of("bill", "study.yml")
    assert last["today_usd"] == pytest.approx(float(today["usd_per_month"]))

    fewer = kb.Results("run").savings(replicas=2).set_index("change")
    assert fewer.loc["follower_fetch", "basis"] == "calculated"
    fanned = kb.Results("run").savings(**{"topics.quiet.consumer_groups": 36}).set_index("change")
    assert fanned.loc["follower_fetch", "measured_pct"] == pytest.approx(10)

    other = kb.Results("run").savings(without="tiered_storage")
    assert (set(other["within_p99"]), other["planned_p99_ms"].isna().all()) == ({"unsure"}, True)


@pytest.mark.parametrize(
    ("changes", "records_per_batch"), [(["target.topics.clicks.sample=null"], 12), ([], 40)]
)
def test_a_ratio_of_other_records_or_other_batches_is_not_used(
    run_with, changes, records_per_batch
):
    plan, _ = run_with(lambda _: 50, *changes, records_per_batch=records_per_batch)
    sampled = {row["change"]: row["saves_usd"] for row in rows_of("savings", "study.yml")}
    assert plan.loc["compression", "basis"] == "sampled"
    assert plan.loc["compression", "saves_usd"] == pytest.approx(float(sampled["compression"]))


def test_a_ratio_of_records_that_repeat_within_a_batch_is_not_used(run_with, work):
    lines = (work / "clicks.jsonl").read_text().splitlines(keepends=True)
    (work / "clicks.jsonl").write_text("".join(lines[:5]))
    assert run_with(lambda _: 50)[0].loc["compression", "basis"] == "sampled"


@pytest.mark.slow
def test_the_change_that_breaks_the_limit_is_found_and_taken_out(run_with):
    plan, measured = run_with(lambda made: 40 + 5 * len(made) + 200 * ("follower_fetch" in made))
    rest = [name for name in ALL if name != "follower_fetch"]
    assert (taken(plan), measured) == (rest, {"today", "planned", *ALL, " + ".join(rest)})
    assert "alone, the p99 latency of clicks was 245 ms" in plan.loc["follower_fetch", "removed"]
    assert (plan["planned_p99_ms"].iloc[0], plan["within_p99"].iloc[0]) == (
        pytest.approx(55),
        "yes",
    )
    assert "0 to go" in quickly("status", "run").stdout
    quickly("resume", "run", "--no-report")
    assert len(RunFolder(kb.Results("run")._data.sources[0].path).clusters()) == 9
    assert "follower_fetch (taken out)" in quickly("savings", "run").stdout
    page = page_of("run")
    assert "leaves out follower fetching, which broke the limit" in page.header.get_text()
    assert "With this change alone" in page.get_text()


@pytest.mark.slow
def test_changes_that_break_the_limit_only_together_lose_the_slowest(run_with):
    added = dict(zip(ALL, [10, 20, 5, 50], strict=True))
    plan, _ = run_with(lambda made: 40 + sum(map(added.get, made)))
    assert (taken(plan), plan["planned_p99_ms"].iloc[0]) == (ALL[:3], pytest.approx(75))
    assert "With the other changes" in plan.loc["tiered_storage", "removed"]


@pytest.mark.parametrize(
    ("p99_of", "options", "why"),
    [
        (lambda made: 110 if made else 50, {"spread": 1.2}, "includes the limit"),
        (lambda made: 90 if made else 50, {"spread": 1.2}, "includes the limit"),
        (lambda made: 300 if made else 150, {}, "today's settings were not within"),
        (lambda made: 300 if made else 50, {"held": False}, "could not sustain the load"),
    ],
)
def test_a_doubtful_latency_takes_nothing_out(run_with, p99_of, options, why):
    plan, measured = run_with(p99_of, **options)
    assert (taken(plan), measured) == (ALL, {"today", "planned"})
    assert (plan["within_p99"].iloc[0], why in plan["p99_why"].iloc[0]) == ("unsure", True)


@pytest.mark.slow
def test_page_one_of_a_stored_run_has_only_saved_figures_and_the_body_is_short(work):
    page = page_of(STORED, "out", target={"volume.type": "gp2"})
    plan = kb.Results(STORED).savings(**{"volume.type": "gp2"})
    taken_rows, said = plan.dropna(subset="saves_usd"), page.header.get_text(" ")
    today, planned = plan["today_usd"].iloc[0], taken_rows["usd_per_month"].iloc[-1]
    figures = [today, planned, 12 * (today - planned), taken_rows["saves_usd"].max()]
    assert re.findall(r"\$[\d,]+\d", said) == [f"${usd:,.0f}" for usd in figures]
    assert f"p99 latency was {plan['planned_p99_ms'].iloc[0]:,.0f} ms with the plan" in said
    for words in ("made up", "on one machine, so they leave out the latency between zones"):
        assert words in " ".join(said.split())
    assert not re.search(r"CPU|=|\w_\w", said)
    assert "Waterfall" in page.header.img["alt"]
    headings = [each.get_text() for each in page.find_all("h2")]
    assert [title for title in headings if title in set(plan["title"])] == list(taken_rows["title"])

    style = f"<style>{(TEMPLATES / 'whitepaper.css').read_text()}</style>"
    body = str(page).replace("</header>", '</header><p style="break-before: page">')
    pages = HTML(string=style + body).render().pages
    assert next(n for n, each in enumerate(pages, 1) if "appendix" in each.anchors) <= 5


@pytest.mark.slow
def test_the_paper_of_a_run_with_no_result_claims_no_measurement(work):
    clusters = dict.fromkeys((folder.id for folder in RunFolder(STORED).clusters()), "a test")
    said = " ".join(first_screen(STORED, leave_out=clusters).split())
    assert ("latency is not known" in said, "measured on real" in said) == (True, False)


def test_such_a_run_is_not_billed_with_another():
    said = quickly("bill", STORED, FIXTURES / "four-codecs", status=2).stderr
    assert "Name it alone" in said


@pytest.mark.kafka(cpu="all")
def test_the_quickstart_measures_its_plan_on_real_brokers(work):
    # Without a warm-up, the JVMs fall behind on two cores, and the batches grow.
    brief = ["clusters=1", "warmup.duration=8s", "confirm.duration=6s", "cluster.heap=300m"]
    kafkabench("run", QUICKSTART, "--out", "run", "--no-report", *with_sets(brief))
    assert_nothing_left("run")
    measured = {row["change"]: row for row in rows_of("savings", "run")}
    assert [row["basis"] for row in map(measured.get, ALL)] == ["measured"] * 3 + ["calculated"]
    calculated = json.loads(quickly("savings", QUICKSTART, "--format", "json").stdout)
    planned = float(measured["tiered_storage"]["usd_per_month"])
    assert planned == pytest.approx(calculated[-1]["usd_per_month"], rel=0.1)
    trials = kb.Results("run").trials.query("role == 'producer' and purpose == 'measure'")
    today = trials[trials["workload"] == "today/logs"]
    assert today["records_per_batch"].item() == pytest.approx(16, rel=0.25)
