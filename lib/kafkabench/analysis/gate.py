"""A gate for CI: whether every subject is within a tolerance of its baseline, or better."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.estimates import SPEED, Scope, estimate
from kafkabench.analysis.pairing import BASELINE_KEY, SUBJECT_KEY
from kafkabench.analysis.remarks import Remark
from kafkabench.analysis.verdicts import judge
from kafkabench.store.metrics import metric_named

USUAL_METRICS = [SPEED, "p99_ms"]
COLUMNS = [
    *("workload", "role", "point", "metric", "candidate", "baseline", "value", "baseline_value"),
    *("improvement_pct", "low_pct", "high_pct", "clusters", "outcome", "note"),
]
_KEYS = list(dict.fromkeys([*SUBJECT_KEY, *BASELINE_KEY]))
# With these, an interval describes something other than the two sides.
_NO_VERDICT = [Remark.UNTHROTTLED, Remark.BURST, Remark.NO_LIMIT, Remark.LOAD_LIMITED]


class GateOutcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNSURE = "cannot tell"


@dataclass(frozen=True)
class Gate:
    """The checks, one for each comparison, point and metric, and other reasons not to pass."""

    checks: pd.DataFrame
    tolerance_pct: float
    doubts: list[str]

    @property
    def outcome(self) -> GateOutcome:
        outcomes = set(self.checks["outcome"])
        if GateOutcome.FAIL in outcomes:
            return GateOutcome.FAIL
        return (
            GateOutcome.PASS
            if outcomes == {GateOutcome.PASS} and not self.doubts
            else GateOutcome.UNSURE
        )


def checks(
    estimates: pd.DataFrame, tolerance_pct: float, families: Sequence[str] = ("metric",)
) -> pd.DataFrame:
    """Return the `outcome` of each point of `estimate`, and whether it `needs_clusters`."""
    if estimates.empty:
        return pd.DataFrame(columns=list(dict.fromkeys([*COLUMNS, *_KEYS, "needs_clusters"])))
    estimates = estimates[estimates["scope"] == Scope.POINT].reset_index(drop=True)
    rows = judge(estimates, tolerance_pct, families).assign(**estimates[_KEYS])
    ours, theirs = (rows[name].gt(0).astype(bool) for name in ("failed", "baseline_failed"))
    # Judged as if none had failed, so that no other objection hides behind the failures.
    remarks = judge(estimates.assign(failed=0, baseline_failed=0), tolerance_pct, families)[
        "remark"
    ]
    counts = ~remarks.isin(_NO_VERDICT)
    fails = (ours & ~theirs) | (counts & (rows["high_pct"] < -tolerance_pct))
    passes = counts & ~ours & (rows["low_pct"] > -tolerance_pct)

    rows["outcome"] = np.select(
        [fails, passes], [GateOutcome.FAIL, GateOutcome.PASS], GateOutcome.UNSURE
    )
    rows["note"] = rows["note"].mask(ours, "trials of the subject failed")
    rows["note"] = rows["note"].mask(ours & theirs, "trials of both sides failed")
    curable = remarks.isna() | remarks.isin([Remark.ONE_CLUSTER, Remark.ABOUT_CLIENT])
    return rows.assign(remark=remarks, needs_clusters=~fails & ~passes & ~ours & curable)


def _pairs(data: Dataset, baseline: str | None) -> pd.DataFrame:
    """Return the pairs to check. With several candidates, only those between candidates."""
    pairs = data.pairs(baseline, as_listed=True)
    apart = pairs[pairs["subject_candidate"] != pairs["baseline_candidate"]]
    return pairs if baseline or apart.empty else apart


def gate(
    data: Dataset,
    baseline: str | None = None,
    metrics: Sequence[str] = (),
    tolerance_pct: float | None = None,
) -> Gate:
    """Return the gate's result. The defaults are those of the run's race, if it had one."""
    if data.race and data.race.until == "gate":
        metrics = metrics or data.race.metric
        tolerance_pct = data.race.tolerance_pct if tolerance_pct is None else tolerance_pct
    tolerance_pct = data.margin_pct if tolerance_pct is None else tolerance_pct
    asked = list(dict.fromkeys(metric_named(name).column for name in metrics))
    pairs = _pairs(data, baseline)
    estimates = [estimate(pairs, data.counted, name) for name in asked or USUAL_METRICS]
    rows = checks(pd.concat(estimates), tolerance_pct)
    if len(rows) and not asked:
        rows = rows[(rows["remark"] != Remark.UNTHROTTLED) | (rows["outcome"] == GateOutcome.FAIL)]

    doubts = [
        f"Nothing can be compared by {name}." for name in asked if name not in set(rows["metric"])
    ]
    if rows.empty:
        doubts = [
            "Nothing can be compared: a gate needs a subject and a baseline with the same metric."
        ]
    if data.missing_trials:
        doubts.append(f"The run is incomplete: {data.missing_trials:,} of its trials are missing.")
    return Gate(rows.reset_index(drop=True), tolerance_pct, doubts)
