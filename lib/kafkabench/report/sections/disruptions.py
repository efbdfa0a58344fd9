"""What a fault or a backlog cost, in words."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pandas as pd
from markupsafe import Markup

from kafkabench.analysis.cases import succeeded
from kafkabench.analysis.disruptions import COLUMNS, FIGURES
from kafkabench.report.blocks import paragraph, strong
from kafkabench.report.exhibits import Place
from kafkabench.report.layout import KEY_HEADINGS, Columns, added_columns
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import count, figure, listed, rough, sentence
from kafkabench.store.records import Happening
from kafkabench.study.events import LOSSES

FROM_DISK_PCT = 50  # with less, a backlog was read mostly from memory
_HEADINGS = [
    *("Stall, s", "Recovery, s", "p99 before, ms", "p99 during, ms", "p99 after, ms"),
    *("Drain, s", "Catch-up, records/s", "From disk, %"),
]
_FAILURES = {
    "freeze": "losing the machine of {}",
    "kill": "a crash of {}",
    "stop": "a clean stop of {}",
}
_METHODS = {
    "freeze": "The broker was frozen (SIGSTOP), so its connections stayed open and silent.",
    "kill": "The broker's process was killed (SIGKILL), which closes its connections at once. "
    "A lost machine closes nothing, and stalls writes for longer.",
}
_COUNTS = {"lost_records": "Lost", "duplicate_records": "Twice", "not_drained": "Not drained"}


def _saved(paper: Paper) -> pd.DataFrame:
    table = paper.saved(Place.RESULTS, "disruptions")
    whole = table is not None and set(COLUMNS) <= set(table)
    return table if whole else pd.DataFrame(columns=COLUMNS)


def _with_interval(row: Any, name: str) -> str:
    low, high = getattr(row, f"{name}_low"), getattr(row, f"{name}_high")
    ends = "no interval" if pd.isna(low) else f"95% interval {figure(low)} to {figure(high)} s"
    return f"{figure(getattr(row, name))} s ({ends})"


def _happenings(paper: Paper, row: Any) -> list[Happening]:
    trials = succeeded(paper.data.counted)
    its = trials[(trials["workload"] == row.workload) & (trials["point"] == row.point)]
    return paper.data.entries_of(its[its["candidate"] == row.candidate])[0].trial.happenings


def _what_happened(happenings: list[Happening]) -> str:
    losses = [each for each in happenings if each.action in LOSSES]
    if len(losses) > 1 and all(each.action == "stop" for each in losses):
        return "restarting brokers in turn"
    if len(losses) != 1:
        return "this series of failures" if losses else "the fault"
    brokers = len(losses[0].brokers)
    return _FAILURES[losses[0].action].format(
        "a broker" if brokers == 1 else count(brokers, "broker")
    )


def _how_it_failed(happenings: list[Happening], stall_s: float) -> Iterator[str]:
    actions = dict.fromkeys(each.action for each in happenings)
    yield from (_METHODS[action] for action in actions if action in _METHODS)
    for loss, after in pairwise(happenings):
        frozen_s = after.at_s - loss.at_s
        if (loss.action, after.action) == ("freeze", "start") and stall_s > frozen_s - 1:
            yield (
                f"The stall ended only because the broker came back after {frozen_s:.0f} s, "
                "so a machine that stays lost may stall writes for longer."
            )


def _latency(row: Any, when: str) -> str:
    stretches = {f"before {when}": row.p99_before_ms, "during": row.p99_during_ms}
    known = (stretches | {"after": row.p99_after_ms}).items()
    said = [f"{figure(ms)} ms {name}" for name, ms in known if pd.notna(ms)]
    return f"The producers' p99 was {listed(said)}." if said else ""


def _fault(paper: Paper, writer: Any, reader: Any, where: str) -> Markup:
    stall, _, certainty = _with_interval(writer, "longest_stall_s").partition(" (")
    happenings = _happenings(paper, writer)
    claim = sentence(f"{_what_happened(happenings)} stalls writes for {stall}")
    said = [f"{where} ({certainty}.", *_how_it_failed(happenings, writer.longest_stall_s)]
    if reader is not None and pd.notna(reader.lost_records):
        lost = count(int(reader.lost_records), "acknowledged record")
        twice = reader.duplicate_records  # unknown with acks=0
        repeated = f", and repeated {int(twice) or 'none'}" if pd.notna(twice) else ""
        said.append(f"It lost {lost}{repeated}.")
    said.append(_latency(writer, "it"))
    if pd.notna(writer.recovery_s):
        said.append(f"From the restart, recovery took {_with_interval(writer, 'recovery_s')}.")
    if writer.on_controller:
        said.append(
            f"In {writer.on_controller} of {writer.trials} trials it hit the active controller."
        )
    return strong(claim, " ".join(filter(None, said)))


def _backlog(writer: Any, reader: Any, where: str) -> Markup:
    if reader.not_drained:
        claim, rest = (
            "The backlog never drains",
            f"{where} in {reader.not_drained} of {reader.trials} trials.",
        )
    else:
        seconds, _, certainty = _with_interval(reader, "drain_s").partition(" (")
        claim, rest = f"The backlog drains in {seconds}", f"{where} ({certainty}."
    said = [rest, f"Consumers read {figure(reader.catch_up_per_s)} records/s meanwhile."]
    said.append(_latency(writer, "the drain"))
    if pd.notna(reader.disk_read_pct):
        said.append(f"{rough(reader.disk_read_pct)} of it was read from the disks.")
        if reader.disk_read_pct < FROM_DISK_PCT:
            said.append("It fitted in memory, so a larger one may drain far more slowly.")
    return strong(claim, " ".join(filter(None, said)))


def cost_of(paper: Paper, workload: str, candidate: str, point: str) -> list[Markup]:
    """A paragraph on one case, if it met a fault or a backlog."""
    table = _saved(paper)
    its = table[table["workload"] == workload]
    rows = its[(its["candidate"] == candidate) & (its["point"] == point)]
    by_role = {row.role: row for row in rows.itertuples()}
    writer, reader = by_role.get("producer"), by_role.get("consumer")
    several = len(its) > len(rows) or len(paper.data.labels.candidates) > 1
    where = f" for {paper.names.case(candidate, point)}" if several else ""
    if writer is not None and pd.notna(writer.longest_stall_s):
        return [_fault(paper, writer, reader, where)]
    if writer is not None and reader is not None and pd.notna(reader.catch_up_per_s):
        return [_backlog(writer, reader, where)]
    return []


def of_workload(paper: Paper, workload: str) -> Iterator[str]:
    """The paragraph on a workload's first side in the standings."""
    for row in paper.ranked[paper.ranked["workload"] == workload].head(1).itertuples():
        yield from map(paragraph, cost_of(paper, workload, row.candidate, row.point))


def table(paper: Paper, caption: str) -> str:
    rows = _saved(paper)
    columns: Columns = {
        **KEY_HEADINGS,
        **dict(zip(FIGURES, _HEADINGS, strict=True)),
        **_COUNTS,
        **added_columns(rows, COLUMNS),
    }
    return paper.aside("disruptions", rows, caption, columns)
