"""The records that a run folder stores.

Every later version must open a stored run: add only optional fields, and never change a meaning.
"""

import secrets
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kafkabench.study.comparisons import Comparison
from kafkabench.study.messages import MessageSample
from kafkabench.study.prices import PriceItem
from kafkabench.study.race import Race
from kafkabench.study.target import Target
from kafkabench.study.values import MIB

FORMAT = 1
HELD_SHARE = 0.95  # the least share of the offered rate that counts as sustained
Purpose = Literal["warmup", "prefill", "probe", "measure", "explore"]
Status = Literal["ok", "suspect", "failed"]
RoleName = Literal["producer", "consumer"]
Heat = dict[str, list[str]]  # an extra round: the keys of the points that each candidate runs


def new_id(kind: str) -> str:
    """Return a unique id that is a valid folder name, and that no spreadsheet reads as a number."""
    return f"{kind[0]}-{secrets.token_hex(6)}"


def now() -> datetime:
    return datetime.now(UTC)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class CandidateRecord(Record):
    name: str
    fingerprint: str | None = None  # None where the specification is not known, as in an import
    factors: dict[str, str] = {}
    brokers: int | None = None
    price: list[PriceItem] = []
    load_price: list[PriceItem] = []
    managed_type: str | None = None  # the instance type that a study gives for an existing cluster


class Credit(Record):
    publisher: str
    title: str
    notes: list[str] = []


class RunRecord(Record):
    format: int = FORMAT
    id: str = Field(default_factory=lambda: new_id("run"))
    name: str
    title: str | None = None
    created_at: datetime = Field(default_factory=now)
    credit: Credit | None = None
    study: dict[str, Any] | None = None
    study_file: str | None = None
    overrides: dict[str, str] = {}
    planned_trials: int | None = None
    points: list[tuple[str, str]] = []  # workload and label, as the study lists them
    seed: int | None = None
    versions: dict[str, str] = {}
    candidates: list[CandidateRecord] = []
    comparisons: list[Comparison] = []
    margin_pct: float = 3
    target: Target | None = None
    rehearsal: bool = False
    exchange_rates: dict[str, float] = {}
    race: Race | None = None
    heats: dict[int, Heat] = {}  # extra rounds by number, from a race or added manually
    authors: list[str] = []
    display_names: dict[str, str] = {}
    messages: list[MessageSample] = []  # each file or folder of messages that the run sends
    unlisted: list[str] = []  # trials to ignore, because an import is adding or removing them

    def candidate(self, name: str) -> CandidateRecord:
        return next(candidate for candidate in self.candidates if candidate.name == name)


class Resource(Record):
    """A ledger entry. It is written before the resource is created, so `id` may be None."""

    kind: str
    name: str
    id: str | None = None
    token: str | None = None
    removed: bool = False


class Facts(Record):
    system: str | None = None
    architecture: str | None = None
    cpu: str | None = None
    cores: int | None = None
    memory_bytes: int | None = None


class Machine(Record):
    name: str
    slots: list[str]  # broker-1, controller-1, load-1 ...
    address: str
    folder: str
    instance_type: str | None = None
    zone: str | None = None
    zone_id: str | None = None  # the same in every account, unlike the letter
    access: dict[str, str] = {}  # the provider's details of how to connect; never a secret
    disks: dict[str, list[str]] = {}  # for each volume, the serials or the model of its disks
    limits: dict[str, float] = {}  # MiB/s: network, network_baseline, ebs, ebs_baseline
    facts: Facts = Facts()
    is_public: bool = False  # whether `address` may be reachable from the internet
    is_behind_nat: bool = False  # whether the internet may reach it despite a private `address`

    @property
    def roles(self) -> list[str]:
        """Return the role of each slot."""
        return [slot.split("-")[0] for slot in self.slots]


class Node(Record):
    """One server process."""

    name: str
    id: int
    machine: str
    roles: list[Literal["broker", "controller", "zookeeper"]]
    ports: dict[str, int]


class Mount(Record):
    """One broker's folder on one volume."""

    volume: str
    kind: str
    slot: str
    path: str
    filesystem: str | None = None
    budget_bytes: int


class Sysctl(Record):
    machine: str
    name: str
    wanted: str
    before: str | None = None
    after: str | None = None
    outcome: Literal["applied", "already set", "refused", "left as it was"]


class Software(Record):
    machine: str
    use: Literal["server", "load"]
    kafka: str
    jars: str
    java: str
    jdk: str
    plug_in: str | None = None  # the folder with the jars for tiered storage

    @property
    def is_java_8(self) -> bool:
        return "build 1.8" in self.jdk


