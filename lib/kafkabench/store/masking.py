"""Masking of secrets in logs, and in runs that an earlier version stored with literal secrets."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

import javaproperties

from kafkabench.store.records import Record, RunRecord, Trial
from kafkabench.study.kafka_settings import definitions
from kafkabench.study.secrets import HIDDEN, Secret, is_secret_name, literal_secrets, secrets_in

_SHORTEST = 4  # a shorter value would be found all over a log
_FREE_TEXT = {"overrides", "reason", "error"}

Stored = TypeVar("Stored", bound=Record)


def _escaped_forms(value: str) -> Iterator[str]:
    """Yield a value as it may appear in a log, in JSON, in YAML and in a properties file."""
    for part in dict.fromkeys([value, *map(str.strip, value.splitlines())]):
        escaped = javaproperties.dumps({"k": part}, timestamp=False).strip().removeprefix("k=")
        yield from (part, json.dumps(part)[1:-1], part.replace("'", "''"), escaped)


def hidden_in(data: bytes, secrets: Iterable[str]) -> bytes:
    """Return the data with every occurrence of these secrets replaced."""
    forms = {each for secret in secrets for each in _escaped_forms(secret)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _SHORTEST:
            data = data.replace(form.encode(), HIDDEN.encode())
    return data


@cache
def _words_in_setting_names() -> frozenset[str]:
    """Return words such as "kafka". Masking one everywhere would reveal it as the password."""
    names = (name for kind in definitions().values() for name in kind)
    return frozenset(["kafka", *(word for name in names for word in name.split("."))])


def stored_secrets(run: RunRecord, trials: Iterable[Trial]) -> list[Secret]:
    """Return the secrets that are written out in a run's study, or in its trials' overrides."""
    settings = {item for trial in trials for item in trial.settings.items()}
    in_trials = (secret for item in sorted(settings) for secret in secrets_in(*item))
    return [*literal_secrets(run.study), *literal_secrets({"sweep": run.overrides}), *in_trials]


class Mask:
    """Replaces one run's secrets. Different secrets get different numbers, to stay distinct."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        distinct = dict.fromkeys(each._replace(path=()) for each in secrets)
        self.secrets = sorted(distinct, key=lambda each: -len(each.value))
        values = list(dict.fromkeys(each.value for each in self.secrets))
        numbered = {value: f"[hidden-{number}]" for number, value in enumerate(values, 1)}
        self._labels = numbered if len(values) > 1 else dict.fromkeys(values, HIDDEN)

    def _after_names(self, text: str) -> str:
        """Hide each secret only where it follows its name, since it may be an ordinary word."""
        for name, value, _ in self.secrets:
            before = re.escape(name.rpartition(".")[2]) + r"""["']?\s*\\?[:=]\s*\\?["']?"""
            for form in (
                dict.fromkeys(_escaped_forms(value)) if value in text or "\\" in text else ()
            ):
                pattern = f"({before}){re.escape(form)}(?!\\w)"
                text = re.sub(pattern, rf"\g<1>{self._labels[value]}", text)
        return text

    def text(self, text: str) -> str:
        """Return a log, a configuration file or a sentence with the secrets hidden."""
        data = self._after_names(text).encode()
        return hidden_in(data, self._labels.keys() - _words_in_setting_names()).decode()

    def tree(self, tree: Any, name: str = "", *, is_text: bool = False) -> Any:
        """Return a record's JSON data with the secrets hidden and everything else unchanged."""
        if isinstance(tree, dict):
            return {
                self._after_names(key): self.tree(part, key, is_text=is_text or key in _FREE_TEXT)
                for key, part in tree.items()
            }
        if isinstance(tree, list):
            return [self.tree(part, name, is_text=is_text) for part in tree]
        if not isinstance(tree, str):
            return tree
        if tree in self._labels and is_secret_name(name):
            return self._labels[tree]
        return self.text(tree) if is_text else self._after_names(tree)

    def record(self, record: Stored) -> Stored:
        return record.model_validate(self.tree(record.model_dump(mode="json")))


def masked_settings(settings: Mapping[str, str]) -> dict[str, str]:
    """Return imported settings with their secrets hidden."""
    return {
        name: Mask(secrets_in(name, value)).tree(value, name) for name, value in settings.items()
    }
