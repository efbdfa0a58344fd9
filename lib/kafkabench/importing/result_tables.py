"""Conversion of tables of results to trials, with a row per trial or a column per candidate."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import ValidationError

from kafkabench.errors import InputError
from kafkabench.importing import table_layouts, units
from kafkabench.importing.distinct_rows import distinct_rows
from kafkabench.importing.row_consistency import require_consistent
from kafkabench.importing.section_headings import names_a_cluster, names_a_repeat, role_of
from kafkabench.importing.sheets import Sheet
from kafkabench.importing.table_rows import Row, read_row
from kafkabench.importing.unread_columns import Meaning, shows_errors, unread_columns
from kafkabench.store.columns import FURTHER_PERCENTILES, ROLE_COLUMNS, TRIAL_COLUMNS
from kafkabench.store.records import ClusterRecord, Role, RoleName, Trial
from kafkabench.study.numbers import is_empty
from kafkabench.study.values import MIB
from kafkabench.tool_output.roles import without_figures

DEFAULT_CLUSTER = "imported"  # the cluster label of trials whose source names no cluster


@dataclass(frozen=True)
class ImportedTrial:
    """A trial, with its candidate and cluster if the source gives them."""

    trial: Trial
    candidate: str | None = None
    cluster: str | None = None
    replicate: str | None = None
    brokers: int | None = None
    record_bytes: tuple[float, float] | None = None  # the range that its rates allow

    def cluster_record(self, candidate: str) -> ClusterRecord:
        """Return a new record for the cluster that the trial ran on."""
        label = self.cluster or DEFAULT_CLUSTER
        replicate = self.replicate or label
        return ClusterRecord(candidate=candidate, label=label, replicate=replicate, state="removed")

    def with_trial(self, **changes: object) -> "ImportedTrial":
        return replace(self, trial=self.trial.model_copy(update=changes))


def _headings(sheet: Sheet) -> list[str]:
    return list(filter(None, [*sheet.headings, sheet.title]))


def _role(row: Row, default_role: RoleName | None) -> Role:
    consumes = "consum" in row.texts.get("workload", "").lower()
    name = row.texts.get("role", "consumer" if consumes else default_role or "producer")
    fields = {k: value for k, value in (row.texts | row.numbers).items() if k in ROLE_COLUMNS}
    rate, size = row.numbers.get("records_per_s"), row.settings.get("record_bytes", "")
    if rate is not None and size.isdecimal() and "rate_basis" not in fields:
        fields.setdefault("mib_per_s", rate * int(size) / MIB)
    further = {k: value for k, value in row.numbers.items() if k in FURTHER_PERCENTILES}
    return Role.model_validate(
        fields | {"role": name.lower().removesuffix("s"), "percentiles_ms": further}
    )


def _parse_time(text: str) -> datetime | None:
    """Return the time, or None if it has no time zone, which spreadsheets often remove."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(re.sub(r" ?(UTC|GMT|z)$", "Z", text))
        return moment if moment.tzinfo else None
    return None


def _trial(row: Row, default_role: RoleName | None) -> Trial:
    role = _role(row, default_role)
    given = {k: value for k, value in (row.texts | row.numbers).items() if k in TRIAL_COLUMNS}
    given.pop("verified", None)
    defaults = {
        "workload": "consume" if role.role == "consumer" else "produce",
        "point": "",
        "sequence": 0,
    }
    fixed = {
        "purpose": row.purpose,
        "status": row.texts.get("status", "ok").lower(),
        "label": row.texts.get("trial"),
        "started_at": _parse_time(row.texts.get("started_at", "")),
        "roles": [role],
        "settings": row.settings,
        "cost": row.cost,
    }
    trial = Trial.model_validate(defaults | given | fixed)
    if trial.status != "failed" and role.records_per_s == 0:
        roles = [role.model_copy(update={"records_per_s": None})]
        failure = {"status": "failed", "reason": "it counted no records", "roles": roles}
        return trial.model_copy(update=failure)
    return trial


def _errors(sheet: Sheet) -> dict[int, str]:
    """Return the failure reason of each row that reports errors, by row number."""
    columns = [] if table_layouts.is_wide(sheet) else list(unread_columns(sheet))
    if "lost_records" in sheet.names and "status" not in sheet.names:
        columns.append((sheet.names.index("lost_records"), Meaning.ERRORS))
    return {
        number: f'the column "{sheet.header[column].strip()}" says {cells[column]}'
        for number, cells in sheet.rows
        for column, meaning in columns
        if shows_errors(meaning, cells[column])
    }


def _imported(
    sheet: Sheet, row: Row, default_role: RoleName | None, error: str | None
) -> ImportedTrial:
    place = f"{sheet.source}, row {row.number}"
    if "candidate" in sheet.names and "candidate" not in row.texts:
        raise sheet.problem(row.number, sheet.names.index("candidate"), "the candidate is missing")
    try:
        trial = _trial(row, default_role)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f'{first["msg"]}, not "{first["input"]}"'
        raise InputError(f'{place}, column "{first["loc"][0]}": {cause}.') from None
    if error and trial.status != "failed":
        roles = list(map(without_figures, trial.roles))
        trial = trial.model_copy(update={"status": "failed", "reason": error, "roles": roles})
    if trial.status != "failed":
        require_consistent(sheet, row)
    if trial.status != "failed" and not table_layouts.RESULTS & row.numbers.keys():
        raise InputError(
            f"{place}: there is no records_per_s. "
            "Give one, remove the row, or set its status to failed."
        )
    if row.number == sheet.short_row and trial.status == "ok":
        reason = "the last row is shorter than the others, so it may be cut short"
        trial = trial.model_copy(update={"status": "suspect", "reason": reason})
    return ImportedTrial(
        trial,
        candidate=row.texts.get("candidate"),
        cluster=row.texts.get("cluster"),
        replicate=row.texts.get("replicate"),
        brokers=row.brokers,
    )