class ClusterRecord(Record):
    id: str = Field(default_factory=lambda: new_id("cluster"))
    label: str | None = None  # what an imported table called it
    candidate: str
    round: int = 1  # which of the study's `clusters` this is
    replicate: str  # shared with any interrupted cluster whose trials this one finishes
    state: Literal["planned", "provisioned", "running", "removed"] = "planned"
    error: str | None = None
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    expires_at: datetime | None = None
    removed_at: datetime | None = None
    provider: str | None = None
    fresh_machines: bool | None = None
    machines: list[Machine] = []
    sysctls: list[Sysctl] = []
    mounts: list[Mount] = []
    software: list[Software] = []
    nodes: list[Node] = []
    down: list[str] = []  # the brokers that an event took down
    frozen: list[str] = []  # the brokers in `down` whose processes are only suspended
    reserved_usd: float | None = None  # the running trial's estimated cost, under a cost cap
    disturbed: bool = False  # true from an event until the cluster has recovered and rebalanced


class Latency(Record):
    mean_ms: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    p999_ms: float | None = None
    max_ms: float | None = None


class Client(Record):
    name: str
    host: str | None = None
    records: int | None = None
    records_per_s: float | None = None
    mib_per_s: float | None = None
    latency: Latency = Latency()
    cpu_s: float | None = None


class RatioBasis(StrEnum):
    """The source of the stored-bytes figure in a `compression_ratio`."""

    LOG_SIZE = "log size"
    BATCHES_SENT = "batches sent"
    NETWORK = "network bytes"  # includes request headers
    PRODUCER_METRIC = "compression-rate-avg"  # can be twice the real ratio, or half of it


class Role(Record):
    """The results of all producers, or all consumers, in a trial. Each field is a column."""

    role: RoleName
    records: int | None = None
    records_per_s: float | None = None
    mib_per_s: float | None = None
    rate_basis: str | None = None  # "summed" over clients, or "overlap": while all clients ran
    summed_records_per_s: float | None = None
    offered_per_s: float | None = None
    latency_kind: str | None = None  # "send to ack", "schedule to ack", "end to end", "request"
    p50_ms: float | None = None
    p99_ms: float | None = None
    p50_low_ms: float | None = None
    p50_high_ms: float | None = None
    p99_low_ms: float | None = None
    p99_high_ms: float | None = None
    client_count: int | None = None
    load_cpu_s: float | None = None
    network_mib_per_s: float | None = None
    compression_ratio: float | None = None  # value bytes divided by stored bytes
    throttle_ms: float | None = None  # on average, for each request
    lost_records: int | None = None
    duplicate_records: int | None = None
    reported_usd_per_billion_records: float | None = None  # from a source with a cost but no rate
    own_rack_pct: float | None = None  # of the bytes that these clients sent or fetched
    waiting_pct: float | None = (
        None  # share of time that unthrottled clients waited for the brokers
    )
    longest_stall_s: float | None = None  # the longest that a record waited for any one partition
    recovery_s: float | None = None  # from the last event until latency and replicas recovered
    p99_before_ms: float | None = None  # before, during and after a fault or a backlog's drain
    p99_during_ms: float | None = None
    p99_after_ms: float | None = None
    drained: bool | None = None  # whether the backlog was drained while the producers ran
    drain_s: float | None = None
    catch_up_per_s: float | None = None
    disk_read_pct: float | None = None  # the share of a backlog that was read from disk
    busiest_partition_pct: float | None = None
    commit_p50_ms: float | None = None
    commit_p99_ms: float | None = None
    mean_ms: float | None = None  # as a tool or a table gave it
    records_per_batch: float | None = None
    ratio_basis: str | None = None  # a RatioBasis
    cross_rack_mib_per_s: float | None = None  # between these clients and brokers in other racks
    cross_rack_followers: float | None = None  # that a record was copied to, on average
    replication_cross_rack_mib_per_s: float | None = None
    partition_skew: float | None = None  # the busiest partition's records, divided by the mean
    remote_pct: float | None = None  # of a tiered topic, the share that is only in the remote tier
    local_disk_mib: float | None = None  # of a tiered topic, on all replicas
    upload_lag_s: float | None = None
    remote_read_pct: float | None = None  # of the records that were waiting for the consumers
    client_cpu_s: float | None = None  # of the clients' own threads, without JIT compilation or GC
    percentiles_ms: dict[str, float | None] = {}  # latency metrics with no field, by column
    clients: list[Client] = []

    @property
    def mean_bytes(self) -> float:
        """Return the mean payload size of a record, or 0 if it is not known."""
        return (self.mib_per_s or 0) * MIB / self.records_per_s if self.records_per_s else 0

    @property
    def billed_mib_per_s(self) -> float:
        """Return the billable traffic rate: the network rate if known, or else the payload rate."""
        return self.network_mib_per_s or self.mib_per_s or 0


