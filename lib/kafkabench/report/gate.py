"""The outcome of `gate`, in words."""

import pandas as pd

from kafkabench.analysis.gate import Gate, GateOutcome
from kafkabench.report import markdown
from kafkabench.report.words import count, figure, sentence, signed
from kafkabench.store.metrics import METRICS


def headline(gate: Gate) -> str:
    """Return the outcome and its cause."""
    worse = f"more than {gate.tolerance_pct:g}% worse than its baseline"
    among = (
        f"{(gate.checks['outcome'] == gate.outcome).sum()} of {count(len(gate.checks), 'check')}"
    )
    causes = {
        GateOutcome.PASS: f"No subject is {worse}.",
        GateOutcome.FAIL: f"In {among}, the subject is {worse}, or had failed trials.",
        GateOutcome.UNSURE: " ".join(gate.doubts) or f"In {among}, the subject may be {worse}.",
    }
    return f"{sentence(gate.outcome)}. {causes[gate.outcome]}"


def as_markdown(gate: Gate) -> str:
    rows = gate.checks
    if rows.empty:
        return f"**{markdown.plain(headline(gate))}**"
    columns = {
        "Outcome": rows["outcome"],
        "Workload": rows["workload"] + ", " + rows["role"] + "s",
        "Settings": rows["point"],
        "Metric": rows["metric"].map(lambda name: METRICS[name].noun),
        "Subject": rows["candidate"],
        "Baseline": rows["baseline"],
        "Improvement": rows["improvement_pct"].map(signed),
        "95% interval": (
            rows["low_pct"].map(signed) + " to " + rows["high_pct"].map(signed)
        ).replace(" to ", ""),
        "Note": rows["note"].map(figure),
    }
    table = markdown.table(pd.DataFrame(columns))
    return f"**{markdown.plain(headline(gate))}**\n\n{table}"
