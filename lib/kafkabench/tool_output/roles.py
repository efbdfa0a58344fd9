"""Combines the measurements of several clients into those of their role."""

from collections.abc import Iterable, Sequence
from typing import Any

from kafkabench.store.records import Client, Role, RoleName


def total(values: Iterable[float | None]) -> Any:
    """Return the sum, or None if any value is unknown."""
    parts = list(values)
    return None if not parts or None in parts else round(sum(part or 0 for part in parts), 6)


def summed_role(
    role: RoleName, clients: Sequence[Client], *, latency_kind: str = "send to ack"
) -> Role:
    """Return a role with the clients' rates summed, and their percentiles as a range."""
    latencies: dict[str, float] = {}
    for name in ("p50", "p99"):
        values = [getattr(client.latency, f"{name}_ms") for client in clients]
        if values and None not in values:
            several = {f"{name}_low_ms": min(values), f"{name}_high_ms": max(values)}
            latencies |= {f"{name}_ms": values[0]} if len(values) == 1 else several
    if latencies and len(clients) == 1 and clients[0].latency.mean_ms is not None:
        latencies["mean_ms"] = clients[0].latency.mean_ms
    rate = total(client.records_per_s for client in clients)
    return Role(
        role=role,
        records=total(client.records for client in clients),
        records_per_s=rate,
        summed_records_per_s=rate,
        mib_per_s=total(client.mib_per_s for client in clients),
        rate_basis="summed",
        latency_kind=latency_kind if latencies else None,
        client_count=len(clients),
        load_cpu_s=total(client.cpu_s for client in clients),
        clients=list(clients),
        **latencies,
    )


def without_figures(role: Role) -> Role:
    """Return a failed trial's role with only its counts and clients, so no mean includes it."""
    kept = {"role", "records", "offered_per_s", "client_count", "clients"}
    return Role(**role.model_dump(include=kept | {"lost_records", "duplicate_records"}))
