"""Tells a notebook user which notebooks to run next for a cluster and its run."""

import shlex
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import ServerStoppedError, save_logs
from kafkabench.errors import KafkabenchError
from kafkabench.planning import order
from kafkabench.report.words import count, listed

PHASE_NOTEBOOKS = {"produce": "03_produce", "consume": "04_consume", "storage": "05_storage"}
ADVICE_SEPARATOR = "\n\n"  # the text after it is not saved in the run's record
_REPLACE_IT = "run 06_teardown, and then 01_provision for a new cluster"


def _on_this_cluster(cluster: Deployment) -> str:
    todo = order.remaining(cluster.run, cluster.study, cluster.folder)
    phases = Counter(trial.point.phase for trial in todo if trial.purpose == "measure")
    steps = {"planned": ["01_provision", "02_tune"], "provisioned": ["02_tune"]}
    measuring = [f"{PHASE_NOTEBOOKS[phase]} ({count(n, 'trial')})" for phase, n in phases.items()]
    return ", ".join([*steps.get(cluster.record.state, []), *measuring, "06_teardown"])


def _in_this_run(cluster: Deployment) -> str:
    up = [each.id for each in cluster.run.clusters() if each.record.state != "removed"]
    if up:
        return f"06_teardown again, for {listed(up)}, which is still up"
    cluster.run.reload()  # another kernel may have added to its plan
    left = order.unfinished_slots(cluster.run, cluster.study)
    if left:
        return f"01_provision, for {count(len(left), 'more cluster')}"
    further = "another round, if the race needs one" if cluster.study.race else "another replicate"
    return f"the analysis; or 01_provision, for {further}"


def next_steps(cluster: Deployment, shown_state: str) -> str:
    """Return the notebooks to run next. `shown_state` is the state observed on the machines."""
    cluster.record = cluster.folder.record
    if not cluster.is_ours and cluster.record.state != "removed":
        return "tear it down from the machine that created it"
    if shown_state != cluster.record.state:  # the cluster has expired, or a server has stopped
        return _REPLACE_IT
    return _in_this_run(cluster) if shown_state == "removed" else _on_this_cluster(cluster)


@contextmanager
def with_advice(cluster: Deployment) -> Iterator[None]:
    """Add the log's path and the next steps to the error for a server that has stopped."""
    try:
        yield
    except ServerStoppedError as error:
        save_logs(cluster, error.node)
        log = cluster.folder.path / "logs" / f"{error.node.name}.log"
        raise KafkabenchError(
            f"{error}. Log: {log}{ADVICE_SEPARATOR}"
            f"Finished trials are saved. To measure the rest, {_REPLACE_IT}, or use: "
            f"kafkabench resume {shlex.quote(str(cluster.run.path))}"
        ) from None
