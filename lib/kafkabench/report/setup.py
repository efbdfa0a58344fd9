"""The sections that say what was tested, what was not, and how to do it again."""

import shlex
from collections.abc import Iterable, Iterator

import pandas as pd
from markupsafe import Markup

from kafkabench.report.blocks import Exhibits, bullets, paragraph
from kafkabench.report.dataset import Dataset
from kafkabench.report.words import count, exact, listed, sentence
from kafkabench.store.records import CandidateRecord
from kafkabench.store.tables import candidate_labels, each_trial_once, swept
from kafkabench.study.keys import short_name
from kafkabench.study.values import GIB, MIB

_PHASES = {"produce": "Producing alone", "consume": "Consuming", "storage": "Sustained writing on each volume"}
_SHOWN_ELSEWHERE = {"provider", "instance_type", "brokers", "kafka", "jdk", "controllers.separate"}


def _settings(candidate: CandidateRecord) -> dict[str, str]:
    settings = {name: value for name, value in candidate.factors.items() if name not in _SHOWN_ELSEWHERE}
    return settings | ({"heap": f"{int(settings['heap']) // MIB} MiB"} if "heap" in settings else {})


def _in_a_line(settings: Iterable[tuple[str, str]]) -> str:
    return "; ".join(f"{name}={value}" for name, value in settings)


def _candidates(data: Dataset, exhibits: Exhibits) -> str:
    labels = candidate_labels(data.runs)
    built = {labels[c.name, c.fingerprint]: c for run in data.runs for c in run.candidates if c.fingerprint}
    each, rows = [_settings(candidate) for candidate in built.values()], []
    shared = [pair for pair in each[0].items() if all(pair in its.items() for its in each)] if each else []
    for (label, candidate), settings in zip(built.items(), each, strict=True):
        clusters, factors = [c for c in data.clusters if c.candidate == candidate.name], candidate.factors
        servers = [software for cluster in clusters for software in cluster.software if software.use == "server"]
        zookeeper = any("zookeeper" in node.roles for cluster in clusters for node in cluster.nodes)
        kafka = listed(server.kafka for server in servers) or factors.get("kafka", "")
        rows.append(
            {
                "candidate": label,
                "provider": ", ".join(filter(None, [factors.get("provider"), factors.get("instance_type")])),
                "brokers": candidate.brokers,
                "kafka": f"{kafka} with ZooKeeper" if zookeeper else kafka,
                "jdk": listed(server.jdk for server in servers),
                "settings": _in_a_line(pair for pair in settings.items() if pair not in shared),
            }
        )
    sysctls = {sysctl.name for cluster in data.clusters for sysctl in cluster.sysctls}  # they have their own table
    common = _in_a_line(pair for pair in shared if pair[0] not in sysctls)
    caption = "The candidates." if len(rows) > 1 else "The candidate."
    caption += f" {'All have' if len(rows) > 1 else 'It has'} {common}." if common else ""
    headings = {"candidate": "Candidate", "provider": "Machines", "brokers": "Brokers", "kafka": "Kafka", "jdk": "JDK"}
    table = pd.DataFrame(rows, dtype=object)
    return exhibits.table("candidates", table, caption, headings | {"settings": "Own settings"})


def _machines(data: Dataset) -> pd.DataFrame:
    rows = [
        {"roles": listed(sorted(machine.roles)), "type": machine.instance_type}
        | machine.facts.model_dump(include={"cpu", "cores", "system"})
        | {"memory_gib": round((machine.facts.memory_bytes or 0) / GIB) or None}
        for cluster in data.clusters
        for machine in cluster.machines
        if machine.facts.cores
    ]
    return pd.DataFrame(rows).drop_duplicates()


def _workloads(data: Dataset) -> pd.DataFrame:
    rows = {}
    points = data.counted[data.counted["purpose"] == "measure"].groupby("workload", sort=False)["point"].unique()
    names = dict(zip(data.trials["trial"], data.trials["workload"], strict=True))
    for entry in (entry for entry in data.entries if entry.trial.purpose == "measure" and entry.trial.driver):
        if (name := names.get(entry.trial_name)) in points and name not in rows:
            varied: dict[str, list[str]] = {}
            for key, part in (pair for point in points[name] for pair in swept(point).items()):
                varied.setdefault(key, []).append(part.partition("=")[2])
            # As the topic was made, which is with less retention than was asked for if the volume was too small.
            made = {short_name(["topic", "settings", key]): value for key, value in entry.trial.topic_settings.items()}
            rows[name] = {
                "workload": name,
                "fixed": _in_a_line(pair for pair in (entry.trial.settings | made).items() if pair[0] not in varied),
                "varied": "; ".join(f"{key}: {listed(values, 12)}" for key, values in varied.items()),
            }
    return pd.DataFrame([rows[name] for name in points.index if name in rows])


