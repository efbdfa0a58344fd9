"""Detection of equivalent Kafka setting values, such as acks=all, acks=-1 and an unset acks."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cache
from pathlib import Path

from kafkabench.study.candidates import Candidate, Version, version_of
from kafkabench.study.model import Problem, fingerprint
from kafkabench.study.workloads import Point

VERSIONS = [(2, 6, 0), (3, 4, 0), (3, 9, 1), (4, 1, 1), (4, 4, 0)]  # of kafka_defaults.json
# kafkabench may override Kafka's default for these settings.
_OWN_DEFAULTS = {
    *("auto.offset.reset", "isolation.level", "check.crcs", "metrics.sample.window.ms"),
    *("receive.buffer.bytes", "security.protocol", "auto.create.topics.enable"),
    *("offsets.topic.replication.factor", "transaction.state.log.replication.factor"),
    *("transaction.state.log.min.isr", "group.initial.rebalance.delay.ms"),
    *("log.retention.check.interval.ms", "log.segment.delete.delay.ms"),
    "log.initial.task.delay.ms",
}


@cache
def _defaults() -> dict[str, dict[str, list[str]]]:
    return dict(json.loads(Path(__file__).with_name("kafka_defaults.json").read_text()))


def _normalized(name: str, value: str) -> str:
    if (name, value) == ("acks", "-1"):
        return "all"
    if value.lower() in ("true", "false"):
        return value.lower()
    with suppress(InvalidOperation):
        return str(Decimal(value).normalize())
    return value


def _is_default(kind: str, name: str, value: str, version: Version | None) -> bool:
    """Return whether a value is the default in the nearest known versions (all, if `None`)."""
    by_version = dict(zip(VERSIONS, _defaults().get(kind, {}).get(name, []), strict=False))
    if not by_version or name in _OWN_DEFAULTS:
        return False
    nearest = VERSIONS
    if version:
        below = max((each for each in VERSIONS if each <= version), default=VERSIONS[0])
        nearest = [below, min((each for each in VERSIONS if each >= version), default=below)]
    return all(_normalized(name, by_version[each]) == _normalized(name, value) for each in nearest)


def meaning(kind: str, name: str, value: str | None, version: Version | None = None) -> str | None:
    """Return the canonical form of a value, or None if the value is Kafka's default."""
    if value is None or _is_default(kind, name, value, version):
        return None
    return _normalized(name, value)


def _non_default(kind: str, settings: Mapping[str, str], version: Version | None) -> dict[str, str]:
    meant = {name: meaning(kind, name, value, version) for name, value in settings.items()}
    return {name: value for name, value in meant.items() if value is not None}


def _point_fingerprint(point: Point, version: Version | None) -> str:
    load = point.load
    tree = load.model_dump(mode="json")
    tree["topic"]["settings"] = _non_default("topic", load.topic.settings, version)
    tree["producers"]["settings"] = _non_default("producer", load.producers.in_effect, version)
    if load.consumers:
        tree["consumers"]["settings"] = _non_default("consumer", load.consumers.settings, version)
    return fingerprint([point.workload, tree])


def _duplicate_message(one: str, other: str) -> str:
    return f'"{one}" and "{other}" are two spellings of the same settings. Keep one'


def require_distinct_points(points: Iterable[Point], kafka: str) -> None:
    """Raise a Problem if two points are the same load for clients of this Kafka version."""
    seen: dict[str, Point] = {}
    for point in points:
        first = seen.setdefault(_point_fingerprint(point, version_of(kafka)), point)
        if first.key != point.key:
            raise Problem(_duplicate_message(first.label, point.label), "sweep")


def require_distinct_candidates(candidates: Iterable[Candidate]) -> None:
    """Raise a Problem if two candidates differ only in spelling. Identical ones are an A/A test."""
    seen: dict[str, Candidate] = {}
    for index, candidate in enumerate(candidates):
        in_force = _non_default("broker", candidate.settings, version_of(candidate.kafka))
        rest = candidate.model_dump(mode="json", exclude={"name", "settings"})
        first = seen.setdefault(fingerprint([rest, in_force]), candidate)
        if first.settings != candidate.settings:
            raise Problem(_duplicate_message(first.name, candidate.name), "candidates", index)
