"""The clouds that a bill can be calculated for."""

from dataclasses import dataclass
from functools import cache

from kafkabench.catalog.files import facts


@dataclass(frozen=True)
class Cloud:
    """A cloud, with the defaults of a cluster on it."""

    name: str
    title: str
    region: str | None = None
    zones: int = 1
    disk: str | None = None
    disk_link: str = "disk bandwidth"  # its term for the link between a machine and its disks
    provider: str | None = None  # the provider that can run a study on it

    @property
    def has_list_prices(self) -> bool:
        """If false, disks and traffic are free unless the user gives a price."""
        return self.region is not None


@cache
def clouds() -> dict[str, Cloud]:
    """Return every cloud, by name."""
    return {name: Cloud(name, **keys) for name, keys in facts()["clouds"].items()}


def default_cloud(*, own_machines: bool = False) -> Cloud:
    """Return the cloud that is assumed where nothing names one."""
    return clouds()[facts()["default_for_own_machines" if own_machines else "default_cloud"]]
