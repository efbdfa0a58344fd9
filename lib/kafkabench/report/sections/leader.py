"""Who leads a workload, what it beat, and what to do about it: all from the standings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.pairing import BASELINE_KEY, SUBJECT_KEY
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.standings import Standing, most_it_could_cost
from kafkabench.report.blocks import strong
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import amount, count, listed, quoted, rough, sentence, span
from kafkabench.store.labels import swept
from kafkabench.store.metrics import BILL, Metric

_REMEDIES: dict[str, str] = {
    Remark.FAILURES: "Find out why its trials failed before you choose it.",
    Remark.BURST: "Measure below the baseline allowances before you choose: a burst does not last.",
    Remark.LOAD_LIMITED: "Add producers or load generators, and measure again before you choose.",
    Remark.NO_LIMIT: "Let the search go higher before you choose: it found no limit.",
    Remark.UNTHROTTLED: "Measure latency at a fixed rate before you choose.",
    Remark.FIXED_RATE: "Search for the highest rate before you choose: a fixed one shows no limit.",
    Remark.BATCH_SIZE: "Measure again at the target's average rate before you choose.",
    Remark.NO_PRICE: "Give every candidate a price before you choose.",
    Remark.CURRENCIES: "Give exchange_rates before you choose.",
    Remark.ONE_CLUSTER: "Before you act, measure it and its nearest rivals on three clusters each.",
}
_RACE = "To settle it, run a race: clusters: {until: decided}."


@dataclass(frozen=True)
class Contest:
    """One workload's standings, the leader first."""

    paper: Paper
    rows: pd.DataFrame

    @cached_property
    def leader(self) -> Any:
        return next(self.rows.itertuples())

    @cached_property
    def metric(self) -> Metric:
        return self.paper.names.metric(self.leader.metric)

    @cached_property
    def rivals(self) -> pd.DataFrame:
        """The others that have a figure to hold against the leader's."""
        return self.rows.iloc[1:].dropna(subset="behind_pct")

    @cached_property
    def still_in(self) -> pd.DataFrame:
        return self.rows[(self.rows["standing"] == Standing.RUNNING) & ~self.rows["leads"]]

    @property
    def is_decided(self) -> bool:
        return bool(self.leader.standing == Standing.BEST)

    @property
    def where(self) -> str:
        several = self.paper.ranked["workload"].nunique() > 1
        return f" in {quoted(self.paper.names.name(self.leader.workload))}" if several else ""

    def name(self, row: Any) -> str:
        return self.paper.names.case(row.candidate, row.point)

    def names(self, rows: pd.DataFrame, most: int = 3) -> str:
        names = list(map(self.name, rows.itertuples()))
        if any(", " in name for name in names) and len(names) > 1:  # commas would run together
            return f"{names[0]} and {count(len(names) - 1, 'other')}"
        return listed(names, most)

    @property
    def exactly(self) -> str:
        """What to type, where the leader's settings in words do not show it."""
        size = swept(self.leader.point).get("batch.size", "")
        return f" (batch.size={size})" if size.isdecimal() else ""

    @cached_property
    def baseline(self) -> Any:
        """The rival that the study holds the leader against, if there is one."""
        leader, pairs = self.leader, self.paper.data.pairs()
        own = [leader.workload, leader.role, leader.candidate, leader.point]
        keys = pairs.loc[(pairs[SUBJECT_KEY] == own).all(axis=1), BASELINE_KEY]
        keys = keys.set_axis(["workload", "role", "candidate", "point"], axis=1)
        return next(self.rivals.merge(keys).itertuples(), None)

    def ahead(self, behind_pct: float) -> float:
        """How much better the leader is, in percent of a rival that is this far behind."""
        if self.metric.lower_is_better:
            return 100 - 100 / (1 + behind_pct / 100)
        return 100 / max(1 - behind_pct / 100, 1e-9) - 100


def _claim(contest: Contest) -> Markup:
    leader, metric = contest.leader, contest.metric
    most = "lowest" if metric.lower_is_better else "most"
    verb = f"gives the {most}" if contest.is_decided else f"leads with the {most}"
    rest = f"{contest.exactly}{contest.where}: {amount(leader.value)} {metric.unit}."
    return strong(f"{contest.name(leader)} {verb} {metric.noun}", rest)


