"""One trial from start to finish: a fresh topic, the load, the checks, and the record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import require_all_running
from kafkabench.errors import KafkabenchError
from kafkabench.formats.roles import without_figures
from kafkabench.hosts.host import Host
from kafkabench.load import footprint, own, page_cache, search, stock
from kafkabench.load.admin import Admin, Stored, TopicPlan
from kafkabench.load.job import Finding, Job, Outcome, save_output, trial_processes
from kafkabench.load.own_results import read_windows
from kafkabench.load.sampling import Sampler
from kafkabench.store.folders import csv_text, write_whole
from kafkabench.store.records import Purpose, Role, RoleName, Sample, Trial, new_id, now
from kafkabench.study.loads import Load
from kafkabench.study.workloads import Point

DRIVERS = {"stock": stock.run} | dict.fromkeys(own.OWN_DRIVERS, own.run)


@dataclass(frozen=True)
class PlannedTrial:
    point: Point
    purpose: Purpose
    block: int | None = None
    step: Load | None = None  # within a search: the load of this one step
    conclude: Callable[[bool], dict[str, Any]] | None = None  # and what to record of it, given whether it was held

    @property
    def load(self) -> Load:
        return self.step or self.point.load


def rescue_output(cluster: Deployment, host: Host, trial: Trial) -> list[str]:
    """Keep what an interrupted trial's processes printed, and return their names."""
    processes = trial_processes(host, trial)
    for process in processes:
        save_output(cluster, host, trial, process, "stdout", "stderr", "windows", "latency")
    return processes


def close_interrupted(cluster: Deployment, trial: Trial) -> None:
    """Record a trial that never ended. It is listed, counts as no failure, and is measured again."""
    written = cluster.folder.trial_path(trial.id).glob("raw/*.windows")
    windows = [window for file in written for window in read_windows(file.read_text())]
    cluster.folder.save_trial(trial.model_copy(update={"interrupted": True, "reason": "interrupted"}), windows)


def check_offsets(acknowledged: int, stored: Stored, *, counted_all: bool) -> list[Finding]:
    """What the producers say was acknowledged, against what the topic holds."""
    counts = f"{acknowledged:,} records were counted as sent, but the topic holds {stored.records:,}"
    if stored.records < acknowledged:
        return [("failed", counts)]
    if stored.records > acknowledged and counted_all:
        return [("suspect", f"{counts}: retries wrote duplicates")]
    if stored.under_replicated:
        return [("suspect", f"{stored.under_replicated} partitions' replicas had not caught up")]
    return []


def _plan_topic(cluster: Deployment, load: Load, brokers: int) -> TopicPlan:
    volume = load.volume or cluster.candidate.volumes[0].name
    mounts = [mount for mount in cluster.record.mounts if mount.volume == volume]
    if cluster.record.mounts and not mounts:
        raise KafkabenchError(f'this cluster has no volume "{volume}"')
    # On brokers that outlive the run, a topic that could not be deleted must not be paid for for ever.
    settings = ({} if cluster.candidate.is_built else {"retention.ms": str(24 * 3600 * 1000)}) | load.topic.settings
    if mounts:
        budget = min(mount.budget_bytes for mount in mounts)
        settings |= footprint.retention(load, brokers, budget, cluster.candidate.settings)
    name = f"kafkabench-{new_id('topic')[2:]}"
    groups = (load.consumers.count if load.consumers.group == "each" else 1) if load.consumers else 0
    return TopicPlan(name, *load.topic.shape(brokers), settings, mounts, [f"{name}-{n}" for n in range(groups)])


def _begin(cluster: Deployment, planned: PlannedTrial, roles: Sequence[RoleName]) -> Trial:
    point = planned.point
    return cluster.folder.begin_trial(
        workload=point.workload,
        point=point.label,
        point_key=point.key,
        phase=point.phase,
        purpose=planned.purpose,
        block=planned.block,
        started_at=now(),
        driver=point.load.driver,
        settings=point.load.settings(),
        roles=[Role(role=role) for role in roles],
    )


def _failed(findings: list[Finding]) -> bool:
    return any(status == "failed" for status, _ in findings)


def _finish(cluster: Deployment, trial: Trial, outcome: Outcome, findings: list[Finding], **found: Any) -> Trial:
    failures = [reason for status, reason in findings if status == "failed"]
    reasons = list(dict.fromkeys(failures or [reason for _, reason in findings]))
    more = f" (and {len(reasons) - 1} more)" if len(reasons) > 1 else ""
    trial = trial.model_copy(
        update=found
        | {
            "status": "failed" if failures else "suspect" if findings else "ok",
            "reason": " ".join(reasons[0].split()) + more if reasons else "",
            "roles": [without_figures(role) if failures else role for role in outcome.roles],
        }
    )
    cluster.folder.save_trial(trial, outcome.windows)
    return trial


