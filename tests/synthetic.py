"""Seeded synthetic data, for testing the statistics against a known truth. None of it is a measurement."""

import itertools

import numpy as np
import pandas as pd
from scipy.signal import lfilter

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
    """Records a second, with noise as strong and as correlated as the strongest of the settled real traces."""
    seconds, first, change_s = SHAPES[shape]
    noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=seconds + 50))[50:]
    t = np.arange(seconds)
    level = np.where(t < change_s, first if first > 1 else first + (1 - first) * t / max(change_s, 1), 1)
    return 1e5 * level * (1 + cv * noise)


def rows(candidate, by_cluster, **columns):
    """Result rows for one cell, from a list of trial rates for each cluster."""
    plain = {"workload": "w", "point": "", "role": "producer", "purpose": "measure", "status": "ok"}
    return [
        plain
        | {"candidate": candidate, "cluster": f"{candidate}{c}", "replicate": f"{candidate}{c}"}
        | {"trial": f"{candidate}{c}-{t}-{next(_serial)}", "interrupted": False, "records_per_s": rate}
        | columns
        for c, rates in enumerate(by_cluster)
        for t, rate in enumerate(rates)
    ]


def table(*row_lists):
    return pd.DataFrame([row for some in row_lists for row in some])


def noisy(rng, level, clusters, trials=3, between=0.03, within=0.015):
    return level * np.exp(rng.normal(0, between, (clusters, 1)) + rng.normal(0, within, (clusters, trials)))
