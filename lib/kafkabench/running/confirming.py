"""Continuing a run that confirms a savings plan, if the plan breaks its latency limit."""

from kafkabench.analysis.dataset import Dataset
from kafkabench.costing.of_runs import runs_to_bill
from kafkabench.costing.savings.plan import plan
from kafkabench.planning import order
from kafkabench.report.words import count, listed
from kafkabench.scanning.screening import screening
from kafkabench.store.entries import read_run
from kafkabench.store.folders import RunFolder
from kafkabench.store.selection import Selection
from kafkabench.study.schema import Study


def workloads_to_add(run: RunFolder, study: Study) -> list[str]:
    """Return the workloads that the plan's verdict needs next, and that were never planned."""
    if not study.confirmation or order.unfinished_slots(run, study):
        return []
    runs = runs_to_bill(Dataset([read_run(run)], Selection()), {})
    with screening() as screen:
        review = plan(runs.choices, runs.target, screen, skips_unusable_samples=True).review
    planned = {key for heat in run.record.heats.values() for keys in heat.values() for key in keys}
    tried = {p.workload for p in study.all_points(study.candidates[0]) if p.key in planned}
    names = map(study.confirmation.workload_with, review.to_measure if review else [])
    return [name for name in names if name not in (*tried, *study.confirmation.first)]


def add_rounds(run: RunFolder, study: Study) -> str | None:
    """Plan fresh clusters for the workloads that are needed next, and say so if there are any."""
    if not (names := workloads_to_add(run, study)):
        return None
    (candidate,) = study.candidates
    keys = [point.key for point in study.all_points(candidate) if point.workload in names]
    last = max([study.first_clusters, *run.record.heats])
    numbers = range(last + 1, last + 1 + study.first_clusters)
    order.add_to_plan(run, study, {number: {candidate.name: keys} for number in numbers})
    return (
        f"The plan broke the limit on p99 latency. Measuring {listed(names)} on "
        f"{count(len(numbers), 'more cluster')}."
    )