def setup(data: Dataset, exhibits: Exhibits) -> Iterator[str]:
    trials = data.counted.pipe(each_trial_once)
    measured = trials[(trials["purpose"] == "measure") & ~trials["interrupted"]]
    clusters = len(measured.drop_duplicates(["candidate", "replicate"]))
    for credit in (run.credit for run in data.runs if run.credit):
        yield bullets(credit.notes)
    if len(measured) and not all(run.credit for run in data.runs):
        warmups = int((trials["purpose"] == "warmup").sum())
        orders = {run.study["order"] for run in data.runs if run.study}
        load = [f"Kafka {s.kafka} clients on {s.jdk}" for c in data.clusters for s in c.software if s.use == "load"]
        yield paragraph(
            f"{sentence(count(len(measured), 'measured trial'))} of "
            f"{count(measured['candidate'].nunique(), 'candidate')} "
            f"ran on {count(clusters, 'cluster')}{f', in {listed(orders)} order' if orders else ''}.",
            f"{sentence(count(warmups, 'warm-up trial'))} came first, and count in no comparison." if warmups else None,
            f"The load came from {listed(load)}." if load else None,
        )
    yield _candidates(data, exhibits)
    headings = {"roles": "Roles", "type": "Type", "cpu": "CPU", "cores": "Cores", "memory_gib": "Memory, GiB"}
    yield exhibits.table(
        "machines", _machines(data), "The machines, as they reported.", headings | {"system": "System"}
    )
    headings = {"workload": "Workload", "fixed": "Settings", "varied": "Varied"}
    yield exhibits.table("workloads", _workloads(data), "The workloads. Records count for each producer.", headings)
    sysctls = pd.DataFrame([s.model_dump(exclude={"machine"}) for c in data.clusters for s in c.sysctls])
    headings = {"name": "Setting", "wanted": "Asked for", "after": "In force", "outcome": "Outcome"}
    yield exhibits.table("sysctls", sysctls.drop_duplicates(), "Kernel settings on the brokers' machines.", headings)


def prices(data: Dataset, exhibits: Exhibits) -> str:
    labels = candidate_labels(data.runs)
    rows = [
        item.model_dump()
        | {"candidate": labels[candidate.name, candidate.fingerprint], "count": item.units(candidate.brokers)}
        | {
            "source": "; ".join(filter(None, [("assumed" if item.assumed else ""), item.source]))
            or "given in the study"
        }
        | {"per": "GB" if item.per == "gb" else item.per, "discount_pct": item.discount_pct or None}
        for run in data.runs
        for candidate in run.candidates
        for item in candidate.price
    ]
    rates = [f"1 {name} = {rate:g} USD" for run in data.runs for name, rate in run.exchange_rates.items()]
    return exhibits.table(
        "prices",
        pd.DataFrame(rows).drop_duplicates(),
        "The prices used." + (f" Exchange rates from the study: {listed(rates)}." if rates else ""),
        {"candidate": "Candidate", "what": "Item", "count": ("Count", exact), "amount": ("Each", exact)}
        | {"currency": "Currency", "per": "Per", "discount_pct": "Discount, %", "source": "Source", "date": "Date"},
    )


def not_tested(data: Dataset) -> Iterator[str]:
    ours = [entry for entry in data.entries if entry.run.study and entry.trial.purpose == "measure"]
    if not ours:
        return
    phases = {entry.trial.phase for entry in ours if entry.trial.status != "failed"}
    gaps = [f"{text}." for phase, text in _PHASES.items() if phase not in phases]
    if longest := max(entry.trial.duration_s or 0 for entry in ours):
        gaps.append(f"Load held for longer than {longest:,.0f} s.")
    if all((entry.candidate.brokers or 2) == 1 or entry.trial.settings.get("replicas") == "1" for entry in ours):
        gaps.append("Replication: every topic had one copy.")
    if all(len(entry.cluster.machines) == 1 and entry.cluster.nodes for entry in ours):
        gaps.append("A network: all traffic stayed within one machine.")
    if all(entry.trial.driver == "stock" for entry in ours):
        gaps.append("Real payloads: the stock tool sends random letters, which compress unlike real data.")
    if any(entry.trial.settings.get("payload") == "json" for entry in ours):
        gaps.append("Your own payloads: generated JSON may compress unlike them.")
    if data.rehearsed:
        gaps.insert(0, "The study's own machines, disks, JDKs, heaps, prices and warm-up, and the way to reach them.")
    elif not any(entry.candidate.price for entry in ours):
        gaps.append("Cost: the study gives no price.")
    yield bullets([*gaps, "Recovery from the loss of a broker."])


def repeat(data: Dataset) -> Iterator[str]:
    for run, path in zip(data.runs, data.paths, strict=True):
        if run.study:
            settings = run.overrides | {"seed": str(run.seed)}
            command = [
                "run",
                run.study_file or "study.yml",
                *(["--rehearse"] if run.rehearsal else []),
                *(w for k, v in settings.items() for w in ("--set", f"{k}={v}")),
            ]
            yield paragraph(
                f"Run {run.id} began on {run.created_at:%Y-%m-%d} under kafkabench {run.versions.get('kafkabench')}.",
                "Its folder keeps a copy of the study as study.yml. This repeats it, in the same order:",
            )
        else:
            command = ["report", f"data/published/{run.name}" if run.credit else path.name]
            yield paragraph("This rebuilds the report from the same figures:")
        yield Markup("<pre>{}</pre>").format(shlex.join(["kafkabench", *command]))
