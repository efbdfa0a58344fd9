"""Writes the types and ranges of Kafka's settings, as its own config classes define them."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from kafkabench.cluster.supply import program, supply_kafka
from kafkabench.study import rejections

VERSIONS = ["2.6.0", "3.4.0", "3.9.1", "4.1.1", "4.4.0"]

found: dict[str, dict[str, list[list[str]]]] = defaultdict(lambda: defaultdict(list))
for version in VERSIONS:
    source, jars = Path(__file__).with_name("KafkaTypes.java"), supply_kafka(version).jars
    printed = subprocess.check_output([program("java"), "-cp", f"{jars}/*", source], text=True)
    for kind, name, its_type, valid in (
        line.split("\t") for line in printed.splitlines() if "\t" in line
    ):
        definition = [its_type, valid if valid.endswith("]") else ""]
        if definition not in found[kind][name]:
            found[kind][name].append(definition)
Path(rejections.__file__).with_name("kafka_types.json").write_text(
    json.dumps(found, sort_keys=True).replace("]], ", "]],\n") + "\n"
)
