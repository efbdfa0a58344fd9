"""A scan as a study file, with comments that say how each value was found."""

import json
import os
import re
import statistics
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import humanize

from kafkabench.catalog.price_list import regions
from kafkabench.errors import InputError
from kafkabench.report.words import count, figure, listed, quoted
from kafkabench.scanning.findings import active_groups, findings
from kafkabench.scanning.reader import Right
from kafkabench.scanning.sampling import MOST_SCREENED_TOPICS
from kafkabench.scanning.scan import ScanResult
from kafkabench.scanning.screening import significant
from kafkabench.scanning.snapshot import retained_offsets
from kafkabench.scanning.topics import RateSource, ScannedTopic
from kafkabench.store.files import write_whole
from kafkabench.study.topics import UNKNOWN
from kafkabench.study.values import GIB, MIB

_WIDTH = 100
_VOLUME_GIB = range(1, 64 * 1024 + 1)  # a service may report a made-up size
_MOST_ZONES = 20
_TOPIC_KEYS = """\
How each topic's values were found, the largest topic first:
  bytes_in_mib_per_s  The peak after compression: the offsets of the busiest hour in the last
                      week, or as far back as records are kept, times the bytes of an offset. It
                      is the rate during the watch if that was higher, or if history is lacking.
  average_pct         The mean over that history, in percent of the peak.
  consumer_groups     The groups that have members on the topic, or whose offsets are moving.
  partitions, replicas, retention, local_retention, cleanup_policy, topic_sets_compression
                      The topic's description and settings.
  stored_size         One replica's size, if it does not follow from the rate and the retention.
  segment_overhead    One replica's bytes on disk beyond its retention.
  compression, compression_ratio, keyed_pct, record_bytes, records_per_batch, producers
                      A sample of the latest batches. Only idempotent producers can be counted.
  sampled_ratios      That sample, rebuilt in memory. For each number of records in a batch,
                      each codec has [its ratio, its CPU seconds per GiB on this machine]."""


