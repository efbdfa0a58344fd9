"""Detection of trials that exceeded a machine's baseline network or disk bandwidth."""

import math
from collections.abc import Iterator
from typing import Literal

from kafkabench.catalog.instances import instance_type
from kafkabench.store.records import Trial

Allowance = Literal["network", "ebs", "volume"]


def above_baseline(trial: Trial, share: float, managed_type: str | None) -> Iterator[Allowance]:
    """Yield each baseline allowance of which the trial used more than `share`.

    Managed brokers cannot be sampled, so they get the limits of the EC2 type `managed_type`. The
    clients' write rate counts as disk traffic too, because the page cache delays writes.
    """
    written = trial.each_broker_mib_per_s or 0
    for host in trial.usage:
        if host.network_mib_per_s > share * host.limits.get("network_baseline", math.inf):
            yield "network"
        for name in ("ebs", "volume"):
            if max(host.disk_mib_per_s, written) > share * host.limits.get(
                f"{name}_baseline", math.inf
            ):
                yield name
    kind = instance_type((managed_type or "").removeprefix("kafka."))
    for name in ("network", "ebs") if kind else ():
        if kind and written > share * kind.limits[f"{name}_baseline"]:
            yield name  # type: ignore[misc]
