"""Running a study: papermill over the phases of each cluster, and a teardown whatever happens."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from kafkabench import plan, runs
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.notebooks import Kernel
from kafkabench.progress import Reporter
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.teardown import teardown

PHASE_NOTEBOOKS = {"produce": "03_produce", "consume": "04_consume", "storage": "05_storage"}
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
                problems.append(f"Cluster {folder.id} may still be up: {error}")
    return problems


class Runner:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.study = run.study()
        self.stopped: str | None = None
        self.problems: list[str] = []
        self.kernels: set[Kernel] = set()

    def stop(self, why: str) -> None:
        """Only kernels are killed. No exception is thrown into this process, so none can cut a teardown short."""
        self.stopped = self.stopped or why
        for kernel in list(self.kernels):
            kernel.kill()

    def carry_on(self) -> None:
        """Measure all that the run still lacks."""
        with self.run.held(), signals_go_to(lambda number, _: self.stop(f"Stopped by {signal.Signals(number).name}.")):
            slots = plan.slots(self.study, self.run.record.seed or 0)
            todo = {slot: plan.remaining(self.run, self.study, slot) for slot in slots}
            with Reporter(sum(map(len, todo.values()))) as reporter:
                self.problems += tear_down_run(self.run, reporter.say)
                for slot, trials in todo.items():
                    if trials and not self.stopped and not self.problems:
                        self._one_cluster(slot, {trial.point.phase for trial in trials}, reporter)

    def _one_cluster(self, slot: plan.Slot, phases: set[str], reporter: Reporter) -> None:
        folder = runs.add_cluster(self.run, slot)
        reporter.say(f"{slot.candidate}: cluster {slot.round} of {self.study.clusters} ({folder.id})")
        measuring = [notebook for phase, notebook in PHASE_NOTEBOOKS.items() if phase in phases]
        try:
            self._execute(folder, ["01_provision", "02_tune", *measuring, "06_teardown"], reporter)
        except KafkabenchError as error:
            reporter.catch_up()
            reporter.say(self.stopped or str(error))
            if not self.stopped:
                folder.update(error=str(error))
        finally:
            try:
                if folder.record.state != "removed":
                    reporter.step(folder, "tearing down")
                teardown(Deployment(self.run, folder))
            except KafkabenchError as error:
                self.problems.append(f"Cluster {folder.id} may still be up: {error}")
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
