"""What each result costs, where a gain per dollar comes from, and the prices behind both."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis import verdicts
from kafkabench.analysis.cases import KEY, succeeded
from kafkabench.analysis.pairing import SIDES
from kafkabench.analysis.summary import cost_columns
from kafkabench.report.blocks import paragraph
from kafkabench.report.exhibits import Place
from kafkabench.report.layout import KEY_HEADINGS, Column, Columns, added_columns
from kafkabench.report.sections.comparisons import improvement_tables
from kafkabench.report.sections.paper import MOST_WORKLOADS, Paper, Writer, cut_short, points_down
from kafkabench.report.words import exact, figure, listed, signed

MOST_FRONTIERS = 3
_SIDES: Columns = {
    "workload": "Workload",
    "role": KEY_HEADINGS["role"],
    "candidate": "Subject",
    "baseline": "Baseline",
}
_PRICE_COLUMNS: Columns = {
    "candidate": "Candidate",
    "what": "Item",
    "count": Column("Count", exact),
    "amount": Column("Each", exact),
    "currency": "Currency",
    "per": "Per",
    "discount_pct": "Discount, %",
    "source": "Source",
    "date": "Date",
}


def _lowest(paper: Paper, costs: pd.DataFrame) -> Iterator[str]:
    first = costs.iloc[0]
    column = cost_columns(first["currency"])["per_billion"]
    if not {*KEY, column} <= set(costs):
        return
    rows = costs[(costs[["workload", "role"]] == first[["workload", "role"]]).all(axis=1)]
    ends = rows.loc[list(dict.fromkeys([rows[column].idxmin(), rows[column].idxmax()]))]
    said = [
        f"{figure(row[column])} {first['currency']} "
        f"for {paper.names.case(row['candidate'], row['point'])}"
        for _, row in ends.iterrows()
    ]
    where = paper.about(first["workload"], first["role"])
    yield f"In {where}, a billion records cost {'from ' * (len(said) - 1)}{' to '.join(said)}."


def _opening(paper: Paper) -> Iterator[str]:
    costs = paper.saved(Place.COST, "cost")
    if costs is None or costs.empty or not {"candidate", "currency"} <= set(costs):
        return
    yield "Cost is that of the whole cluster, without the load generators."
    yield from _lowest(paper, costs)
    unpriced = sorted(set(succeeded(paper.data.counted)["candidate"]) - set(costs["candidate"]))
    if unpriced:
        yield f"With no price, {listed(unpriced)} {'is' if len(unpriced) == 1 else 'are'} left out."
    currencies = costs["currency"].unique()
    if len(currencies) > 1:
        yield f"Prices in {listed(currencies)} are not compared, since no exchange rate was given."


def _costs(paper: Paper, costs: pd.DataFrame, caption: str) -> Iterator[str]:
    units = [
        name for currency in set(costs["currency"]) for name in cost_columns(currency).values()
    ]
    added = added_columns(costs, [*KEY, "currency", "million_records_per_cent", *units])
    groups = costs.groupby(["workload", "role", "currency"], sort=False)
    for (workload, role, currency), rows in list(groups)[:MOST_WORKLOADS]:
        names = cost_columns(currency)
        per_broker = rows.get(names["per_broker"], pd.Series([None]))
        wide = points_down(rows, "candidate", per_broker.name) if per_broker.notna().all() else None
        if wide is not None:
            about = f"Records/s per {currency} of one broker's hour: {paper.about(workload, role)}."
            headings = {**{name: paper.names.name(name) for name in wide}, "point": "Settings"}
            yield paper.aside("cost-performance", wide, about, headings)
            rows = rows.drop(columns=per_broker.name)
        if len(paper.data.labels.candidates) == 1:
            rows = rows.drop(columns="candidate")
        columns: Columns = {
            "candidate": "Candidate",
            "point": "Settings",
            names["hourly"]: Column(f"{currency} an hour", exact),
            names["per_billion"]: f"{currency} per billion records",
            "million_records_per_cent": "Million records per cent",
            names["per_mib"]: f"{currency} a month per MiB/s",
            names["per_broker"]: f"Records/s per broker {currency} an hour",
            **added,
        }
        about = f"{caption.rstrip('.')} in {paper.about(workload, role)}, in {currency}."
        yield paper.aside("cost", rows, about, columns)
    yield cut_short(groups, MOST_WORKLOADS, "cost")


def _with_traffic(paper: Paper, caption: str) -> str:
    if not paper.data.prices_traffic:
        return caption
    return f"{caption} Price is the cost of an hour with its traffic, which grows with speed."


def _price_and_speed(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    columns: Columns = {
        **_SIDES,
        "improvement_pct": Column(f"Gain in {paper.names.metric('records_per_usd').noun}", signed),
        "price_pct": Column("From price", signed),
        "speed_pct": Column("From speed", signed),
        "saving_pct": Column("Saving on the same work", signed),
    }
    columns = {**columns, **added_columns(table, columns)}
    yield paper.aside("price-and-speed", table, _with_traffic(paper, caption), columns)


def _scale_up(paper: Paper, table: pd.DataFrame, caption: str) -> Iterator[str]:
    columns: Columns = {
        **_SIDES,
        "cost_multiple": Column("Cost multiple", "{:.2f}×".format),
        "speed_pct": Column("Gain in throughput", signed),
    }
    columns = {**columns, **added_columns(table, [*columns, "per_dollar_pct"])}
    yield paper.aside("scale-up", table, _with_traffic(paper, caption), columns)


def _prices(paper: Paper) -> str:
    data = paper.data
    rows = [
        item.model_dump()
        | {
            "candidate": data.labels.candidate(candidate),
            "count": item.units(candidate.brokers),
            "per": "GB" if item.per == "gb" else item.per,
            "discount_pct": item.discount_pct or None,
            "source": "; ".join(filter(None, ["assumed" if item.assumed else "", item.source]))
            or "given in the study",
        }
        for run in data.runs
        for candidate in run.candidates
        for item in candidate.price
    ]
    rates = [
        f"1 {name} = {usd:g} USD" for run in data.runs for name, usd in run.exchange_rates.items()
    ]
    caption = "The prices used."
    if rates:
        caption += f" Exchange rates from the study: {listed(rates)}."
    table = pd.DataFrame(rows).drop_duplicates()
    return paper.aside("prices", table, caption, _PRICE_COLUMNS)


def _frontier(paper: Paper, table: pd.DataFrame, _caption: str) -> Iterator[str]:
    groups = table.groupby(["workload", "role", "currency"], sort=False)
    for (workload, role, currency), rows in list(groups)[:MOST_FRONTIERS]:
        efficient = [
            f"{paper.names.name(row.candidate)} ({figure(row.records_per_s)} records/s for "
            f"{figure(row.cost_per_hour)} {currency} an hour)"
            for row in rows[rows["efficient"]].itertuples()
        ]
        others = listed(map(paper.names.name, rows.loc[~rows["efficient"], "candidate"]))
        if len(rows) > 1:
            yield paragraph(
                f"In {paper.about(workload, role)}, nothing was both as cheap and faster than "
                f"{listed(efficient)}.",
                others and f"The rest are off that frontier: {others}.",
            )


_WRITERS = {
    "frontier": Writer(
        [*KEY, "currency", "cost_per_hour", "records_per_s", "efficient"], _frontier
    ),
    "cost": Writer([*KEY, "currency"], _costs),
    "per-dollar": Writer(verdicts.COLUMNS, improvement_tables),
    "price-and-speed": Writer(SIDES, _price_and_speed),
    "scale-up": Writer(SIDES, _scale_up),
}


def cost(paper: Paper) -> list[str]:
    """All that was saved on cost, and then the prices."""
    parts = [paragraph(*_opening(paper)), *paper.write(Place.COST, _WRITERS)]
    return [*parts, _prices(paper)] if any(parts) else []
