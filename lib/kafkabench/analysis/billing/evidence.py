"""Trials as choices for a bill: what each case measured, and how far that can be trusted."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from kafkabench.analysis.billing.batches import Batching, batching
from kafkabench.analysis.billing.choices import Choice, Estimate, Seen, of_study
from kafkabench.analysis.bottleneck import Bottleneck
from kafkabench.analysis.cases import (
    KEY,
    describe,
    interval,
    is_rate_search,
    load_cpu_s_per_gib,
    measured,
    succeeded,
    typical,
)
from kafkabench.analysis.dataset import Dataset
from kafkabench.store.entries import Entry
from kafkabench.store.records import CandidateRecord, ClusterRecord, RatioBasis, RunRecord
from kafkabench.study.candidates import Candidate, version_of
from kafkabench.study.drivers import driver_of
from kafkabench.study.instances import instance_types
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import Existing, Local
from kafkabench.study.schema import Study
from kafkabench.study.values import MIB

_OF_BROKERS = [Bottleneck.BROKER_CPU, Bottleneck.DISK, Bottleneck.NETWORK]
_NOT_OF_BROKERS = [Bottleneck.QUOTA, Bottleneck.LOAD_GENERATOR, Bottleneck.SHARED_CPU]
_MEANS = ["records_per_s", "mib_per_s", "compression_ratio", "p99_ms"]
_MEANS += ["load_cpu_s_per_gib", "broker_cpu_s_per_gib", "records_per_batch", "network_mib_per_s"]
Ends = Callable[[pd.DataFrame, str], pd.DataFrame]  # as `interval`


def _specified(record: CandidateRecord, study: Study) -> Candidate:
    """A run's candidate, with the prices of machines that its provider looked up at the time."""
    candidate = study.candidate(record.name)
    given = {item.name for item in candidate.price}
    looked_up = [i for i in record.price if i.name in {"broker", "controller"} - given]
    return candidate.model_copy(update={"price": [*candidate.price, *looked_up]})


def _imported(entry: Entry) -> Candidate:
    """What an import knows of a candidate. One of no known type can only be bought whole."""
    record, cost = entry.candidate, entry.cost()
    hourly = []
    if cost.cost_per_hour:
        hourly.append(PriceItem(amount=cost.cost_per_hour, currency=cost.currency or "USD"))
    kind = record.factors.get("instance_type", record.name)
    return Candidate.model_construct(
        name=record.name,
        provider=Local() if kind in instance_types() else Existing.model_construct(bootstrap=[]),
        instance_type=kind,
        brokers=record.brokers or 1,
        price=record.price or hourly,
    )


def _shared_a_machine(cluster: ClusterRecord) -> bool:
    machines = [machine for machine in cluster.machines if "broker" in machine.roles]
    return any(
        "load" in machine.roles
        or machine.roles.count("broker") > 1
        or machine.address.startswith("127.")
        for machine in machines
    )


def _groups(settings: dict[str, str]) -> int:
    if "consumers" not in settings:
        return 0
    return int(settings["consumers"]) if settings.get("group") == "each" else 1


def _brokers_limited(rows: pd.DataFrame) -> bool:
    """Whether most trials met a limit of the brokers, or a search met one that was no other's."""
    found_by_search = (is_rate_search(rows)) & rows["search_high"].notna()
    limited = rows["bottleneck"].isin(_OF_BROKERS) | found_by_search
    return bool((limited & ~rows["bottleneck"].isin(_NOT_OF_BROKERS)).mean() > 0.5)


def _figures(trials: pd.DataFrame, ends: Ends) -> pd.DataFrame:
    """Each case's means and intervals. Its p99 is its consumers', if they have one."""
    trials = trials.assign(load_cpu_s_per_gib=load_cpu_s_per_gib(trials))
    table = describe(trials).join(typical(trials, _MEANS))
    for name in ("mib_per_s", "compression_ratio"):
        table = table.join(ends(trials, name).add_prefix(f"{name}_"))
    by_case = table.sort_index(level="role").groupby(["workload", "candidate", "point"])
    return table.assign(p99_ms=by_case["p99_ms"].transform("first"))


def _estimate(figures: pd.Series, name: str) -> Estimate:
    return Estimate(*(float(figures[name + end]) for end in ("", "_low", "_high")))