class Cost(Record):
    """The price of a trial's whole cluster. Only imports store it; other runs use price items."""

    cost_per_hour: float | None = None
    broker_cost_per_hour: float | None = None
    currency: str | None = None


class Usage(Record):
    """A summary of the samples from one machine, or from one broker if `roles` is empty."""

    host: str
    roles: list[str] = []
    cores: int | None = None
    limits: dict[str, float] = {}  # as in Machine.limits, plus any detected link speed or shaping
    typical: dict[str, float] = {}

    @property
    def network_mib_per_s(self) -> float:
        """Return the network rate in the busier direction."""
        return max(self.typical.get(f"net_{way}_mib_per_s", 0) for way in ("in", "out"))

    @property
    def disk_mib_per_s(self) -> float:
        """Return the sum of the disk's read and write rates."""
        return sum(self.typical.get(f"disk_{way}_mib_per_s", 0) for way in ("read", "write"))


class Happening(Record):
    """An action or a change of state during a trial, such as a broker being killed."""

    at_s: float
    action: Literal["freeze", "kill", "stop", "start", "in sync", "resume", "drained"]
    brokers: list[str] = []
    active_controller: bool = False  # whether `brokers` includes the active controller

    def __str__(self) -> str:
        return " ".join([self.action, *self.brokers])


class Repeat(Record):
    """A trial's position in a manually planned comparison, with the data to resume that plan."""

    id: str  # also the seed of its order
    phase: str
    choices: list[dict[str, Any]]
    times: int
    place: int = 0


class Trial(Record):
    id: str = Field(default_factory=lambda: new_id("trial"))
    label: str | None = None  # what an imported table called it
    workload: str
    point: str
    point_key: str | None = None
    phase: str | None = None
    purpose: Purpose
    block: int | None = None  # which of the study's `repeats`
    sequence: int  # its position among its cluster's trials
    started_at: datetime | None = None
    duration_s: float | None = None
    driver: str | None = None
    settings: dict[str, str] = {}
    topic_settings: dict[str, str] = {}  # as created, with any retention that bounds disk use
    status: Status = "failed"
    reason: str = ""
    interrupted: bool = False
    verified: bool = False
    stored_records: int | None = None
    catch_up_s: float | None = None
    start_spread_ms: float | None = None  # from the first client's start to the last one's
    page_cache: str | None = None  # "passed", "not passed" or "memory"
    device_share_pct: float | None = None
    held: bool | None = None  # whether a fixed rate was sustained
    search: str | None = None  # "rate" or "clients", for the trials of a search
    search_low: int | None = None
    search_high: int | None = None
    search_limit: str | None = None  # the probe that failed at search_high
    looks: int | None = None  # in a race, the maximum number of interim analyses
    repeat: Repeat | None = None
    topic: str | None = None  # the topic's name, if several topics were measured at once
    follows: bool = False  # whether the topic is not the first of those topics
    each_broker_mib_per_s: float | None = None  # the write rate, from client rates and replicas
    above_baseline: str | None = None  # the allowances exceeded by a `within_baseline` probe
    happenings: list[Happening] = []
    fault: str | None = None  # `happenings` as text
    hit_controller: bool | None = None  # whether the active controller was taken down
    down: str | None = None  # "broker" or "zone", if down for most of the trial and at its end
    brokers_down: int | None = None
    usage: list[Usage] = []
    # Only imports store the next six fields. Otherwise they are computed from `usage`.
    bottleneck: str | None = None
    link_of: str | None = None  # "broker" or "load": whose link, where the network was the limit
    evidence: str | None = None
    burst: str | None = None
    broker_cpu_s_per_gib: float | None = None
    broker_cpu_cores: float | None = None
    cost: Cost | None = None
    source: str | None = None  # digest of the imported file
    table: str | None = None  # a digest of the path of the table that it was imported from
    shown: list[str] = []  # the settings that were read from a tool's output
    commanded: bool = False  # whether the log shows the command, so unset values are defaults
    lines: dict[str, int] | None = None  # the line count of each CSV file; None in older runs
    roles: list[Role] = []

    @model_validator(mode="before")
    @classmethod
    def _infer_link_of(cls, fields: Any) -> Any:
        """Set `link_of` for the first release's exports, which state it only in `evidence`."""
        if isinstance(fields, dict) and "of load host" in (fields.get("evidence") or ""):
            return {"link_of": "load"} | fields
        return fields

    @property
    def fills_plan(self) -> bool:
        """Return whether this is a planned trial that ran to its end, even if it failed."""
        planned = bool(self.block) and self.purpose == "measure" and not self.follows
        return planned and not self.interrupted


class Window(NamedTuple):
    role: RoleName
    client: str
    start_s: float
    length_s: float
    records: int
    mean_ms: float | None = None
    max_ms: float | None = None


class Sample(NamedTuple):
    time_s: float
    host: str
    metric: str
    value: float
