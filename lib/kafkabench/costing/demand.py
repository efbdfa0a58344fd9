"""A target converted to bytes: cross-zone traffic, stored data, and the load on the brokers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kafkabench.costing.topics import PerTopic, Topics
from kafkabench.study.prices import HOURS_PER_MONTH, followers_in_other_zones
from kafkabench.study.target import Target

GIB_A_MONTH = 3600 * HOURS_PER_MONTH / 1024  # at one MiB/s


def _replaced(values: PerTopic, by_index: Mapping[int, float]) -> PerTopic:
    result = np.array(values, dtype=float)
    result[list(by_index)] = list(by_index.values())
    return result


@dataclass(frozen=True)
class Demand:
    """A target in a number of zones, with each topic's rate after compression.

    The properties that are arrays have a value for each topic. The others are the cluster's.
    """

    target: Target
    topics: Topics
    zones: int
    peak_mib_per_s: PerTopic
    compression_ratio: float  # of all topics together
    stated_gib: PerTopic  # the size of one replica, where the target gives it
    partition_replicas: float
    sent_per_stored_byte: float = 1  # not 1 if the brokers recompress
    # The shares of bytes that cross zones, by topic index, where they were measured.
    producers_crossing: Mapping[int, float] = field(default_factory=dict)
    consumers_crossing: Mapping[int, float] = field(default_factory=dict)

    @cached_property
    def average(self) -> PerTopic:
        """The average MiB/s, on which traffic and storage are paid."""
        return self.peak_mib_per_s * self.topics.average_share

    def gib_within(self, retention_s: PerTopic) -> PerTopic:
        """Return the size of one copy of the records that a retention keeps, in whole segments."""
        return self.average * retention_s / 1024 + self.topics.overhead_gib

    @cached_property
    def copy_gib(self) -> PerTopic:
        """The size of one copy of all retained records. It is NaN if there is no retention."""
        retained = self.gib_within(self.topics.retention_s)
        return np.where(np.isnan(self.stated_gib), retained, self.stated_gib)

    @cached_property
    def disk_gib(self) -> PerTopic:
        """The size of all replicas on the brokers' disks, without free space."""
        topics = self.topics
        local = np.minimum(self.copy_gib, self.gib_within(topics.local_retention_s))
        return np.where(topics.is_tiered, local, self.copy_gib) * topics.replicas

    @cached_property
    def tiered_gib(self) -> PerTopic:
        """The size in object storage. Kafka uploads a segment when it closes, so all is there."""
        return np.where(self.topics.is_tiered, self.copy_gib, 0)

    @cached_property
    def producers_across_zones(self) -> PerTopic:
        """The MiB/s from producers to leaders in other zones. Keys decide their partitions."""
        share = np.where(self.topics.rack_aware, self.topics.keyed_share, 1)
        crossing = _replaced(share * (self.zones - 1) / self.zones, self.producers_crossing)
        return self.average * self.sent_per_stored_byte * crossing

    @cached_property
    def replication_across_zones(self) -> PerTopic:
        """The MiB/s sent to followers that are not in their leader's zone."""
        followers: PerTopic = followers_in_other_zones(self.topics.replicas, self.zones)
        return self.average * followers

    @cached_property
    def consumers_across_zones(self) -> PerTopic:
        """The MiB/s from brokers to consumers in other zones."""
        topics = self.topics
        serving: PerTopic = np.where(
            topics.follower_fetch, np.minimum(topics.replicas, self.zones), 1
        )
        crossing = _replaced((self.zones - serving) / self.zones, self.consumers_crossing)
        return self.average * topics.groups * crossing

    @cached_property
    def cross_zone_mib_per_s(self) -> float:
        clients = self.producers_across_zones + self.consumers_across_zones
        return float((clients + self.replication_across_zones).sum())

    @cached_property
    def stored_gib(self) -> float | None:
        """The sum of `disk_gib`, or None if there is no retention."""
        total = float(self.disk_gib.sum())
        return None if math.isnan(total) else total

    @property
    def provisioned_gib(self) -> float | None:
        """The stored data with its free space."""
        stored = self.stored_gib
        return None if stored is None else stored * 100 / self.target.disk_fill_pct

    def _with_headroom(self, copies: PerTopic | float) -> float:
        return float((self.peak_mib_per_s * copies).sum()) * (1 + self.target.headroom_pct / 100)

    @cached_property
    def sized_for_mib_per_s(self) -> float:
        """The compressed peak, with its headroom, as are the next three."""
        return self._with_headroom(1)

    @cached_property
    def read_mib_per_s(self) -> float:
        return self._with_headroom(self.topics.groups)

    @cached_property
    def disk_mib_per_s(self) -> float:
        return self._with_headroom(self.topics.replicas)

    @cached_property
    def network_mib_per_s(self) -> float:
        """What all brokers send or receive, whichever is more. An upload is one more reader."""
        topics, followers = self.topics, self.topics.replicas - 1
        sent = self._with_headroom(topics.groups + followers + topics.is_tiered)
        return max(sent, self._with_headroom(self.sent_per_stored_byte + followers))

    @cached_property
    def loss(self) -> str:
        return self.target.loss
