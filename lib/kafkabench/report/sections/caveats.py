"""What a reader must know before acting on the findings."""

from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.bursts import burst_kinds
from kafkabench.analysis.cases import describe, measured, succeeded
from kafkabench.analysis.dataset import Dataset
from kafkabench.analysis.steady import LEAST_CHANGE
from kafkabench.report.exhibits import Place
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import count, listed, quoted, rough, sentence
from kafkabench.store.columns import each_trial_once
from kafkabench.study.drivers import DRIVERS

SHORT_TRIAL_S = 60  # a fresh broker takes about this long to settle
MOST_DAMAGED = 5
_ENDINGS = {"failed": "failed", "suspect": "looked suspect"}


def _left_out(data: Dataset) -> Iterator[str]:
    clusters = sum(each.part.trial is None for each in data.left_out)
    parts = {"cluster": clusters, "trial": len(data.left_out) - clusters}
    if data.left_out:
        what = sentence(listed(count(n, noun) for noun, n in parts.items() if n))
        verb = "was" if len(data.left_out) == 1 else "were"
        yield f"{what} {verb} left out by choice. Set-up says which, and why."


def _damage(data: Dataset) -> Iterator[str]:
    said = [
        each.said(each.path.relative_to(run.path.parent).as_posix())
        for run in data.sources
        if run.path
        for each in run.damage
    ]
    yield from said[:MOST_DAMAGED]
    if len(said) > MOST_DAMAGED:
        further = sentence(count(len(said) - MOST_DAMAGED, "more file"))
        yield f"{further} cannot be read: kafkabench results names each."


def _origin(data: Dataset, clusters: pd.Series) -> Iterator[str]:
    for credit in (run.credit for run in data.runs if run.credit):
        yield (
            f'These figures were published by {credit.publisher} in "{credit.title}", and were '
            "not measured here. They come with no spread, so they carry no interval and support "
            "no verdict."
        )
    if any(run.study is None and run.credit is None for run in data.runs):
        yield "Imported trials are not verified: nothing held their counts against the topic."
    alone = clusters.index[clusters == 1]
    if len(alone) and not all(run.credit for run in data.runs):
        who = "Each candidate" if len(alone) == len(clusters) > 1 else listed(alone)
        yield f"{who} ran on one cluster, which gives no interval: another cluster may well differ."


def kept_apart(data: Dataset) -> str:
    names = listed(map(quoted, data.labels.kept_apart))
    return (
        "Trials that were not interleaved with the others of their workload are kept apart, as "
        f"{names}: order and warm-up would bias a comparison."
    )


def _cold_starts(paper: Paper) -> Iterator[str]:
    """First trials that differ from later ones, and count all the same."""
    table = paper.saved(Place.WARMUP, "first-trials")
    if table is None or not {"purpose", "first_pct"} <= set(table):
        return
    counted = table.loc[table["purpose"] == "measure", "first_pct"]
    if len(counted) > 1 and abs(counted.median()) > 100 * LEAST_CHANGE:
        change = f"{rough(counted.median())} {'slower' if counted.median() < 0 else 'faster'}"
        yield (
            f"A cluster's first trial was typically {change} than its later ones, and counts in "
            "the means. Warm clusters up before you measure them."
        )


def _trials(data: Dataset, trials: pd.DataFrame) -> Iterator[str]:
    bad = trials["status"].value_counts().drop("ok", errors="ignore")
    if bad.any():
        parts = [f"{count(int(n), 'trial')} {_ENDINGS[status]}" for status, n in bad.items()]
        in_no_mean = " Failed trials are in no mean." if "failed" in bad else ""
        yield f"{sentence(listed(parts))}, out of {len(trials):,}.{in_no_mean}"
    if data.labels.kept_apart:
        yield kept_apart(data)
    if data.choices.explore and (data.trials["purpose"] == "explore").any():
        yield (
            "Trials run by hand are included. "
            "They were not shuffled, so order and warm-up may bias them."
        )


