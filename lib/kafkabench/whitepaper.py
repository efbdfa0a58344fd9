"""`Whitepaper`: each method is one section, which the whitepaper notebook shows in a cell of its own."""

from functools import cached_property
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis import summary, variance
from kafkabench.analysis.cells import METRICS
from kafkabench.errors import InputError
from kafkabench.places import in_workspace
from kafkabench.report import figures, findings, limits, outcomes, plots, reliability, setup
from kafkabench.report.author import author_html, author_text
from kafkabench.report.blocks import Exhibits, Section, bullets, joined, paragraph, section, table_csv
from kafkabench.report.caveats import caveats
from kafkabench.report.words import listed
from kafkabench.results import Results
from kafkabench.store.records import RunRecord

MOST_LEAD_ROWS = 8


def _origin(run: RunRecord) -> str:
    if run.credit:
        return f"Published by {run.credit.publisher}; not measured here"
    return f"{'Rehearsed' if run.rehearsal else 'Measured' if run.study else 'Imported'} on {run.created_at:%Y-%m-%d}"


class Whitepaper:
    def __init__(self, results: Results, out: str | Path = "", author: str | Path = "") -> None:
        """With `out`, tables and figures are saved there too. `author` defaults to the first run's author/ folder."""
        if not isinstance(results, Results):
            raise InputError("Whitepaper takes opened runs, as in Whitepaper(Results(run)).")
        self._data = results._data
        self._exhibits = Exhibits(in_workspace(out) if out else None)
        self._author = in_workspace(author) if author else self._data.paths[0] / "author"

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self._data.compare()

    def _lead_chart(self) -> Markup:
        data = self._data
        if data.rehearsed:
            return Markup()
        rows = findings.lead_rows(self._table).dropna(subset="improvement_pct")
        if rows.empty:
            return self._exhibits.figure(
                "findings", plots.bars(data, "records_per_s"), "Throughput in the first workload."
            )
        rows = rows[rows["metric"] == rows["metric"].iloc[0]]
        if len(rows) > MOST_LEAD_ROWS:
            rows = rows[rows["workload"] == rows["workload"].iloc[0]].head(MOST_LEAD_ROWS)
        caption = f"Improvement in {METRICS[rows['metric'].iloc[0]].noun}"
        caption += ", with 95% intervals." if rows["low_pct"].notna().any() else ". There are no intervals."
        caption += f" The grey band is the margin of equivalence, {data.margin_pct:g}% either way."
        return self._exhibits.figure("findings", figures.intervals(rows, data.margin_pct, data.colours), caption)

    def findings(self) -> Section:
        """The title, the answer, one chart, and what limits the answer."""
        runs = self._data.runs
        title = author_text(self._author, "title").lstrip("# ") or next((r.title for r in runs if r.title), None)
        title = title or f"Apache Kafka benchmark: {listed(run.name for run in runs)}"
        if self._data.rehearsed:
            title = f"Rehearsal: {title}"
        said = [*limits.decision(self._data), *findings.findings(self._data, self._table)]
        parts = [
            Markup('<h1>{}</h1><p class="origin">{}</p>').format(title, listed(map(_origin, runs))),
            Markup('<div class="finding">{}</div>').format(joined(map(paragraph, said))),
            Markup('<div class="caveats">{}</div>').format(bullets(caveats(self._data))),
            limits.decision_table(self._data, self._exhibits),
            self._lead_chart(),
        ]
        return Section(Markup("<header>{}</header>").format(joined(parts)))

    def introduction(self) -> Section:
        return section("Introduction", [author_html(self._author, "introduction", self._exhibits)])

    def setup(self) -> Section:
        return section("Set-up", setup.setup(self._data, self._exhibits))

    def results(self) -> Section:
        return section("Results", outcomes.by_workload(self._data, self._exhibits))

    def comparisons(self) -> Section:
        return section("Comparisons", outcomes.comparisons(self._data, self._exhibits, self._table))

    def cost(self) -> Section:
        parts = [*outcomes.cost(self._data, self._exhibits, self._table)]
        return section("Cost", [*parts, setup.prices(self._data, self._exhibits)] if parts else [])

    def limits(self) -> Section:
        return section("What limited each result", limits.limits(self._data, self._exhibits))

    def warmup(self) -> Section:
        return section("Warm-up and slowdown", reliability.warmup(self._data, self._exhibits))

    def variance(self) -> Section:
        return section("Variance", reliability.spread(self._data, self._exhibits))

    def failures(self) -> Section:
        return section("What went wrong", reliability.troubles(self._data, self._exhibits))

    def not_tested(self) -> Section:
        return section("What was not tested", setup.not_tested(self._data))

    def closing(self) -> Section:
        return section("Closing remarks", [author_html(self._author, "closing", self._exhibits)])

    def how_to_repeat(self) -> Section:
        return section("How to repeat it", setup.repeat(self._data))

    def save_tables(self) -> None:
        """Write the whole tables behind the paper, unrounded."""
        data = self._data
        tables = {
            "results": data.trials,
            "summary": summary.summary(data.counted),
            "compare": self._table,
            "cost": summary.cost(data.counted),
            "variance": variance.variance(data.counted),
            "warmup": data.courses,
        }
        for name, table in tables.items():
            self._exhibits.save(f"tables/{name}.csv", table_csv(table))
