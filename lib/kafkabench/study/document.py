"""Parsing of YAML into a tree of strings that record their file and line.

Scalars stay strings until the schema converts them, because YAML would read `3.10` as 3.1.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, SequenceNode, YAMLError, compose
from yaml.composer import Composer
from yaml.cyaml import CBaseLoader

from kafkabench.errors import InputError, suggest
from kafkabench.study.decoding import decode

MAX_BYTES = 8_000_000
MAX_VALUES = 750_000
MAX_DEPTH = 30
# Keys under these keys may contain dots.
DOTTED = {"settings", "sysctls", "labels", "sweep", "matrix", "tags", "subject", "baseline"}
DOTTED |= {"prices"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+ ?[a-zA-Z/]*")
_NULL = {"", "~", "null", "Null", "NULL"}

Tree = dict[str, Any]  # a part of a study as the user wrote it, before validation


class _Loader(Composer, CBaseLoader):  # type: ignore[misc]
    """libyaml's fast parser with Python's composer. The composer in C crashes on deep nesting."""

    def __init__(self, text: str) -> None:
        CBaseLoader.__init__(self, text)
        Composer.__init__(self)


class LocatedText(str):
    """A key or scalar with its location, such as `study.yml, line 12`."""

    place: str


def with_location(text: str, place: str) -> LocatedText:
    result = LocatedText(text)
    result.place = place
    return result


def read_text(path: Path, max_bytes: int) -> str:
    """Return the decoded text of a file. Raise an InputError if it is unreadable or too large."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
        return decode(path.read_bytes()).text
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _number_split_at_commas(node: Node) -> str | None:
    """Return a number such as 16,384 that YAML has read as several items of a list or mapping."""
    items = (
        [part for pair in node.value for part in pair]
        if isinstance(node, MappingNode)
        else node.value
    )
    runs: list[list[Node]] = []
    for item in (each for each in items if isinstance(each.value, str) and each.value):
        adjacent = runs and runs[-1][-1].end_mark.index + 1 == item.start_mark.index
        if not adjacent or item.style:
            runs.append([])
        runs[-1].append(item)
    for run in runs:
        parts = [item.value for item in run]
        number = ",".join(parts)
        # An ascending list such as [100,200,400] is a list that was typed without spaces.
        is_series = len(runs) == 1 and len(parts[0]) == 3 and parts == sorted(parts)
        if len(run) > 1 and _THOUSANDS.fullmatch(number) and not is_series:
            return number
        values = [int(part) for part in parts if part.isdecimal()]
        if values not in (sorted(values), sorted(values, reverse=True)):  # as in [16,384,65,536]
            starts = (found[0] for found in re.finditer(r"\b[1-9]\d{0,2}(,\d{3})+\b", number))
            if first := next(starts, None):
                return first
    return None