def _comment(text: str, indent: str = "") -> list[str]:
    """Return text as comment lines. Names from the cluster may have any character in them."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    start = f"{indent}# "
    return textwrap.wrap(
        printable, _WIDTH, initial_indent=start, subsequent_indent=start, break_on_hyphens=False
    )


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(k)}: {_yaml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, float):
        return f"{value:.10f}".rstrip("0").rstrip(".")
    is_plain = isinstance(value, str) and re.fullmatch(r"\w[\w.-]*", value, re.ASCII)
    return value if is_plain else json.dumps(value)


def _size(size: float) -> str:
    return (
        humanize.naturalsize(round(size), binary=True, format="%.4g")
        .replace(" ", "")
        .replace("Bytes", "B")
        .replace("Byte", "B")
    )


def _time(seconds: float) -> str:
    units = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1}
    milliseconds = max(round(seconds * 1000), 1)
    return next(f"{milliseconds // n}{unit}" for unit, n in units.items() if milliseconds % n == 0)


def _names_region(rack: str, region: str) -> bool:
    """Return whether a rack is a zone of a region, by name (eu-west-1a) or by id (euw1-az1)."""
    area, *words = region.split("-")
    short = area + "".join(
        re.sub(r"(?<=[ns])o[ru]th|(?<=[ewc])(ast|est|entral)", "", w) for w in words
    )
    pattern = rf"{re.escape(region)}(-?[a-z]|-\d)|{re.escape(short)}-az\d"
    return bool(re.fullmatch(pattern, rack.lower()))


def region_of(racks: Sequence[str]) -> str | None:
    """Return the region of which all these racks are zones, if it has prices."""
    named = (name for name in regions() if racks and all(_names_region(r, name) for r in racks))
    return next(named, None)


def _volume(volumes: Sequence[Sequence[int]]) -> dict[str, Any] | None:
    """Return the mean volume of the brokers, if they all report theirs."""
    if not (volumes and all(volumes)):
        return None
    number = min(statistics.mode(map(len, volumes)), 64)
    gib = round(statistics.mean(map(sum, volumes)) / number / GIB)
    if gib not in _VOLUME_GIB:
        return None
    return {"type": None, "size": f"{gib}GiB"} | ({"count": number} if number > 1 else {})


def _cluster_keys(result: ScanResult) -> Iterator[tuple[str, Any, str]]:
    """Yield each key that describes the cluster, with its value and a comment."""
    racks = sorted({broker.rack for broker in result.brokers} - {""})
    brokers, region = len(result.brokers) + len(result.down), region_of(racks)
    yield "instance_type", None, "FILL IN, as in m5.2xlarge, or kafka.m7g.large on Amazon MSK"
    if region:
        yield "region", region, "from the names of the racks"
    else:
        yield "region", None, "FILL IN, as in eu-west-1; or add cloud: own. The default is AWS"
    if volume := _volume(result.volumes):
        yield "volume", volume, "FILL IN the type, as in gp3; the size is the file system's"
    else:
        yield "volume", None, "FILL IN each broker's disk, as in {type: gp3, size: 2000GiB}"
    yield "discount_pct", None, "fill in your discount on machines, if you have one"
    yield "p99_ms", None, "fill in your limit on p99 latency, if you have one"
    yield "brokers", brokers, "as the cluster describes itself"
    if result.hidden or result.leaderless:
        yield "partial", True, "some topics are left out, so the plan changes no machines"
    elif Right.DESCRIBE_CLUSTER in result.refused:
        yield "partial", True, "FILL IN: false if this user may describe every topic"
    if 0 < len(racks) <= _MOST_ZONES and all(broker.rack for broker in result.brokers):
        yield "zones", len(racks), f"the brokers' racks: {listed(racks)}"
    else:
        yield (
            "zones",
            min(brokers, 3),
            "CHECK: this is a guess, because racks do not show the zones",
        )
    if result.has_replica_selector is False:
        yield "follower_fetch", False, "no broker has a replica.selector.class"
    else:
        yield "follower_fetch", UNKNOWN, "FILL IN: true if the consumers set client.rack"
    yield "rack_aware_producers", UNKNOWN, "FILL IN: true if they set partitioner.rack.aware"


def topic_keys(result: ScanResult, topic: ScannedTopic) -> dict[str, Any]:
    """Return a topic's keys in the study. None is a value that the user must fill in."""
    layout, sample, peak = topic.layout, topic.sample, topic.peak
    keys: dict[str, Any] = {"bytes_in_mib_per_s": peak and significant(peak / MIB, 4)}
    if peak and topic.average and topic.average < peak:
        keys["average_pct"] = max(significant(100 * topic.average / peak, 4), 1e-6)
    keys["consumer_groups"] = active_groups(result, topic)
    keys |= {"partitions": len(layout.leaders), "replicas": layout.replicas}
    times = {"retention": topic.retention_s, "local_retention": topic.local_retention_s}
    keys |= {key: _time(seconds) for key, seconds in times.items() if seconds}
    if layout.policy != "delete":
        keys["cleanup_policy"] = layout.policy if layout.is_compacted else UNKNOWN
    if not topic.follows_rate:
        keys["stored_size"] = None if topic.whole_bytes is None else _size(topic.whole_bytes)
    if topic.overhead_bytes:
        keys["segment_overhead"] = _size(topic.overhead_bytes)
    if (layout.settings or {}).get("compression.type", "producer") != "producer":
        keys["topic_sets_compression"] = True
    if sample:
        found = {
            "compression": max(sample.bytes_by_codec, key=sample.bytes_by_codec.__getitem__),
            "compression_ratio": sample.ratio and significant(sample.ratio),
            "keyed_pct": round(100 * sample.keyed_bytes / sum(sample.bytes_by_codec.values()), 1),
            "record_bytes": significant(sample.value_bytes / sample.records) or None,
            "records_per_batch": significant(sample.records / sample.batches),
            "producers": topic.producers,
        }
        keys |= {key: value for key, value in found.items() if value is not None}
    return keys


