"""Loading of a study file, with errors that give the file, the line and the cause."""

import json
import math
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from kafkabench.errors import InputError, suggest
from kafkabench.study import document
from kafkabench.study.candidates import Candidate
from kafkabench.study.document import Tree, locate, merged, split_path, with_location, with_value
from kafkabench.study.kafka_settings import known
from kafkabench.study.model import Model, Problem
from kafkabench.study.providers import SPECS
from kafkabench.study.schema import ClusterToBill, Study
from kafkabench.study.secrets import literal_secrets, refusal
from kafkabench.study.target import Target

MAX_CANDIDATES = 1_000
_FILE_KEYS = ["cluster", "confirm", *(key for key in Study.model_fields if key != "confirmation")]
Part = TypeVar("Part", bound=Model)


def load_to_bill(path: Path, overrides: Mapping[str, Any]) -> Study | ClusterToBill:
    """Read a study for its bill, which needs neither workloads nor load generators."""
    tree = study_tree(path, overrides)
    if tree.get("workloads"):
        return validated(Study, tree, path, to_bill=True)
    return cluster_to_bill(tree, path)


def cluster_to_bill(tree: Tree, path: Path) -> ClusterToBill:
    needed = {key: value for key, value in tree.items() if key in ClusterToBill.model_fields}
    return validated(ClusterToBill, needed, path)


def study_tree(path: Path, overrides: Mapping[str, Any] | None) -> Tree:
    """Return a study file's keys after the overrides, with its candidates expanded."""
    typed = read_tree(path)
    tree: dict[Any, Any] = with_overrides(typed, overrides or {})
    # The original file is copied into the run, so check it too.
    for each in (typed, tree) if overrides else (typed,):
        for secret in literal_secrets(each):
            raise InputError(f"{locate(each, secret.path, str(path))}: {refusal(secret)}")
    for key in tree:
        if key == "confirm" and tree.get("workloads"):
            raise InputError(f"{key.place}: confirm is only for a study that has no workloads.")
        if key not in _FILE_KEYS:
            hint = suggest(key, _FILE_KEYS)
            if key in Candidate.model_fields:
                hint = 'It belongs under "cluster".'
            elif key in Target.model_fields:
                hint = 'It belongs under "target".'
            raise InputError(f'{key.place}: unknown key "{key}". {hint}')
    tree["name"] = tree.get("name") or path.stem
    shared = tree.get("cluster") or {}
    if not isinstance(shared, dict):
        raise InputError(f"{locate(tree, ['cluster'], str(path))}: cluster needs keys and values.")
    tree["candidates"] = _candidates(
        tree.get("candidates"), shared, tree["name"], locate(tree, ["candidates"], "")
    )
    tree.pop("cluster", None)
    # If the brokers use a local Kafka, so do the load generators, to avoid a download.
    if isinstance(shared.get("kafka"), str) and not shared["kafka"].replace(".", "").isdecimal():
        tree["load_generators"] = merged(
            {"kafka": shared["kafka"]}, tree.get("load_generators") or {}
        )
    return tree


def with_overrides(tree: Any, overrides: Mapping[str, Any]) -> Any:
    for key, value in overrides.items():
        place = f"--set {key}"
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        tree = with_value(tree, split_path(key), document.parse(text, place, numbered=False), place)
    return tree


def read_tree(path: Path) -> dict[Any, Any]:
    tree = document.parse(document.read_text(path, document.MAX_BYTES), str(path))
    if not isinstance(tree, dict):
        raise InputError(f"{path}, line 1: expected keys and values, such as name and workloads.")
    return tree


def validated(model: type[Part], tree: Tree, path: Path, *, to_bill: bool = False) -> Part:
    context = {"folder": path.absolute().parent, "to_bill": to_bill}
    try:
        return model.model_validate(tree, context=context)
    except ValidationError as error:
        messages = dict.fromkeys(
            _message(details, tree, str(path)) for details in error.errors()[:20]
        )
        raise InputError("\n".join(messages)) from None


def _candidates(given: Any, shared: Tree, study_name: Any, place: str) -> list[Any]:
    if given is None:
        return [merged({"name": shared.get("instance_type") or study_name}, shared)]
    if isinstance(given, list):
        if len(given) > MAX_CANDIDATES:
            raise InputError(f"{place}: more than the limit of {MAX_CANDIDATES:,} candidates.")
        return [merged(shared, item) for item in given]
    is_matrix = isinstance(given, dict) and set(given) <= {"matrix", "also"}
    matrix = given.get("matrix") if is_matrix else None
    if not isinstance(matrix, dict) or not matrix:
        raise InputError(
            f"{place}: "
            'candidates must be a list of named candidates, or a "matrix" of keys and their values.'
        )
    columns = [values if isinstance(values, list) else [values] for values in matrix.values()]
    if not 0 < math.prod(map(len, columns)) <= MAX_CANDIDATES:
        raise InputError(f"{place}: the matrix must give 1 to {MAX_CANDIDATES:,} candidates.")
    candidates = []
    for row in product(*columns):
        candidate, words = shared, []
        for key, value in zip(matrix, row, strict=True):
            path = split_path(key)
            if key in known("broker") or ("." in key and path[0] not in Candidate.model_fields):
                path = ["settings", key]
            candidate = with_value(candidate, path, value, key.place)
            words.append(
                _name_part(value)
                if key in ("instance_type", "jdk")
                else f"{path[-1]}={_name_part(value)}"
            )
        candidates.append(candidate | {with_location("name", place): ", ".join(words)})
    also = given.get("also") or []
    return candidates + _candidates(
        also if isinstance(also, list) else [also], shared, study_name, place
    )


def _name_part(value: Any) -> str:
    """Return a matrix value as part of a candidate's name."""
    if isinstance(value, dict):
        return _name_part(value.get("name") or list(value.values()))
    if isinstance(value, list):
        return " ".join(map(_name_part, value))
    return "default" if value is None else str(value)


def _message(details: ErrorDetails, tree: Tree, source: str) -> str:
    cause = details.get("ctx", {}).get("error")
    path = [*details["loc"], *getattr(cause, "at", ())]
    within = ""
    if (
        len(details["loc"]) > 1
        and path[0] == "workloads"
        and isinstance(tree.get("workloads"), list)
    ):
        workload = tree["workloads"][int(path[1])]
        if isinstance(workload, dict) and "name" in workload:
            within = f' in workload "{workload["name"]}"'
    key = next((part for part in reversed(path) if isinstance(part, str) and part != "[key]"), "")
    if isinstance(cause, Problem):
        text = str(cause).replace("{within}", within)
    elif details["type"] == "missing":
        text = f'"{key}" is missing{within}'
    elif details["type"] in ("model_type", "dict_type", "model_attributes_type"):
        text = f"{key}{within} needs keys and values"
    elif details["type"].startswith("union_tag"):
        text = f"{key} needs a kind, one of {', '.join(SPECS)}"
    elif cause:
        text = f"{key}{within}: {cause}"
    else:
        given = f', not "{details["input"]}"' if isinstance(details["input"], str) else ""
        text = f"{key}{within}: {details['msg'][0].lower()}{details['msg'][1:]}{given}"
    return (
        f"{locate(tree, path, f'{source}, line 1')}: "
        f"{text}{'' if text.endswith(('.', '?')) else '.'}"
    )
