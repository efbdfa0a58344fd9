"""The changes to what is bought: the cluster's size, disks and instance type, or a service."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kafkabench.catalog.disks import disk_types
from kafkabench.catalog.instances import instance_type
from kafkabench.catalog.services import services, sizes_of
from kafkabench.costing.bill import suitable_types
from kafkabench.costing.demand import GIB_A_MONTH
from kafkabench.costing.location import UnbillableError
from kafkabench.costing.savings.planner import BilledCluster, Evidence, Option, Planner, Setting
from kafkabench.costing.storage import INSTANCE_STORE
from kafkabench.study.target import Managed, Target, TargetVolume

_UNMEASURED = (
    "The number of brokers follows from published limits on bandwidth, partitions and disk size. "
    "CPU, memory and latency are not measured: test them first."
)
_MOST_TYPES_TRIED = 3


def _is_whole(cluster: BilledCluster) -> bool:
    """Return whether all the load and data of a cluster that can be changed are known."""
    is_known = cluster.month.demand.stored_gib is not None and not cluster.target.partial
    return is_known and cluster.choice.candidate.is_built


def right_size(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield the cluster with only the brokers and disks that the target needs."""
    target, volume = cluster.target, cluster.target.volume
    if not (target.brokers and _is_whole(cluster)):
        return
    changes: dict[str, object] = {}
    if volume and cluster.row["volume"] != INSTANCE_STORE and cluster.location.cloud.disk:
        changes["volume"] = TargetVolume(type=volume.type, count=volume.count)
    needs, topics = [], cluster.scenario.topics
    written = cluster.month.demand.average * topics.replicas * GIB_A_MONTH
    if gib := written[~topics.is_compacted & np.isnan(topics.retention_s)].sum():
        needs.append(
            "Topics with no retention are sized as they are now. If nothing deletes their "
            f"records, they need {math.ceil(gib):,} GiB more disk each month."
        )
    # Without the limits of its machines, nothing shows that fewer brokers would be enough.
    kind = instance_type(cluster.row["instance_type"]) or cluster.service
    if planner.is_machine_known and kind:
        changes["brokers"] = None
        needs.append(_UNMEASURED)
    elif planner.is_machine_known:
        planner.note("The number of brokers stays, because their bandwidth is not known.")
    yield Option(cluster.choice, target.model_copy(update=changes), needs=needs)


def _can_be_replaced(planner: Planner, cluster: BilledCluster) -> bool:
    """Return whether the machines are known ones on a cloud."""
    has_prices = cluster.location.cloud.has_list_prices
    return planner.is_machine_known and has_prices and _is_whole(cluster)


def _with_disks(target: Target, name: str) -> Target:
    kept = target.volume.model_dump(include={"size", "count"}) if target.volume else {}
    volume = TargetVolume.model_construct(type=name, **kept)
    return target.model_copy(update={"volume": volume, "storage_usd_per_gib_month": None})


