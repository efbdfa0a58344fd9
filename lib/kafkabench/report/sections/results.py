"""The results, workload by workload."""

from collections.abc import Iterator

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis import summary
from kafkabench.analysis.cases import KEPT_UP_SHARE, succeeded
from kafkabench.report.blocks import paragraph
from kafkabench.report.exhibits import Place
from kafkabench.report.layout import Columns, added_columns
from kafkabench.report.sections import disruptions, standings
from kafkabench.report.sections.paper import MOST_WORKLOADS, Paper, cut_short, points_down
from kafkabench.report.words import figure
from kafkabench.store.columns import SETTING

_PLAIN_RATIOS = 0.85, 1.02  # with no codec, and values that are large beside their keys and framing
_LATENCY_NOTES = {
    "send to ack": "Latency runs from the actual send to its acknowledgement. It includes queueing "
    "in the client, and leaves out the wait of records that a stall held back.",
    "schedule to ack": (
        "Latency runs from the scheduled send to its acknowledgement, so stalls count in full."
    ),
    "end to end": "Latency runs from the producer to the consumer, on one clock.",
    "request": "The wire driver's rate is the broker's own limit, not what an application would "
    "see. Its latency is for each request, not each record.",
}
_SEARCH_NOTES = {
    "rate": (
        "Each rate is the highest that was held with no growing queue; "
        "the bracket ends at a rate that was not."
    ),
    "clients": (
        "Producers were added until throughput stopped rising; "
        "the bracket runs from enough to the most tried."
    ),
}
_PAGE_CACHE = {
    "memory": "went to memory, with no device behind it",
    "not passed": "stayed mostly in the page cache, so the device's speed was not tested",
    "passed": "got past the page cache",
}
_NO_COUNTERS = "cannot be said to have got past the page cache: the system gave no counters"
_COLUMNS: Columns = {
    "candidate": "Candidate",
    "point": "Settings",
    "records_per_s": "Records/s",
    "interval": "95% interval",
    "spread": "Range of trials",
    "mib_per_s": "MiB/s",
    "p50_ms": "p50, ms",
    "p99_ms": "p99, ms",
    "clients": "Clients' p99, ms",
    "bracket": "Bracket",
    "network_mib_per_s": "Network MiB/s",
    "compression_ratio": "Compression ratio",
    "records_per_batch": "Records per batch",
    "clusters": "Clusters",
    "trials": "Trials",
    "failed": "Failed",
}


def _shows_compression(rows: pd.DataFrame) -> bool:
    return not rows["compression_ratio"].dropna().between(*_PLAIN_RATIOS).all()


def _range(low: float, high: float) -> str:
    if pd.isna(low):
        return ""
    if pd.isna(high):
        return f"{figure(low)} or more"
    return "" if low == high else f"{figure(low)} to {figure(high)}"


def _ranges(lows: pd.Series, highs: pd.Series) -> pd.Series:
    return pd.Series(map(_range, lows.astype(object), highs.astype(object)), lows.index, object)


def _page_cache_notes(trials: pd.DataFrame) -> Iterator[str]:
    stored = trials[trials["phase"] == "storage"].reindex(
        columns=["page_cache", f"{SETTING}volume"]
    )
    volumes = stored[f"{SETTING}volume"].astype(object).fillna("the volume")
    for volume, outcomes in stored["page_cache"].groupby(volumes, sort=False):
        for outcome, times in outcomes.value_counts(dropna=False).items():
            what = _PAGE_CACHE.get(outcome, _NO_COUNTERS)
            yield f"On {volume}, the write {what} (trials: {times} of {len(outcomes)})."


def _notes(rows: pd.DataFrame, trials: pd.DataFrame) -> Iterator[str | None]:
    """How the figures of one workload and role were taken."""
    if ((trials["rate_basis"] == "summed") & (trials["client_count"] > 1)).any():
        yield "Each rate is the sum of the clients' own rates."
    yield from map(_LATENCY_NOTES.get, rows["latency_kind"].dropna().unique())
    if rows["p99_low_ms"].notna().any():
        yield "Several clients' percentiles cannot be merged, so their range is given."
    yield from map(_SEARCH_NOTES.get, trials["search"].dropna().unique())
    yield from _page_cache_notes(trials)


def _how_written(trials: pd.DataFrame) -> Iterator[str]:
    """What skewed keys and transactions came to, as medians over all sides."""
    middle = trials[["busiest_partition_pct", "commit_p50_ms", "commit_p99_ms"]].median()
    if pd.notna(middle["busiest_partition_pct"]):
        share = middle["busiest_partition_pct"]
        yield f"The busiest partition typically took {share:.0f}% of the records."
    if pd.notna(middle["commit_p50_ms"]):
        tail = (
            ""
            if pd.isna(middle["commit_p99_ms"])
            else f", and {figure(middle['commit_p99_ms'])} ms at p99"
        )
        yield f"A commit typically took {figure(middle['commit_p50_ms'])} ms{tail}."


