"""How the `bill` command prints a bill: its tables, its assumptions, and a shortlist."""

import json
import math

import pandas as pd

from kafkabench.catalog.clouds import clouds
from kafkabench.catalog.disks import DiskType, Provisioned, disk_types
from kafkabench.cli.common import say
from kafkabench.cli.printing import print_table
from kafkabench.costing import views
from kafkabench.costing.bill import Bill
from kafkabench.costing.choices import CHOICE
from kafkabench.costing.lines import SUBTOTALS, TOTALS
from kafkabench.costing.shortlist import machines_matter, shortlist
from kafkabench.costing.storage import INSTANCE_STORE
from kafkabench.costing.target_check import Meets
from kafkabench.report.assumptions import assumptions_of
from kafkabench.report.words import dollars, exact, phrases
from kafkabench.study.candidates import MAX_BROKERS
from kafkabench.study.point_labels import swept

MOST_TYPES_SHOWN = 20
MOST_TOPICS_SHOWN = 50
# The size of each network disk: enough for trials, which need far less than the bill's cluster.
_SHORTLIST_GIB = 500
# People see shorter headings than programs do.
_HEADINGS = {name: name.removesuffix("_usd") for name in [*TOTALS, *SUBTOTALS]}
_HEADINGS |= {"instance_type": "type", "usd_per_unit": "unit_price"}


def _print_fitted(table: pd.DataFrame, brief: list[str], optional: list[str]) -> None:
    brief, optional = ([_HEADINGS.get(name, name) for name in each] for each in (brief, optional))
    print_table(table.rename(columns=_HEADINGS), "table", brief, optional)


