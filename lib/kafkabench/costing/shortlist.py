"""The instance types that are worth measuring, out of the bill of every type."""

import pandas as pd

from kafkabench.catalog.instances import InstanceType, instance_type
from kafkabench.costing.storage import INSTANCE_STORE
from kafkabench.costing.target_check import Meets

SHORTLIST = 4
_LEAST_MEMORY_GIB = 8  # for a heap and a page cache
UNSUITABLE = "One vCPU, little memory, CPU credits or hard disks may make this type too slow."


def suits_a_broker(kind: InstanceType | None) -> bool:
    """Return false for a type with one core, little memory, CPU credits or hard disks."""
    return bool(kind and kind.vcpus > 1 and kind.memory_gib >= _LEAST_MEMORY_GIB and kind.is_steady)


def shortlist(table: pd.DataFrame) -> pd.DataFrame:
    """Return the cheapest suitable types, one from each family.

    The last place goes to a type with instance storage if that is cheaper than the first.
    """
    rows = table[table["usd_per_month"].notna() & (table["meets_target"] != Meets.NO)]
    kinds = rows["candidate"].map(instance_type)
    kinds = kinds[kinds.map(suits_a_broker).astype(bool)]
    rows = rows.loc[kinds.index[~kinds.map(lambda kind: kind.family).duplicated()]]
    is_cheaper = rows["usd_per_month"] < rows["usd_per_month"].head(1).sum()
    local = rows[(rows["volume"] == INSTANCE_STORE) & is_cheaper].head(1)
    return pd.concat([rows.drop(local.index).head(SHORTLIST - len(local)), local])
