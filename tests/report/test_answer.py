"""The paper gives its answer, cuts nothing in silence, and names only what it has."""

import base64
import re
import shlex
import shutil
import zipfile

import javaproperties
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

import kafkabench as kb
from helpers import BROWSER, FIXTURES, quickly, write
from kafkabench.report.publishing import TEMPLATES
from kafkabench.store.folders import RunFolder
from papers import page_of, run_of, whitepaper
from synthetic import rows, table


def side(name, level, **columns):
    return rows(name, [[level * wobble] for wobble in (0.99, 1, 1.01)], **columns)


def paper_of(*sides):
    return page_of(run_of(*sides), "out")


def drawn(figure):
    return base64.b64decode(figure.img["src"].partition(",")[2]).decode()


def sixty():
    return [
        side(f"type-{n:02}", 1e5 + 4000 * n + 9e4 * power, point=f"batch.size={16384 * 4**power}")
        for n in range(20)
        for power in range(3)
    ]


@pytest.mark.slow
def test_a_winner_that_costs_what_the_baseline_does(work):
    machines = [
        ("m5-default", 1, 0.288),
        ("m5-tuned", 2, 0.288),
        ("m6g", 1, 0.231),
        ("c5", 1, 0.34),
    ]
    page = paper_of(*(side(name, 1e5 * times, usd_per_hour=usd) for name, times, usd in machines))
    answer = page.select_one(".finding").get_text()
    assert answer.lstrip().startswith("m5-tuned gives the most throughput per dollar")
    assert "100% more than the baseline, m5-default" in answer
    assert "m5-tuned" in drawn(page.figure)
    (gains,) = work.glob("out/tables/table-*price-and-speed.csv")
    assert pd.read_csv(gains).set_index("candidate")["improvement_pct"][
        "m5-tuned"
    ] == pytest.approx(100)
    assert "m5-tuned gives the most" in (work / "out/summary.md").read_text()
    assert "Choose m5-tuned." in page.select_one(".advice").get_text()
    assert "off that frontier: m5-default and c5" in page.get_text()


@pytest.mark.slow
def test_sixty_results_show_the_best_and_say_what_is_cut(work):
    page = paper_of(*sixty())
    assert page.strong.get_text().startswith("type-19 with 256 KiB batches")
    assert "the best 6 of 60" in page.figcaption.get_text()
    (heat_map,) = work.glob("out/figures/*heat-map.svg")
    assert len(re.findall(r">\d{3}k<", heat_map.read_text())) == 60
    cut = [each for each in page.select(".table") if len(each.select("tbody tr")) == 40]
    assert cut
    for each in cut:
        assert "These are the best 40 of" in each.p.get_text()
        assert "type-19" in each.get_text()
    assert len(str(page).partition('id="appendix"')[0].split("<table>")) - 1 <= 5
    assert not re.search(r"(?i)\b(point|role)s?\b|batch\.size=16384", page.get_text(" "))


@pytest.mark.slow
def test_a_first_candidate_that_failed_is_a_finding_and_no_baseline(work):
    broken = rows("broken", [[None]] * 3, status="failed", reason="out of memory")
    sides = [broken, side("a", 100), side("b", 120), side("c", 90)]
    page = paper_of(*sides)
    assert (
        "broken failed every trial, so the baseline is a" in page.select_one(".finding").get_text()
    )
    compared = kb.Results.from_table(table(*sides)).compare().set_index("candidate")
    assert (compared["verdict"]["b"], set(compared["baseline"])) == ("better", {"a"})
    (listed,) = work.glob("out/tables/table-*bad-trials.csv")
    assert pd.read_csv(listed)["cluster"].tolist() == ["broken0", "broken1", "broken2"]


@pytest.mark.slow
def test_another_currency_is_never_called_dollars(work):
    euros = [side(n, 100, cost_per_hour=price, currency="EUR") for n, price in (("a", 1), ("b", 2))]
    page = paper_of(*euros)
    assert "throughput per euro" in page.strong.get_text()
    assert "dollar" not in page.get_text() + "".join(map(drawn, page.select("figure")))


@pytest.mark.slow
def test_trial_numbers_give_the_order_and_an_outlier_its_cluster(work):
    lines = [
        {
            "candidate": name,
            "cluster": f"{name}{c}",
            "trial": t,
            "records_per_s": 100 + c - 20 * (t == 1),
        }
        for name in "abcd"
        for c in range(3)
        for t in (10, 2, 1, 3)
    ]
    run = run_of(lines)
    results = kb.Results(run)
    assert results.first_trials()["first_pct"].round().tolist() == [-20] * 12
    assert results.outliers()["cluster"].nunique() == 12
    assert "first trial was typically 20% slower" in page_of(run).select_one(".caveats").get_text()


@pytest.mark.slow
def test_an_empty_table_says_why(work, monkeypatch):
    reasons, save = {}, kb.Draft.table

    def table_and_note(paper, table, name, caption, if_empty=""):
        reasons.update({} if len(table) else {name: if_empty})
        save(paper, table, name, caption)

    monkeypatch.setattr(kb.Draft, "table", table_and_note)
    whitepaper(run_of(rows("a", [[1]])))
    assert (len(reasons) > 10, [name for name, why in reasons.items() if not why]) == (True, [])


