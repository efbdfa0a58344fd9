"""Which cases are compared with each other, according to a study's comparisons."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property

import pandas as pd

from kafkabench.analysis.cases import KEY, distinct, measured
from kafkabench.store.columns import SETTING
from kafkabench.study.comparisons import Comparison, selects
from kafkabench.study.kafka_settings import known
from kafkabench.study.point_labels import point_label, swept
from kafkabench.study.workloads import UNSET

SIDES = ["workload", "role", "candidate", "baseline"]  # the columns that name a comparison
# The columns of a pair that give the key of each of its two cases.
SUBJECT_KEY = ["workload", "role", "subject_candidate", "subject_point"]
BASELINE_KEY = ["baseline_workload", "role", "baseline_candidate", "baseline_point"]


@dataclass(frozen=True, eq=False)
class Case:
    """A case, with the values by which a comparison can select it."""

    workload: str
    role: str
    candidate: str
    point: str
    settings: dict[str, str]
    replicates: frozenset[str]

    @cached_property
    def swept(self) -> dict[str, str]:
        return swept(self.point)

    @cached_property
    def values(self) -> dict[str, str]:
        return self.swept | self.settings | {"candidate": self.candidate, "workload": self.workload}


@dataclass(frozen=True)
class Match:
    """A subject and its baseline."""

    subject: Case
    baseline: Case
    point: str  # the swept settings in which they agree


@dataclass(frozen=True)
class _Pair:
    """A row of `pair_table`."""

    workload: str
    role: str
    point: str
    candidate: str  # the subject as a reader knows it: a candidate, a setting, or both
    baseline: str
    subject_candidate: str
    subject_point: str
    baseline_workload: str
    baseline_candidate: str
    baseline_point: str
    shares_clusters: bool
    differs_in_client: bool


def cases_of(trials: pd.DataFrame) -> list[Case]:
    """Return every case that has a measured trial, in the order of the table."""
    firsts = measured(trials).drop_duplicates(KEY).set_index(KEY)
    settings = firsts[[name for name in firsts if name.startswith(SETTING)]]
    settings = settings.rename(columns=lambda name: name.removeprefix(SETTING))
    replicates = distinct(trials, "replicate").to_dict()
    return [
        Case(*key, {k: v for k, v in its.items() if pd.notna(v)}, replicates[key])  # type: ignore[call-arg]
        for key, its in settings.to_dict("index").items()
    ]


def _first_values(cases: Sequence[Case], only: str | None = None) -> list[Comparison]:
    """Compare each swept setting, or `only` that one, with its default or its first value."""
    first: dict[tuple[str, str, str], str] = {}
    for case in cases:
        for name, value in case.swept.items():
            key = case.workload, case.candidate, name
            if value and only in (None, name) and (key not in first or value == UNSET):
                first[key] = value
    return [
        Comparison.model_construct(
            subject={"workload": workload, "candidate": candidate}, baseline={name: value}
        )
        for (workload, candidate, name), value in first.items()
    ]


def default_comparisons(cases: Sequence[Case], *, as_listed: bool = False) -> list[Comparison]:
    """Compare each candidate with the first. With one candidate, compare its swept values.

    The first candidate is the first that has results, unless `as_listed` is true.
    """
    baselines = cases if as_listed else [case for case in cases if case.replicates] or cases
    if len({case.candidate for case in cases}) == 1:
        return _first_values(baselines)
    firsts = {case.workload: case.candidate for case in reversed(baselines)}
    return [
        Comparison(subject={"workload": name}, baseline={"candidate": firsts[name]})
        for name in dict.fromkeys(case.workload for case in baselines)
    ]


def setting_comparisons(cases: Sequence[Case]) -> list[Comparison]:
    """Compare each candidate's swept values, however many candidates there are."""
    return _first_values(cases)


