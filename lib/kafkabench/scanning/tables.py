"""A scan as tables, for the terminal and the notebook."""

import pandas as pd

from kafkabench.scanning.scan import ScanResult
from kafkabench.scanning.study_file import topic_keys
from kafkabench.study.values import GIB, MIB

_NUMBERS = [
    *("bytes_in_mib_per_s", "average_mib_per_s", "disk_gib", "compression_ratio"),
    *("records_per_batch", "keyed_pct", "record_bytes"),
]
_COUNTS = ["consumer_groups", "partitions", "replicas", "producers"]
TOPIC_COLUMNS = [
    *("topic", *_NUMBERS[:3], *_COUNTS[:3], "retention", "compression", *_NUMBERS[3:]),
    *("producers", "local_retention", "cleanup_policy", "rate_from"),
]


def topic_table(result: ScanResult) -> pd.DataFrame:
    """Return a row for each topic, the largest first. `disk_gib` is that of one replica."""
    rows = [
        topic_keys(result, topic)
        | {
            "topic": topic.name,
            "average_mib_per_s": topic.average and topic.average / MIB,
            "disk_gib": topic.disk_bytes and topic.disk_bytes / GIB,
            "cleanup_policy": topic.layout.policy,
            "rate_from": topic.rate_source.value,
        }
        for topic in result.topics
    ]
    table = pd.DataFrame(rows, columns=TOPIC_COLUMNS, dtype=object)
    return table.astype(dict.fromkeys(_NUMBERS, "float") | dict.fromkeys(_COUNTS, "Int64"))


def hourly_table(result: ScanResult) -> pd.DataFrame:
    """Return each topic's MiB/s in each hour of its history, indexed by the end of the hour."""
    rates = {t.name: pd.Series(hourly) / MIB for t in result.topics if (hourly := t.hourly())}
    table = pd.DataFrame(rates, dtype=float)
    table.index = pd.Timestamp(result.at) - pd.to_timedelta(table.index, unit="h")
    return table.sort_index().rename_axis("hour")