def disk_type(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield each other type of network disk, except those that are meant for cold data."""
    if not _can_be_replaced(planner, cluster) or cluster.service:
        return
    for kind in disk_types().values():
        is_other = kind.cloud == cluster.location.cloud.name and kind.name != cluster.row["volume"]
        # Nothing shows that hard disks would hold a latency limit.
        if is_other and not kind.is_cold and not (kind.is_hard_disk and cluster.target.p99_ms):
            needs = ["The data moves to the new volumes, one broker at a time."]
            if kind.is_hard_disk:
                needs.append(
                    f"{kind.name} volumes are hard disks. They are slower with many partitions, "
                    "and for consumers that catch up. That is not measured: test it first."
                )
            target = _with_disks(cluster.target, kind.name)
            yield Option(cluster.choice, target, [Setting("volume type", kind.name)], needs)


def _measured_types(planner: Planner, cluster: BilledCluster) -> list[Option]:
    """Return the candidates that ran the same point with the same settings, on another type."""
    own, target = cluster.choice, cluster.target
    return [
        Option(
            replace(other, replaced_codecs=own.replaced_codecs),
            target,
            [Setting("instance type", str(other.candidate.instance_type))],
            ["The brokers are replaced, one at a time."],
            Evidence.MEASURED,
        )
        for other in planner.as_measured(cluster)
        if (other.point, other.candidate.settings) == (own.point, own.candidate.settings)
        and other.candidate.is_built
        and other.candidate.instance_type not in (None, own.candidate.instance_type)
        and not target.instance_type
    ]


def other_instance_type(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield the other types that a run measured, or else the cheapest suitable ones."""
    if not _can_be_replaced(planner, cluster):
        return
    if measured := _measured_types(planner, cluster):
        yield from measured
        return
    target, disk = cluster.target, cluster.row["volume"]
    if cluster.service:
        types = [(size.name, disk) for size in sizes_of(cluster.service.name)]
    else:
        cheapest = suitable_types(cluster.scenario, cluster.location)[:_MOST_TYPES_TRIED]
        types = [(str(offer.type_name), offer.disk.name) for offer in cheapest]
    needs = ["The brokers are replaced, one at a time.", _UNMEASURED]
    if not cluster.service:
        needs.append("The new type may have another CPU architecture, such as Arm.")
    if target.discount_pct.machines and not cluster.service:
        needs.append("The saving assumes that your discount on machines covers the new type.")
    for name, its_disk in types:
        changed, settings = target, [Setting("instance type", name)]
        if its_disk != disk:
            changed = _with_disks(target, its_disk)
            settings.append(Setting("volume type", its_disk))
        is_allowed = its_disk == disk or "disk_type" not in planner.without
        if is_allowed and name != cluster.row["instance_type"]:
            update = {"instance_type": name, "broker_usd_per_hour": None}
            yield Option(cluster.choice, changed.model_copy(update=update), settings, needs)


def as_service(service: BilledCluster) -> Target:
    """Return the target of a managed service's row, with its size and prices as its own."""
    prices = dict.fromkeys(["broker_usd_per_hour", "storage_usd_per_gib_month"])
    if (managed := service.target.managed) is not None:
        prices |= {key: service.row[key] for key in prices if getattr(managed, key) is not None}
    size = {"instance_type": service.row["instance_type"], "managed": None}
    return service.target.model_copy(update=prices | size)


def managed(planner: Planner, cluster: BilledCluster) -> Iterator[Option]:
    """Yield each managed service of the cluster's cloud, or the one that the target names."""
    if not _can_be_replaced(planner, cluster):
        return
    for wanted in [planner.managed] if planner.managed else [Managed(kind=k) for k in services()]:
        service = services()[wanted.kind]
        if service.cloud != cluster.location.cloud.name or service == cluster.service:
            continue
        if cluster.target.brokers:
            planner.note("managed is not in the plan, because the number of brokers stays.")
            return
        if cluster.scenario.topics.replicas.max() > (service.most_replicas or math.inf):
            planner.note(f"{service.title} is not in the plan, because it has fewer replicas.")
            continue
        update = {"managed": wanted, "volume": None, "controllers": None}
        try:
            offered = planner.billed(cluster.choice, cluster.target.model_copy(update=update))
        except UnbillableError as error:
            planner.note(f"{service.title} has no bill: {error}.")
            continue
        needs = [
            "A new cluster, to which the data and every client must be moved. Both clusters are "
            "billed during the move.",
            _UNMEASURED,
        ]
        if not cluster.service:
            needs.append("Replication between zones is free there. Some settings are fixed.")
        yield Option(
            cluster.choice,
            as_service(offered),
            [Setting("service", f"{service.title}, with {offered.row['instance_type']} brokers")],
            needs,
            replaces=["disk_type", "instance_type", *["tiered_storage"] * (not service.disk)],
        )