@settings(max_examples=8)
@given(
    levels=st.lists(st.none() | st.floats(50, 200), min_size=2, max_size=9),
    prices=st.none() | st.lists(st.sampled_from([1, 1, 2, 3]), min_size=9, max_size=9),
    points=st.sampled_from([[""], ["acks=1", "acks=all"]]),
    clusters=st.integers(1, 3),
)
@pytest.mark.slow
def test_the_leader_opens_the_paper_and_all_that_it_names_exists(
    tmp_path_factory, levels, prices, points, clusters
):
    sides = [
        rows(
            f"type-{n}",
            [[level and level * (1 + 0.02 * c + 0.1 * p)] for c in range(clusters)],
            point=point,
            status="ok" if level else "failed",
            usd_per_hour=prices and prices[n],
        )
        for n, level in enumerate([*levels[:-1], 100])
        for p, point in enumerate(points)
    ]
    run, out = run_of(*sides), tmp_path_factory.mktemp("paper")
    page, ranked = page_of(run, out), kb.Results(run).rank()
    leader, text = ranked.iloc[0], page.get_text(" ")
    first_sentence = re.split(r"\. ", page.select_one(".finding p").get_text())[0]
    assert leader["candidate"] in first_sentence
    assert leader["point"] in first_sentence
    if ranked.dropna(subset="value")["candidate"].nunique() > 1:
        assert leader["candidate"] in drawn(page.figure)
    assert [
        name for name in re.findall(r"tables/[\w.-]+csv", text) if not (out / name).exists()
    ] == []
    headings = {each.get_text() for each in page.select("h2")}
    assert set(re.findall(r"(?:under|in|See) ([A-Z][a-z-]+)\b", text)) <= headings
    assert len(re.findall(r"(?:Figure|Table) \d", text)) == len(page.select("figure, table"))


@pytest.mark.slow
def test_the_leaders_settings_and_the_studys_own_words(work):
    run = RunFolder(shutil.copytree(FIXTURES / "four-codecs", work / "run"))
    run.update(authors=["The platform team"], display_names={"compression.type=gzip": "GNU zip"})
    page = page_of("run", "out")
    assert page.strong.get_text().startswith("GNU zip")
    assert "The platform team" in page.select_one(".origin").get_text()
    assert page.select_one("#how-to-cite-it").parent.get_text().count("The platform team") == 1
    assert javaproperties.loads((work / "out/producer.properties").read_text()) == {
        "acks": "1",
        "batch.size": "131072",
        "linger.ms": "20",
        "compression.type": "gzip",
    }
    assert {"broker", "consumer"} < {file.stem for file in work.glob("out/*.properties")}


@pytest.mark.slow
def test_a_bundle_and_the_printed_command_rebuild_the_same_figures(work, monkeypatch):
    table(side("a", 100), side("b", 120), side("c", 90)).to_csv("in.csv", index=False)
    quickly("import", "in.csv", "--out", "data/runs/my run")
    write("mine/authors.md", "- The platform team")
    quickly("report", "data/runs/my run", "--bundle", "--leave-out", "c0=why", "--author", "mine")
    first = work / "reports/my run"

    def figures(folder):
        return {file.name: file.read_bytes() for file in folder.glob("figures/*")}

    page = BeautifulSoup((first / "whitepaper.html").read_text(), "html.parser")
    assert shlex.split(page.pre.get_text())[1:] == [
        *("report", "data/runs/my run", "--leave-out", "c0=why", "--author", "mine")
    ]
    names = set(zipfile.ZipFile(first / "bundle.zip").namelist())
    assert {"whitepaper.html", "summary.md", "tables/rank.csv", "runs/my run/run.json"} < names

    (work / "elsewhere").mkdir()
    monkeypatch.chdir(work / "elsewhere")
    quickly("report", first / "bundle.zip", "--out", "again")
    assert figures(work / "elsewhere/again") == figures(first) != {}
    assert "The platform team" in (work / "elsewhere/again/whitepaper.html").read_text()
    write("cut.zip", "").write_bytes((first / "bundle.zip").read_bytes()[:3000])
    assert "cut.zip" in quickly("report", "cut.zip", status=2).stderr


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
@pytest.mark.slow
def test_a_phones_first_screen_holds_the_answer_and_the_whole_first_chart(work):
    from playwright.sync_api import sync_playwright

    failed = rows("broken", [[None]], status="failed")
    runs = [run_of(failed, *sixty()), FIXTURES / "four-codecs"]
    style = (TEMPLATES / "whitepaper.css").read_text()
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=BROWSER, args=flags)
        page = browser.new_page(viewport={"width": 390, "height": 720})
        for run in runs:
            top = whitepaper(run).findings().html
            page.set_content(f"<!DOCTYPE html><style>{style}</style><main>{top}</main>")
            box = page.locator("figure").first.bounding_box()
            assert box["y"] + box["height"] <= 720
