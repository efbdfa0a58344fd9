"""Other people's results into a run folder: all of the files, or none."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kafkabench.errors import InputError, suggest
from kafkabench.formats import result_tables
from kafkabench.formats.files import STDERR_OF, Source
from kafkabench.formats.result_tables import Imported
from kafkabench.formats.roles import summed_role, without_figures
from kafkabench.formats.sheets import Sheet, column_name
from kafkabench.formats.tool_run import ToolRun
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import CandidateRecord, Client, ClusterRecord, Cost, RunRecord, Trial, Window

MAX_FILES = 50_000
ONE_CLUSTER = "imported"  # with no more knowledge, a candidate's files are repeats on one cluster
Found = tuple[Imported, list[Window]]


@dataclass(frozen=True)
class Options:
    candidate: str | None = None
    usd_per_hour: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None


@dataclass
class Summary:
    trials: int = 0
    failed: int = 0
    notes: list[str] = field(default_factory=list)


def _from_tools(runs: Sequence[ToolRun], about: Mapping[str, Any]) -> Found:
    """One trial from tools that ran at the same time."""
    verdicts = [run.verdict() for run in runs]
    if (stated := about.get("status", "ok").lower()) != "ok":  # a manifest can only make a run worse
        verdicts.append(("suspect" if stated == "suspect" else "failed", about.get("reason", "the manifest says so")))
    status, reason = min(verdicts, key=lambda verdict: ["failed", "suspect", "ok"].index(verdict[0]))
    roles, windows = [], []
    for role in dict.fromkeys(run.role for run in runs):
        its = {f"{role}-{n}": run for n, run in enumerate((run for run in runs if run.role == role), 1)}
        clients = [(run.totals or Client(name="")).model_copy(update={"name": name}) for name, run in its.items()]
        summed = summed_role(role, clients, latency_kind=its[f"{role}-1"].latency_kind)
        roles.append(without_figures(summed) if status == "failed" else summed)
        windows += [window._replace(client=name) for name, run in its.items() for window in run.windows]
    usual = (
        "produce" if runs[0].role == "producer" else "latency" if runs[0].latency_kind == "end to end" else "consume"
    )
    trial = Trial(
        workload=about.get("workload") or usual,
        point=about.get("point", ""),
        purpose="measure" if about.get("purpose", "measure").lower() == "measure" else "warmup",
        sequence=0,
        status=status,
        reason=reason,
        settings=about.get("settings", {}),
        cost=about.get("cost"),
        roles=roles,
    )
    return Imported(trial, about.get("candidate"), about.get("cluster")), windows


def _from_output(source: Source, about: Mapping[str, Any]) -> Iterator[Found]:
    if omb := source.omb():
        yield _from_tools(omb.runs(), {"workload": omb.workload, **about})
    else:
        yield from (_from_tools([run], about) for run in source.tool_runs())


def _files(paths: Iterable[Path]) -> dict[Path, str]:
    """Each file, and the candidate that it stands for unless more is known: its folder's name, or else its own."""
    found = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            found[path] = path.stem
            continue
        inside = []
        for file in path.rglob("*"):
            if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts):
                inside.append(file)
            if len(inside) + len(found) > MAX_FILES:
                raise InputError(f"{path} holds more than the limit of {MAX_FILES:,} files.")
        if not inside:
            raise InputError(f"{path} holds no files.")
        for file in sorted(inside):
            within = file.parent.relative_to(path)
            found[file] = within.as_posix() if within.parts else path.resolve().name
    errors = {path.with_suffix(STDERR_OF[path.suffix]) for path in found if path.suffix in STDERR_OF}
    return {path: name for path, name in found.items() if path not in errors}


