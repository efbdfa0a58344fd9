"""The sections that give results: by workload, in comparison, and in cost."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis import summary
from kafkabench.analysis.cells import METRICS, Cell
from kafkabench.analysis.compare import ONE_CLUSTER, headlines, scale_up
from kafkabench.report import figures, plots
from kafkabench.report.blocks import Column, Exhibits, paragraph
from kafkabench.report.dataset import Dataset
from kafkabench.report.words import exact, figure, listed, quoted, signed, span

MOST_WORKLOADS = 12
MOST_PIVOT_COLUMNS = 6
_LATENCY_NOTES = {
    "send to ack": "Latency runs from the actual send to its acknowledgement. It includes queueing in the client, "
    "and leaves out the wait of records that a stall held back.",
    "schedule to ack": "Latency runs from the scheduled send to its acknowledgement, so stalls count in full.",
    "end to end": "Latency runs from the producer to the consumer, on one clock.",
    "request": "The wire driver's rate is the broker's own limit, not what an application would see. "
    "Its latency is for each request, not each record.",
}
_SEARCH_NOTES = {
    "rate": "Each rate is the highest that was held with no growing queue; the bracket ends at a rate that was not.",
    "clients": "Producers were added until throughput stopped rising; the bracket runs from enough to the most tried.",
}
_PAGE_CACHE = {
    "passed": "got past the page cache",
    "not passed": "stayed mostly in the page cache, so the device's speed was not tested",
    "memory": "went to memory, with no device behind it",
    None: "cannot be said to have got past the page cache: the system gave no counters",
}


def _range(low: float, high: float) -> str:
    if pd.isna(low):
        return ""
    if pd.isna(high):
        return f"{figure(low)} or more"
    return "" if low == high else f"{figure(low)} to {figure(high)}"


def _groups(data: Dataset) -> list[tuple[tuple[str, str], list[Cell]]]:
    grouped: dict[tuple[str, str], list[Cell]] = {}
    for cell in data.cells:
        grouped.setdefault((cell.workload, cell.role), []).append(cell)
    return [(key, cells) for key, cells in grouped.items() if any(cell.rows for cell in cells)]


def _bars(
    data: Dataset, exhibits: Exhibits, cells: list[Cell], metric: str, caption: str, unit: str | None = None
) -> str:
    cells = [cell for cell in cells if cell.values(metric)]
    if len(cells) < 2 and not any(len(cell.levels(metric)) > 1 for cell in cells):
        return ""
    caption += " Each dot is a cluster." if any(len(cell.levels(metric)) > 1 for cell in cells) else ""
    caption += f" The first {figures.MOST_BARS} of {len(cells)} are drawn." if len(cells) > figures.MOST_BARS else ""
    chart = figures.bars(cells[: figures.MOST_BARS], metric, data.colours, unit)
    return exhibits.figure(metric.replace("_", "-").replace("99", ""), chart, caption)


def _pivot(table: pd.DataFrame, column: str, value: str) -> pd.DataFrame | None:
    """Points down and candidates across, as published tables have it, where that fits a page."""
    if (
        not 1 < table[column].nunique() <= MOST_PIVOT_COLUMNS
        or table["point"].nunique() < 2
        or "point" in set(table[column])
    ):
        return None
    wide = table.pivot(index="point", columns=column, values=value)
    return wide.loc[table["point"].unique(), table[column].unique()].reset_index()


def _headings(wide: pd.DataFrame) -> dict[str, Column]:
    return {name: name for name in wide} | {"point": "Point"}


def _page_cache(cells: list[Cell]) -> Iterator[str]:
    by_volume: dict[str, list[str | None]] = {}
    for cell in cells:
        for row in (row for row in cell.rows if row["phase"] == "storage"):
            by_volume.setdefault(cell.settings.get("volume", "the volume"), []).append(row["page_cache"])
    for volume, outcomes in by_volume.items():
        for outcome, same in groupby(sorted(outcomes, key=str)):
            share = f"{len(list(same))} of {len(outcomes)}"
            yield f"On {volume}, the write {_PAGE_CACHE[outcome]} (trials: {share})."


def by_workload(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    table, groups = summary.summary(data.counted), _groups(data)
    for (workload, role), cells in groups[:MOST_WORKLOADS]:
        yield Markup("<h3>{}: {}s</h3>").format(workload, role)
        where = f"{quoted(workload)}, for {role}s"
        summed = any(row["rate_basis"] == "summed" and (row["client_count"] or 0) > 1 for c in cells for row in c.rows)
        rows = table[(table["workload"] == workload) & (table["role"] == role)]
        yield paragraph(
            ("Each rate is the sum of the clients' own rates." if summed else ""),
            *(_LATENCY_NOTES.get(kind) for kind in rows["latency_kind"].dropna().unique()),
            (
                "Several clients' percentiles cannot be merged, so their range is given."
                if rows["p99_low_ms"].notna().any()
                else ""
            ),
            *(_SEARCH_NOTES[kind] for kind in {kind for cell in cells for kind in cell.kinds("search")}),
            *_page_cache(cells),
        )
        if not all(cell.fixed_rate for cell in cells):
            yield _bars(data, exhibits, cells, "records_per_s", f"Throughput in {where}.")
        if any(cell.values("latency_kind") for cell in cells):
            chart = plots.percentiles(data, workload, role)
            kind = rows["latency_kind"].dropna().iloc[0] if rows["latency_kind"].notna().any() else "mixed"
            caption = f"Latency ({kind}) in {where}, as far out as there are enough samples."
            yield exhibits.figure("percentiles", chart, caption)
            chart = plots.latency_by_rate(data, workload, role)
            yield exhibits.figure("latency-by-rate", chart, f"Latency against offered rate in {where}.")
        if role == "consumer":
            yield exhibits.figure(
                "lag", plots.lag(data, workload), f"How far the consumers were behind in {quoted(workload)}."
            )
        single = (rows["trials"] == 1).all() and not rows["failed"].any()
        single = single and rows[["p99_ms", "p99_low_ms"]].isna().all(axis=None)
        if single and (wide := _pivot(rows, "candidate", "records_per_s")) is not None:
            yield exhibits.table("throughput", wide, f"Throughput in {where}, in records/s.", _headings(wide))
            continue
        if rows["records_per_s"].isna().all() and rows["p99_ms"].isna().all():
            yield paragraph("The source gives no rates.")
            continue
        ends = rows[["search_low", "search_high"]].round().astype("Int64").astype(object)
        rows = rows.assign(
            interval=list(map(_range, rows["low_per_s"], rows["high_per_s"])),
            spread=[_range(r.min_per_s, r.max_per_s) if pd.isna(r.low_per_s) else "" for r in rows.itertuples()],
            clients=[_range(a, b) or figure(a) for a, b in zip(rows["p99_low_ms"], rows["p99_high_ms"], strict=True)],
            bracket=list(map(_range, ends["search_low"], ends["search_high"])),
            compression_ratio=rows["compression_ratio"] if (rows["compression_ratio"] > 1.02).any() else None,
            network_mib_per_s=rows["network_mib_per_s"] if (rows["compression_ratio"] > 1.02).any() else None,
            failed=rows["failed"].astype("Int64").replace(0, pd.NA),
        )
        columns: dict[str, Column] = {"candidate": "Candidate"} if len(data.colours) > 1 else {}
        columns |= {
            "point": "Point",
            "records_per_s": "Records/s",
            "interval": "95% interval",
            "spread": "Range of trials",
        }
        columns |= {"mib_per_s": "MiB/s", "p50_ms": "p50, ms", "p99_ms": "p99, ms", "clients": "Clients' p99, ms"}
        columns |= {"bracket": "Bracket", "network_mib_per_s": "Network MiB/s", "compression_ratio": "Compression"}
        columns |= {"clusters": "Clusters", "trials": "Trials", "failed": "Failed"}
        yield exhibits.table(
            "throughput",
            rows,
            f"Results of {where}{': geometric means' if (rows['trials'] > 1).any() else ''}.",
            columns,
        )
    if len(groups) > MOST_WORKLOADS:
        yield paragraph(f"{len(groups) - MOST_WORKLOADS} further sets of results are in tables/summary.csv.")


def _improvement_table(exhibits: Exhibits, rows: pd.DataFrame, caption: str) -> str:
    rows = rows.assign(comparison=rows["candidate"] + " against " + rows["baseline"])
    certain = rows["low_pct"].notna().any() or (rows["failed"].sum() + rows["baseline_failed"].sum())
    if not certain and (wide := _pivot(rows, "comparison", "improvement_pct")) is not None:
        columns: dict[str, Column] = {name: (name, partial(signed, digits=2)) for name in wide}
        return exhibits.table("improvement", wide, f"{caption} None has an interval.", columns | {"point": "Point"})
    rows = rows.assign(
        interval=list(map(span, rows["low_pct"], rows["high_pct"])),
        failures=[
            f"{r.failed} and {r.baseline_failed}" if pd.notna(r.failed) and r.failed + r.baseline_failed else ""
            for r in rows.itertuples()
        ],
        note=rows["note"].replace(ONE_CLUSTER, "one cluster"),
    )
    columns = {"comparison": "Comparison", "point": "Point", "improvement_pct": ("Improvement", signed)}
    columns |= {"interval": "95% interval", "verdict": "Verdict", "clusters_needed": "Clusters needed"}
    return exhibits.table("improvement", rows, caption, columns | {"failures": "Failed trials", "note": "Note"})


def _improvements(exhibits: Exhibits, table: pd.DataFrame) -> Iterator[str]:
    groups = table.groupby(["metric", "workload", "role"], sort=False)
    for (metric, workload, role), rows in list(groups)[: 2 * MOST_WORKLOADS]:
        caption = f"Percent improvement in {METRICS[metric].noun}: {workload}, {role}s."
        yield _improvement_table(exhibits, rows, caption)


def comparisons(data: Dataset, exhibits: Exhibits, table: pd.DataFrame) -> Iterator[str]:
    speed = table[table["metric"] != "records_per_usd"]
    if speed.empty:
        return
    yield paragraph(
        "A positive figure is always better: more throughput, less latency or less CPU.",
        "Intervals come from the differences between clusters, and are widened for the number of comparisons made. "
        f"Two sides are equivalent when the whole interval lies within {data.margin_pct:g}%."
        if speed["low_pct"].notna().any()
        else None,
    )
    yield from _improvements(exhibits, speed)


def cost(data: Dataset, exhibits: Exhibits, table: pd.DataFrame) -> Iterator[str]:
    costs = summary.cost(data.counted)
    if costs.empty:
        return
    unpriced = sorted({cell.candidate for cell in data.cells if cell.rows} - set(costs["candidate"]))
    currencies = list(costs["currency"].unique())
    yield paragraph(
        "Cost is that of the whole cluster, without the load generators.",
        f"With no price, {listed(unpriced)} {'is' if len(unpriced) == 1 else 'are'} left out." if unpriced else None,
        (
            f"Prices in {listed(currencies)} are not compared, since no exchange rate was given."
            if len(currencies) > 1
            else ""
        ),
    )
    priced = costs.groupby(["workload", "role", "currency"], sort=False)
    for (workload, role, currency), rows in list(priced)[:MOST_WORKLOADS]:
        money = currency.lower()
        if len(data.colours) > 1:
            cells = [c for c in data.cells if (c.workload, c.role, c.kinds("currency")) == (workload, role, {currency})]
            caption = f"Cost-performance in {quoted(workload)}, for {role}s."
            yield _bars(data, exhibits, cells, "records_per_usd", caption, f"records per {currency}")
        arms = f"records_per_s_per_broker_{money}_hour"
        columns: dict[str, Column] = {"candidate": "Candidate"} if len(data.colours) > 1 else {}
        columns |= {"point": "Point", f"{money}_per_hour": (f"{currency} an hour", exact)}
        columns |= {f"{money}_per_billion_records": f"{currency} per billion records"}
        columns |= {"million_records_per_cent": "Million records per cent"}
        columns |= {f"{money}_per_month_per_mib_s": f"{currency} a month per MiB/s"}
        if rows[arms].notna().all() and (wide := _pivot(rows, "candidate", arms)) is not None:
            yield exhibits.table(
                "cost-performance",
                wide,
                f"Records/s per {currency} of one broker's hour: {workload}, {role}s.",
                _headings(wide),
            )
        else:
            columns[arms] = f"Records/s per broker {currency} an hour"
        yield exhibits.table("cost", rows, f"Cost in {quoted(workload)}, for {role}s.", columns)
    # At one price, throughput per dollar would only repeat throughput.
    per_dollar = (
        table[table["metric"] == "records_per_usd"]
        .groupby(["workload", "role", "candidate", "baseline"], sort=False)
        .filter(lambda rows: set(rows["cost_multiple"].dropna()) != {1})
    )
    yield from _improvements(exhibits, per_dollar)
    names: dict[str, Column] = {"workload": "Workload", "role": "Role", "candidate": "Subject", "baseline": "Baseline"}
    parts = headlines(per_dollar).dropna(subset="price_pct")
    parts = parts.assign(saving_pct=100 - 1e4 / (100 + parts["improvement_pct"]))
    columns = {"improvement_pct": ("More per dollar", signed), "price_pct": ("From price", signed)}
    columns |= {"speed_pct": ("From speed", signed), "saving_pct": ("Saving on the same work", signed)}
    caption = "Where each gain per dollar comes from. The two parts multiply; points are combined by geometric mean."
    hourly = " Price is the cost of an hour with its traffic, which grows with speed." if data.prices_traffic else ""
    yield exhibits.table("price-and-speed", parts, caption + hourly, names | columns)
    columns = {
        "cost_multiple": ("Cost multiple", lambda value: f"{value:.2f}×"),
        "speed_pct": ("Gain in throughput", signed),
    }
    yield exhibits.table("scale-up", scale_up(per_dollar), f"What a dearer cluster buys.{hourly}", names | columns)