def _batching(
    good: pd.DataFrame, figures: pd.Series, entry: Entry, brokers: int
) -> Batching | None:
    rate, settings = figures["records_per_s"], entry.trial.settings
    stored_bytes = figures["mib_per_s"] * MIB / rate / figures["compression_ratio"]
    if not stored_bytes > 0:
        return None
    keyed = "keys" in settings or good["busiest_partition_pct"].notna().any()
    partitions = settings.get("partitions", "")
    clients = [version_of(item.kafka) for item in entry.cluster.software if item.use == "load"]
    return batching(
        settings,
        records_per_s=rate,
        records_per_batch=figures["records_per_batch"],
        stored_bytes=stored_bytes,
        keyed_partitions=(int(partitions) if partitions.isdecimal() else brokers) if keyed else 1,
        default_linger_ms=0 if any(each and each < (4,) for each in clients) else 5,
    )


def _without_unfit_ratio(choice: Choice, rows: pd.DataFrame) -> Choice:
    """Drop a ratio that does not show what the brokers would store of real records."""
    bases = set(rows["ratio_basis"].dropna())
    made_up = choice.is_compressed and not driver_of(rows["driver"].iloc[0]).real_payloads
    as_sent = RatioBasis.NETWORK in bases and choice.sent_codec != choice.stored_codec
    if choice.seen and (made_up or as_sent or RatioBasis.PRODUCER_METRIC in bases):
        return replace(choice, seen=replace(choice.seen, compression_ratio=None))
    return choice


def _seen(rows: pd.DataFrame, figures: pd.Series, entries: list[Entry], brokers: int) -> Seen:
    good, settings = succeeded(rows), entries[0].trial.settings
    ratio, sent = _estimate(figures, "compression_ratio"), figures["network_mib_per_s"]
    is_ours = entries[0].run.study is not None and entries[0].trial.source is None
    degraded = bool((is_rate_search(good) & good["down"].notna()).all())
    return Seen(
        mib_per_s=_estimate(figures, "mib_per_s"),
        compression_ratio=None if math.isnan(ratio.value) else ratio,
        p99_ms=figures["p99_ms"],
        load_cpu_s_per_gib=figures["load_cpu_s_per_gib"],
        broker_cpu_s_per_gib=figures["broker_cpu_s_per_gib"],
        replicas=int(settings.get("replicas", min(brokers, 3))) if is_ours else 0,
        consumer_groups=_groups(settings) if is_ours else 0,
        shared_a_machine=any(_shared_a_machine(entry.cluster) for entry in entries),
        is_burst=bool(good["burst"].notna().any()),
        load_limited=bool(figures["load_limited"]),
        brokers_limited=_brokers_limited(good),
        like_an_application=driver_of(entries[0].trial.driver).like_an_application,
        doubts=list(rows.loc[rows["status"] != "ok", "reason"].dropna().unique()),
        down=good["down"].iloc[0] if degraded else None,
        brokers_down=int(good["brokers_down"].min()) if degraded else 0,
        beside_other_topics=bool(entries[0].trial.topic),
        batching=_batching(good, figures, entries[0], brokers),
        sent_ratio=figures["mib_per_s"] / sent if sent > 0 else None,
    )


def _unmeasured(data: Dataset, run: RunRecord, study: Study) -> Iterator[Choice]:
    """The study's own choices, for a run with no trial that wrote."""
    for choice in of_study(study):
        record = run.candidate(choice.candidate.name)
        named = _specified(record, study).model_copy(update={"name": data.labels.candidate(record)})
        yield replace(choice, candidate=named)


def of_trials(data: Dataset, ends: Ends = interval) -> Iterator[Choice]:
    """Each case of producers that was measured. `ends` gives the intervals of its figures."""
    studies = {run.id: Study.model_validate(run.study) for run in data.runs if run.study}
    trials = measured(data.counted)
    producers = trials[trials["role"] == "producer"]
    if producers.empty:
        for run in (run for run in data.runs if run.id in studies):
            yield from _unmeasured(data, run, studies[run.id])
        return
    cases = _figures(trials, ends)
    for key, rows in producers.groupby(KEY, sort=False):
        workload, _, label, point = key
        entries, figures = data.entries_of(rows), cases.loc[key]
        first = entries[0]
        study = studies.get(first.run.id)
        in_study = study and any(first.candidate.name == each.name for each in study.candidates)
        candidate = _specified(first.candidate, study) if study and in_study else _imported(first)
        brokers = candidate.brokers if candidate.is_built else 3
        choice = Choice(
            candidate.model_copy(update={"name": label}),
            workload,
            point,
            first.trial.settings,
            figures["mib_per_s"] * MIB / figures["records_per_s"],
            first.run.exchange_rates,
            _seen(rows, figures, entries, brokers) if figures["trials"] else None,
            all_failed=not figures["trials"],
        )
        yield _without_unfit_ratio(choice, rows)