class _Import:
    """Trials are staged outside the run, so that a file that cannot be read leaves it as it was."""

    def __init__(self, staging: Path, options: Options, earlier: Sequence[Trial]) -> None:
        self.staging = ClusterFolder(staging)
        self.options = options
        self.columns = {column_name(theirs): column_name(ours) for theirs, ours in options.columns.items()}
        self.digests = {digest for trial in earlier for digest in (trial.source or "").split()}
        self.rows = {(trial.label or trial.id, role.role) for trial in earlier for role in trial.roles}
        self.listed: set[Path] = set()
        self.staged: list[Imported] = []
        self.summary = Summary()
        for ours in self.columns.values():
            name = result_tables.understood_name(ours, {})
            if name not in result_tables.UNDERSTOOD and not name.startswith("set."):
                raise InputError(f'--column: there is no "{ours}". {suggest(ours, sorted(result_tables.UNDERSTOOD))}')

    def source(self, path: Path) -> Source:
        return Source(path, self.columns, self.options.decimal)

    def is_new(self, source: Source) -> bool:
        if source.digest in self.digests:
            self.summary.notes.append(f"{source.path} is already in the run.")
            return False
        self.digests.add(source.digest)
        return True

    def stage(self, found: Iterable[Found], sources: Sequence[Source], default_candidate: str) -> None:
        price = self.options.usd_per_hour
        for item, windows in found:
            trial = item.trial
            if re.fullmatch("t-[0-9a-f]{12}", trial.label or ""):  # one of our own trials, perhaps in a second export
                if (trial.label, trial.roles[0].role) in self.rows:
                    continue
                self.rows.add((trial.label or "", trial.roles[0].role))
            cost = trial.cost or (Cost(cost_per_hour=price, currency="USD") if price else None)
            trial = trial.model_copy(update={"cost": cost, "source": " ".join(source.digest for source in sources)})
            self.staging.save_windows(trial, windows)
            candidate = item.candidate or self.options.candidate or default_candidate
            self.staged.append(replace(item, trial=trial, candidate=candidate))

    def add_manifest(self, sheet: Sheet, folder: Path) -> None:
        rows: list[dict[str, Any]] = [
            result_tables.read_row(sheet, number, cells) | {"row": number} for number, cells in sheet.rows
        ]
        trials = defaultdict(list)
        for row in rows:
            path = folder / row.get("file", "").replace("\\", "/")
            if not path.is_file():
                raise sheet.problem(row["row"], sheet.names.index("file"), f"{path} is not a file")
            self.listed.add(path.resolve())
            key = (
                *map(row.get, ("candidate", "cluster", "workload", "point")),
                str(row["settings"]),
                row.get("trial", row["row"]),
            )
            trials[key].append((self.source(path), row))
        for members in trials.values():
            sources, about = [source for source, _ in members], members[0][1]
            if not any([self.is_new(source) for source in sources]):  # noqa: C419 (each must be noted)
                continue
            if len(sources) == 1:
                self.stage(_from_output(sources[0], about), sources, sources[0].path.stem)
                continue
            runs = []
            for source in sources:
                its = omb.runs() if (omb := source.omb()) else list(source.tool_runs())
                if len({run.role for run in its}) < len(its):
                    raise InputError(f"{source.path} holds several runs, so it cannot share a trial with other files.")
                runs += its
            self.stage([_from_tools(runs, about)], sources, sources[0].path.stem)

    def add(self, files: Mapping[Path, str]) -> None:
        others = []
        for source in map(self.source, files):
            for sheet in source.sheets:
                if ignored := result_tables.ignored_columns(sheet):
                    hint = "If one tells rows apart, keep it with --column NAME=set.NAME."
                    self.summary.notes.append(f"{sheet.source}: left out the columns {', '.join(ignored)}. {hint}")
            manifests = list(filter(result_tables.is_manifest, source.sheets))
            for sheet in manifests:
                self.add_manifest(sheet, source.path.parent)
            if not manifests:
                others.append(source)
        for source in others:
            if source.path.resolve() not in self.listed and self.is_new(source):
                rows: list[Found] = [
                    (item, []) for sheet in source.sheets for item in result_tables.read_results(sheet)
                ]
                self.stage(rows or _from_output(source, {}), [source], files[source.path])

    def commit(self, run: RunFolder) -> None:
        known = {candidate.name: candidate for candidate in run.record.candidates}
        names = {item.candidate or "": item.brokers for item in self.staged}
        for name in names:
            if name in known and known[name].fingerprint:
                raise InputError(f'"{name}" was measured in this run. Import under another name, or into another run.')
        run.update(
            candidates=[
                *known.values(),
                *(CandidateRecord(name=name, brokers=names[name]) for name in names if name not in known),
            ]
        )
        clusters = {(folder.record.candidate, folder.record.label): folder for folder in run.clusters()}
        places = {key: len(list(folder.path.glob("trials/*"))) for key, folder in clusters.items()}
        for item in self.staged:
            key = (item.candidate or "", item.cluster or ONE_CLUSTER)
            if key not in clusters:
                record = ClusterRecord(
                    candidate=key[0], label=key[1], replicate=item.replicate or key[1], state="removed"
                )
                clusters[key] = run.add_cluster(record)
            places[key] = places.get(key, 0) + 1
            trial = item.trial.model_copy(update={"sequence": item.trial.sequence or places[key]})
            clusters[key].adopt(trial, self.staging.trial_path(trial.id))
            self.summary.trials += 1
            self.summary.failed += trial.status == "failed"


def import_files(paths: Sequence[Path], out: Path, options: Options) -> Summary:
    files = {path: name for path, name in _files(paths).items() if not path.resolve().is_relative_to(out.resolve())}
    run = RunFolder(out) if (out / "run.json").exists() else None
    earlier = [trial for folder in (run.clusters() if run else []) for trial in folder.trials()]
    beside = next(folder for folder in out.absolute().parents if folder.exists())  # so that moving in is a rename
    staging = Path(tempfile.mkdtemp(prefix=".kafkabench-", dir=beside))
    try:
        work = _Import(staging, options, earlier)
        work.add(files)
        run = run or RunFolder.create(out, RunRecord(name=out.resolve().name))
        with run.held():
            work.commit(run)
    finally:
        shutil.rmtree(staging)
    return work.summary
