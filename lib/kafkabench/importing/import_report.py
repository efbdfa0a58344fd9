"""The report of an import: what was imported, what was skipped, and what may be wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kafkabench.importing.batches import Batch
from kafkabench.importing.in_memory_run import in_memory_run
from kafkabench.importing.result_tables import ImportedTrial
from kafkabench.store.labels import Labels
from kafkabench.store.records import RunRecord


@dataclass(frozen=True)
class CandidateCounts:
    name: str
    trials: int
    clusters: int


@dataclass(frozen=True)
class ImportReport:
    candidates: list[CandidateCounts]
    points: dict[str, list[str]]  # by workload
    statuses: Counter[str]
    replaced: int
    skipped: list[str]
    warnings: list[str]


def _failed_or_suspect_trials(batches: Sequence[Batch], added: set[str]) -> Iterator[str]:
    for batch in batches:
        trials = (item.trial for item in batch.items if item.trial.id in added)
        reasons = Counter((t.status, t.reason) for t in trials if t.status != "ok")
        for (status, reason), times in reasons.items():
            how = f"{status} {times:,} times" if times > 1 else status
            yield f"{batch.paths[0]}: {how}{reason and ': '}{reason.rstrip('.')}."


def _similar_candidate_names(items: Sequence[ImportedTrial]) -> Iterator[str]:
    spellings = defaultdict[str, dict[str, None]](dict)
    for name in (item.candidate or "" for item in items):
        spellings[name.casefold().replace(" ", "")][name] = None
    for first, *others in spellings.values():
        if others:
            yield f'"{first}" and "{others[0]}" count as two candidates.'


def _differing_loads(items: Sequence[ImportedTrial], labels: Sequence[str]) -> Iterator[str]:
    """Yield a warning wherever candidates are compared at different record sizes or rates."""
    values = defaultdict[tuple[str, str, str], dict[str, str | None]](dict)
    for item, point in zip(items, labels, strict=True):
        for name in {"record_bytes", "rate"}.intersection(item.trial.settings):
            values[item.trial.workload, point, name][item.trial.settings[name]] = item.candidate
    for (_, _, name), candidates in values.items():
        if len(set(candidates.values())) > 1:
            each = ", ".join(f"{value} for {who}" for value, who in list(candidates.items())[:3])
            yield f"Candidates are compared, though they differ in {name}: {each}."


def build_report(
    batches: Sequence[Batch],
    added: Sequence[ImportedTrial],
    kept: Sequence[ImportedTrial],
    *,
    replaced: int,
    skipped: Sequence[str],
    warnings: Sequence[str],
) -> ImportReport:
    """Return the report on `added`, the trials of `batches` that join the run's `kept` trials."""
    run = in_memory_run([*kept, *added], RunRecord(name=""), keep_ids=True)
    labels, ids = Labels([], run.entries), {item.trial.id for item in added}
    point_of = {entry.trial.id: labels.point(entry) for entry in run.entries}
    points = defaultdict[str, dict[str, None]](dict)
    clusters = defaultdict(list)
    for item in added:
        points[item.trial.workload][point_of[item.trial.id]] = None
        clusters[item.candidate or ""].append(item.cluster)
    counts = [
        CandidateCounts(name, len(labels), len(set(labels))) for name, labels in clusters.items()
    ]
    return ImportReport(
        counts,
        {workload: list(members) for workload, members in points.items()},
        Counter(item.trial.status for item in added),
        replaced,
        skipped=[*skipped, *(message for batch in batches for message in batch.skipped)],
        warnings=[
            *warnings,
            *(message for batch in batches for message in batch.warnings),
            *_similar_candidate_names([*kept, *added]),
            *_differing_loads([*kept, *added], [point_of[i.trial.id] for i in (*kept, *added)]),
            *_failed_or_suspect_trials(batches, ids),
        ],
    )
