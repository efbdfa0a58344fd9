"""The paper has one answer, every figure has one value, and every sentence is true of its run."""

import csv
import json
import re
import shutil

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kafkabench as kb
from helpers import FIXTURES, quickly, rows_of
from kafkabench import steps
from papers import draft_of, execute, first_screen, page_of, run_of, scratch
from synthetic import rows

CODECS, FORMAT_1 = FIXTURES / "four-codecs", FIXTURES / "run-format-1"


def machine(name, mib_per_s, clusters=3, wobble=0.01, **columns):
    rates = [mib_per_s * (1 + wobble * (n - 1)) for n in range(clusters)]
    found = rows(name, [[1000 * rate] for rate in rates], **columns)
    return [row | {"mib_per_s": rate} for row, rate in zip(found, rates, strict=True)]


@pytest.mark.parametrize(
    ("known", "slow"), [({}, ("no", "6")), ({"brokers": 3}, ("unsure", "15"))], ids=str
)
def test_a_machine_that_was_measured_too_slow_is_not_recommended(known, slow):
    run = run_of(machine("m7g.large", 20, **known), machine("m7g.xlarge", 90, **known))
    billed = rows_of("bill", run, "--set", "target.mib_per_s=70")
    assert [(row["candidate"], row["meets_target"], row["brokers"]) for row in billed] == [
        ("m7g.xlarge", "yes", "6" if known else "3"),
        ("m7g.large", *slow),
    ]
    assert "Choose m7g.xlarge." in first_screen(run, target={"mib_per_s": 70})


def test_where_every_choice_misses_the_target_none_is_recommended():
    page = page_of(
        run_of(machine("m7g.large", 20), machine("m7g.xlarge", 30)), target={"mib_per_s": 70}
    )
    assert page.strong.get_text() == "No choice meets the target"
    assert not re.search("Choose|shortlist|take m7g", page.get_text())


def paced(name, mib_per_s, p99_ms=5.5, **columns):
    rate = {"offered_per_s": 1000 * mib_per_s, "p99_ms": p99_ms, "brokers": 3}
    return machine(name, mib_per_s, wobble=0, **rate, **columns)


@pytest.mark.slow
def test_a_slow_fixed_rate_does_not_hide_a_miss_in_another_workload():
    light = [paced(name, 5, workload="light") for name in ("m7g.large", "m7g.xlarge")]
    full = [machine("m7g.large", 20, brokers=3), machine("m7g.xlarge", 90, brokers=3)]
    text = page_of(run_of(*light, *full), target={"mib_per_s": 70}).get_text()
    assert "Choose m7g.xlarge." in text
    assert not re.search(r"m7g\.large (is|leads)|Choose m7g\.large", text)


@pytest.mark.slow
def test_a_rate_sweep_is_judged_at_the_rate_that_tests_the_target():
    p99 = {
        ("m7g.large", 10): 5.5,
        ("m7g.large", 70): 900.5,
        ("m7g.xlarge", 10): 5.5,
        ("m7g.xlarge", 70): 20.5,
    }
    sides = [paced(name, rate, ms, point=f"rate={1000 * rate}") for (name, rate), ms in p99.items()]
    target = {"mib_per_s": 70, "p99_ms": 50, "headroom_pct": 0, "survive": "nothing"}
    assert "Choose m7g.xlarge." in first_screen(run_of(*sides), target=target)


def test_a_short_trial_does_not_win_where_the_long_one_misses():
    sides = [
        machine("a", rate, usd_per_hour=1, point=f"records={n}")
        for n, rate in ((10, 100), (1000, 60))
    ]
    assert "No choice meets the target" in first_screen(run_of(*sides), target={"mib_per_s": 70})


def test_a_types_measured_limit_bounds_every_row_that_is_billed_on_it():
    run = run_of(machine("m7g.large", 20, brokers=3), machine("m7g.xlarge", 90, brokers=3))
    bill = kb.Results(run).bill(mib_per_s=70, instance_type="m7g.large", zones=3, managed="msk")
    # 70 MiB/s with 25% headroom is 13.1 brokers of 20/3 MiB/s each, and one more is the spare.
    assert bill.query("not is_managed")["brokers"].tolist() == [15, 15]
    assert bill.query("is_managed")["instance_type"].item() != "kafka.m7g.large"


def test_a_whole_clusters_price_is_not_taken_for_one_brokers():
    run = run_of(machine("m7g.large", 100, usd_per_hour=0.25))
    assert kb.Results(run).bill(mib_per_s=70)["machines_usd"].tolist() == [0.25 * 730]