def _named(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with short names, and the columns that tell its rows apart."""
    types = table["instance_type"].astype(object).fillna("")
    stems = [
        name.removesuffix(its).strip() for name, its in zip(table["candidate"], types, strict=True)
    ]
    short = pd.Series(stems, table.index)
    table = table.assign(
        candidate=short.where(short != "", table["candidate"]) if short.any() else ""
    )
    names = [name for name in ("workload", "candidate") if table[name].nunique() > 1]
    if not types.all():
        names = list(dict.fromkeys([*names, "candidate"]))
    points = pd.DataFrame(map(swept, table["point"]), index=table.index)
    if len(points.columns) == 1 and points.columns[0] not in table:  # its key becomes the heading
        return table.join(points), [*names, *points, "instance_type"]
    return table, [*names, "point", "instance_type"]


def _print_choices(table: pd.DataFrame) -> None:
    table, names = _named(table)
    table["interval"] = [
        f"{low:,.0f} to {high:,.0f}" if low < high else ""
        for low, high in table[["low_usd", "high_usd"]].to_numpy()
    ]
    verdict = ["meets_target"] * (set(table["meets_target"]) != {Meets.UNSURE})
    optional = ["interval", "limited_by", *["meets_target"] * (not verdict), "volume", "basis"]
    _print_fitted(table, [*names, "brokers", "usd_per_month", *TOTALS, *verdict], optional)


def _print_topics(table: pd.DataFrame) -> None:
    """Print each choice's most expensive topics, the sum of the rest, and the total."""
    parts, summed = [], ["usd_per_month", *TOTALS, *SUBTOTALS]
    for _, rows in table.groupby(CHOICE, sort=False):
        rest = rows.iloc[MOST_TOPICS_SHOWN:]
        sums = {f"({len(rest):,} other topics)": rest, "(total)": rows}
        parts.append(rows.head(MOST_TOPICS_SHOWN))
        for name, each in sums.items():
            parts.append(each.head(1).assign(topic=name, **each[summed].sum()))
    shown, names = _named(pd.concat(parts, ignore_index=True))
    brief = ["topic", *names, "usd_per_month", *TOTALS]
    _print_fitted(shown, brief, ["object_storage_usd"] * bool(table["object_storage_usd"].any()))


def _print_lines(table: pd.DataFrame) -> None:
    for index, (_, rows) in enumerate(table.groupby(CHOICE, sort=False)):
        first, usd = rows.iloc[0], dollars(rows["usd_per_month"].sum())
        workload = first["workload"] if table["workload"].nunique() > 1 else ""
        print(
            "\n" * bool(index) + f"{phrases(workload, first['candidate'], first['point'])}: {usd}"
        )
        shown = rows.assign(
            usd=rows["usd_per_month"],
            usd_per_unit=rows["usd_per_unit"].map(exact),
            discount=rows["discount_pct"].map(lambda pct: f"{exact(pct)}%" if pct else ""),
        )
        brief = [
            "line",
            "quantity",
            "unit",
            "usd_per_unit",
            "discount",
            "usd",
            "source",
            "date",
        ]
        _print_fitted(shown, brief, [])


def _trial_volume(row: pd.Series, kind: DiskType) -> str:
    """Return the keys of a small volume that is as fast as that of the row."""
    disk = kind.grown(Provisioned(_SHORTLIST_GIB), row["volume_mib_per_s"])
    keys = f"kind: ebs, type: {kind.name}, size: {math.ceil(disk.gib)}GiB"
    iops = row[["volume_iops"]].fillna(0).item()
    if iops > kind.included_iops:
        keys += f", iops: {iops:.0f}"
    if disk.mib_per_s:
        keys += f", mib_per_s: {disk.mib_per_s:.0f}"
    return f"{keys}, count: {row['volume_count']}" if row["volume_count"] > 1 else keys


def _candidates_block(types: pd.DataFrame, provider: str) -> str:
    lines = [f"candidates:   # for the {provider} provider, with volumes sized for trials"]
    for _, row in types.iterrows():
        kind, name = disk_types().get(row["volume"]), row["candidate"]
        volume = _trial_volume(row, kind) if kind else f"kind: {INSTANCE_STORE}"
        brokers = min(row["brokers"], MAX_BROKERS)
        lines.append(f"  - {{name: {json.dumps(name)}, instance_type: {name}, brokers: {brokers},")
        lines.append(f"     volumes: [{{name: data, {volume}}}]}}")
    return "\n".join(lines)


def _print_shortlist(table: pd.DataFrame, *, for_people: bool) -> None:
    types = shortlist(table)
    if (table["volume"] == INSTANCE_STORE).any():
        say("Types with instance storage are listed last, because its throughput is not known.")
    for row in types[types["volume"] == INSTANCE_STORE].head(1).itertuples():
        say(f"If its disks are fast enough, {row.candidate} costs {dollars(row.usd_per_month)}.")
    if len(types) and not machines_matter(first := types.iloc[0]):
        say(
            f"Machines are only {dollars(first['machines_usd'])} of this bill, so a comparison of "
            "types cannot lower it much. kafkabench savings lists the changes that can."
        )
    if len(types) and (provider := clouds()[types["cloud"].iloc[0]].provider):
        (print if for_people else say)(f"\n{_candidates_block(types, provider)}")


def print_bill(bill: Bill, form: str, by: str | None, *, any_type: bool) -> None:
    """Print a bill's rows on standard output, and what they assume on standard error."""
    table, for_people = views.billed(bill.table), form == "table"
    shown = table.head(MOST_TYPES_SHOWN) if any_type and for_people else table
    if not for_people:
        print_table(bill.by(by) if by else table.drop(columns="target"), form)
    elif by:
        (_print_topics if by == "topic" else _print_lines)(bill.by(by))
    else:
        _print_choices(shown)
    if len(shown) < len(table):
        say(f"These are the first {len(shown)} of {len(table):,}; --format csv has them all.")
    say("")
    verdicts = shown[["meets_target", "why"]].query("why != ''").drop_duplicates().to_numpy()
    for sentence in [
        *list(views.unbilled(bill.table))[:10],
        *(f'meets_target is "{meets}" where {why}.' for meets, why in verdicts),
        *assumptions_of(shown.head(MOST_TYPES_SHOWN) if any_type else shown),
    ]:
        say(sentence)
    if any_type:
        _print_shortlist(table, for_people=for_people)
