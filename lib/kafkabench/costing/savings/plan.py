"""The savings plan: each change is billed alone, and then after the changes before it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kafkabench.costing.bill import names_no_machine, scenarios_of
from kafkabench.costing.choices import Choice, ChoiceKey, PlanTrials
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.savings.latency import review
from kafkabench.costing.savings.machines import as_service
from kafkabench.costing.savings.planner import BilledCluster, Option, Planner, Screen
from kafkabench.costing.savings.registry import CHANGES, RIGHT_SIZE
from kafkabench.costing.savings.sampled_topics import sampled_topics, with_present_ratios
from kafkabench.costing.savings.table import LEAST_USD, Outcome, Plan, Step
from kafkabench.errors import one_of
from kafkabench.study.target import Target


def _today(
    planner: Planner, target: Target, baselines: Sequence[ChoiceKey]
) -> tuple[Planner, BilledCluster]:
    """Return the cluster from which the plan starts: the first baseline that has a bill.

    A choice that has the target's own codec comes before any baseline.
    """
    codecs, cause = set(target.of_topics("compression")), "there is no choice of its workload"
    scenarios = [scenario for scenario, _ in scenarios_of(planner.choices, target)]
    scenarios.sort(key=lambda s: ({s.choice.stored_codec} != codecs, s.choice.key not in baselines))
    for scenario in scenarios:
        # The rates that brokers report today are not converted to the codec of a trial.
        choice, is_open = replace(scenario.choice, replaced_codecs=()), names_no_machine(scenario)
        try:
            if is_open and target.managed:
                today = as_service(planner.billed(choice, target))
                return replace(planner, managed=None), planner.billed(choice, today)
            found = planner.billed(choice, target.model_copy(update={"managed": None}))
        except UnbillableError as error:
            cause = str(error)
            continue
        if not is_open:
            return planner, found
        assumed = found.row["instance_type"]
        planner.note(
            f"The target has no instance_type, so today's bill assumes {assumed}, and the plan "
            "changes no machines. Set target.instance_type."
        )
        today = found.target.model_copy(update={"instance_type": assumed})
        return replace(planner, is_machine_known=False), planner.billed(choice, today)
    raise UnbillableError(f"There is no plan, because today's cluster has no bill: {cause}.")


def _note_assumptions(planner: Planner, today: BilledCluster) -> None:
    if today.misses_target:
        planner.note(f"Today's cluster misses the target: {today.row['why']}.")
    if today.scenario.has_assumed_ratio.any():
        planner.note("A topic's compression ratio is not known, and is taken as 1. Set it.")
    if today.month.demand.stored_gib is None:
        planner.note(
            "The target has no retention, so the size of the data is not known, and the plan "
            "changes no machines or disks. Set target.retention."
        )
    if today.target.partial:
        planner.note(
            "The target has only a part of the cluster's load, so the plan changes no machines or "
            "disks. If it has all of it, set target.partial to false."
        )


def _cheapest(planner: Planner, name: str, before: BilledCluster) -> Outcome | None:
    """Return the cheapest option of a change that does not make the cluster miss its target."""
    outcomes, options = [], list[Option]()
    with suppress(UnbillableError):
        options += CHANGES[name].options(planner, before)
    cause = None
    for option in options:
        try:
            after = planner.billed(option.choice, option.target)
        except UnbillableError as error:
            cause = f"it has no bill: {error}"
            continue
        if after.is_worse_than(before) and planner.is_machine_known:
            cause = f"it would miss the target: {after.row['why']}"
        else:
            outcomes.append(Outcome(option, before, after))
    if cause and not outcomes:
        planner.note(f"{name} is not in the plan, because {cause}.")
    return min(outcomes, key=lambda each: (each.after.misses_target, -each.usd), default=None)


def _in_sequence(
    planner: Planner, start: BilledCluster, alone: dict[str, Outcome | None]
) -> dict[str, Outcome]:
    """Return the changes that are worth making, each made after those before it."""
    taken: dict[str, Outcome] = {}
    cluster = start
    for name, by_itself in alone.items():
        outcome = by_itself if cluster is start else _cheapest(planner, name, cluster)
        least = max(cluster.month.usd * CHANGES[name].least_pct / 100, LEAST_USD)
        if outcome is None or outcome.usd < least:
            continue
        if taken.keys() & outcome.option.replaces:
            others = {n: each for n, each in alone.items() if n not in outcome.option.replaces}
            instead = _in_sequence(planner, start, others)
            if name in instead and instead[name].after.month.usd <= cluster.month.usd - least:
                return instead
            continue
        taken[name], cluster = outcome, outcome.after
    return taken


def _change_names(without: Iterable[str] | str) -> Collection[str]:
    typed = [without] if isinstance(without, str) else without
    names = (name.strip() for each in typed for name in each.lower().replace("-", "_").split(","))
    return {one_of("change", name, CHANGES) for name in names if name}


def _planned(planner: Planner, target: Target, baselines: Sequence[ChoiceKey]) -> Plan:
    left_out = planner.without
    planner, today = _today(planner, target, baselines)
    if (completed := with_present_ratios(planner, today)) is not today.target:
        today = planner.billed(today.choice, completed)
    _note_assumptions(planner, today)
    resized = None if RIGHT_SIZE in left_out else _cheapest(planner, RIGHT_SIZE, today)
    start = resized.after if resized else today
    names = [name for name in CHANGES if name not in (RIGHT_SIZE, *left_out)]
    alone = {name: _cheapest(planner, name, start) for name in names}
    taken = _in_sequence(planner, start, alone)
    steps, no_gain = [], []
    if resized and abs(resized.usd) >= LEAST_USD:
        steps.append(Step(RIGHT_SIZE, resized, resized))
    elif taken:  # the first row includes the few cents, so that the rows still add up
        first = next(iter(taken))
        taken[first] = replace(taken[first], before=today)
    for name, outcome in alone.items():
        if name in taken or (outcome and outcome.usd >= LEAST_USD):
            steps.append(Step(name, outcome, taken.get(name)))
        elif outcome:
            no_gain.append(name)
    if no_gain:
        kept = ", while the brokers and disks stay as they are" * bool(start.target.brokers)
        planner.note(f"These changes would not lower the bill{kept}: {', '.join(no_gain)}.")
    return Plan(today, steps, list(planner.notes), len(planner.choices) > 1)


def _as_tried(found: Plan, trials: PlanTrials) -> list[str] | None:
    """Return the plan's changes that have trials, or None if those had other settings."""
    topics = trials.confirmation.topics
    tried = {name for topic in topics for name in topic.changes}
    taken = [step for step in found.steps if step.taken and step.change in tried]
    is_same = all(
        step.outcome.option.topic_settings.get(topic.name) in (None, topic.changes.get(step.change))
        for step in taken
        for topic in topics
    )
    return [step.change for step in taken] if is_same else None