def test_an_unpriced_choice_that_meets_the_target_beats_a_priced_one_that_misses():
    text = first_screen(
        run_of(machine("m7g.large", 20), machine("mine", 200)), target={"mib_per_s": 70}
    )
    assert "Choose mine." in text


@pytest.mark.slow
def test_dropping_the_misses_from_the_bill_does_not_drop_the_target():
    run = run_of(machine("m7g.large", 20), machine("m7g.xlarge", 90))
    edit = ("paper.bill()", "paper.bill().query(\"meets_target != 'no'\")")
    text = first_screen(run, target={"mib_per_s": 200}, edits={"cost": edit})
    assert ("No choice is shown to meet the target" in text, "Choose" in text) == (True, False)


@pytest.mark.slow
def test_filtering_the_trials_before_the_ranking_changes_the_answer():
    edit = (
        "trials = paper.trials",
        "trials = paper.trials.query('not point.str.endswith(\"gzip\")')",
    )
    assert "zstd is the cheapest" in first_screen(CODECS, edits={"improvement": edit})


def test_edits_that_would_contradict_the_rest_of_the_paper_are_refused():
    paper = kb.Draft.start(kb.Results(CODECS), folder=scratch())
    bill, ranked = paper.bill(), paper.rank(paper.trials)
    for name, table, message in [
        ("bill", bill.assign(usd_per_month=0.7 * bill["usd_per_month"]), "must be the sum"),
        ("bill", bill.assign(candidate="mine"), "display_names"),
        ("rank", steps.rank(paper.bill(mib_per_s=400), "usd_per_month"), "does not follow"),
        ("rank", ranked.iloc[1:], "lost its leader"),
    ]:
        with pytest.raises(kb.KafkabenchError, match=message):
            paper.table(table, name, "Edited.")


@pytest.mark.slow
def test_an_edit_of_the_bill_reaches_the_headline_the_ranking_and_the_savings(work):
    changes = {"retention": "30d", "mib_per_s": 400}
    edit = ("paper.bill()", f"paper.bill(**{changes})")
    page = page_of(CODECS, "edited", edits={"cost": edit})
    page_of(CODECS, "selected", target=changes)
    for name in ("bill", "rank", "savings", "target"):
        assert (work / f"edited/tables/{name}.csv").read_text() == (
            work / f"selected/tables/{name}.csv"
        ).read_text()
    usd = kb.Results(CODECS).bill(**changes)["usd_per_month"]
    assert f"${usd.iloc[0]:,.0f} a month" in page.strong.get_text()
    assert "for a peak of 400 MiB/s" in page.header.get_text()
    assert "kept for 30 days" in page.get_text()
    assert not re.search(r"\b50 MiB/s|7,449", page.get_text())


@pytest.mark.slow
def test_savings_of_another_bill_are_not_printed_beside_this_one():
    again = 'paper.table(paper.bill(mib_per_s=400), "bill", "Mine.")\npaper.table(savings,'
    text = page_of(CODECS, edits={"cost": ("paper.table(savings,", again)}).get_text()
    assert ("calculated for another bill" in text, "Fetch from followers" in text) == (True, False)


@pytest.mark.slow
def test_an_edit_of_the_savings_plan_reaches_the_paper():
    edit = ("without = []", 'without = ["managed", "follower_fetch"]')
    plan = kb.Results(CODECS).savings(["managed", "follower_fetch"])
    page = page_of(CODECS, edits={"cost": edit})
    planned = f"${plan['usd_per_month'].min():,.0f}"
    assert f"the bill would be {planned}" in page.get_text()
    assert page.select_one(f'[aria-label$="a month to {planned}"], img[alt$="to {planned}"]')
    assert "Fetch from followers" not in page.get_text()


@pytest.mark.slow
def test_the_paper_refuses_a_ranking_that_was_made_from_an_older_bill():
    draft = draft_of(CODECS)
    execute("cost", ("paper.bill()", "paper.bill(mib_per_s=400)"), draft=draft)
    with pytest.raises(kb.KafkabenchError, match=r"last changed: improvement\."):
        kb.Whitepaper(draft)
    execute("improvement", draft=draft)
    assert "400 MiB/s" in kb.Whitepaper(draft).findings().html


