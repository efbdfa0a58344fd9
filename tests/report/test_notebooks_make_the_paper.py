"""The analysis notebooks compute what the paper prints, so an edit to one changes it."""

import io
import re
from base64 import b64encode

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from pypdf import PdfReader

import kafkabench as kb
from helpers import FIXTURES, quickly, text_of
from kafkabench.report.exhibits import ExhibitStore, standard_tables
from kafkabench.report.folder import ReportFolder
from papers import draft_of, execute, scratch
from synthetic import messy_table

RUN = FIXTURES / "run-format-1"
METHODS = {
    "summary": "summary",
    "rank": "rank",
    "compare": "compare",
    "cost": "cost",
    "scale-up": "scale_up",
    "variance": "variance",
    "outliers": "outliers",
    "warmup": "warmup",
    "first-trials": "first_trials",
    "slowdown": "slowdown",
    "limits": "bottlenecks",
}


def edit(name, old="", new="", more=None):
    path = f"notebooks/analysis/{name}.ipynb"
    notebook = nbformat.read(path, 4)
    cell = next(cell for cell in notebook.cells if cell.cell_type == "code" and old in cell.source)
    cell.source = cell.source.replace(old, new)
    if more:
        notebook.cells.append(nbformat.v4.new_code_cell(more))
    nbformat.write(notebook, path)


def assert_same(saved, returned):
    """As a CSV file gives them back, so that only names and values count."""
    tables = (pd.read_csv(io.StringIO(each.to_csv(index=False))) for each in (saved, returned))
    pd.testing.assert_frame_equal(*tables, rtol=1e-12)


def tables_saved(run):
    _, exhibits = ExhibitStore(draft_of(run)).whole()
    return {name: table.frame() for name, table in standard_tables(exhibits).items()}


@pytest.mark.parametrize("run", [RUN, "data/published/arm-graviton2", "messy"], ids=str)
@pytest.mark.slow
def test_untouched_notebooks_save_what_the_methods_return(work, run):
    if run == "messy":
        messy_table().to_csv("messy.csv", index=False)
        quickly("import", "messy.csv", "--out", run)
    results = kb.Results(run)
    saved = tables_saved(run)
    for name, method in METHODS.items():
        assert_same(saved[name], getattr(results, method)())
    if run == "messy":
        assert [name for name in METHODS if saved[name].empty] == ["warmup"]


@pytest.mark.slow
def test_the_untouched_cost_notebook_saves_the_bill():
    results = kb.Results(RUN)
    with pytest.warns(UserWarning, match="is memory"):
        assert_same(tables_saved(RUN)["bill"].dropna(subset="usd_per_month"), results.bill())


@pytest.mark.slow
def test_edits_and_own_exhibits_reach_the_html_and_the_pdf(work):
    quickly("init", ".")
    edit("variance", '["workload", "role", "candidate", "point"]', '["driver"]')
    edit(
        "improvement",
        '    paper.figure(figure, "findings"',
        '    figure.axes[0].set_xlabel("an axis of my own")\n    paper.figure(figure, "findings"',
    )
    own = """import matplotlib.pyplot as plt
paper.table(trials.groupby("driver")["records"].max(), "Most records!", "My own table.")
plt.plot([1, 2])
plt.xlabel("drawn with pyplot")
paper.figure(plt.gca(), "mine", "My own figure.")"""
    edit("warmup", more=own)
    edit(
        "whitepaper",
        more=own.replace("trials.", f"kb.Results({str(RUN)!r}).trials.").replace("My", "A last"),
    )
    quickly("report", RUN, "--out", "paper", "--pdf")

    page = (work / "paper/whitepaper.html").read_text()
    printed = " ".join(
        " ".join(p.extract_text().split()) for p in PdfReader("paper/whitepaper.pdf").pages
    )
    variance = text_of(page.partition('<h2 id="variance">')[2].partition("</section>")[0])
    assert re.findall("client|stock|wire|acks", variance) == ["client", "stock", "wire"]
    assert pd.read_csv("paper/tables/variance.csv")["driver"].tolist() == [
        "client",
        "stock",
        "wire",
    ]
    assert "an axis of my own" in next(work.glob("paper/figures/*-findings.svg")).read_text()
    for wanted in ("Mean Standard deviation", "an axis of my own", "drawn with pyplot"):
        assert wanted in printed
    for kind in ("Table", "Figure"):
        numbers = re.findall(rf"{kind} (\d+)\.", text_of(page))
        assert numbers == [str(n) for n in range(1, len(numbers) + 1)]
        for caption in (f"My own {kind.lower()}", f"A last own {kind.lower()}"):
            assert re.search(rf"{kind} \d+\. {caption}", text_of(page))[0] in printed
    assert "image/png" not in page  # pyplot's own copy of a figure
    assert len(list(work.glob("paper/tables/table-*-most-records.csv"))) == 2

    # What was not edited is what the methods give, here through a real kernel.
    for name in ("summary", "compare", "cost", "warmup"):
        assert_same(pd.read_csv(f"paper/tables/{name}.csv"), getattr(kb.Results(RUN), name)())


