"""What a bill assumes, in words."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.billing.bill import Bill
from kafkabench.analysis.billing.ratio import RatioSource
from kafkabench.report.words import count, listed
from kafkabench.study import list_prices
from kafkabench.study.instances import instance_types
from kafkabench.study.target import Target


def duration(seconds: float) -> str:
    """A retention, in its largest whole unit."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return count(int(seconds // length), unit)
    return f"{seconds:,g} seconds"


def peak(target: Target) -> str:
    if target.mib_per_s:
        return f"{target.mib_per_s:,g} MiB/s"
    return f"{target.records_per_s:,} records/s"


def _demand(bill: Bill) -> Iterator[str]:
    target = bill.target
    yield (
        f"The peak is {peak(target)} before compression, and the average {target.average_pct:g}% "
        f"of that. Brokers are sized for the peak with {target.headroom_pct:g}% headroom"
        + ("." if target.survive == "nothing" else f", after the loss of a {target.survive}.")
    )
    zones = listed(count(int(zones), "zone") for zones in bill.table["zones"])
    readers = "the nearest replica" if target.follower_fetch else "the leaders"
    yield (
        f"Clients are spread evenly over {zones}, with {count(target.replicas, 'replica')} "
        f"and {count(target.consumer_groups, 'consumer group')} reading from {readers}."
    )
    if target.retention:
        kept = duration(target.retention)
        yield f"Records are kept for {kept}, on disks that are {target.disk_fill_pct:g}% full."
    else:
        yield "With no retention, storage is the study's own volumes."
    if target.compression_ratio:
        yield f"Compression shrinks records {target.compression_ratio:g} times, as the target says."


def _prices(bill: Bill) -> Iterator[str]:
    target, table = bill.target, bill.table
    if target.broker_usd_per_hour is not None and table["brokers"].notna().any():
        yield f"A broker costs ${target.broker_usd_per_hour:g} an hour, as the target says."
    elif table["instance_type"].notna().any():
        kind = instance_types()[table["instance_type"].dropna().iloc[0]]
        yield (
            "Machines that the study or run does not price are assumed to cost their on-demand "
            f"price in {kind.region} on {kind.price_date}."
        )
    storage, traffic = target.storage_usd_per_gib_month, target.traffic_usd_per_gib
    if storage is not None:
        yield f"Storage costs ${storage:g} a GiB-month, as the target says."
    elif table["storage_usd"].any():
        price = list_prices.EBS_GIB_MONTH["gp3"]
        yield (
            "Storage that the study does not price is assumed at us-east-1's list price: "
            f"${price:g} a GiB-month for gp3."
        )
    if traffic is not None:
        yield f"Traffic between zones costs ${traffic:g} a GiB, as the target says."
    elif table["cross_zone_mib_per_s"].any():
        price = list_prices.BETWEEN_ZONES_GIB
        yield f"Traffic between zones is assumed at ${price:g} a GiB, unless the study prices it."
    if target.managed:
        yield "On MSK Standard, replication between zones is free."


def notes(table: pd.DataFrame) -> list[str]:
    """Each sentence of a bill's `note` column, once."""
    lines = table["note"].dropna().str.split("\n").explode()
    return list(filter(None, lines.unique()))


def assumptions(bill: Bill) -> list[str]:
    """A sentence for each thing that the figures take for granted."""
    left_out = [
        "A month is 730 hours. Left out: clients' machines, root volumes, public addresses, "
        "discounts, tax and people's time."
    ]
    if (bill.table["ratio_source"] == RatioSource.ASSUMED).any():
        left_out.append("Without a measured ratio, record keys, headers and framing are left out.")
    return [*_demand(bill), *_prices(bill), *left_out]
