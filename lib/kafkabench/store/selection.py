"""The inputs of an analysis. The `select` notebook sets them for all the others."""

from pathlib import Path
from typing import Any

from pydantic import field_validator

from kafkabench.places import in_workspace
from kafkabench.store.records import Record
from kafkabench.study.document import parse
from kafkabench.study.own_prices import read_price_list


class Selection(Record):
    """Which trials count, what they are compared with, and how the target is changed."""

    explore: bool = False  # whether trials that were run by hand count
    leave_out: dict[str, str] = {}  # the reason for each cluster or trial that is left out
    baseline: str = ""  # a candidate or SETTING=VALUE, in place of the studies' comparisons
    target: dict[str, Any] = {}  # new values for keys of the target

    @field_validator("target")
    @classmethod
    def _with_price_rows(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Keep the rows of a price list and not its path, so that a bundle is complete."""
        given = changes.get("price_list")
        path = parse(given, "target.price_list") if isinstance(given, str) else given
        if not isinstance(path, str | Path):
            return changes
        return changes | {"price_list": read_price_list(in_workspace(path))}
