"""A target converted to bytes: cross-zone traffic, stored data, and the load on each broker."""

from dataclasses import dataclass

from kafkabench.study.prices import HOURS_PER_MONTH, followers_in_other_zones
from kafkabench.study.target import Target

_GIB_A_MONTH = 3600 * HOURS_PER_MONTH / 1024  # at one MiB/s


def gib_a_month(mib_per_s: float) -> float:
    return mib_per_s * _GIB_A_MONTH


@dataclass(frozen=True)
class Demand:
    """A target, together with its number of zones, its rate in bytes and its compression ratio."""

    target: Target
    zones: int
    payload_mib_per_s: float  # at the peak, before compression
    compression_ratio: float
    sent_ratio: float | None = None  # of the producers, if the brokers recompress

    @property
    def sent_per_stored_byte(self) -> float:
        return self.compression_ratio / self.sent_ratio if self.sent_ratio else 1

    @property
    def sized_for_mib_per_s(self) -> float:
        """The compressed peak, with its headroom."""
        headroom = 1 + self.target.headroom_pct / 100
        return self.payload_mib_per_s / self.compression_ratio * headroom

    @property
    def average_mib_per_s(self) -> float:
        """The compressed average, on which traffic and storage are paid."""
        return self.payload_mib_per_s / self.compression_ratio * self.target.average_pct / 100

    @property
    def stored_gib(self) -> float | None:
        """The size of all replicas, without free space. It is None if there is no retention."""
        if self.target.retention is None:
            return None
        return self.average_mib_per_s * self.target.retention * self.target.replicas / 1024

    @property
    def provisioned_gib(self) -> float | None:
        stored = self.stored_gib
        return None if stored is None else stored * 100 / self.target.disk_fill_pct

    @property
    def replication_across_zones(self) -> float:
        """The MiB/s sent to followers that are not in their leader's zone."""
        return self.average_mib_per_s * followers_in_other_zones(self.target.replicas, self.zones)

    @property
    def clients_across_zones(self) -> float:
        """The MiB/s between clients and brokers that are in different zones."""
        serving = min(self.target.replicas, self.zones) if self.target.follower_fetch else 1
        producers = self.sent_per_stored_byte * (self.zones - 1) / self.zones
        consumers = self.target.consumer_groups * (self.zones - serving) / self.zones
        return self.average_mib_per_s * (producers + consumers)

    def through_disk(self, mib_per_s: float) -> float:
        """Return the produce rate that one broker supports if its disk writes `mib_per_s`."""
        return mib_per_s / self.target.replicas

    def through_network(self, mib_per_s: float) -> float:
        """Return the produce rate that one broker supports if its link carries `mib_per_s`."""
        clients = max(self.target.consumer_groups, self.sent_per_stored_byte)
        return mib_per_s / (clients + self.target.replicas - 1)
