"""What limited each trial, and whether its rate was a burst. The thresholds stand here, and in docs/method.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from kafkabench.store.records import Trial, Usage
from kafkabench.store.tables import Entry
from kafkabench.study.instances import instance_types

THROTTLE_MS = 5  # on average, for each request
ACHIEVED_SHARE = 0.98
LINK_SHARE = 0.85
DISK_BUSY_PCT = 85
DISK_WAIT_PCT = 20
CPU_FULL_SHARE = 0.85
THREAD_FULL_PCT = 90
DOMINANT_SHARE = 0.8  # of the CPU that brokers and load use together on one machine
HANDLER_IDLE_PCT = 10
BURST_SHARE = 1.05
LOAD_GENERATOR = "load generator"


@dataclass(frozen=True)
class Limit:
    name: str
    evidence: str


def _asked_for(trial: Trial) -> Iterator[Limit]:
    for role in trial.roles:
        if (role.throttle_ms or 0) >= THROTTLE_MS:
            yield Limit(
                "quota", f"The brokers held each {role.role} request back by {role.throttle_ms:,.0f} ms on average."
            )
    first = trial.roles[0]
    if (
        first.offered_per_s
        and trial.held is not False
        and (first.records_per_s or 0) >= ACHIEVED_SHARE * first.offered_per_s
    ):
        yield Limit("offered rate", f"It kept up with the {first.offered_per_s:,.0f} records/s that it was offered.")


def _network(host: Usage) -> Iterator[Limit]:
    seen, limit = host.typical, host.limits.get("network")
    moved = max(seen.get("net_in_mib_per_s", 0), seen.get("net_out_mib_per_s", 0))
    where = f"load host {host.host}" if host.roles == ["load"] else host.host
    if limit and moved >= LINK_SHARE * limit:
        yield Limit("network", f"The link of {where} carried {moved:,.1f} of its {limit:,.1f} MiB/s.")
    elif seen.get("allowance_exceeded_per_s", 0) > 0 and moved >= LINK_SHARE * host.limits.get("network_baseline", 0):
        yield Limit("network", f"EC2 held back packets of {where} in most seconds, at {moved:,.1f} MiB/s.")


def _disk(host: Usage) -> Iterator[Limit]:
    seen = host.typical
    waiting = max(seen.get("io_pressure_pct", 0), seen.get("cpu_iowait_pct", 0))
    if seen.get("disk_busy_pct", 0) >= DISK_BUSY_PCT and waiting >= DISK_WAIT_PCT:
        moved = seen.get("disk_read_mib_per_s", 0) + seen.get("disk_write_mib_per_s", 0)
        busy = f"{min(seen['disk_busy_pct'], 100):.0f}% busy at {moved:,.1f} MiB/s"
        yield Limit("disk", f"The volume of {host.host} was {busy}, and work waited for it {waiting:.0f}% of the time.")


def _processor(host: Usage) -> Iterator[Limit]:
    seen, names = host.typical, {"broker": "broker CPU", "load": LOAD_GENERATOR}
    used = {role: seen.get(f"{role}_cpu_cores", 0) for role in names}
    cores, ours = host.cores or 0, sum(used.values())
    busy = sum(seen.get(f"cpu_{part}_pct", 0) for part in ("user", "system", "steal")) / 100
    given = 1 - seen.get("cpu_steal_pct", 0) / 100  # what the hypervisor takes is not there to be used
    for role, name in names.items():
        if 0 < CPU_FULL_SHARE * given * seen.get(f"{role}_allowed_cores", 0) <= used[role]:
            allowed = f"{seen[f'{role}_allowed_cores']:g} that it may use"
            yield Limit(name, f"On {host.host}, the {role} took {used[role]:.2f} cores of the {allowed}.")
    # A machine that something else keeps busy says nothing about Kafka.
    if cores and busy >= CPU_FULL_SHARE and ours >= given * cores / 2:
        name = next((names[role] for role in names if used[role] >= DOMINANT_SHARE * ours), "shared CPU")
        shares = " and ".join(f"{role} {cores_used:.2f}" for role, cores_used in used.items() if cores_used)
        yield Limit(name, f"The {cores} cores of {host.host} were {busy:.0%} busy: {shares}.")
    for role, name in names.items():
        if (thread := seen.get(f"{role}_thread_pct", 0)) >= THREAD_FULL_PCT * given:
            yield Limit(name, f"On {host.host}, one {role} thread was {min(thread, 100):.0f}% busy.")


def limit_of(trial: Trial) -> Limit:
    """The first cause for which there is evidence, from the most specific to the least."""
    hosts = [usage for usage in trial.usage if usage.roles]
    found = [
        *_asked_for(trial),
        *(limit for look in (_network, _disk, _processor) for host in hosts for limit in look(host)),
    ]
    if found:
        return found[0]
    if not any(host.typical for host in hosts):
        return Limit("unknown", "No host gave samples: that takes Linux, and a trial of over a second.")
    for broker in (usage for usage in trial.usage if usage.typical.get("handler_idle_pct", 100) < HANDLER_IDLE_PCT):
        return Limit(
            "unknown", f"The request handlers of {broker.host} were all busy, but neither CPU nor disk was full."
        )
    return Limit("unknown", "No CPU, thread, disk or link that was sampled was near its limit.")


def _bursts(entry: Entry) -> Iterator[str]:
    trial = entry.trial
    for host in trial.usage:
        seen = host.typical
        moved = {"network": max(seen.get("net_in_mib_per_s", 0), seen.get("net_out_mib_per_s", 0))}
        moved["ebs"] = seen.get("disk_read_mib_per_s", 0) + seen.get("disk_write_mib_per_s", 0)
        yield from (
            name for name in moved if moved[name] > BURST_SHARE * host.limits.get(f"{name}_baseline", float("inf"))
        )
    kind = instance_types().get(entry.candidate.factors.get("instance_type", entry.candidate.name))
    # With no samples: the payload alone, spread evenly and before replication, is the least that each broker carried.
    if (
        kind
        and not trial.usage
        and entry.candidate.brokers
        and trial.settings.get("compression.type", "none") == "none"
    ):
        least = max(role.mib_per_s or 0 for role in trial.roles) / entry.candidate.brokers
        if least > BURST_SHARE * kind.limits["network_baseline"]:
            yield "network"
    if trial.page_cache == "not passed":
        yield "page cache"


def _cpu_s_per_gib(trial: Trial) -> float | None:
    cores = [usage.typical.get("mean_broker_cpu_cores") for usage in trial.usage if "broker" in usage.roles]
    role = trial.roles[0]
    rate = role.mib_per_s
    if trial.driver == "stock" and rate and role.records and role.records_per_s and trial.duration_s:
        rate *= role.records / role.records_per_s / trial.duration_s  # the samples cover its JVM's start as well
    return round(sum(filter(None, cores)) * 1024 / rate, 3) if rate and cores and None not in cores else None


def with_limits(trials: pd.DataFrame, entries: Sequence[Entry]) -> pd.DataFrame:
    """The trial table with its four columns on limits filled in. `entries` are those that it was made from."""
    by_id, rows = {entry.trial.id: entry.trial for entry in entries}, []
    for entry in entries:
        trial = entry.trial
        row = {name: getattr(trial, name) for name in ("bottleneck", "evidence", "burst", "broker_cpu_s_per_gib")}
        row["burst"] = row["burst"] or ", ".join(dict.fromkeys(_bursts(entry))) or None
        if entry.run.study and not trial.source:
            # What a search found is held by definition. Its limit is what stopped the next rate up.
            probe = by_id.get(trial.search_limit or "") if trial.search == "rate" else None
            limit = Limit("unknown", "The trial failed.") if trial.status == "failed" else limit_of(probe or trial)
            evidence = f"At {trial.search_high:,} records/s: {limit.evidence}" if probe else limit.evidence
            row |= {"bottleneck": limit.name, "evidence": evidence, "broker_cpu_s_per_gib": _cpu_s_per_gib(trial)}
        rows += [row] * len(trial.roles)
    found = pd.DataFrame(rows, index=trials.index)
    return trials.assign(**found).astype({"broker_cpu_s_per_gib": "float64"})
