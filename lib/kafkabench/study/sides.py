"""Matching of a comparison's subject and baseline to the names and values in the results."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from kafkabench.errors import suggest
from kafkabench.study.comparisons import Comparison, Side, selects
from kafkabench.study.keys import path_of, short_name
from kafkabench.study.model import Problem
from kafkabench.study.values import same_value

Cases = Sequence[Mapping[str, str]]  # for each case, the names and values that can select it


def _name(typed: str, names: Collection[str], *at: str | int) -> str:
    name = typed.removeprefix("settings.").removeprefix("labels.").removeprefix("sysctls.")
    if name not in names:
        with suppress(ValueError):
            name = short_name(path_of(name))
    if name not in names:
        raise Problem(
            f'no candidate or workload sets "{typed}". {suggest(name, sorted(names))}', *at
        )
    return name


def _value(name: str, typed: str, values: Collection[str], *at: str | int) -> str:
    if typed in values:
        return typed
    for value in values:
        if same_value(typed, value) or (name == "kafka" and value == f"{typed}.0"):
            return value
    raise Problem(f'no {name} is "{typed}". {suggest(typed, values)}', *at)


def resolve_side(side: Side, cases: Cases, *at: str | int) -> Side:
    """Return a side spelt as in these cases. Raise a Problem if it selects none of them."""
    names = {name for case in cases for name in case}
    resolved = {}
    for typed_name, typed in side.items():
        name = _name(typed_name, names, *at, typed_name)
        values = dict.fromkeys(case[name] for case in cases if name in case)
        resolved[name] = _value(name, typed, values, *at, typed_name)
    if not any(selects(resolved, case) for case in cases):
        raise Problem("no candidate and point has all of these values together", *at)
    return resolved


def resolve_comparison(typed: Comparison, cases: Cases, *at: str | int) -> Comparison:
    subject = resolve_side(typed.subject, cases, *at, "subject") if typed.subject else None
    baseline = resolve_side(typed.baseline, cases, *at, "baseline")
    if subject == baseline:
        raise Problem("the subject and the baseline are the same", *at)
    return Comparison.model_construct(subject=subject, baseline=baseline)
