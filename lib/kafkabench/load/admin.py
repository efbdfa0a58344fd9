"""Topic administration: creates topics on a volume, reads their end offsets, and deletes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from kafkabench.cluster.artifacts import fetch_kafka
from kafkabench.cluster.client_access import client_settings
from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.remote_storage import METADATA_TOPIC
from kafkabench.cluster.servers import QUICK_START, require_all_running
from kafkabench.errors import KafkabenchError
from kafkabench.load.java_helpers import JAVA, Helper, HelperError, ThrottledError
from kafkabench.store.records import Mount, Resource
from kafkabench.study.candidates import DEFAULT_KAFKA
from kafkabench.study.tiering import FIRST_TIERED_KAFKA

TOPIC_PREFIX = "kafkabench-"
REMOTE_DATA = "remote data"  # the kind of ledger entry for a topic in a store of the user's
READY_TIMEOUT_S = 180
METADATA_TIMEOUT_S = 20
CATCH_UP_TIMEOUT_S = 3600
# Longer than replica.lag.time.max.ms, after which a stuck follower no longer holds the offsets
# back.
STUCK_S = 45
THROTTLED_S = 3600
_API_TIMEOUT = {"default.api.timeout.ms": 60_000}
# The admin client starts before the brokers, so it must reconnect quickly once they are up.
_SHORT_BACKOFF = {
    "reconnect.backoff.max.ms": 200,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 200,
}


@dataclass(frozen=True)
class TopicPlan:
    name: str
    partitions: int
    replicas: int
    settings: dict[str, str] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    brokers: int = 1  # the number of brokers in the cluster
    most_bytes: int | None = None  # the storage cap on an existing cluster

    @property
    def is_tiered(self) -> bool:
        return self.settings.get("remote.storage.enable", "").lower() == "true"


@dataclass(frozen=True)
class TopicOffsets:
    records: int
    under_replicated: int
    catch_up_s: float
    busiest: int = 0  # the record count of the largest partition
    copied_across_racks: int | None = None  # records sent to followers in other racks


@dataclass(frozen=True)
class TierState:
    """Where a tiered topic's records are."""

    retained: int
    only_remote: int
    uploaded: int
    not_uploaded: int  # those in open segments too
    local_bytes: int | None  # on all replicas; None if access is denied


@dataclass(frozen=True)
class PartitionState:
    """The replication and leadership state of all partitions in the cluster."""

    under_replicated: int
    displaced: int  # partitions that their preferred leader does not lead
    leaders: set[int]  # the ids of the brokers that lead at least one partition


def _patience_s(topic: TopicPlan, found: TopicOffsets) -> float:
    """Return how long the end offsets must stay unchanged before they count as final."""
    if topic.replicas == 1:
        return 2
    # Followers that fell out of sync catch up without moving the offsets.
    return 10 * STUCK_S if found.under_replicated else STUCK_S


