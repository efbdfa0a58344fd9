"""Seeded synthetic data, for testing the statistics against a known truth.

None of it is a measurement.
"""

import itertools

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kafkabench.analysis import compare, pairing
from kafkabench.store.columns import SETTING, typed_table
from kafkabench.store.metrics import DEFAULT_METRICS

_serial = itertools.count()
# seconds, the level at the start as a share of the steady one, and when the change ends
SHAPES = {
    "flat, 60 s": (60, 1, 0),
    "flat, 300 s": (300, 1, 0),
    "warm-up of 20 s in 60 s": (60, 0.2, 20),
    "warm-up of 50 s in 180 s": (180, 0.1, 50),
    "slowdown at 90 s in 300 s": (300, 1.5, 90),
}


def trace(shape, rng, cv=0.13, correlation=0.5):
    """Records a second, with noise as strong and as correlated as in the settled real traces."""
    seconds, first, change_s = SHAPES[shape]
    noise = lfilter(
        [np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=seconds + 50)
    )[50:]
    t = np.arange(seconds)
    level = np.where(
        t < change_s, first if first > 1 else first + (1 - first) * t / max(change_s, 1), 1
    )
    return 1e5 * level * (1 + cv * noise)


def rows(candidate, by_cluster, **columns):
    """Result rows for one cell, from a list of trial rates for each cluster."""
    plain = {"workload": "w", "point": "", "role": "producer", "purpose": "measure", "status": "ok"}
    return [
        plain
        | {"candidate": candidate, "cluster": f"{candidate}{c}", "replicate": f"{candidate}{c}"}
        | {
            "trial": f"{candidate}{c}-{t}-{next(_serial)}",
            "interrupted": False,
            "records_per_s": rate,
        }
        | columns
        for c, rates in enumerate(by_cluster)
        for t, rate in enumerate(rates)
    ]


def table(*row_lists):
    return pd.DataFrame([row for some in row_lists for row in some])


def noisy(rng, level, clusters, trials=3, between=0.03, within=0.015):
    return level * np.exp(
        rng.normal(0, between, (clusters, 1)) + rng.normal(0, within, (clusters, trials))
    )


def results_table(*row_lists):
    """The same rows with every column that an opened run gives them."""
    given = table(*row_lists)
    return typed_table(given.to_dict("records")).join(given.filter(like=SETTING))


def pairs_of(trials, comparisons=()):
    cases = pairing.cases_of(trials)
    return pairing.pair_table(
        pairing.matches(comparisons or pairing.default_comparisons(cases), cases), cases
    )


def compared(trials, comparisons=(), metrics=DEFAULT_METRICS):
    return compare.compare(pairs_of(trials, comparisons), trials, metrics, margin_pct=3)


def messy_table():
    """A sheet that gives every analysis something to say: prices, a failure, an outlier."""
    rng, found = np.random.default_rng(0), []
    for name, level, price in (("small", 100, 1), ("tuned", 130, 1), ("large", 180, 2.5)):
        for place, records in enumerate([10, 20]):
            known = {"point": f"records={records}", "records": records, "usd_per_hour": price}
            cell = rows(name, noisy(rng, level - 5 * place, 3), **known)
            for number, row in enumerate(cell):
                row |= {
                    "sequence": 1 + 3 * place + number % 3,
                    "mib_per_s": row["records_per_s"] / 9,
                }
                row |= {"p99_ms": rng.uniform(4, 5), "latency_kind": "send to ack", "load_cpu_s": 2}
                row |= {
                    "started_at": "2026-01-01T00:00:00+00:00",
                    "bottleneck": ["disk", "network"][number % 2],
                }
            found += cell
    found[1] |= {"records_per_s": 20, "burst": "page cache"}
    found[-1] |= {"records_per_s": None, "status": "failed"}
    return table(found)
