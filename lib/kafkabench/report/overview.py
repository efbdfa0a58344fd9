"""The one-row table of facts about the selected runs, from which the paper writes its caveats."""

import shlex
from collections.abc import Iterator
from json import dumps

import pandas as pd

from kafkabench.analysis.cases import measured, succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.places import bundled, from_workspace
from kafkabench.report.names import Names
from kafkabench.store.columns import each_trial_once, price_currency
from kafkabench.store.selection import Selection
from kafkabench.study.drivers import DRIVERS

Facts = dict[str, object]


def names_of(data: Dataset) -> Names:
    return Names(
        display_names={key: name for run in data.runs for key, name in run.display_names.items()},
        candidates=data.labels.candidates,
        workloads=list(data.trials["workload"].unique()),
        currencies=list(
            price_currency(data.trials)[data.trials["records_per_usd"].notna()].dropna().unique()
        ),
    )


def _flags(selection: Selection) -> Iterator[str]:
    if selection.explore:
        yield "--explore"
    if selection.baseline:
        yield from ("--baseline", selection.baseline)
    for name, reason in selection.leave_out.items():
        yield from ("--leave-out", f"{name}={reason}")
    for key, value in selection.target.items():
        text = value if isinstance(value, str) else dumps(value)
        # A whole list of negotiated prices does not belong in a paper.
        yield from ("--set", f"target.{key}={'PRICES.csv' if key == 'price_list' else text}")


def _report_command(data: Dataset) -> str | None:
    folders = []
    for run in data.sources:
        shipped = f"data/published/{run.record.name}"
        if run.path:
            is_shipped = run.path == bundled(shipped).resolve()
            folders.append(shipped if is_shipped else from_workspace(run.path))
    return (
        shlex.join(["kafkabench", "report", *folders, *_flags(data.selection)]) if folders else None
    )


def _counts(data: Dataset) -> Facts:
    trials = each_trial_once(data.counted)
    ended, counted = trials[~trials["interrupted"]], measured(trials)
    clusters = counted.groupby("candidate")["replicate"].nunique()
    left_out_clusters = sum(each.part.trial is None for each in data.left_out)
    return {
        "trials": len(counted),
        "succeeded_trials": len(succeeded(trials)),
        "candidates": len(clusters),
        "workloads": counted["workload"].nunique(),
        "clusters": int(clusters.sum()),
        "all_trials": len(ended),
        "warmup_trials": int(trials["purpose"].eq("warmup").sum()),
        "failed_trials": int(ended["status"].eq("failed").sum()),
        "suspect_trials": int(ended["status"].eq("suspect").sum()),
        "interrupted_trials": len(trials) - len(ended),
        "planned_trials": sum(run.planned_trials or 0 for run in data.runs),
        "missing_trials": data.missing_trials,
        "left_out_clusters": left_out_clusters,
        "left_out_trials": len(data.left_out) - left_out_clusters,
        "on_one_cluster": list(clusters.index[clusters == 1]),
        "median_trial_s": counted["duration_s"].median(),
        "longest_trial_s": counted["duration_s"].max(),
        "has_searches": bool(trials["search"].notna().any()),
        "race_rounds": max(data.rounds_of(counted), default=0) if data.race else None,
        "race_most_rounds": data.race and data.race.most,
        "race_until": data.race and data.race.until,
    }


def _conditions(data: Dataset) -> Facts:
    good, labels = succeeded(data.counted), data.labels
    machines = [machine for cluster in data.clusters for machine in cluster.machines]
    candidates = [candidate for run in data.runs if run.study for candidate in run.candidates]
    tried = set(measured(data.counted)["candidate"]) | {
        labels.candidate(run.record.candidate(cluster.candidate))
        for run in data.sources
        for cluster in run.clusters
        if cluster.error
    }
    software = [
        item for cluster in data.clusters for item in cluster.software if item.use == "load"
    ]
    drivers = set(good["driver"])
    return {
        "failed_candidates": [c for c in labels.candidates if c in tried - set(good["candidate"])],
        "has_declared_baseline": bool(
            data.selection.baseline or any(r.comparisons for r in data.runs)
        ),
        "damaged_files": [
            each.said(each.path.relative_to(run.path.parent).as_posix())
            for run in data.sources
            if run.path
            for each in run.damage
        ],
        "kept_apart": labels.kept_apart,
        "has_manual_trials": data.selection.explore and "explore" in set(data.trials["purpose"]),
        "unrealistic_drivers": [
            n for n, d in DRIVERS.items() if n in drivers and not d.like_an_application
        ],
        "shared_a_machine": any({"broker", "load"} <= set(machine.roles) for machine in machines),
        "unsampled_brokers": any(not (each.brokers or each.managed_type) for each in candidates),
        "reused_machines": any(cluster.fresh_machines is False for cluster in data.clusters),
        "prices_traffic": data.prices_traffic,
        "orders": [run.study["order"] for run in data.runs if run.study],
        "clients": list(dict.fromkeys(f"Kafka {s.kafka} clients on {s.jdk}" for s in software)),
    }


def _coverage(data: Dataset) -> Facts:
    """Return what the trials that kafkabench ran itself did and did not cover."""
    ours = [entry for entry in data.entries if entry.run.study and entry.trial.purpose == "measure"]
    return {
        "has_own_trials": bool(ours),
        "phases": list({e.trial.phase: 0 for e in ours if e.trial.status != "failed"}),
        "replicated": not all(
            e.candidate.brokers == 1 or e.trial.settings.get("replicas") == "1" for e in ours
        ),
        "used_a_network": not all(len(e.cluster.machines) == 1 and e.cluster.nodes for e in ours),
        "tiered_to_a_folder": any(
            e.candidate.factors.get("tiered_storage") == "true"
            and any(role.remote_pct is not None for role in e.trial.roles)
            for e in ours
        ),
        "racks_on_one_machine": any(
            "racks" in e.candidate.factors and len(e.cluster.machines) == 1 for e in ours
        ),
        "spanned_zones": any(
            len({machine.zone for machine in e.cluster.machines if "broker" in machine.roles}) > 1
            for e in ours
        ),
        "lost_a_broker": any(entry.trial.brokers_down is not None for entry in ours),
    }


def overview(data: Dataset) -> pd.DataFrame:
    samples = data.target.of_topics("sample") if data.target else []
    facts = {
        "title": next((run.title for run in data.runs if run.title), None),
        "authors": [name for run in data.runs for name in run.authors],
        "is_rehearsal": data.rehearsed,
        "confirms_a_plan": data.confirms_a_plan,
        "made_up_samples": any(each and each.made_up for each in samples),
        "is_published": all(run.credit for run in data.runs),
        "margin_pct": data.margin_pct,
        "confidence_pct": 95,
        "exchange_rates": [
            f"1 {name} = {usd:g} USD" for r in data.runs for name, usd in r.exchange_rates.items()
        ],
        "report_command": _report_command(data),
    }
    return pd.DataFrame([facts | _counts(data) | _conditions(data) | _coverage(data)])
