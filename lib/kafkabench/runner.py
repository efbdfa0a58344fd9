"""Running a study: papermill over the phases of each cluster, and a teardown whatever happens."""

import signal
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from types import FrameType

from kafkabench import plan, runs
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import CredentialsError, KafkabenchError
from kafkabench.estimate import spent_usd
from kafkabench.hosts.registry import provider_for
from kafkabench.load.trials import PlannedTrial
from kafkabench.notebooks import Kernel
from kafkabench.progress import Reporter
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.teardown import teardown

PHASE_NOTEBOOKS = {"produce": "03_produce", "consume": "04_consume", "storage": "05_storage"}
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


def tear_down_run(run: RunFolder, say: Callable[[str], None]) -> list[str]:
    """Remove every cluster of a run that is still up, and return what went wrong."""
    problems = []
    for folder in run.clusters():
        if folder.record.state != "removed":
            say(f"Tearing down cluster {folder.id}")
            try:
                teardown(Deployment(run, folder))
            except KafkabenchError as error:
                problems.append(f"Teardown of cluster {folder.id} is not complete. {error}")
    return problems


class Runner:
    def __init__(self, run: RunFolder, parallel: int = 1, skipped: Collection[str] = ()) -> None:
        self.run = run
        self.study = run.study()
        self.parallel = parallel
        self.skipped = skipped  # candidates that cannot run now
        self.stopped: str | None = None
        self.problems: list[str] = []  # after one, no further cluster is started
        self.kernels: set[Kernel] = set()

    def stop(self, why: str) -> None:
        """Only kernels are killed. No exception is thrown into this process, so none can cut a teardown short."""
        self.stopped = self.stopped or why
        for kernel in list(self.kernels):
            kernel.kill()

    def _mind_the_cost(self) -> None:
        cap = self.study.max_cost_usd
        if cap is not None and (spent := sum(spent_usd(self.run, folder) or 0 for folder in self.run.clusters())) > cap:
            self.stop(
                f"Stopped: the run has cost about {spent:,.2f} USD, which is above max_cost_usd ({cap:g}). "
                "To go on, resume with --max-cost-usd."
            )

    def carry_on(self) -> None:
        """Measure all that the run still lacks."""
        with self.run.held(), signals_go_to(lambda number, _: self.stop(f"Stopped by {signal.Signals(number).name}.")):
            unfinished = plan.unfinished_slots(self.run, self.study)
            todo = {slot: trials for slot, trials in unfinished.items() if slot.candidate not in self.skipped}
            with Reporter(sum(map(len, todo.values()))) as reporter, ThreadPoolExecutor(self.parallel) as pool:
                self.problems += tear_down_run(self.run, reporter.say)
                try:
                    self._schedule(todo, pool, reporter)
                except BaseException:
                    self.stop("Stopped by an error.")  # the other clusters must not run on unwatched
                    raise
                if self.stopped:
                    reporter.say(self.stopped)

    def _schedule(
        self, todo: dict[plan.Slot, list[PlannedTrial]], pool: ThreadPoolExecutor, reporter: Reporter
    ) -> None:
        """Start clusters in order, as many at once as are allowed and share no machine."""
        claims = {candidate.name: provider_for(self.study, candidate).claims() for candidate in self.study.candidates}
        busy: dict[Future[None], set[str]] = {}
        while True:
            self._mind_the_cost()
            for slot in list(todo):
                free = len(busy) < self.parallel and not any(claims[slot.candidate] & held for held in busy.values())
                if free and not self.stopped and not self.problems:
                    phases = {trial.point.phase for trial in todo.pop(slot)}
                    busy[pool.submit(self._one_cluster, slot, phases, reporter)] = claims[slot.candidate]
            if not busy:
                return
            for future in wait(busy, COST_CHECK_S, FIRST_COMPLETED).done:
                del busy[future]
                future.result()

    def _one_cluster(self, slot: plan.Slot, phases: Collection[str], reporter: Reporter) -> None:
        folder = runs.add_cluster(self.run, slot)
        reporter.say(f"{slot.candidate}: cluster {slot.round} of {self.study.clusters} ({folder.id})")
        measuring = [notebook for phase, notebook in PHASE_NOTEBOOKS.items() if phase in phases]
        try:
            self._execute(folder, ["01_provision", "02_tune", *measuring, "06_teardown"], reporter)
        except KafkabenchError as error:
            reporter.catch_up()
            if isinstance(error, CredentialsError):
                self.problems.append(str(error))
            if not self.stopped:
                reporter.say(str(error))
                folder.update(error=str(error))
        finally:
            try:
                if folder.record.state != "removed":
                    reporter.step(folder, "tearing down")
                teardown(Deployment(self.run, folder))
            except KafkabenchError as error:
                self.problems.append(f"Teardown of cluster {folder.id} is not complete. {error}")
            reporter.leave(folder)

    def _execute(self, folder: ClusterFolder, notebooks: list[str], reporter: Reporter) -> None:
        with Kernel() as kernel:
            self.kernels.add(kernel)
            try:
                for name in notebooks:
                    if self.stopped:
                        return
                    reporter.step(folder, name)
                    parameters = {"run": str(self.run.path), "cluster": folder.id}
                    if name == "01_provision":
                        parameters["study"] = str(self.run.path / "study.yml")
                    kernel.execute(name, folder.path / "notebooks" / f"{name}.ipynb", parameters)
            finally:
                self.kernels.discard(kernel)