class Admin:
    """The client of a cluster's admin JVM, which is started on first use."""

    def __init__(self, cluster: Deployment) -> None:
        self.cluster = cluster
        self.helper = Helper(cluster, cluster.hosts("load")[0], "admin")

    def start(self) -> None:
        if self.helper.running():
            return
        kafka = fetch_kafka(self.cluster.study.load_generators.kafka)
        points = self.cluster.study.all_points(self.cluster.candidate)
        is_tiered = self.cluster.candidate.tiered_storage or any(p.load.is_tiered for p in points)
        if kafka.number < (FIRST_TIERED_KAFKA if is_tiered else (3, 3)):  # for its Admin API calls
            kafka = fetch_kafka(DEFAULT_KAFKA)
        host, settings = self.helper.host, client_settings(self.cluster, self.helper.host)
        host.put(
            {"private/admin.properties": properties_text(_SHORT_BACKOFF | settings | _API_TIMEOUT)}
        )
        main = ["kafkabench.AdminHelper", str(host.folder / "private/admin.properties")]
        # A login may need the study's system properties. The heap and GC options are for load only.
        own = self.cluster.study.load_generators.jvm_options
        options = [option for option in own if not option.startswith(("-Xm", "-XX:"))]
        self.helper.start([JAVA / "admin"], kafka, [], *QUICK_START, *options, *main)

    def _ask(self, action: str, request: Mapping[str, object]) -> dict[str, str]:
        return self.helper.ask(
            {"do": action, **request}, watch=lambda: require_all_running(self.cluster)
        )

    def brokers(self) -> int:
        """Wait until every started broker has joined the cluster, and return the broker count."""
        self.start()
        started = len(self.cluster.brokers)
        for _ in self.cluster.polls(READY_TIMEOUT_S):
            count = int(self._ask("brokers", {})["brokers"])
            if count >= started:
                return count
            require_all_running(self.cluster)
        raise KafkabenchError(
            f"Only {count} of {started} brokers had joined the cluster after {READY_TIMEOUT_S} s, "
            f"so nothing was measured. Teardown saves their logs in {self.cluster.folder.path}/logs"
        )

    def active_controller(self) -> int:
        kraft = any("controller" in node.roles for node in self.cluster.record.nodes)
        return int(self._ask("controller", {"kraft": True} if kraft else {})["controller"])

    def balance(self, *, elect: bool = False) -> PartitionState:
        """Return the partitions' state. `elect` requests a preferred leader election if in sync."""
        reply = self._ask("balance", {"elect": True} if elect else {})
        leaders = set(map(int, reply["leaders"].split()))
        return PartitionState(int(reply["under_replicated"]), int(reply["displaced"]), leaders)

    def _ask_with_retries(self, action: str, request: Mapping[str, object]) -> None:
        """Send a request, retrying while it is throttled, which may take minutes."""
        for waited in self.cluster.polls(math.inf, 5):
            try:
                self._ask(action, request)
            except ThrottledError:
                if waited > THROTTLED_S:
                    raise
            else:
                return

    def kept_bytes(self, topic: TopicPlan, record_bytes: float) -> float:
        """Return a topic's size on all replicas, estimated from its payload if access is denied."""
        reply = self._ask("size", {"topic": topic.name})
        return int(reply["bytes"]) or int(reply["records"]) * record_bytes * topic.replicas

    def written_bytes(self, topic: TopicPlan) -> int | None:
        """Return the bytes written to one replica of a topic, or None if they are unavailable."""
        try:
            return int(self._ask("written", {"topic": topic.name})["bytes"]) or None
        except HelperError:
            return None

    def tier_state(self, topic: TopicPlan) -> TierState:
        reply = self._ask("tier", {"topic": topic.name})
        counts = {name: int(value) for name, value in reply.items() if name != "local_bytes"}
        return TierState(**counts, local_bytes=int(reply["local_bytes"]) or None)

    def _prepare_remote_tier(self, topic: TopicPlan) -> None:
        """Record data that teardown must delete, and wait until the brokers can track uploads."""
        tiering = self.cluster.candidate.tiered_storage
        if not (tiering and topic.is_tiered):
            return
        if not tiering.is_folder:
            self.cluster.folder.note(Resource(kind=REMOTE_DATA, name=topic.name))
        for _ in self.cluster.polls(METADATA_TIMEOUT_S):  # another metadata manager has no topic
            if self._ask("exists", {"topic": METADATA_TOPIC})["exists"] == "true":
                return

    def attempt(self, action: str, topic: TopicPlan) -> None:
        """Test a permission that trials need: "write", "read" or "forget" (delete the group)."""
        self._ask(action, {"topic": topic.name, "group": topic.groups[0]})

    def _folders(self, topic: TopicPlan) -> dict[str, object]:
        ids = {node.name: node.id for node in self.cluster.brokers}
        return {f"folder.{ids[mount.slot]}": mount.path for mount in topic.mounts}

    def create(self, topic: TopicPlan) -> None:
        """Create a topic, and wait until its leaders are elected and its replicas are placed."""
        self.cluster.folder.note(
            Resource(kind="topic", name=topic.name, id=",".join(topic.groups) or None)
        )
        self._prepare_remote_tier(topic)
        request = {"topic": topic.name, "partitions": topic.partitions, "replicas": topic.replicas}
        settings = self.cluster.with_secrets(topic.settings)
        request |= {f"setting.{key}": value for key, value in settings.items()}
        request |= self._folders(topic)
        self._ask_with_retries("create", request)
        # The first consumer group waits for the offsets topic, so create that before measuring.
        if topic.groups:
            self._ask("coordinate", {"topic": topic.name})
        problem = "its replicas did not appear on the chosen volume"
        for _ in self.cluster.polls(READY_TIMEOUT_S, 0.1):
            try:
                placed = int(self._ask("inspect", request)["placed"])
            except HelperError as error:  # a broker may not know the new topic yet
                self.helper.require_running()
                problem = str(error)
                continue
            if not topic.mounts or placed == topic.partitions * topic.replicas:
                return
        raise HelperError(f"the topic was not ready after {READY_TIMEOUT_S} s: {problem}")

    def stored(self, topic: TopicPlan, expected: int) -> TopicOffsets:
        """Return a topic's summed end offsets, once they reach `expected` or stop changing.

        An end offset includes a record only when every in-sync replica has that record.
        """
        last, moved_s = None, 0.0
        for waited in self.cluster.polls(CATCH_UP_TIMEOUT_S):
            reply = self._ask("inspect", {"topic": topic.name})
            found = TopicOffsets(
                int(reply["records"]),
                int(reply["under_replicated"]),
                round(waited, 2),
                int(reply["busiest"]),
                int(reply["copied_across_racks"]) if reply["has_racks"] == "true" else None,
            )
            if found.records >= expected and not found.under_replicated:
                break
            if found.records != last:
                last, moved_s = found.records, waited
            if waited - moved_s > _patience_s(topic, found):
                break
            require_all_running(self.cluster)
        return found

    def delete_all(self) -> None:
        """Delete the topics and consumer groups in this cluster's ledger, and no others."""
        for line in self.cluster.folder.ledger():
            if line.kind == "topic" and line.name.startswith(TOPIC_PREFIX) and not line.removed:
                self.start()
                groups = {
                    f"group.{n}": group
                    for n, group in enumerate(filter(None, (line.id or "").split(",")))
                }
                self._ask_with_retries("delete", {"topic": line.name, **groups})
                self.cluster.folder.note(line.model_copy(update={"removed": True}))
