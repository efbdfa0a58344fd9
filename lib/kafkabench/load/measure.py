"""Measuring one planned trial, or searching in its place, on a cluster that is left ready for the next."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import ServerStoppedError, require_all_running, save_logs
from kafkabench.errors import KafkabenchError
from kafkabench.load import own, search
from kafkabench.load.admin import Admin
from kafkabench.load.trials import PlannedTrial, close_interrupted, on_a_fresh_topic, rescue_output, unmeasured
from kafkabench.study.loads import Search
from kafkabench.study.values import seconds_text


def _search(admin: Admin, planned: PlannedTrial, wanted: Search) -> None:
    """Every step is kept as a probe, but for the one that confirms the answer: that is the planned trial."""
    plain, probe_s = planned.load.model_copy(update={"search": None}), planned.load.duration or 0
    deadline = time.monotonic() + wanted.limit_s(probe_s) - wanted.hold_s(probe_s)
    tried: dict[int, str] = {}

    def attempt(value: int, bracket: search.Bracket | None) -> search.Probe:
        def conclude(held: bool) -> dict[str, Any]:
            if not (bracket and held):
                return {"search": wanted.find}
            ends = {
                "search_low": bracket.low,
                "search_high": bracket.high,
                "search_limit": tried.get(bracket.high or 0),
            }
            doubts = [("suspect", bracket.doubt)] if bracket.doubt else []
            return {"search": wanted.find, "purpose": planned.purpose, "findings": doubts, **ends}

        length = seconds_text(wanted.hold_s(probe_s) if bracket else probe_s)
        step = plain.changed({"rate" if wanted.find == "rate" else "producers": value, "duration": length})
        trial = on_a_fresh_topic(admin, replace(planned, purpose="probe", step=step, conclude=conclude))
        tried[value] = trial.id
        if bracket and wanted.find == "clients" and trial.purpose == "probe":
            unmeasured(admin.cluster, planned, trial.reason)
        return search.Probe(bool(trial.held), trial.roles[0].records_per_s or 0)

    find = search.highest_rate if wanted.find == "rate" else search.enough_clients
    if reason := find(wanted, attempt, lambda: time.monotonic() < deadline):
        unmeasured(admin.cluster, planned, reason)


def _stop_unfinished(cluster: Deployment) -> None:
    for left in cluster.folder.unfinished_trials():
        for host in cluster.hosts():
            host.stop(own.OWN_DRIVERS)
            if processes := rescue_output(cluster, host, left):
                host.forget(processes)
        close_interrupted(cluster, left)


def measure(cluster: Deployment, planned: PlannedTrial) -> None:
    """Run and record a trial, failed or not. Raises only if the cluster can take no more of them."""
    cluster.require("running")
    admin = Admin(cluster)
    with FileLock(cluster.folder.path / ".trial.lock"):  # two trials at once would measure each other
        try:
            _stop_unfinished(cluster)  # those of a kernel that was restarted
            require_all_running(cluster)
            admin.delete_all()
            if planned.load.search:
                _search(admin, planned, planned.load.search)
            else:
                on_a_fresh_topic(admin, planned)
        except ServerStoppedError as error:
            save_logs(cluster, error.node)
            log = cluster.folder.path / "logs" / f"{error.node.name}.log"
            raise KafkabenchError(f"{error}. Log: {log}") from None
        except KeyboardInterrupt:  # JupyterLab's stop button: the load must not run on
            with suppress(KafkabenchError):
                _stop_unfinished(cluster)
            raise
