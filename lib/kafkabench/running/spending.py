"""What a cluster has cost so far."""

from collections import defaultdict

from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import now
from kafkabench.study.prices import Use, in_one_currency
from kafkabench.study.values import MIB


def _gb_moved(cluster: ClusterFolder) -> dict[str, float]:
    """By role, over all finished trials. A failed one has no rates, and counts its payload."""
    moved: dict[str, float] = defaultdict(float)
    for trial in cluster.trials():
        for role in trial.roles:
            size = role.billed_mib_per_s * MIB / role.records_per_s if role.records_per_s else 0
            size = size or int(trial.settings.get("record_bytes", 0))
            moved[role.role] += (role.records or 0) * size / 1e9
    return moved


def spent_usd(run: RunFolder, cluster: ClusterFolder) -> float | None:
    """Its dollars so far, load generators included, or None if it has no price in dollars.

    They stop at teardown, or at its expiry if that came first.
    """
    record = cluster.record
    candidate = run.record.candidate(record.candidate)
    items = in_one_currency([*candidate.price, *candidate.load_price], run.record.exchange_rates)
    items = [item for item in items if item.currency == "USD"]
    if not items:
        return None
    end = min(filter(None, [now(), record.removed_at, record.expires_at]))
    hours = (end - record.created_at).total_seconds() / 3600 if cluster.ledger() else 0
    moved = _gb_moved(cluster) if any(item.per == "gb" for item in items) else {}
    use = Use(hours, moved.get("producer", 0), moved.get("consumer", 0))
    return sum(item.charge(use, candidate.brokers) for item in items)
