"""The waterfall chart of a savings plan."""

import pandas as pd

from kafkabench.report.charts.canvas import FAINT, Chart, row_chart, styled
from kafkabench.report.words import dollars

_SAVES, _COSTS, _PLANNED = "#029e73", "#d55e00", "#0173b2"


@styled()
def waterfall(plan: pd.DataFrame) -> Chart | None:
    """Draw today's bill, what each change that is taken removes from it, and the bill then."""
    taken = plan.dropna(subset="saves_usd")
    if taken.empty:
        return None
    today, savings = taken["today_usd"].iloc[0], taken["saves_usd"]
    after = today - savings.cumsum()
    planned = after.iloc[-1]
    chart, axes = row_chart(["Today", *taken["title"], "Planned"])
    lefts, widths = [0, *(after + savings.clip(upper=0)), 0], [today, *savings.abs(), planned]
    colours = [FAINT, *(_SAVES if usd > 0 else _COSTS for usd in savings), _PLANNED]
    bars = axes.barh(range(len(widths)), widths, left=lefts, color=colours)
    changes = [f"{'−' if usd > 0 else '+'}{dollars(abs(usd))}" for usd in savings]
    axes.bar_label(bars, [dollars(today), *changes, dollars(planned)], padding=3)
    axes.set(xlabel="dollars a month", xlim=(0, 1.28 * max(today, after.max())))
    chart.alt = f"Waterfall chart from {dollars(today)} a month to {dollars(planned)}"
    return chart
