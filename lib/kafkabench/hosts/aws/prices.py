"""The price items of a run on AWS.

A price comes from the study's `price`, else from its own price list, else from the Price List API,
else from the bundled list of the same region.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.catalog.clouds import clouds
from kafkabench.catalog.price_list import BETWEEN_ZONES, Price, PriceList
from kafkabench.errors import InputError
from kafkabench.hosts.aws.api import client, listing
from kafkabench.hosts.provider import MachineGroup
from kafkabench.store.records import now
from kafkabench.study.candidates import Volume
from kafkabench.study.prices import PriceItem, followers_in_other_zones
from kafkabench.study.providers import Aws
from kafkabench.study.target import Target

_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
}


@cache
def _price_list(profile: str | None) -> object:
    """Return a cached Price List client, or None if the API cannot be reached."""
    with suppress(BotoCoreError, ClientError):
        pricing = client("pricing", "us-east-1", profile, patient=False)
        pricing.describe_services(ServiceCode="AmazonEC2", MaxResults=1)
        return pricing
    return None


@cache
def listed_price(region: str, profile: str | None, **fields: str) -> float | None:
    """Return the On-Demand price of the product with these fields, if exactly one matches."""
    terms = [
        {"Type": "TERM_MATCH", "Field": k, "Value": v}
        for k, v in (fields | {"regionCode": region}).items()
    ]
    with suppress(BotoCoreError, ClientError):
        pricing = _price_list(profile)
        products = (
            listing(pricing, "get_products", "PriceList[]", ServiceCode="AmazonEC2", Filters=terms)
            if pricing
            else []
        )
        prices = {
            float(dimension["pricePerUnit"].get("USD", 0))
            for product in products
            for term in json.loads(product)["terms"].get("OnDemand", {}).values()
            for dimension in term["priceDimensions"].values()
        } - {0}
        return prices.pop() if len(prices) == 1 else None
    return None


def _item(what: str, amount: float, price: Price, **keys: object) -> PriceItem:
    origin = {"source": price.source, "date": price.date, "assumed": price.assumed}
    return PriceItem.model_validate({"what": what, "amount": amount} | origin | keys)


@dataclass(frozen=True)
class Pricer:
    """Prices whatever the study's own items leave out, for the servers or for the load hosts."""

    spec: Aws
    target: Target | None
    given: list[PriceItem]
    key: str  # where the study gives those items

    @cached_property
    def _prices(self) -> PriceList:
        cloud, region = clouds()[self.spec.kind], self.spec.region
        return self.target.price_list_of(cloud, region) if self.target else PriceList(cloud, region)

    def _is_given(self, what: str) -> bool:
        """An item named `volume` or `traffic` replaces all whose names start with that word."""
        names = {"cluster", what.lower(), what.split()[0]}
        return any(item.name in names for item in self.given)

    def _price(self, item: str, what: str, **fields: str) -> Price:
        """Return an item's price. `fields` identify it in the Price List API."""
        spec, price = self.spec, self._prices.get(item)
        if price and not price.assumed:
            return price
        if fields and (listed := listed_price(spec.region, spec.profile, **fields)):
            return Price(listed, "", "AWS Price List", f"{now():%Y-%m-%d}")
        if price:
            source = f"{spec.region} list price shipped with kafkabench"
            return Price(price.usd, price.unit, source, price.date, assumed=True)
        raise InputError(
            f"No price is known for {item} in {spec.region}. Add {{what: {what}}} to {self.key}"
            + (", or use credentials that may call pricing:GetProducts." if fields else ".")
        )

    def _machines(self, group: MachineGroup) -> PriceItem:
        name, what = group.instance_type or "", f"{group.role}, amount: DOLLARS_AN_HOUR"
        price = self._price(name, what, instanceType=name, **_PLAIN_LINUX)
        source = price.source + "; on demand, so at most this for spot" * self.spec.spot
        return _item(group.role, price.usd, price, count=group.count, source=source)

    def volumes(self, volumes: Iterable[Volume], machine_count: int) -> Iterator[PriceItem]:
        """Yield an item for each EBS volume."""
        what = "volume, amount: DOLLARS, per: month"
        for volume in volumes:
            kind, disk, name = volume.disk_type, volume.provisioned, f"volume {volume.name}"
            if kind and not self._is_given(name):
                fields = {"productFamily": "Storage", "volumeApiName": kind.name}
                parts = [(self._price(kind.item("storage"), what, **fields), disk.gib)]
                parts += [(self._price(item, what), count) for item, count in kind.extras(disk)]
                least_sure = max((price for price, _ in parts), key=lambda price: price.assumed)
                usd = sum(price.usd * count for price, count in parts)
                yield _item(name, usd, least_sure, count=machine_count * volume.count, per="month")

    def _traffic(
        self, what: str, direction: str, item: str, count: float | None = None, share: float = 1
    ) -> Iterator[PriceItem]:
        name = f"traffic {what}, {direction}"
        if not self._is_given(name):
            price = self._price(item, "traffic, amount: DOLLARS, per: gib")
            yield _item(name, price.usd * share, price, count=count, per="gib", traffic=direction)

    def traffic(self, zones: int, replicas: int) -> Iterator[PriceItem]:
        """Yield the price items for data transfer between Availability Zones.

        A client's leader is in its own zone with probability 1 / `zones`, and followers are spread
        over the other zones.
        """
        if zones > 1:
            elsewhere = 1 - 1 / zones
            copies = followers_in_other_zones(replicas, zones)
            for direction, count in (("produced", elsewhere + copies), ("consumed", elsewhere)):
                yield from self._traffic("between zones", direction, BETWEEN_ZONES, round(count, 4))

    def traffic_to_a_service(self) -> Iterator[PriceItem]:
        """Yield upper bounds on the price of traffic between load hosts and an existing cluster.

        From a VPC created for the run, the traffic crosses the internet. From the user's own
        subnets, it is assumed to cross zones.
        """
        inside, what = bool(self.spec.subnets), "with the cluster"
        yield from self._traffic(what, "produced", BETWEEN_ZONES if inside else "to_internet")
        yield from self._traffic(what, "consumed", BETWEEN_ZONES, share=1 if inside else 0.5)

    def items(self, groups: list[MachineGroup], extras: Iterable[PriceItem]) -> list[PriceItem]:
        """Return the study's items for these machines, with AWS's prices for all that they omit."""
        counts = {group.role: group.count for group in groups}
        given = [
            item.model_copy(update={"count": counts.get(item.name)}) if item.count is None else item
            for item in self.given
        ]
        if not groups:
            return given
        total, root = (
            sum(counts.values()),
            Volume(name="root", kind="ebs", size=self.spec.root_size),
        )
        items = [self._machines(group) for group in groups if not self._is_given(group.role)]
        items += [*given, *extras, *self.volumes([root], total)]
        if self.spec.public_addresses and not self._is_given("public address"):
            price = self._price("public_address", "public address, amount: DOLLARS_AN_HOUR")
            items.append(_item("public address", price.usd, price, count=total))
        return items
