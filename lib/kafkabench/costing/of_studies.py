"""What a bill or a savings plan needs from a study file that has not been run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kafkabench.costing.choices import Choice, ChoiceKey, of_study
from kafkabench.errors import InputError
from kafkabench.study.comparisons import selects
from kafkabench.study.loading import load_to_bill
from kafkabench.study.schema import Study
from kafkabench.study.target import Target
from kafkabench.study.target_changes import changed_target


class StudyToBill(NamedTuple):
    choices: Sequence[Choice]
    target: Target
    baselines: Sequence[ChoiceKey]


def _values(choice: Choice) -> dict[str, str]:
    names = {"candidate": choice.candidate.name, "workload": choice.workload}
    return choice.candidate.factors() | dict(choice.settings) | names


def declared_baselines(study: Study, choices: Sequence[Choice]) -> list[ChoiceKey]:
    """Return the choices that the study's comparisons name as a baseline."""
    sides = [comparison.baseline for comparison in study.declared_comparisons()]
    return [c.key for c in choices if any(selects(side, _values(c)) for side in sides)]


def study_to_bill(path: Path, given: Mapping[str, Any]) -> StudyToBill:
    """Read a study file, with the keys of `--set` changed."""
    changes = {key: value for key, value in given.items() if key.startswith("target.")}
    try:
        study = load_to_bill(path, {k: v for k, v in given.items() if k not in changes})
    except InputError:
        if not changes:
            raise
        study, changes = load_to_bill(path, given), {}  # they may supply what the file lacks
    choices = list(of_study(study))
    baselines = declared_baselines(study, choices) if isinstance(study, Study) else []
    return StudyToBill(choices, changed_target(study.target, changes, study.candidates), baselines)
