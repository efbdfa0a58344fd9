"""Building of a run in memory from imported trials, without writing a run folder."""

from collections import Counter
from collections.abc import Sequence

from kafkabench.importing.result_tables import DEFAULT_CLUSTER, ImportedTrial
from kafkabench.store.entries import Entry, Run
from kafkabench.store.records import CandidateRecord, ClusterRecord, RunRecord
from kafkabench.study.model import fingerprint


def _digest(found: Sequence[ImportedTrial]) -> str:
    return fingerprint(
        [[i.candidate, i.cluster, i.trial.model_dump(mode="json", exclude={"id"})] for i in found]
    )


def in_memory_run(
    found: Sequence[ImportedTrial], record: RunRecord, *, keep_ids: bool = False
) -> Run:
    """Return the run that importing these trials would create.

    Unless `keep_ids` is set, ids are derived from the content, so they are the same every time.
    """
    digest = "kept" if keep_ids else _digest(found)
    names = [item.candidate or record.name for item in found]
    candidates = {
        name: CandidateRecord(name=name, brokers=item.brokers)
        for name, item in zip(names, found, strict=True)
    }
    record = record.model_copy(update={"id": f"r-{digest}", "candidates": [*candidates.values()]})
    clusters: dict[tuple[str, str], ClusterRecord] = {}
    places = Counter[str]()
    entries = []
    for number, (name, item) in enumerate(zip(names, found, strict=True)):
        key = name, item.cluster or DEFAULT_CLUSTER
        if key not in clusters:
            its_id = f"c-{fingerprint([digest, key])}"
            clusters[key] = item.cluster_record(name).model_copy(update={"id": its_id})
        cluster = clusters[key]
        places[cluster.id] += 1
        trial = item.trial.model_copy(
            update={
                "id": item.trial.id if keep_ids else f"t-{fingerprint([digest, number])}",
                "sequence": item.trial.sequence or places[cluster.id],
                "source": digest,
            }
        )
        entries.append(Entry(record, candidates[name], cluster, trial))
    order = {cluster_id: place for place, cluster_id in enumerate(places)}
    entries.sort(key=lambda entry: (order[entry.cluster.id], entry.trial.sequence))
    return Run(record, list(clusters.values()), entries)
