"""Warns of trials that may mislead, mainly by ending within a burst allowance or the page cache."""

import math
from collections import defaultdict
from collections.abc import Iterator

from kafkabench.catalog.instances import InstanceType, instance_type
from kafkabench.load.planned_trial import PlannedTrial
from kafkabench.planning.expected_ratio import expected_ratio
from kafkabench.planning.trial_sizes import size_of
from kafkabench.report.words import listed, quoted
from kafkabench.study.candidates import Candidate, Volume
from kafkabench.study.loads import Load, Producers
from kafkabench.study.schema import Study
from kafkabench.study.values import GIB, MIB
from kafkabench.study.workloads import Point, Workload

# AWS gives small instances their maximum EBS throughput for 30 minutes a day, and a lower rate for
# proportionally longer. Network credits, which last 5 to 60 minutes, are modelled the same way.
BURST_S = 1800
DIRTY_SHARE = 0.2  # the share of memory that dirty pages may fill before Linux throttles writes
_WITHIN_BURST = (
    "are too short to outlast the burst allowances: that takes about {minutes:,.0f} minutes at "
    "{rate:,.0f} MiB/s on each broker. Measuring within the baseline costs far less: use "
    "search: {{find: rate, within_baseline: true}}."
)
_WITHIN_CACHE = "may write too little to get past the page cache. Lengthen them."
_REPEATS = (
    "have so few sample messages that they may repeat within a batch and compress too well. "
    "Give messages that total at least ten times batch.size."
)


_OVERLOAD = "offer more than the brokers' volumes can write, so the rate will not be held for long."
_WITHIN_MEMORY = (
    "have a backlog that may fit in the brokers' memory, so their disks may not be tested."
)
_VOLUME_BURST_MIB_PER_S = {"gp2": 128, "st1": 250, "sc1": 80}  # approximate; varies with size
_GP2_CREDIT_MIB = 5_400_000 / 4  # operations of 256 KiB
_USUAL_MEMORY = 64 * GIB  # assumed if the instance type is unknown


def _volume_of(load: Load, candidate: Candidate) -> Volume:
    return next(each for each in candidate.volumes if load.volume in (None, each.name))


def _offered_to_a_broker(load: Load, candidate: Candidate) -> float:
    """Return the compressed MiB/s offered to each broker, or infinity if unthrottled."""
    rates = (
        (each.producers.rate or math.inf)
        * each.producers.mean_bytes
        * each.topic.shape(candidate.brokers).replicas
        / expected_ratio(each)
        for each in load.per_topic()
    )
    return sum(rates) / candidate.brokers / MIB


def _overloads(load: Load, candidate: Candidate) -> bool:
    volume, offered = _volume_of(load, candidate), _offered_to_a_broker(load, candidate)
    return 0 < volume.baseline_mib_per_s < offered < math.inf


def _rate_on_a_broker(load: Load, candidate: Candidate, kind: InstanceType) -> float:
    """Return the MiB/s that each broker will write, given its network and volume limits."""
    volume, limits = _volume_of(load, candidate), [kind.limits["network"]]
    if volume.kind == "ebs":
        bursting = _VOLUME_BURST_MIB_PER_S.get(volume.type, 0)
        limits += [kind.limits["ebs"], max(volume.baseline_mib_per_s, bursting * volume.count)]
    return min(_offered_to_a_broker(load, candidate), *limits)


def _drained_after_s(kind: InstanceType, volume: Volume, rate: float) -> float:
    """Return the seconds until this rate exhausts a burst allowance, or 0 if it never does."""
    names = ["network", "ebs"] if volume.kind == "ebs" else ["network"]
    buckets = [
        (
            kind.limits[f"{name}_baseline"],
            (kind.limits[name] - kind.limits[f"{name}_baseline"]) * BURST_S,
        )
        for name in names
    ]
    if volume.bursts:  # an HDD volume's burst bucket equals its size
        credit = _GP2_CREDIT_MIB if volume.type == "gp2" else (volume.size or 0) / MIB
        buckets.append((volume.baseline_mib_per_s, credit * volume.count))
    return min((mib / (rate - baseline) for baseline, mib in buckets if rate > baseline), default=0)


def _repeats(producers: Producers) -> bool:
    """Return whether messages may repeat in a batch, which may hold 10 x batch.size bytes."""
    sample = producers.sample if producers.codec != "none" else None
    return bool(sample and sample.count * sample.mean_bytes < 10 * producers.batch_bytes)


def _warnings(
    study: Study, candidate: Candidate, workload: Workload, points: list[Point]
) -> Iterator[str]:
    loads = [load for point in points for load in point.load.per_topic()]
    # A plan's trials check for repeats themselves, since linger.ms limits their batches.
    if not study.confirmation and any(_repeats(load.producers) for load in loads):
        yield _REPEATS
    kind = instance_type((candidate.instance_type or "").removeprefix("kafka."))
    if any(_overloads(point.load, candidate) for point in points):
        yield _OVERLOAD
    backlogs = [
        load.consumers.backlog
        * load.topic.shape(candidate.brokers).replicas
        / (candidate.brokers * expected_ratio(load))
        for load in loads
        if load.consumers and load.consumers.backlog
    ]
    if backlogs and min(backlogs) < (kind.memory_gib * GIB if kind else _USUAL_MEMORY):
        yield _WITHIN_MEMORY
    if not kind:
        return
    first, pace = points[0], study.planning.mib_per_s * MIB
    sizes = (size_of(PlannedTrial(point, "explore"), pace) for point in points)
    shortest = min(sizes, key=lambda size: (size.seconds, size.produced_bytes))
    seconds, written = shortest.seconds, shortest.produced_bytes
    if first.load.search:
        seconds = first.load.search.hold_s(seconds)
        written = seconds * pace / expected_ratio(first.load)

    warmup = workload.warmup or study.warmup
    warmup_s = warmup.trials * size_of(PlannedTrial(warmup.shorten(first), "warmup"), pace).seconds
    rate = max(_rate_on_a_broker(point.load, candidate, kind) for point in points)
    needed_s = _drained_after_s(kind, _volume_of(first.load, candidate), rate)
    stays_below = first.load.search and first.load.search.within_baseline
    if seconds + warmup_s < needed_s and not stays_below:
        yield _WITHIN_BURST.format(minutes=needed_s / 60, rate=rate)

    on_each_broker = (
        written * first.load.topic.shape(candidate.brokers).replicas / candidate.brokers
    )
    cached = DIRTY_SHARE * kind.memory_gib * GIB
    uses_a_disk = any(_volume_of(load, candidate).kind != "tmpfs" for load in loads)
    if uses_a_disk and on_each_broker < 5 * cached:
        yield _WITHIN_CACHE


def trial_warnings(study: Study) -> list[str]:
    """Return each warning that applies to a study, with the workloads that it concerns."""
    workloads = defaultdict(list)
    for candidate in study.candidates:
        for workload, points in study.points(candidate):
            for warning in _warnings(study, candidate, workload, points):
                workloads[warning].append(quoted(workload.name))
    return [f"Trials of {listed(names)} {warning}" for warning, names in workloads.items()]
