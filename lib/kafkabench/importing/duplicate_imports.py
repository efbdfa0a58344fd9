"""Detection of imported trials that a run already has, and of trials that an import replaces."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from kafkabench.errors import InputError
from kafkabench.importing.batches import Batch
from kafkabench.importing.result_tables import DEFAULT_CLUSTER, ImportedTrial
from kafkabench.importing.summary_rows import TRIAL_ID


def _result_key(item: ImportedTrial) -> Hashable:
    """Return a key that identifies a row even after other cells have been corrected."""
    role = item.trial.roles[0]
    figure = role.records_per_s or role.reported_usd_per_billion_records or role.p99_ms
    return item.candidate, item.cluster or DEFAULT_CLUSTER, role.role, figure


def _row_key(item: ImportedTrial) -> Hashable:
    trial = item.trial
    where = trial.workload, trial.point, trial.label, tuple(sorted(trial.settings.items()))
    return _result_key(item), where, trial.roles[0].p99_ms


def _exported_row_key(item: ImportedTrial) -> Hashable:
    """Return the trial id and role of a row that kafkabench exported, or else None."""
    label = item.trial.label or ""
    return (label, item.trial.roles[0].role) if TRIAL_ID.fullmatch(label) else None


@dataclass
class _ImportedTable:
    """The trials that came from one table."""

    items: list[ImportedTrial] = field(default_factory=list)
    rows: Counter[Hashable] = field(default_factory=Counter)

    def is_earlier_version_of(self, batch: Batch, rows: Counter[Hashable]) -> bool:
        """Return whether `batch` shares a row (at the same path) or most rows (at another)."""
        same_path = self.items[0].trial.table == batch.table
        if all(map(_exported_row_key, batch.items)):  # their ids keep them from being counted twice
            return same_path and bool(self.rows - rows) and bool(self.rows & rows)
        if same_path:
            return bool(set(map(_result_key, self.items)) & set(map(_result_key, batch.items)))
        shared = (self.rows & rows).total()
        return shared > max(min(self.rows.total(), rows.total()) / 2, 1) or self.rows == rows


def _table_of(items: Iterable[ImportedTrial]) -> _ImportedTable:
    items = list(items)
    return _ImportedTable(items, Counter(map(_row_key, items)))


def _earlier_tables(earlier: Iterable[ImportedTrial]) -> list[_ImportedTable]:
    by_source = defaultdict(list)
    for item in earlier:
        if item.trial.source and not any(role.clients for role in item.trial.roles):
            by_source[item.trial.source].append(item)
    return list(map(_table_of, by_source.values()))


def _digests(items: Iterable[ImportedTrial]) -> set[str]:
    return {digest for item in items for digest in (item.trial.source or "").split()}


def superseded(batches: Sequence[Batch], earlier: Sequence[ImportedTrial]) -> set[str]:
    """Return the ids of trials from these files, or from earlier versions of these tables."""
    digests = {digest for batch in batches for digest in batch.digests}
    paths = {batch.table for batch in batches} - {None}
    old = [item for item in earlier if item.trial.table in paths or _digests([item]) & digests]
    tables = _earlier_tables(earlier)
    for batch in (batch for batch in batches if batch.is_table):
        rows = _table_of(batch.items).rows
        old += [
            i for table in tables if table.is_earlier_version_of(batch, rows) for i in table.items
        ]
    return {item.trial.id for item in old}


def _refuse_changed_tables(batches: Sequence[Batch], earlier: Sequence[ImportedTrial]) -> None:
    batches = [batch for batch in batches if batch.is_table]
    stored = _earlier_tables(earlier) if batches else []
    in_this_import: list[tuple[Batch, _ImportedTable]] = []
    for batch in batches:
        new = _table_of(batch.items)
        for table in (table for table in stored if table.is_earlier_version_of(batch, new.rows)):
            raise InputError(
                f"{batch.paths[0]} has changed, and still holds rows that are in the run: they "
                f"would count twice. To replace its {len(table.items):,} earlier trials with the "
                f"{len(batch.items):,} that it has now, add --replace."
            )
        for other, table in in_this_import:
            if table.is_earlier_version_of(batch, new.rows):
                raise InputError(
                    f"{batch.paths[0]} holds rows of {other.paths[0]}, which would count twice. "
                    "Import only one of them."
                )
        in_this_import.append((batch, new))


def new_batches(
    batches: Sequence[Batch], earlier: Sequence[ImportedTrial]
) -> tuple[list[Batch], list[Batch]]:
    """Return the new batches, and the batches whose files have all been imported before."""
    known, new, seen = _digests(earlier), list[Batch](), list[Batch]()
    for batch in batches:
        (seen if known.issuperset(batch.digests) else new).append(batch)
        known.update(batch.digests)
    _refuse_changed_tables(new, earlier)
    return new, seen


def without_duplicate_exports(
    items: Iterable[ImportedTrial], earlier: Sequence[ImportedTrial]
) -> list[ImportedTrial]:
    """Return the items without the exported kafkabench trials that have been seen before."""
    trials = [item.trial for item in earlier]
    rows: set[Hashable] = {(t.label or t.id, role.role) for t in trials for role in t.roles}
    kept = []
    for item in items:
        row = _exported_row_key(item)
        if row not in rows:
            kept.append(item)
        rows.update([row] if row else [])
    return kept