@pytest.mark.parametrize("order", ["records_per_s", "candidate", "trial"])
@pytest.mark.parametrize("target", [{}, {"mib_per_s": 10}], ids=["metric", "bill"])
@pytest.mark.slow
def test_sorting_the_trials_changes_no_ranking(order, target):
    run = run_of(
        machine("a", 50, usd_per_hour=9),
        machine("b", 60, usd_per_hour=1),
        machine("c", 70, usd_per_hour=4),
    )
    paper = kb.Draft.start(kb.Results(run), folder=scratch(), target=target)
    trials = paper.trials.sort_values(order, ascending=False, ignore_index=True)
    ranked = paper.rank(trials)
    assert ranked["candidate"].tolist() == ["b", "c", "a"]
    pd.testing.assert_frame_equal(ranked, paper.rank(paper.trials))
    pd.testing.assert_frame_equal(steps.bill(trials, paper.setups, paper.target), paper.bill())


def test_the_ranking_follows_an_edited_bill():
    paper = kb.Draft.start(kb.Results(CODECS), folder=scratch())
    bill = steps.bill(paper.trials, paper.setups, paper.target)
    bill.loc[bill["point"].str.endswith("lz4"), "usd_per_month"] = 1
    bill.loc[bill["point"].str.endswith("gzip"), "meets_target"] = "no"
    ranked = steps.rank(bill.sample(frac=1, random_state=0), "usd_per_month")
    assert ranked["point"].str.partition("=")[2].tolist() == ["lz4", "zstd", "none", "gzip"]


@pytest.mark.slow
def test_a_candidate_has_one_monthly_cost():
    results, text = kb.Results(FORMAT_1), page_of(FORMAT_1).get_text(" ")
    assert results.decision()["cost_per_month"][0] == pytest.approx(3 * 0.10 * 730, abs=0.5)
    assert set(re.findall(r"\$([\d,.]+) a month", text)) == {"219"}
    assert "73.3" not in text


def test_a_cpu_cost_has_one_value():
    results, key = kb.Results(CODECS), ["candidate", "workload", "point"]
    both = results.bill().merge(results.bottlenecks(), on=key)
    for name in ("load_cpu_s_per_gib", "broker_cpu_s_per_gib"):
        assert both[f"{name}_x"].tolist() == both[f"{name}_y"].tolist()


def test_an_improvement_has_one_interval():
    page = page_of(run_of(machine("a", 100), machine("b", 126), machine("c", 90)))
    text = page.get_text(" ")
    (interval,) = set(re.findall(r"\+2\d\.\d% to \+[23]\d\.\d%", text))
    assert f"That is 26% more than the baseline, a (95% interval {interval}" in text
    assert "bounds" not in text


@pytest.mark.slow
def test_the_paper_of_a_codec_study_says_nothing_untrue_of_a_fixed_rate(work):
    assert kb.Results(CODECS).trials["burst"].notna().any()
    page = page_of(CODECS, "out")
    text = page.get_text()
    assert not re.search("(?i)burst|Cost: the study|varied by", text)
    assert "The messages were made up" in page.select_one(".finding").get_text()
    assert set(re.findall(r"\w+\.properties", text)) == {"producer.properties"}


@pytest.mark.slow
@pytest.mark.parametrize(("of_brokers", "is_said"), [("zstd", True), ("producer", False)])
def test_made_up_messages_are_mentioned_where_only_the_brokers_compress(work, of_brokers, is_said):
    run = shutil.copytree(CODECS, work / "run")
    record = json.loads((run / "run.json").read_text())
    record["candidates"][0]["factors"]["broker.compression.type"] = of_brokers
    (run / "run.json").write_text(json.dumps(record))
    compressed = kb.Results(run).trials.query("point != 'compression.type=none'")["trial"]
    text = first_screen(run, leave_out=dict.fromkeys(compressed, "compressed by the producer"))
    assert ("The messages were made up" in text) is is_said


@pytest.mark.slow
def test_settings_that_make_no_difference_are_not_a_recommendation():
    sides = [machine("m7g.large", 90, point=f"acks={acks}", brokers=3) for acks in ("1", "all")]
    text = page_of(run_of(*sides), target={"mib_per_s": 10}).get_text()
    assert "make no difference to the bill" in text
    assert not re.search(r"Choose acks|acks=\w+ is best", text)


@pytest.mark.slow
def test_a_trials_length_is_not_offered_as_a_choice():
    page = page_of("data/published/arm-graviton2")
    assert page.strong.get_text().startswith("r6g.xlarge leads")
    assert not re.search(
        r"\dM records", page.header.get_text() + page.select_one("#conclusion").parent.get_text()
    )


