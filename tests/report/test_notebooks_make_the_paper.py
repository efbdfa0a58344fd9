"""The analysis notebooks compute what the paper prints, so an edit to one changes it."""

import io
import re

import nbformat
import pandas as pd
import pytest
from pypdf import PdfReader

import kafkabench as kb
from helpers import FIXTURES, quickly, text_of, write
from kafkabench.api.untouched import untouched_exhibits
from kafkabench.report.exhibits import NOTEBOOKS, StoredTable
from synthetic import messy_table

RUN = FIXTURES / "run-format-1"
METHODS = {
    "summary": "summary",
    "rank": "rank",
    "compare": "compare",
    "cost": "cost",
    "decision": "decision",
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


def tables_saved(results):
    exhibits = (
        each
        for name in NOTEBOOKS
        if name != "select"
        for each in untouched_exhibits(name, results._data)
    )
    return {e.name: e.content.frame() for e in exhibits if isinstance(e.content, StoredTable)}


@pytest.mark.parametrize("run", [RUN, "data/published/arm-graviton2", "messy"], ids=str)
def test_untouched_notebooks_save_what_the_methods_return(work, run):
    if run == "messy":
        messy_table().to_csv("messy.csv", index=False)
        quickly("import", "messy.csv", "--out", run)
    results = kb.Results(run)
    saved = tables_saved(results)
    for name, method in METHODS.items():
        assert_same(saved[name], getattr(results, method)())
    if run == "messy":
        assert [name for name in METHODS if saved[name].empty] == ["decision", "warmup"]


def test_the_untouched_cost_notebook_saves_the_bill():
    results = kb.Results(RUN)
    with pytest.warns(UserWarning, match="is memory"):
        assert_same(tables_saved(results)["bill"], results.bill())


def test_edits_and_own_exhibits_reach_the_html_and_the_pdf(work):
    quickly("init", ".")
    edit("variance", '["workload", "role", "candidate", "point"]', '["driver"]')
    edit("improvement", 'f"improvement in {metric.noun}"', '"an axis of my own"')
    own = """import matplotlib.pyplot as plt
paper.table(trials.groupby("driver")["records"].max(), "Most records!", "My own table.")
plt.plot([1, 2])
plt.xlabel("drawn with pyplot")
paper.figure(plt.gca(), "mine", "My own figure.")"""
    edit("warmup", more=own)
    edit(
        "whitepaper",
        more=own.replace("trials.", "kb.Results(runs).trials.").replace("My", "A last"),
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
    for wanted in ("driver Mean Deviation", "an axis of my own", "drawn with pyplot"):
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


def test_a_failing_cell_leaves_the_last_report_and_its_own_traceback(work):
    quickly("init", ".")
    edit("select", more="1 / 0")
    write("paper/notebooks/whitepaper.ipynb", "old")
    write("paper/whitepaper.html", "old")
    said = quickly("report", RUN, "--out", "paper", status=1).stderr
    assert said.endswith("See paper/notebooks/select.ipynb\n")
    assert "ZeroDivisionError" in (work / "paper/notebooks/select.ipynb").read_text()
    assert (work / "paper/whitepaper.html").read_text() == "old"


def test_by_hand_the_paper_takes_saved_work_only_while_it_is_of_the_same_trials(work, capsys):
    def variance_section():
        return text_of(kb.Whitepaper(kb.Draft.open("whitepaper", RUN)).variance().html)

    kb.Draft.open("variance", RUN).table(pd.DataFrame({"a": [1]}), "mine", "Mine alone.")
    assert "Mine alone." in variance_section()
    assert "Variation in" not in variance_section()

    cluster = kb.Results(RUN).trials["cluster"].iloc[0]
    kb.Draft.start(kb.Results(RUN), {cluster: "a reason"})
    assert cluster not in set(kb.Draft.open("warmup", RUN).trials["cluster"])
    assert "Mine alone." not in variance_section()
    assert "variance last ran on other trials" in capsys.readouterr().out


def test_a_table_that_the_findings_rest_on_must_keep_its_columns(work):
    draft = kb.Draft.open("improvement", RUN)
    draft.table(draft.results.rank(), "rank", "Standings", "results")
    draft.table(draft.results.decision(), "decision", "Target", "findings")
    draft.table(draft.results.compare().drop(columns="verdict"), "compare", "Compared")
    with pytest.raises(kb.KafkabenchError, match='table "compare", which lacks verdict'):
        kb.Whitepaper(draft).findings()


def test_a_chart_can_be_changed_before_it_is_saved():
    chart = kb.Results(RUN).plot()
    assert "My title" not in chart.svg
    chart.axes[0].set_title("My title")
    assert "My title" in chart.svg