def _about_topic(topic: ScannedTopic) -> Iterator[str]:
    history, sample = topic.history, topic.sample
    if topic.disk_bytes is not None:
        yield f"One replica has {_size(topic.disk_bytes)} on disk."
    elif not topic.follows_rate and topic.whole_bytes:
        yield "Its stored_size is estimated from its offsets."
    if topic.rate_source is RateSource.HISTORY and history:
        yield f"The rate is from {history.span_s / 3600:,.0f} hours of history."
        if history.is_scaled:
            yield "That history is scaled up from some of its partitions."
    elif topic.rate_source is RateSource.WATCH and topic.watched:
        is_empty = not retained_offsets(topic.logs)
        why = (
            "it has too little history" if history or is_empty else "its timestamps are not usable"
        )
        yield f"The rate is from a watch of {topic.watched.seconds:,.0f} s, because {why}."
    elif history:
        yield f"The rate is the mean over the {history.span_s:,.0f} s since its first record."
    if topic.peak is None and topic.offsets_per_s:
        yield f"FILL IN its rate: it gets {figure(topic.offsets_per_s)} records/s of unknown size."
    for what, is_active in (("Active", True), ("Idle", False)):
        if names := [quoted(name) for name, each in topic.groups.items() if each is is_active]:
            yield f"{what} groups: {listed(names)}."
    if sample:
        yield f"The sample has {count(sample.records, 'record')}."
        if len(sample.bytes_by_codec) > 1:
            yield f"Its codecs are mixed: {listed(sorted(sample.bytes_by_codec))}."
        if sample.has_old_format:
            yield "Its message format is from before Kafka 0.11, so no other codec was tried."
        if sample.is_transactional:
            yield "It is written in transactions."


def _topic_lines(result: ScanResult, topic: ScannedTopic, folder: Path, rank: int) -> Iterator[str]:
    keys, name = topic_keys(result, topic), json.dumps(topic.name)
    if rank >= MOST_SCREENED_TOPICS:
        yield f"    - {{name: {name}, {_yaml(keys)[1:]}"
        return
    if (samples := result.request.samples) and topic.name in samples.files:
        keys["sample"] = os.path.relpath(samples.files[topic.name].resolve(), folder.resolve())
    yield ""
    yield from _comment(" ".join(_about_topic(topic)), "    ")
    yield f"    - name: {name}"
    for key, value in keys.items():
        unknown = "unknown, so 1 is assumed" if key == "consumer_groups" else "FILL IN"
        yield f"      {key}: " + (f"  # {unknown}" if value is None else _yaml(value))
    if ratios := topic.sample and topic.sample.ratios():
        yield "      sampled_ratios:"
        yield from (f"        {_yaml(records)}: {_yaml(each)}" for records, each in ratios.items())


def study_text(result: ScanResult, folder: Path) -> str:
    """Return the study file. Paths in it are relative to `folder`."""
    lines = _comment(
        f"kafkabench scan read {result.request.bootstrap} on {result.at:%Y-%m-%d at %H:%M} UTC. "
        "Complete the lines that say FILL IN, and then run kafkabench savings on this file."
    )
    for finding in findings(result):
        lines += ["#", *_comment(finding)]
    lines.append("target:")
    for key, value, comment in _cluster_keys(result):
        pair = f"  {key}: {'' if value is None else _yaml(value)}"
        lines.append(f"{pair:<32}  " + " ".join(_comment(comment[: _WIDTH - 2])))
    lines += ["", *(f"  # {line}" for line in _TOPIC_KEYS.splitlines())]
    if result.internal:
        lines += _comment(f"Kafka's own topics are left out: {listed(result.internal)}.", "  ")
    lines.append("  topics:")
    for rank, topic in enumerate(result.topics):
        lines += _topic_lines(result, topic, folder, rank)
    return "\n".join(lines) + "\n"


def require_new(path: Path) -> None:
    """Refuse to overwrite a file, and create its folder, so that a finished scan can be saved."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and is not overwritten. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write to {path.parent}. Choose another folder.")


def save_study(result: ScanResult, path: Path) -> None:
    text = study_text(result, path.parent)
    require_new(path)
    write_whole(path, text)
