"""Read-only requests to a cluster, whose failures become messages or notes on missing rights."""

import socket
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from kafkabench.errors import InputError, KafkabenchError
from kafkabench.hosts.provider import ClientAccess
from kafkabench.scanning.helper import RequestError, ScanHelper

LATEST, EARLIEST, EARLIEST_LOCAL = -1, -2, -4  # in place of a timestamp, as in Kafka's protocol
_CONNECT_S = 10
_CLIENT = {"client.id": "kafkabench-scan", "request.timeout.ms": "30000"}
_NO_ANSWER = ("TimeoutException", "DisconnectException", "NetworkException", "IOException")
_SECURITY = "Check security.protocol and the other settings in the file that --properties names."

Lookups = Mapping[str, tuple[int, Sequence[int]]]  # for each topic, a timestamp and partitions
Found = dict[str, list[tuple[int, int]]]  # for each of those partitions, an offset and a timestamp


class Right(Enum):
    """Something that a cluster can refuse a scan."""

    DESCRIBE_CLUSTER = auto()
    DESCRIBE_BROKER_CONFIGS = auto()
    DESCRIBE_TOPIC_CONFIGS = auto()
    DESCRIBE_GROUPS = auto()
    READ_TOPICS = auto()


class Broker(NamedTuple):
    id: int
    address: str
    rack: str


@dataclass(frozen=True)
class TopicLayout:
    name: str
    leaders: Sequence[int]  # by partition; -1 if it has none
    replicas: int
    brokers: Collection[int]  # that hold its replicas
    settings: Mapping[str, str] | None = None  # None if they may not be read

    def number(self, name: str) -> int | None:
        """Return a setting that is a limit, or None if there is no limit or it is not known."""
        value = int((self.settings or {}).get(name) or -1)
        return value if value >= 0 else None

    @property
    def partitions(self) -> range:
        return range(len(self.leaders))

    @property
    def policy(self) -> str | None:
        """The cleanup policy, with its parts in order. It is None if it is not known."""
        if self.settings is None or "cleanup.policy" not in self.settings:
            return None
        return ",".join(sorted(set(self.settings["cleanup.policy"].replace(" ", "").split(","))))

    @property
    def is_compacted(self) -> bool:
        return "compact" in (self.policy or "")

    @property
    def is_tiered(self) -> bool:
        return (self.settings or {}).get("remote.storage.enable") == "true"

    @property
    def retention_ms(self) -> int | None:
        """The time after which records are deleted, if there is one."""
        return self.number("retention.ms") if "delete" in (self.policy or "") else None


@dataclass(frozen=True)
class LogDirs:
    """One broker's disks, at one time."""

    at_s: float
    volumes: Sequence[int]  # the size of each file system that has a log directory
    sizes: Mapping[tuple[str, int], int]  # by topic and partition


@dataclass(frozen=True)
class Group:
    assigned: Collection[str]  # the topics of its present members
    committed: Mapping[str, Mapping[int, int]]  # by topic and partition


def is_internal(topic: str) -> bool:
    """Return whether a topic belongs to Kafka or a service, as __consumer_offsets does."""
    return topic.startswith("__")