@pytest.mark.slow
def test_a_failing_cell_leaves_the_last_report_and_its_own_traceback(work):
    quickly("init", ".")
    edit("select", more="1 / 0")
    ReportFolder(work / "paper").replace({"whitepaper.html": b"old"})
    said = quickly("report", RUN, "--out", "paper", status=1).stderr
    assert said.endswith("See paper/notebooks/select.ipynb\n")
    assert "ZeroDivisionError" in (work / "paper/notebooks/select.ipynb").read_text()
    assert (work / "paper/whitepaper.html").read_text() == "old"


@pytest.mark.slow
def test_by_hand_the_paper_names_the_notebooks_that_are_out_of_date(work):
    with pytest.raises(kb.KafkabenchError, match="changed: select, variance, "):
        kb.Whitepaper()
    execute("select", runs=RUN)
    for name in ("variance", "warmup", "results", "cost", "improvement", "bottlenecks"):
        execute(name)
    kb.Draft.open("variance").table(pd.DataFrame({"a": [1]}), "mine", "Mine alone.")
    section = text_of(kb.Whitepaper().variance().html)
    assert ("Mine alone." in section, "Variation in" in section) == (True, False)

    cluster = kb.Results(RUN).trials["cluster"].iloc[0]
    execute("select", leave_out={cluster: "a reason"})
    assert cluster not in set(kb.Draft.open("warmup").trials["cluster"])
    with pytest.raises(kb.KafkabenchError, match="changed: variance, results, cost, "):
        kb.Whitepaper()


def test_the_paper_takes_a_draft_and_not_results():
    with pytest.raises(kb.KafkabenchError, match="kafkabench report RUN"):
        kb.Whitepaper(kb.Results(RUN))


def test_a_table_that_the_answer_rests_on_must_keep_its_columns():
    draft = kb.Draft.start(kb.Results(RUN), folder=scratch())
    with pytest.raises(kb.KafkabenchError, match='table "compare", which lacks verdict'):
        draft.table(draft.results.compare().drop(columns="verdict"), "compare", "Compared")


@pytest.mark.slow
def test_a_markdown_cell_keeps_its_headings_and_pictures(work):
    quickly("init", ".")
    pictures = {}
    for name, size in {"pasted": (31, 7), "filed": (37, 11)}.items():
        Image.new("RGB", size).save(
            pictures.setdefault(name, work / f"notebooks/analysis/{name} 1.png")
        )
    cell = nbformat.v4.new_markdown_cell(
        "# Our rack\n\n![A](attachment:a.png)\n\n### Cabling\n\n![B](filed%201.png)"
    )
    cell["attachments"] = {
        "a.png": {"image/png": b64encode(pictures["pasted"].read_bytes()).decode()}
    }
    notebook = nbformat.read("notebooks/analysis/whitepaper.ipynb", 4)
    notebook.cells.insert(8, cell)
    nbformat.write(notebook, "notebooks/analysis/whitepaper.ipynb")
    pictures["pasted"].unlink()
    quickly(
        "report",
        FIXTURES / "four-codecs",
        "--out",
        "paper",
        "--pdf",
        "--set",
        "target.mib_per_s=60",
    )

    page = BeautifulSoup((work / "paper/whitepaper.html").read_text(), "html.parser")
    assert len(page.select("h1")) == 1
    assert page.select_one(page.nav.find("a", string="Our rack")["href"]).get_text() == "Our rack"
    assert page.find("h3", string="Cabling")
    assert all(image["src"].startswith("data:") for image in page.select("img"))
    assert "for a peak of 60 MiB/s" in page.header.get_text()
    assert page.select("pre")[-1].get_text().endswith("--set target.mib_per_s=60")
    pdf = PdfReader("paper/whitepaper.pdf").pages
    assert {image.image.size for each in pdf for image in each.images} == {(31, 7), (37, 11)}
    assert "Cabling" in "".join(each.extract_text() for each in pdf)

    pictures["filed"].unlink()
    assert "filed%201.png" in quickly("report", FIXTURES / "four-codecs", status=2).stderr


def test_a_chart_can_be_changed_before_it_is_saved():
    chart = kb.Results(RUN).plot()
    assert "My title" not in chart.svg
    chart.axes[0].set_title("My title")
    assert "My title" in chart.svg
