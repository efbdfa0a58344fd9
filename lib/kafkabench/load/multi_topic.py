"""Runs the loads of several topics concurrently, under one set of watchers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from kafkabench.errors import KafkabenchError
from kafkabench.load.job import DriverOutput, Job, Watcher, failure
from kafkabench.load.result import TrialResult
from kafkabench.load.watchers import TOPIC_WATCHERS, Watchers
from kafkabench.store.records import Trial

Driven = tuple[DriverOutput, TrialResult]
_CLUSTER_FIELDS = [
    *("usage", "page_cache", "device_share_pct"),
    *("happenings", "hit_controller", "down", "brokers_down"),
]
_STOPPED = "another topic in the same trial failed"


class _SynchronizedWatcher(Watcher):
    """Starts a topic's load when all topics are ready, and stops it if another one fails."""

    def __init__(self, job: Job, inner: Watcher, ready: threading.Barrier) -> None:
        super().__init__(job)
        self.inner = inner
        self.ready = ready

    def begin(self, in_s: float = 0) -> None:
        try:
            self.ready.wait()
            self.inner.begin(in_s)
            self.ready.wait()
        except threading.BrokenBarrierError:
            raise KafkabenchError(_STOPPED) from None

    def watch(self) -> None:
        if self.ready.broken:
            raise KafkabenchError(_STOPPED)
        self.inner.watch()

    def finish(self) -> None:
        self.inner.finish()

    def end(self, trial: Trial) -> Trial:
        return self.inner.end(trial)


def run_concurrently(jobs: Sequence[Job], drive: Callable[[Job, Watcher], Driven]) -> list[Driven]:
    """Run the jobs concurrently, and return their results, with shared cluster observations."""
    ready = threading.Barrier(len(jobs))

    def in_step(job: Job, inner: Watcher) -> Driven:
        try:
            outcome, result = drive(job, _SynchronizedWatcher(job, inner, ready))
        except BaseException:
            ready.abort()
            raise
        if result.failed:
            ready.abort()
        return outcome, result

    try:
        watchers = Watchers(jobs[0])
    except KafkabenchError as error:
        return [
            (DriverOutput([]), TrialResult(job.trial, findings=[failure(error)])) for job in jobs
        ]
    with ThreadPoolExecutor(len(jobs)) as pool:
        others = [pool.submit(in_step, job, Watchers(job, TOPIC_WATCHERS)) for job in jobs[1:]]
        driven = [in_step(jobs[0], watchers), *(other.result() for other in others)]
    seen = {name: getattr(driven[0][1].trial, name) for name in _CLUSTER_FIELDS}
    written = sum(result.trial.each_broker_mib_per_s or 0 for _, result in driven)
    seen["each_broker_mib_per_s"] = round(written, 3) or None
    return [(outcome, result.with_fields(**seen)) for outcome, result in driven]
