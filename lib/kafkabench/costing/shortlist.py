"""The instance types that are worth measuring, out of the bill of every type."""

from collections.abc import Hashable

import pandas as pd

from kafkabench.catalog.instances import InstanceType, instance_type
from kafkabench.costing.storage import INSTANCE_STORE
from kafkabench.costing.target_check import Meets

SHORTLIST = 4
LEAST_MACHINES_PCT, LEAST_DIFFERENCE_PCT = 10, 1
_LEAST_MEMORY_GIB = 8  # for a heap and a page cache
UNSUITABLE = "One vCPU, little memory, CPU credits or hard disks may make this type too slow."


def suits_a_broker(kind: InstanceType | None) -> bool:
    """Return false for a type with one core, little memory, CPU credits or hard disks."""
    return bool(kind and kind.vcpus > 1 and kind.memory_gib >= _LEAST_MEMORY_GIB and kind.is_steady)


def machines_matter(row: pd.Series) -> bool:
    """Return whether machines are enough of a bill for a comparison of types to lower it."""
    return bool(100 * row["machines_usd"] >= LEAST_MACHINES_PCT * row["usd_per_month"])


def _distinct(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the first row, and each later one whose bill differs enough from all that are kept."""
    kept: dict[Hashable, float] = {}
    for index, usd in rows["usd_per_month"].items():
        if all(100 * abs(usd / other - 1) >= LEAST_DIFFERENCE_PCT for other in kept.values()):
            kept[index] = usd
    return rows.loc[list(kept)]


def shortlist(table: pd.DataFrame) -> pd.DataFrame:
    """Return the cheapest suitable types, one from each family, or one if machines cost little.

    The last place goes to a type with instance storage if that is cheaper than the first.
    """
    rows = table[table["usd_per_month"].notna() & (table["meets_target"] != Meets.NO)]
    kinds = rows["candidate"].map(instance_type)
    kinds = kinds[kinds.map(suits_a_broker).astype(bool)]
    rows = _distinct(rows.loc[kinds.index[~kinds.map(lambda kind: kind.family).duplicated()]])
    is_cheaper = rows["usd_per_month"] < rows["usd_per_month"].head(1).sum()
    local = rows[(rows["volume"] == INSTANCE_STORE) & is_cheaper].head(1)
    most = SHORTLIST - len(local) if len(rows) and machines_matter(rows.iloc[0]) else 1
    return pd.concat([rows.drop(local.index).head(most), local])
