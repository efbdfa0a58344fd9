"""`Cluster`: what the phase notebooks hold. Each method is one step, and shows what it did as a table."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from kafkabench import estimate, plan, runs
from kafkabench.analysis.bottleneck import with_limits
from kafkabench.bars import ticking, working
from kafkabench.cluster import configs, provision, servers, software, sysctls, volumes
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError, KafkabenchError, one_of, suggest
from kafkabench.load import trials
from kafkabench.load.admin import Admin
from kafkabench.load.measure import measure
from kafkabench.places import in_workspace
from kafkabench.status import state_and_expiry
from kafkabench.store.folders import RunFolder
from kafkabench.store.records import Record
from kafkabench.store.tables import read_entries, trial_table, window_table
from kafkabench.study.loading import load_study
from kafkabench.study.values import GIB, parse_seconds
from kafkabench.study.workloads import PHASES, Point
from kafkabench.teardown import teardown

if TYPE_CHECKING:
    from kafkabench.report.chart import Chart

_SHOWN = "sequence workload point purpose role status records_per_s mib_per_s p50_ms p99_ms bottleneck reason"


def _table(records: Sequence[Record], *columns: str) -> pd.DataFrame:
    return pd.DataFrame([record.model_dump() for record in records], columns=list(columns))


class Trials(list[trials.PlannedTrial]):
    """Trials still to be measured, in order."""

    def _repr_html_(self) -> str:
        rows = [(item.point.workload, item.point.label, item.purpose, item.block or "") for item in self]
        table = pd.DataFrame(rows, columns=["workload", "point", "purpose", "block"])
        return str(table.to_html()) if self else "<p>Nothing is left to measure.</p>"

    def progress(self) -> Iterator[trials.PlannedTrial]:
        """Each in turn, under a progress bar."""
        layout = "{percentage:3.0f}%|{bar:20}| {n} of {total} trials, {elapsed}{postfix}"
        with ticking(total=len(self), bar_format=layout, disable=not self) as bar:
            for trial in self:
                bar.set_postfix_str(f"now {trial.point.workload} {trial.point.label}")
                yield trial
                bar.update()
            bar.set_postfix_str("")


class Cluster:
    """One deployment of a candidate. All of its state is in the run folder, so it outlives the kernel."""

    def __init__(self, deployment: Deployment) -> None:
        self._it = deployment

    @classmethod
    def new(
        cls, study: str | Path, run: str | Path, cluster: str = "", overrides: Mapping[str, Any] | None = None
    ) -> "Cluster":
        """The cluster to provision: the one named, one that is still up, or else the next that the study needs.

        `cluster` is an id or a candidate's name. A run folder that does not exist is made from the study.
        """
        path = in_workspace(run)
        known = RunFolder(path).clusters() if (path / "run.json").exists() else []
        if any(folder.id == cluster for folder in known):
            return cls.open(run, cluster)
        wanted = runs.without_missing_volumes(load_study(in_workspace(study), overrides))[0]
        names = [wanted.candidate(cluster).name] if cluster else [candidate.name for candidate in wanted.candidates]
        if not (path / "run.json").exists():
            billed = estimate.bills(wanted)
            estimate.require_affordable(wanted, estimate.estimate(wanted, billed))
            runs.create_run(path, wanted, in_workspace(study), overrides or {}, billed)
        folder = RunFolder(path)
        still_up = [each for each in known if each.record.state != "removed"]
        if wanted.model_dump() != folder.study().model_dump():
            advice = " Its cluster is still up: run 06_teardown for it first." if still_up else ""
            raise InputError(f"{path} was started from a different study. Give run a new folder for this one.{advice}")
        for each in reversed(still_up):
            if each.record.candidate in names:
                return cls(Deployment(folder, each))
        # With the plan complete, a further cluster is for exploring: it has no planned trials of its own.
        extra = plan.Slot(names[0], max([wanted.clusters, *(each.record.round for each in known)]) + 1)
        slot = next((slot for slot in plan.unfinished_slots(folder, wanted) if slot.candidate in names), extra)
        return cls(Deployment(folder, runs.add_cluster(folder, slot)))

    @classmethod
    def open(cls, run: str | Path, cluster: str = "") -> "Cluster":
        """A cluster of a run by its id or its candidate's name; by default the newest."""
        path = in_workspace(run)
        known = RunFolder(path).clusters() if (path / "run.json").exists() else []
        if not known:
            raise KafkabenchError(f"{path} has no cluster yet. Run 01_provision first.")
        matching = [folder for folder in known if cluster in ("", folder.id, folder.record.candidate)]
        if not matching:
            raise InputError(f'{path} has no cluster "{cluster}". {suggest(cluster, [f.id for f in known])}')
        live = [folder for folder in matching if folder.record.state != "removed"]
        return cls(Deployment(RunFolder(path), (live or matching)[-1]))

    @property
    def id(self) -> str:
        return self._it.id

    def status(self) -> pd.DataFrame:
        record = self._it.folder.record
        state, expiry = state_and_expiry(record)
        spent = estimate.spent_usd(self._it.run, self._it.folder)
        facts = {
            "cluster": record.id,
            "candidate": record.candidate,
            "state": state,
            "ends itself at": expiry,
            "trials": len(self._it.folder.trials()),
            "cost so far": "no price" if spent is None else f"about {spent:,.2f} USD",
        }
        return pd.Series(facts).to_frame("")

    def _repr_html_(self) -> str:
        return str(self.status().to_html(header=False))

    def __repr__(self) -> str:
        return str(self.status().to_string(header=False))

    def study(self) -> pd.DataFrame:
        """Each point that this cluster's candidate runs, with its settings."""
        points = self._it.study.all_points(self._it.candidate)
        rows = [{"workload": point.workload, "phase": point.phase} | point.load.settings() for point in points]
        return pd.DataFrame(rows).fillna("")

    def needs(self) -> pd.DataFrame:
        """The machines that the candidate asks for, by role."""
        return pd.DataFrame(self._it.provider.groups()).fillna("")

    def provision(self) -> pd.DataFrame:
        with working("Getting the machines"):
            provision.provision(self._it)
        return self.hosts()

    def hosts(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"machine": machine.name, "roles": ", ".join(machine.slots), "address": machine.address}
            | machine.facts.model_dump(exclude={"memory_bytes"})
            | {"memory_gib": round((machine.facts.memory_bytes or 0) / GIB, 1)}
            for machine in self._it.record.machines
        )

    def extend(self, duration: str) -> pd.DataFrame:
        """Keep the cluster for at least this long from now, such as "4h"."""
        self._it.require("provisioned", "running")
        try:
            self._it.extend(parse_seconds(duration))
        except ValueError as error:
            raise InputError(f"{error}.") from None
        return self.status()

    def apply_sysctls(self) -> pd.DataFrame:
        if not self._it.candidate.is_built:
            print("Tuning does not apply to an existing cluster: only its load hosts are prepared.")
        sysctls.apply_sysctls(self._it)
        return _table(self._it.record.sysctls, "machine", "name", "wanted", "before", "after", "outcome")

    def prepare_volumes(self) -> pd.DataFrame:
        with working("Preparing the volumes"):
            volumes.prepare_volumes(self._it)
        table = _table(self._it.record.mounts, "volume", "slot", "kind", "filesystem", "path", "budget_bytes")
        return table.assign(may_hold=table.pop("budget_bytes").map(volumes.size_text))

    def install(self) -> pd.DataFrame:
        with working("Installing"):
            software.install(self._it)
        return _table(self._it.record.software, "machine", "use", "kafka", "jdk")

    def configure(self) -> pd.DataFrame:
        configs.configure(self._it)
        settings = {node.name: configs.node_settings(self._it, node) for node in self._it.record.nodes}
        return pd.DataFrame(settings, dtype=object).fillna("")

    def start(self) -> pd.DataFrame:
        with working("Starting Kafka"):
            servers.start(self._it)
            Admin(self._it).brokers()
        return self.health()

    def health(self) -> pd.DataFrame:
        self._it.require("running")
        stopped = {node.name for node in servers.stopped_nodes(self._it)}
        table = _table(self._it.record.nodes, "name", "machine", "roles", "ports")
        roles, ports = (
            table["roles"].map(", ".join),
            table["ports"].map(lambda used: ", ".join(map(str, used.values()))),
        )
        return table.assign(roles=roles, ports=ports, running=~table["name"].isin(stopped))

    def pending(self, phase: str, overrides: Mapping[str, Any] | None = None) -> Trials:
        """The phase's trials still to be measured. With overrides: its points so changed, once each, as `explore`."""
        it = self._it
        it.require("running")
        if one_of("phase", phase, PHASES) == "storage" and not it.candidate.is_built:
            print("The storage phase does not apply to an existing cluster, whose volumes are not ours to choose.")
        if not overrides:
            todo = plan.remaining(it.run, it.study, it.folder) if it.record.round <= it.study.clusters else []
            return Trials(planned for planned in todo if planned.point.phase == phase)
        return Trials(trials.PlannedTrial(point, "explore") for point in self._changed(phase, overrides))

    def repeat(self, phase: str, choices: Sequence[Mapping[str, Any]], times: int = 3) -> Trials:
        """Each set of overrides, warmed up as the study says and then in shuffled blocks. These count as measured."""
        self._it.require("running")
        if isinstance(choices, Mapping) or not all(isinstance(choice, Mapping) for choice in choices):
            raise InputError('repeat takes a list of overrides, such as [{"acks": 1}, {"acks": "all"}].')
        # Every choice is labelled by all that any of them changes, so that they can be compared with one another.
        changed = [point for choice in choices for point in self._changed(phase, choice)]
        swept = tuple(dict.fromkeys(name for point in changed for name in point.swept))
        points = list({point.key: replace(point, swept=swept) for point in changed}.values())
        order = random.Random(f"{self._it.run.record.seed} {self.id} {len(self._it.folder.trials())}")
        study, todo = self._it.study, Trials()
        for workload in study.workloads:
            todo += plan.warmups(study, workload, [point for point in points if point.workload == workload.name], [])
        todo += [trials.PlannedTrial(p, "measure") for _ in range(times) for p in order.sample(points, len(points))]
        return todo

    def _changed(self, phase: str, overrides: Mapping[str, Any]) -> list[Point]:
        it, phase = self._it, one_of("phase", phase, PHASES)
        points = [point for point in it.study.all_points(it.candidate) if point.phase == phase]
        if not points:
            raise InputError(f"The study has no {phase} workload to change.")
        try:
            return list({point.key: point for point in (point.changed(overrides) for point in points)}.values())
        except ValidationError as error:
            raise InputError(f"overrides: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
        except ValueError as error:
            raise InputError(f"overrides: {error}") from None

    def measure(self, trial: trials.PlannedTrial) -> None:
        """Run a trial and save it. A planned one that has been measured already is run again as `explore`."""
        done = self._it.folder.trials() if trial.block else []
        again = any(t.fills_plan and (t.point_key, t.block) == (trial.point.key, trial.block) for t in done)
        measure(self._it, trials.PlannedTrial(trial.point, "explore") if again else trial)

    def _results(self, phase: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
        phases = [one_of("phase", phase, PHASES)] if phase else PHASES
        entries = [entry for entry in read_entries([self._it.run], self.id) if entry.trial.phase in phases]
        return with_limits(trial_table(entries, [self._it.run.record]), entries), window_table(entries)

    def trials(self, phase: str | None = None) -> pd.DataFrame:
        """This cluster's trials, in brief."""
        extra = ["page_cache", "device_share_pct"] if phase == "storage" else []
        return self._results(phase)[0][[*_SHOWN.split(), *extra]].round(2)

    def plot(self, phase: str | None = None) -> "Chart | None":
        """Each trial's throughput, and its course over time where it has one."""
        from kafkabench.report.trial_chart import trial_chart  # matplotlib is slow to import

        return trial_chart(*self._results(phase))

    def ledger(self) -> pd.DataFrame:
        """All that was made for this cluster, and whether it is gone."""
        return _table(self._it.folder.ledger(), "kind", "name", "id", "removed").fillna("")

    def teardown(self) -> pd.DataFrame:
        with working("Tearing down"):
            teardown(self._it)
        return self.status()
