"""Trials with tiered storage: their topic's settings, and what reached the remote tier."""

import math
import time

from kafkabench.cluster.volumes import RESERVE_BYTES, size_text
from kafkabench.errors import KafkabenchError
from kafkabench.load.admin import Admin, TierState
from kafkabench.load.job import Job, Watcher
from kafkabench.load.volume_space import NoRoomError
from kafkabench.store.records import Role, Trial
from kafkabench.study.loads import Load
from kafkabench.study.values import GIB, MIB

_SEGMENTS = 2.5  # the fewest that each partition closes in one trial
_NOTHING_UPLOADED = (
    "nothing was uploaded to the remote tier. Lengthen the trial, or look for the errors of the "
    "tiered storage plug-in in the brokers' logs"
)


def topic_settings(load: Load, brokers: int) -> dict[str, str]:
    """Return the settings that tier a topic, with segments that close several times in a trial.

    Kafka uploads only closed segments, and by default closes one after 1 GiB or seven days.
    """
    local_s, producers = load.topic.local_retention, load.producers
    if not local_s:
        return {}
    roll_s = max(min(local_s, (load.duration or math.inf) / _SEGMENTS), 1)
    settings: dict[str, object] = {
        "remote.storage.enable": "true",
        "local.retention.ms": math.ceil(1000 * local_s),
        "segment.ms": round(1000 * roll_s),
        # Otherwise all partitions close their segments at once, which raises the p99 latency.
        "segment.jitter.ms": round(600 * roll_s),
    }
    if load.records_each:
        written = load.records_each * producers.count * producers.mean_bytes
        each = written / load.topic.shape(brokers).partitions / _SEGMENTS
        least = max(MIB, 2 * producers.batch_bytes, 2 * producers.largest_bytes)
        settings["segment.bytes"] = round(min(max(each, least), GIB))
    return {key: str(value) for key, value in settings.items()}


def _share_pct(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None


class TierWatch(Watcher):
    """Reads where a tiered topic's records are when its consumers resume, and when its load ends.

    It asks no more often than that, since each question takes CPU from the trial.
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.is_tiered = bool(job.load.topic.local_retention)
        self.start = math.inf
        self.at_first_read: TierState | None = None
        self.at_end: TierState | None = None

    def _state(self) -> TierState:
        return Admin(self.job.cluster).tier_state(self.job.topic)

    def begin(self, in_s: float = 0) -> None:
        if self.is_tiered and self.job.filled:
            self.at_first_read = self._state()
        self.start = time.monotonic() + in_s

    def _require_room(self) -> None:
        cluster = self.job.cluster
        if cluster.candidate.tiered_storage and cluster.candidate.tiered_storage.is_folder:
            host = cluster.hosts("broker")[0]
            (free,) = host.free_bytes([str(host.folder)])
            if free < 2 * RESERVE_BYTES:
                raise NoRoomError(f"stopped with {size_text(free)} left for the remote tier")

    def watch(self) -> None:
        if not self.is_tiered:
            return
        self._require_room()
        load, elapsed_s = self.job.load, time.monotonic() - self.start
        if not self.at_first_read and 0 < load.pause_s <= elapsed_s:
            self.at_first_read = self._state()
        if not self.at_end and elapsed_s >= (load.duration or math.inf):
            self.at_end = self._state()

    def finish(self) -> None:
        if self.is_tiered and "producer" in self.job.roles and self.start < math.inf:
            self.at_end = self.at_end or self._state()
            if not self.at_end.uploaded and self.job.trial.purpose != "warmup":
                raise KafkabenchError(_NOTHING_UPLOADED)

    def _figures(self, role: Role) -> dict[str, float | None]:
        if role.role == "consumer" and (state := self.at_first_read):
            return {"remote_read_pct": _share_pct(state.only_remote, state.retained)}
        if role.role == "consumer" or not (state := self.at_end) or not role.records_per_s:
            return {}
        return {
            "remote_pct": _share_pct(state.only_remote, state.retained),
            "local_disk_mib": state.local_bytes and round(state.local_bytes / MIB, 3),
            "upload_lag_s": round(state.not_uploaded / role.records_per_s, 2),
        }

    def end(self, trial: Trial) -> Trial:
        roles = [role.model_copy(update=self._figures(role)) for role in trial.roles]
        return trial.model_copy(update={"roles": roles})
