"""The unit prices of one region: the user's own, and then the list prices that ship."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from kafkabench.catalog.clouds import Cloud
from kafkabench.catalog.files import EC2_CLOUD, EC2_TYPES, rows_of
from kafkabench.catalog.services import broker_sizes

BETWEEN_ZONES = "between_zones"
OBJECT_STORAGE = "object_storage"
HOUR, GIB_MONTH = "hour", "GiB-month"


@dataclass(frozen=True)
class Price:
    usd: float
    unit: str
    source: str
    date: str | None = None
    assumed: bool = False  # true of every price that ships, because none comes from its vendor


@cache
def _shipped() -> dict[tuple[str, str], dict[str, Price]]:
    """Return the prices by cloud and region, and then by item. The region "" is every region."""
    lists = defaultdict[tuple[str, str], dict[str, Price]](dict)
    for row in rows_of(EC2_TYPES):
        price = Price(float(row["usd_per_hour"]), HOUR, "karpenter-aws", row["price_date"], True)
        lists[EC2_CLOUD, row["region"]][row["instance_type"]] = price
    for row in rows_of("prices/machines.csv") + rows_of("prices/services.csv"):
        price = Price(float(row["usd"]), row["unit"], row["source"], row["date"] or None, True)
        lists[row["cloud"], row["region"]][row["item"].lower()] = price
    return dict(lists)


@cache
def units() -> dict[str, str]:
    """Return the unit of each item that can have a price."""
    of_services = {size.item: HOUR for size in broker_sizes().values()}
    return of_services | {
        item: price.unit for prices in _shipped().values() for item, price in prices.items()
    }


@cache
def regions() -> dict[str, str]:
    """Return the cloud of each region that has list prices for machines."""
    return {
        region: cloud
        for (cloud, region), prices in _shipped().items()
        if region and any(price.unit == HOUR for price in prices.values())
    }


@dataclass(frozen=True)
class PriceList:
    """The prices of one region. No other region's price is ever used in place of a missing one."""

    cloud: Cloud
    region: str | None
    own: Mapping[str, Price] = field(default_factory=dict)  # the user's, by item in lower case

    def _lists(self) -> Iterable[Mapping[str, Price]]:
        shipped = (_shipped().get((self.cloud.name, each), {}) for each in (self.region or "", ""))
        return [self.own, *shipped]

    def get(self, item: str) -> Price | None:
        """Return the price of an instance type or another item, or None if it has none here."""
        return next(filter(None, (prices.get(item.lower()) for prices in self._lists())), None)