def test_runs_with_different_targets_ask_which_to_use():
    said = quickly("bill", CODECS, FORMAT_1, status=2).stderr
    assert "Which one should be used?" in said
    flags = said.splitlines()[1].partition(": ")[2].split()
    assert flags[:2] == ["--set", "target.mib_per_s=50.0"]
    together = rows_of("bill", CODECS, FORMAT_1, *flags)
    alone = rows_of("bill", CODECS)
    assert [r["usd_per_month"] for r in together if r["workload"] == "ingest"] == [
        r["usd_per_month"] for r in alone
    ]


_NUMBER = re.compile(
    r"(?<![\w.])(\d[\d,]*(?:\.\d+)?)(?![\w.]*[a-z\d])(?: (million|billion|trillion))?"
)
_SCALES = {"": 1, "million": 1e6, "billion": 1e9, "trillion": 1e12}


def saved_numbers(out):
    """Every number in the whole tables. The numbered ones are the paper's own prints of those."""
    files = (
        file for file in out.glob("tables/*.csv") if not file.name.startswith(("table-", "results"))
    )
    cells = (
        cell for file in files for row in csv.reader(file.read_text().splitlines()) for cell in row
    )
    return pd.to_numeric(pd.Series(list(cells)), errors="coerce").dropna().abs()


@settings(max_examples=25)
@given(
    levels=st.lists(st.floats(5, 200), min_size=2, max_size=4),
    prices=st.none() | st.lists(st.floats(0.1, 9), min_size=4, max_size=4),
    kind=st.sampled_from([("m7g.large", "m7g.xlarge", "r5.large", "c5.2xlarge"), "abcd"]),
    brokers=st.sampled_from([None, 3]),
    clusters=st.integers(1, 3),
    wobble=st.sampled_from([0.002, 0.1]),
    target=st.just({})
    | st.fixed_dictionaries(
        {"mib_per_s": st.integers(10, 150)},
        optional={"p99_ms": st.integers(10, 60), "zones": st.just(3), "retention": st.just("1d")},
    ),
    left_out=st.sets(st.tuples(st.integers(0, 1), st.integers(1, 2)), max_size=2),
)
@pytest.mark.slow
def test_the_first_screen_and_conclusion_hold_only_saved_figures_and_no_choice_that_misses(
    levels, prices, kind, brokers, clusters, wobble, target, left_out
):
    measured = dict(zip(kind, levels, strict=False))
    sides = [
        machine(name, level, clusters, wobble, brokers=brokers, usd_per_hour=prices and prices[n],
                p99_ms=15.5 + 12 * n, offered_per_s=None, latency_kind="send to ack")
        for n, (name, level) in enumerate(measured.items())
    ]  # fmt: skip
    gone = {f"{kind[n]}{cluster}": "noisy" for n, cluster in left_out if cluster < clusters}
    out = scratch()
    page = page_of(run_of(*sides), out, target=target, leave_out=gone)
    for caption in page.select("figcaption b, .origin"):
        caption.decompose()
    conclusion = [each.parent for each in page.select("#conclusion")]
    text, saved = (
        " ".join(part.get_text(" ") for part in [page.header, *conclusion]),
        saved_numbers(out),
    )
    for digits, scale in _NUMBER.findall(text):
        digits = digits.rstrip(",")
        error = 0.5001 * 10 ** -len(digits.partition(".")[2])
        assert ((saved / _SCALES[scale] - float(digits.replace(",", ""))).abs() <= error).any(), (
            digits,
            text,
        )

    advised = re.findall(r"(?:Choose|take|Put) (\S+?)\.?(?:\s|$)", text)
    assert set(advised) <= set(pd.read_csv(out / "tables/rank.csv").query("leads")["candidate"])
    if target and advised:
        bill = pd.concat(
            map(pd.read_csv, [*out.glob("tables/bill.csv"), *out.glob("tables/unbilled.csv")])
        )
        row = bill.set_index("candidate").loc[advised[0]]
        assert row["meets_target"] != "no"
        # The same, judged from the made-up rates and not from the product's own verdict.
        enlarged = row["brokers"] / brokers if brokers and pd.notna(row["brokers"]) else 1
        assert measured[advised[0]] * (1 + wobble) * enlarged >= target["mib_per_s"]
        assert row["p99_ms"] <= target.get("p99_ms", 1e9)
