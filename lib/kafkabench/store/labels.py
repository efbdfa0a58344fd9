"""Unique labels for candidates, workloads and points, so that different ones are never pooled."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kafkabench.store.entries import Entry
from kafkabench.store.records import CandidateRecord, RunRecord
from kafkabench.study.model import fingerprint
from kafkabench.study.point_labels import point_label, swept
from kafkabench.study.spellings import meaning
from kafkabench.study.workloads import topic_label

Identity = tuple[str, str | None]  # a name, and the fingerprint of its configuration


class Spellings:
    """Maps equivalent values of a producer setting, such as acks -1 and all, to the first seen."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, str | None], str | None] = {}

    def of(self, name: str, value: str | None) -> str | None:
        return self._first.setdefault((name, meaning("producer", name, value)), value)


def _unique_labels(identities: Sequence[Identity]) -> dict[Identity, str]:
    """Return each identity's name, with a suffix if different identities share that name."""
    digests = defaultdict(set)
    for name, digest in identities:
        digests[name].add(digest)
    return {
        (name, digest): f"{name} ({(digest or 'imported')[:8]})" if len(digests[name]) > 1 else name
        for name, digest in identities
    }


def _workloads(entries: Iterable[Entry]) -> dict[tuple[str, str], str]:
    """Return a label for each pair of run id and workload name.

    Workloads of two runs share a label only if their messages and unswept settings are equal.
    """
    identities: dict[tuple[str, str], Identity] = {}
    for entry in entries:
        trial = entry.trial
        key = entry.run.id, trial.workload
        if trial.purpose == "measure" and trial.block and key not in identities:
            varied = swept(trial.point)
            fixed = {name: value for name, value in trial.settings.items() if name not in varied}
            sent = [
                each.sha256
                for each in entry.run.messages
                if "files" in varied or each.path == fixed.get("files")
            ]
            identities[key] = trial.workload, fingerprint([fixed, sent] if sent else fixed)
    labels = _unique_labels(list(identities.values()))
    return {key: labels[identity] for key, identity in identities.items()}


def _imported_points(entries: Sequence[Entry]) -> dict[str, str]:
    """Return a point label for each imported trial that has none, by trial id.

    The label lists the settings that vary within any candidate's workload, across all files. A
    setting that a log merely does not show is not counted as varying.
    """
    unnamed = [e for e in entries if e.trial.source and not e.trial.point and not e.trial.driver]
    names = list(dict.fromkeys(name for entry in unnamed for name in entry.trial.settings))
    shown = {name for entry in unnamed for name in entry.trial.shown}
    seen, spellings = defaultdict(set), Spellings()
    for entry in unnamed:
        trial = entry.trial
        for name in names:
            if name in trial.settings or name not in shown or trial.commanded:
                value = spellings.of(name, trial.settings.get(name))
                seen[trial.workload, entry.candidate.name, name].add(value)
    varying = {(workload, name) for (workload, _, name), values in seen.items() if len(values) > 1}
    points = {}
    for trial in (entry.trial for entry in unnamed):
        named = (name for name in names if (trial.workload, name) in varying)
        values = {name: spellings.of(name, trial.settings.get(name)) for name in named}
        points[trial.id] = point_label({n: v for n, v in values.items() if v is not None})
    return points


def _series_of(entry: Entry) -> str | None:
    """Return an id for the trials that a trial was interleaved with, or None if it is planned."""
    trial = entry.trial
    if trial.repeat:
        return fingerprint(sorted(map(fingerprint, trial.repeat.choices)))
    by_hand = entry.run.study and not (trial.source or trial.block)
    return "unnamed" if by_hand and trial.purpose == "measure" else None


def _repeat_labels(entries: Iterable[Entry], workloads: Iterable[str]) -> dict[str, str]:
    """Return a workload label for each trial that `repeat` planned, by trial id.

    Trials that were not interleaved also differ in warm-up, so each series is its own workload.
    """
    series = defaultdict[str, dict[str | None, int]](dict)
    rows = list(zip(entries, workloads, strict=True))
    for entry, workload in rows:
        if entry.trial.purpose == "measure":
            numbers = series[workload]
            numbers.setdefault(_series_of(entry), len(numbers.keys() - {None}) + 1)
    labels = {}
    for entry, workload in rows:
        numbers, its = series[workload], _series_of(entry)
        if its and its in numbers:
            apart = f"{workload} (repeat {numbers[its]})"
            labels[entry.trial.id] = apart if len(numbers) > 1 else workload
    return labels


class Labels:
    """The labels of candidates, workloads and points in runs that are opened together."""

    def __init__(self, runs: Sequence[RunRecord], entries: Sequence[Entry]) -> None:
        candidates = [(item.name, item.fingerprint) for run in runs for item in run.candidates]
        self._candidates = _unique_labels(candidates)
        self._workloads = _workloads(entries)
        self._points = _imported_points(entries)
        plain = list(map(self._plain_workload, entries))
        self._repeats = _repeat_labels(entries, plain)
        self.repeated = set(self._repeats.values())  # the workloads that `repeat` measured
        self.kept_apart = sorted(self.repeated - set(plain))

    @property
    def candidates(self) -> list[str]:
        """Return all candidates' labels, in the order that the studies list them."""
        return list(self._candidates.values())

    def candidate(self, candidate: CandidateRecord) -> str:
        return self._candidates[candidate.name, candidate.fingerprint]

    def workload(self, run: RunRecord, name: str) -> str:
        return self._workloads.get((run.id, name), name)

    def _plain_workload(self, entry: Entry) -> str:
        return topic_label(self.workload(entry.run, entry.trial.workload), entry.trial.topic)

    def workload_of(self, entry: Entry) -> str:
        return self._repeats.get(entry.trial.id) or self._plain_workload(entry)

    def point(self, entry: Entry) -> str:
        return self._points.get(entry.trial.id, entry.trial.point)
