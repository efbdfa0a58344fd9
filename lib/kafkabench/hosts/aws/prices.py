"""AWS prices: from the study, else from the Price List API, else from the bundled price table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.errors import InputError
from kafkabench.hosts.aws.api import client, listing
from kafkabench.hosts.provider import MachineGroup
from kafkabench.store.records import now
from kafkabench.study.candidates import Volume
from kafkabench.study.instances import instance_types
from kafkabench.study.list_prices import (
    BETWEEN_ZONES_GIB,
    EBS_GIB_MONTH,
    TO_INTERNET_GIB,
    ebs_extras_month,
)
from kafkabench.study.prices import PriceItem, followers_in_other_zones
from kafkabench.study.providers import Aws
from kafkabench.study.values import GIB

_PUBLIC_ADDRESS_HOUR = 0.005
_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
}
_ASSUMED = {"assumed": True, "source": "us-east-1 list price shipped with kafkabench"}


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


def _checked() -> dict[str, str]:
    return {"source": "AWS Price List", "date": f"{now():%Y-%m-%d}"}


def machines(spec: Aws, group: MachineGroup) -> PriceItem:
    """Return the price item for a group's instances."""
    name = group.instance_type or ""
    listed = listed_price(spec.region, spec.profile, instanceType=name, **_PLAIN_LINUX)
    shipped = instance_types().get(name)
    if listed:
        item = PriceItem(amount=listed, **_checked())
    elif shipped and shipped.region == spec.region:
        item = PriceItem(amount=shipped.usd_per_hour, date=shipped.price_date, **_ASSUMED)
    else:
        key = "load_generators.price" if group.role == "load" else "the candidate's price"
        raise InputError(
            f"No price is known for {name} in {spec.region}. "
            f"Add {{what: {group.role}, amount: DOLLARS_AN_HOUR}} to {key}, "
            "or use credentials that may call pricing:GetProducts."
        )
    source = f"{item.source}; on demand, so at most this for spot" if spec.spot else item.source
    return item.model_copy(update={"what": group.role, "count": group.count, "source": source})


def volume(spec: Aws, wanted: Volume, machine_count: int) -> PriceItem:
    listed = listed_price(
        spec.region, spec.profile, productFamily="Storage", volumeApiName=wanted.type
    )
    extras = ebs_extras_month(wanted)
    amount = (listed or EBS_GIB_MONTH[wanted.type]) * (wanted.size or 0) / GIB + extras
    source = _checked() if listed and not extras else _ASSUMED
    return PriceItem(
        what=f"volume {wanted.name}",
        count=machine_count * wanted.count,
        amount=amount,
        per="month",
        **source,
    )


def per_machine(spec: Aws, count: int) -> Iterator[PriceItem]:
    yield volume(spec, Volume(name="root", kind="ebs", size=spec.root_size), count)
    if spec.public_addresses:
        yield PriceItem(what="public address", count=count, amount=_PUBLIC_ADDRESS_HOUR, **_ASSUMED)


def traffic(zones: int, replicas: int) -> Iterator[PriceItem]:
    """Yield the price items for data transfer between Availability Zones.

    A client's leader is in its own zone with probability 1 / `zones`, and followers are spread over
    the other zones.
    """
    if zones > 1:
        elsewhere = 1 - 1 / zones
        copies = followers_in_other_zones(replicas, zones)
        for direction, count in (("produced", elsewhere + copies), ("consumed", elsewhere)):
            given = {
                "count": round(count, 4),
                "amount": BETWEEN_ZONES_GIB,
                "per": "gib",
                "traffic": direction,
            }
            yield PriceItem(what=f"traffic between zones, {direction}", **given, **_ASSUMED)


def traffic_to_a_service(spec: Aws) -> Iterator[PriceItem]:
    """Yield upper bounds on the data transfer prices between load hosts and an existing cluster.

    From a VPC created for the run, the traffic crosses the internet. From the user's own subnets,
    it is assumed to cross zones.
    """
    prices = {"produced": TO_INTERNET_GIB, "consumed": BETWEEN_ZONES_GIB / 2}
    if spec.subnets:
        prices = dict.fromkeys(prices, BETWEEN_ZONES_GIB)
    for direction, amount in prices.items():
        what = f"traffic with the cluster, {direction}"
        yield PriceItem(what=what, amount=amount, per="gib", traffic=direction, **_ASSUMED)


def with_aws_prices(
    spec: Aws, groups: list[MachineGroup], given: list[PriceItem], extras: list[PriceItem]
) -> list[PriceItem]:
    """Return the study's price items for these machines, plus AWS prices for anything omitted."""
    counts = {group.role: group.count for group in groups}
    given = [
        item.model_copy(update={"count": counts.get(item.name)}) if item.count is None else item
        for item in given
    ]
    named = {item.name for item in given}
    if "cluster" in named or not groups:  # one price covers the whole cluster
        return given
    instances = [machines(spec, group) for group in groups if group.role not in named]
    others = [*extras, *per_machine(spec, sum(counts.values()))]
    # An item named `volume` or `traffic` replaces all items whose names start with that word.
    unnamed = [item for item in others if not named & {item.name, item.name.split()[0]}]
    return [*instances, *given, *unnamed]
