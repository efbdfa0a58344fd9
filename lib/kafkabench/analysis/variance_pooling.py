"""Pooling the variance of one choice with that of others that were measured in the same way.

Three clusters give a variance only two degrees of freedom, which makes intervals wide. Pooling
needs at least three choices in a `pool`. Estimates have the columns described in `intervals`.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

LEAST_SIDES = 3
PAIRED_DOF = 2  # the degrees of freedom that a pair's variance takes from its pool


def _blended(estimates: pd.DataFrame, others: pd.Series, dof: int) -> pd.DataFrame:
    """Return the estimates with `dof` degrees of freedom of the variance `others` added."""
    own = estimates["dof"].astype(float)
    spread = np.sqrt((dof * others + own * estimates["spread"] ** 2) / (dof + own))
    borrows = spread.notna()
    return estimates.assign(
        spread=spread.where(borrows, estimates["spread"]),
        error=(spread / np.sqrt(estimates["clusters"])).where(borrows, estimates["error"]),
        dof=own + dof * borrows,
    )


def among_sides(sides: pd.DataFrame, pools: pd.Series, dof: int) -> pd.DataFrame:
    """Return estimates of means, each pooled with the mean variance of the rest of its pool."""
    variance = sides["spread"] ** 2
    in_pool = variance.groupby(pools)
    count = in_pool.transform("count")
    others = (in_pool.transform("sum") - variance).clip(lower=0) / (count - 1)
    return _blended(sides, others.where(count >= LEAST_SIDES), dof)


def side_effects(logs: pd.Series, sides: pd.Series, blocks: pd.Series) -> pd.DataFrame:
    """Split each value into the `level` of its side, its block's effect, and a `residual`.

    A block is a cluster on which several sides ran. The fit is least squares, so a side that ran
    only on fast clusters does not get a higher level for that.
    """
    if logs.empty:
        return pd.DataFrame(columns=["level", "residual"], dtype=float)
    side, block = pd.factorize(sides)[0], pd.factorize(blocks)[0]
    values = logs.to_numpy(float)
    columns = np.r_[side, side.max() + 1 + block]
    design = csr_array((np.ones(len(columns)), (np.tile(np.arange(len(side)), 2), columns)))
    level, of_block = lsqr(design, values, atol=1e-15, btol=1e-15)[0][columns].reshape(2, -1)
    # The fit leaves one constant free among sides that share clusters. Their blocks average zero.
    linked = connected_components(design.T @ design)[1][side]
    shift = pd.Series(of_block).groupby(linked).transform("mean").to_numpy()
    level, of_block = level + shift, of_block - shift
    return pd.DataFrame({"level": level, "residual": values - level - of_block}, logs.index)


def among_pairs(differences: pd.DataFrame, pools: pd.Series, levels: pd.DataFrame) -> pd.DataFrame:
    """Return estimates of paired differences, each pooled with its pool's residual variance.

    `levels` has the `log` of each `side` of each `pool`, on each `block`.
    """
    blocks = levels.groupby(["pool", "block"]).ngroup()
    residual = side_effects(levels["log"], levels["side"], blocks)["residual"]
    by_pool = levels.assign(square=residual**2).groupby("pool")
    sides = by_pool["side"].nunique()
    held = pools.map(by_pool.size() - sides - by_pool["block"].nunique() + 1)

    # A difference has twice the variance of one value, so its share of the squares is half.
    own = differences["dof"] * differences["spread"] ** 2 / 2
    left = (pools.map(by_pool["square"].sum()) - own).clip(lower=0)
    left_dof = held - differences["dof"]
    enough = (pools.map(sides) >= LEAST_SIDES) & (left_dof > 0)
    blended = _blended(differences, (2 * left / left_dof).where(enough), PAIRED_DOF)
    return blended.assign(dof=blended["dof"].clip(upper=held.where(enough)))
