"""Run folders as tidy tables: one row for each trial and role, and one for each window."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kafkabench.store.folders import RunFolder
from kafkabench.store.records import CandidateRecord, ClusterRecord, Cost, Role, RunRecord, Sample, Trial, Window
from kafkabench.study.model import fingerprint
from kafkabench.study.prices import in_one_currency
from kafkabench.study.values import MIB

SETTING = "set."
_FIRST = (
    "candidate workload point cluster trial role purpose status reason records records_per_s mib_per_s p50_ms p99_ms "
    "usd_per_hour bottleneck replicate"
)
_OF_TRIAL = (
    "workload point purpose status reason bottleneck phase sequence started_at duration_s driver interrupted verified "
    "stored_records catch_up_s page_cache device_share_pct held search search_low search_high evidence burst "
    "broker_cpu_s_per_gib"
)
TRIAL_COLUMNS = _OF_TRIAL.split()
ROLE_COLUMNS = [name for name in Role.model_fields if name != "clients"]
COLUMNS = list(dict.fromkeys([*_FIRST.split(), *TRIAL_COLUMNS, *ROLE_COLUMNS, *Cost.model_fields]))
WHOLE_COLUMNS = ["records", "sequence", "stored_records", "client_count", "search_low", "search_high"]
WHOLE_COLUMNS += ["lost_records", "duplicate_records"]
REAL_COLUMNS = [
    name for name in COLUMNS if name.endswith(("_s", "_ms", "_pct", "_hour", "_billion_records", "_ratio", "_gib"))
]


@dataclass(frozen=True)
class Entry:
    """A trial with all that stands above it."""

    run: RunRecord
    candidate: CandidateRecord
    cluster: ClusterRecord
    trial: Trial
    folder: Path

    @property
    def trial_name(self) -> str:
        return self.trial.label or self.trial.id

    @property
    def cluster_name(self) -> str:
        return self.cluster.label or self.cluster.id


def read_entries(runs: Sequence[RunFolder], only_cluster: str | None = None) -> list[Entry]:
    """Every finished trial once, even if a run is named twice or was copied."""
    entries = {}
    for run in runs:
        candidates = {candidate.name: candidate for candidate in run.record.candidates}
        for folder in (folder for folder in run.clusters() if only_cluster in (None, folder.id)):
            cluster = folder.record
            for trial in folder.trials():
                entry = Entry(run.record, candidates[cluster.candidate], cluster, trial, folder.trial_path(trial.id))
                entries[trial.id] = entry
    return list(entries.values())


def _labels(pairs: Iterable[tuple[str, str | None]]) -> dict[tuple[str, str | None], str]:
    """A label for each (name, fingerprint): the name, with a suffix where unlike things share it."""
    by_name = defaultdict(set)
    for name, digest in pairs:
        by_name[name].add(digest)
    return {
        (name, digest): name if len(digests) == 1 else f"{name} ({(digest or 'imported')[:8]})"
        for name, digests in by_name.items()
        for digest in digests
    }


def candidate_labels(runs: Iterable[RunRecord]) -> dict[tuple[str, str | None], str]:
    """In the order that the studies list them."""
    pairs = [(candidate.name, candidate.fingerprint) for run in runs for candidate in run.candidates]
    labels = _labels(pairs)
    return {pair: labels[pair] for pair in pairs}


def _workload_labels(entries: Iterable[Entry]) -> dict[tuple[str, str], str]:
    """By run and name. Two runs' workloads are one only if they agree in every setting that neither sweeps."""
    digests: dict[tuple[str, str], str | None] = {}
    for entry in entries:
        trial = entry.trial
        if trial.purpose == "measure" and trial.block and (entry.run.id, trial.workload) not in digests:
            fixed = {name: value for name, value in trial.settings.items() if name not in swept(trial.point)}
            digests[entry.run.id, trial.workload] = fingerprint(fixed)
    labels = _labels((name, digest) for (_, name), digest in digests.items())
    return {key: labels[key[1], digest] for key, digest in digests.items()}


def _imported_points(entries: Sequence[Entry]) -> dict[str, str]:
    """Labels by trial id, from the settings that vary within any one candidate's workload, in whatever file."""
    unlabelled = [entry for entry in entries if entry.trial.source and not entry.trial.point and not entry.trial.driver]
    names = list(dict.fromkeys(name for entry in unlabelled for name in entry.trial.settings))
    seen = defaultdict(set)
    for entry in unlabelled:
        for name in names:
            seen[entry.trial.workload, entry.candidate.name, name].add(entry.trial.settings.get(name))
    varying = {(workload, name) for (workload, _, name), values in seen.items() if len(values) > 1}
    return {
        trial.id: ", ".join(
            f"{n}={trial.settings[n]}" for n in names if (trial.workload, n) in varying and n in trial.settings
        )
        for trial in (entry.trial for entry in unlabelled)
    }


