"""Detection of secrets in a study, and substitution of `${env:NAME}` references."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kafkabench.errors import InputError
from kafkabench.study.document import DOTTED
from kafkabench.study.kafka_settings import definitions

HIDDEN = "[hidden]"
_REFERENCE = re.compile(r"\$\{env:(\w+)\}")
# Kafka's own config providers have others, such as ${file:PATH:KEY}.
_ANY_REFERENCE = re.compile(r"\$\{[\w.-]+[:}]")
_ONLY_USER_REFERRED_TO = re.compile(r"\$\{[^}]+\}:[^$]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECRET_WORDS = re.compile(
    r"""\b(\w*(password|passwd|passphrase|secret|token|credential)s?|(store|key)?pass|pwd|userinfo
    |authorization|license$|jaas\ config|user\ info|connection\ string
    |\w*(access|account|api|encryption|license|master|private|secret|shared|signing)\ ?key)\b""",
    re.VERBOSE,
)
# A name with one of these endings describes a secret or its location, and is not itself secret.
_ABOUT_A_SECRET = {
    *("file", "location", "path", "dir", "url", "urls", "uri", "endpoint", "arn", "region"),
    *("class", "provider", "source", "type", "algorithm", "name", "mode", "level", "prefix"),
    *("enable", "enabled", "ms", "seconds", "length", "size", "count", "iterations", "ttl"),
}
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<option>-D)?(?P<name>[\w.-]+)\s*=\s*
    (?="(?P<double>[^"]*)"|'(?P<single>[^']*)'|(?P<bare>(?(option)\S+|[^\s,;&]+)))""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://([^/\s:@]*):([^/\s@]+)@")
_COMMENTED = re.compile(r"""(?<![\w.-])([\w.-]+)["']?\s*[:=]\s*(?=\S)""")


class Secret(NamedTuple):
    """A secret that was written literally. `path` is its location in the study."""

    name: str
    value: str
    path: tuple[str | int, ...] = ()


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Return whether a name is a secret's, by its type in Kafka or else by the words in it."""
    parts = name.split(".")
    for own in (".".join(parts[start:]) for start in range(max(len(parts) - 1, 1))):
        types = [each[0] for kind in definitions().values() for each in kind.get(own, [])]
        if types:
            return "PASSWORD" in types
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    return name.lower().endswith(".key") or bool(_SECRET_WORDS.search(" ".join(words)))


def _is_literal(value: str) -> bool:
    is_plain = value.lower() in ("", "true", "false") or value.startswith(HIDDEN.removesuffix("]"))
    refers = _ANY_REFERENCE.search(value) and not _ONLY_USER_REFERRED_TO.fullmatch(value)
    return not (is_plain or refers)


def secrets_in(name: str, value: str) -> Iterator[Secret]:
    """Yield the value if its name is a secret's, and each secret that is assigned within it."""
    is_login = "jaas" in name
    if is_secret_name(name) and _is_literal(value) and ("=" in value or not is_login):
        yield Secret(name, value)
    for found in _ASSIGNMENT.finditer(value):
        inner, assigned = found["name"], found["double"] or found["single"] or found["bare"] or ""
        named = is_secret_name(inner) or (is_login and inner.startswith("user_"))
        if named and _is_literal(assigned) and "jaas" not in inner:
            yield Secret(inner, assigned)
    for user, password in _URL_PASSWORD.findall(value):
        if _is_literal(password):
            yield Secret(user, password)


def literal_secrets(tree: Any, path: tuple[str | int, ...] = ()) -> Iterator[Secret]:
    """Yield every secret that is written out in a study, or in a part of one."""
    if isinstance(tree, dict | list):
        for key, part in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from literal_secrets(part, (*path, key))
    elif tree is not None:
        *above, name = [key for key in path if isinstance(key, str)] or [""]
        is_setting = bool(DOTTED.intersection(above))
        for secret in secrets_in(name if is_setting else "", str(tree)):
            yield secret._replace(path=path)


def refusal(secret: Secret) -> str:
    """Return the error message for a literal secret. The message never includes the value."""
    what = f'"{secret.name}" is a secret' if is_secret_name(secret.name) else "this has a password"
    return (
        f"{what}, and a study is copied into its results. In settings and jvm_options, write "
        '"${env:NAME}" in its place, and set that environment variable.'
    )


def without_commented_secrets(text: str) -> str:
    """Return a study file's text, with each comment cut short where it gives a secret."""

    def cut(comment: re.Match[str]) -> str:
        line = comment[0]
        starts = [each.end() for each in _COMMENTED.finditer(line) if is_secret_name(each[1])]
        starts += [each.start(2) for each in _URL_PASSWORD.finditer(line)]
        literal = [at for at in starts if _is_literal(line[at:].strip("\"' \r"))]
        return line[: min(literal)] + HIDDEN if literal else line

    return re.sub(r"(?<!\S)#.*", cut, text)


def _uses_kafka_env_provider(settings: Mapping[str, object]) -> bool:
    """Return whether Kafka's own `env` config provider will substitute the references."""
    return "env" in re.split(r"\s*,\s*", str(settings.get("config.providers", "")))


def variables_in(tree: Any) -> set[str]:
    """Return the environment variables that these settings or options refer to."""
    if isinstance(tree, dict):
        return set() if _uses_kafka_env_provider(tree) else variables_in(list(tree.values()))
    if isinstance(tree, list):
        return set().union(*map(variables_in, tree))
    return set(_REFERENCE.findall(tree)) if isinstance(tree, str) else set()


def from_environment(name: str) -> str:
    if name not in os.environ:
        raise InputError(
            f"${{env:{name}}} is used, but the environment variable {name} is not set. "
            "Set it where kafkabench or JupyterLab is started."
        )
    return os.environ[name]


def filled_in(text: str) -> str:
    """Return the text with each reference replaced. The result must stay out of the run folder."""
    return _REFERENCE.sub(lambda found: from_environment(found[1]), text)


def filled_in_settings(settings: Mapping[str, object]) -> dict[str, object]:
    if _uses_kafka_env_provider(settings):
        return dict(settings)
    return {name: filled_in(str(value)) for name, value in settings.items()}
