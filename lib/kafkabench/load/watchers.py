"""The list of watchers that run alongside every trial. Add a new `Watcher` to it here."""

from collections.abc import Sequence

from kafkabench.cluster.servers import require_all_running
from kafkabench.load.faults import Faults
from kafkabench.load.job import Job, Watcher
from kafkabench.load.page_cache import DiskReads, PageCacheWatch
from kafkabench.load.remote_tier import TierWatch
from kafkabench.load.sampling import Sampler
from kafkabench.load.storage_cap import StorageCapWatch
from kafkabench.load.volume_space import SpaceWatch
from kafkabench.store.records import Trial


class ServerWatch(Watcher):
    """Fails the trial as soon as a server stops."""

    def watch(self) -> None:
        require_all_running(self.job.cluster)


# These watch one topic. In a trial with several topics, the others run only once.
TOPIC_WATCHERS: list[type[Watcher]] = [StorageCapWatch, TierWatch]
WATCHERS: list[type[Watcher]] = [
    ServerWatch,
    SpaceWatch,
    Faults,
    PageCacheWatch,
    DiskReads,
    Sampler,
    *TOPIC_WATCHERS,
]


class Watchers(Watcher):
    """Forwards each call to a watcher of each of these kinds."""

    def __init__(self, job: Job, kinds: Sequence[type[Watcher]] = WATCHERS) -> None:
        super().__init__(job)
        self.each = [kind(job) for kind in kinds]

    def begin(self, in_s: float = 0) -> None:
        for watcher in self.each:
            watcher.begin(in_s)

    def watch(self) -> None:
        for watcher in self.each:
            watcher.watch()

    def finish(self) -> None:
        for watcher in self.each:
            watcher.finish()

    def end(self, trial: Trial) -> Trial:
        for watcher in self.each:
            trial = watcher.end(trial)
        return trial
