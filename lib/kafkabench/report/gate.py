"""A gate's outcome in words."""

from kafkabench.analysis.gate import Gate, Outcome
from kafkabench.report import markdown
from kafkabench.report.words import count, figure, sentence, signed, span
from kafkabench.store.metrics import METRICS


def headline(gate: Gate) -> str:
    """The outcome and its cause."""
    worse = f"more than {gate.tolerance_pct:g}% worse than its baseline"
    among = (
        f"{(gate.checks['outcome'] == gate.outcome).sum()} of {count(len(gate.checks), 'check')}"
    )
    causes = {
        Outcome.PASS: f"No subject is {worse}.",
        Outcome.FAIL: f"In {among}, the subject is {worse}, or had failed trials.",
        Outcome.UNSURE: " ".join(gate.doubts) or f"In {among}, the subject may be {worse}.",
    }
    return f"{sentence(gate.outcome)}. {causes[gate.outcome]}"


def as_markdown(gate: Gate) -> str:
    rows = gate.checks
    columns = {
        "Outcome": rows["outcome"],
        "Workload": rows["workload"] + ", " + rows["role"] + "s",
        "Settings": rows["point"],
        "Metric": rows["metric"].map(lambda name: METRICS[name].noun),
        "Subject": rows["candidate"],
        "Baseline": rows["baseline"],
        "Improvement": rows["improvement_pct"].map(signed),
        "95% interval": map(span, rows["low_pct"], rows["high_pct"]),
        "Note": rows["note"].map(figure),
    }
    table = markdown.table({heading: list(cells) for heading, cells in columns.items()})
    return f"**{markdown.plain(headline(gate))}**\n\n{table}".rstrip()
