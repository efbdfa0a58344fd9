"""A trial's compression ratio: the bytes of its values, divided by the bytes that were stored."""

from kafkabench.load.admin import Admin
from kafkabench.load.job import DriverOutput, Job
from kafkabench.load.result import TrialResult
from kafkabench.store.records import RatioBasis
from kafkabench.study.kafka_settings import stored_codec

MARKER_BYTES = 78  # the control batch that ends a transaction in one partition


def _setting(job: Job, of_topic: str, of_broker: str) -> str:
    return job.topic.settings.get(of_topic, job.cluster.candidate.settings.get(of_broker, ""))


def _log_shows_what_was_written(job: Job) -> bool:
    """Return False if compaction or tiered storage may shrink a log without moving its start."""
    compacted = "compact" in _setting(job, "cleanup.policy", "log.cleanup.policy")
    return not (compacted or job.topic.is_tiered)


def _stores_batches_as_sent(job: Job) -> bool:
    sent = job.load.producers.codec
    of_brokers = job.cluster.candidate.settings.get("compression.type")
    return stored_codec(sent, job.topic.settings.get("compression.type"), of_brokers) == sent


def with_compression_ratio(
    admin: Admin, job: Job, outcome: DriverOutput, result: TrialResult
) -> TrialResult:
    """Return the result with the producers' `compression_ratio`, if it can be measured.

    The stored bytes are the size of the brokers' logs. Where those cannot be read, they are the
    bytes of the batches that were sent, which a broker stores unchanged unless it recompresses.
    """
    records = result.trial.stored_records
    if result.failed or not records:
        return result
    producers, *consumers = result.trial.roles
    stored_bytes: float | None = None
    basis = RatioBasis.LOG_SIZE
    if _log_shows_what_was_written(job):
        stored_bytes = admin.written_bytes(job.topic)
    if not stored_bytes and outcome.sent_bytes_per_record and _stores_batches_as_sent(job):
        stored_bytes = records * outcome.sent_bytes_per_record + outcome.markers * MARKER_BYTES
        basis = RatioBasis.BATCHES_SENT
    if not (stored_bytes and producers.mean_bytes):
        return result
    ratio = round(records * producers.mean_bytes / stored_bytes, 4)
    figures: dict[str, object] = {"compression_ratio": ratio, "ratio_basis": basis.value}
    if producers.cross_rack_followers is not None:
        copied = producers.cross_rack_followers * (producers.mib_per_s or 0) / ratio
        figures["replication_cross_rack_mib_per_s"] = round(copied, 6)
    producers = producers.model_copy(update=figures)
    return result.with_fields(roles=[producers, *consumers])