def _gap(contest: Contest, rival: Any, what: str) -> str:
    pct, lower = contest.ahead(rival.behind_pct), contest.metric.lower_is_better
    better, worse = ("lower", "higher") if lower else ("more", "less")
    size = f"{rough(pct)} {better if pct > 0 else worse} than" if pct else "the same as"
    bounds = ""
    if pd.notna(rival.behind_low_pct):
        low, high = map(contest.ahead, (rival.behind_low_pct, rival.behind_high_pct))
        bounds = f" (95% bounds {span(low, high)})"
    return f"{size} {what}, {contest.name(rival)}{bounds}"


def _gaps(contest: Contest) -> str:
    second, baseline = next(contest.rivals.itertuples()), contest.baseline
    if baseline is None:
        return _gap(contest, second, "the runner-up")
    to_baseline = _gap(contest, baseline, "the baseline")
    if (baseline.candidate, baseline.point) == (second.candidate, second.point):
        return to_baseline
    return f"{to_baseline}, and {_gap(contest, second, 'the runner-up')}"


def certainty(contest: Contest) -> str:
    """How the others stand."""
    left, others = contest.still_in, len(contest.rows) - 1
    if contest.rivals["behind_low_pct"].isna().all() and len(left):
        return "There is no interval, so none is shown to be beaten."
    if left.empty:
        everyone = {1: "the other is", 2: "both others are"}.get(others, f"all {others} others are")
        clusters = contest.rows["clusters"].dropna()
        each = " to ".join(dict.fromkeys(map(str, [clusters[clusters > 0].min(), clusters.max()])))
        return sentence(f"{everyone} beaten, on {each} clusters each.") if others else ""
    if contest.is_decided:
        margin = contest.paper.data.margin_pct
        return f"Not beaten, but at most {margin:g}% better: {contest.names(left)}."
    return f"It cannot yet be told apart from {contest.names(left)}."


def answer(contest: Contest) -> list[Markup]:
    """The leader with its settings, what it beat, and how sure that is."""
    said = [_claim(contest), f"That is {_gaps(contest)}.", certainty(contest)]
    return [Markup(" ").join(said)]


def doubt(contest: Contest) -> str:
    """Why the leader cannot be named best, where that lies with the leader itself."""
    note = contest.leader.note
    return f"The leader cannot be named best: {note}." if pd.notna(note) else ""


def advice(contest: Contest) -> Iterator[str]:
    """What to do about these standings."""
    name = contest.name(contest.leader)
    if len(contest.rows) == 1:
        return
    if contest.is_decided:
        yield f"Choose {name}."
        return
    remarks = [contest.leader.remark, *contest.still_in["remark"]]
    remedy = next((_REMEDIES[remark] for remark in remarks if remark in _REMEDIES), None)
    cost = most_it_could_cost(contest.rows)
    if remedy or pd.isna(cost):
        yield f"Put {name} first on a shortlist."
        yield remedy or "The standings say what keeps the others from being compared with it."
        return
    what = "the bill" if contest.metric is BILL else contest.metric.noun
    yield f"If you must choose now, take {name}: that could cost at most {rough(cost)} of {what}."
    yield "A longer race, or longer trials, may settle it." if contest.paper.data.race else _RACE


def in_brief(contest: Contest) -> str:
    """A workload's outcome in one sentence."""
    leader, metric = contest.leader, contest.metric
    value = f"{amount(leader.value)} {metric.unit}"
    if len(contest.rows) == 1:
        outcome = f"{contest.name(leader)} came to {value}"
    elif contest.is_decided:
        outcome = f"{contest.name(leader)} is best, at {value}"
    else:
        outcome = f"{contest.name(leader)} leads, at {value}, but is not shown to be best"
    return f"In {quoted(contest.paper.names.name(leader.workload))}, {outcome}."


def contests(paper: Paper) -> list[Contest]:
    """Each workload that has a leader."""
    by_workload = paper.ranked.groupby("workload", sort=False)
    return [Contest(paper, rows) for _, rows in by_workload if rows["leads"].any()]
