"""The most that a study could take off the target's bill, to weigh against the study's cost."""

from contextlib import suppress
from dataclasses import dataclass

from kafkabench.costing.bill import bill
from kafkabench.costing.choices import CHOICE, Choice, of_study
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.of_studies import declared_baselines
from kafkabench.costing.ratio import RatioSource
from kafkabench.costing.savings.plan import plan
from kafkabench.costing.savings.registry import CHANGES
from kafkabench.errors import InputError
from kafkabench.planning.expected_ratio import expected_ratio
from kafkabench.study.schema import Study
from kafkabench.study.target import Target

_MOST_CHOICES = 500  # more would make `plan` slow
_OPTIMISM = 1.5  # an expected compression ratio errs on the low side


@dataclass(frozen=True)
class Stake:
    """Monthly figures. `change` is the largest of the savings plan, which needs no study."""

    bill_usd: float
    saving_usd: float
    change: str | None
    change_usd: float | None
    is_the_plans: bool  # whether the study confirms that plan


def _between_choices(study: Study, choices: list[Choice], target: Target) -> tuple[float, float]:
    """Return the highest bill, and how far below it the lowest would be with free machines."""
    rows = bill(choices, target).table.dropna(subset="usd_per_month").query("not is_managed")
    if rows.empty:
        raise UnbillableError("no choice has a bill")
    ratios = {
        (each.name, point.workload, point.label): expected_ratio(point.load)
        for each in study.candidates
        for point in study.all_points(each)
    }
    ratio = rows[CHOICE].apply(tuple, axis=1).map(ratios.get)
    ratio = ratio.mask(ratio > 1, ratio * _OPTIMISM)
    ratio = ratio.mask(rows["ratio_source"] == RatioSource.INCLUDED, ratio / ratio.min())
    ratio = ratio.mask(rows["ratio_source"] == RatioSource.TARGET, 1)
    of_bytes = (rows["storage_usd"] + rows["traffic_usd"]) / ratio
    highest = float((of_bytes + rows["machines_usd"]).max())
    return highest, highest - float(of_bytes.min())


def stake_of(study: Study) -> Stake | None:
    """Return what is at stake, or None if the study has no target that can be billed."""
    target, confirmation = study.target, study.confirmation
    choices = list(of_study(study))
    if confirmation:
        choices = [Choice(confirmation.billed, "", "", {}, float("nan"), study.exchange_rates)]
    if target is None or len(choices) > _MOST_CHOICES:
        return None
    with suppress(InputError, UnbillableError):
        # Sample files are not screened, since that needs Kafka's jars.
        found = plan(choices, target, lambda *_: {}, baselines=declared_baselines(study, choices))
        today_usd, saving_usd = (
            found.today.month.usd,
            found.today.month.usd - found.planned.month.usd,
        )
        if not confirmation:
            today_usd, saving_usd = _between_choices(study, choices, target)
        taken = {CHANGES[step.change].noun: step.taken.usd for step in found.steps if step.taken}
        change = max(taken, key=taken.__getitem__, default=None)
        change_usd = round(taken[change], 2) if change else None
        return Stake(
            round(today_usd, 2), round(saving_usd, 2), change, change_usd, bool(confirmation)
        )
    return None
