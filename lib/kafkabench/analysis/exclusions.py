"""Leaving clusters and trials out of an analysis, each for a reason that the paper will show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from kafkabench.errors import InputError
from kafkabench.store.entries import Entry
from kafkabench.store.labels import Labels

MOST_CHOICES = 8  # that an error lists


@dataclass(frozen=True)
class Part:
    """A cluster, or with a `trial` one trial of it, as the results name them."""

    candidate: str
    cluster: str
    trial: str | None = None
    workload: str | None = None
    point: str | None = None

    def __str__(self) -> str:
        cluster = f"cluster {self.cluster} of {self.candidate}"
        if self.trial is None:
            return cluster
        return f"trial {self.trial} of {self.workload} {self.point}".strip() + f" on {cluster}"


@dataclass(frozen=True)
class LeftOut:
    part: Part
    reason: str
    entries: list[Entry]


class _Names:
    """Every name by which a cluster or a trial can be identified."""

    def __init__(self, entries: Sequence[Entry], labels: Labels) -> None:
        self.entries: dict[Part, list[Entry]] = defaultdict(list)
        self.parts: dict[str, dict[Part, str]] = defaultdict(dict)  # with each one's id
        for entry in entries:
            candidate = labels.candidate(entry.candidate)
            workload = labels.workload_of(entry)
            cluster = Part(candidate, entry.cluster_name)
            trial = Part(
                candidate, cluster.cluster, entry.trial_name, workload, labels.point(entry)
            )
            path = f"{candidate}/{entry.cluster_name}"
            for name in (entry.cluster.id, entry.cluster_name, path):
                self.parts[name][cluster] = entry.cluster.id
            for name in (entry.trial.id, entry.trial_name, f"{path}/{entry.trial_name}"):
                self.parts[name][trial] = entry.trial.id
            self.entries[cluster].append(entry)
            self.entries[trial].append(entry)

    def _sure_name(self, part: Part, its_id: str) -> str:
        path = "/".join(filter(None, [part.candidate, part.cluster, part.trial]))
        return path if len(self.parts[path]) == 1 and "=" not in path else its_id

    def find(self, name: str) -> Part:
        if name not in self.parts:
            close = get_close_matches(name, self.parts, n=1, cutoff=0.8)
            hint = f'Did you mean "{close[0]}"?' if close else "kafkabench results lists them."
            raise InputError(f'No cluster or trial with results is named "{name}". {hint}')
        found = self.parts[name]
        if len(found) > 1:
            first = sorted(found, key=lambda part: part.trial is not None)[:MOST_CHOICES]
            choices = "".join(f"\n  {self._sure_name(part, found[part])}: {part}" for part in first)
            raise InputError(
                f'"{name}" names {len(found)} clusters or trials. '
                f"Say which to leave out, as in:{choices}"
            )
        return next(iter(found))


def leave_out(
    entries: Sequence[Entry], labels: Labels, reasons: Mapping[str, str]
) -> list[LeftOut]:
    """Return the cluster or trial that each name in `reasons` identifies.

    A name is an id, an imported name, or a path such as CANDIDATE/CLUSTER/TRIAL. An unknown or
    ambiguous name is refused, and so is an empty reason.
    """
    if not reasons:
        return []
    names = _Names(entries, labels)
    found = {}
    for name, reason in reasons.items():
        if not reason.strip():
            raise InputError(f'Give a reason for leaving out "{name}". The paper will show it.')
        part = names.find(name)
        found[part] = LeftOut(part, reason.strip(), names.entries[part])
    return list(found.values())
