"""Decides whether an offered rate was sustained, after a trial and while a probe is running."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from kafkabench.store.records import HELD_SHARE, Role, Window
from kafkabench.study.loads import Load

MOST_GROWTH = 0.02  # seconds of queue gained each second
CLEAR_MISS = 0.85  # below this share of its rate, a probe is stopped early and is not retried
# When the load ends, a follower takes one more fetch to learn that the last records are committed.
_FOLLOWER_WAIT_S = 0.5
_START_UP_S = 1  # a new client is slow at first, whatever the rate
_FALLING_READINGS = 2
_BATCHING_S = 1  # at a low rate, records that wait to fill a batch look like a queue


def _queue_grows(windows: Sequence[Window], duration_s: float) -> bool:
    """Return whether latency rose from the first half of the trial to the second.

    Latency is measured from the scheduled send time, so it rises exactly when the queue grows.
    """
    timed = [w for w in windows if w.mean_ms is not None and 0.5 < w.start_s < duration_s - 0.5]
    early = [window for window in timed if window.start_s < duration_s / 2]
    late = [window for window in timed if window.start_s >= duration_s / 2]
    if not (early and late):
        return False
    gained_ms = median(w.mean_ms or 0 for w in late) - median(w.mean_ms or 0 for w in early)
    passed_s = median(w.start_s for w in late) - median(w.start_s for w in early)
    return gained_ms / 1000 > MOST_GROWTH * passed_s


def is_held(
    roles: Sequence[Role],
    windows: Sequence[Window],
    duration_s: float,
    p99_ms: float | None,
    *,
    reads_followers: bool = False,
) -> bool:
    """Return whether a fixed rate was sustained, with no growing queue or consumer lag.

    The limit `p99_ms` applies to the last role that has a latency.
    """
    by_role = {role.role: [w for w in windows if w.role == role.role] for role in roles}
    for role in roles:
        wanted = (role.offered_per_s or 0) * HELD_SHARE
        last_wait_s = _FOLLOWER_WAIT_S * (reads_followers and role.role == "consumer")
        least_per_s = wanted * duration_s / (duration_s + last_wait_s) if last_wait_s else wanted
        if (role.records or 0) < wanted * duration_s or (role.records_per_s or 0) < least_per_s:
            return False
        if role.rate_basis != "summed" and _queue_grows(by_role[role.role], duration_s):
            return False
    last = next((role for role in reversed(roles) if role.latency_kind), None)
    if p99_ms is None or last is None:
        return True
    if last.p99_ms is None:  # too few records for a p99, so use the maximum latency
        return all((window.max_ms or 0) <= p99_ms for window in by_role[last.role])
    return last.p99_ms <= p99_ms


class Reading(NamedTuple):
    """A running probe's record counts so far, for all clients."""

    due: int  # by the producers' schedule
    delivered: int  # acknowledged, and read by every group of live consumers
    too_slow: int  # with a latency above the search's `p99_ms`


def has_clearly_failed(readings: Sequence[Reading], load: Load) -> bool:
    """Return whether a running probe can be stopped, because its rate is clearly too high.

    It has failed if more than 1% of all its records are already too slow. It has also failed if it
    is more records behind than it may lack at the end, and is still falling behind. A pause in
    which nothing is delivered does not count as falling behind, since the cluster may catch up.
    """
    rate = load.producers.rate or 0
    recent = [each for each in readings if each.due >= _START_UP_S * rate][-_FALLING_READINGS - 1 :]
    if len(recent) <= _FALLING_READINGS:
        return False
    last, records = recent[-1], rate * (load.duration or 0)
    if last.too_slow > records * (load.groups if load.is_live else 1) / 100:
        return True
    is_falling = all(
        0 < after.delivered - before.delivered < CLEAR_MISS * (after.due - before.due)
        for before, after in pairwise(recent)
    )
    batching_s = _BATCHING_S + float(load.producers.settings.get("linger.ms", 0)) / 1000
    allowed = max((1 - HELD_SHARE) * records, batching_s * rate)
    return is_falling and last.due - last.delivered > allowed
