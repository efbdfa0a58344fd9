"""The whitepaper, from published figures and from awkward runs."""

import base64
import csv
import json
import re
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import kafkabench as kb
from helpers import FIXTURES, ROOT, kafkabench, quickly, rows_of, text_of, write
from kafkabench.report.publishing import print_pdf
from kafkabench.store.folders import RunFolder
from papers import page_of, whitepaper
from synthetic import noisy, rows, table

ARM = "data/published/arm-graviton2"


def paper_of(*row_lists, run="run"):
    if row_lists:
        table(*row_lists).to_csv("table.csv", index=False)
        quickly("import", "table.csv", "--out", run)
    return str(page_of(run, "out"))


def test_all_78_of_arms_values_to_the_printed_digit(work):
    results = kb.Results(ARM)
    compared = (
        results.compare()
        .query("workload == 'produce'")
        .set_index(["metric", "point", "candidate", "baseline"])
    )
    costs = results.cost().query("workload == 'produce'").set_index(["point", "candidate"])
    metrics = {
        "throughput_improvement_pct": "records_per_s",
        "cost_performance_improvement_pct": "records_per_usd",
    }
    with (FIXTURES / "arm-graviton2-expected.csv").open() as file:
        expected = list(csv.DictReader(file))
    assert len(expected) == 78
    for row in expected:
        point = (
            "mean of points"
            if row["records_per_client"] == "mean"
            else f"records={row['records_per_client']}"
        )
        if row["table"] in metrics:
            value = compared.loc[
                (metrics[row["table"]], point, row["candidate"], row["baseline"]), "improvement_pct"
            ]
            assert f"{value:.2f}" == row["value"], row
        else:
            assert (
                f"{costs.loc[(point, row['candidate']), 'records_per_s_per_broker_usd_hour']:.0f}"
                == row["value"]
            ), row
    assert compared["low_pct"].isna().all()


@pytest.mark.slow
def test_arms_report_with_an_authors_text_and_a_pdf(work):
    write("mine/title.md", "# Our <own> title\n")
    write("mine/introduction.md", "We *care*. <script>x</script>\n\n![Our rack](rack.svg)\n")
    write("mine/closing.md", "Thanks.\n")
    write("mine/rack.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    write("paper/figures/figure-01-architecture.svg", "kept")
    said = kafkabench("report", ARM, "--out", "paper", "--author", "mine", "--pdf").stdout
    page = (work / "paper/whitepaper.html").read_text()
    assert "r6g.xlarge showed 30% more throughput per dollar than r5.xlarge" in said
    for wanted in (
        "published by Arm",
        "not measured here",
        "carry no interval",
        "+29.67%",
        "29,007,192",
        "Thanks.",
    ):
        assert wanted in page
    assert "<title>Our &lt;own&gt; title</title>" in page
    assert "<em>care</em>" in page
    assert 'alt="Our rack"' in page
    assert not re.search(r"<script|<link|@import|url\(|import kafkabench", page)
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))
    assert len(re.findall(r'<img [^>]*alt="[^"]+"', page)) == page.count("<img ") > 3
    assert re.findall(r'href="#(.*?)"', page) == re.findall(r'<h2 id="(.*?)"', page) != []
    numbers = [int(n) for n in re.findall(r"<b>Figure (\d+)", page)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert (work / "paper/whitepaper.pdf").read_bytes().startswith(b"%PDF")
    assert (work / "paper/figures/figure-01-architecture.svg").read_text() == "kept"
    assert {"variance", "warmup", "improvement", "whitepaper"} <= {
        path.stem for path in work.glob("paper/notebooks/*")
    }


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        (
            "aiven-architectures",
            "m7g.2xlarge showed 21% more throughput per dollar than m5.2xlarge",
        ),
        ("aiven-plans", "Business-4 aws showed 46% more throughput per dollar than Business-4 gcp"),
        ("human-compression", "zstd showed 163% more throughput than gzip"),
    ],
)
@pytest.mark.slow
def test_the_other_published_tables(work, name, wanted):
    assert wanted in text_of(paper_of(run=ROOT / "data/published" / name))


@pytest.mark.slow
def test_the_findings_follow_the_data(work):
    rng = np.random.default_rng(3)
    page = paper_of(
        rows("x86", noisy(rng, 1e6, 5, between=0.01), usd_per_hour=1.0),
        rows("arm", noisy(rng, 1e6, 5, between=0.01), usd_per_hour=0.5),
        rows("wild", [[5e5], [1e6], [2.4e6]], usd_per_hour=1.0),
    )
    arm = next(
        row
        for row in rows_of("compare", "run", "--metric", "records_per_usd")
        if row["candidate"] == "arm"
    )
    low, high, gain = (float(arm[name]) for name in ("low_pct", "high_pct", "improvement_pct"))
    text = text_of(page)
    assert (
        f"arm gives {gain:.0f}% more throughput per dollar than x86 (95% "
        f"interval +{low:.1f}% to +{high:.1f}%" in text
    )
    assert "mostly price" in text
    assert "Cannot tell yet whether wild or x86" in text


