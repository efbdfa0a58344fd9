"""The table of standings, and how a race went."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis import standings
from kafkabench.report import markdown
from kafkabench.report.blocks import paragraph
from kafkabench.report.layout import KEY_HEADINGS, Column, Columns, added_columns
from kafkabench.report.race import race_in_words
from kafkabench.report.sections.leader import Contest
from kafkabench.report.sections.paper import Paper, Writer
from kafkabench.report.words import amount, figure, sentence, signed, span

MOST_IN_SUMMARY = 8
_METHOD = (
    "A choice is beaten if it is surely behind the leader. The leader is best if no other can be "
    "better by more than {:g}%."
)


def _value(value: float) -> str:
    return "" if pd.isna(value) else amount(value)


def _in_words(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        behind_pct=rows["behind_pct"].mask(rows["leads"]),
        bounds=list(map(span, rows["behind_low_pct"], rows["behind_high_pct"])),
    )


def _table(paper: Paper, ranked: pd.DataFrame, caption: str) -> Iterator[str]:
    if not ranked.duplicated("workload").any() or paper.data.rehearsed:
        return
    units = ranked["metric"].map(lambda name: paper.names.metric(name).unit)
    shown = _in_words(ranked).assign(unit=units)
    varied = [key for key in ("workload", "candidate", "point") if ranked[key].nunique() > 1]
    one_unit = units.nunique() == 1
    columns: Columns = {
        **{key: KEY_HEADINGS[key] for key in varied},
        "standing": "Standing",
        "value": Column(sentence(units.iloc[0]) if one_unit else "Value", _value),
        **({} if one_unit else {"unit": "Unit"}),
        "behind_pct": Column("Behind by", signed),
        "bounds": "95% bounds",
        "clusters": "Clusters",
        "note": "Note",
        **added_columns(ranked, standings.COLUMNS),
    }
    yield paragraph(_METHOD.format(paper.data.margin_pct))
    yield paper.table("standings", shown, caption, columns)


def _race(paper: Paper, history: pd.DataFrame, _caption: str) -> Iterator[str]:
    if len(history):
        yield paragraph(*race_in_words(paper.data), "Every interval allows for its many looks.")


WRITERS = {"rank": Writer(standings.COLUMNS, _table), "race": Writer([], _race)}


def as_markdown(contest: Contest) -> str:
    if len(contest.rows) == 1:
        return ""
    rows = _in_words(contest.rows.head(MOST_IN_SUMMARY))
    columns = {
        "Choice": map(contest.name, rows.itertuples()),
        "Standing": rows["standing"],
        sentence(contest.metric.unit): rows["value"].map(_value),
        "Behind by": rows["behind_pct"].map(signed),
        "95% bounds": rows["bounds"],
        "Note": rows["note"].map(figure),
    }
    table = markdown.table({heading: list(cells) for heading, cells in columns.items()})
    if len(rows) == len(contest.rows):
        return table
    return f"{table}\n\nThese are the best {len(rows)} of {len(contest.rows):,}."