def _wide_rows(sheet: Sheet) -> Iterator[Row]:
    """Yield a row for each cell of a table that has a column for each candidate."""
    headings = " ".join([*_headings(sheet)[-1:], *sheet.header])
    if re.search(r"[$%€]|latency|percent|dollar|cost", headings, re.IGNORECASE):
        raise InputError(
            f"{sheet.source}: "
            "a table with one column for each candidate must hold records per second."
        )
    first, *others = [index for index, name in enumerate(sheet.names) if name]
    for number, cells in sheet.rows:
        records = sheet.number(number, cells, first, whole=True)
        if records is None:
            raise sheet.problem(number, first, "the number of records is missing")
        if "million" in sheet.names[first] and not units.figure_and_unit(cells[first])[1]:
            records *= 10**6
        for column in others:
            rate = sheet.number(number, cells, column, name="records_per_s")
            if rate is not None:
                texts = {"candidate": sheet.header[column].strip()}
                settings = {"records": str(int(records))}
                yield Row(number, texts, {"records_per_s": rate}, settings)


def _fail_rows_without_rate(items: Sequence[ImportedTrial]) -> Iterator[ImportedTrial]:
    """Yield the trials, marking a trial as failed if it has no rate and similar trials do.

    A row that gives a cost instead, or states its `latency_kind`, is not expected to have a rate.
    """
    kinds = [(item.trial.workload, item.trial.roles[0].role) for item in items]
    rated = {kind for kind, i in zip(kinds, items, strict=True) if i.trial.roles[0].records_per_s}
    for kind, item in zip(kinds, items, strict=True):
        role = item.trial.roles[0]
        has_result = role.records_per_s or role.reported_usd_per_billion_records
        if kind in rated and not (has_result or role.latency_kind or item.trial.status == "failed"):
            reason = "the row has no rate, but other rows of its workload do"
            yield item.with_trial(status="failed", reason=reason, roles=[without_figures(role)])
        else:
            yield item


def warnings_of(sheet: Sheet) -> Iterator[str]:
    """Yield warnings about how a table was interpreted."""
    yield from sheet.warnings
    for index, (header, column) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        cells = (cells[index] for _, cells in sheet.rows if not is_empty(cells[index]))
        if column.lacks_unit and not all(units.figure_and_unit(cell)[1] for cell in cells):
            yield f'{sheet.source}: "{header}" has no unit, so it is read as milliseconds.'
        if column.is_mapped and column.name.endswith(("_ms", "_per_s")):
            if column.unit and units.scale(column.name, column.unit) != 1:
                yield f'{sheet.source}: "{header}" is read in {column.unit}, and converted.'
            elif not column.unit and not header.strip().isalnum():
                yield f'{sheet.source}: "{header}" names no known unit, so it is not converted.'
        if column.name == "started_at" and (odd := [c for c in cells if not _parse_time(c)]):
            yield (
                f'{sheet.source}: started_at is ignored without a time zone, as in "{odd[0]}". '
                "Write it as 2026-03-09T14:05:00Z."
            )


def _read_table(sheet: Sheet) -> list[ImportedTrial]:
    if not table_layouts.has_results(sheet):
        columns = ", ".join(header.strip() for header in sheet.header)
        raise InputError(
            f"{sheet.source} has no records_per_s among {columns}. "
            "Use --column THEIRS=records_per_s."
        )
    if table_layouts.is_wide(sheet):
        rows = list(_wide_rows(sheet))
    else:
        rows = distinct_rows(sheet, [read_row(sheet, *each) for each in sheet.rows])
    if not rows:
        raise InputError(f"{sheet.source} has no results under its header.")
    default_role = role_of(_headings(sheet))
    cluster = next(filter(names_a_cluster, _headings(sheet)), None)
    errors = _errors(sheet)
    items = _fail_rows_without_rate(
        [_imported(sheet, r, default_role, errors.get(r.number)) for r in rows]
    )
    return [item if item.cluster else replace(item, cluster=cluster) for item in items]


def _table_names(sheets: Sequence[Sheet]) -> list[str]:
    """Return a name for each table from its distinct headings, except repeats and clusters."""
    headings = [_headings(sheet) for sheet in sheets]
    shared = set.intersection(*map(set, headings))
    return [
        " / ".join(
            heading.strip(" :#")
            for heading in own
            if not (heading in shared or names_a_repeat(heading) or names_a_cluster(heading))
        )
        for own in headings
    ]


def read_results(sheets: Sequence[Sheet]) -> list[ImportedTrial]:
    """Return a trial for each result in a file's tables.

    If rows under different headings would count as repeats, the heading becomes a setting.
    """
    tables = list(zip(_table_names(sheets), map(_read_table, sheets), strict=True))
    places = defaultdict(set)
    for name, items in tables if len(tables) > 1 else []:
        for item in items:
            trial = item.trial
            alike = item.candidate, trial.roles[0].role, trial.point, str(trial.settings)
            places[trial.workload, alike, item.cluster, trial.label].add(name)
    mixed = {workload for (workload, *_), names in places.items() if len(names) > 1}
    return [
        item.with_trial(
            settings=item.trial.settings | {"table": name},
            point=item.trial.point and f"{item.trial.point}, table={name}",
        )
        if name and item.trial.workload in mixed
        else item
        for name, items in tables
        for item in items
    ]