def swept(point: str) -> dict[str, str]:
    """The parts of a point's label, such as `acks=1`, by the setting that each names."""
    return {part.partition("=")[0]: part for part in re.split(r", (?=[\w.-]+=)", point) if part}


def cost_of(entry: Entry) -> Cost:
    """The whole cluster's hourly price during a trial, traffic included. No price, or a price of nothing, is empty."""
    if entry.trial.cost:
        return entry.trial.cost
    items = in_one_currency(entry.candidate.price, entry.run.exchange_rates)
    gb_per_hour = {role.role: role.billed_mib_per_s * MIB * 3600 / 1e9 for role in entry.trial.roles}
    traffic = gb_per_hour.get("producer", 0), gb_per_hour.get("consumer", 0)
    total = sum(item.each_per_hour(*traffic) * item.units(entry.candidate.brokers) for item in items)
    if not total:
        return Cost()
    broker = sum(item.each_per_hour() for item in items if item.is_broker)
    return Cost(cost_per_hour=round(total, 10), broker_cost_per_hour=broker or None, currency=items[0].currency)


def trial_table(entries: Sequence[Entry], runs: Sequence[RunRecord]) -> pd.DataFrame:
    candidates = candidate_labels(runs)
    workloads, points = _workload_labels(entries), _imported_points(entries)
    rows: list[dict[str, Any]] = []
    settings: list[dict[str, str]] = []
    for entry in entries:
        trial, cost = entry.trial, cost_of(entry)
        row = {name: getattr(trial, name) for name in TRIAL_COLUMNS} | cost.model_dump()
        row |= {
            "candidate": candidates[entry.candidate.name, entry.candidate.fingerprint],
            "workload": workloads.get((entry.run.id, trial.workload), trial.workload),
            "point": points.get(trial.id, trial.point),
            "cluster": entry.cluster_name,
            "replicate": entry.cluster.replicate,
            "trial": entry.trial_name,
            "started_at": trial.started_at and trial.started_at.isoformat(timespec="milliseconds"),
            "usd_per_hour": cost.cost_per_hour if cost.currency == "USD" else None,
        }
        for role in trial.roles:
            rows.append(row | {name: getattr(role, name) for name in ROLE_COLUMNS})
            settings.append(entry.candidate.factors | trial.settings)
    table = pd.DataFrame(rows, columns=COLUMNS)
    table = table.astype(dict.fromkeys(REAL_COLUMNS, "float64") | dict.fromkeys(WHOLE_COLUMNS, "Int64"))
    table = table.astype({"interrupted": bool, "verified": bool})
    named = {name for run in runs for item in run.comparisons for name in [*(item.subject or {}), *item.baseline]}
    values = pd.DataFrame(settings, index=table.index, dtype=object)
    shown = [name for name in values if name in named or values[name].nunique(dropna=False) > 1]
    return table.join(values[shown].add_prefix(SETTING))


def _stacked(entries: Iterable[Entry], name: str, columns: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
    """One file of each trial, in one table."""
    frames = {
        entry.trial_name: pd.read_csv(file, dtype=dict.fromkeys(labels, object), keep_default_na=False, na_values=[""])
        for entry in entries
        if (file := entry.folder / name).exists()
    }
    if not frames:
        return pd.DataFrame(columns=["trial", *columns])
    table = pd.concat(frames, names=["trial", None]).reset_index("trial").reset_index(drop=True)
    return table.astype(dict.fromkeys(["trial", *labels], "category"))


def window_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, "windows.csv", Window._fields, ["role", "client"])


def sample_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, "samples.csv", Sample._fields, ["host", "metric"])


def latency_table(entries: Iterable[Entry]) -> pd.DataFrame:
    return _stacked(entries, "latency.csv", ["role", "latency_us", "count"], ["role"])


def each_trial_once(trials: pd.DataFrame) -> pd.DataFrame:
    """One row for a trial's several roles. Imported tables may number their trials afresh at each point."""
    return trials.drop_duplicates(["candidate", "cluster", "workload", "point", "purpose", "trial", "status"])
