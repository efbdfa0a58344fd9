"""What every provider does: make machines, connect to them, and remove them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Generic, TypeVar

from kafkabench.hosts.host import Host
from kafkabench.hosts.leftovers import Leftover, Search
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine
from kafkabench.study.candidates import Candidate
from kafkabench.study.prices import PriceItem
from kafkabench.study.schema import Study

Spec = TypeVar("Spec")


@dataclass(frozen=True)
class Group:
    """Slots of one role. A provider gives each slot a machine; one machine may hold several."""

    role: str
    count: int
    instance_type: str | None

    @property
    def slots(self) -> list[str]:
        return [f"{self.role}-{number}" for number in range(1, self.count + 1)]


@dataclass(frozen=True)
class Access:
    """What a client needs to reach brokers.

    `files` are the controller's, by the setting that names each.
    """

    settings: dict[str, str] = field(repr=False)
    files: dict[str, Path] = field(default_factory=dict)
    jars: list[Path] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Bill:
    cluster: list[PriceItem]
    load: list[PriceItem]  # counts toward what the study costs, never toward a candidate's cost
    overhead_s: float = 30  # a cluster's life outside its trials, roughly


class Provider(ABC, Generic[Spec]):
    fresh_machines = False  # whether each cluster gets machines that no earlier one used
    launches = False  # whether running the study is what starts the billing
    destroys_by_tag = False  # whether `destroy` needs no host, and touches only what is tagged

    def __init__(self, spec: Spec, study: Study, candidate: Candidate) -> None:
        self.spec = spec
        self.study = study
        self.candidate = candidate

    def groups(self) -> list[Group]:
        candidate, controllers, load = (
            self.candidate,
            self.candidate.controllers,
            self.study.load_generators,
        )
        groups = [
            Group("broker", candidate.brokers, candidate.instance_type),
            Group(
                "controller",
                candidate.controller_count * controllers.separate,
                controllers.instance_type,
            ),
        ]
        groups = [group for group in groups if group.count and candidate.is_built]
        return [*groups, Group("load", 1 if load.colocated else load.count, load.instance_type)]

    def slots(self) -> list[str]:
        return [slot for group in self.groups() for slot in group.slots]

    def claims(self) -> set[str]:
        """What two clusters cannot use at the same time without measuring each other."""
        return set()

    def replicate(self) -> str | None:
        """The one replicate of all this candidate's deployments, if they are not independent."""
        return None

    def access(self) -> Access | None:
        """How clients reach someone else's brokers. None where kafkabench builds them."""
        return None

    def bill(self) -> Bill:
        """The price items of the cluster, and of its load generators."""
        return Bill(self.candidate.price, self.study.load_generators.price)

    def problems(self) -> list[str]:
        """What would stop `create`, found without creating anything."""
        return []

    def standing_hosts(self) -> list[Host]:
        """The machines that exist before `create`, to be looked at but not changed."""
        return []

    def offers(self, volume_kind: str) -> bool:
        """Whether a volume of this kind can be had without a path."""
        return True

    @classmethod
    def leftovers(cls, search: Search) -> list[Leftover]:
        """All that any run has with this provider, found without a run folder."""
        return []

    def note_expiry(self, cluster: ClusterFolder, until: datetime) -> None:
        """Tell whatever finds leftovers that the cluster's expiry has moved."""

    @abstractmethod
    def create(self, cluster: ClusterFolder) -> list[Machine]:
        """Write each resource to the ledger, then make it. A second call makes nothing twice."""

    @abstractmethod
    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        """Whether this user made these machines, going by state that no run folder holds."""

    @abstractmethod
    def connect(self, machine: Machine) -> Host: ...

    @abstractmethod
    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        """Remove all that `create` made, however far it got, and confirm that it is gone."""
