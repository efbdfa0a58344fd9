"""Where a cluster is billed: its cloud, region and zones, and the prices there."""

from collections.abc import Sequence
from dataclasses import dataclass

from kafkabench.catalog.clouds import Cloud
from kafkabench.catalog.price_list import (
    BETWEEN_ZONES,
    GIB_MONTH,
    OBJECT_STORAGE,
    Price,
    PriceList,
    regions,
)
from kafkabench.costing.lines import given_price
from kafkabench.errors import InputError, suggest
from kafkabench.study.candidates import Candidate
from kafkabench.study.placement import named_cloud, place_of
from kafkabench.study.target import Target


class UnbillableError(InputError):
    """One choice has no bill. The message is the cause, and other choices are still billed."""


@dataclass(frozen=True)
class Location:
    prices: PriceList
    zones: int
    disk_price: Price | None  # the target's own, of a GiB here
    traffic_price: Price | None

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
        where = f"in {self.region}" if self.region else f"on {self.cloud.title}"
        cause = f"no price is known for {item} {where}. Set target.{key or f'prices.{item}'}"
        listed = [region for region, cloud in regions().items() if cloud == self.cloud.name]
        if listed and self.region not in listed:
            hint = suggest(self.region or "", listed)
            cause = f'no prices ship for the region "{self.region}". {hint} As it is, {cause}'
        raise UnbillableError(cause)


def _at(cloud: Cloud, region: str | None, zones: int | None, target: Target) -> Location:
    return Location(
        target.price_list_of(cloud, region),
        target.zones or zones or cloud.zones,
        given_price(target.storage_usd_per_gib_month, GIB_MONTH),
        given_price(target.traffic_usd_per_gib, "GiB"),
    )


def locate(target: Target, candidate: Candidate, rivals: Sequence[Candidate]) -> Location:
    """Return where a candidate is billed. `rivals` are the candidates that kafkabench builds."""
    if not candidate.is_built and rivals:
        beside = locate(target, rivals[0], rivals)
        if named_cloud(target, candidate) in (None, beside.cloud.name):
            return beside
    # Trials run in one zone to save money, unless the study compares one zone with several.
    is_chosen = candidate.is_built and any(each.provider.zone_count > 1 for each in rivals)
    cloud, region = place_of(target, candidate)
    return _at(cloud, region, candidate.provider.zone_count if is_chosen else None, target)


def instead_of_own_machines(cloud: Cloud, target: Target) -> Location:
    """Return a location on a cloud, without the prices that the target gives for its own site."""
    of_site = (BETWEEN_ZONES, OBJECT_STORAGE)
    without = {
        "storage_usd_per_gib_month": None,
        "traffic_usd_per_gib": None,
        "prices": {item: usd for item, usd in target.prices.items() if item not in of_site},
        "price_list": [
            r for r in target.price_list if r.item not in of_site or r.cloud or r.region
        ],
    }
    return _at(cloud, target.region or cloud.region, None, target.model_copy(update=without))
