"""Writes the types, ranges and defaults of Kafka's settings, as its config classes define them."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from kafkabench.cluster.artifacts import fetch_kafka, program
from kafkabench.study import rejections
from kafkabench.study.spellings import VERSIONS

types: dict[str, dict[str, list[list[str]]]] = defaultdict(lambda: defaultdict(list))
defaults: dict[str, dict[str, list[str]]] = defaultdict(dict)
for index, version in enumerate(".".join(map(str, each)) for each in VERSIONS):
    source, jars = Path(__file__).with_name("KafkaTypes.java"), fetch_kafka(version).jars
    printed = subprocess.check_output([program("java"), "-cp", f"{jars}/*", source], text=True)
    for kind, name, its_type, valid, default in (
        line.split("\t") for line in printed.splitlines() if "\t" in line
    ):
        definition = [its_type, valid if valid.endswith("]") else ""]
        if definition not in types[kind][name]:
            types[kind][name].append(definition)
        if default and kind != "topic":  # a topic's defaults are its brokers' settings
            defaults[kind].setdefault(name, [""] * len(VERSIONS))[index] = default

folder = Path(rejections.__file__).parent
(folder / "kafka_types.json").write_text(
    json.dumps(types, sort_keys=True).replace("]], ", "]],\n") + "\n"
)
(folder / "kafka_defaults.json").write_text(
    json.dumps(defaults, sort_keys=True).replace("], ", "],\n") + "\n"
)
