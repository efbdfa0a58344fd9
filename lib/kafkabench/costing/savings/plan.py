"""The savings plan: each change is billed alone, and then after the changes before it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from kafkabench.costing.bill import names_no_machine, scenarios_of
from kafkabench.costing.choices import Choice, ChoiceKey
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.savings.machines import as_service
from kafkabench.costing.savings.planner import BilledCluster, Option, Planner, Screen
from kafkabench.costing.savings.registry import CHANGES, RIGHT_SIZE
from kafkabench.costing.savings.sampled_topics import with_present_ratios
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


def plan(
    choices: Iterable[Choice],
    target: Target,
    screen: Screen,
    without: Iterable[str] | str = (),
    baselines: Sequence[ChoiceKey] = (),
    *,
    skips_unusable_samples: bool = False,
) -> Plan:
    """Return the changes that lower today's bill. `baselines` are the choices that may be today."""
    left_out = _change_names(without)
    planner = Planner(list(choices), screen, target.managed, left_out, skips_unusable_samples)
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
