"""What a reader must know before acting on the findings."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.report.dataset import Dataset
from kafkabench.report.words import count, listed, quoted, sentence
from kafkabench.store.tables import each_trial_once

SHORT_TRIAL_S = 60  # a fresh broker takes about this long to settle


def _origin(data: Dataset, clusters: pd.Series) -> Iterator[str]:
    for credit in (run.credit for run in data.runs if run.credit):
        yield (
            f'These figures were published by {credit.publisher} in "{credit.title}", and were not measured here. '
            "They come with no spread, so they carry no interval and support no verdict."
        )
    if any(run.study is None and run.credit is None for run in data.runs):
        yield "Imported trials are not verified: nothing held their counts against the topic."
    if (clusters == 1).any() and not all(run.credit for run in data.runs):
        who = "Each candidate" if (clusters == 1).all() and len(clusters) > 1 else listed(clusters[clusters == 1].index)
        yield f"{who} ran on one cluster, which gives no interval: another cluster may well differ."


def _trials(data: Dataset, trials: pd.DataFrame) -> Iterator[str]:
    if (bad := trials["status"].value_counts().drop("ok", errors="ignore")).any():
        parts = [f"{count(int(n), 'trial')} {'failed' if s == 'failed' else 'looked suspect'}" for s, n in bad.items()]
        left_out = " Failed trials are in no mean." if "failed" in bad else ""
        yield f"{sentence(listed(parts))}, out of {len(trials):,}.{left_out}"
    planned = sum(run.planned_trials or 0 for run in data.runs)
    if (ended := sum(entry.trial.fills_plan for entry in data.entries)) < planned:
        yield f"The run is incomplete: {planned - ended:,} of its {planned:,} planned trials were not measured."
    if data.explore and (data.trials["purpose"] == "explore").any():
        yield "Trials run by hand are included. They were not shuffled, so order and warm-up may bias them."


def _load(data: Dataset, measured: pd.DataFrame) -> Iterator[str]:
    if limited := [cell.workload for cell in data.cells if cell.limited_by_load]:
        yield (
            f"The load generator was the limit in {listed(map(quoted, limited))}, "
            "so only client settings get a verdict there. "
            "To measure the cluster, add producers or load generators, or use driver: wire."
        )
    if any("wire" in cell.kinds("driver") for cell in data.cells):
        yield "Figures from the wire driver are the broker's own limit, not what an application would see."
    if bursts := [row["burst"] for cell in data.cells for row in cell.rows if row["burst"]]:
        kinds = listed(part for burst in bursts for part in burst.split(", "))
        are = "is a burst" if len(bursts) == 1 else "are bursts"
        yield f"{sentence(count(len(bursts), 'result'))} {are} ({kinds}): no measure of what can be kept up."
    if (seconds := measured["duration_s"].median()) < SHORT_TRIAL_S:
        yield (
            f"Trials lasted about {seconds:.2g} s, and a fresh broker takes a minute or more to settle. "
            "Such short trials show only large effects."
        )


def _machines(data: Dataset, clusters: pd.Series) -> Iterator[str]:
    if any({"broker", "load"} <= set(machine.roles) for cluster in data.clusters for machine in cluster.machines):
        yield "Brokers and load shared a machine, so the figures describe that machine as a whole."
    if (clusters > 1).any() and any(cluster.fresh_machines is False for cluster in data.clusters):
        yield "The same hardware served cluster after cluster, so intervals leave out how machines differ."
    prices = [item for run in data.runs for candidate in run.candidates for item in candidate.price]
    if any(item.assumed for item in prices):
        yield f"{'The' if all(item.assumed for item in prices) else 'Some'} prices are assumed, not quoted."
    elif dates := sorted({item.date for item in prices if item.date}):
        yield f"Prices are those of {listed(dates)}."


def _rehearsal(trials: pd.DataFrame) -> Iterator[str]:
    if trials["search"].notna().any():
        yield "Searches were cut to two steps, so they are marked suspect for finding no limit."
    yield "Before the real run, kafkabench plan gives its cost, and kafkabench doctor checks its machines and access."


def caveats(data: Dataset) -> list[str]:
    trials = data.counted[~data.counted["interrupted"]].pipe(each_trial_once)
    if data.rehearsed:  # its figures support nothing, so there is no point in qualifying them
        return [*_trials(data, trials), *_rehearsal(trials)]
    measured = trials[trials["purpose"] == "measure"]
    clusters = measured.groupby("candidate")["replicate"].nunique()
    return [*_origin(data, clusters), *_trials(data, trials), *_load(data, measured), *_machines(data, clusters)]
