"""The decision on a target: which of the study's own clusters sustain it."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.target import COLUMNS, Meets
from kafkabench.report.assumptions import peak
from kafkabench.report.blocks import strong
from kafkabench.report.exhibits import Place
from kafkabench.report.layout import Column, Columns, added_columns
from kafkabench.report.names import Names
from kafkabench.report.sections.paper import Paper, Writer
from kafkabench.report.words import figure, listed, rough, signed
from kafkabench.study.target import Target

_OTHERS = {Meets.YES: "Also meeting it", Meets.UNSURE: "Unsure", Meets.NO: "Missing it"}


def _wanted(target: Target) -> str:
    rate, terms = peak(target), []
    if target.headroom_pct:
        terms.append(f"{target.headroom_pct:g}% headroom")
    if target.p99_ms:
        terms.append(f"p99 within {target.p99_ms:g} ms")
    return f"{rate} with {listed(terms)}" if terms else rate


def _winner(names: Names, table: pd.DataFrame, meeting: pd.DataFrame, wanted: str) -> Markup:
    best = next(meeting.itertuples())
    comparable = meeting["cost_per_month"].notna().all() and meeting["currency"].nunique() == 1
    cheapest = "is the cheapest candidate that " if comparable and len(table) > 1 else ""
    facts = [f"{rough(best.headroom_pct)} headroom"]
    if best.point:
        facts.append(f"with {names.point(best.point)}")
    if pd.notna(best.cost_per_month):
        facts.append(f"{figure(best.cost_per_month)} {best.currency} a month")
    claim = f"{names.name(best.candidate)} {cheapest}meets the target"
    return strong(claim, f" of {wanted}: {', '.join(facts)}.")


def decision(paper: Paper) -> list[Markup]:
    """Which candidate meets the target, and how the others stand."""
    if paper.data.target is None:
        return []
    table = paper.required(Place.FINDINGS, "decision", COLUMNS)
    if table.empty:
        return []
    meeting, wanted = table[table["verdict"] == Meets.YES], _wanted(paper.data.target)
    if len(meeting):
        first = _winner(paper.names, table, meeting, wanted)
    elif (table["verdict"] == Meets.NO).all():
        first = strong("No candidate meets the target", f" of {wanted}.")
    else:
        first = strong("No candidate is shown to meet the target", f" of {wanted}.")
    others = table.drop(meeting.index[:1]).groupby("verdict", sort=False)["candidate"]
    rest = [
        f"{_OTHERS[verdict]}: {listed(map(paper.names.name, names))}." for verdict, names in others
    ]
    return [Markup(" ").join([first, *rest])]


def _table(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    target = paper.data.target
    columns: Columns = {
        "candidate": "Candidate",
        "verdict": "Verdict",
        "headroom_pct": Column("Headroom", signed),
        "cost_per_month": "Cost a month",
        "currency": "Currency",
        "sustained": "MiB/s" if target and target.mib_per_s else "Records/s",
        "p99_ms": "p99, ms",
        "point": "Settings",
        "why": "Why",
        **added_columns(table, COLUMNS),
    }
    yield paper.aside("decision", table, caption, columns)


WRITERS = {"decision": Writer(COLUMNS, _table)}
