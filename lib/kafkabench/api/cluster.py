"""The `Cluster` class of the phase notebooks. Each method runs one step, and shows its result."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

from kafkabench.analysis.bottleneck import with_limits
from kafkabench.api.progress_bars import ticking, working
from kafkabench.api.showing import in_a_notebook, widen_tables
from kafkabench.cluster import configs, provision, servers, software, sysctls, volumes
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError, Stopped, one_of
from kafkabench.load.admin import Admin
from kafkabench.load.drivers.java_driver_jvms import start_early
from kafkabench.load.measure import measure
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.places import in_workspace
from kafkabench.planning import manual_trials, order
from kafkabench.planning.manual_trials import Overrides
from kafkabench.report.words import count
from kafkabench.running.cluster_selection import (
    cluster_to_provision,
    existing_cluster,
    has_cluster,
    require_none_left_behind,
    run_for,
)
from kafkabench.running.next_steps import next_steps, with_advice
from kafkabench.running.spending import spent_usd, within_cap
from kafkabench.running.status import state_and_expiry
from kafkabench.running.teardown import teardown
from kafkabench.store.chosen import choose, chosen
from kafkabench.store.entries import Entry, read_entries
from kafkabench.store.labels import Labels
from kafkabench.store.records import Record
from kafkabench.store.series import sample_table, window_table
from kafkabench.store.trial_table import trial_table
from kafkabench.study.values import GIB, parse_seconds
from kafkabench.study.workloads import PHASES

if TYPE_CHECKING:
    from kafkabench.report.charts.canvas import Chart

_SHOWN = [
    *("sequence", "workload", "point", "purpose", "role", "status", "records_per_s", "mib_per_s"),
    *("p50_ms", "p99_ms", "bottleneck", "reason"),
]


def _table(records: Sequence[Record], *columns: str) -> pd.DataFrame:
    return pd.DataFrame([record.model_dump() for record in records], columns=list(columns))


class Trials(list[PlannedTrial]):
    """Trials still to be measured, in order."""

    def _repr_html_(self) -> str:
        rows = [(t.point.workload, t.point.label, t.purpose, t.block or "") for t in self]
        table = pd.DataFrame(rows, columns=["workload", "point", "purpose", "block"])
        return str(table.to_html()) if self else "<p>Nothing is left to measure.</p>"

    def progress(self) -> Iterator[PlannedTrial]:
        """Yield each trial in turn, while showing a progress bar."""
        layout = "{percentage:3.0f}%|{bar:20}| {n} of {total} trials, {elapsed}{postfix}"
        with ticking(total=len(self), bar_format=layout, disable=not self) as bar:
            for trial in self:
                bar.set_postfix_str(f"now {trial.point.workload} {trial.point.label}")
                yield trial
                bar.update()
            bar.set_postfix_str("")


class Cluster:
    """One deployment of a candidate. Get one from `new` or `open`.

    All of its state is in the run folder, so it outlives the kernel.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        widen_tables()

    @classmethod
    def new(
        cls,
        study: str | Path,
        run: str | Path | None,
        cluster: str = "",
        overrides: Overrides | None = None,
    ) -> Self:
        """Return the cluster to provision: the named one, one that is up, or the study's next.

        Args:
            study: The study file.
            run: The run folder. If it does not exist, it is created from the study. With None, each
                study gets its own folder. The other notebooks then use this run by default.
            cluster: A cluster's id, or a candidate's name.
            overrides: Changes to the study, by the keys of --set, as in {"cluster.brokers": 3}.
        """
        study = in_workspace(study)
        changes = manual_trials.checked_overrides(overrides, '{"cluster.brokers": 3}')
        path = run_for(study, changes) if run is None else in_workspace(run)
        # The runner passes a cluster's id, and must not change the notebooks' current run.
        followed = run is None or (in_a_notebook() and not has_cluster(path, cluster))
        if followed:
            require_none_left_behind(path)
        is_new = not (path / "run.json").exists()
        found = cluster_to_provision(study, path, cluster, changes)
        if followed:
            choose(run=path, runs=[path])
        if followed and in_a_notebook():
            print(
                f"{'Started a new run in' if is_new else 'Continuing the run in'} {chosen().run}."
            )
        return cls(found)

    @classmethod
    def open(cls, run: str | Path | None, cluster: str = "") -> Self:
        """Return a run's cluster by id or candidate name, or by default the newest cluster.

        If `run` is None, the run that 01_provision last selected is used.
        """
        return cls(existing_cluster(in_workspace(chosen().run if run is None else run), cluster))

    @property
    def id(self) -> str:
        """The cluster's id, which is also the name of its folder in the run."""
        return self._deployment.id

    def status(self) -> pd.DataFrame:
        """Return the cluster's replicate, state, expiry, trial count, cost and next steps."""
        record = self._deployment.folder.record
        state, expiry = state_and_expiry(self._deployment.run, self._deployment.folder)
        spent = spent_usd(self._deployment.run, self._deployment.folder)
        facts = {
            "cluster": record.id,
            "candidate": record.candidate,
            "replicate": order.position(self._deployment.study, order.slot_of(record)),
            "state": state,
            "ends itself at": expiry,
            "trials": len(self._deployment.folder.trials()),
            "cost so far": "no price" if spent is None else f"about {spent:,.2f} USD",
            "run": self._deployment.run.path.name,
            "left to do": next_steps(self._deployment, state),
        }
        return pd.Series(facts).to_frame("")

    def _repr_html_(self) -> str:
        return str(self.status().to_html(header=False))

    def __repr__(self) -> str:
        return str(self.status().to_string(header=False))

    def study(self) -> pd.DataFrame:
        """Return each point that this cluster's candidate runs, with its settings."""
        points = self._deployment.study.usual_points(self._deployment.candidate)
        rows = [{"workload": p.workload, "phase": p.phase} | p.load.settings() for p in points]
        return pd.DataFrame(rows).fillna("")

    def needs(self) -> pd.DataFrame:
        """Return the machines that the candidate needs, by role."""
        return pd.DataFrame(self._deployment.provider.groups()).fillna("")

    def provision(self) -> pd.DataFrame:
        """Create the machines, set their expiry, and return `hosts()`. AWS billing starts here."""
        with working("Getting the machines"):
            provision.provision(self._deployment)
        return self.hosts()

    def hosts(self) -> pd.DataFrame:
        """Return each machine's roles, address, operating system and hardware."""
        return pd.DataFrame(
            {"machine": machine.name, "roles": ", ".join(machine.slots), "address": machine.address}
            | machine.facts.model_dump(exclude={"memory_bytes"})
            | {"memory_gib": round((machine.facts.memory_bytes or 0) / GIB, 1)}
            for machine in self._deployment.record.machines
        )

    def extend(self, duration: str) -> pd.DataFrame:
        """Keep the cluster for at least this long from now, such as "4h". Return `status()`."""
        self._deployment.require("provisioned", "running")
        try:
            self._deployment.extend(parse_seconds(duration))
        except ValueError as error:
            raise InputError(f"{error}.") from None
        return self.status()

    def apply_sysctls(self) -> pd.DataFrame:
        """Apply the study's kernel settings where allowed, and return the values in effect."""
        if not self._deployment.candidate.is_built:
            print("Tuning does not apply to an existing cluster: only its load hosts are prepared.")
        sysctls.apply_sysctls(self._deployment)
        columns = "machine", "name", "wanted", "before", "after", "outcome"
        return _table(self._deployment.record.sysctls, *columns)

    def prepare_volumes(self) -> pd.DataFrame:
        """Create each broker's log directory on each volume, and return their capacities."""
        with working("Preparing the volumes"):
            volumes.prepare_volumes(self._deployment)
        columns = "volume", "slot", "kind", "filesystem", "path", "budget_bytes"
        table = _table(self._deployment.record.mounts, *columns)
        return table.assign(may_hold=table.pop("budget_bytes").map(volumes.size_text))

    def install(self) -> pd.DataFrame:
        """Install Kafka and a JDK on each machine, and return the installed versions."""
        with working("Installing"):
            software.install(self._deployment)
        return _table(self._deployment.record.software, "machine", "use", "kafka", "jdk")

    def configure(self) -> pd.DataFrame:
        """Choose ports, write each server's properties file, and return the properties."""
        configs.configure(self._deployment)
        nodes = self._deployment.record.nodes
        settings = {node.name: configs.node_settings(self._deployment, node) for node in nodes}
        return pd.DataFrame(settings, dtype=object).fillna("")

    def start(self) -> pd.DataFrame:
        """Start the servers, wait until every broker answers a client, and return `health()`."""
        with working("Starting Kafka"), with_advice(self._deployment):
            admin = Admin(self._deployment)
            servers.start(
                self._deployment, meanwhile=[admin.start, lambda: start_early(self._deployment)]
            )
            admin.brokers()
        return self.health()

    def health(self) -> pd.DataFrame:
        """Return each server, and whether it is running."""
        self._deployment.require("running")
        stopped = {node.name for node in servers.stopped_nodes(self._deployment)}
        table = _table(self._deployment.record.nodes, "name", "machine", "roles", "ports")
        return table.assign(
            roles=table["roles"].map(", ".join),
            ports=table["ports"].map(lambda ports: ", ".join(map(str, ports.values()))),
            running=~table["name"].isin(stopped),
        )

    def pending(self, phase: str, overrides: Overrides | None = None) -> Trials:
        """Return the trials of a phase that are still to be measured, warm-up first.

        The remaining trials of an interrupted `repeat` come before the study's own trials.

        Args:
            phase: "produce", "consume" or "storage".
            overrides: Changes to the load, named as in a sweep, such as {"acks": 1}. Each of the
                phase's points is then added once with these changes, as an `explore` trial.
        """
        it = self._deployment
        it.require("running")
        if one_of("phase", phase, PHASES) == "storage" and not it.candidate.is_built:
            print(
                "The storage phase does not apply to an existing cluster, whose volumes are fixed."
            )
        todo = order.remaining(it.run, it.study, it.folder)
        planned = [trial for trial in todo if trial.point.phase == phase]
        if not (overrides := manual_trials.checked_overrides(overrides)):
            return Trials([*manual_trials.unfinished_repeat(it, phase), *planned])
        explored = manual_trials.explore_trials(it, phase, overrides)
        if planned:
            print(f"The study's own trials come first. overrides adds {len(explored)} more.")
        return Trials([*planned, *explored])

    def repeat(self, phase: str, choices: Sequence[Overrides], times: int = 3) -> Trials:
        """Return warmed-up, shuffled trials that compare settings, and count as measured.

        After an interruption, the same call returns the remaining trials.

        Args:
            phase: "produce", "consume" or "storage".
            choices: The overrides to compare; {} stands for the study's own settings.
            times: How many shuffled blocks follow the warm-up, each with every choice once.
        """
        self._deployment.require("running")
        return Trials(
            manual_trials.repeat_trials(
                self._deployment, one_of("phase", phase, PHASES), choices, times
            )
        )

    def measure(self, trial: PlannedTrial) -> None:
        """Run a trial from `pending` or `repeat`, and save it, whether or not it fails.

        A planned trial that has already been measured is run again as `explore`.
        """
        if not isinstance(trial, PlannedTrial):
            raise InputError(
                "measure takes one trial from the list that pending or repeat returns."
            )
        it, trial = self._deployment, manual_trials.unless_done(self._deployment, trial)
        if trial.block:
            order.include_in_plan(it.run, it.study, order.slot_of(it.record))
        try:
            with with_advice(it):
                measure(it, trial, partial(within_cap, it))
        except KeyboardInterrupt:
            kept = count(
                sum(not each.interrupted for each in self._deployment.folder.trials()), "trial"
            )
            raise Stopped(
                f"Stopped, with {kept} finished and kept. To go on, list the trials again."
            ) from None

    def _entries(self, phase: str | None) -> list[Entry]:
        phases = [one_of("phase", phase, PHASES)] if phase else PHASES
        entries = read_entries(self._deployment.run, self._deployment.folder)
        return [entry for entry in entries if entry.trial.phase in phases]

    def _results(self, entries: list[Entry]) -> pd.DataFrame:
        return with_limits(
            trial_table(entries, Labels([self._deployment.run.record], entries)), entries
        )

    def trials(self, phase: str | None = None) -> pd.DataFrame:
        """Return a summary of this cluster's trials, for one phase or for all.

        Storage trials also show their `volume`, and whether the writes reached its device.
        """
        entries = self._entries(phase)
        table = self._results(entries)
        if phase != "storage":
            return table[_SHOWN].round(2)
        table["volume"] = [e.trial.settings.get("volume") for e in entries for _ in e.trial.roles]
        return table[[*_SHOWN, "page_cache", "device_share_pct", "volume"]].round(2)

    def samples(self, phase: str | None = None) -> pd.DataFrame:
        """Return the per-second broker and host metrics of the trials, for one phase or for all.

        The columns are the trial's `sequence`, `time_s`, `host`, `metric` and `value`.
        """
        entries = self._entries(phase)
        table = sample_table(entries)
        places = {entry.trial_name: entry.trial.sequence for entry in entries}
        table.insert(0, "sequence", table.pop("trial").map(places).astype(int))
        load_only = [m.name for m in self._deployment.record.machines if set(m.roles) == {"load"}]
        return table[~table["host"].isin(load_only)]

    def plot(self, phase: str | None = None) -> "Chart | None":
        """Return a chart of each trial's throughput, overall and (if recorded) over time."""
        from kafkabench.report.charts.cluster import trial_chart  # matplotlib is slow to import

        entries = self._entries(phase)
        return trial_chart(self._results(entries), window_table(entries))

    def ledger(self) -> pd.DataFrame:
        """Return every resource created for this cluster, and whether it has been removed."""
        return _table(self._deployment.folder.ledger(), "kind", "name", "id", "removed").fillna("")

    def teardown(self) -> pd.DataFrame:
        """Save the logs, remove all resources, and return `status()`. It is safe at any stage."""
        with working("Tearing down"):
            teardown(self._deployment)
        return self.status()
