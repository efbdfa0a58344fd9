"""The `existing` provider: an already running cluster, plus another provider's load hosts."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from kafkabench.errors import InputError
from kafkabench.hosts.client_properties import client_access, property_problems
from kafkabench.hosts.host import Host
from kafkabench.hosts.provider import ClientAccess, MachineGroup, Provider, ProviderPrices
from kafkabench.store.folders import ClusterFolder
from kafkabench.store.records import Machine
from kafkabench.study.candidates import version_of
from kafkabench.study.model import fingerprint
from kafkabench.study.providers import Existing


class ExistingProvider(Provider[Existing]):
    def __init__(self, spec: Existing, load: Provider[Any]) -> None:
        super().__init__(spec, load.study, load.candidate)
        self.load = load
        self.launches = load.launches
        self.destroys_by_tag = load.destroys_by_tag

    def replicate(self) -> str:
        return f"e-{fingerprint(sorted(self.spec.bootstrap))}"

    def claims(self) -> set[str]:
        return {*self.spec.bootstrap, *self.load.claims()}

    def access(self) -> ClientAccess:
        properties = Path(self.spec.properties) if self.spec.properties else None
        jars, who = list(map(Path, self.spec.jars)), f'Candidate "{self.candidate.name}"'
        return client_access(self.spec.bootstrap, properties, jars, who)

    def bill(self) -> ProviderPrices:
        return self.load.bill()

    def problems(self) -> list[str]:
        access, load = self.access(), self.study.load_generators
        kafka_4 = (version_of(load.kafka) or ()) >= (4,)
        advice = "to the provider, as in jars: [{}]"
        found = list(
            property_problems(
                access.settings, access.jars, load.jvm_options, advice, kafka_4=kafka_4
            )
        )
        if found:
            raise InputError(f"{self.spec.properties}: " + "\n".join(found))
        return self.load.problems()

    def groups(self) -> list[MachineGroup]:
        return self.load.groups()

    def existing_hosts(self) -> list[Host]:
        return self.load.existing_hosts()

    def create(self, cluster: ClusterFolder) -> list[Machine]:
        return self.load.create(cluster)

    def made_here(self, cluster_id: str, machines: list[Machine]) -> bool:
        return self.load.made_here(cluster_id, machines)

    def connect(self, machine: Machine) -> Host:
        return self.load.connect(machine)

    def note_expiry(self, cluster: ClusterFolder, until: datetime) -> None:
        self.load.note_expiry(cluster, until)

    def destroy(self, cluster: ClusterFolder, hosts: list[Host]) -> None:
        self.load.destroy(cluster, hosts)

    def removal(self, cluster_id: str) -> Callable[[], None] | None:
        return self.load.removal(cluster_id)
