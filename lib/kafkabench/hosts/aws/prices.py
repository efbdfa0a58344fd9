"""What AWS charges for a cluster: from the study, else the Price List API, else the table that ships."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from botocore.exceptions import BotoCoreError, ClientError

from kafkabench.errors import InputError
from kafkabench.hosts.aws.api import client, listing
from kafkabench.hosts.provider import Group
from kafkabench.store.records import now
from kafkabench.study.candidates import Volume
from kafkabench.study.instances import instance_types
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import Aws
from kafkabench.study.values import GIB

# Dollars in us-east-1, not checked against AWS's own list, and so always labelled as assumed.
_EBS_GB_MONTH = {"gp2": 0.10, "gp3": 0.08, "io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015}
_IOPS_MONTH = {"gp3": 0.005, "io1": 0.065, "io2": 0.065}
_GP3_MIB_PER_S_MONTH = 0.04
_GP3_INCLUDED_IOPS, _GP3_INCLUDED_MIB_PER_S = 3000, 125
_BETWEEN_ZONES_GB = 0.02  # a cent out and a cent in
_PUBLIC_ADDRESS_HOUR = 0.005
_ASSUMED = {"assumed": True, "source": "us-east-1 list price shipped with kafkabench"}


@cache
def _price_list(profile: str | None) -> object:
    """None if it cannot be reached, which is found out once."""
    with suppress(BotoCoreError, ClientError):
        pricing = client("pricing", "us-east-1", profile, patient=False)
        pricing.describe_services(ServiceCode="AmazonEC2", MaxResults=1)
        return pricing
    return None


@cache
def listed_price(region: str, profile: str | None, **fields: str) -> float | None:
    """None unless exactly one on-demand price matches."""
    terms = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in (fields | {"regionCode": region}).items()]
    with suppress(BotoCoreError, ClientError):
        pricing = _price_list(profile)
        products = (
            listing(pricing, "get_products", "PriceList[]", ServiceCode="AmazonEC2", Filters=terms) if pricing else []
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


def machines(spec: Aws, group: Group) -> PriceItem:
    name = group.instance_type or ""
    fields = {"operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used"}
    if amount := listed_price(spec.region, spec.profile, instanceType=name, **fields):
        item = PriceItem(what=group.role, count=group.count, amount=amount, **_checked())
    elif (shipped := instance_types().get(name)) and shipped.region == spec.region:
        item = PriceItem(
            what=group.role, count=group.count, amount=shipped.usd_per_hour, date=shipped.price_date, **_ASSUMED
        )
    else:
        key = "load_generators.price" if group.role == "load" else "the candidate's price"
        raise InputError(
            f"No price is known for {name} in {spec.region}. Add {{what: {group.role}, amount: DOLLARS_AN_HOUR}} to "
            f"{key}, or use credentials that may call pricing:GetProducts."
        )
    return (
        item.model_copy(update={"source": f"{item.source}; on demand, so at most this for spot"}) if spec.spot else item
    )


def volume(spec: Aws, wanted: Volume, machine_count: int) -> PriceItem:
    listed = listed_price(spec.region, spec.profile, productFamily="Storage", volumeApiName=wanted.type)
    free_iops = _GP3_INCLUDED_IOPS if wanted.type == "gp3" else 0
    extras = max((wanted.iops or 0) - free_iops, 0) * _IOPS_MONTH.get(wanted.type, 0)
    extras += max((wanted.mib_per_s or 0) - _GP3_INCLUDED_MIB_PER_S, 0) * _GP3_MIB_PER_S_MONTH
    amount = (listed or _EBS_GB_MONTH[wanted.type]) * (wanted.size or 0) / GIB + extras
    source = _checked() if listed and not extras else _ASSUMED
    return PriceItem(
        what=f"volume {wanted.name}", count=machine_count * wanted.count, amount=amount, per="month", **source
    )


def per_machine(spec: Aws, count: int) -> Iterator[PriceItem]:
    yield volume(spec, Volume(name="root", kind="ebs", size=spec.root_size), count)
    if spec.public_addresses:
        yield PriceItem(what="public address", count=count, amount=_PUBLIC_ADDRESS_HOUR, **_ASSUMED)


def traffic(zones: int, replicas: int) -> Iterator[PriceItem]:
    """Clients meet a leader in another zone all but one time in `zones`; followers are spread over the others."""
    if zones > 1:
        elsewhere = 1 - 1 / zones
        copies = replicas - -(-replicas // zones)
        for direction, count in (("produced", elsewhere + copies), ("consumed", elsewhere)):
            given = {"count": round(count, 4), "amount": _BETWEEN_ZONES_GB, "per": "gb", "traffic": direction}
            yield PriceItem(what=f"traffic between zones, {direction}", **given, **_ASSUMED)
