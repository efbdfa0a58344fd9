"""One choice under a target: the demand that results, and what its trials are compared with."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kafkabench.costing.choices import Choice, Estimate, Requirement
from kafkabench.costing.demand import Demand
from kafkabench.costing.ratio import Ratio, RatioSource, ratio_for
from kafkabench.costing.topics import Flags, PerTopic, Topics
from kafkabench.study.target import Target
from kafkabench.study.values import MIB

_OPPOSITE = {"low": "high", "high": "low", "rank_low": "rank_high", "rank_high": "rank_low"}


@dataclass(frozen=True)
class Scenario:
    """A choice, a target and that target's topics. An `end` is the name of a field of Estimate."""

    choice: Choice
    target: Target
    topics: Topics
    # False for a choice with no codec beside others that have one, to which a given ratio belongs.
    uses_given_ratios: bool = True
    _demands: dict[tuple[int, str], Demand] = field(default_factory=dict, compare=False)

    @property
    def has_bytes(self) -> bool:
        """Whether the rate in bytes is known. If it is not, the demand has a rate of 0."""
        return not (self.target.records_per_s and math.isnan(self.choice.record_bytes))

    @cached_property
    def _rates(self) -> PerTopic:
        if self.target.records_per_s and self.has_bytes:
            return np.array([self.target.records_per_s * self.choice.record_bytes / MIB])
        return self.topics.mib_per_s

    @cached_property
    def _given_ratios(self) -> PerTopic:
        return np.where(self.topics.is_reported | self.uses_given_ratios, self.topics.ratio, np.nan)

    @property
    def _measured_ratio(self) -> Estimate | None:
        return self.choice.measured.compression_ratio if self.choice.measured else None

    def present_ratios(self, end: str) -> PerTopic:
        """Return the ratio of each topic's present codec: from the trials, or else as given."""
        codecs, given = self.topics.codec, self._given_ratios
        ratios = np.where((codecs == "none") & np.isnan(given), 1, given)
        for codec, estimate in self.choice.codec_ratios.items():
            at_end = getattr(estimate, end)
            ratios[codecs == codec] = estimate.value if math.isnan(at_end) else at_end
        return ratios

    @cached_property
    def changes_codec(self) -> Flags:
        """The topics whose reported rate is converted from their own codec to the choice's."""
        topics = self.topics
        differs = (topics.codec != "") & (topics.codec != self.choice.stored_codec)
        if self.choice.replaced_codecs is not None:
            differs &= np.isin(topics.codec, self.choice.replaced_codecs)
        is_known = ~np.isnan(self.present_ratios("value")) & bool(self._measured_ratio)
        return np.asarray(topics.is_reported & differs & is_known)

    @cached_property
    def uses_trial_ratio(self) -> Flags:
        """The topics whose rate after compression depends on the choice's ratio."""
        return (~self.topics.is_reported & np.isnan(self._given_ratios)) | self.changes_codec

    @cached_property
    def _other_ratios(self) -> PerTopic:
        """The ratios of the other topics. For a reported rate, it only relates it to the trials."""
        usual = self._measured_ratio.value if self._measured_ratio else 1
        return np.nan_to_num(self._given_ratios, nan=usual)

    @cached_property
    def ratio(self) -> Ratio:
        """The choice's ratio at the target's rate, or why the bill does not need it."""
        if not self.uses_trial_ratio.any():
            is_included = self.topics.is_reported.all()
            return Ratio(Estimate(1), RatioSource.INCLUDED if is_included else RatioSource.TARGET)
        average = self.payloads() * self.topics.average_share
        return ratio_for(self.choice, float(average.sum()))

    @property
    def has_assumed_ratio(self) -> Flags:
        """The topics that have a codec, but whose ratio is not known and is taken as 1."""
        has_codec = ~np.isin(self.topics.codec, ["", "none"]) & self.uses_trial_ratio
        return has_codec & (self.ratio.source is RatioSource.ASSUMED)

    def payloads(self, end: str = "value") -> PerTopic:
        """Return each topic's peak before compression."""
        present = self.present_ratios(_OPPOSITE.get(end, end))
        ratios = np.where(self.changes_codec, present, self._other_ratios)
        return self._rates * np.where(self.topics.is_reported, ratios, 1)

    @cached_property
    def _partition_replicas(self) -> float:
        """The target's partition replicas. If it has no topics, the workload's are the default."""
        of_workload = self.choice.settings.get("partitions", "")
        default = int(of_workload) if of_workload.isdecimal() and not self.target.topics else 0
        partitions = np.nan_to_num(self.topics.partitions, nan=default)
        return float((partitions * self.topics.replicas).sum())

    def demand(self, zones: int, end: str = "value") -> Demand:
        """Return the demand with the measured compression ratio at one end of its interval."""
        if (zones, end) not in self._demands:
            self._demands[zones, end] = self._demand(zones, end)
        return self._demands[zones, end]

    def _demand(self, zones: int, end: str) -> Demand:
        end = end if self.ratio.is_from_trials else "value"
        of_trials = getattr(self.ratio.estimate, end)
        ratios = np.where(self.uses_trial_ratio, of_trials, self._other_ratios)
        payloads = self.payloads(end)
        peaks, sent_ratio = payloads / ratios, self.choice.sent_ratio
        overall = float(payloads.sum() / peaks.sum() if peaks.any() else ratios.mean())
        return Demand(
            self.target,
            self.topics,
            zones,
            peaks,
            overall,
            self.topics.stored_gib,  # another codec does not compress stored records again
            self._partition_replicas,
            overall / sent_ratio if sent_ratio else 1,
            self.choice.producers_crossing,
            self.choice.consumers_crossing,
        )

    @cached_property
    def requirement(self) -> Requirement:
        """The target as one load. Replicas and groups are means by rate, rounded up."""
        target, topics, demand = self.target, self.topics, self.demand(1)
        weights = demand.peak_mib_per_s if demand.peak_mib_per_s.any() else None
        replicas, groups = (
            math.ceil(np.average(each, weights=weights) - 1e-9)
            for each in (topics.replicas, topics.groups)
        )
        is_given = self.ratio.source in (RatioSource.TARGET, RatioSource.INCLUDED)
        return Requirement(
            peak_rate=target.records_per_s or float(self.payloads().sum()),
            in_records=bool(target.records_per_s),
            headroom_pct=target.headroom_pct,
            p99_ms=target.p99_ms,
            replicas=replicas,
            consumer_groups=groups,
            loss=demand.loss,
            is_loss_stated=bool(target.survive),
            is_tiered=bool(topics.is_tiered.any()),
            is_only_a_rate=target.is_only_a_rate,
            compression_ratio=demand.compression_ratio if is_given else None,
        )