def _load(data: Dataset, trials: pd.DataFrame) -> Iterator[str]:
    good = succeeded(data.counted)
    limited = describe(data.counted).query("load_limited").index.get_level_values("workload")
    if len(limited):
        yield (
            f"The load generator was the limit in {listed(map(quoted, limited))}, "
            "so only client settings get a verdict there. "
            "To measure the cluster, add producers or load generators, or use driver: wire."
        )
    for name, driver in DRIVERS.items():
        if not driver.like_an_application and (good["driver"] == name).any():
            yield (
                f"Figures from the {name} driver are the broker's own limit, "
                "not what an application would see."
            )
    bursts = good["burst"].dropna()
    if len(bursts):
        are = "is a burst" if len(bursts) == 1 else "are bursts"
        yield (
            f"{sentence(count(len(bursts), 'result'))} {are} ({listed(burst_kinds(bursts))}): "
            "no measure of what can be kept up."
        )
    seconds = trials["duration_s"].median()
    if seconds < SHORT_TRIAL_S:
        yield (
            f"Trials lasted about {seconds:.2g} s, and a fresh broker takes a minute or more to "
            "settle. Such short trials show only large effects."
        )


def _machines(data: Dataset, clusters: pd.Series) -> Iterator[str]:
    machines = [machine for cluster in data.clusters for machine in cluster.machines]
    if any({"broker", "load"} <= set(machine.roles) for machine in machines):
        yield "Brokers and load shared a machine, so the figures describe that machine as a whole."
    unseen = [each for run in data.runs if run.study for each in run.candidates if not each.brokers]
    if any(not each.managed_type for each in unseen):
        yield (
            "An existing cluster's brokers cannot be sampled, and may have run on burst credit. "
            "Give its instance_type to have that flagged."
        )
    if (clusters > 1).any() and any(cluster.fresh_machines is False for cluster in data.clusters):
        yield (
            "The same hardware served cluster after cluster, "
            "so intervals leave out how machines differ."
        )


def _prices(data: Dataset) -> Iterator[str]:
    prices = [item for run in data.runs for candidate in run.candidates for item in candidate.price]
    dates = sorted({item.date for item in prices if item.date})
    if any(item.assumed for item in prices):
        which = "The" if all(item.assumed for item in prices) else "Some"
        yield f"{which} prices are assumed, not quoted."
    elif dates:
        yield f"Prices are those of {listed(dates)}."


def _rehearsal(trials: pd.DataFrame) -> Iterator[str]:
    if trials["search"].notna().any():
        yield "Searches were cut to two steps, so they are marked suspect for finding no limit."
    yield (
        "Before the real run, kafkabench plan gives its cost, "
        "and kafkabench doctor checks its machines and access."
    )


def _failed_candidates(paper: Paper) -> Iterator[str]:
    data, names = paper.data, paper.names
    working = set(succeeded(data.counted)["candidate"])
    broken = [
        data.labels.candidate(run.record.candidate(cluster.candidate))
        for run in data.sources
        for cluster in run.clusters
        if cluster.error
    ]
    tried = {*measured(data.counted)["candidate"], *broken}
    failed = [name for name in data.labels.candidates if name in tried - working]
    if not (failed and working):
        return
    said = f"{listed(map(names.name, failed), 3)} failed every trial"
    declared = data.choices.baseline or any(run.comparisons for run in data.runs)
    if failed[0] == data.labels.candidates[0] and len(working) > 1 and not declared:
        first = next(name for name in data.labels.candidates if name in working)
        said += f", so the baseline is {names.name(first)}, the first with results"
    yield f"{said}."


def alerts(paper: Paper) -> list[str]:
    """What could change the decision, and so stands beside the answer."""
    data = paper.data
    said = [*_damage(data), *_failed_candidates(paper), *_left_out(data)]
    if data.missing_trials:
        planned = sum(run.planned_trials or 0 for run in data.runs)
        said.append(
            "The run is incomplete: "
            f"{data.missing_trials:,} of its {planned:,} planned trials were not measured."
        )
    return said


def caveats(paper: Paper) -> list[str]:
    """A sentence or two for each other thing that limits what the results show."""
    data = paper.data
    trials = each_trial_once(data.counted[~data.counted["interrupted"]])
    if data.rehearsed:  # its figures support nothing, so there is no point in qualifying them
        return [*_trials(data, trials), *_rehearsal(trials)]
    clusters = measured(trials).groupby("candidate")["replicate"].nunique()
    return [
        *_origin(data, clusters),
        *_trials(data, trials),
        *_cold_starts(paper),
        *_load(data, measured(trials)),
        *_machines(data, clusters),
        *_prices(data),
    ]
