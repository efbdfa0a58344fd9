"""Opened runs, with the trials that were chosen from them: what every analysis starts from."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import asdict, fields
from functools import cached_property

import pandas as pd

from kafkabench.analysis import pairing, target
from kafkabench.analysis.bottleneck import with_limits
from kafkabench.analysis.leaving_out import Part, leave_out
from kafkabench.analysis.pairing import Case, Match
from kafkabench.errors import InputError
from kafkabench.store.entries import Entry, Run
from kafkabench.store.labels import Labels, Spellings, point_label, swept
from kafkabench.store.records import Record, RunRecord
from kafkabench.store.series import window_table
from kafkabench.store.trial_table import trial_table
from kafkabench.study.comparisons import Comparison
from kafkabench.study.model import Problem
from kafkabench.study.prices import in_one_currency
from kafkabench.study.sides import resolve_side
from kafkabench.study.workloads import UNSET


class Choices(Record):
    """Which trials count, and what they are held against."""

    explore: bool = False  # whether those that were run by hand do
    leave_out: dict[str, str] = {}  # the reason, for each cluster or trial
    baseline: str = ""  # a candidate or SETTING=VALUE, in place of the studies' comparisons


class Dataset:
    """One or more runs as tables, less what was left out."""

    def __init__(self, runs: Sequence[Run], choices: Choices) -> None:
        """A run that is named twice, or was copied, counts once."""
        self.choices = choices
        self._opened = runs
        self.sources = list({run.record.id: run for run in runs}.values())
        self.runs = [run.record for run in self.sources]
        self.clusters = list({item.id: item for run in runs for item in run.clusters}.values())
        self.all_entries = list({e.trial.id: e for run in runs for e in run.entries}.values())
        self.labels = Labels(self.runs, self.all_entries)
        self.left_out = leave_out(self.all_entries, self.labels, choices.leave_out)
        dropped = {entry.trial.id for part in self.left_out for entry in part.entries}
        self.entries = [entry for entry in self.all_entries if entry.trial.id not in dropped]

        table = with_limits(trial_table(self.all_entries, self.labels), self.all_entries)
        kept = [e.trial.id not in dropped for e in self.all_entries for _ in e.trial.roles]
        self.trials: pd.DataFrame = table.loc[kept].reset_index(drop=True)
        self.margin_pct = self.runs[0].margin_pct
        self.target = next((run.target for run in self.runs if run.target), None)
        self.race = next((run.race for run in self.runs if run.race), None)
        self.rehearsed = any(run.rehearsal for run in self.runs)

    def choosing(self, choices: Choices) -> "Dataset":
        """The same runs under other choices."""
        return self if choices == self.choices else Dataset(self._opened, choices)

    @cached_property
    def rounds(self) -> pd.Series:
        """The round of the cluster of each row of `trials`."""
        return pd.Series([entry.cluster.round for entry in self._entry_by_row], dtype=int)

    def after_round(self, number: int) -> "Dataset":
        """The same, but that only the trials up to this round are `counted`."""
        return self.counting(self.counted[self.rounds[self.counted.index] <= number])

    def counting(self, trials: pd.DataFrame) -> "Dataset":
        """The same, but that these rows of `counted` take its place."""
        narrowed = copy(self)
        narrowed.counted = trials
        return narrowed

    @property
    def prices_traffic(self) -> bool:
        candidates = (candidate for run in self.runs for candidate in run.candidates)
        return any(item.is_traffic for candidate in candidates for item in candidate.price)

    @property
    def missing_trials(self) -> int:
        """How many of the planned trials have not been run to their end."""
        planned = sum(run.planned_trials or 0 for run in self.runs)
        return max(planned - sum(entry.trial.fills_plan for entry in self.all_entries), 0)

    def windows(self, trials: Collection[str] = ()) -> pd.DataFrame:
        """Of these trials, or of all. It can be large, so it is read anew and not kept."""
        return window_table(e for e in self.entries if not trials or e.trial_name in trials)

    def _points_in_force(self) -> list[str]:
        """Each row's point, named also by whatever else was changed by hand in its workload.

        An override that changes nothing then makes no side of its own.
        """
        rows = list(
            zip(self.trials["workload"], self.trials["point"], self._entry_by_row, strict=True)
        )
        changed = defaultdict[str, dict[str, str]](dict)
        for workload, point, entry in rows:
            if entry.trial.purpose == "explore" and entry.trial.point_key:
                changed[workload] |= swept(point)
        spelt = Spellings().of
        return [
            point_label(
                {n: spelt(n, entry.trial.settings.get(n)) or UNSET for n in changed[workload]}
            )
            if changed[workload] and entry.trial.point_key
            else point
            for workload, point, entry in rows
        ]

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The trials as analysis sees them, in the study's own order and not the shuffled one."""
        trials = self.trials
        if self.choices.explore:
            trials = trials.assign(point=self._points_in_force())
            trials = trials.replace({"purpose": {"explore": "measure"}})
        listed = {
            "workload": [self.labels.workload(r, name) for r in self.runs for name, _ in r.points],
            "point": [label for run in self.runs for _, label in run.points],
            "candidate": self.labels.candidates,
        }

        def place(column: pd.Series) -> pd.Series:
            order = dict.fromkeys([*listed[column.name], *column.unique()])
            return column.map({name: number for number, name in enumerate(order)})

        return trials.sort_values(list(listed), key=place, kind="stable")

    def entries_of(self, rows: pd.DataFrame) -> list[Entry]:
        """The trials behind these rows of `trials` or `counted`."""
        return list({id(e): e for e in map(self._entry_by_row.__getitem__, rows.index)}.values())

    @cached_property
    def _entry_by_row(self) -> list[Entry]:
        return [entry for entry in self.entries for _ in entry.trial.roles]

    def left_out_table(self) -> pd.DataFrame:
        """Each cluster or trial that is left out, with how many trials that is, and why."""
        rows = [
            asdict(each.part)
            | {"trials": len({entry.trial_name for entry in each.entries}), "reason": each.reason}
            for each in self.left_out
        ]
        return pd.DataFrame(rows, columns=[*(f.name for f in fields(Part)), "trials", "reason"])

    def _within_run(self, run: RunRecord, cases: Sequence[Case]) -> list[Match]:
        """A run's comparisons among its own candidates, under the labels that they have here."""

        def relabelled(side: dict[str, str]) -> dict[str, str]:
            labels = {}
            if "candidate" in side:
                labels["candidate"] = own.get(side["candidate"], side["candidate"])
            if "workload" in side:
                labels["workload"] = self.labels.workload(run, side["workload"])
            return side | labels

        own = {item.name: self.labels.candidate(item) for item in run.candidates}
        comparisons = [
            Comparison.model_construct(
                subject=relabelled(item.subject or {}), baseline=relabelled(item.baseline)
            )
            for item in run.comparisons
        ]
        return pairing.matches(comparisons, [c for c in cases if c.candidate in own.values()])

    def _declared(self, cases: Sequence[Case], *, as_listed: bool) -> list[Match]:
        declared = [comparison for run in self.runs for comparison in run.comparisons]
        usual = declared or pairing.default_comparisons(cases, as_listed=as_listed)
        found = pairing.matches(usual, cases)
        repeated = [case for case in cases if case.workload in self.labels.repeated]
        found += pairing.matches(pairing.setting_comparisons(repeated), repeated)
        if len(self.runs) > 1:  # a namesake in another run must not cost a study its comparisons
            found += [match for run in self.runs for match in self._within_run(run, cases)]
        return found + pairing.matches(pairing.volume_comparisons(cases), cases)

    def pairs(self, baseline: str | None = None, *, as_listed: bool = False) -> pd.DataFrame:
        """What is held against what: as the studies say, or else everything against `baseline`.

        With `as_listed`, a first side that has no result stays the baseline.
        """
        cases = pairing.cases_of(self.counted)
        baseline = baseline or self.choices.baseline
        found = (
            _against(baseline, cases) if baseline else self._declared(cases, as_listed=as_listed)
        )
        if self.rehearsed:  # one machine stood in for every candidate's
            found = [each for each in found if each.subject.candidate == each.baseline.candidate]
        return pairing.pair_table(found, cases)

    def decision(self) -> pd.DataFrame:
        """Each candidate against the first target that a run has."""
        run = next((run for run in self.runs if run.target), None)
        if run is None or run.target is None:
            return pd.DataFrame(columns=target.COLUMNS)
        workload = run.target.workload and self.labels.workload(run, run.target.workload)
        candidates = {
            self.labels.candidate(item): item.model_copy(
                update={"price": in_one_currency(item.price, each.exchange_rates)}
            )
            for each in self.runs
            for item in each.candidates
        }
        wanted = run.target.model_copy(update={"workload": workload})
        return target.decide(self.counted, wanted, candidates)


def _against(baseline: str, cases: Sequence[Case]) -> list[Match]:
    """Everything against a candidate, or against SETTING=VALUE."""
    name, _, value = baseline.partition("=")
    is_candidate = not value or any(case.candidate == baseline for case in cases)
    typed = {"candidate": baseline} if is_candidate else {name: value}
    try:
        side = resolve_side(typed, [case.values for case in cases])
    except Problem as problem:
        raise InputError(f"baseline: {problem}") from None
    return pairing.matches([Comparison.model_construct(subject=None, baseline=side)], cases)
