"""Variance that a side borrows from the others that were measured like it, in its `pool`.

Three clusters give a variance only two degrees of freedom, and that is what makes intervals wide.
Borrowing takes a pool of three sides or more. Estimates have the columns of `intervals`.
"""

import numpy as np
import pandas as pd

LEAST_SIDES = 3
PAIRED_FREEDOM = 2  # what the variance of a pair's differences borrows
_SWEEPS = 200  # of the fit below, which ends after one if every cluster measured every side


def _blended(estimates: pd.DataFrame, others: pd.Series, freedom: int) -> pd.DataFrame:
    """The estimates, with so many degrees of freedom of the variance `others` where it is known."""
    own = estimates["freedom"].astype(float)
    spread = np.sqrt((freedom * others + own * estimates["spread"] ** 2) / (freedom + own))
    borrows = spread.notna()
    return estimates.assign(
        spread=spread.where(borrows, estimates["spread"]),
        error=(spread / np.sqrt(estimates["clusters"])).where(borrows, estimates["error"]),
        freedom=own + freedom * borrows,
    )


def among_sides(sides: pd.DataFrame, pools: pd.Series, freedom: int) -> pd.DataFrame:
    """Estimates of sides' means, each borrowing from the mean variance of the rest of its pool."""
    variance = sides["spread"] ** 2
    in_pool = variance.groupby(pools)
    count = in_pool.transform("count")
    others = (in_pool.transform("sum") - variance).clip(lower=0) / (count - 1)
    return _blended(sides, others.where(count >= LEAST_SIDES), freedom)


def side_effects(logs: pd.Series, sides: pd.Series, blocks: pd.Series) -> pd.DataFrame:
    """Each value split into the `level` of its side, its block's effect, and a `residual`.

    A block is a cluster on which several sides ran. Where some sides ran on more clusters than
    others, the levels are freed of how good those clusters were.
    """
    side, block = pd.factorize(sides)[0], pd.factorize(blocks)[0]
    values = logs.to_numpy(float)
    of_block = np.zeros(len(values))
    for _ in range(_SWEEPS):
        level = (np.bincount(side, values - of_block) / np.bincount(side))[side]
        before = of_block
        of_block = (np.bincount(block, values - level) / np.bincount(block))[block]
        if np.allclose(before, of_block, rtol=0, atol=1e-12):
            break
    return pd.DataFrame({"level": level, "residual": values - level - of_block}, logs.index)


def among_pairs(differences: pd.DataFrame, pools: pd.Series, levels: pd.DataFrame) -> pd.DataFrame:
    """Estimates of paired differences, each borrowing from the rest of its pool's residual.

    `levels` has the `log` of each `side` of each `pool`, on each `block`.
    """
    blocks = levels.groupby(["pool", "block"]).ngroup()
    residual = side_effects(levels["log"], levels["side"], blocks)["residual"]
    by_pool = levels.assign(square=residual**2).groupby("pool")
    sides = by_pool["side"].nunique()
    held = pools.map(by_pool.size() - sides - by_pool["block"].nunique() + 1)

    # A difference has twice the variance of one value, so its share of the squares is half.
    own = differences["freedom"] * differences["spread"] ** 2 / 2
    left = (pools.map(by_pool["square"].sum()) - own).clip(lower=0)
    left_freedom = held - differences["freedom"]
    enough = (pools.map(sides) >= LEAST_SIDES) & (left_freedom > 0)
    blended = _blended(differences, (2 * left / left_freedom).where(enough), PAIRED_FREEDOM)
    return blended.assign(freedom=blended["freedom"].clip(upper=held.where(enough)))
