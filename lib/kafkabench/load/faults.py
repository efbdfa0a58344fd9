"""Fault injection: runs a trial's events on schedule, and restores the cluster afterwards."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from kafkabench.cluster import servers
from kafkabench.errors import KafkabenchError
from kafkabench.load.admin import CATCH_UP_TIMEOUT_S, READY_TIMEOUT_S, Admin
from kafkabench.load.java_helpers import HelperError
from kafkabench.load.job import Job, Watcher
from kafkabench.load.warmup_state import note_cold
from kafkabench.store.records import Happening, Node, Trial
from kafkabench.study.events import LOSSES, Broker, Event, Loss, Roster
from kafkabench.study.model import Problem

# A broker that was frozen first answers from stale metadata, which shows it as in sync.
STALE_METADATA_S = 1


def _is_in_sync(admin: Admin, *, balanced: bool = False) -> bool:
    """Return whether all brokers are in sync and, if `balanced`, the preferred leaders lead.

    The processes are checked too, because the metadata is stale for some seconds after a kill.
    """
    cluster = admin.cluster
    servers.require_all_running(cluster)
    if not all(servers.is_ready(cluster, node) for node in cluster.brokers):
        return False
    with suppress(HelperError):  # a topic was just deleted, or a leader is moving
        found = admin.balance(elect=balanced)
        return not (found.under_replicated or (balanced and found.displaced))
    return False


def _stays_in_sync(admin: Admin, *, balanced: bool = False) -> bool:
    if not _is_in_sync(admin, balanced=balanced):
        return False
    time.sleep(STALE_METADATA_S)
    return _is_in_sync(admin, balanced=balanced)


def restore_cluster(admin: Admin) -> None:
    """Restart brokers after a fault, and wait for in-sync replicas and preferred leaders."""
    cluster = admin.cluster
    if not cluster.record.disturbed:
        return
    note_cold(cluster)
    servers.bring_back(cluster, [n for n in cluster.brokers if n.name in cluster.record.down])
    admin.start()
    for _ in cluster.polls(CATCH_UP_TIMEOUT_S):
        if _stays_in_sync(admin, balanced=True):
            cluster.update(disturbed=False)
            return
    raise KafkabenchError(f"The cluster had not recovered {CATCH_UP_TIMEOUT_S} s after a fault.")


class Faults(Watcher):
    """Runs a load's events in a thread, and records them as the trial's `happenings`."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.events = job.load.events or []
        self.admin = Admin(job.cluster)
        self.roster = Roster()
        self.happenings: list[Happening] = []
        self.error: KafkabenchError | None = None
        self.began: float | None = None
        self.over = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)

    def _now_s(self) -> float:
        return 0 if self.began is None else round(time.monotonic() - self.began, 2)

    def _nodes(self, names: Sequence[str]) -> list[Node]:
        return [node for node in self.job.cluster.brokers if node.name in names]

    def _until(self, condition: Callable[[], bool], timeout_s: float = CATCH_UP_TIMEOUT_S) -> bool:
        """Wait for a condition, and return whether it was met before the load ended."""
        for _ in self.job.cluster.polls(timeout_s, 0.5):
            if self.over.is_set():
                break
            if condition():
                return True
        return False

    def _lose(self, names: list[str], active: int, how: Loss) -> None:
        nodes = self._nodes(names)
        hit = any(node.id == active for node in nodes)
        self.happenings.append(
            Happening(at_s=self._now_s(), action=how, brokers=names, active_controller=hit)
        )
        servers.take_down(self.job.cluster, nodes, how)

    def _restart(self, names: list[str]) -> None:
        servers.bring_back(self.job.cluster, self._nodes(names))
        self.happenings.append(Happening(at_s=self._now_s(), action="start", brokers=names))

    def _roll(self, names: list[str]) -> None:
        for name in names:
            if not self._until(lambda: _is_in_sync(self.admin)):
                raise KafkabenchError("the rolling restart outlasted the load: raise the duration")
            self._lose([name], self.admin.active_controller(), "stop")
            self._restart([name])

    def _do(self, event: Event) -> None:
        cluster = self.job.cluster
        active = -1 if event.start else self.admin.active_controller()
        brokers = [
            Broker(n.name, cluster.racks.get(n.name), "controller" in n.roles, n.id == active)
            for n in cluster.brokers
        ]
        try:
            names = self.roster.take(event, brokers)
        except Problem as problem:
            raise KafkabenchError(str(problem)) from None
        if event.loss:
            self._lose(names, active, event.loss)
        elif event.start:
            self._restart(names)
        else:
            self._roll(names)

    def _comes_first(self, event: Event) -> bool:
        return event.at == 0 and not event.rolling_restart

    def _run(self) -> None:
        try:
            for event in (event for event in self.events if not self._comes_first(event)):
                if self.over.wait(max(event.at - self._now_s(), 0)):
                    raise KafkabenchError(f"the load ended before {event}")
                self._do(event)
            if not self.roster.down and self._until(lambda: _stays_in_sync(self.admin)):
                at_s = round(self._now_s() - STALE_METADATA_S, 2)
                self.happenings.append(Happening(at_s=at_s, action="in sync"))
        except KafkabenchError as error:
            self.error = error

    def begin(self, in_s: float = 0) -> None:
        for event in filter(self._comes_first, self.events):
            self._do(event)
        gone = {node.id for node in self._nodes(list(self.roster.down))}
        if gone:
            self._until(lambda: not gone & self.admin.balance().leaders, READY_TIMEOUT_S)
        self.began = time.monotonic() + in_s
        if self.events:
            self.thread.start()

    def watch(self) -> None:
        if self.error:
            raise self.error

    def finish(self) -> None:
        self.over.set()
        if self.thread.is_alive():
            self.thread.join()
        self.watch()

    def end(self, trial: Trial) -> Trial:
        losses = [each for each in self.happenings if each.action in LOSSES]
        if not losses:
            return trial
        last = [event for event in self.events if not event.start][-1]
        lasted = self.roster.down and last.at <= (self.job.load.duration or 0) / 2
        facts = {
            "happenings": list(self.happenings),
            "hit_controller": any(each.active_controller for each in losses),
            "down": ("zone" if last.whom == "zone" else "broker") if lasted else None,
            "brokers_down": len(self.roster.down),
        }
        return trial.model_copy(update=facts)
