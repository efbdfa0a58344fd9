"""Where a cluster is billed: its cloud, region and zones, and the prices there."""

from collections.abc import Sequence
from dataclasses import dataclass

from kafkabench.catalog.clouds import Cloud, clouds, default_cloud
from kafkabench.catalog.instances import instance_type
from kafkabench.catalog.price_list import Price, PriceList, regions
from kafkabench.catalog.services import broker_sizes
from kafkabench.errors import InputError, suggest
from kafkabench.study.candidates import Candidate
from kafkabench.study.target import Target


class UnbillableError(InputError):
    """One choice has no bill. The message is the cause, and other choices are still billed."""


@dataclass(frozen=True)
class Location:
    prices: PriceList
    zones: int

    @property
    def cloud(self) -> Cloud:
        return self.prices.cloud

    @property
    def region(self) -> str | None:
        return self.prices.region

    def price(self, item: str, key: str | None = None) -> Price:
        """Return an item's price here. If it has none, the error names the `key` that gives one."""
        if found := self.prices.get(item):
            return found
        listed = [region for region, cloud in regions().items() if cloud == self.cloud.name]
        hint = ""
        if listed and self.region not in listed:
            hint = f". No prices ship for that region. {suggest(self.region or '', listed)[:-1]}"
        where = f"in {self.region}" if self.region else f"on {self.cloud.title}"
        raise UnbillableError(
            f"no price is known for {item} {where}. Set target.{key or f'prices.{item}'}{hint}"
        )


def _cloud_of_type(name: str | None) -> str | None:
    size = broker_sizes().get((name or "").lower())
    kind = size.machine if size else instance_type(name)
    return kind.cloud if kind else None


def _named_cloud(target: Target, candidate: Candidate) -> str | None:
    """Return the cloud that the target or the candidate names or implies."""
    return (
        target.cloud
        or regions().get(target.region or "")
        or _cloud_of_type(target.instance_type if candidate.is_built else None)
        or candidate.provider.cloud
        or _cloud_of_type(candidate.instance_type)
    )


def on_cloud(
    cloud: Cloud, target: Target, region: str | None = None, zones: int | None = None
) -> Location:
    """Return a location on a cloud: the target's, or else this one, or else the default."""
    region = target.region or region or cloud.region
    return Location(target.price_list_of(cloud, region), target.zones or zones or cloud.zones)


def locate(target: Target, candidate: Candidate, rivals: Sequence[Candidate]) -> Location:
    """Return where a candidate is billed. `rivals` are the candidates that kafkabench builds."""
    named, provider = _named_cloud(target, candidate), candidate.provider
    if not candidate.is_built and rivals:
        beside = locate(target, rivals[0], rivals)
        if named in (None, beside.cloud.name):
            return beside
    is_own = provider.has_own_machines and not target.region
    cloud = clouds()[named] if named else default_cloud(own_machines=is_own)
    # Trials run in one zone to save money, unless the study compares one zone with several.
    is_chosen = candidate.is_built and any(each.provider.zone_count > 1 for each in rivals)
    region = provider.price_region if provider.cloud == cloud.name else None
    return on_cloud(cloud, target, region, provider.zone_count if is_chosen else None)