def parse(text: str, source: str, *, numbered: bool = True) -> Any:
    """Return the tree of one YAML document."""
    values, has_thousands = 0, re.search(r"\d,\d{3}", text)

    def place(line: int) -> str:
        return f"{source}, line {line + 1}" if numbered else source

    def convert(node: Node, depth: int) -> Any:
        nonlocal values
        values += 1
        here = place(node.start_mark.line)
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"{here}: the YAML is past the limit of {MAX_VALUES:,} values "
                f"or {MAX_DEPTH} levels, with its aliases expanded."
            )
        is_flow = has_thousands and getattr(node, "flow_style", False)
        if is_flow and (number := _number_split_at_commas(node)):
            raise InputError(
                f'{here}: YAML reads "{number}" as several values. For one number, write '
                f"{number.replace(',', '')}. For several, put a space after each comma."
            )
        if isinstance(node, SequenceNode):
            return [convert(item, depth + 1) for item in node.value]
        if not isinstance(node, MappingNode):
            is_null = node.value in _NULL and not node.style
            return None if is_null else with_location(node.value, here)
        own: Tree = {}
        inherited: Tree = {}
        for key_node, value_node in node.value:
            key, value = convert(key_node, depth + 1), convert(value_node, depth + 1)
            if not isinstance(key, LocatedText):
                raise InputError(f"{place(key_node.start_mark.line)}: a key must be a plain name.")
            if key in own:
                raise InputError(f'{key.place}: "{key}" is given twice. Keep one.')
            if key != "<<":
                own[key] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise InputError(f"{key.place}: << needs keys and values to merge.")
                inherited = parent | inherited
        return {key: value for key, value in inherited.items() if key not in own} | own

    # The YAML scanner would take seconds to reject such deep nesting.
    too_deep = re.search(rf"(?:[\[{{]\s*){{{MAX_DEPTH}}}", text)
    if too_deep:
        line = text.count("\n", 0, too_deep.start())
        raise InputError(f"{place(line)}: nested past the limit of {MAX_DEPTH} levels.")
    try:
        root = compose(text.replace("\u00a0", " "), _Loader)
        return None if root is None else convert(root, 0)
    except RecursionError:
        raise InputError(f"{source}: nested past the limit of {MAX_DEPTH} levels.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = place(mark.line) if mark else source
        raise InputError(f"{where}: {_cause(error, text, numbered=numbered)}.") from None


def _cause(error: YAMLError, text: str, *, numbered: bool) -> str:
    cause: str = getattr(error, "problem", None) or str(error).splitlines()[0]
    start, mark = getattr(error, "context_mark", None), getattr(error, "problem_mark", None)
    found = text[mark.index : mark.index + 1] if mark else ""
    if found == "\t":
        return "YAML allows no tab here; use spaces"
    cause = cause.replace("found character that", f"found the character {found!r}, which")
    if numbered and start and mark and start.line != mark.line:
        return f"{cause} (in what starts on line {start.line + 1})"
    return cause


def locate(tree: Any, path: Iterable[str | int], default: str) -> str:
    """Return the location of the deepest key on `path` that is present in the tree."""
    place = default
    for part in path:
        if isinstance(tree, dict) and part in tree:
            place = getattr(next(key for key in tree if key == part), "place", place)
            tree = tree[part]
        elif isinstance(tree, list) and isinstance(part, int) and part < len(tree):
            tree = tree[part]
            place = getattr(
                next(iter(tree), None) if isinstance(tree, dict) else tree, "place", place
            )
    return place


def merged(base: Any, changes: Any) -> Any:
    """Return `changes` merged into `base`. A list, a price or a new `kind` is replaced whole."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if "amount" in changes or changes.get("kind", base.get("kind")) != base.get("kind"):
        return changes
    kept = {key: value for key, value in base.items() if key not in changes}
    return kept | {key: merged(base.get(key), value) for key, value in changes.items()}


def split_path(path: str) -> list[str]:
    """Split a dotted key into its parts: `cluster.settings.num.io.threads` has three."""
    parts = path.split(".")
    for index, part in enumerate(parts[:-1]):
        if part in DOTTED:
            return [*parts[: index + 1], ".".join(parts[index + 1 :])]
    return parts


def with_value(tree: Any, path: Sequence[str], value: Any, place: str) -> Any:
    """Return a copy of `tree` with one value changed. A list item is selected by name or index."""
    if not path:
        return value
    head, *rest = path
    if isinstance(tree, list):
        names = [
            str(item.get("name", i)) if isinstance(item, dict) else str(i)
            for i, item in enumerate(tree)
        ]
        # A name, such as the topic orders.v1, may contain dots.
        cut = max((n for n in range(1, len(path) + 1) if ".".join(path[:n]) in names), default=1)
        head, rest = ".".join(path[:cut]), list(path[cut:])
        if head not in names and not (head.isdecimal() and int(head) < len(tree)):
            raise InputError(
                f'{place}: the list has no item named "{head}". {suggest(head, names)}'
            )
        index = names.index(head) if head in names else int(head)
        return [*tree[:index], with_value(tree[index], rest, value, place), *tree[index + 1 :]]
    if tree is not None and not isinstance(tree, dict):
        raise InputError(
            f'{place}: "{head}" cannot go inside the single value "{tree}". Replace that value.'
        )
    tree = tree or {}
    changed = with_value(tree.get(head), rest, value, place)
    if rest and head in tree:
        return tree | {head: changed}
    return {key: old for key, old in tree.items() if key != head} | {
        with_location(head, place): changed
    }
