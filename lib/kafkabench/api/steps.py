"""The steps of an analysis that are easy to get wrong. Each takes and returns pandas tables.

A case is one candidate at one point of one workload, in one role: the columns in `KEY`. Steps use
only the trials that count, so they can be given all of them. `Results` chains these same steps.
"""

from kafkabench.analysis.cases import (
    KEY,
    count,
    describe,
    interval,
    per_cluster,
    succeeded,
    typical,
)
from kafkabench.analysis.compare import headlines, lead, scale_up
from kafkabench.analysis.disruptions import disruptions
from kafkabench.analysis.estimates import estimate
from kafkabench.analysis.ranking import rank
from kafkabench.analysis.standings import opening
from kafkabench.analysis.summary import bursts, cost, frontier, latency
from kafkabench.analysis.variance import clusters_needed, outliers, split_variance
from kafkabench.analysis.verdicts import judge
from kafkabench.analysis.warmup import by_amount, first_and_later, settle
from kafkabench.store.metrics import metric_named

__all__ = [
    "KEY",
    "bursts",
    "by_amount",
    "clusters_needed",
    "cost",
    "count",
    "describe",
    "disruptions",
    "estimate",
    "first_and_later",
    "frontier",
    "headlines",
    "interval",
    "judge",
    "latency",
    "lead",
    "metric_named",
    "opening",
    "outliers",
    "per_cluster",
    "rank",
    "scale_up",
    "settle",
    "split_variance",
    "succeeded",
    "typical",
]