def plan(
    choices: Iterable[Choice],
    target: Target,
    screen: Screen,
    without: Iterable[str] | str = (),
    baselines: Sequence[ChoiceKey] = (),
    *,
    skips_unusable_samples: bool = False,
) -> Plan:
    """Return the changes that lower today's bill. `baselines` are the choices that may be today.

    A change that broke the latency limit in the plan's own trials is taken out.
    """
    choices, left_out = list(choices), {*_change_names(without), *_change_names(target.without)}
    removed: list[Step] = []
    while True:
        names = left_out | {step.change for step in removed}
        planner = Planner(choices, screen, target.managed, names, skips_unusable_samples)
        found = _planned(planner, target, baselines)
        if (trials := found.today.choice.plan_trials) is None:
            return found
        reviewed = review(trials, _as_tried(found, trials), target.p99_ms)
        if not reviewed.culprits:
            steps = sorted([*found.steps, *removed], key=lambda s: list(CHANGES).index(s.change))
            notes = [*found.notes, *trials.confirmation.notes]
            return replace(found, steps=steps, notes=notes, review=reviewed)
        removed += [
            Step(step.change, step.alone or step.taken, None, reviewed.culprits[step.change])
            for step in found.steps
            if step.change in reviewed.culprits
        ]


def with_screened_samples(choices: Iterable[Choice], target: Target, screen: Screen) -> Target:
    """Return the target with the ratios of its sample files, so that a plan needs no screening."""
    planner, today = _today(Planner(list(choices), screen, target.managed), target, ())
    is_unscreened = np.array([not ratios for ratios in target.of_topics("sampled_ratios")])
    needs_ratio = today.scenario.topics.is_reported | today.scenario.has_assumed_ratio
    return target.with_topics(
        {
            index: {"sampled_ratios": topic.ratios, "record_bytes": topic.record_bytes}
            | ({"compression_ratio": topic.present_ratio} if needs_ratio[index] else {})
            for index, topic in sampled_topics(planner, today, is_unscreened)
        }
    )
