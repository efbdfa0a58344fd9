"""Reads a broker's own segment files, as an independent source for what a trial reports."""

import struct
from dataclasses import dataclass
from pathlib import Path

# baseOffset, batchLength, leaderEpoch, magic, crc, attributes, 34 more bytes, and the record count
HEADER = struct.Struct(">qiibIh34xi")
CONTROL_BATCH = 0x20


@dataclass
class Log:
    content: bytes
    batches: int = 0
    records: int = 0


def read_log(folder, topic):
    """Totals over a topic's partitions. Transaction markers count as bytes, and as nothing else."""
    files = sorted(Path(folder).glob(f"{topic}-*/*.log"))
    data = b"".join(file.read_bytes() for file in files)
    at, log = 0, Log(data)
    while at < len(data):
        _, length, _, magic, _, attributes, count = HEADER.unpack_from(data, at)
        assert magic == 2
        at += 12 + length
        if not attributes & CONTROL_BATCH:
            log.batches += 1
            log.records += count
    return log
