"""How each choice of opened runs was set up: the facts for a bill that the trials table lacks."""

import math
from collections.abc import Iterator

import pandas as pd

from kafkabench.analysis.cases import measured
from kafkabench.analysis.dataset import Dataset
from kafkabench.catalog.instances import instance_type
from kafkabench.costing.choices import CHOICE, Choice, of_study
from kafkabench.errors import InputError
from kafkabench.store.entries import Entry
from kafkabench.store.records import CandidateRecord, ClusterRecord
from kafkabench.study.candidates import Candidate, version_of
from kafkabench.study.confirmation import Confirmation
from kafkabench.study.loads import Topic
from kafkabench.study.prices import PriceItem
from kafkabench.study.providers import Existing, Local
from kafkabench.study.schema import Study

COLUMNS = [
    *(*CHOICE, "brokers", "replicas", "consumer_groups", "shared_a_machine"),
    *("beside_other_topics", "default_linger_ms", "record_bytes"),
    *("settings", "spec", "exchange_rates", "confirmation"),
]


def _specified(record: CandidateRecord, study: Study) -> Candidate:
    """Return a study's candidate, with the prices that its provider looked up during the run."""
    candidate = study.candidate(record.name)
    given = {item.name for item in candidate.price}
    looked_up = [i for i in record.price if i.name in {"broker", "controller"} - given]
    return candidate.model_copy(update={"price": [*candidate.price, *looked_up]})


def _imported(entry: Entry) -> Candidate:
    """Return an imported candidate. It has a fixed size unless one broker can be priced."""
    record, cost = entry.candidate, entry.cost()
    hourly = []
    if cost.cost_per_hour:
        hourly.append(PriceItem(amount=cost.cost_per_hour, currency=cost.currency or "USD"))
    kind = record.factors.get("instance_type", record.name)
    can_grow = instance_type(kind) and (record.brokers or not (record.price or hourly))
    return Candidate.model_construct(
        name=record.name,
        provider=Local() if can_grow else Existing.model_construct(bootstrap=[]),
        instance_type=kind if instance_type(kind) else record.factors.get("instance_type"),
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


def _of_trial(entry: Entry, study: Study | None) -> dict[str, object]:
    record, settings = entry.candidate, entry.trial.settings
    in_study = study and any(record.name == each.name for each in study.candidates)
    spec = _specified(record, study) if study and in_study else _imported(entry)
    was_run_here = study is not None and entry.trial.source is None
    usual_replicas = Topic().shape(spec.topic_brokers).replicas
    clients = [version_of(item.kafka) for item in entry.cluster.software if item.use == "load"]
    return {
        "brokers": record.brokers,
        "replicas": int(settings.get("replicas", usual_replicas)) if was_run_here else None,
        "consumer_groups": _groups(settings) if was_run_here else 0,
        "shared_a_machine": _shared_a_machine(entry.cluster),
        "beside_other_topics": bool(entry.trial.topic),
        "default_linger_ms": 0 if any(each and each < (4,) for each in clients) else 5,
        "record_bytes": math.nan,
        "settings": settings,
        "spec": spec,
        "exchange_rates": entry.run.exchange_rates,
    }


def _of_plan(data: Dataset, study: Study, confirmation: Confirmation) -> dict[str, object]:
    """Return today's cluster, which is the only choice of a run that confirms a savings plan."""
    if len(data.runs) > 1:
        raise InputError(
            f'The run of "{study.name}" confirms a savings plan, so it cannot be billed or '
            "reported together with other runs. Name it alone."
        )
    billed = confirmation.billed
    choice = Choice(billed, "", "", {}, math.nan, study.exchange_rates)
    return vars(choice) | {"candidate": billed.name, "spec": billed, "confirmation": confirmation}


def _rows(data: Dataset) -> Iterator[dict[str, object]]:
    studies = {run.id: Study.model_validate(run.study) for run in data.runs if run.study}
    for study in studies.values():
        if study.confirmation:
            yield _of_plan(data, study, study.confirmation)
            return
    firsts = measured(data.counted).query("role == 'producer'").drop_duplicates(CHOICE)
    for key, entry in zip(
        firsts[CHOICE].to_dict("records"), data.entry_of_each(firsts), strict=True
    ):
        yield key | _of_trial(entry, studies.get(entry.run.id))
    for run in (run for run in data.runs if run.id in studies and firsts.empty):
        for choice in of_study(studies[run.id]):
            record = run.candidate(choice.candidate.name)
            spec = _specified(record, studies[run.id])
            yield vars(choice) | {"candidate": data.labels.candidate(record), "spec": spec}


def setups_of(data: Dataset) -> pd.DataFrame:
    """Return a row for each measured choice, or for each of the study's if no producer has run."""
    return pd.DataFrame(_rows(data), columns=COLUMNS)
