"""The trials that confirm a savings plan, reduced to a row for each set of changes and topic."""

import pandas as pd

from kafkabench.analysis.cases import count, interval, succeeded, typical
from kafkabench.study.confirmation import Confirmation
from kafkabench.study.workloads import topic_label

_WITH_INTERVALS = ["p99_ms", "compression_ratio", "producer_cpu_s_per_gib", "broker_cpu_cores"]
_MEANS = [
    *("mib_per_s", "records_per_batch", "producers_own_rack_pct", "consumers_own_rack_pct"),
    *("remote_pct", "upload_lag_s"),
]
FIGURES = [*(name + end for name in _WITH_INTERVALS for end in ("", "_low", "_high")), *_MEANS]
_OF_REPLAY = ["rate_pct", "partitions", "producers", "has_own_records", "added_linger_ms"]
COLUMNS = ["variant", "topic", *FIGURES, "held", "clusters", "failed", "changes", *_OF_REPLAY]
SHOWN = [*COLUMNS[:5], *_WITH_INTERVALS[1:], *_MEANS[2:4]]
_BY = ["workload"]


def _one_row_each(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the producers' rows, with the latency and the rack share of their consumers."""
    producers = trials[trials["role"] == "producer"]
    consumers = trials[trials["role"] == "consumer"].set_index("trial")
    is_read = producers["trial"].isin(consumers.index)
    gib = producers["mib_per_s"] * producers["records"].astype(float)
    gib /= 1024 * producers["records_per_s"]
    return producers.assign(
        p99_ms=producers["trial"].map(consumers["p99_ms"]).where(is_read, producers["p99_ms"]),
        producers_own_rack_pct=producers["own_rack_pct"],
        consumers_own_rack_pct=producers["trial"].map(consumers["own_rack_pct"]),
        producer_cpu_s_per_gib=producers["client_cpu_s"] / gib,
    )


def plan_trials(trials: pd.DataFrame, confirmation: Confirmation) -> pd.DataFrame:
    """Return the figures of each variant and topic that has a result, with 95% intervals."""
    rows = _one_row_each(trials)
    if succeeded(rows).empty:
        return pd.DataFrame(columns=COLUMNS)
    figures = typical(rows, [*_WITH_INTERVALS, *_MEANS], _BY).join(count(rows, _BY))
    for name in _WITH_INTERVALS:
        figures = figures.join(interval(rows, name, _BY).add_prefix(f"{name}_"))
    figures["held"] = succeeded(rows).groupby("workload")["held"].agg(lambda held: held.all())
    cases = pd.DataFrame(
        {"variant": name, "topic": topic.name, "changes": ", ".join(changes)}
        | {"workload": topic_label(name, topic.label)}
        | {key: getattr(topic, key) for key in _OF_REPLAY}
        for name, changes in confirmation.variants.items()
        for topic in confirmation.topics
    )
    return cases.merge(figures.reset_index())[COLUMNS]
