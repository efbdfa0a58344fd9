"""Tracks a run's cost so far, and checks that its next trial fits under max_cost_usd."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import CostCapError
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning.trial_sizes import size_of
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import RunRecord, Trial, now
from kafkabench.study.prices import PriceItem, Use, in_one_currency
from kafkabench.study.schema import Study
from kafkabench.study.values import MIB


def _dollar_items(run: RunRecord, candidate: str) -> list[PriceItem]:
    record = run.candidate(candidate)
    items = in_one_currency([*record.price, *record.load_price], run.exchange_rates)
    return [item for item in items if item.currency == "USD"]


def _charge(run: RunRecord, candidate: str, use: Use) -> float:
    brokers = run.candidate(candidate).brokers
    return sum(item.charge(use, brokers) for item in _dollar_items(run, candidate))


def _prices_traffic(run: RunRecord, candidate: str) -> bool:
    return any(item.is_traffic for item in _dollar_items(run, candidate))


def _value_bytes(run: RunRecord, trial: Trial) -> float:
    own = (each.mean_bytes for each in run.messages if each.path == trial.settings.get("files"))
    least = int(trial.settings.get("record_bytes", 0))
    return next(own, (least + int(trial.settings.get("record_bytes_max", least))) / 2)


def _bytes_moved(run: RunRecord, cluster: ClusterFolder) -> dict[str, float]:
    """Return the bytes moved by each role. A failed trial has no rates, so its payload counts."""
    moved: dict[str, float] = defaultdict(float)
    for trial in cluster.trials():
        for role in trial.roles:
            size = role.billed_mib_per_s * MIB / role.records_per_s if role.records_per_s else 0
            moved[role.role] += (role.records or 0) * (size or _value_bytes(run, trial))
    return moved


def spent_usd(run: RunFolder, cluster: ClusterFolder) -> float | None:
    """Return a cluster's cost so far with its load generators, or None if it has no USD price.

    The cost stops growing at teardown, or at the cluster's expiry if that is earlier.
    """
    record = cluster.record
    if not _dollar_items(run.record, record.candidate):
        return None
    end = min(filter(None, [now(), record.removed_at, record.expires_at]))
    hours = (end - record.created_at).total_seconds() / 3600 if cluster.ledger() else 0
    moved = (
        _bytes_moved(run.record, cluster) if _prices_traffic(run.record, record.candidate) else {}
    )
    use = Use(hours, moved.get("producer", 0), moved.get("consumer", 0))
    return _charge(run.record, record.candidate, use)


def _estimate_usd(
    run: RunFolder, study: Study, candidate: str, trials: Sequence[PlannedTrial]
) -> float:
    """Return the trials' estimated cost, at the planned rate or the highest rate measured."""
    rates = [study.planning.mib_per_s]
    if _prices_traffic(run.record, candidate):
        roles = (role for each in run.clusters() for trial in each.trials() for role in trial.roles)
        rates += [role.mib_per_s or 0 for role in roles if role.role == "producer"]
    sizes = [size_of(trial, max(rates) * MIB) for trial in trials]
    use = Use(
        sum(size.seconds for size in sizes) / 3600,
        sum(size.produced_bytes for size in sizes),
        sum(size.consumed_bytes for size in sizes),
    )
    return _charge(run.record, candidate, use)


def require_room(
    run: RunFolder, study: Study, candidate: str, trials: Sequence[PlannedTrial]
) -> float:
    """Return the trials' estimated cost, or raise if the run would exceed max_cost_usd."""
    if study.max_cost_usd is None:
        return 0
    clusters = run.clusters()
    spent = sum(spent_usd(run, each) or 0 for each in clusters)
    records = (each.record for each in clusters)
    spent += sum(each.reserved_usd or 0 for each in records if each.state != "removed")
    estimate = _estimate_usd(run, study, candidate, trials)
    if spent + estimate > study.max_cost_usd:
        raise CostCapError(
            f"Stopped: the run has cost about {spent:,.2f} USD, and its next trial would add about "
            f"{estimate:,.2f}, which is above max_cost_usd ({study.max_cost_usd:g}). "
            "To go on, resume with --max-cost-usd."
        )
    return estimate


@contextmanager
def within_cap(cluster: Deployment, trial: PlannedTrial) -> Iterator[None]:
    """Reserve a trial's estimated cost while it runs, or raise if it would exceed the cap."""
    if cluster.study.max_cost_usd is None:
        yield
        return
    with FileLock(cluster.run.path / ".spending.lock"):
        cluster.update(reserved_usd=None)  # left by a trial whose kernel was killed
        estimate = require_room(cluster.run, cluster.study, cluster.candidate.name, [trial])
        cluster.update(reserved_usd=estimate)
    try:
        yield
    finally:
        cluster.update(reserved_usd=None)
