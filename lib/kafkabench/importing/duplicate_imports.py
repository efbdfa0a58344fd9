"""Detection of imported trials that a run already has, and of trials that an import replaces."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from kafkabench.errors import InputError
from kafkabench.importing.batches import Batch
from kafkabench.importing.result_tables import ONE_CLUSTER, Imported
from kafkabench.importing.summary_rows import OWN_TRIAL


def _figure(item: Imported) -> Hashable:
    """Return a key that identifies a row even after other cells have been corrected."""
    role = item.trial.roles[0]
    figure = role.records_per_s or role.reported_usd_per_billion_records or role.p99_ms
    return item.candidate, item.cluster or ONE_CLUSTER, role.role, figure


def _whole_row(item: Imported) -> Hashable:
    trial = item.trial
    where = trial.workload, trial.point, trial.label, tuple(sorted(trial.settings.items()))
    return _figure(item), where, trial.roles[0].p99_ms


def _own_row(item: Imported) -> Hashable:
    """Return the trial id and role of a row that kafkabench exported, or else None."""
    label = item.trial.label or ""
    return (label, item.trial.roles[0].role) if OWN_TRIAL.fullmatch(label) else None


@dataclass
class _Table:
    """The trials that came from one table."""

    items: list[Imported] = field(default_factory=list)
    rows: Counter[Hashable] = field(default_factory=Counter)

    def is_earlier_form_of(self, batch: Batch, rows: Counter[Hashable]) -> bool:
        """Return whether `batch` shares a row (at the same path) or most rows (at another)."""
        same_path = self.items[0].trial.table == batch.table
        if all(map(_own_row, batch.items)):  # their ids keep them from being counted twice
            return same_path and bool(self.rows - rows) and bool(self.rows & rows)
        if same_path:
            return bool(set(map(_figure, self.items)) & set(map(_figure, batch.items)))
        shared = (self.rows & rows).total()
        return shared > max(min(self.rows.total(), rows.total()) / 2, 1) or self.rows == rows


def _table_of(items: Iterable[Imported]) -> _Table:
    items = list(items)
    return _Table(items, Counter(map(_whole_row, items)))


def _earlier_tables(earlier: Iterable[Imported]) -> list[_Table]:
    by_source = defaultdict(list)
    for item in earlier:
        if item.trial.source and not any(role.clients for role in item.trial.roles):
            by_source[item.trial.source].append(item)
    return list(map(_table_of, by_source.values()))


def _digests(items: Iterable[Imported]) -> set[str]:
    return {digest for item in items for digest in (item.trial.source or "").split()}


def superseded(batches: Sequence[Batch], earlier: Sequence[Imported]) -> set[str]:
    """Return the ids of trials from these files, or from earlier versions of these tables."""
    digests = {digest for batch in batches for digest in batch.digests}
    paths = {batch.table for batch in batches} - {None}
    old = [item for item in earlier if item.trial.table in paths or _digests([item]) & digests]
    tables = _earlier_tables(earlier)
    for batch in (batch for batch in batches if batch.is_table):
        rows = _table_of(batch.items).rows
        old += [i for table in tables if table.is_earlier_form_of(batch, rows) for i in table.items]
    return {item.trial.id for item in old}


def _refuse_changed_tables(batches: Sequence[Batch], earlier: Sequence[Imported]) -> None:
    batches = [batch for batch in batches if batch.is_table]
    stored = _earlier_tables(earlier) if batches else []
    beside: list[tuple[Batch, _Table]] = []
    for batch in batches:
        new = _table_of(batch.items)
        for table in (table for table in stored if table.is_earlier_form_of(batch, new.rows)):
            raise InputError(
                f"{batch.paths[0]} has changed, and still holds rows that are in the run: they "
                f"would count twice. To replace its {len(table.items):,} earlier trials with the "
                f"{len(batch.items):,} that it has now, add --replace."
            )
        for other, table in beside:
            if table.is_earlier_form_of(batch, new.rows):
                raise InputError(
                    f"{batch.paths[0]} holds rows of {other.paths[0]}, which would count twice. "
                    "Import only one of them."
                )
        beside.append((batch, new))


def new_batches(
    batches: Sequence[Batch], earlier: Sequence[Imported]
) -> tuple[list[Batch], list[Batch]]:
    """Return the new batches, and the batches whose files have all been imported before."""
    known, new, seen = _digests(earlier), list[Batch](), list[Batch]()
    for batch in batches:
        (seen if known.issuperset(batch.digests) else new).append(batch)
        known.update(batch.digests)
    _refuse_changed_tables(new, earlier)
    return new, seen


def without_own_repeats(items: Iterable[Imported], earlier: Sequence[Imported]) -> list[Imported]:
    """Return the items without the exported kafkabench trials that have been seen before."""
    trials = [item.trial for item in earlier]
    rows: set[Hashable] = {(t.label or t.id, role.role) for t in trials for role in t.roles}
    kept = []
    for item in items:
        row = _own_row(item)
        if row not in rows:
            kept.append(item)
        rows.update([row] if row else [])
    return kept
