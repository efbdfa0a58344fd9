"""Reading of an import's files into batches of trials, before the run is changed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kafkabench.errors import InputError, suggest
from kafkabench.importing import column_headers, result_tables, table_layouts
from kafkabench.importing.cell_grids import normalize_text
from kafkabench.importing.distinct_rows import distinct_rows
from kafkabench.importing.readers import NoResults, read_output
from kafkabench.importing.readers.interface import Reading
from kafkabench.importing.result_tables import ImportedTrial
from kafkabench.importing.sheets import Sheet
from kafkabench.importing.source_files import PathLabels, Source
from kafkabench.importing.table_rows import Row, read_row
from kafkabench.importing.tool_trials import TrialWithWindows, trial_of
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Cost
from kafkabench.study.model import fingerprint


@dataclass(frozen=True)
class ImportOptions:
    """The options of the `import` command."""

    candidate: str | None = None
    usd_per_hour: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    replace: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Batch:
    """The trials read from one file, or one trial read from several files."""

    paths: list[Path]
    digests: list[str]
    items: list[ImportedTrial]
    table: str | None = None  # a digest of the path of the table or manifest that lists the trials
    is_table: bool = False
    skipped: Sequence[str] = ()  # `skipped` and `warnings` are messages for the user
    warnings: Sequence[str] = ()


def _combined_reading(sources: Sequence[Source]) -> Reading:
    """Return one trial from the files of tools that ran at the same time."""
    runs = []
    for source in sources:
        its_runs = [run for reading in read_output(source) for run in reading.runs]
        if len({run.role for run in its_runs}) < len(its_runs):
            raise InputError(
                f"{source.path} holds several runs, so it cannot share a trial with other files."
            )
        runs += its_runs
    return Reading(runs)


def _warnings(sheet: Sheet) -> list[str]:
    warnings = list(result_tables.warnings_of(sheet))
    if ignored := ", ".join(table_layouts.ignored_columns(sheet)):
        warnings.append(
            f"{sheet.source}: the columns {ignored} were not imported. "
            "If one of them is a setting, keep it with --column NAME=set.NAME."
        )
    return warnings


def _rates(items: Iterable[ImportedTrial]) -> list[float]:
    return [role.records_per_s for i in items for role in i.trial.roles if role.records_per_s]


def _repeats_logged_rates(table: Batch, logged: Sequence[float]) -> bool:
    """Return whether most of a table's rates are within 1 record/s of a sorted `logged` rate."""
    rates = _rates(table.items)
    found = sum(bisect_left(logged, rate - 1) < bisect_left(logged, rate + 1) for rate in rates)
    return found > len(rates) / 2


