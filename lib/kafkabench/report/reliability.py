"""The sections on how far the figures can be trusted: warm-up, variance, and the trials that went wrong."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.steady import LEAST_SECONDS, LEAST_WINDOWS
from kafkabench.analysis.variance import outliers, variance
from kafkabench.analysis.warmup import across_trials, slowdown
from kafkabench.report import plots
from kafkabench.report.blocks import Column, Exhibits, paragraph
from kafkabench.report.dataset import Dataset
from kafkabench.report.words import count, number, rough, sentence, signed
from kafkabench.store.tables import each_trial_once

DIFFERENCE_PCT = 5
_CLASSES = {
    "flat": "flat",
    "warmup": "slow at first and then steady",
    "slowdown": "fast at first and then steady",
    "unsteady": "never steady",
    "too short": f"too short to judge, which takes {LEAST_WINDOWS} windows and {LEAST_SECONDS} s",
}


def cell_columns(data: Dataset) -> dict[str, Column]:
    varied = {name for name in ("candidate", "role") if data.counted[name].nunique() > 1}
    return {
        name: name.title()
        for name in ("workload", "role", "candidate", "point")
        if name in {"workload", "point"} | varied
    }


def _plain_percent(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.1f}%"


def warmup(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    first = across_trials(data.counted)
    if len(first):
        middle = first["first_pct"].median()
        yield paragraph(
            f"A fresh cluster's first trial was typically {rough(middle)} {'slower' if middle < 0 else 'faster'} "
            f"than its later ones at the same point ({count(len(first), 'cluster')}).",
            (
                "Those first trials were warm-up, and count in no comparison."
                if (first["purpose"] == "warmup").all()
                else ""
            ),
        )
        columns = cell_columns(data) | {"cluster": "Cluster", "first_per_s": "First, records/s"}
        columns |= {"later_per_s": "Later, records/s", "first_pct": ("First against later", signed)}
        yield exhibits.table("first-trials", first, "Each cluster's first trial against its later ones.", columns)
    courses = data.courses
    if len(measured := courses[courses["purpose"] == "measure"]):
        classes = [
            f"{number(n)} {'was' if n == 1 else 'were'} {_CLASSES[kind]}"
            for kind, n in measured["class"].value_counts().items()
        ]
        yield paragraph(
            f"Of {count(len(measured), 'measured curve')} of throughput over time, {'; '.join(classes)}.",
            "Comparisons use each whole trial.",
        )
        caption = "Throughput within trials. Where one settles, its start is shaded and its steady rate dashed."
        yield exhibits.figure("warm-up", plots.courses(data), caption)
        columns = cell_columns(data) | {"class": "Class", "steady_from_s": "Steady from, s"}
        columns |= {"records_per_s": "Whole, records/s", "steady_per_s": "Steady, records/s"}
        settled = measured[measured["class"].isin(["warmup", "slowdown"])]
        yield exhibits.table("warm-up", settled, "Trials whose start differed from their steady part.", columns)
    if len(growing := slowdown(data.counted)):
        last = growing.groupby(["workload", "candidate", "point"], sort=False).tail(1)["change_pct"]
        changes = " to ".join(dict.fromkeys([signed(last.min()), signed(last.max())]))
        yield paragraph(f"From the trials that wrote least to those that wrote most, throughput changed by {changes}.")
        yield exhibits.figure("slowdown", plots.slowdown(data), "Producer throughput as trials write more.")


def spread(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    table = variance(data.counted, difference_pct=DIFFERENCE_PCT).dropna(subset="cv_pct")
    if table.empty:
        return
    share, needed = table["cluster_share_pct"].median(), table["clusters_needed"].median()
    yield paragraph(
        f"Repeats of a point typically varied by {rough(table['cv_pct'].median())} (coefficient of variation).",
        f"Differences between clusters made up about {share:.0f}% of the variance, "
        "and differences between trials the rest."
        if pd.notna(share)
        else "Splitting that between clusters and trials takes several clusters with several trials each.",
        f"To tell apart two candidates {DIFFERENCE_PCT}% apart, four times out of five, would take about "
        f"{count(round(needed), 'cluster')} each."
        if pd.notna(needed)
        else None,
    )
    columns = cell_columns(data) | {
        "mean": "Mean, records/s",
        "deviation": "Deviation",
        "cv_pct": ("CV", _plain_percent),
    }
    columns |= {"between_clusters_cv_pct": ("Between clusters", _plain_percent)}
    columns |= {"between_trials_cv_pct": ("Between trials", _plain_percent)}
    columns |= {"clusters_needed": f"Clusters for {DIFFERENCE_PCT}%"}
    yield exhibits.table("variance", table, "Variation in throughput.", columns)
    columns = cell_columns(data) | {
        "trial": "Trial",
        "value": "Records/s",
        "from_median_pct": ("From the median", signed),
    }
    yield exhibits.table("outliers", outliers(data.counted), "Outlying trials. They stay in every mean.", columns)


def troubles(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    trials = data.counted.pipe(each_trial_once)
    if cut := int(trials["interrupted"].sum()):
        yield paragraph(
            f"{sentence(count(cut, 'trial'))} ended by an interruption of the run, which is no failure of Kafka."
        )
    bad = trials[(trials["status"] != "ok") & ~trials["interrupted"]]
    columns = cell_columns(data) | {"trial": "Trial", "purpose": "Purpose", "status": "Status", "reason": "Reason"}
    yield exhibits.table("bad-trials", bad, "Failed trials are in no mean. Suspect ones are.", columns)
    # What follows "Log:" or "See" is a path on the controller, of no use to a reader.
    errors = [
        (c.candidate, c.id, c.error.split("Log: ")[0].split("\nSee ")[0].strip()) for c in data.clusters if c.error
    ]
    table = pd.DataFrame(errors, columns=["Candidate", "Cluster", "What happened"])
    yield exhibits.table("bad-clusters", table, "Clusters that failed before their work was done.")
