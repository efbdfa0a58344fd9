"""Validation of Kafka setting names, because Kafka silently ignores a misspelt setting."""

import json
import tomllib
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from kafkabench.study.model import Problem
from kafkabench.study.values import Setting

DEFAULT_BATCH_BYTES = 16_384
_CLIENT_RESERVED = {
    *("bootstrap.servers", "group.id", "transactional.id", "key.serializer", "value.serializer")
}
_SET_BY_KAFKABENCH = {
    "broker": {
        *("broker.id", "node.id", "process.roles", "listeners", "advertised.listeners"),
        *("log.dir", "log.dirs", "metadata.log.dir", "zookeeper.connect"),
        *("controller.quorum.voters", "controller.listener.names"),
    },
    "producer": _CLIENT_RESERVED,
    "consumer": _CLIENT_RESERVED,
    "topic": set(),
}
_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
_CHOICES = {
    ("producer", "compression.type"): _CODECS,
    ("producer", "acks"): ("0", "1", "all", "-1"),
}


@cache
def known(kind: str) -> frozenset[str]:
    """Return the names of Kafka's broker, topic, producer or consumer settings."""
    return frozenset(tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[kind].split())


@cache
def definitions() -> dict[str, dict[str, list[list[str]]]]:
    """Return the types and ranges that Kafka's versions give each setting, by kind and name."""
    return dict(json.loads(Path(__file__).with_name("kafka_types.json").read_text()))


def stored_codec(of_producer: str, of_topic: str | None, of_brokers: str | None) -> str:
    """Return the codec that brokers store, from each compression.type that is set."""
    named = (of_topic or of_brokers or "producer").lower()
    return {"producer": of_producer, "uncompressed": "none"}.get(named, named)


def _check_name(kind: str, key: str) -> None:
    if key in _SET_BY_KAFKABENCH[kind]:
        raise Problem(f'"{key}" is set by kafkabench itself', key)
    if key in known(kind):
        return
    # A name that resembles none of Kafka's may belong to a plug-in or a later version.
    for close in get_close_matches(key.lower().replace("_", "."), known(kind), n=1, cutoff=0.88):
        raise Problem(f'unknown {kind} setting "{key}". Did you mean "{close}"?', key)
    for other in _SET_BY_KAFKABENCH:
        if key in known(other):
            raise Problem(f'"{key}" is a {other} setting, not a {kind} setting', key)


def _checked_value(kind: str, key: str, value: str) -> str:
    choices = _CHOICES.get((kind, key))
    if not choices:
        return value
    if value.lower() not in choices:
        raise Problem(f'{key} cannot be "{value}". Choose from: {", ".join(choices)}', key)
    return value.lower()


def _checked(kind: str) -> AfterValidator:
    def check(settings: dict[str, str]) -> dict[str, str]:
        for key in settings:
            _check_name(kind, key)
        return {key: _checked_value(kind, key, value) for key, value in settings.items()}

    return AfterValidator(check)


BrokerSettings = Annotated[dict[str, Setting], _checked("broker")]
TopicSettings = Annotated[dict[str, Setting], _checked("topic")]
ProducerSettings = Annotated[dict[str, Setting], _checked("producer")]
ConsumerSettings = Annotated[dict[str, Setting], _checked("consumer")]
