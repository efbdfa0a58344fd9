"""The drivers, which make load. study/drivers.py declares each, and names its module here."""

from importlib import import_module

from kafkabench.load.job import Job, Outcome, Watcher


def drive(job: Job, watcher: Watcher) -> Outcome:
    """Run a trial's load to its end, with the driver that it asks for."""
    outcome: Outcome = import_module(f"{__name__}.{job.load.traits.module}").run(job, watcher)
    return outcome