@pytest.mark.parametrize("candidates", [1, 20])
@pytest.mark.slow
def test_one_candidate_or_twenty(work, candidates):
    rng = np.random.default_rng(0)
    page = paper_of(*(rows(f"type-{n}", noisy(rng, 1e5 + n * 1e4, 3)) for n in range(candidates)))
    assert page.partition("</header>")[0].count("<strong>") <= 3
    assert "Cost</h2>" not in page
    assert not re.search(r"\b(nan|None|NaN|<NA>)\b", text_of(page))
    assert f"type-{candidates - 1}" in page


def test_every_trial_failed(work):
    text = text_of(
        paper_of(
            *(
                rows(name, [[None, None]], status="failed", reason="the disk filled")
                for name in "ab"
            )
        )
    )
    assert "Every measured trial failed" in text
    assert text.count("the disk filled") == 1 + 2 + 4  # the answer, each candidate, each trial


def test_names_stay_text(work):
    names = ["<b>", "=1+1", "$5 a_b $x"]
    page = paper_of(
        *(rows(name, [[100 + n], [110 + n]], usd_per_hour=n + 1) for n, name in enumerate(names))
    )
    assert not re.search(r"<b>(?!Figure|Table)", page)
    assert all(name in text_of(page) for name in names)
    drawn = [base64.b64decode(data) for data in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    assert any(set(names) <= set(ElementTree.fromstring(svg).itertext()) for svg in drawn)
    for file in work.glob("out/tables/*.csv"):
        assert not [
            cell
            for row in csv.reader(file.read_text().splitlines())
            for cell in row
            if cell.startswith("=")
        ]
    assert "'=1+1" in (work / "out/tables/results.csv").read_text()


@pytest.mark.slow
def test_a_picture_from_outside_the_authors_folder_is_refused(work):
    write("secret.svg", "<svg/>")
    write("mine/introduction.md", "![x](../secret.svg)")
    with pytest.raises(kb.KafkabenchError, match="not a picture in that folder"):
        whitepaper(ARM, author="mine").introduction()


def test_without_pango_the_message_says_what_to_install(work, monkeypatch):
    write("fake/weasyprint.py", "raise OSError('cannot load library libpango-1.0-0')")
    monkeypatch.syspath_prepend(work / "fake")
    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)
    with pytest.raises(
        kb.KafkabenchError, match=r"(?s)whitepaper\.html was still written.*libpango"
    ):
        print_pdf(write("whitepaper.html", "<p>x</p>"))


def test_a_misspelt_name_is_not_taken_for_one_with_nothing_to_draw():
    results = kb.Results(ARM)
    assert results.plot_lag("consume") is None
    for slip in (
        lambda: results.plot(workload="consum"),
        lambda: results.plot_percentiles(role="consumers"),
    ):
        with pytest.raises(kb.KafkabenchError, match='Did you mean "consume'):
            slip()


def test_editing_a_table_changes_no_analysis():
    results = kb.Results(ARM)
    results.trials["records_per_s"] = 1.0
    assert results.summary().equals(kb.Results(ARM).summary())


@pytest.mark.slow
def test_every_exhibit_has_a_number_and_a_file_of_its_own(work):
    page = paper_of(run=FIXTURES / "run-format-1")  # its live workload has two roles
    for kind in ("table", "figure"):
        numbers = [int(n) for n in re.findall(rf"<b>{kind.title()} (\d+)", page)]
        assert sorted(numbers) == list(range(1, len(list(work.glob(f"out/{kind}s/{kind}-*"))) + 1))
    assert "A small run that uses each part" in page


@pytest.mark.slow
def test_the_traffic_of_a_faster_point_is_not_called_a_more_expensive_cluster(work):
    RunFolder(shutil.copytree(FIXTURES / "run-format-1", work / "run")).update(target=None)
    text = text_of(paper_of())
    assert "With its traffic, it costs 1.84 times as much an hour" in text
    assert "expensive cluster" not in text


@pytest.mark.slow
def test_the_set_up_gives_the_retention_that_the_topic_really_had(work):
    for file in shutil.copytree(FIXTURES / "run-format-1", work / "run").rglob("trial.json"):
        trial = json.loads(file.read_text())
        trial["settings"]["retention.bytes"], trial["topic_settings"]["retention.bytes"] = (
            "900",
            "70",
        )
        file.write_text(json.dumps(trial))
    assert set(re.findall(r"retention\.bytes=(\d+)", text_of(paper_of()))) == {"70"}
