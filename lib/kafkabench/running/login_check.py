"""Tests the login and permissions on an existing cluster, with one record on a temporary topic."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kafkabench.cluster import provision, software
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.provider import ProviderPrices
from kafkabench.load.admin import Admin
from kafkabench.load.java_helpers import HelperError
from kafkabench.load.topics import plan_topic
from kafkabench.planning.order import Slot
from kafkabench.report.words import count
from kafkabench.running import runs
from kafkabench.running.teardown import teardown
from kafkabench.study.candidates import Candidate
from kafkabench.study.loads import Load
from kafkabench.study.schema import Study

_ONE_RECORD = Load.model_validate({"records": 1, "topic": {"partitions": 1}, "consumers": 1})


@contextmanager
def _needing(doing: str, right: str) -> Iterator[None]:
    try:
        yield
    except HelperError as error:
        raise KafkabenchError(f"Could not {doing}, which requires {right}. {error}") from None


def _try_rights(cluster: Deployment) -> str:
    admin = Admin(cluster)
    with _needing("log in and list the brokers", "the right address and client properties"):
        brokers = admin.brokers()
    topic = plan_topic(cluster, _ONE_RECORD, brokers)
    try:
        with _needing(
            "create a topic", "Create on topics kafkabench-*, and Describe on such groups"
        ):
            admin.create(topic)
        with _needing("write", "Write on topics kafkabench-*"):
            admin.attempt("write", topic)
        with _needing("read", "Read on topics and groups kafkabench-*"):
            admin.attempt("read", topic)
        with _needing("delete its group", "Delete on groups kafkabench-*"):
            admin.attempt("forget", topic)
    except KafkabenchError:
        with suppress(KafkabenchError):
            admin.delete_all()
        raise
    with _needing(f"delete the topic {topic.name}", "Delete on topics kafkabench-*"):
        admin.delete_all()
    where = cluster.hosts("load")[0].name
    return f"from {where}, {count(brokers, 'broker')} allowed create, write, read and delete"


def try_login(study: Study, candidate: Candidate, source: Path) -> str:
    """Test access from the first load host, and return a summary. Raise if access is denied."""
    free = {each.name: ProviderPrices([], []) for each in study.candidates}
    with tempfile.TemporaryDirectory() as scratch:
        run = runs.create_run(Path(scratch), study, source, {}, free)
        cluster = Deployment(run, runs.add_cluster(run, Slot(candidate.name, 1)))
        try:
            provision.provision(cluster)
            software.install(cluster)
            return _try_rights(cluster)
        finally:
            # An undeleted topic has been reported already, and must not block the hosts' teardown.
            topics = [line for line in cluster.folder.ledger() if line.kind == "topic"]
            cluster.folder.note(*(line.model_copy(update={"removed": True}) for line in topics))
            teardown(cluster)
