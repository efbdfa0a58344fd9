"""Whether a plan's changes kept the p99 latency within its limit, and which of them did not."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kafkabench.costing.choices import Estimate, PlanTrials
from kafkabench.costing.target_check import Meets

Changes = frozenset[str]


@dataclass(frozen=True)
class Latency:
    """The p99 latency of the slowest topic under one set of changes."""

    p99_ms: Estimate = field(default_factory=lambda: Estimate(math.nan))
    topic: str | None = None
    within_limit: Meets | None = None  # None if there is no limit
    why: str = ""  # why that is unsure
    was_run: bool = True


@dataclass(frozen=True)
class Review:
    """What the trials say about a plan's latency, and what is to be done about it."""

    today: Latency
    planned: Latency
    culprits: Mapping[str, str] = field(default_factory=dict)  # the reason to take each one out
    to_measure: Sequence[Changes] = ()


def _unsure(limit_ms: float | None, why: str, *, was_run: bool = True) -> Latency:
    return Latency(within_limit=Meets.UNSURE if limit_ms else None, why=why, was_run=was_run)


def latency_of(trials: PlanTrials, changes: Changes, limit_ms: float | None) -> Latency:
    """Return the latency under exactly these changes. A verdict needs a whole interval."""
    rows = trials.table[trials.table["variant"] == trials.confirmation.workload_with(changes)]
    if rows.empty:
        return _unsure(limit_ms, "no trial with these settings has a result", was_run=False)
    rows = rows.dropna(subset="p99_ms")
    untimed = [t.name for t in trials.confirmation.topics if t.name not in set(rows["topic"])]
    too_few = f"{', '.join(untimed)} had too few records for a p99. Raise confirm.duration"
    if rows.empty:
        return _unsure(limit_ms, too_few)
    worst = rows.loc[rows["p99_ms"].idxmax()]
    p99 = Estimate(*(float(worst[f"p99_ms{end}"]) for end in ("", "_low", "_high")))
    if not limit_ms:
        return Latency(p99, worst["topic"])
    is_above = (rows["p99_ms_low"] - rows["added_linger_ms"] > limit_ms).any()
    rules = [
        (rows["failed"].any() and not is_above, Meets.UNSURE, "some trials failed"),
        (bool(untimed) and not is_above, Meets.UNSURE, too_few),
        ((rows["p99_ms_high"] <= limit_ms).all(), Meets.YES, ""),
        (not rows["held"].all(), Meets.UNSURE, "the trials' machines could not sustain the load"),
        (is_above, Meets.NO, ""),
        (math.isnan(p99.low), Meets.UNSURE, "one cluster gives no confidence interval"),
        (p99.low > limit_ms, Meets.UNSURE, "the trials had a longer linger.ms than the plan has"),
        (True, Meets.UNSURE, "the 95% interval of a topic includes the limit"),
    ]
    verdict, why = next((verdict, why) for applies, verdict, why in rules if applies)
    return Latency(p99, worst["topic"], verdict, why)


def _reason(latency: Latency, limit_ms: float) -> str:
    p99 = latency.p99_ms
    return (
        f"the p99 latency of {latency.topic} was {p99.value:,.0f} ms (95% interval "
        f"{p99.low:,.0f} to {p99.high:,.0f}), and the limit is {limit_ms:g} ms."
    )


def _culprits(planned: Latency, alone: Mapping[str, Latency], limit_ms: float) -> dict[str, str]:
    """Return the changes that break the limit alone, or else the one that comes nearest to it."""
    broken = {name: each for name, each in alone.items() if each.within_limit is Meets.NO}
    if broken:
        return {n: f"With this change alone, {_reason(e, limit_ms)}" for n, e in broken.items()}
    timed = {name: each.p99_ms.value for name, each in alone.items() if each.topic}
    together = f"With the other changes, {_reason(planned, limit_ms)}"
    return {
        name: f"{together} Alone, it had the highest latency of them, {timed[name]:,.0f} ms."
        for name in sorted(timed, key=timed.__getitem__)[-1:]
    }


def review(trials: PlanTrials, changes: Collection[str] | None, limit_ms: float | None) -> Review:
    """Judge a plan that makes these of the changes. None means settings that no workload has."""
    today = latency_of(trials, frozenset(), limit_ms)
    if changes is None:
        return Review(today, _unsure(limit_ms, "these settings were not measured together"))
    planned = latency_of(trials, frozenset(changes), limit_ms)
    if not planned.was_run:
        return Review(today, planned, to_measure=[frozenset(changes)])
    if not (limit_ms and planned.within_limit is Meets.NO):
        return Review(today, planned)
    if not today.p99_ms.value <= limit_ms:
        why = "today's settings were not within the limit in the trials either"
        return Review(today, Latency(planned.p99_ms, planned.topic, Meets.UNSURE, why))
    alone = {name: latency_of(trials, frozenset([name]), limit_ms) for name in changes}
    missing = [frozenset([name]) for name, each in alone.items() if not each.was_run]
    if missing and not any(each.within_limit is Meets.NO for each in alone.values()):
        return Review(today, planned, to_measure=missing)
    return Review(today, planned, _culprits(planned, alone, limit_ms))
