"""The two searches: the highest rate that is held, and the number of clients past which throughput stops rising."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from kafkabench.store.records import Role, Window
from kafkabench.study.loads import Search

MOST_GROWTH = 0.02  # seconds of queue gained each second
LEAST_ACHIEVED = 0.95
CLEAR_MISS = 0.85  # a probe that achieved less than this share of its rate is believed without a second try
SURE_MISSES = 4
LOWEST_SHARE = 1 / 1000  # of the starting rate


@dataclass(frozen=True)
class Probe:
    held: bool
    per_s: float


@dataclass(frozen=True)
class Bracket:
    """`low` is what a final, longer trial is to confirm. `high` failed, if anything did."""

    low: int
    high: int | None
    doubt: str | None = None


Try = Callable[[int, Bracket | None], Probe]


def _growing(windows: Sequence[Window], duration_s: float) -> bool:
    """Latency from the schedule is the length of the queue, so it rises if and only if that grows."""
    timed = [
        (w.start_s, w.mean_ms / 1000) for w in windows if w.mean_ms is not None and 0.5 < w.start_s < duration_s - 0.5
    ]
    early, late = ([pair for pair in timed if (pair[0] < duration_s / 2) == first] for first in (True, False))
    if not (early and late):
        return False
    (start, before), (end, after) = ([median(column) for column in zip(*half, strict=True)] for half in (early, late))
    return bool(after - before > MOST_GROWTH * (end - start))


def is_held(roles: Sequence[Role], windows: Sequence[Window], duration_s: float, p99_ms: float | None) -> bool:
    """Whether a fixed rate was kept up, with no growing queue or lag. The p99 limit is for the last role's latency."""
    for role in roles:
        wanted = (role.offered_per_s or 0) * LEAST_ACHIEVED
        if (role.records or 0) < wanted * duration_s or (role.records_per_s or 0) < wanted:
            return False
        if role.rate_basis != "summed" and _growing(
            [window for window in windows if window.role == role.role], duration_s
        ):
            return False
    timed = [role for role in roles if role.latency_kind]
    if p99_ms is None or not timed:
        return True
    # With too few records for a p99, the slowest of them must do.
    slowest = max((window.max_ms or 0 for window in windows if window.role == timed[-1].role), default=0)
    return (slowest if timed[-1].p99_ms is None else timed[-1].p99_ms) <= p99_ms


def highest_rate(search: Search, attempt: Try, in_time: Callable[[], bool]) -> str | None:
    """Raise, bisect, confirm. Returns why no rate was confirmed, or None once one is."""
    step, lowest = 1 + search.precision_pct / 100, max(search.first * LOWEST_SHARE, 1)
    low: int | None = None
    high: int | None = None
    rate, misses_at = search.first, Counter[int]()
    while in_time():
        probe = attempt(rate, None)
        if probe.held:
            low = rate
        else:  # one hiccup must not halve the answer, so a near miss gets a second try
            misses_at[rate] += 1 if probe.per_s >= CLEAR_MISS * rate else SURE_MISSES
            if misses_at[rate] == 1:
                continue
        high = min((missed for missed, times in misses_at.items() if times > 1 and missed > (low or 0)), default=None)
        if low is None:
            if (rate := int(min(rate / 2, CLEAR_MISS * probe.per_s or rate))) < lowest:
                break
        elif high is None:
            if low >= search.last:
                break
            rate = min(2 * low, search.last)
        elif high > max(low * step, low + 1):
            rate = max(round(math.sqrt(low * high)), low + 1)
        elif misses_at[high] < SURE_MISSES and not any(
            n > 1 for at, n in misses_at.items() if high < at < high * step**3
        ):
            rate = high  # all below it held, which is what a run of bad luck at that one rate would look like
        else:
            break
    if low is None:
        return f"no rate was held, down to {high:,} records/s" if high else "the search ran out of time"
    for misses in range(1, 100):
        doubt = None
        if high is None:
            doubt = f"nothing failed, up to {low:,} records/s: the cluster's limit is higher"
        elif misses == 1 and high > max(low * step, low + 1):
            doubt = f"the search ran out of time: the limit is between {low:,} and {high:,} records/s"
        if (probe := attempt(low, Bracket(low, high, doubt))).held:
            return None
        # Short probes can pass on credit that a longer hold uses up. What the hold achieved is the best guide.
        high, low = low, int(max(min(low / step**misses, probe.per_s / math.sqrt(step)), low / 2))
        if low < lowest or (misses > 1 and not in_time()):
            break
    return f"no rate was held for the longer trial, down to {high:,} records/s"


def enough_clients(search: Search, attempt: Try, in_time: Callable[[], bool]) -> str | None:
    """Add producers until two steps in a row gain nothing, then confirm the fewest that came near the best."""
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
    doubt = None if flat >= 2 else f"throughput had not stopped rising at {max(rates)} producers"
    attempt(fewest, Bracket(fewest, max(rates) if flat >= 2 else None, doubt))
    return None
