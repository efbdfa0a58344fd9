"""What a fault or a backlog cost each case."""

import pandas as pd

from kafkabench.analysis.cases import KEY, interval, succeeded, typical

FIGURES = [
    *("longest_stall_s", "recovery_s", "p99_before_ms", "p99_during_ms", "p99_after_ms"),
    *("drain_s", "catch_up_per_s", "disk_read_pct"),
]
COUNTS = ["trials", "lost_records", "duplicate_records", "not_drained", "on_controller"]
COLUMNS = [*KEY, *(f"{name}{end}" for name in FIGURES for end in ("", "_low", "_high")), *COUNTS]


def disruptions(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the figures, with 95% intervals, of each case that had a fault or a backlog.

    The counts are sums over its trials. `not_drained` and `on_controller` are numbers of trials.
    """
    rows = succeeded(trials)
    rows = rows[rows["fault"].notna()]
    if rows.empty:
        return pd.DataFrame(columns=COLUMNS)
    table = typical(rows, FIGURES)
    for name in FIGURES:
        table = table.join(interval(rows, name).add_prefix(f"{name}_"))
    flags = {
        "not_drained": rows["drained"].eq(False),
        "on_controller": rows["hit_controller"].eq(True),
    }
    cases = rows.assign(trials=1, **flags).groupby(KEY, sort=False)
    return table.join(cases[COUNTS].sum(min_count=1)).reset_index()[COLUMNS]
