"""A whole scan: what it is asked for, its steps in order, and what it found."""

import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

import humanize

from kafkabench.errors import InputError, KafkabenchError
from kafkabench.hosts.client_properties import client_access, property_problems
from kafkabench.hosts.provider import ClientAccess
from kafkabench.scanning.helper import ScanHelper
from kafkabench.scanning.history import HOUR_MS, History, read_history
from kafkabench.scanning.reader import (
    Broker,
    Reader,
    Right,
    TopicLayout,
    is_internal,
    require_reachable,
)
from kafkabench.scanning.sample_files import SampleFolder
from kafkabench.scanning.sampling import Sampler, shares_of
from kafkabench.scanning.snapshot import Snapshot, take_snapshot
from kafkabench.scanning.topics import ScannedTopic, Watched, groups_by_topic
from kafkabench.study.topics import MAX_TOPICS
from kafkabench.study.values import MIB, parse_bytes, parse_seconds

MOST_WATCH_S = 86_400
_PROGRESS_S = 5
_ADDRESS = re.compile(r"(?:\w+://)?([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})")
Say = Callable[[str], None]
Item = TypeVar("Item")


@dataclass(frozen=True)
class ScanRequest:
    access: ClientAccess
    watch_s: float
    most_bytes: int
    mib_per_s: float
    samples: SampleFolder | None

    @property
    def bootstrap(self) -> str:
        return self.access.settings["bootstrap.servers"]


@dataclass(frozen=True)
class ScanResult:
    request: ScanRequest
    at: datetime
    brokers: Sequence[Broker]
    down: Collection[int]  # the brokers that have replicas, but were not running
    volumes: Sequence[Sequence[int]]  # the sizes of each broker's file systems, where known
    has_replica_selector: bool | None
    topics: Sequence[ScannedTopic]  # the largest first
    internal: Sequence[str]  # Kafka's own topics, which are left out
    leaderless: Sequence[str]  # left out, because one of their partitions has no leader
    deleted: Collection[str]  # during the scan
    hidden: int  # the topics on the disks that may not be described
    refused: Mapping[Right, Collection[str]]
    sampling_failures: Mapping[str, str]
    read_bytes: int


def _addresses(bootstrap: str) -> list[str]:
    addresses = []
    for typed in re.split(r"[,\s]+", bootstrap.strip(", ")):
        found = _ADDRESS.fullmatch(typed)
        if not (found and 0 < int(found[2]) < 2**16):
            shown = "That" if "@" in typed else f'"{typed}"'  # it may have a password
            raise InputError(
                f"{shown} is not a broker's address. Write HOST:PORT, as in kafka:9092."
            )
        addresses.append(f"{found[1]}:{found[2]}")
    return addresses


def _parsed(option: str, parse: Callable[[object], float], typed: object) -> float:
    try:
        return 0 if str(typed).strip() == "0" else parse(typed)
    except ValueError as error:
        raise InputError(f"{option}: {error}.") from None


def scan_request(
    bootstrap: str,
    properties: Path | None,
    jars: Sequence[Path],
    watch: object,
    most_read: object,
    read_mib_per_s: float,
    save_samples: Path | None,
) -> ScanRequest:
    """Check a user's arguments, and return them as a request. Nothing is contacted."""
    access = client_access(_addresses(bootstrap), properties, jars, "The scan")
    # The helper allows the OAuth URL that the properties name.
    problems = property_problems(access.settings, jars, [], "with --jar {}", kafka_4=False)
    if found := "\n".join(problems):
        raise InputError(f"{properties}: {found}")
    watch_s = _parsed("--watch", parse_seconds, watch)
    most_bytes = int(_parsed("--most-read", parse_bytes, most_read))
    if watch_s and not 1 <= watch_s <= MOST_WATCH_S:
        raise InputError("--watch takes from 1s to 1d, or 0 for no watch.")
    if 0 < most_bytes < MIB:
        raise InputError("--most-read takes at least 1MiB, as in 64MiB, or 0 to read no records.")
    if not 0.1 <= read_mib_per_s < math.inf:
        raise InputError("--read-mib-per-s must be at least 0.1.")
    samples = SampleFolder(save_samples) if save_samples else None
    if samples:
        samples.check()
    return ScanRequest(access, watch_s, most_bytes, read_mib_per_s, samples)


def announcement(request: ScanRequest) -> str:
    """Return what a scan is going to do."""
    size = humanize.naturalsize(request.most_bytes, binary=True, format="%.4g")
    reads = f"at most {size} of records, at {request.mib_per_s:g} MiB/s, largest topics first"
    kept = f"are saved in {request.samples.path}" if request.samples else "stay in memory"
    return (
        f"Scanning {request.bootstrap}. This creates no topic, joins no group and commits no "
        f"offset.\nIt reads {f'{reads}. They {kept}' if request.most_bytes else 'no records'}.\n"
        "It also looks up each partition's offset at each hour of the last week."
    )


