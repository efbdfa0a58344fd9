"""Recovery metrics of a trial with a fault or a backlog: recovery time, and p99 by period."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from kafkabench.load.job import DriverOutput, Job, suspect
from kafkabench.load.result import TrialResult
from kafkabench.store.histograms import percentile_ms
from kafkabench.store.records import Happening, Role, Window

RECOVERED_S = 3  # how long latency must stay normal to count as recovered
RECOVERED_FACTOR, RECOVERED_MARGIN_MS = 2, 5  # normal is up to 2 x the pre-fault median + 5 ms


def latency_recovered_at_s(
    windows: Sequence[Window], fault_s: float, since_s: float
) -> float | None:
    """Return the first time from `since_s` on when producer latency stays normal for a while."""
    worst: dict[int, float] = {}
    for window in (each for each in windows if each.role == "producer"):
        second = round(window.start_s)
        worst[second] = max(
            worst.get(second, 0), window.mean_ms or (math.inf if not window.records else 0)
        )
    before = [ms for second, ms in worst.items() if second + 1 <= fault_s and math.isfinite(ms)]
    most_ms = RECOVERED_FACTOR * median(before) + RECOVERED_MARGIN_MS if before else math.inf
    for second in range(math.floor(since_s), max(worst, default=0)):
        if all(worst.get(second + n, math.inf) <= most_ms for n in range(RECOVERED_S)):
            return max(second, since_s)
    return None


def _with_p99_by_period(
    outcome: DriverOutput, role: Role, from_s: float, until_s: float | None
) -> Role:
    """Return the role with its p99 before, during and after. Partial seconds count as during."""
    counts = {name: Counter[int]() for name in ("before", "during", "after")}
    for (its_role, second), histogram in outcome.seconds.items():
        is_after = until_s is not None and second >= until_s
        name = "before" if second + 1 <= from_s else "after" if is_after else "during"
        if its_role == role.role:
            counts[name].update(histogram)
    p99 = {f"p99_{name}_ms": percentile_ms(each, 99) for name, each in counts.items()}
    return role.model_copy(update=p99)


def _of_fault(job: Job, outcome: DriverOutput, result: TrialResult) -> TrialResult:
    happenings, last_event = result.trial.happenings, (job.load.events or [])[-1]
    fault_s, back_s = happenings[0].at_s, None
    if happenings[-1].action == "in sync":
        back_s = latency_recovered_at_s(result.windows, fault_s, happenings[-1].at_s)
    writers, *readers = (
        _with_p99_by_period(outcome, r, fault_s, back_s) for r in result.trial.roles
    )
    if back_s is not None:
        since_s = last_event.at if last_event.rolling_restart else happenings[-2].at_s
        writers = writers.model_copy(update={"recovery_s": round(back_s - since_s, 2)})
    elif not (result.trial.brokers_down or job.probing):
        result = result.with_findings(
            suspect("the cluster had not recovered when the load ended: raise the duration")
        )
    return result.with_fields(roles=[writers, *readers])


def _of_backlog(job: Job, outcome: DriverOutput, result: TrialResult) -> TrialResult:
    writers, readers = result.trial.roles
    from_s = round(job.load.pause_s, 2)
    until_s = from_s + readers.drain_s if readers.drain_s is not None else None
    happenings = [Happening(at_s=from_s, action="resume")]
    happenings += [Happening(at_s=until_s, action="drained")] if until_s else []
    roles = [_with_p99_by_period(outcome, writers, from_s, until_s), readers]
    return result.with_fields(roles=roles, happenings=happenings)


def with_recovery_metrics(job: Job, outcome: DriverOutput, result: TrialResult) -> TrialResult:
    if job.load.pause_s and not result.failed:
        result = _of_backlog(job, outcome, result)
    elif result.trial.happenings and not result.failed:
        result = _of_fault(job, outcome, result)
    return result.with_fields(fault="; ".join(map(str, result.trial.happenings)) or None)
