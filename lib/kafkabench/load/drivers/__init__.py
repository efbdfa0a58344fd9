"""The load drivers. study/drivers.py declares each driver, and names its module in this package."""

from importlib import import_module

from kafkabench.load.job import DriverOutput, Job, Watcher


def drive(job: Job, watcher: Watcher) -> DriverOutput:
    """Run a trial's load with the driver that it specifies, and return the driver's output."""
    outcome: DriverOutput = import_module(f"{__name__}.{job.load.traits.module}").run(job, watcher)
    return outcome