def _table(paper: Paper, rows: pd.DataFrame, caption: str) -> str:
    added = added_columns(rows, [*summary.COLUMNS, *_COLUMNS])
    only_rates = rows[["p99_ms", "p99_low_ms"]].isna().all(axis=None) and not added
    if only_rates and (rows["trials"] == 1).all() and not rows["failed"].any():
        wide = points_down(rows, "candidate", "records_per_s")
        if wide is not None:
            columns = {**{name: paper.names.name(name) for name in wide}, "point": "Settings"}
            return paper.aside("throughput", wide, f"{caption}, in records/s.", columns)
    if rows[["records_per_s", "p99_ms"]].isna().all(axis=None):
        return ""

    bracket = rows[["search_low", "search_high"]].round().astype("Int64")
    clients = _ranges(rows["p99_low_ms"], rows["p99_high_ms"])
    shown = rows.assign(
        interval=_ranges(rows["low_per_s"], rows["high_per_s"]),
        spread=_ranges(rows["min_per_s"], rows["max_per_s"]).where(rows["low_per_s"].isna(), ""),
        clients=clients.where(clients != "", rows["p99_low_ms"].map(figure)),
        bracket=_ranges(bracket["search_low"], bracket["search_high"]),
        failed=rows["failed"].astype("Int64").replace(0, pd.NA),
    )
    if not _shows_compression(rows):
        hidden = ["compression_ratio", "records_per_batch", "network_mib_per_s"]
        shown = shown.drop(columns=hidden, errors="ignore")
    if len(paper.data.labels.candidates) == 1:
        shown = shown.drop(columns="candidate")
    caption += ": geometric means." if (rows["trials"] > 1).any() else "."
    return paper.aside("throughput", shown, caption, {**_COLUMNS, **added})


def _spread(paper: Paper, rows: pd.DataFrame, column: str, unit: str) -> str:
    """A figure from its lowest to its highest, with whose each is."""
    known = rows.dropna(subset=column).sort_values(column, kind="stable")
    ends = {figure(row[column]): row for _, row in known.iloc[[0, -1]].iterrows()}
    if len(ends) == 1:
        return f"was {next(iter(ends))} {unit}"
    low, high = (
        f"{text} {unit} for {paper.names.case(row['candidate'], row['point'])}"
        for text, row in ends.items()
    )
    return f"ranged from {low} to {high}"


def _what_it_shows(paper: Paper, rows: pd.DataFrame) -> Iterator[str]:
    rated, offered = rows.dropna(subset="records_per_s"), rows["offered_per_s"]
    kept_up = (rows["records_per_s"] >= KEPT_UP_SHARE * offered) & rows["search_low"].isna()
    if offered.nunique() == 1 and kept_up.all():
        yield f"The offered {offered.iloc[0]:,.0f} records/s were kept up throughout."
    elif len(rated):
        yield f"Throughput {_spread(paper, rows, 'records_per_s', 'records/s')}."
    else:
        yield "The source gives no rates."
    if rows["p99_ms"].notna().any():
        yield f"The 99th percentile of latency {_spread(paper, rows, 'p99_ms', 'ms')}."
    if _shows_compression(rows):
        yield (
            "The compression ratio, which is value bytes divided by stored bytes, "
            f"{_spread(paper, rows, 'compression_ratio', 'to 1')}."
        )


def results(paper: Paper) -> Iterator[str]:
    """The standings; for each workload and role, figures, a paragraph and a table; the rest."""
    table = paper.required(Place.RESULTS, "summary", summary.COLUMNS)
    exhibits = paper.within(Place.RESULTS)
    whole = next(exhibit for exhibit in exhibits if exhibit.name == "summary")
    first = [exhibit for exhibit in exhibits if exhibit.name in standings.WRITERS]
    costs = [exhibit for exhibit in exhibits if exhibit.name == "disruptions"]
    exhibits = [exhibit for exhibit in exhibits if exhibit not in [whole, *first, *costs]]
    yield from paper.write(Place.RESULTS, standings.WRITERS, only=first)

    trials = succeeded(paper.data.counted)
    sets = table.groupby(["workload", "role"], sort=False)
    groups = [(key, rows) for key, rows in sets if rows["trials"].any()]
    for (workload, role), rows in groups[:MOST_WORKLOADS]:
        yield Markup("<h3>{}: {}s</h3>").format(paper.names.name(workload), role)
        for exhibit in [e for e in exhibits if (e.workload, e.role) == (workload, role)]:
            exhibits.remove(exhibit)
            yield paper.plainly(exhibit)
        its_trials = trials[(trials["workload"] == workload) & (trials["role"] == role)]
        yield from disruptions.of_workload(paper, workload) if role == "producer" else []
        yield paragraph(*_what_it_shows(paper, rows), *_notes(rows, its_trials))
        yield paragraph(*_how_written(its_trials))
        yield _table(paper, rows, f"{whole.caption.rstrip('.')} of {paper.about(workload, role)}")
    yield cut_short(groups, MOST_WORKLOADS, "summary")
    yield from (disruptions.table(paper, exhibit.caption) for exhibit in costs)
    yield from map(paper.plainly, exhibits)
