"""Topics: made on the right volume, counted once replicas have caught up, and deleted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kafkabench.cluster.access import client_settings
from kafkabench.cluster.configs import properties_text
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.servers import QUICK_START, require_all_running
from kafkabench.cluster.supply import supply_kafka
from kafkabench.load.helpers import Helper, HelperError
from kafkabench.store.records import Mount, Resource
from kafkabench.study.candidates import DEFAULT_KAFKA

READY_TIMEOUT_S = 180
CATCH_UP_TIMEOUT_S = 3600
STUCK_S = 45  # longer than replica.lag.time.max.ms, after which a stuck follower no longer holds the offsets back


@dataclass(frozen=True)
class TopicPlan:
    name: str
    partitions: int
    replicas: int
    settings: dict[str, str] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stored:
    records: int
    under_replicated: int
    catch_up_s: float


class Admin:
    def __init__(self, cluster: Deployment) -> None:
        self.cluster = cluster
        self.helper = Helper(cluster, cluster.hosts("load")[0], "admin")

    def start(self) -> None:
        if self.helper.running():
            return
        kafka = supply_kafka(self.cluster.study.load_generators.kafka)
        if kafka.number < (3, 1):  # the admin calls that it uses are newer
            kafka = supply_kafka(DEFAULT_KAFKA)
        host, settings = self.helper.host, client_settings(self.cluster, self.helper.host)
        host.put({"private/admin.properties": properties_text(settings | {"default.api.timeout.ms": 60_000})})
        main = ["kafkabench.AdminHelper", str(host.folder / "private/admin.properties")]
        self.helper.start(["admin"], kafka, [], *QUICK_START, *main)

    def _ask(self, action: str, request: Mapping[str, object]) -> dict[str, str]:
        return self.helper.ask({"do": action, **request}, watch=lambda: require_all_running(self.cluster))

    def brokers(self) -> int:
        """How many brokers answer a client, once all that were started do."""
        self.start()
        for _ in self.cluster.polls(READY_TIMEOUT_S):
            if (count := int(self._ask("brokers", {})["brokers"])) >= len(self.cluster.brokers):
                break
        return count

    def _folders(self, topic: TopicPlan) -> dict[str, object]:
        ids = {node.name: node.id for node in self.cluster.brokers}
        return {f"folder.{ids[mount.slot]}": mount.path for mount in topic.mounts}

    def create(self, topic: TopicPlan) -> None:
        """Return once every partition has a leader that answers, and every replica is on its volume."""
        self.cluster.folder.note(Resource(kind="topic", name=topic.name, id=",".join(topic.groups) or None))
        request = {"topic": topic.name, "partitions": topic.partitions, "replicas": topic.replicas}
        request |= {f"setting.{key}": value for key, value in topic.settings.items()} | self._folders(topic)
        self._ask("create", request)
        if topic.groups:  # the first group on a cluster waits for the offsets topic: let that not be a measured one
            self._ask("coordinate", {"topic": topic.name})
        problem = "its replicas did not appear on the chosen volume"
        for _ in self.cluster.polls(READY_TIMEOUT_S, 0.1):
            try:
                placed = int(self._ask("inspect", request)["placed"])
            except HelperError as error:  # for a moment, a broker may not know of the topic
                self.helper.require_running()
                problem = str(error)
                continue
            if not topic.mounts or placed == topic.partitions * topic.replicas:
                return
        raise HelperError(f"the topic was not ready after {READY_TIMEOUT_S} s: {problem}")

    def stored(self, topic: TopicPlan, expected: int) -> Stored:
        """The sum of the end offsets. They count a record only when every in-sync replica has it."""
        last, moved_s = None, 0.0
        for waited in self.cluster.polls(CATCH_UP_TIMEOUT_S):
            reply = self._ask("inspect", {"topic": topic.name})
            found = Stored(int(reply["records"]), int(reply["under_replicated"]), round(waited, 2))
            if found.records >= expected and not found.under_replicated:
                break
            if found.records != last:
                last, moved_s = found.records, waited
            # Followers that fell out of sync catch up without moving the offsets, so they get much longer.
            if waited - moved_s > (2 if topic.replicas == 1 else STUCK_S * (10 if found.under_replicated else 1)):
                break
            require_all_running(self.cluster)
        return found

    def delete_all(self) -> None:
        """Delete the topics and groups that the ledger says this cluster made, and no others."""
        for line in self.cluster.folder.ledger():
            if line.kind == "topic" and not line.removed:
                self.start()
                groups = {f"group.{n}": group for n, group in enumerate(filter(None, (line.id or "").split(",")))}
                self._ask("delete", {"topic": line.name, **groups})
                self.cluster.folder.note(line.model_copy(update={"removed": True}))
