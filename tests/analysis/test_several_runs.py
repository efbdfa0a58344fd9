"""Runs that are opened together keep their own comparisons and their own set-up."""

import json
import re
import shutil
from pathlib import Path

import pytest

import kafkabench as kb
from helpers import FIXTURES, quickly, text_of, write
from kafkabench.store.folders import RunFolder
from kafkabench.study.comparisons import Comparison
from papers import whitepaper


def two_candidates(name, kafka, baseline):
    """The machines are the same in every such run, and the Kafka is not."""
    write("sheet.csv", f"candidate,records_per_s\nx86,100\narm,{110 + kafka}\n")
    quickly("import", "sheet.csv", "--out", name)
    run = RunFolder(Path(name))
    specified = [
        item.model_copy(
            update={
                "fingerprint": f"{item.name}{kafka}",
                "factors": {"cpu": item.name, "kafka": str(kafka), "jdk": f"for {item.name}"},
            }
        )
        for item in run.record.candidates
    ]
    run.update(candidates=specified, comparisons=[Comparison(baseline=baseline)])
    return name


@pytest.mark.parametrize("baseline", [{"candidate": "x86"}, {"cpu": "x86"}], ids=str)
def test_namesakes_keep_their_declared_comparisons(work, baseline):
    runs = [two_candidates("old", 3, baseline), two_candidates("new", 4, baseline)]
    found = kb.Results(runs).compare()[["candidate", "baseline", "improvement_pct"]].round()
    assert found.to_numpy().tolist() == [
        ["arm (arm3)", "x86 (x863)", 13],
        ["arm (arm4)", "x86 (x864)", 14],
    ]


@pytest.mark.slow
def test_each_namesake_has_its_own_kafka_version_and_its_workloads_their_comparisons(work):
    first = FIXTURES / "run-format-1"
    second = shutil.copytree(first, work / "second")
    for file in second.rglob("*.json"):
        text = re.sub(r'"([rct])-([0-9a-f]{11})[0-9a-f]"', r'"\1-\2x"', file.read_text())
        record = json.loads(
            text.replace("4.1.1", "3.9.0").replace('"partitions": "6"', '"partitions": "9"')
        )
        if file.name == "run.json":
            record["candidates"][0]["fingerprint"] = "f" * 12
            record["comparisons"] = [
                {"subject": {"workload": "write"}, "baseline": {"acks": "all"}}
            ]
        file.write_text(json.dumps(record))
    for folder in second.glob("clusters/*/trials/t-*"):
        folder.rename(folder.with_name(f"{folder.name[:-1]}x"))
    results = kb.Results([first, second])
    setup = whitepaper([first, second]).setup().html
    rows = [text_of(row) for row in re.findall("<tr>.*?</tr>", setup) if "format-1 (" in row]
    assert [re.findall(r"[34]\.\d\.\d", row) for row in rows] == [["4.1.1"], ["3.9.0"]]
    assert "format-1 (ffffffff), acks=all" in set(results.compare()["baseline"])
