"""The trials and clusters that went wrong."""

import re
from collections.abc import Iterator

import pandas as pd

from kafkabench.report.blocks import bullets, paragraph
from kafkabench.report.sections.paper import Paper, case_columns
from kafkabench.report.words import count, listed, sentence
from kafkabench.store.columns import each_trial_once

MOST_REASONS = 6
_CONTROLLER_PATH = re.compile(r"(Log: |\nSee ).*", re.DOTALL)  # of no use to a reader


def _by_reason(paper: Paper, bad: pd.DataFrame) -> Iterator[str]:
    """What happened to each candidate's trials, the commonest first."""
    groups = bad.fillna({"reason": ""}).groupby(["candidate", "status"], sort=False)
    commonest = sorted(groups, key=lambda group: -len(group[1]))
    for (candidate, status), rows in commonest[:MOST_REASONS]:
        what = f"{sentence(count(len(rows), 'trial'))} of {paper.names.name(candidate)}"
        ended = "failed" if status == "failed" else "looked suspect"
        where = f"on {'cluster' if rows['cluster'].nunique() == 1 else 'clusters'}"
        reason = rows["reason"].mode().iloc[0].rstrip(".")
        yield f"{what} {ended}, {where} {listed(rows['cluster'], 3)}{reason and ': '}{reason}."
    if len(commonest) > MOST_REASONS:
        yield "The others are in tables/results.csv."


def failures(paper: Paper) -> Iterator[str]:
    data = paper.data
    trials = each_trial_once(data.counted)
    interrupted = int(trials["interrupted"].sum())
    if interrupted:
        yield paragraph(
            f"{sentence(count(interrupted, 'trial'))} ended by an interruption of the run, "
            "which is no failure of Kafka."
        )
    bad = trials[(trials["status"] != "ok") & ~trials["interrupted"]]
    yield bullets(_by_reason(paper, bad))
    details = {name: name.title() for name in ("cluster", "trial", "purpose", "status", "reason")}
    caption = "Failed trials are in no mean. Suspect ones are."
    yield paper.aside("bad-trials", bad, caption, {**case_columns(data), **details})

    errors = [
        {
            "candidate": data.labels.candidate(run.record.candidate(cluster.candidate)),
            "cluster": cluster.id,
            "error": _CONTROLLER_PATH.sub("", cluster.error).strip(),
        }
        for run in data.sources
        for cluster in run.clusters
        if cluster.error
    ]
    if errors:
        failed = sentence(count(len(errors), "cluster"))
        yield paragraph(
            f"{failed} failed before the work was done. The first: {errors[0]['error']}"
        )
    columns = {"candidate": "Candidate", "cluster": "Cluster", "error": "What happened"}
    yield paper.aside("bad-clusters", pd.DataFrame(errors), "Clusters that failed.", columns)
