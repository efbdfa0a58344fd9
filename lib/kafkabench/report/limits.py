"""The section on what limited each result, and the decision on a target."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.summary import bottlenecks
from kafkabench.report import plots
from kafkabench.report.blocks import Column, Exhibits, paragraph
from kafkabench.report.dataset import Dataset
from kafkabench.report.reliability import cell_columns
from kafkabench.report.words import count, figure, listed, quoted, rough, signed
from kafkabench.study.schema import Target

MOST_TIMELINES = 2


def _wanted(target: Target) -> str:
    text = f"{target.mib_per_s:,g} MiB/s" if target.mib_per_s else f"{target.records_per_s:,} records/s"
    terms = [
        f"{target.headroom_pct:g}% headroom" if target.headroom_pct else "",
        f"p99 within {target.p99_ms:g} ms" if target.p99_ms else "",
    ]
    return f"{text} with {listed(filter(None, terms))}" if any(terms) else text


def decision(data: Dataset) -> list[Markup]:
    """The sentences that open a paper whose study has a target."""
    table = data.decision()
    if data.target is None or table.empty:
        return []
    meets, wanted = table[table["verdict"] == "meets"], _wanted(data.target)
    if meets.empty:
        claim = f"No candidate {'meets' if (table['verdict'] == 'misses').all() else 'is shown to meet'} the target"
        first = Markup("<strong>{}</strong> of {}.").format(claim, wanted)
    else:
        best = meets.iloc[0]
        comparable = meets["cost_per_month"].notna().all() and meets["currency"].nunique() == 1
        claim = (
            "is the cheapest candidate that meets the target" if comparable and len(table) > 1 else "meets the target"
        )
        facts = [f"{rough(best['headroom_pct'])} headroom", f"at {best['point']}" if best["point"] else ""]
        facts.append(
            f"{figure(best['cost_per_month'])} {best['currency']} a month" if pd.notna(best["cost_per_month"]) else ""
        )
        first = Markup("<strong>{} {}</strong> of {}: {}.").format(
            best["candidate"], claim, wanted, ", ".join(filter(None, facts))
        )
    words = {"meets": "Also meeting it", "unsure": "Unsure", "misses": "Missing it"}
    others = table.iloc[min(len(meets), 1) :].groupby("verdict", sort=False)["candidate"]
    return [Markup(" ").join([first, *(f"{words[verdict]}: {listed(names)}." for verdict, names in others)])]


def decision_table(data: Dataset, exhibits: Exhibits) -> Markup:
    unit = "MiB/s" if data.target and data.target.mib_per_s else "Records/s"
    columns: dict[str, Column] = {"candidate": "Candidate", "verdict": "Verdict", "headroom_pct": ("Headroom", signed)}
    columns |= {"cost_per_month": "Cost a month", "currency": "Currency", "sustained": unit, "p99_ms": "p99, ms"}
    caption = "Each candidate at its best point, against the target. Bursts are left out."
    return exhibits.table("decision", data.decision(), caption, columns | {"point": "Point", "why": "Why"})


def limits(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    table = bottlenecks(data.counted)
    table = table[table["bottleneck"].notna() | table["burst"].notna()]
    if table.empty:
        return
    named = [f"{name} in {count(n, 'case')}" for name, n in table["bottleneck"].value_counts().items()]
    yield paragraph(
        f"Taking each candidate, point and role as a case, the limit was {listed(named, 9)}." if named else None,
        "A burst is a rate above an instance's baseline allowance, or a write that the page cache absorbed. "
        "It is no measure of what can be kept up."
        if table["burst"].notna().any()
        else None,
    )
    if not named:  # published figures: nothing was sampled, so only bursts can be told
        grouped = (
            table.groupby(["workload", "role", "candidate", "burst"], sort=False).size().reset_index(name="points")
        )
        headings = {
            "workload": "Workload",
            "role": "Role",
            "candidate": "Candidate",
            "burst": "Burst",
            "points": "Points",
        }
        caption = "Results whose payload alone is above the baseline network allowance of the brokers' instance type."
        yield exhibits.table("bursts", grouped, caption, headings)
        return
    columns = cell_columns(data) | {"bottleneck": "Limit", "evidence": "Evidence", "burst": "Burst"}
    columns |= {"broker_cpu_s_per_gib": "Broker CPU s/GiB", "load_cpu_s_per_gib": "Load CPU s/GiB"}
    yield exhibits.table(
        "limits", table, "The commonest limit of each case, with the evidence from one of its trials.", columns
    )
    examples = table.dropna(subset="bottleneck").drop_duplicates("bottleneck")
    telling = examples[~examples["bottleneck"].isin(["unknown", "offered rate"])]
    for row in (telling.head(MOST_TIMELINES) if len(telling) else examples.head(1)).itertuples():
        caption = f"One trial of {quoted(row.workload)} whose limit was {row.bottleneck}."
        caption += " Dotted lines are the machines' limits."
        yield exhibits.figure("resources", plots.resources(data, row.trial), caption)
