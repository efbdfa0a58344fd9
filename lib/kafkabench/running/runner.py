"""Runs a study: executes the phase notebooks for each cluster, and always tears it down."""

import signal
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FrameType

from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import (
    CostCapError,
    CredentialsError,
    DamagedRecordError,
    ForeignClusterError,
    KafkabenchError,
    RunFolderError,
)
from kafkabench.hosts.registry import provider_for
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning import order
from kafkabench.running import confirming, racing, runs
from kafkabench.running.kernel import Kernels, find_notebook, parameters_of
from kafkabench.running.next_steps import ADVICE_SEPARATOR, PHASE_NOTEBOOKS
from kafkabench.running.progress import Reporter
from kafkabench.running.spending import require_room, spent_usd
from kafkabench.running.status import tally
from kafkabench.running.teardown import left_for_the_user, tear_down_unreadable, teardown
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.pinned_messages import pin_messages

COST_CHECK_S = 5
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def signals_go_to(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    # nohup asks for SIGHUP to be ignored, so that a run outlives its terminal.
    caught = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in caught}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def tear_down_run(
    run: RunFolder, say: Callable[[str], None], *, resuming: bool = False
) -> list[str]:
    """Tear down every cluster of a run that is still up, and return the error messages.

    When `resuming`, what only the user can remove is reported, but is not an error.
    """
    problems: list[str] = []
    for folder in run.unreadable_clusters():
        try:
            if said := tear_down_unreadable(run, folder):
                say(said)
            if left := left_for_the_user(folder):
                (say if resuming else problems.append)(f"Cluster {folder.id}: {left}")
        except RunFolderError as error:
            problems.append(str(error))
    for folder in run.clusters():
        if folder.record.state != "removed":
            say(f"Tearing down cluster {folder.id}")
            cluster = Deployment(run, folder)
            try:
                teardown(cluster)
            except ForeignClusterError as error:
                (say if resuming and cluster.has_expired else problems.append)(str(error))
            except KafkabenchError as error:
                problems.append(f"Teardown of cluster {folder.id} is not complete. {error}")
        elif left := left_for_the_user(folder):
            (say if resuming else problems.append)(f"Cluster {folder.id}: {left}")
    return problems


