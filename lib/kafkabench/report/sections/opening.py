"""What a paper opens with, in sentences: its answer, what to do about it, and its abstract."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from markupsafe import Markup

from kafkabench.analysis import standings
from kafkabench.analysis.cases import measured, succeeded
from kafkabench.report import takeaway
from kafkabench.report.assumptions import peak
from kafkabench.report.race import what_it_took
from kafkabench.report.sections import bill, disruptions, findings, leader
from kafkabench.report.sections.caveats import alerts, caveats
from kafkabench.report.sections.decision import decision
from kafkabench.report.sections.leader import Contest
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import count, listed, sentence
from kafkabench.store.columns import each_trial_once
from kafkabench.store.metrics import BILL

MOST_OTHER_WORKLOADS = 3


@dataclass(frozen=True)
class Opening:
    """Each list holds paragraphs, but for `alerts` and `advice`, which hold sentences."""

    answer: list[Markup]
    alerts: list[str]  # the caveats that could change the decision
    caveats: list[str]
    advice: list[str] = field(default_factory=list)
    abstract: list[Markup] = field(default_factory=list)
    contest: Contest | None = None
    is_bill: bool = False  # whether the bill is the whole answer


def what_was_done(paper: Paper) -> str:
    data, trials = paper.data, each_trial_once(measured(paper.data.counted))
    what = [count(trials[name].nunique(), name) for name in ("candidate", "workload")]
    if all(run.credit for run in data.runs):
        return f"This paper analyses published figures for {what[0]} and {what[1]}."
    clusters = count(trials.groupby(["candidate", "replicate"]).ngroups, "cluster")
    return (
        f"This paper rests on {count(len(trials), 'trial')} of Apache Kafka, of {what[0]} and "
        f"{what[1]}, on {clusters}."
    )


def _advice(contest: Contest) -> Iterator[str]:
    yield from leader.advice(contest)
    files = takeaway.files(contest.paper.data, contest.rows) if contest.paper.layout.out else {}
    if files and len(contest.rows) > 1:
        yield f"The leader's settings are beside this paper, in {listed(files)}."


def _other_workloads(contest: Contest) -> Iterator[str]:
    others = [
        c for c in leader.contests(contest.paper) if c.leader.workload != contest.leader.workload
    ]
    yield from map(leader.in_brief, others[:MOST_OTHER_WORKLOADS])
    if len(others) > MOST_OTHER_WORKLOADS:
        further = count(len(others) - MOST_OTHER_WORKLOADS, "more workload")
        yield f"{sentence(further)} can be found in tables/rank.csv."


def opening(paper: Paper) -> Opening:
    data, target = paper.data, paper.data.target
    if succeeded(data.counted).empty:
        return Opening([findings.no_result(data)], [], [*alerts(paper), *caveats(paper)])
    if data.rehearsed:
        return Opening([findings.rehearsal(data)], [], [*alerts(paper), *caveats(paper)])

    rows = standings.opening(paper.ranked)
    contest = Contest(paper, rows) if len(rows) else None
    billed = contest if contest and contest.metric is BILL else None
    answer = bill.too_slow(paper)
    if billed and target:
        answer = answer or bill.answer(billed, peak(target))
    # A target that describes a whole cluster is answered by its bill, and by nothing beside that.
    is_bill = bool(answer and target and not target.is_only_a_rate)
    decided = [] if is_bill else decision(paper)
    rest = [] if is_bill else [*decided, *findings.comparisons(paper)]
    # With no bill the leader is ranked regardless of the target, and may miss it.
    by_target = bool(decided and not answer and contest and len(contest.rivals))
    if by_target and contest:
        answer, rest = decided, [*leader.answer(contest), *rest[len(decided) :]]
    elif not answer and contest:
        answer = leader.answer(contest) if len(contest.rivals) else []
        first = contest.leader
        cost = disruptions.cost_of(paper, first.workload, first.candidate, first.point)
        answer, rest = (answer, cost + rest) if answer else (cost, rest)
    for first in paper.ranked.head(
        0 if answer else 1
    ).itertuples():  # such as one that never drains
        answer = disruptions.cost_of(paper, first.workload, first.candidate, first.point)
    answer = answer or findings.figures_alone(paper)

    summary = [what_was_done(paper), what_it_took(data)]
    summary += bill.remarks(billed) if billed else []
    summary += _other_workloads(contest) if contest else []
    return Opening(
        answer=answer,
        alerts=[*filter(None, [leader.doubt(contest) if contest else ""]), *alerts(paper)],
        caveats=caveats(paper),
        advice=list(_advice(contest)) if contest and not by_target else [],
        abstract=[Markup(" ").join(filter(None, summary)), *rest],
        contest=contest,
        is_bill=is_bill,
    )