class BatchReader:
    """Reads files into batches. Windows go to `staging`, so a refused file changes no run."""

    def __init__(self, staging: ClusterFolder, options: ImportOptions) -> None:
        self.staging, self.options = staging, options
        spelt = column_headers.column_name
        self.columns = {spelt(theirs): spelt(ours) for theirs, ours in options.columns.items()}
        for ours in set(self.columns.values()) - {column_headers.IGNORE}:
            if not column_headers.is_understood(
                column_headers.columns_of([ours], [], {ours: ours})[0].name
            ):
                hint = suggest(ours, sorted(column_headers.UNDERSTOOD))
                raise InputError(f'--column: kafkabench has no column "{ours}". {hint}')
        self.listed: set[Path] = set()  # the files that a manifest lists
        self.found: list[Batch] = []
        self.skipped: list[str] = []
        self.warnings: list[str] = []

    def _source(self, path: Path) -> Source:
        return Source(path, self.columns, self.options.decimal)

    def _batch(
        self,
        found: Iterable[TrialWithWindows],
        sources: Sequence[Source],
        path_labels: PathLabels,
        table: Path | None,
    ) -> Batch:
        price, items = self.options.usd_per_hour, []
        given_cost = Cost(cost_per_hour=price, currency="USD") if price else None
        digests = [source.digest for source in sources]
        listed_in = fingerprint(str(table.resolve())) if table else None
        for each in found:
            cost = each.item.trial.cost or given_cost
            item = each.item.with_trial(cost=cost, source=" ".join(digests), table=listed_in)
            self.staging.save_windows(item.trial, each.windows)
            name = item.candidate or normalize_text(self.options.candidate or path_labels.candidate)
            items.append(replace(item, candidate=name, cluster=item.cluster or path_labels.cluster))
        return Batch([source.path for source in sources], digests, items, listed_in)

    def _add_manifest(self, sheet: Sheet, manifest: Path) -> None:
        trials: dict[object, list[Source]] = defaultdict(list)
        about: dict[object, Row] = {}
        for row in distinct_rows(sheet, [read_row(sheet, *each) for each in sheet.rows]):
            name = row.texts.get("file", "").replace("\\", "/")
            path = manifest.parent / name
            if not path.is_file():
                raise sheet.problem(row.number, sheet.names.index("file"), f"{path} is not a file")
            self.listed.add(path.resolve())
            names = map(row.texts.get, ("candidate", "cluster", "workload", "point"))
            key = *names, str(row.settings), row.texts.get("trial", row.number)
            trials[key].append(self._source(path))
            about.setdefault(key, row)
        for trial, sources in trials.items():
            first, *others = sources
            readings = [_combined_reading(sources)] if others else read_output(first)
            found = (trial_of(reading, about[trial]) for reading in readings)
            self.found.append(self._batch(found, sources, PathLabels(first.path.stem), manifest))
        self.warnings += _warnings(sheet)

    def _read_tables(self, source: Source, path_labels: PathLabels) -> Batch:
        found = map(TrialWithWindows, result_tables.read_results(source.sheets))
        return replace(
            self._batch(found, [source], path_labels, source.path),
            is_table=True,
            skipped=[message for sheet in source.sheets for message in sheet.skipped],
            warnings=[message for sheet in source.sheets for message in _warnings(sheet)],
        )

    def _add_file(self, source: Source, path_labels: PathLabels) -> None:
        if source.sheets:
            self.found.append(self._read_tables(source, path_labels))
            return
        try:
            found = (trial_of(reading, Row()) for reading in read_output(source))
            self.found.append(self._batch(found, [source], path_labels, None))
        except NoResults:
            if path_labels.is_named:
                raise
            self.skipped.append(f"{source.path} holds no results.")

    def _drop_tables_that_repeat_logs(self, files: Mapping[Path, PathLabels]) -> None:
        """Drop each table that summarises the logs in its folder, or they would count twice."""
        logged = sorted(_rates(i for each in self.found if not each.is_table for i in each.items))
        for table in [each for each in self.found if each.is_table]:
            if not files[table.paths[0]].is_named and _repeats_logged_rates(table, logged):
                self.found.remove(table)
                self.skipped.append(f"{table.paths[0]} repeats the figures of the logs.")

    def read(self, files: Mapping[Path, PathLabels]) -> None:
        """Read the files, starting with manifests, because those describe the other files."""
        others = []
        for source in map(self._source, files):
            manifests = list(filter(table_layouts.is_manifest, source.sheets))
            for sheet in manifests:
                self._add_manifest(sheet, source.path)
            if not manifests:
                others.append(source)
                continue
            for sheet in (each for each in source.sheets if not table_layouts.is_manifest(each)):
                columns = ", ".join(filter(None, map(str.strip, sheet.header)))
                self.skipped.append(
                    f"{sheet.source}: the table with the columns {columns} is beside a manifest, "
                    "so it may summarise the logs. To import it, save it as a file of its own."
                )
        for source in others:
            if not self.listed or source.path.resolve() not in self.listed:
                self._add_file(source, files[source.path])
        self._drop_tables_that_repeat_logs(files)
        if others and not self.found:
            list(read_output(others[0]))  # raises an error that lists the supported formats
