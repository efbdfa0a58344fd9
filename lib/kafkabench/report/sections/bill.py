"""The monthly bill: the answer with which a paper opens if it has a target, and its section."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.billing.bill import bill
from kafkabench.analysis.billing.evidence import of_trials
from kafkabench.analysis.billing.ratio import RatioSource
from kafkabench.analysis.billing.rows import COLUMNS
from kafkabench.analysis.billing.sizing import Basis, Limit
from kafkabench.report.assumptions import assumptions, notes
from kafkabench.report.blocks import bullets, paragraph, strong
from kafkabench.report.exhibits import Place
from kafkabench.report.layout import KEY_HEADINGS, Column, Columns, added_columns
from kafkabench.report.sections.leader import Contest, certainty
from kafkabench.report.sections.paper import Paper, Writer
from kafkabench.report.words import count, dollars, figure, listed, rough

_KEY = ["candidate", "workload", "point"]
_COUNTED_FROM = {basis: basis.value for basis in Basis} | {
    Basis.MEASURED: "as measured",
    Basis.SCALED: "scaled from a measurement",
    Basis.ALLOWANCES: "counted from published allowances and not measured",
    Basis.STUDY: "not shown to carry the demand",
}
_SET_BY = {limit: f"the {limit}" for limit in Limit} | {Limit.EBS: "the EBS allowance"}
_SAME_BILL = 1.005  # a few more batch headers are no reason to choose a setting
_PRICES = "Prices that the study does not give are assumed."
_SIDE_EFFECTS = {
    "load_cpu_s_per_gib": "the clients took {} CPU seconds a GiB",
    "p99_ms": "p99 latency was {} ms",
}


def _interval(row: Any) -> str:
    if pd.isna(row.low_usd) or dollars(row.low_usd) == dollars(row.high_usd):
        return ""
    return f" (95% interval {dollars(row.low_usd)} to {dollars(row.high_usd) or 'unbounded'})"


def _all_alike(billed: pd.DataFrame) -> bool:
    usd = billed["usd_per_month"]
    return bool(billed["candidate"].nunique() == 1 and usd.max() <= usd.min() * _SAME_BILL)


def _billed(contest: Contest) -> pd.DataFrame:
    """The bills of a contest's sides that keep to the limit on p99, the leader's first."""
    table = contest.paper.required(Place.BILL, "bill", COLUMNS)
    return contest.rows[_KEY].merge(table[table["within_p99"].ne(False)])


def _saving(contest: Contest) -> str:
    """The leader against the baseline, or else against the dearest."""
    rival, what = contest.baseline, "the baseline, "
    if rival is None and len(contest.rivals):
        rival = next(contest.rivals.nlargest(1, "behind_pct").itertuples())
        what = "the dearest, " if len(contest.rivals) > 1 else ""
    if rival is None or rival.value <= contest.leader.value * _SAME_BILL:
        return ""
    saving = rough(contest.ahead(rival.behind_pct))
    return f"That is {saving} less than {what}{contest.name(rival)}, at {dollars(rival.value)}."


def answer(contest: Contest, demand: str) -> list[Markup]:
    """The cheapest choice, what it beat, and what its bill rests on."""
    billed = _billed(contest)
    if billed.empty:
        return []
    best = next(billed.itertuples())
    name, verb = contest.name(best) + contest.exactly, "costs"
    against = [_saving(contest), certainty(contest)]
    if best.ratio_source == RatioSource.OTHER_BATCH_SIZE:
        larger = best.target_records_per_batch > best.records_per_batch
        verb = "costs at most" if larger else "costs at least"
        against = [
            f"Its trials had {figure(best.records_per_batch)} records per batch, and the target's "
            f"rate would give about {figure(best.target_records_per_batch)}, which compress "
            f"{'better' if larger else 'worse'}."
        ]
    elif len(billed) == len(contest.rows) > 1 and _all_alike(billed):
        name = contest.paper.names.name(best.candidate)
        against = ["Its settings make no difference to that."]
    elif contest.is_decided and contest.still_in.empty and len(contest.rows) > 1:
        verb = "is the cheapest, at"
    brokers = "Its size is"
    if pd.notna(best.brokers):
        kind = " ".join(filter(None, [best.instance_type, "broker"]))
        brokers = f"It takes {count(int(best.brokers), kind)} (set by {_SET_BY[best.limited_by]}),"
    basis = f"{brokers} {_COUNTED_FROM[best.basis]}."
    rest = " ".join(filter(None, [f"{_interval(best)}, for a peak of {demand}.", *against]))
    claim = strong(f"{name} {verb} {dollars(best.usd_per_month)} a month", rest)
    return [claim, Markup.escape(basis)]


def _side_effects(contest: Contest, billed: pd.DataFrame) -> Iterator[str]:
    """What the cheapest choice took in CPU and latency, beside the dearest."""
    effects = contest.paper.saved(Place.BILL, "side-effects")
    if effects is None or _all_alike(billed) or not set(_KEY) <= set(effects):
        return
    ends = billed.iloc[[0, -1]][_KEY].merge(effects, on=_KEY)
    if len(ends) < 2:
        return
    said = []
    for name, words in _SIDE_EFFECTS.items():
        wanted = ends.reindex(columns=[name, f"{name}_low", f"{name}_high"])
        if wanted[name].notna().all():
            ours, theirs = (
                figure(value) + ("" if pd.isna(low) else f" ({figure(low)} to {figure(high)})")
                for value, low, high in wanted.itertuples(index=False)
            )
            said.append(f"{words.format(ours)} against {theirs}")
    if said:
        best, dearest = map(contest.name, ends.itertuples())
        yield f"In the trials of {best} against {dearest}, {', and '.join(said)}."


def remarks(contest: Contest) -> Iterator[str]:
    """What else a reader of the answer should know of the bills."""
    billed, table = _billed(contest), contest.paper.required(Place.BILL, "bill", COLUMNS)
    if billed.empty:
        return
    yield from _side_effects(contest, billed)
    its = table[table["workload"] == contest.leader.workload]
    slow = its[its["within_p99"].eq(False) & (its["usd_per_month"] < contest.leader.value)]
    if len(slow):
        yield f"Cheaper, but with a measured p99 above the limit: {contest.names(slow)}."
    for row in its[~its["candidate"].isin(contest.rows["candidate"])].head(1).itertuples():
        yield f"As a managed service, {contest.name(row)} costs {dollars(row.usd_per_month)}."
    yield _PRICES


def too_slow(paper: Paper) -> list[Markup]:
    """The answer where every choice has a bill, and none keeps to the limit on p99."""
    target, table = paper.data.target, paper.saved(Place.BILL, "bill")
    if target is None or table is None or table.empty or "within_p99" not in table:
        return []
    if table["within_p99"].ne(False).any():
        return []
    claim = f"No choice showed a p99 within {target.p99_ms:g} ms"
    return [strong(claim, ", so the bill names no cheapest.")]


def _where_it_goes(paper: Paper, table: pd.DataFrame) -> str:
    best = next(table.itertuples())
    parts = {name: getattr(best, f"{name}_usd") for name in ("machines", "storage", "traffic")}
    shares = [
        f"{rough(100 * parts[name] / best.usd_per_month)} to {name}"
        for name in sorted(parts, key=parts.__getitem__, reverse=True)
        if parts[name]
    ]
    name = paper.names.case(best.candidate, best.point)
    return paragraph(f"The lowest bill, that of {name}, goes {listed(shares)}." if shares else "")


def _key_columns(table: pd.DataFrame) -> Columns:
    shown = {key: KEY_HEADINGS[key] for key in _KEY if table[key].nunique() > 1}
    return shown or {"candidate": "Candidate"}


def _bill(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    if table.empty:
        return
    money = {"machines_usd": "Machines", "storage_usd": "Storage", "traffic_usd": "Traffic"}
    money |= {"usd_per_month": "A month", "low_usd": "Low", "high_usd": "High"}
    columns: Columns = {
        **_key_columns(table),
        **{name: Column(f"{heading}, $", _whole) for name, heading in money.items()},
        **added_columns(table, COLUMNS),
    }
    yield _where_it_goes(paper, table)
    yield paper.table("bill", table, caption, columns)
    columns = {
        **_key_columns(table),
        "instance_type": "Type",
        "brokers": "Brokers",
        "limited_by": "Limited by",
        "basis": "Basis",
        "compression_ratio": "Ratio",
        "ratio_source": "Ratio from",
        "records_per_batch": "Records per batch",
        "cross_zone_mib_per_s": "Between zones, MiB/s",
        "stored_gib": "Stored, GiB",
    }
    caption = (
        "The cluster behind each bill. The compression ratio is value bytes divided by stored "
        "bytes, and the records per batch are those of the trials."
    )
    yield paper.aside("sizes", table, caption, columns)


def _whole(usd: float) -> str:
    return dollars(usd).removeprefix("$")


def _savings(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    changes = {name: Column(name, _whole) for name in added_columns(table, _KEY)}
    if len(table) and changes:
        best = table.iloc[0]
        saved = [f"{name.lower()} would save {dollars(best[name])}" for name in changes]
        yield paragraph(f"On that bill, {listed(saved)} a month.")
        yield paper.aside("savings", table, caption, {**_key_columns(table), **changes})


def _effects(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    headings = {"load_cpu_s_per_gib": "Clients' CPU, s a GiB", "p99_ms": "p99, ms"}
    columns = dict(_key_columns(table))
    for name, heading in headings.items():
        columns |= {name: heading, f"{name}_low": "Low", f"{name}_high": "High"}
    columns |= added_columns(table, [*columns, *_KEY])
    yield paper.aside("side-effects", table, caption, columns)


_WRITERS = {
    "bill": Writer(COLUMNS, _bill),
    "savings": Writer(_KEY, _savings),
    "side-effects": Writer(_KEY, _effects),
}


def section(paper: Paper) -> Iterator[str]:
    """All that was saved on the bill, the choices that have none, and what it assumes."""
    yield from paper.write(Place.BILL, _WRITERS)
    if paper.data.target is None:
        return
    found = bill(of_trials(paper.data), paper.data.target)
    yield bullets([*found.unbilled, *notes(found.table)])
    if len(found.table):
        yield Markup("<h3>What it assumes</h3>")
        yield bullets(assumptions(found))