def _tracked(say: Say, what: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield the items, and say how far the loop is every few seconds."""
    said_at = time.monotonic()
    for index, item in enumerate(items):
        if time.monotonic() - said_at > _PROGRESS_S:
            say(f"  {index:,} of {len(items):,} {what}")
            said_at = time.monotonic()
        yield item


def _watch(reader: Reader, until_s: float, say: Say) -> None:
    step_s = max(_PROGRESS_S, (until_s - time.monotonic()) / 20)
    while (left := until_s - time.monotonic()) > 0:
        say(f"Watching the present rates and consumer groups: {math.ceil(left):,} s left")
        time.sleep(min(left, step_s))
        reader.require_brokers()


def _require_topics(topics: Sequence[TopicLayout], where: str) -> None:
    if len(topics) > MAX_TOPICS:
        raise KafkabenchError(f"{where} has {len(topics):,} topics. The limit is {MAX_TOPICS:,}.")
    if not topics:
        raise KafkabenchError(
            f"The cluster at {where} has no topics to scan, apart from Kafka's own. If you "
            "expected some, this user needs Describe on them, and their leaders must be running."
        )


def _without_old_timestamps(
    reader: Reader, history: Mapping[str, History], first: Snapshot, last: Snapshot
) -> dict[str, History]:
    """Return the histories, except where records that just arrived have old timestamps."""
    grown = {
        name: [p for p, log in enumerate(logs) if log.end > first.logs[name][p].end]
        for name, logs in last.logs.items()
        if name in history
    }
    found = reader.offsets({name: (first.at_ms - HOUR_MS, its) for name, its in grown.items()})
    # Nothing is found either if the new records have already been deleted.
    stale = {
        name
        for name, pairs in found.items()
        if all(offset < 0 for offset, _ in pairs)
        and any(last.logs[name][p].start < last.logs[name][p].end for p in grown[name])
    }
    return {name: each for name, each in history.items() if name not in stale}


def _scan(reader: Reader, request: ScanRequest, say: Say) -> ScanResult:
    reader.connect(request.access)
    listed = reader.topics()
    own = [topic for topic in listed if not is_internal(topic.name)]
    topics = [topic for topic in own if -1 not in topic.leaders]
    _require_topics(topics, request.bootstrap)
    has_selector, first = reader.has_replica_selector(), take_snapshot(reader, topics)
    topics = [topic for topic in topics if topic.name in first.logs]
    partitions = sum(len(topic.leaders) for topic in topics)
    say(f"Brokers: {len(reader.brokers):,}. Topics: {len(topics):,}. Partitions: {partitions:,}.")

    say("Reading the last week's offsets")
    hours = partial(_tracked, say, "hours")
    history = read_history(reader.offsets, topics, first.logs, first.at_ms, hours)

    reader.forget_deleted(topics)
    keep = request.samples.save if request.samples else None
    sampler = Sampler(reader, request.most_bytes, request.mib_per_s * MIB, keep)
    by_name, shares = {t.name: t for t in topics}, shares_of(topics, first.logs, history)
    if request.most_bytes:
        say("Sampling records, and rebuilding them under each codec")
    samples = sampler.sample_all(by_name, first.logs, shares, partial(_tracked, say, "topics"))

    _watch(reader, first.at_s + request.watch_s, say)
    reader.forget_deleted(topics)
    last = take_snapshot(reader, topics) if request.watch_s else first
    reader.require_brokers()
    history = _without_old_timestamps(reader, history, first, last)
    groups, seconds = groups_by_topic(first, last, history), last.at_s - first.at_s
    scanned = [
        ScannedTopic(
            by_name[name],
            first.logs[name],
            Watched(last.logs[name], seconds) if request.watch_s else None,
            history.get(name),
            samples.get(name),
            groups.get(name, {}),
        )
        for name in dict.fromkeys([*shares, *by_name])
        if name not in reader.deleted
    ]
    _require_topics([topic.layout for topic in scanned], request.bootstrap)
    on_disk = {topic for disks in first.log_dirs.values() for topic, _ in disks.sizes}
    return ScanResult(
        request,
        datetime.fromtimestamp(first.at_ms / 1000, UTC),
        reader.brokers,
        {each for topic in listed for each in topic.brokers} - {b.id for b in reader.brokers},
        [disks.volumes for disks in first.log_dirs.values()],
        has_selector,
        scanned,
        [topic.name for topic in listed if is_internal(topic.name)],
        [topic.name for topic in own if -1 in topic.leaders],
        reader.deleted,
        sum(not is_internal(name) for name in on_disk - {topic.name for topic in listed}),
        dict(reader.refused),
        sampler.failures,
        sampler.read_bytes,
    )


def scan(request: ScanRequest, say: Say) -> ScanResult:
    """Read a cluster. If that fails, no sample file is left behind."""
    say(announcement(request))
    require_reachable(request.bootstrap.split(","))
    try:
        with ScanHelper(request.access.jars, request.access.secrets) as helper:
            return _scan(Reader(helper), request, say)
    except BaseException:
        if request.samples:
            request.samples.discard()
        raise