def _refusal(address: str) -> str | None:
    """Return why no connection to an address can be made, or None if one can."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        return (getattr(error, "strerror", None) or str(error)).lower()
    return None


def require_reachable(bootstrap: Sequence[str]) -> None:
    """Raise an error unless one of the bootstrap servers accepts a connection."""
    causes = []
    for address in bootstrap:
        if (cause := _refusal(address)) is None:
            return
        causes.append(f"{address} ({cause})")
    raise KafkabenchError(
        f"Cannot connect to {', '.join(causes)}. Check the address and the port, and that this "
        "machine is allowed to reach the brokers."
    )


@dataclass
class Reader:
    helper: ScanHelper
    brokers: list[Broker] = field(default_factory=list)
    # What was refused, and for which topics or groups.
    refused: defaultdict[Right, set[str]] = field(default_factory=lambda: defaultdict(set))
    deleted: set[str] = field(default_factory=set)  # the topics that disappeared during the scan

    def connect(self, access: ClientAccess) -> None:
        """Log in, and check that every broker can be reached at the address that it advertises."""
        paths = {key: str(path.absolute()) for key, path in access.files.items()}
        where = access.settings["bootstrap.servers"]
        try:
            found = self.helper.ask("connect", settings=_CLIENT | access.settings | paths)
        except RequestError as error:
            if "Authentication" in error.kind or "Sasl" in error.kind:
                what = "TLS handshake with" if error.kind.startswith("Ssl") else "login to"
                text = f"The {what} {where} failed: {error.text.rstrip('.')}. {_SECURITY}"
                raise KafkabenchError(text) from None
            if error.kind in _NO_ANSWER:
                raise KafkabenchError(
                    f"{where} accepts connections, but did not answer as a Kafka broker. It may "
                    f"require TLS or a login, or advertise an unreachable address. {_SECURITY}"
                ) from None
            raise InputError(f"Kafka's client cannot use these properties: {error}") from None
        self.brokers = sorted(Broker(**each) for each in found["brokers"])
        if not found["may_describe"]:
            self.refused[Right.DESCRIBE_CLUSTER] = set()
        for broker in self.brokers:
            if cause := _refusal(broker.address):
                raise KafkabenchError(
                    f"Broker {broker.id} advertises {broker.address}, which this machine cannot "
                    f"reach ({cause}). Scan from a machine that can reach every broker."
                )

    def require_brokers(self) -> None:
        """Raise an error if a broker that was up at the start is now down."""
        for broker in self.brokers:
            if cause := _refusal(broker.address):
                raise KafkabenchError(
                    f"Broker {broker.id} at {broker.address} stopped answering during the scan "
                    f"({cause}). Nothing was saved. Scan again when the cluster is healthy."
                )

    def _fail_if_unanswered(self, error: RequestError) -> None:
        if error.kind in _NO_ANSWER:
            self.require_brokers()
            raise KafkabenchError(
                f"The cluster did not answer a request in time ({error.text}). A broker may have "
                "restarted. Nothing was saved. Scan again when the cluster is healthy."
            ) from None

    def ask(self, do: str, **request: Any) -> Any:
        """Return a reply. A RequestError from here means that the cluster refused the request."""
        try:
            return self.helper.ask(do, self.require_brokers, **request)
        except RequestError as error:
            self._fail_if_unanswered(error)
            raise

    def _value_or_none(self, outcome: Mapping[str, Any]) -> Any:
        try:
            return self.helper.value_of(outcome)
        except RequestError as error:
            self._fail_if_unanswered(error)
            return None

    def has_replica_selector(self) -> bool | None:
        """Return whether any broker lets consumers fetch from followers, or None if not known."""
        try:
            found = [self.ask("broker_settings", broker=broker.id) for broker in self.brokers]
        except RequestError:
            self.refused[Right.DESCRIBE_BROKER_CONFIGS] = set()
            return None
        selectors = [settings.get("replica.selector.class") for settings in found]
        return None if None in selectors else any(selectors)

    def topics(self) -> list[TopicLayout]:
        """Return every topic that may be described, with its settings where they may be read."""
        described = {name: self._value_or_none(each) for name, each in self.ask("topics").items()}
        described = {name: each for name, each in sorted(described.items()) if each}
        settings = self.ask("topic_settings", topics=list(described))
        layouts = []
        for name, partitions in described.items():
            its = self._value_or_none(settings[name])
            if its is None and not is_internal(name):
                self.refused[Right.DESCRIBE_TOPIC_CONFIGS].add(name)
            # A partition that is being reassigned has more replicas than usual.
            ((replicas, _),) = Counter(len(ids) - 1 for ids in partitions).most_common(1)
            holders = {broker for ids in partitions for broker in ids[1:]}
            layouts.append(TopicLayout(name, [p[0] for p in partitions], replicas, holders, its))
        return layouts

    def log_dirs(self) -> dict[int, LogDirs]:
        """Return each broker's disks, or nothing if they may not be described."""
        found = {}
        for broker in self.brokers:
            try:
                folders = self.ask("log_dirs", broker=broker.id)
            except RequestError:
                self.refused[Right.DESCRIBE_CLUSTER] = set()
                return {}
            # Directories that have the same total and free space share a file system.
            volumes = {(each["total"], each["usable"] >> 24) for each in folders if each["total"]}
            sizes = {(t, p): size for each in folders for t, p, size in each["replicas"]}
            found[broker.id] = LogDirs(time.monotonic(), [total for total, _ in volumes], sizes)
        return found

    def forget_deleted(self, topics: Sequence[TopicLayout]) -> None:
        """Stop asking about topics that no longer exist. The client would retry for a minute."""
        self.deleted |= {topic.name for topic in topics} - self.ask("topics").keys()

    def offsets(self, lookups: Lookups) -> Found:
        """Return the offsets of the topics that still exist. An offset is -1 if there is none."""
        wanted = {
            name: {"at": at, "partitions": list(partitions)}
            for name, (at, partitions) in lookups.items()
            if name not in self.deleted and partitions
        }
        found: Found = {}
        existing = None
        for name, outcome in self.ask("offsets", topics=wanted).items() if wanted else ():
            try:
                found[name] = self.helper.value_of(outcome)
            except RequestError as error:
                # Old brokers have no EARLIEST_LOCAL, and old message formats no timestamps.
                if "Unsupported" in error.kind and lookups[name][0] not in (LATEST, EARLIEST):
                    continue
                self.require_brokers()
                existing = existing or self.ask("topics")
                if name in existing:
                    self._fail_if_unanswered(error)
                    text = f'The offsets of "{name}" could not be read: {error}'
                    raise KafkabenchError(text) from None
                self.deleted.add(name)
        return found

    def groups(self) -> dict[str, Group]:
        """Return the consumer groups that may be described."""
        try:
            listed = self.ask("groups")
        except RequestError:
            self.refused[Right.DESCRIBE_GROUPS] = set()
            return {}
        groups = {}
        for name, parts in listed.items():
            offsets = self._value_or_none(parts["committed"])
            if offsets is None:
                self.refused[Right.DESCRIBE_GROUPS].add(name)
                continue
            committed = defaultdict[str, dict[int, int]](dict)
            for topic, partition, offset in offsets:
                committed[topic][partition] = offset
            groups[name] = Group(self._value_or_none(parts["assigned"]) or (), dict(committed))
        return groups
