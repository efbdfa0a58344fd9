"""Searches for the highest sustainable rate, or the fewest producers that saturate a cluster."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from kafkabench.load.sustained import CLEAR_MISS
from kafkabench.store.records import HELD_SHARE
from kafkabench.study.loads import Search

SURE_MISSES = 4
LOWEST_SHARE = 1 / 1000  # of the starting rate


@dataclass(frozen=True)
class Probe:
    held: bool
    per_s: float


@dataclass(frozen=True)
class Bracket:
    """A search's final interval: `low` is to be confirmed, and `high` (if any) failed."""

    low: int
    high: int | None
    caveat: str | None = None


Try = Callable[[int, Bracket | None], Probe]


class _RateSearch:
    """The state of a rate search: the highest sustained rate, and the misses at each rate."""

    def __init__(self, search: Search, earlier: int | None) -> None:
        self.search = search
        self.step = 1 + search.precision_pct / 100
        self.estimate = earlier or 0  # of the limit; later, what a saturated probe achieved
        # The factor between one rate and the next. It is small near the estimate, and grows with
        # each move, so that a wrong estimate costs few probes.
        self.stride = self.step if earlier else 2.0
        self.lowest = max(search.first * LOWEST_SHARE, 1)
        self.low = 0  # 0 until a rate is sustained
        self.misses = Counter[int]()

    @property
    def high(self) -> int | None:
        """The lowest rate above `low` with a confirmed miss."""
        believed = (rate for rate, times in self.misses.items() if times > 1 and rate > self.low)
        return min(believed, default=None)

    def is_wide(self, high: int) -> bool:
        return high > max(self.low * self.step, self.low + 1)

    def _may_be_chance(self, high: int) -> bool:
        """Return whether the misses at `high` may be chance, as nothing else confirms them."""
        if self.estimate / self.step < high < self.estimate * self.step**2:
            return False
        near = (times for rate, times in self.misses.items() if high < rate < high * self.step**3)
        return self.misses[high] < SURE_MISSES and not any(times > 1 for times in near)

    def after(self, rate: int, probe: Probe) -> int | None:
        """Record a probe, and return the next rate to try, if any."""
        if probe.held:
            self.low = rate
        else:
            self.misses[rate] += 1 if probe.per_s >= CLEAR_MISS * rate else SURE_MISSES
            if self.misses[rate] == 1:  # retry, since one chance miss could halve the result
                return rate
        high = self.high
        if high and self.low and not self.is_wide(high):
            return high if self._may_be_chance(high) else None
        following = self._above(high) if probe.held else self._below(rate, probe.per_s)
        return following if self.low < following >= self.lowest else None

    def _next_stride(self) -> float:
        stride, self.stride = self.stride, min(self.stride**2, max(self.step, 2))
        return stride

    def _above(self, high: int | None) -> int:
        """Return the rate to try after one that was sustained."""
        most = round(math.sqrt(self.low * high)) if high else self.search.last
        return min(
            max(int(min(self.low * self._next_stride(), most)), self.low + 1), self.search.last
        )

    def _below(self, missed: int, achieved: float) -> int:
        """Return the rate to try after one that was missed."""
        if 0 < achieved < HELD_SHARE * missed:  # a saturated cluster shows its limit
            self.stride, self.estimate = self.step, max(int(achieved), self.low)
            following = int(achieved) if achieved >= self.low + 1 else self._above(missed)
        else:
            least = round(math.sqrt(self.low * missed))
            following = max(math.ceil(missed / self._next_stride()), least)
        return min(max(following, self.low + 1), missed - 1)

    def bracket(self) -> Bracket:
        low, high = self.low, self.high
        if high is None:
            caveat = f"nothing failed, up to {low:,} records/s: the cluster's limit is higher"
            return Bracket(low, None, caveat)
        if self.is_wide(high):
            between = f"between {low:,} and {high:,} records/s"
            return Bracket(low, high, f"the search ran out of time: the limit is {between}")
        return Bracket(low, high)


def _confirm(found: _RateSearch, attempt: Try, in_time: Callable[[], bool]) -> str | None:
    """Confirm the rate in a longer trial, lowering it on a miss. Return why if none holds."""
    bracket = found.bracket()
    for misses in range(1, 100):
        probe = attempt(bracket.low, bracket)
        if probe.held:
            return None
        # Short probes can pass on burst credits, so step down from the rate that was achieved.
        guess = min(bracket.low / found.step**misses, probe.per_s / math.sqrt(found.step))
        bracket = Bracket(int(max(guess, bracket.low / 2)), bracket.low)
        if bracket.low < found.lowest or (misses > 1 and not in_time()):
            break
    return f"no rate was held for the longer trial, down to {bracket.high:,} records/s"


def highest_rate(
    search: Search, attempt: Try, in_time: Callable[[], bool], earlier: int | None = None
) -> str | None:
    """Bracket the highest rate and confirm it. Return None on success, or else the reason.

    `earlier` is the result of the same search on an earlier cluster, from which this one starts.
    """
    found = _RateSearch(search, earlier)
    rate: int | None = min(earlier or search.first, search.last)
    while rate and in_time():
        rate = found.after(rate, attempt(rate, None))
    if found.low:
        return _confirm(found, attempt, in_time)
    if found.high:
        return f"no rate was held, down to {found.high:,} records/s"
    return "the search ran out of time"


def enough_clients(search: Search, attempt: Try, in_time: Callable[[], bool]) -> str | None:
    """Add producers until two steps gain nothing, then confirm the fewest near the best rate."""
    step, rates, flat = 1 + search.precision_pct / 100, dict[int, float](), 0
    count = search.first
    while flat < 2 and count not in rates and in_time():
        best = max(rates.values(), default=0)
        rates[count] = attempt(count, None).per_s
        flat = 0 if rates[count] > best * step else flat + 1
        count = min(math.ceil(count * 1.5), search.last)
    if not any(rates.values()):
        return "no probe gave a rate"
    fewest = min(count for count, rate in rates.items() if rate * step >= max(rates.values()))
    caveat = None if flat >= 2 else f"throughput had not stopped rising at {max(rates)} producers"
    attempt(fewest, Bracket(fewest, max(rates) if flat >= 2 else None, caveat))
    return None
