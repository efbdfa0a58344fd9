"""Early checks for settings that Kafka or EC2 would reject or silently ignore.

The checks apply when a study file is loaded, and never to the study in a stored run.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kafkabench.study.candidates import Candidate, LoadGenerators, Version, check_disk, version_of
from kafkabench.study.events import Broker, Roster
from kafkabench.study.kafka_settings import definitions
from kafkabench.study.keys import SETTING_OWNERS
from kafkabench.study.loads import Load, Producers
from kafkabench.study.messages import sample_of
from kafkabench.study.model import Problem

MAX_EBS_DISKS = 21
FIRST_RACK_AWARE_KAFKA = (4, 4)
_BITS = {"SHORT": 16, "INT": 32, "LONG": 64}
_RANGE = re.compile(r"\[(?:(-?[\d.E]+),)?\.\.\.(?:,(-?[\d.E]+))?\]")
_CHOICES = re.compile(r"(\(case insensitive\) )?\[([\w.-]+(?:, [\w.-]+)*)\]")
_BATCH_OVERHEAD_BYTES = 70  # the minimum overhead of a batch with one record
_PRODUCER_LIMITS = {"max.request.size": 2**20, "buffer.memory": 32 * 2**20}
_BATCH_LIMIT = 2**20 + 12


def _number(kind: str, text: str) -> float | None:
    if kind in _BITS:
        whole = re.fullmatch(r"[+-]?\d{1,20}", text)
        half = 2 ** (_BITS[kind] - 1)
        return int(text) if whole and -half <= int(text) < half else None
    with suppress(ValueError):
        return float(text)
    return None


def _unmet_requirement(kind: str, valid: str, text: str) -> str | None:
    """Return what a setting's definition requires, or None if this text satisfies it."""
    if kind == "BOOLEAN":
        return None if text.lower() in ("true", "false") else "true or false"
    if kind in (*_BITS, "DOUBLE"):
        number, ends = _number(kind, text), _RANGE.fullmatch(valid)
        if number is None:
            return f"a plain number that fits a Java {kind.lower()}, with no unit"
        low, high = ends.groups() if ends else (None, None)
        if (low and number < float(low)) or (high and number > float(high)):
            return " and ".join(
                filter(None, [low and f"at least {low}", high and f"at most {high}"])
            )
        return None
    choices = _CHOICES.fullmatch(valid)
    if not choices or "${" in text:  # a config provider will replace the reference
        return None
    given = [part.strip() for part in text.split(",") if part] if kind == "LIST" else [text]
    names = choices[2].split(", ")
    if choices[1]:
        given, names = ([name.lower() for name in each] for each in (given, names))
    return None if set(given) <= set(names) else f"one of {choices[2]}"


def check_values(kind: str, settings: Mapping[str, str], *at: str | int) -> None:
    """Raise a Problem for a value that no version of Kafka accepts."""
    for name, value in settings.items():
        known = definitions()[kind].get(name, [])
        unmet = [_unmet_requirement(its_type, valid, value.strip()) for its_type, valid in known]
        if unmet and all(unmet):
            why = f'Kafka refuses {name}: "{value}". It takes {unmet[-1]}'
            raise Problem(why, *at, "settings", name)


def _check_idempotence(producers: Producers) -> None:
    settings = producers.settings
    asked = settings.get("enable.idempotence", "").lower()
    if asked != "true" and not producers.transaction_records:
        return
    conflicts = {
        "acks": settings.get("acks", "all") not in ("all", "-1"),
        "retries": int(settings.get("retries", 1)) == 0,
        "max.in.flight.requests.per.connection": (
            int(settings.get("max.in.flight.requests.per.connection", 5)) > 5
        ),
        "enable.idempotence": asked == "false",
    }
    what = "enable.idempotence: true" if asked == "true" else "transactions"
    for name in filter(conflicts.get, conflicts):
        why = f"Kafka refuses {name}: {settings[name]} with {what}"
        raise Problem(why, "producers", "settings", name)


def _check_messages(load: Load) -> None:
    producers = load.producers
    sample = sample_of(producers.source) if producers.source else None
    if isinstance(sample, Problem):
        raise Problem(str(sample), "producers", *sample.at)
    is_one_file = Path(producers.files or "").is_file()
    if (producers.key_field or producers.key_separator) and not is_one_file:
        why = "key_field and key_separator need files to name one file"
        raise Problem(why, "producers", "files")
    if producers.keys and producers.has_own_keys:
        raise Problem("remove keys: these messages have keys of their own", "producers", "keys")
    if sample and (sample.keyed or sample.with_headers) and not load.traits.like_an_application:
        why = f"the {load.driver} driver cannot honour the keys or headers of these messages"
        raise Problem(why, "producers", "files")


