"""Tables and messages that are derived from a bill."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.costing.choices import CHOICE
from kafkabench.costing.target_check import Meets
from kafkabench.costing.topics import topics_of
from kafkabench.errors import InputError
from kafkabench.study.target import Target
from kafkabench.study.topics import TargetTopic

_OF_SAMPLES = {"sample", "sampled_ratios"}
DECISION_COLUMNS = [
    *(*CHOICE, "verdict", "sustained", "headroom_pct", "p99_ms"),
    *("cost_per_month", "currency", "why"),
]
_VERDICTS = {Meets.YES: "meets", Meets.UNSURE: "unsure", Meets.NO: "misses"}


def target_of(table: pd.DataFrame) -> Target | None:
    """Return the target that a bill was calculated for, or None if it has no rows."""
    texts = table["target"].unique()
    if len(texts) > 1:
        raise InputError("The rows of this bill are for different targets. Bill one at a time.")
    return Target.model_validate_json(texts[0]) if len(texts) else None


def target_table(target: Target | None) -> pd.DataFrame:
    """Return the facts about a target that the paper states, as one row, or else no rows.

    A key that differs among the topics is empty.
    """
    if target is None:
        return pd.DataFrame(dtype=object)
    row = target.model_dump(
        exclude={"topics", "price_list", "prices", "discount_pct", *_OF_SAMPLES}
    )
    row = {key: value for key, value in row.items() if not isinstance(value, dict)}
    for key in TargetTopic.model_fields.keys() - {"name", *_OF_SAMPLES}:
        first, *others = set(target.of_topics(key))
        row[key] = None if others else first
    overridden = [
        key
        for key in target.model_dump(exclude_defaults=True, exclude={"topics"})
        if target.topics and all(getattr(t, key, None) is not None for t in target.topics)
    ]
    rates, is_reported = zip(*target.rates(), strict=True)
    topics = topics_of(target)
    for key, is_on in (
        ("follower_fetch", topics.follower_fetch),
        ("rack_aware_producers", topics.rack_aware),
    ):
        row[key] = None if is_on.any() != is_on.all() else bool(is_on.all())
    row |= {f"{part}_discount_pct": pct for part, pct in target.discount_pct}
    row |= {
        "mib_per_s": None if target.records_per_s else round(sum(rates), 6),
        "reported_rates": sum(is_reported),
        "topics": len(target.topics),
        "tiered_topics": int(topics.is_tiered.sum()),
        "overridden_defaults": overridden,
        "replicas": max(target.of_topics("replicas")),
        "least_replicas": min(target.of_topics("replicas")),
        "survive": target.loss,
    }
    return pd.DataFrame([row], dtype=object)


def unbilled(table: pd.DataFrame) -> Iterator[str]:
    """Yield one sentence for each cause for which choices have no bill."""
    for cause, rows in table.groupby("no_bill", sort=False):
        first = rows.iloc[0]
        at = f" at {first['point']}" if first["point"] else ""
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        yield f'No bill for "{first["candidate"]}"{at}{more}: {cause}.'


def billed(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that have a bill. If none has, raise an error with the causes."""
    rows = table.dropna(subset="usd_per_month").reset_index(drop=True)
    if rows.empty:
        nothing = "There is nothing to bill: no producers were found in the target's workload."
        raise InputError("\n".join(list(unbilled(table))[:10]) or nothing)
    return rows


def decision(table: pd.DataFrame) -> pd.DataFrame:
    """Return each candidate's best row of a bill: those that meet the target first."""
    target, rows = target_of(table), table[~table["is_managed"]]
    if target is None:
        return pd.DataFrame(columns=DECISION_COLUMNS)
    sustained = rows["sustained_records_per_s" if target.records_per_s else "sustained_mib_per_s"]
    rows = rows.assign(
        order=rows["meets_target"].map(list(Meets).index),
        verdict=rows["meets_target"].map(_VERDICTS),
        sustained=sustained,
        headroom_pct=100 * (sustained / rows["peak_rate"] - 1),
        cost_per_month=rows["usd_per_month"],
        currency=rows["usd_per_month"].map(lambda _: "USD", na_action="ignore"),
    )
    rows = rows.sort_values(["order", "cost_per_month", "sustained"], ascending=[True, True, False])
    return rows.drop_duplicates("candidate", ignore_index=True)[DECISION_COLUMNS]
