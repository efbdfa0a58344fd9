"""Kafka and a JDK on each host, with the versions that are really there."""

import re
from pathlib import Path
from shlex import quote
from typing import Literal

from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.java import jmx_agent
from kafkabench.cluster.packages import install_jdk
from kafkabench.cluster.supply import supply_kafka, unpack
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.store.records import Software
from kafkabench.study.candidates import JDK_NAME, Version
from kafkabench.waiting import at_once

DEFAULT_JDK = "openjdk-21"
_ARCHIVES = (".tar.gz", ".tgz")
_JDK_HOMES = "/usr/lib/jvm/* /Library/Java/JavaVirtualMachines/*/Contents/Home"


def describe_java(host: Host, java: str) -> tuple[int, str] | None:
    """The major version and the runtime's own name for itself, or None if it does not run."""
    said = host.run(f"{quote(java)} -version 2>&1", check=False).text
    version, runtime = re.search(r'version "(?:1\.)?(\d+)', said), re.search(r".*Runtime Environment.*", said)
    return (int(version[1]), runtime[0].strip()) if version and runtime else None


def _installed_by_name(host: Host, vendor: str, major: int) -> str | None:
    others = host.run(f'for home in {_JDK_HOMES}; do echo "$home/bin/java"; done').text.splitlines()
    for java in filter(None, [host.default_java(), *others]):
        found = describe_java(host, java)
        if found and found[0] == major and ("Corretto" in found[1]) == (vendor == "corretto"):
            return java
    return None


def find_java(host: Host, jdk: str | None) -> str:
    """The java program for a study's `jdk`: the host's own, a name, a tarball on the controller, or a path."""
    if jdk is None and host.may_install:  # an image has whatever JDK it happens to have, or none
        jdk = DEFAULT_JDK
    if jdk is None:
        java = host.default_java()
    elif name := JDK_NAME.fullmatch(jdk):
        if not (java := _installed_by_name(host, name[1], int(name[2]))):
            install_jdk(host, name[1], int(name[2]))
            java = _installed_by_name(host, name[1], int(name[2]))
    elif jdk.endswith(_ARCHIVES):
        java = f"{host.stage(unpack(Path(jdk)))}/bin/java" if Path(jdk).is_file() else None
    else:
        java = jdk if jdk.endswith("/bin/java") else f"{jdk}/bin/java"
    if java is None:
        raise KafkabenchError(f"Cannot find {jdk or 'java'} for {host.name}. Install it, or set jdk to its path.")
    return java


def checked_java(host: Host, jdk: str | None, kafka: Version, least: int = 8) -> tuple[str, str]:
    """The java program and its description, once it is known to run this Kafka."""
    java = find_java(host, jdk)
    found = describe_java(host, java)
    if found is None:
        raise KafkabenchError(f"{java} does not run on {host.name}. Set jdk to the folder that holds bin/java.")
    if found[0] < (least := 17 if kafka >= (4,) else least):
        version = ".".join(map(str, kafka))
        raise KafkabenchError(f"Kafka {version} needs Java {least} or later here, but {java} is {found[0]}. Set jdk.")
    return java, found[1]


def check_jdk(host: Host, jdk: str | None, kafka: Version) -> None:
    """`checked_java` with nothing copied to the host."""
    if not (jdk and jdk.endswith(_ARCHIVES) and Path(jdk).is_file()):
        checked_java(host, jdk, kafka)


def install(cluster: Deployment) -> None:
    cluster.require("provisioned", "running")
    if cluster.record.state == "running":
        return

    def on(host: Host, use: Literal["server", "load"]) -> Software:
        spec = cluster.candidate if use == "server" else cluster.study.load_generators
        kafka = supply_kafka(spec.kafka)
        java, jdk = checked_java(host, spec.jdk, kafka.number, least=8 if use == "server" else 11)
        if use == "server":
            host.stage(jmx_agent())  # now, since brokers that share a host start at the same time
        return Software(
            machine=host.name, use=use, kafka=kafka.version, jars=host.stage(kafka.jars), java=java, jdk=jdk
        )

    software = at_once(lambda host: on(host, "server"), cluster.hosts("broker", "controller"))
    cluster.renew()
    software += at_once(lambda host: on(host, "load"), cluster.hosts("load"))
    cluster.update(software=software)
