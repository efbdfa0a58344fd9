"""The interface of a provider, which creates machines, connects to them, and removes them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Generic, TypeVar

from kafkabench.hosts.host import Host
from kafkabench.hosts.leftovers import Leftover, LeftoverSearch
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine
from kafkabench.study.candidates import Candidate
from kafkabench.study.prices import PriceItem
from kafkabench.study.schema import Study

Spec = TypeVar("Spec")


@dataclass(frozen=True)
class MachineGroup:
    """Slots of one role. A provider gives each slot a machine; one machine may hold several."""

    role: str
    count: int
    instance_type: str | None

    @property
    def slots(self) -> list[str]:
        return [f"{self.role}-{number}" for number in range(1, self.count + 1)]


@dataclass(frozen=True)
class ClientAccess:
    """The settings that a client needs to connect to an existing cluster.

    `files` maps a setting's name to a file on the machine that runs kafkabench.
    """

    settings: dict[str, str] = field(repr=False)
    files: dict[str, Path] = field(default_factory=dict)
    jars: list[Path] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class ProviderPrices:
    cluster: list[PriceItem]
    load: list[PriceItem]  # counts toward what the study costs, never toward a candidate's cost
    overhead_s: float = 30  # the approximate time that a cluster is up outside its trials


class Provider(ABC, Generic[Spec]):
    fresh_machines = False  # whether each cluster gets machines that no earlier one used
    launches = False  # whether running the study is what starts the billing
    destroys_by_tag = False  # whether `destroy` works by tag alone, without connecting to hosts

    def __init__(self, spec: Spec, study: Study, candidate: Candidate) -> None:
        self.spec = spec
        self.study = study
        self.candidate = candidate

    def groups(self) -> list[MachineGroup]:
        candidate, controllers, load = (
            self.candidate,
            self.candidate.controllers,
            self.study.load_generators,
        )
        groups = [
            MachineGroup("broker", candidate.brokers, candidate.instance_type),
            MachineGroup(
                "controller",
                candidate.controller_count * controllers.separate,
                controllers.instance_type,
            ),
        ]
        groups = [group for group in groups if group.count and candidate.is_built]
        return [
            *groups,
            MachineGroup("load", 1 if load.colocated else load.count, load.instance_type),
        ]

    def slots(self) -> list[str]:
        return [slot for group in self.groups() for slot in group.slots]

    def claims(self) -> set[str]:
        """Return the machines or addresses that concurrent clusters must not share."""
        return set()

    def replicate(self) -> str | None:
        """Return the replicate id that all deployments share, if they are not independent."""
        return None

    def access(self) -> ClientAccess | None:
        """Return the client settings for an existing cluster, or None if kafkabench builds it."""
        return None

    def bill(self) -> ProviderPrices:
        """Return the price items of the cluster and of its load generators."""
        return ProviderPrices(self.candidate.price, self.study.load_generators.price)

    def problems(self) -> list[str]:
        """Return the problems that would stop `create`, without creating anything."""
        return []

    def existing_hosts(self) -> list[Host]:
        """Return the hosts that exist before `create`, for read-only checks."""
        return []

    def offers(self, volume_kind: str) -> bool:
        """Return whether a volume of this kind is available without an explicit path."""
        return True

    @classmethod
    def leftovers(cls, search: LeftoverSearch) -> list[Leftover]:
        """Return the clusters that any run left with this provider, without using run folders."""
        return []

    def note_expiry(self, cluster: ClusterFolder, until: datetime) -> None:
        """Record the cluster's new expiry time where `leftovers` can read it."""

    @abstractmethod
    def create(self, cluster: ClusterFolder) -> list[Machine]:
        """Create the machines idempotently, recording each resource in the ledger first."""

    @abstractmethod
    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        """Return whether this user created the machines, using state outside the run folder."""

    @abstractmethod
    def connect(self, machine: Machine) -> Host: ...

    @abstractmethod
    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        """Remove everything that `create` made, even if it failed, and confirm the removal."""

    @abstractmethod
    def removal(self, cluster_id: str) -> Callable[[], None] | None:
        """Return a function that removes a cluster without using its run folder.

        Return None if this user's state folder has no trace of the cluster.
        """