class Runner:
    def __init__(
        self, run: RunFolder, kernels: Kernels, parallel: int = 1, skipped: Collection[str] = ()
    ) -> None:
        self.run = run
        self.study = run.study()
        self.parallel = parallel
        self.skipped = set(skipped)  # candidates that cannot run now
        self.stopped: str | None = None
        self.halted: str | None = None  # why no new cluster starts; running ones continue
        self.problems: list[str] = []  # any entry prevents new clusters from starting
        self.kernels = kernels
        self.steps: dict[str, str] = {}  # the current notebook of each cluster
        self.last_failure: tuple[str, str] | None = None  # the candidate and notebook

    def stop(self, why: str) -> None:
        """Stop the run by killing its kernels, so that no exception can interrupt a teardown."""
        self.stopped = self.stopped or why
        self.kernels.kill()

    def _enforce_cost_cap(self) -> None:
        cap = self.study.max_cost_usd
        if cap is None:
            return
        spent = sum(spent_usd(self.run, folder) or 0 for folder in self.run.clusters())
        if spent > cap:
            self.stop(
                f"Stopped: the run has cost about {spent:,.2f} USD, which is above "
                f"max_cost_usd ({cap:g}). To go on, resume with --max-cost-usd."
            )

    def _can_pay_for(self, slot: order.Slot, todo: list[PlannedTrial]) -> bool:
        """Return whether the cost cap lets a new cluster reach its first measurement or probe."""
        first = next(n for n, trial in enumerate(todo) if trial.purpose == "measure")
        least = [*todo[:first], replace(todo[first], purpose="probe")]
        try:
            require_room(self.run, self.study, slot.candidate, least)
        except CostCapError as error:
            self.halted = str(error)
        return not self.halted

    def carry_on(self) -> None:
        """Run all the trials that the run still needs."""
        with (
            self.run.held(),
            signals_go_to(
                lambda number, _: self.stop(f"Stopped by {signal.Signals(number).name}.")
            ),
            Reporter() as reporter,
            ThreadPoolExecutor(self.parallel) as pool,
        ):
            self.problems += tear_down_run(self.run, reporter.say, resuming=True)
            if tally(self.run).left or self.study.race or self.study.confirmation:
                self.study.require_environment()
                pin_messages(self.run, self.study.message_sources())
            try:
                self._rounds(pool, reporter)
            except BaseException:  # the other clusters must not keep running unsupervised
                self.stop("Stopped by an error.")
                raise
            if why := self.stopped or self.halted:
                reporter.say(why)

    def _is_over(self) -> bool:
        return bool(self.stopped or self.halted or self.problems)

    def _rounds(self, pool: ThreadPoolExecutor, reporter: Reporter) -> None:
        """Try each unfinished slot once, including those that later rounds of a race add."""
        tried: set[order.Slot] = set()
        while True:
            todo = {
                slot: trials
                for slot, trials in order.unfinished_slots(self.run, self.study).items()
                if slot.candidate not in self.skipped and slot not in tried
            }
            failed = {
                order.slot_of(each.record) for each in self.run.clusters() if each.record.error
            }
            todo = dict(sorted(todo.items(), key=lambda item: item[0] in failed))
            tried.update(todo)
            reporter.expect(sum(map(len, todo.values())))
            before = tally(self.run).left
            self._schedule(todo, pool, reporter)
            fruitless = before and todo and tally(self.run).left == before
            if self._is_over() or fruitless or not self._plan_next_round(reporter):
                return

    def _plan_next_round(self, reporter: Reporter) -> bool:
        """Plan the next round if one is needed and affordable, and return whether it was."""
        if added := confirming.add_rounds(self.run, self.study):
            reporter.say(added)
            return True
        heat = racing.next_heat(self.run, self.study)
        if heat and not racing.is_affordable(self.run, self.study, heat):
            reporter.say(
                f"Another round would exceed max_cost_usd ({self.study.max_cost_usd:g}), so the "
                "race ends here. To go on, resume with --max-cost-usd."
            )
            return False
        if heat:
            racing.add_heat(self.run, self.study, heat)
            reporter.say(racing.round_in_words(self.run, self.study))
        return bool(heat)

    def _schedule(
        self,
        todo: dict[order.Slot, list[PlannedTrial]],
        pool: ThreadPoolExecutor,
        reporter: Reporter,
    ) -> None:
        """Start clusters in order, up to `parallel` at a time, never two on the same machine."""
        claims = {
            candidate.name: provider_for(self.study, candidate).claims()
            for candidate in self.study.candidates
        }
        busy: dict[Future[None], set[str]] = {}
        while True:
            self._enforce_cost_cap()
            for slot in list(todo):
                free = len(busy) < self.parallel and not any(
                    claims[slot.candidate] & held for held in busy.values()
                )
                wanted = free and not (self._is_over() or slot.candidate in self.skipped)
                if wanted and self._can_pay_for(slot, todo[slot]):
                    phases = {trial.point.phase for trial in todo.pop(slot)}
                    busy[pool.submit(self._one_cluster, slot, phases, reporter)] = claims[
                        slot.candidate
                    ]
            if not busy:
                return
            for future in wait(busy, COST_CHECK_S, FIRST_COMPLETED).done:
                del busy[future]
                future.result()

    def _one_cluster(self, slot: order.Slot, phases: Collection[str], reporter: Reporter) -> None:
        folder = runs.add_cluster(self.run, slot)
        cluster = Deployment(self.run, folder)  # now, so that teardown works if the folder is lost
        reporter.say(f"{slot.candidate}: {order.position(self.study, slot)} ({folder.id})")
        measuring = [notebook for phase, notebook in PHASE_NOTEBOOKS.items() if phase in phases]
        try:
            self._execute(folder, ["01_provision", "02_tune", *measuring, "06_teardown"], reporter)
            self.last_failure = None
        except CostCapError as error:
            self.halted = str(error)
        except KafkabenchError as error:
            reporter.catch_up()
            if isinstance(error, CredentialsError):
                self.problems.append(str(error))
            if not self.stopped:
                reporter.say(str(error))
                folder.update(error=str(error).partition(ADVICE_SEPARATOR)[0])
                self._note_failure(folder, reporter)
        finally:
            self._tear_down(cluster, reporter)

    def _tear_down(self, cluster: Deployment, reporter: Reporter) -> None:
        with suppress(OSError, DamagedRecordError):
            if cluster.folder.record.state != "removed":
                reporter.step(cluster.folder, "tearing down")
        try:
            teardown(cluster)
        except RunFolderError as error:
            reporter.say(str(error))  # here, since only one cluster's exception reaches the user
            raise KafkabenchError(
                f"The run stopped, because it cannot use {self.run.path}."
            ) from None
        except KafkabenchError as error:
            self.problems.append(f"Teardown of cluster {cluster.id} is not complete. {error}")
        reporter.leave(cluster.folder)

    def _note_failure(self, folder: ClusterFolder, reporter: Reporter) -> None:
        """Skip a candidate, or halt, if two clusters in a row fail alike before any trial."""
        name, step = folder.record.candidate, self.steps.get(folder.id, "")
        earlier, self.last_failure = self.last_failure, None if folder.trials() else (name, step)
        if not (earlier and self.last_failure and earlier[1] == step):
            return
        said = f"Two clusters in a row failed in {step} before any trial"
        if earlier[0] == name and len(self.study.candidates) > 1:
            self.skipped.add(name)
            reporter.say(f'{said}, so "{name}" is left out for now.')
        else:
            self.halted = f"{said}, so no more are started. Fix the cause first."

    def _execute(self, folder: ClusterFolder, notebooks: list[str], reporter: Reporter) -> None:
        with self.kernels.lend() as kernel:
            for name in notebooks:
                if self.stopped:
                    return
                reporter.step(folder, name)
                self.steps[folder.id] = name
                parameters: dict[str, object] = {"run": str(self.run.path), "cluster": folder.id}
                if "overrides" in parameters_of(find_notebook(name)):
                    # Ignore overrides that a user left in the notebook.
                    parameters["overrides"] = {}
                if name == "01_provision":
                    parameters["study"] = str(self.run.path / "study.yml")
                kernel.execute(name, folder.path / "notebooks" / f"{name}.ipynb", parameters)
