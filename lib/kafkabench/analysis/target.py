"""Which candidates meet a target, with what headroom, and at what cost a month."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from kafkabench.analysis.cases import (
    KEY,
    count,
    describe,
    interval,
    is_rate_search,
    measured,
    succeeded,
    typical,
)
from kafkabench.store.records import CandidateRecord
from kafkabench.study.drivers import DRIVERS
from kafkabench.study.prices import HOURS_PER_MONTH, Use
from kafkabench.study.target import Target
from kafkabench.study.values import MIB

_FIGURES = ["sustained", "headroom_pct", "p99_ms", "cost_per_month"]
COLUMNS = ["candidate", "workload", "point", "verdict", *_FIGURES, "currency", "why"]
_SAME_RATE = 0.99  # a fixed rate is achieved to within 1%, and counts as that rate


class Meets(StrEnum):
    """The verdicts on a target, best first."""

    YES = "meets"
    UNSURE = "unsure"
    NO = "misses"


@dataclass(frozen=True)
class _Judged:
    verdict: Meets
    why: str = ""


def _figures(trials: pd.DataFrame, role: str, metric: str) -> pd.DataFrame:
    """The rate, p99 and network traffic of each case of a role, with intervals."""
    rows = trials[trials["role"] == role]
    means = typical(rows, ["records_per_s", "mib_per_s", "network_mib_per_s", "p99_ms"])
    traffic = means["network_mib_per_s"].where(means["network_mib_per_s"] > 0, means["mib_per_s"])
    table = pd.DataFrame(
        {"sustained": means[metric], "traffic": traffic, "p99_ms": means["p99_ms"]}
    )
    table = table.join(interval(rows, metric)).join(interval(rows, "p99_ms").add_prefix("p99_"))
    return table.droplevel("role")


def _how_driven(producers: pd.DataFrame) -> pd.DataFrame:
    """Whether each case was `paced`, and whether its rate is only a `floor` under what it can do.

    That is so if the rate was chosen, or set by the load generator, or if a search met no limit.
    """
    rows = succeeded(producers)
    cases = rows.assign(
        missed=rows["held"].eq(False),
        rate_search=is_rate_search(rows),
        open_ended=rows["search_high"].isna(),
    ).groupby(KEY, sort=False)
    paced = cases["offered_per_s"].count() > 0
    chosen = paced & ~cases["rate_search"].any() & ~cases["missed"].any()
    unbounded = (cases["search"].count() > 0) & cases["open_ended"].any()
    floor = chosen | unbounded | describe(rows)["load_limited"]
    return pd.DataFrame({"paced": paced, "floor": floor}).droplevel("role")


def _judge(case: Any, needed: float, most_p99_ms: float | None) -> _Judged:
    if not case.trials:
        return _Judged(Meets.NO, "every trial failed")
    if pd.isna(case.sustained):
        return _Judged(Meets.UNSURE, "only bursts were measured")
    if pd.isna(case.low):
        return _Judged(Meets.UNSURE, "one cluster gives no interval")
    if case.high < needed and not case.floor:
        return _Judged(Meets.NO, "its rate is below the target and its headroom")
    if most_p99_ms and case.p99_low > most_p99_ms:
        if case.paced and case.low <= needed:
            return _Judged(Meets.NO, "its p99 is above the limit at no more than the rate needed")
        why = "its p99 is above the limit, but at a higher rate than is needed"
        return _Judged(Meets.UNSURE, why)
    if case.floor and case.low < needed * _SAME_RATE:
        return _Judged(Meets.UNSURE, "it was not driven to the rate needed")
    if not case.floor and case.low < needed:
        return _Judged(Meets.UNSURE, "its interval includes the rate needed")
    if most_p99_ms and pd.isna(case.p99_high):
        return _Judged(Meets.UNSURE, "it has no p99")
    if most_p99_ms and case.p99_high > most_p99_ms:
        return _Judged(Meets.UNSURE, "its p99 interval includes the limit")
    if case.failed:
        return _Judged(Meets.UNSURE, "some of its trials failed")
    return _Judged(Meets.YES)


def _cost_per_month(case: Any, candidate: CandidateRecord, wanted: float) -> float | None:
    """Traffic is paid for at the target's rate, not at the highest that was measured."""
    if not case.sustained > 0:
        return None
    gb = wanted / case.sustained * MIB * 3600 * HOURS_PER_MONTH  # for each MiB/s measured
    month = Use(HOURS_PER_MONTH, case.traffic * gb, case.read_traffic * gb)
    return sum(item.charge(month, candidate.brokers) for item in candidate.price) or None


def _cases(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each producing case, less its bursts, with the latency of its consumers if they have one."""
    producers = trials[trials["role"] == "producer"]
    steady = producers[producers["burst"].isna()]
    cases = count(producers).droplevel("role")
    cases = cases.join(_figures(steady, "producer", metric)).join(_how_driven(steady))
    readers = _figures(trials, "consumer", metric).reindex(cases.index)
    latencies = ["p99_ms", "p99_low", "p99_high"]
    cases[latencies] = cases[latencies].mask(readers["p99_ms"].notna(), readers[latencies], axis=0)
    cases["p99_ms"] = cases["p99_ms"].where(cases["sustained"].notna())
    cases["read_traffic"] = readers["traffic"]
    return cases.fillna({"traffic": 0, "read_traffic": 0}).reset_index()


def decide(
    trials: pd.DataFrame, target: Target, candidates: Mapping[str, CandidateRecord]
) -> pd.DataFrame:
    """Each candidate at its best point: those that meet the target first, cheapest first.

    `candidates` gives each label's price, in one currency. A driver that shows no rate that an
    application would get is left out.
    """
    rows = measured(trials)
    if target.workload:
        rows = rows[rows["workload"] == target.workload]
    unlike = [name for name, driver in DRIVERS.items() if not driver.like_an_application]
    metric = "mib_per_s" if target.mib_per_s else "records_per_s"
    wanted = target.mib_per_s or target.records_per_s or 0
    needed = wanted * (1 + target.headroom_pct / 100)

    table = _cases(rows[~rows["driver"].isin(unlike)], metric)
    cases = list(table.itertuples())
    judged = [_judge(case, needed, target.p99_ms) for case in cases]
    table["verdict"] = [each.verdict.value for each in judged]
    table["rank"] = [list(Meets).index(each.verdict) for each in judged]
    table["why"] = [each.why for each in judged]
    table["headroom_pct"] = 100 * (table["sustained"] / wanted - 1)
    table["cost_per_month"] = [_cost_per_month(c, candidates[c.candidate], wanted) for c in cases]
    currencies = {name: its.price[0].currency for name, its in candidates.items() if its.price}
    table["currency"] = table["candidate"].map(currencies).where(table["cost_per_month"].notna())

    table = table.astype(dict.fromkeys(_FIGURES, float))
    best = table.sort_values(["rank", "sustained"], ascending=[True, False], kind="stable")
    best = best.drop_duplicates("candidate").sort_values(["rank", "cost_per_month"], kind="stable")
    return best[COLUMNS].reset_index(drop=True)
