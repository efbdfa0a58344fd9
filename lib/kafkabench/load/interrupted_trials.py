"""Cleanup of interrupted trials: stops their load, and saves their output."""

from contextlib import suppress

from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.load.drivers.java_driver_results import read_windows
from kafkabench.load.job import save_output
from kafkabench.store.records import Trial
from kafkabench.study.drivers import DRIVERS


def rescue_output(cluster: Deployment, host: Host, trial: Trial) -> list[str]:
    """Save the output of a trial's processes on a host, and return the processes' names."""
    names = host.run(f"ls {host.quoted('processes')}", check=False).text.split()
    processes = [name for name in names if name.startswith(trial.id)]
    for process in processes:
        for file in ("stdout", "stderr", "windows", "latency"):
            save_output(cluster, host, trial, process, file)
    return processes


def close_interrupted(cluster: Deployment, trial: Trial) -> None:
    """Record a trial as interrupted. It does not count as failed, and is run again."""
    windows = []
    for file in cluster.folder.trial_path(trial.id).glob("raw/*.windows"):
        with suppress(ValueError):  # a damaged file must not stop a teardown
            windows += read_windows(file.read_text())
    closed = trial.model_copy(update={"interrupted": True, "reason": "interrupted"})
    cluster.folder.save_trial(closed, windows)


def stop_unfinished(cluster: Deployment) -> None:
    """Stop the load of every unfinished trial on a cluster, and record them as interrupted."""
    for trial in cluster.folder.unfinished_trials():
        for host in cluster.hosts():
            host.stop([name for name, driver in DRIVERS.items() if driver.stays_warm])
            processes = rescue_output(cluster, host, trial)
            if processes:
                host.forget(processes)
        close_interrupted(cluster, trial)
