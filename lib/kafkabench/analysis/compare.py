"""Comparisons from start to finish, and the rows of them that matter most."""

from collections.abc import Sequence

import pandas as pd

from kafkabench.analysis.estimates import SPEED, Method, Scope, estimate
from kafkabench.analysis.pairing import SIDES
from kafkabench.analysis.verdicts import Verdict, judge
from kafkabench.store.metrics import PRICED_METRICS

DEARER = 1.5  # times the baseline's cost, from which a comparison is one of scaling up


def compare(
    pairs: pd.DataFrame, trials: pd.DataFrame, metrics: Sequence[str], margin_pct: float
) -> pd.DataFrame:
    """One row for each pair and metric, and two more that sum up a comparison's points."""
    return judge(pd.concat(estimate(pairs, trials, metric) for metric in metrics), margin_pct)


def headlines(compared: pd.DataFrame) -> pd.DataFrame:
    """One row for each comparison and metric: its overall figure, or else its one usable point."""
    rows = compared[compared["scope"] != Scope.MEAN]
    ranks = pd.DataFrame(
        {"no_figure": rows["improvement_pct"].isna(), "one_point": rows["scope"] == Scope.POINT}
    )
    preferred = rows.loc[ranks.sort_values(list(ranks), kind="stable").index]
    return preferred.drop_duplicates([*SIDES, "metric"]).sort_index()


def _with_plain_means(rows: pd.DataFrame, compared: pd.DataFrame) -> pd.DataFrame:
    """Where there is no interval, the arithmetic mean in place of the geometric one.

    The geometric mean then gains nothing, and published studies give the plain one.
    """
    keys = [*SIDES, "metric"]
    means = compared[compared["scope"] == Scope.MEAN].set_index(keys)["improvement_pct"]
    plain = rows[keys].join(means, on=keys)["improvement_pct"]
    use_plain = rows["low_pct"].isna() & plain.notna() & (rows["scope"] == Scope.OVERALL)
    return rows.assign(improvement_pct=rows["improvement_pct"].mask(use_plain, plain))


def lead(compared: pd.DataFrame) -> pd.DataFrame:
    """One row for each comparison, in the order in which a reader wants them.

    It is about cost where a workload's prices differ, and otherwise about throughput.
    Comparisons with a verdict come first.
    """
    rows = _with_plain_means(headlines(compared), compared)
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


def scale_up(compared: pd.DataFrame) -> pd.DataFrame:
    """The comparisons whose subject costs at least half as much again, and what that buys."""
    rows = headlines(compared)
    # On the same clusters, only traffic makes one side dearer.
    dearer = (rows["cost_multiple"] >= DEARER) & (rows["method"] != Method.PAIRED)
    chosen = rows.loc[dearer, [*SIDES, "cost_multiple", "speed_pct", "improvement_pct"]]
    return chosen.rename(columns={"improvement_pct": "per_dollar_pct"})
