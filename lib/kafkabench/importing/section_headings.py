"""Recognition of roles, repeats and clusters in section headings and folder names."""

import re
from collections.abc import Sequence

from kafkabench.store.records import RoleName

_ROLES: dict[RoleName, re.Pattern[str]] = {
    "producer": re.compile(r"\b(?:produc(?:ers?|e|ing)|publish\w*|writ(?:es?|ing))\b"),
    "consumer": re.compile(r"\b(?:consum(?:ers?|e|ing|ption)|fetch(?:ing)?|reads|read \w*put)\b"),
}
# A phrase such as "with 2 consumers" describes other clients, not the measured ones.
_OTHER_CLIENTS = re.compile(r"\b(?:with(?:out)?|while|during|no)\b.*")
_COUNTED = re.compile(r"\b(?:\d+|one|two|three|four|single) consumers?\b")
_REPEAT = re.compile(
    r"(?i)(?:trial|run|repeat|rep|repetition|iteration|iter|attempt|round|try|take|sheet)"
    r"[\W_]*\d+|\d+[\W_]*(?:trial|run|repeat)"
)
_CLUSTER = re.compile(r"(?i)(?:cluster|deployment)[\W_]*\d+")


def role_of(headings: Sequence[str]) -> RoleName | None:
    """Return the role in the nearest heading that names exactly one role."""
    for heading in reversed(headings):
        subject = _OTHER_CLIENTS.sub("", heading.lower().replace("_", " "))
        named = [role for role, words in _ROLES.items() if words.search(subject)]
        if len(named) > 1 and _COUNTED.search(subject):
            return None
        if len(named) == 1:
            return named[0]
    return None


def names_a_repeat(name: str) -> bool:
    """Return whether a name is like `trial-1`. A bare number is not, as it may be a setting."""
    return bool(_REPEAT.fullmatch(name.strip(" :#")))


def names_a_cluster(name: str) -> bool:
    return bool(_CLUSTER.fullmatch(name.strip(" :#")))