def volume_comparisons(cases: Sequence[Case]) -> list[Comparison]:
    """Compare the volumes of a storage workload, which a study does not have to ask for."""
    return _first_values(cases, "volume")


def _matches(comparison: Comparison, cases: Sequence[Case]) -> Iterator[Match]:
    """Yield each subject with a baseline that differs only in what the comparison names."""
    named = set(comparison.baseline)
    of_points = {name for case in cases for name in case.swept}
    across_candidates = bool(named - of_points - {"workload"})

    def place(case: Case) -> tuple[object, ...]:
        rest = frozenset(item for item in case.swept.items() if item[0] not in named)
        return "" if "workload" in named else case.workload, case.role, rest

    def other_factors(case: Case) -> dict[str, str]:
        return {k: v for k, v in case.settings.items() if k not in named and k not in of_points}

    baselines = defaultdict(list)
    for case in cases:
        if selects(comparison.baseline, case.values):
            baselines[place(case)].append(case)
    one_candidate = len({case.candidate for found in baselines.values() for case in found}) == 1

    def alike(subject: Case, baseline: Case) -> bool:
        if subject.candidate == baseline.candidate or "candidate" in named:
            return True
        if not across_candidates:
            return False
        if one_candidate:
            return "workload" not in named
        return other_factors(subject) == other_factors(baseline)

    for case in cases:
        if selects(comparison.subject or {}, case.values) and not selects(
            comparison.baseline, case.values
        ):
            for baseline in baselines[place(case)]:
                if alike(case, baseline):
                    yield Match(case, baseline, point_label(case.swept, without=named))


def matches(comparisons: Iterable[Comparison], cases: Sequence[Case]) -> list[Match]:
    """Return all the matches of these comparisons among these cases."""
    return [match for comparison in comparisons for match in _matches(comparison, cases)]


def _is_client_setting(name: str) -> bool:
    kafkas = known("producer") | known("consumer")
    return name in ("driver", "synchronous") or name.removeprefix("consumer.") in kafkas


def _pair(match: Match, *, name_candidates: bool) -> _Pair:
    subject, baseline = match.subject, match.baseline
    settings = subject.swept | baseline.swept
    differs = [name for name in settings if subject.swept.get(name) != baseline.swept.get(name)]
    same_candidate = subject.candidate == baseline.candidate

    def name(case: Case) -> str:
        parts = [
            case.candidate if name_candidates else "",
            case.workload if subject.workload != baseline.workload else "",
            point_label({name: case.swept[name] for name in differs if name in case.swept}),
        ]
        return ", ".join(filter(None, parts)) or case.candidate

    return _Pair(
        workload=subject.workload,
        role=subject.role,
        point=match.point,
        candidate=name(subject),
        baseline=name(baseline),
        subject_candidate=subject.candidate,
        subject_point=subject.point,
        baseline_workload=baseline.workload,
        baseline_candidate=baseline.candidate,
        baseline_point=baseline.point,
        # Points of one candidate share its clusters, unless an imported table says otherwise.
        shares_clusters=same_candidate and bool(subject.replicates & baseline.replicates),
        differs_in_client=same_candidate and any(map(_is_client_setting, differs)),
    )


def pair_table(found: Iterable[Match], cases: Collection[Case]) -> pd.DataFrame:
    """Return one row for each comparison and point, with a comparison's points together."""
    several = len({case.candidate for case in cases}) > 1
    once: dict[tuple[Case, Case], Match] = {}
    for match in found:
        once.setdefault((match.subject, match.baseline), match)
    rows = [asdict(_pair(match, name_candidates=several)) for match in once.values()]
    table = pd.DataFrame(rows, columns=[field.name for field in fields(_Pair)])
    table = table.astype({"shares_clusters": bool, "differs_in_client": bool})
    order = table.groupby(SIDES, sort=False).ngroup().sort_values(kind="stable").index
    return table.loc[order].drop_duplicates([*SIDES, "point"], keep="last").reset_index(drop=True)
