"""Building of the results table, which has one row for each trial and role."""

from collections.abc import Sequence

import pandas as pd

from kafkabench.store.columns import (
    FURTHER_PERCENTILES,
    ROLE_COLUMNS,
    SETTING,
    TRIAL_COLUMNS,
    typed_table,
)
from kafkabench.store.entries import Entry
from kafkabench.store.histograms import percentiles_ms
from kafkabench.store.labels import Labels
from kafkabench.store.records import Role
from kafkabench.store.series import histogram


def _further_percentiles(entry: Entry, role: Role) -> dict[str, float | None]:
    """Return the percentiles that have no field: stored, or from the histogram or sole client."""
    if not role.latency_kind or FURTHER_PERCENTILES.keys() <= role.percentiles_ms.keys():
        return role.percentiles_ms
    counts = histogram([entry], role.role) if entry.trial.driver else {}
    if counts:
        return percentiles_ms(counts, FURTHER_PERCENTILES)
    if len(role.clients) == 1:
        return role.clients[0].latency.model_dump(include=set(FURTHER_PERCENTILES))
    return role.percentiles_ms


def _rows(entry: Entry, labels: Labels) -> list[dict[str, object]]:
    trial, cost = entry.trial, entry.cost()
    shared = {name: getattr(trial, name) for name in TRIAL_COLUMNS} | cost.model_dump()
    shared |= {
        "candidate": labels.candidate(entry.candidate),
        "workload": labels.workload_of(entry),
        "point": labels.point(entry),
        "cluster": entry.cluster_name,
        "replicate": entry.cluster.replicate,
        "trial": entry.trial_name,
        "started_at": trial.started_at and trial.started_at.isoformat(timespec="milliseconds"),
        "usd_per_hour": cost.cost_per_hour if cost.currency == "USD" else None,
    }
    return [
        shared
        | {name: getattr(role, name) for name in ROLE_COLUMNS}
        | _further_percentiles(entry, role)
        for role in trial.roles
    ]


def _settings(entries: Sequence[Entry]) -> pd.DataFrame:
    """Return a column for each setting that varies, or that a comparison names."""
    rows = [e.candidate.factors | e.trial.settings for e in entries for _ in e.trial.roles]
    values = pd.DataFrame(rows, dtype=object)
    runs = {entry.run.id: entry.run for entry in entries}.values()
    sides = [side for run in runs for item in run.comparisons for side in item.sides]
    named = {name for side in sides for name in side}
    shown = [name for name in values if name in named or values[name].nunique(dropna=False) > 1]
    return values[shown].add_prefix(SETTING)


def trial_table(entries: Sequence[Entry], labels: Labels) -> pd.DataFrame:
    """Return a table with one row for each role of each trial, in the order given."""
    table = typed_table([row for entry in entries for row in _rows(entry, labels)])
    return table.join(_settings(entries))
