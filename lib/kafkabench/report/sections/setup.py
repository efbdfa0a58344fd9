"""What was tested, on what, and what was left out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from kafkabench.analysis.cases import measured
from kafkabench.analysis.dataset import Dataset
from kafkabench.report.blocks import bullets, paragraph
from kafkabench.report.layout import Columns
from kafkabench.report.sections.paper import Paper
from kafkabench.report.words import count, listed, phrases, sentence
from kafkabench.store.columns import each_trial_once
from kafkabench.store.labels import swept
from kafkabench.store.records import CandidateRecord, ClusterRecord, RunRecord
from kafkabench.study.keys import short_name
from kafkabench.study.values import GIB, MIB
from kafkabench.study.workloads import UNSET

_OF_GENERATED_MESSAGES = ["payload", "record_bytes", "record_bytes_max"]
_SHOWN_ELSEWHERE = {"provider", "instance_type", "brokers", "kafka", "jdk", "controllers.separate"}


def _in_a_line(settings: Mapping[str, str], without: Iterable[str] = ()) -> str:
    return "; ".join(f"{name}={value}" for name, value in settings.items() if name not in without)


def _opening(data: Dataset) -> Iterator[str]:
    trials = each_trial_once(data.counted)
    counted = measured(trials)
    if counted.empty or all(run.credit for run in data.runs):
        return
    clusters = count(counted.groupby(["candidate", "replicate"]).ngroups, "cluster")
    orders = [run.study["order"] for run in data.runs if run.study]
    yield (
        f"{sentence(count(len(counted), 'measured trial'))} of "
        f"{count(counted['candidate'].nunique(), 'candidate')} ran on "
        f"{phrases(clusters, f'in {listed(orders)} order' if orders else '')}."
    )
    warmups = int((trials["purpose"] == "warmup").sum())
    if warmups:
        yield f"{sentence(count(warmups, 'warm-up trial'))} came first, and count in no comparison."
    software = [
        item for cluster in data.clusters for item in cluster.software if item.use == "load"
    ]
    if software:
        clients = (f"Kafka {item.kafka} clients on {item.jdk}" for item in software)
        yield f"The load came from {listed(clients)}."


def _left_out(paper: Paper) -> str:
    data = paper.data
    columns: Columns = {
        "candidate": "Candidate",
        "cluster": "Cluster",
        "trial": "Trial",
        "workload": "Workload",
        "point": "Settings",
        "trials": "Trials",
        "reason": "Reason",
    }
    caption = "What was left out of every figure in this paper, and why."
    return paper.table("left-out", data.left_out_table(), caption, columns)


def _settings(candidate: CandidateRecord) -> dict[str, str]:
    settings = {k: value for k, value in candidate.factors.items() if k not in _SHOWN_ELSEWHERE}
    if "heap" in settings:
        settings["heap"] = f"{int(settings['heap']) // MIB} MiB"
    return settings


def _as_built(candidate: CandidateRecord, clusters: list[ClusterRecord]) -> dict[str, object]:
    servers = [item for cluster in clusters for item in cluster.software if item.use == "server"]
    kafka = listed(server.kafka for server in servers) or candidate.factors.get("kafka", "")
    if any("zookeeper" in node.roles for cluster in clusters for node in cluster.nodes):
        kafka += " with ZooKeeper"
    machines = (candidate.factors.get(name, "") for name in ("provider", "instance_type"))
    return {
        "Machines": phrases(*machines),
        "Brokers": candidate.brokers,
        "Kafka": kafka,
        "JDK": listed(server.jdk for server in servers),
    }


def _candidates(paper: Paper) -> str:
    data = paper.data
    built: dict[str, CandidateRecord] = {}
    clusters = defaultdict[str, list[ClusterRecord]](list)
    for run in data.sources:
        for candidate in (item for item in run.record.candidates if item.fingerprint):
            label = data.labels.candidate(candidate)
            built[label] = candidate
            clusters[label] += [item for item in run.clusters if item.candidate == candidate.name]
    if not built:
        return ""
    first, *others = map(_settings, built.values())
    shared = {k: value for k, value in first.items() if all(its.get(k) == value for its in others)}
    rows = [
        {
            "Candidate": paper.names.name(label),
            **_as_built(candidate, clusters[label]),
            "Own settings": _in_a_line(_settings(candidate), without=shared),
        }
        for label, candidate in built.items()
    ]
    sysctls = {item.name for cluster in data.clusters for item in cluster.sysctls}
    common = _in_a_line(shared, without=sysctls)  # those have a table of their own
    caption = "The candidates." if others else "The candidate."
    if common:
        caption += f" {'All have' if others else 'It has'} {common}."
    return paper.table("candidates", pd.DataFrame(rows, dtype=object), caption)


def _machines(paper: Paper) -> str:
    data = paper.data
    rows = [
        {
            "Runs": listed(sorted(machine.roles)),
            "Type": machine.instance_type,
            "CPU": machine.facts.cpu,
            "Cores": machine.facts.cores,
            "Memory, GiB": round((machine.facts.memory_bytes or 0) / GIB) or None,
            "System": machine.facts.system,
        }
        for cluster in data.clusters
        for machine in cluster.machines
        if machine.facts.cores
    ]
    table = pd.DataFrame(rows).drop_duplicates()
    return paper.aside("machines", table, "The machines, as they reported.")


def _messages(run: RunRecord, path: str) -> str:
    read = [str(sample) for sample in run.messages if sample.path == path]
    return f"{Path(path).name}: {listed(read) or 'not described in this run'}"


def _workloads(paper: Paper) -> str:
    data = paper.data
    rows = []
    driven = data.counted[(data.counted["purpose"] == "measure") & data.counted["driver"].notna()]
    for name, trials in driven.groupby("workload", sort=False):
        varied = pd.DataFrame(map(swept, trials["point"].unique()))
        entry = data.entries_of(trials.sort_index())[0]
        trial = entry.trial
        # As the topic was made: with less retention than was asked for, if the volume was small.
        made = {short_name(["topic", "settings", k]): v for k, v in trial.topic_settings.items()}
        values = (f"{key}: {listed(varied[key].dropna(), 12)}" for key in varied)
        files = varied["files"].unique() if "files" in varied else [trial.settings.get("files")]
        own = [_messages(entry.run, path) for path in files if path not in (None, UNSET)]
        unused = _OF_GENERATED_MESSAGES if len(own) == len(files) else []
        rows.append(
            {
                "Workload": paper.names.name(name),
                "Messages": "; ".join(own),
                "Settings": _in_a_line(trial.settings | made, without=[*varied, *unused, "files"]),
                "Varied": "; ".join(values),
            }
        )
    caption = "The workloads. Records count for each producer."
    return paper.table("workloads", pd.DataFrame(rows), caption)


def _sysctls(paper: Paper) -> str:
    data = paper.data
    rows = [item.model_dump() for cluster in data.clusters for item in cluster.sysctls]
    columns = {"name": "Setting", "wanted": "Asked for", "after": "In force", "outcome": "Outcome"}
    table = pd.DataFrame(rows, columns=list(columns)).drop_duplicates()
    return paper.aside("sysctls", table, "Kernel settings on the brokers' machines.", columns)


def setup(paper: Paper) -> Iterator[str]:
    data = paper.data
    yield from (bullets(run.credit.notes) for run in data.runs if run.credit)
    yield paragraph(*_opening(data))
    for table in (_left_out, _candidates, _machines, _workloads, _sysctls):
        yield table(paper)
