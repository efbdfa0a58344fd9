"""The inputs of an analysis. The `select` notebook sets them for all the others."""

from typing import Any

from kafkabench.store.records import Record


class Selection(Record):
    """Which trials count, what they are compared with, and how the target is changed."""

    explore: bool = False  # whether trials that were run by hand count
    leave_out: dict[str, str] = {}  # the reason for each cluster or trial that is left out
    baseline: str = ""  # a candidate or SETTING=VALUE, in place of the studies' comparisons
    target: dict[str, Any] = {}  # new values for keys of the target
