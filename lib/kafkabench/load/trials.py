"""One trial from start to finish: a fresh topic, the load, the checks, and the record."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import ServerStoppedError, require_all_running, save_logs
from kafkabench.errors import KafkabenchError
from kafkabench.formats.roles import without_figures
from kafkabench.hosts.host import Host
from kafkabench.load import footprint, page_cache, stock
from kafkabench.load.admin import Admin, Stored, TopicPlan
from kafkabench.load.job import Finding, Job, Outcome, save_output, trial_processes
from kafkabench.store.records import Purpose, Role, RoleName, Trial, new_id, now
from kafkabench.study.workloads import Load, Point

DRIVERS = {"stock": stock.run}


@dataclass(frozen=True)
class PlannedTrial:
    point: Point
    purpose: Purpose
    block: int | None = None


def rescue_output(cluster: Deployment, host: Host, trial: Trial) -> list[str]:
    """Keep what an interrupted trial's processes printed, and return their names."""
    processes = trial_processes(host, trial)
    for process in processes:
        save_output(cluster, host, trial, process)
    return processes


def close_interrupted(cluster: Deployment, trial: Trial) -> None:
    """Record a trial that never ended. It is listed, counts as no failure, and is measured again."""
    cluster.folder.save_trial(trial.model_copy(update={"interrupted": True, "reason": "interrupted"}))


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
    replicas = load.topic.replicas or min(brokers, 3)
    settings = dict(load.topic.settings)
    if mounts:
        budget = min(mount.budget_bytes for mount in mounts)
        settings |= footprint.retention(load, replicas, brokers, budget, cluster.candidate.settings)
    name = f"kafkabench-{new_id('topic')[2:]}"
    groups = (load.consumers.count if load.consumers.group == "each" else 1) if load.consumers else 0
    return TopicPlan(name, load.topic.partitions, replicas, settings, mounts, [f"{name}-{n}" for n in range(groups)])


def _begin(cluster: Deployment, planned: PlannedTrial, purpose: Purpose, roles: Sequence[RoleName]) -> Trial:
    point = planned.point
    return cluster.folder.begin_trial(
        workload=point.workload,
        point=point.label,
        point_key=point.key,
        phase=point.phase,
        purpose=purpose,
        block=planned.block,
        started_at=now(),
        driver=point.load.driver,
        settings=point.load.settings(),
        roles=[Role(role=role) for role in roles],
    )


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


def _run(admin: Admin, planned: PlannedTrial, purpose: Purpose, roles: tuple[RoleName, ...], topic: TopicPlan) -> Trial:
    cluster, load = admin.cluster, planned.point.load
    trial = _begin(cluster, planned, purpose, roles)
    space = footprint.SpaceWatch(cluster, topic.mounts)

    def watch() -> None:
        require_all_running(cluster)
        space.check()

    outcome, findings = Outcome(trial.roles), []
    found: dict[str, Any] = {"topic_settings": topic.settings}
    try:
        before, start = page_cache.written(cluster, topic.mounts), time.monotonic()
        outcome = DRIVERS[load.driver](Job(cluster, trial, load, topic, roles, watch))
        found["duration_s"] = round(time.monotonic() - start, 2)
        findings += outcome.findings
        if "producer" in roles:
            found |= page_cache.judge(topic.mounts, before, page_cache.written(cluster, topic.mounts))
        if outcome.acknowledged is not None and not any(status == "failed" for status, _ in findings):
            stored = admin.stored(topic, outcome.acknowledged)
            findings += check_offsets(outcome.acknowledged, stored, counted_all=outcome.counted_all)
            found |= {"stored_records": stored.records, "catch_up_s": stored.catch_up_s}
        found["verified"] = not any(status == "failed" for status, _ in findings)
    except KafkabenchError as error:
        findings.append(("failed", str(error)))
    return _finish(cluster, trial, outcome, findings, **found)


def _measure(admin: Admin, planned: PlannedTrial) -> Trial:
    cluster, load = admin.cluster, planned.point.load
    filled = bool(load.consumers and load.consumers.reads == "filled")
    roles: tuple[RoleName, ...] = ("producer",)
    if load.consumers:
        roles = ("consumer",) if filled else ("producer", "consumer")
    brokers = admin.brokers()
    try:
        topic = _plan_topic(cluster, load, brokers)
        footprint.wait_for_room(cluster, footprint.bytes_per_broker(load, topic.replicas, brokers), topic.mounts)
        admin.create(topic)
        if filled and (prefill := _run(admin, planned, "prefill", ("producer",), topic)).status == "failed":
            raise KafkabenchError(f"the topic could not be filled: {prefill.reason}")
    except KafkabenchError as error:
        trial = _begin(cluster, planned, planned.purpose, roles)
        return _finish(cluster, trial, Outcome(trial.roles), [("failed", str(error))])
    return _run(admin, planned, planned.purpose, roles, topic)


def measure(cluster: Deployment, planned: PlannedTrial) -> Trial:
    """Run and record a trial, failed or not. Raises only if the cluster can take no more of them."""
    cluster.require("running")
    admin = Admin(cluster)
    with FileLock(cluster.folder.path / ".trial.lock"):  # two trials at once would measure each other
        try:
            for left in cluster.folder.unfinished_trials():  # by a kernel that was interrupted or restarted
                for host in cluster.hosts("load"):
                    host.forget(rescue_output(cluster, host, left))
                close_interrupted(cluster, left)
            require_all_running(cluster)
            admin.delete_all()
            trial = _measure(admin, planned)
            require_all_running(cluster)
            admin.delete_all()
        except ServerStoppedError as error:
            save_logs(cluster, error.node)
            log = cluster.folder.path / "logs" / f"{error.node.name}.log"
            raise KafkabenchError(f"{error}. Log: {log}") from None
        except KeyboardInterrupt:  # JupyterLab's stop button: the load must not run on
            for host in cluster.hosts("load"):
                with suppress(KafkabenchError):
                    host.stop(
                        [name for left in cluster.folder.unfinished_trials() for name in trial_processes(host, left)]
                    )
            raise
    return trial