def _with_offered(load: Load, roles: Sequence[Role], groups: int) -> list[Role]:
    """Live consumers are offered each record once for each group."""
    rate = load.producers.rate
    offered = {"producer": rate, "consumer": rate * groups if rate and load.is_live else None}
    return [role.model_copy(update={"offered_per_s": offered[role.role]}) for role in roles]


def _run(
    admin: Admin, planned: PlannedTrial, roles: tuple[RoleName, ...], topic: TopicPlan, filled: Role | None
) -> Trial:
    cluster, load, searched = admin.cluster, planned.load, planned.point.load.search
    trial = _begin(cluster, planned, roles)
    space, sampler = footprint.SpaceWatch(cluster, topic.mounts), Sampler(cluster, trial, topic.mounts)

    def watch() -> None:
        require_all_running(cluster)
        space.check()

    outcome, findings = Outcome(trial.roles), []
    found: dict[str, Any] = {"topic_settings": topic.settings}
    try:
        sampler.prepare()
        before, start = page_cache.written(cluster, topic.mounts), time.monotonic()
        probing = bool(searched and load.producers.rate)
        outcome = DRIVERS[load.driver](Job(cluster, trial, load, topic, roles, watch, sampler.start, filled, probing))
        outcome = replace(outcome, roles=_with_offered(load, outcome.roles, len(topic.groups)))
        findings += outcome.findings
        found["duration_s"] = round(outcome.length_s or time.monotonic() - start, 3)
        if "producer" in roles:
            found |= page_cache.judge(topic.mounts, before, page_cache.written(cluster, topic.mounts))
        samples, found["usage"] = sampler.finish(found["duration_s"])
        if samples:
            write_whole(cluster.folder.trial_path(trial.id) / "samples.csv", csv_text(Sample._fields, samples))
        if outcome.acknowledged is not None and not _failed(findings):
            stored = admin.stored(topic, outcome.acknowledged)
            findings += check_offsets(outcome.acknowledged, stored, counted_all=outcome.counted_all)
            found |= {"stored_records": stored.records, "catch_up_s": stored.catch_up_s}
        found["verified"] = not _failed(findings)
    except KafkabenchError as error:
        findings.append(("failed", str(error)))
        sampler.finish(0)
    if load.producers.rate and "producer" in roles:
        seconds = (load.records_each or 0) * load.producers.count / load.producers.rate
        limit = searched.p99_ms if searched else None
        found["held"] = not _failed(findings) and search.is_held(outcome.roles, outcome.windows, seconds, limit)
        if not (found["held"] or searched or findings):
            findings.append(("suspect", f"the offered rate of {load.producers.rate:,} records/s was not held"))
    if planned.conclude:
        found |= planned.conclude(found.get("held", True))
        findings += found.pop("findings", [])
    return _finish(cluster, trial, outcome, findings, **found)


def unmeasured(cluster: Deployment, planned: PlannedTrial, reason: str) -> Trial:
    trial = _begin(cluster, planned, _roles(planned.load))
    return _finish(cluster, trial, Outcome(trial.roles), [("failed", reason)])


def _roles(load: Load) -> tuple[RoleName, ...]:
    return ("producer", "consumer") if load.is_live else ("consumer",) if load.consumers else ("producer",)


def on_a_fresh_topic(admin: Admin, planned: PlannedTrial) -> Trial:
    cluster, load, filled = admin.cluster, planned.load, None
    brokers = admin.brokers()
    try:
        topic = _plan_topic(cluster, load, brokers)
        footprint.wait_for_room(cluster, footprint.bytes_per_broker(load, brokers), topic.mounts)
        admin.create(topic)
        if load.consumers and not load.is_live:
            prefill = _run(admin, replace(planned, purpose="prefill"), ("producer",), topic, None)
            if prefill.status == "failed":
                raise KafkabenchError(f"the topic could not be filled: {prefill.reason}")
            filled = prefill.roles[0]
    except KafkabenchError as error:
        trial = unmeasured(cluster, planned, str(error))
    else:
        trial = _run(admin, planned, _roles(load), topic, filled)
    require_all_running(cluster)
    admin.delete_all()
    return trial
