"""Trials converted to choices for a bill: how each was set up, and what it measured."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from kafkabench.analysis.bottleneck import Bottleneck
from kafkabench.analysis.cases import (
    KEY,
    describe,
    interval,
    is_rate_search,
    load_cpu_s_per_gib,
    measured,
    succeeded,
    typical,
)
from kafkabench.analysis.ranking import described_sides, ranking_bounds
from kafkabench.costing.batches import Batching, batching
from kafkabench.costing.choices import CHOICE, Choice, Estimate, Measurement, PlanTrials
from kafkabench.costing.plan_trials import plan_trials
from kafkabench.errors import InputError
from kafkabench.store.records import RatioBasis
from kafkabench.study.drivers import driver_of
from kafkabench.study.values import MIB

_WITH_INTERVALS = ["records_per_s", "mib_per_s", "compression_ratio", "p99_ms"]
_MEANS = [*_WITH_INTERVALS, "broker_cpu_s_per_gib", "records_per_batch", "network_mib_per_s"]
_ENDS = ["", "_low", "_high", "_rank_low", "_rank_high"]


def _figures(trials: pd.DataFrame) -> pd.DataFrame:
    """Return each case's means and intervals. Its p99 is its consumers', if they have one."""
    table = describe(trials).join(typical(trials, _MEANS)).join(described_sides(trials)["caveat"])
    table["load_cpu_s_per_gib"] = load_cpu_s_per_gib(trials)
    for name in _WITH_INTERVALS:
        table = table.join(interval(trials, name).add_prefix(f"{name}_"))
    for name in ("mib_per_s", "compression_ratio"):
        table = table.join(ranking_bounds(trials, name).add_prefix(f"{name}_rank_"))
    latencies = ["p99_ms", "p99_ms_low", "p99_ms_high"]
    timed = table[latencies].dropna(subset="p99_ms").sort_index(level="role").droplevel("role")
    return table.drop(columns=latencies).join(
        timed[~timed.index.duplicated()], on=timed.index.names
    )


def _estimate(figures: pd.Series, name: str) -> Estimate:
    return Estimate(*(float(figures.get(name + end, math.nan)) for end in _ENDS))


def _batching(good: pd.DataFrame, figures: pd.Series, setup: Any) -> Batching | None:
    rate, settings = figures["records_per_s"], setup.settings
    stored_bytes = figures["mib_per_s"] * MIB / rate / figures["compression_ratio"]
    if not stored_bytes > 0:
        return None
    keyed = "keys" in settings or good["busiest_partition_pct"].notna().any()
    given = settings.get("partitions", "")
    partitions = int(given) if given.isdecimal() else setup.spec.topic_brokers
    return batching(
        settings,
        records_per_s=rate,
        records_per_batch=figures["records_per_batch"],
        stored_bytes=stored_bytes,
        keyed_partitions=partitions if keyed else 1,
        default_linger_ms=setup.default_linger_ms,
    )


def _usable_ratio(choice: Choice, good: pd.DataFrame, figures: pd.Series) -> Estimate | None:
    """Return the compression ratio, unless it does not show what brokers store of real records."""
    ratio, bases = _estimate(figures, "compression_ratio"), set(good["ratio_basis"].dropna())
    made_up = choice.is_compressed and not driver_of(good["driver"].iloc[0]).real_payloads
    as_sent = RatioBasis.NETWORK in bases and choice.sent_codec != choice.stored_codec
    unusable = made_up or as_sent or RatioBasis.PRODUCER_METRIC in bases or math.isnan(ratio.value)
    return None if unusable else ratio


def _is_limit(good: pd.DataFrame, figures: pd.Series, setup: Any) -> bool:
    """Return whether the rate is the cluster's limit, as opposed to one that its clients set."""
    searched = (good["search"].notna() | good["search_low"].notna()).any()
    unbounded = searched and good["search_high"].isna().any()
    by_clients = not searched and (good["bottleneck"] == Bottleneck.ROUND_TRIPS).mean() > 0.5
    chosen = figures["fixed_rate"] and not good["held"].eq(False).any()
    return not (
        chosen or unbounded or by_clients or figures["load_limited"] or setup.beside_other_topics
    )