def _check_size(load: Load, candidate: Candidate) -> None:
    producers = load.producers
    largest = producers.largest_bytes
    limits = {
        f"the producers' {name}": int(producers.settings.get(name, default))
        for name, default in _PRODUCER_LIMITS.items()
        if load.traits.like_an_application
    }
    of_broker = candidate.settings.get("message.max.bytes", _BATCH_LIMIT * candidate.is_built)
    of_topic = int(load.topic.settings.get("max.message.bytes", of_broker))
    compressed = producers.codec != "none"
    random = producers.payload == "random" and load.traits.real_payloads and not producers.files
    if of_topic and (random or not compressed):
        limits["the topic's max.message.bytes"] = of_topic
    too_low = [name for name, limit in limits.items() if largest + _BATCH_OVERHEAD_BYTES > limit]
    if too_low:
        why = f"Kafka refuses records of {largest:,} bytes. Raise {' and '.join(too_low)}"
        raise Problem(why, "producers", "record_bytes")


def _check_topic(load: Load, candidate: Candidate) -> None:
    own, of_broker = load.topic.settings, candidate.settings
    policy = own.get("cleanup.policy", of_broker.get("log.cleanup.policy", ""))
    if "compact" in policy and not load.producers.has_keys:
        why = "a compacted topic refuses records with no key. Set producers.keys"
        raise Problem(why, "topic", "settings", "cleanup.policy")
    if load.topic.local_retention and "compact" in policy:
        raise Problem("Kafka cannot tier a compacted topic", "topic", "local_retention")
    if load.topic.local_retention and candidate.is_built and not candidate.tiered_storage:
        why = f'local_retention needs tiered_storage: true on the cluster of "{candidate.name}"'
        raise Problem(why, "topic", "local_retention")
    least = int(own.get("min.insync.replicas", of_broker.get("min.insync.replicas", 1)))
    replicas = load.topic.shape(candidate.topic_brokers).replicas
    if least > replicas:
        raise Problem(
            f'min.insync.replicas: {least} is above replicas: {replicas} on "{candidate.name}", '
            "and Kafka would silently lower it, or refuse every write",
            *("topic", "settings", "min.insync.replicas"),
        )


def _check_events(load: Load, candidate: Candidate) -> None:
    if not candidate.is_built:
        raise Problem("events cannot be applied to an existing cluster", "events")
    zookeeper = candidate.uses_zookeeper(version_of(candidate.kafka) or (3, 9))
    voters = 0 if zookeeper or candidate.controllers.separate else candidate.controller_count
    racks, roster = candidate.rack_count, Roster()
    for index, event in enumerate(load.events or []):
        up = [n for n in range(candidate.brokers) if str(n) not in roster.down]
        active = up[0] if zookeeper or voters else None
        brokers = [
            Broker(str(n), str(n % racks) if racks > 1 else None, n < voters, n == active)
            for n in range(candidate.brokers)
        ]
        try:
            roster.take(event, brokers)
        except Problem as problem:
            raise Problem(f'on "{candidate.name}", {problem}', "events", index) from None


def check_clients(load: Load, version: Version | None) -> None:
    """Raise a Problem if producers of this version would silently ignore their rack."""
    for producers in (each.producers for each in load.per_topic()):
        asked = producers.settings.get("partitioner.rack.aware", "").lower() == "true"
        if (producers.rack_aware or asked) and version and version < FIRST_RACK_AWARE_KAFKA:
            raise Problem(
                "rack-aware producers need Kafka 4.4 clients, and the load generators have "
                f"{'.'.join(map(str, version))}. Set load_generators.kafka to 4.4.0",
                *("producers", "rack_aware"),
            )
        if producers.rack_aware and "partitioner.class" in producers.settings:
            why = "remove partitioner.class: only Kafka's own partitioner is rack-aware"
            raise Problem(why, "producers", "settings", "partitioner.class")


def check_candidate(candidate: Candidate, load: LoadGenerators, *at: str | int) -> None:
    """Raise a Problem if Kafka or the provider would refuse this cluster."""
    check_values("broker", candidate.settings, *at)
    check_values("broker", candidate.controllers.settings, *at, "controllers")
    for index, volume in enumerate(candidate.volumes):
        if volume.disk_type:
            check_disk(volume.disk_type, volume.provisioned, *at, "volumes", index)
    if sum(volume.count for volume in candidate.volumes if volume.disk_type) > MAX_EBS_DISKS:
        raise Problem(f"a machine takes at most {MAX_EBS_DISKS} EBS disks", *at, "volumes")
    for spec in (candidate.provider, candidate.provider.load_hosts(load)):
        spec.check_reachable(*at, "provider")


def check_load(load: Load, candidate: Candidate) -> None:
    """Raise a Problem, located within the workload, if this load cannot run as specified."""
    if load.events:
        _check_events(load, candidate)
    for each in load.per_topic():
        for part, kind in SETTING_OWNERS.items():
            check_values(kind, getattr(getattr(each, part), "settings", {}), part)
        _check_messages(each)
        _check_idempotence(each.producers)
        _check_size(each, candidate)
        _check_topic(each, candidate)
