"""Comparisons of subjects with their baselines, and summaries of those comparisons."""

from collections.abc import Sequence

import pandas as pd

from kafkabench.analysis.estimates import SPEED, Method, Scope, estimate
from kafkabench.analysis.pairing import SIDES
from kafkabench.analysis.verdicts import Verdict, judge
from kafkabench.store.metrics import PRICED_METRICS

PRICE_AND_SPEED = ["improvement_pct", "price_pct", "speed_pct", "saving_pct"]
COSTLIER = 1.5  # times the baseline's cost, from which a comparison is one of scaling up


def compare(
    pairs: pd.DataFrame, trials: pd.DataFrame, metrics: Sequence[str], margin_pct: float
) -> pd.DataFrame:
    """Return a row for each pair and metric, and two more that average a comparison's points."""
    return judge(pd.concat(estimate(pairs, trials, metric) for metric in metrics), margin_pct)


def headlines(compared: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each comparison and metric: its overall figure, or its only point."""
    rows = compared[compared["scope"] != Scope.MEAN].reset_index(drop=True)
    ranks = pd.DataFrame(
        {"no_figure": rows["improvement_pct"].isna(), "one_point": rows["scope"] == Scope.POINT}
    )
    preferred = rows.loc[ranks.sort_values(list(ranks), kind="stable").index]
    return preferred.drop_duplicates([*SIDES, "metric"]).sort_index()


def as_published(compared: pd.DataFrame) -> pd.DataFrame:
    """Return `headlines`, with the arithmetic mean over points wherever there is no interval.

    The geometric mean has no advantage then, and published studies give the arithmetic one.
    """
    rows, keys = headlines(compared), [*SIDES, "metric"]
    means = compared[compared["scope"] == Scope.MEAN].set_index(keys)["improvement_pct"]
    plain = rows[keys].join(means, on=keys)["improvement_pct"]
    use_plain = rows["low_pct"].isna() & plain.notna() & (rows["scope"] == Scope.OVERALL)
    speed = rows[keys].assign(metric=SPEED).join(means, on=keys)["improvement_pct"]
    return rows.assign(
        improvement_pct=rows["improvement_pct"].mask(use_plain, plain),
        speed_pct=rows["speed_pct"].mask(
            use_plain & rows["speed_pct"].notna() & speed.notna(), speed
        ),
    )


def lead(compared: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each comparison, the most informative first.

    The row is about cost where a workload's prices differ, and otherwise about throughput.
    Comparisons that have a verdict come first.
    """
    rows = as_published(compared)
    priced = rows["metric"].isin(PRICED_METRICS)
    differs = (rows["cost_multiple"] - 1).abs() > 1e-6
    same_price = ~differs.groupby(rows["workload"]).transform("any")
    ranks = pd.DataFrame(
        {
            "no_figure": rows["improvement_pct"].isna(),
            "no_verdict": rows["verdict"] == Verdict.INCONCLUSIVE,
            "not_cost": ~(priced & ~same_price & rows["improvement_pct"].notna()),
            "only_cost": priced & same_price,
            "not_speed": rows["metric"] != SPEED,
            "workload": rows.groupby("workload", sort=False).ngroup(),
            "loss": -rows["improvement_pct"],
        }
    )
    by_metric = ranks.sort_values(
        ["no_figure", "not_cost", "only_cost", "not_speed"], kind="stable"
    )
    chosen = rows.loc[by_metric.index].drop_duplicates(SIDES)
    return chosen.loc[ranks.loc[chosen.index].sort_values(list(ranks), kind="stable").index]


def price_and_speed(compared: pd.DataFrame) -> pd.DataFrame:
    """Split each overall gain per dollar into a part from price and a part from speed.

    The two parts multiply. `saving_pct` is the saving on the same work: 30% more throughput per
    dollar saves 23%. Workloads in which all prices are equal are left out.
    """
    rows = as_published(compared).dropna(subset="price_pct")
    rows = rows[(rows["cost_multiple"] != 1).groupby(rows["workload"]).transform("any")]
    rows = rows.assign(saving_pct=100 - 100 / (1 + rows["improvement_pct"] / 100))
    return rows[[*SIDES, *PRICE_AND_SPEED]]


def scale_up(compared: pd.DataFrame) -> pd.DataFrame:
    """Return the gain in speed where a subject costs at least 1.5 times its baseline."""
    rows = as_published(compared)
    rows = rows[rows["metric"].isin(PRICED_METRICS)]
    # On the same clusters, only traffic makes one side more expensive.
    costlier = (rows["cost_multiple"] >= COSTLIER) & (rows["method"] != Method.PAIRED)
    chosen = rows.loc[costlier, [*SIDES, "cost_multiple", "speed_pct", "improvement_pct"]]
    return chosen.rename(columns={"improvement_pct": "per_dollar_pct"})