def _measurement(choice: Choice, rows: pd.DataFrame, figures: pd.Series, setup: Any) -> Measurement:
    good, sent = succeeded(rows), figures["network_mib_per_s"]
    degraded = bool((is_rate_search(good) & good["down"].notna()).all())
    unscalable = good["bottleneck"].isin([Bottleneck.QUOTA, Bottleneck.SHARED_CPU])
    return Measurement(
        mib_per_s=_estimate(figures, "mib_per_s"),
        records_per_s=_estimate(figures, "records_per_s"),
        compression_ratio=_usable_ratio(choice, good, figures),
        p99_ms=_estimate(figures, "p99_ms"),
        replicas=None if pd.isna(setup.replicas) else int(setup.replicas),
        consumer_groups=setup.consumer_groups,
        brokers=None if pd.isna(setup.brokers) else int(setup.brokers),
        is_limit=_is_limit(good, figures, setup),
        is_scalable=bool(unscalable.mean() < 0.5),
        is_paced=bool(good["offered_per_s"].notna().any()),
        is_burst=bool(good["burst"].notna().any()),
        shared_a_machine=setup.shared_a_machine,
        load_limited=bool(figures["load_limited"]),
        like_an_application=driver_of(good["driver"].iloc[0]).like_an_application,
        beside_other_topics=setup.beside_other_topics,
        is_tiered="local_retention" in setup.settings,
        down=good["down"].iloc[0] if degraded else None,
        brokers_down=int(good["brokers_down"].min()) if degraded else 0,
        batching=_batching(good, figures, setup),
        sent_ratio=figures["mib_per_s"] / sent if sent > 0 else None,
        load_cpu_s_per_gib=figures["load_cpu_s_per_gib"],
        broker_cpu_s_per_gib=figures["broker_cpu_s_per_gib"],
        clusters=int(figures["clusters"]),
        failed=int(figures["failed"]),
        caveat=None if pd.isna(figures["caveat"]) else str(figures["caveat"]),
        problems=sorted(rows.loc[rows["status"] != "ok", "reason"].dropna().unique()),
    )


def _choice(setup: Any, record_bytes: float) -> Choice:
    spec = setup.spec.model_copy(update={"name": setup.candidate})
    return Choice(
        spec, setup.workload, setup.point, setup.settings, record_bytes, setup.exchange_rates
    )


def choices_of(trials: pd.DataFrame, setups: pd.DataFrame) -> Iterator[Choice]:
    """Yield each measured choice, in the order of `setups`. With no trials, yield all of them."""
    trials = trials[trials["purpose"].isin(["measure", "warmup", "probe"])]
    for setup in setups.dropna(subset="confirmation").itertuples():
        tried = PlanTrials(setup.confirmation, plan_trials(trials, setup.confirmation))
        yield replace(_choice(setup, math.nan), plan_trials=tried)
        return
    producers = measured(trials).query("role == 'producer'")
    if producers.empty:
        yield from (_choice(setup, setup.record_bytes) for setup in setups.itertuples())
        return
    cases, rows_of = _figures(trials), dict(list(producers.groupby(KEY)))
    for setup in setups.itertuples():
        key = setup.workload, "producer", setup.candidate, setup.point
        if key in rows_of:
            rows, figures = rows_of.pop(key), cases.loc[key]
            choice = _choice(setup, figures["mib_per_s"] * MIB / figures["records_per_s"])
            found = _measurement(choice, rows, figures, setup) if figures["trials"] else None
            yield replace(choice, measured=found, all_failed=not found)
    for rows in rows_of.values():
        raise InputError(
            f"The trials have a choice that the set-ups do not: {rows[CHOICE].iloc[0].to_dict()}. "
            "Rename it in both tables."
        )
