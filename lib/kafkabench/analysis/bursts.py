"""Bursts: rates that burst bandwidth or the page cache made possible, and that cannot last."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from kafkabench.catalog.instances import instance_type
from kafkabench.store.allowances import above_baseline
from kafkabench.store.entries import Entry

BURST_SHARE = 1.05  # of a baseline allowance


class Burst(StrEnum):
    """The kinds that the `burst` column lists."""

    NETWORK = "network"
    EBS = "ebs"
    VOLUME = "volume"
    PAGE_CACHE = "page cache"


def _payload_above_baseline(entry: Entry) -> bool:
    """Return whether the payload alone exceeded the brokers' baseline bandwidth.

    This is for trials with no samples. Spread evenly and before replication, the payload is the
    least that each broker carried.
    """
    candidate, trial = entry.candidate, entry.trial
    kind = instance_type(candidate.factors.get("instance_type", candidate.name))
    compressed = trial.settings.get("compression.type", "none") != "none"
    if not kind or not candidate.brokers or compressed:
        return False
    least = max(role.mib_per_s or 0 for role in trial.roles) / candidate.brokers
    return least > BURST_SHARE * kind.limits["network_baseline"]


def _bursts(entry: Entry) -> Iterator[Burst]:
    yield from map(Burst, above_baseline(entry.trial, BURST_SHARE, entry.candidate.managed_type))
    if not entry.trial.usage and _payload_above_baseline(entry):
        yield Burst.NETWORK
    if entry.trial.page_cache == "not passed":
        yield Burst.PAGE_CACHE


def burst_text(entry: Entry) -> str | None:
    """Return a trial's value in the `burst` column."""
    return ", ".join(dict.fromkeys(_bursts(entry))) or None


def burst_kinds(texts: Iterable[str]) -> list[str]:
    """Return each kind of burst that these values of the `burst` column list, once."""
    return list(dict.fromkeys(kind for text in texts for kind in text.split(", ")))
