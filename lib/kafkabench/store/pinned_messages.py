"""Checks that a run always sends the same message files, so that its trials are comparable."""

from collections.abc import Iterable

from kafkabench.errors import InputError
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import RunRecord
from kafkabench.study.messages import MessageSample, MessageSource, sample_of


def _mismatch(run: RunRecord, source: MessageSource) -> str | None:
    """Return how a source differs from the run's record of it, or None if it does not."""
    now = sample_of(source)
    pinned = next((each for each in run.messages if each.path == source.path), None)
    if not isinstance(now, MessageSample):
        return f"{now}."
    if pinned and pinned.sha256 != now.sha256:
        return (
            f"{source.path} has changed. It held {pinned} (SHA-256 {pinned.sha256[:12]}), "
            f"and now holds {now} (SHA-256 {now.sha256[:12]})."
        )
    return None


def has_same_messages(run: RunRecord) -> bool:
    return not any(_mismatch(run, each.source) for each in run.messages)


def pin_messages(run: RunFolder, sources: Iterable[MessageSource]) -> None:
    """Record each source's contents in the run. Raise if they differ from an earlier record."""
    for source in sources:
        if why := _mismatch(run.record, source):
            raise InputError(
                f"{run.path} cannot continue with different messages: {why} "
                "Put the original back, or start a new run."
            )
        if source not in (each.source for each in run.record.messages):
            run.update(messages=[*run.record.messages, sample_of(source)])
