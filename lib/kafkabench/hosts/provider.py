"""What every provider does: make machines, connect to them, and remove them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from kafkabench.hosts.host import Host
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine
from kafkabench.study.candidates import Candidate
from kafkabench.study.schema import Study


@dataclass(frozen=True)
class Group:
    """Slots of one role. A provider gives each slot a machine; one machine may hold several."""

    role: str
    count: int
    instance_type: str | None

    @property
    def slots(self) -> list[str]:
        return [f"{self.role}-{number}" for number in range(1, self.count + 1)]


class Provider(ABC):
    fresh_machines = False  # whether each cluster gets machines that no earlier one used

    def __init__(self, study: Study, candidate: Candidate) -> None:
        self.study = study
        self.candidate = candidate

    def groups(self) -> list[Group]:
        candidate, controllers, load = self.candidate, self.candidate.controllers, self.study.load_generators
        groups = [
            Group("broker", candidate.brokers, candidate.instance_type),
            Group("controller", candidate.controller_count * controllers.separate, controllers.instance_type),
            Group("load", load.count, load.instance_type),
        ]
        return [group for group in groups if group.count]

    def slots(self) -> list[str]:
        return [slot for group in self.groups() for slot in group.slots]

    def problems(self) -> list[str]:
        """What would stop `create`, found without creating anything."""
        return []

    def standing_hosts(self) -> list[Host]:
        """The machines that exist before `create`, to be looked at but not changed."""
        return []

    def offers(self, volume_kind: str) -> bool:
        """Whether a volume of this kind can be had without a path."""
        return True

    @abstractmethod
    def create(self, cluster: ClusterFolder) -> list[Machine]:
        """Write each resource to the ledger, then make it. A second call makes nothing twice."""

    @abstractmethod
    def connect(self, machine: Machine) -> Host: ...

    @abstractmethod
    def destroy(self, cluster: ClusterFolder) -> None:
        """Remove all that `create` made, however far it got, and confirm that it is gone."""
