"""Tears down a cluster. Teardown is safe at any stage, and safe to repeat."""

from collections.abc import Sequence
from contextlib import suppress

from filelock import FileLock

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import save_logs
from kafkabench.errors import DamagedRecordError, DiskFullError, KafkabenchError, RunFolderError
from kafkabench.hosts.host import Host
from kafkabench.hosts.registry import provider_for
from kafkabench.load.admin import REMOTE_DATA, TOPIC_PREFIX, Admin
from kafkabench.load.interrupted_trials import close_interrupted, rescue_output
from kafkabench.load.remote_cleanup import delete_remote_data, remote_data
from kafkabench.places import state_folder
from kafkabench.store.folders import ClusterFolder, RunFolder
from kafkabench.store.records import now
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study
from kafkabench.waiting import in_parallel

PATIENCE_S = 20  # a short wait for an unreachable machine, since the others may be billed meanwhile
_NOT_ON_MACHINES = ["topic", REMOTE_DATA]  # kinds of resource that can outlive the machines
_USE_LEFTOVERS = "Find it with kafkabench leftovers, and remove it with --delete --unexpired."


def _rescue(cluster: Deployment, host: Host) -> None:
    """Save a host's logs if it is reachable. Errors are ignored, so that teardown continues."""
    host.patience_s = min(host.patience_s, PATIENCE_S)
    with suppress(KafkabenchError, OSError):
        for trial in cluster.folder.unfinished_trials():
            rescue_output(cluster, host, trial)
        for node in (node for node in cluster.record.nodes if node.machine == host.name):
            save_logs(cluster, node)


def _topics(folder: ClusterFolder) -> str:
    return ", ".join(
        line.name for line in folder.ledger() if line.kind == "topic" and not line.removed
    )


def _delete_existing_cluster_topics(cluster: Deployment) -> str | None:
    """Delete kafkabench's topics on an existing cluster, and return a message if any remain."""
    topics = _topics(cluster.folder)
    if cluster.candidate.is_built or not topics:
        return None
    try:
        if not cluster.hosts("load"):
            raise KafkabenchError("the cluster has no load host.")
        for host in cluster.hosts():  # stop any load, and reopen the host even if expired
            host.end()
            host.reopen()
        cluster.extend(cluster.study.expiry, anew=True)
        Admin(cluster).delete_all()
    except KafkabenchError as error:
        return f"The topic {topics} is left on the cluster. It could not be deleted: {error}"
    return None


def left_for_the_user(folder: ClusterFolder) -> str | None:
    """Return what a cluster left behind when its machines were removed, if anything."""
    if topics := _topics(folder):
        return f"Delete the topic {topics} yourself, if it is still there."
    if names := [line.name for line in remote_data(folder)]:
        return (
            "The machines are removed, but the brokers did not confirm that they deleted their "
            "segments from the remote store. Delete any objects there whose names contain "
            f"{', '.join(names)}, if they are still there."
        )
    return None


def _note_removed(folder: ClusterFolder, kinds_left: Sequence[str]) -> None:
    gone = (line for line in folder.ledger() if line.kind not in kinds_left)
    folder.note(*(line.model_copy(update={"removed": True}) for line in gone))


def _remove_without_record(
    folder: ClusterFolder, study: Study, candidates: Sequence[Candidate]
) -> str | None:
    """Remove a cluster of one of these candidates by its id alone, and say what was done.

    Return None if this user's state folder has no such cluster.
    """
    distinct = {each.provider.model_dump_json(): each for each in candidates}.values()
    # Ask every provider first, since a removal also deletes the trace that the others look for.
    removals = list(filter(None, (provider_for(study, c).removal(folder.id) for c in distinct)))
    if not removals:
        return None
    errors = []
    for remove in removals:
        try:
            remove()
        except KafkabenchError as error:
            errors.append(error)
    if errors:
        raise RunFolderError(
            f"Cluster {folder.id} may still be up, and its folder cannot be used. {errors[0]} "
            f"{_USE_LEFTOVERS}"
        )
    said = f"Cluster {folder.id} was removed without saving its logs or any unfinished trial."
    is_built = all(each.is_built for each in candidates)
    with suppress(OSError):
        if folder.ledger():  # it names what is left for the user
            _note_removed(folder, [REMOTE_DATA] if is_built else _NOT_ON_MACHINES)
            return said
    if not is_built:
        said += f" Its topic, {TOPIC_PREFIX}ID, may be left on the existing cluster."
    if any(each.tiered_storage and not each.tiered_storage.is_folder for each in candidates):
        said += f" Segments of its topic, {TOPIC_PREFIX}ID, may be left in the remote store."
    return said


def tear_down_unreadable(run: RunFolder, folder: ClusterFolder) -> str | None:
    """Remove a cluster whose cluster.json is lost, and say so. Return None if it is not up."""
    if run.record.study:
        study = run.study()
        if said := _remove_without_record(folder, study, study.candidates):
            return said
    if any(not line.removed and line.kind not in _NOT_ON_MACHINES for line in folder.ledger()):
        raise RunFolderError(
            f"Cluster {folder.id} may still be up, but its cluster.json is damaged, and "
            f"{state_folder()} does not list it. {_USE_LEFTOVERS}"
        )
    return None


def teardown(cluster: Deployment) -> None:
    """Remove all of a cluster's resources, after saving its logs and unfinished trials.

    If the cluster's folder cannot be read or written, the resources are removed all the same.
    """
    try:
        _save_and_remove(cluster)
    except (OSError, DamagedRecordError) as error:
        said = _remove_without_record(cluster.folder, cluster.study, [cluster.candidate])
        cause, left = str(error), None
        if isinstance(error, DiskFullError):
            if not said:
                raise
            cause = "Its disk is full."
        elif isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
        with suppress(OSError):
            left = said and left_for_the_user(cluster.folder)
        parts = ["The run folder cannot be used.", cause, said, left]
        raise RunFolderError(" ".join(filter(None, parts))) from None


def _save_and_remove(cluster: Deployment) -> None:
    with FileLock(cluster.folder.path / ".teardown.lock"):
        cluster.record = cluster.folder.record
        if cluster.record.state == "removed":
            if left := left_for_the_user(cluster.folder):
                raise KafkabenchError(left)
            return
        by_tag_alone = cluster.provider.destroys_by_tag and not cluster.is_ours
        if not by_tag_alone:
            cluster.require_ours()
        hosts = [] if by_tag_alone else cluster.hosts()
        left, keep_hosts = None, False
        try:
            in_parallel(lambda host: _rescue(cluster, host), hosts)
            for trial in cluster.folder.unfinished_trials():
                close_interrupted(cluster, trial)
            if hosts:
                delete_remote_data(cluster)
            left = _delete_existing_cluster_topics(cluster)
            # While a topic remains, free hosts are kept so that teardown can be retried.
            keep_hosts = bool(left) and not cluster.provider.launches
        finally:
            if not keep_hosts:
                cluster.provider.destroy(cluster.folder, hosts)
        if not keep_hosts:
            _note_removed(cluster.folder, [REMOTE_DATA, *["topic"] * bool(left)])
            cluster.update(state="removed", removed_at=now())
        if left := left or left_for_the_user(cluster.folder):
            raise KafkabenchError(left)
