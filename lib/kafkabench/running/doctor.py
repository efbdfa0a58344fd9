"""Preflight checks, which find what would stop a run before anything is started."""

import shutil
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.cluster.public_listeners import require_authentication
from kafkabench.cluster.remote_storage import plug_in
from kafkabench.cluster.software import check_jdk, describe_java
from kafkabench.cluster.volumes import check_room, size_text
from kafkabench.errors import InputError, KafkabenchError
from kafkabench.hosts.local import LocalHost, this_machine
from kafkabench.hosts.registry import provider_for
from kafkabench.load.volume_space import NoRoomError, retention
from kafkabench.places import cache_folder, state_folder
from kafkabench.running.login_check import try_login
from kafkabench.study.candidates import DEFAULT_KAFKA, Candidate
from kafkabench.study.model import Problem
from kafkabench.study.schema import Study
from kafkabench.study.values import GIB


@dataclass(frozen=True)
class Check:
    what: str
    detail: str
    error: KafkabenchError | None = None
    candidate: str | None = None


def _check(what: str, look: Callable[[], str]) -> Check:
    try:
        return Check(what, look())
    except KafkabenchError as error:
        return Check(what, str(error), error)


def _jdk() -> str:
    found = describe_java(
        LocalHost(this_machine(Path(), [])), str(program("javac").with_name("java"))
    )
    if not found or found.major < 17:
        raise KafkabenchError(
            "The JDK here is older than 17, or does not run. Install a JDK, 17 or later."
        )
    return found.runtime


def _ps() -> str:
    if found := shutil.which("ps"):
        return found
    raise KafkabenchError("Cannot find ps. Install procps.")


def _disk() -> str:
    free = min(shutil.disk_usage(folder).free for folder in (cache_folder(), state_folder()))
    if free < GIB:
        raise KafkabenchError(
            f"Only {size_text(free)} is free at {state_folder()}. "
            "Free some, or set KAFKABENCH_HOME."
        )
    return f"{size_text(free)} free"


def _kafka(wanted: str) -> str:
    return str(fetch_kafka(wanted).jars)


def _candidate(study: Study, candidate: Candidate) -> str:
    study.require_environment()
    provider = provider_for(study, candidate)
    kafka = fetch_kafka(candidate.kafka if candidate.is_built else study.load_generators.kafka)
    try:
        candidate.uses_zookeeper(kafka.number)
    except Problem as problem:
        raise InputError(f"{problem}.") from None
    if candidate.tiered_storage:
        plug_in(candidate.tiered_storage, kafka)
    mixes = [point.load.per_topic() for point in study.all_points(candidate)]
    for load, topics in ((load, len(mix)) for mix in mixes for load in mix):
        volume = next(volume for volume in candidate.volumes if load.volume in (None, volume.name))
        try:
            retention(
                load,
                candidate.brokers,
                (volume.size or 2**60) * volume.count // topics,
                candidate.settings,
            )
        except NoRoomError as error:
            raise InputError(f'On volume "{volume.name}", {error}.') from None
    if problems := provider.problems():
        raise KafkabenchError(" ".join(problems))
    load_generators = study.load_generators
    for host in provider.existing_hosts():
        require_authentication(candidate, [host.machine], kafka.number)
        roles = set(host.machine.roles)
        check_room(provider, host)
        if roles - {"load"}:
            check_jdk(host, candidate.jdk, kafka.number)
        if "load" in roles:
            check_jdk(host, load_generators.jdk, fetch_kafka(load_generators.kafka).number)
    return "ready"


def checks(study: Study | None) -> Iterator[Check]:
    """Yield the preflight checks. Kafka's jars are downloaded now, before any billing starts."""
    yield _check("JDK", _jdk)
    yield _check("ps", _ps)
    yield _check("disk", _disk)
    needed = (
        [study.load_generators.kafka, *(item.kafka for item in study.candidates if item.is_built)]
        if study
        else [DEFAULT_KAFKA]
    )
    for wanted in dict.fromkeys(needed):
        found = _check(f"Kafka {wanted}", partial(_kafka, wanted))
        yield found
        if found.error:
            return
    if study:
        for candidate in study.candidates:
            found = _check(f'candidate "{candidate.name}"', partial(_candidate, study, candidate))
            yield replace(found, candidate=candidate.name)


def logins(study: Study, source: Path, passed_over: Collection[str | None]) -> Iterator[Check]:
    """Yield a login check for each existing cluster, unless its load hosts would cost money."""
    for candidate in study.candidates:
        what = f'login to "{candidate.name}"'
        if candidate.is_built or candidate.name in passed_over:
            continue
        if provider_for(study, candidate).launches:
            how = "To try it from this machine, set the load hosts' provider to local."
            yield Check(what, f"not tried, since its load hosts cost money. {how}")
        else:
            yield _check(what, partial(try_login, study, candidate, source))


def blocked_candidates(study: Study) -> dict[str, str]:
    """Return the reason why each blocked candidate cannot run now.

    Raise if the study is invalid, or if no candidate can run.
    """
    failed = [check for check in checks(study) if check.error]
    blocked = {check.candidate: check.detail for check in failed if check.candidate}
    bad_input = any(isinstance(check.error, InputError) for check in failed)
    if bad_input or len(blocked) < len(failed) or len(blocked) == len(study.candidates):
        raise (InputError if bad_input else KafkabenchError)(
            "\n".join(f"{c.what}: {c.detail}" for c in failed)
        )
    return blocked
