"""The local cache of artifacts: Kafka's jars, from Maven or a local release, and tarballs."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kafkabench.errors import InputError, KafkabenchError
from kafkabench.hosts.local import find_program
from kafkabench.places import cache_folder
from kafkabench.study.candidates import Version, version_of
from kafkabench.study.model import fingerprint

# Kafka's published dependencies omit an SLF4J binding, and without one a broker logs nothing.
_LOG4J_2 = [
    f"org.apache.logging.log4j:log4j-{part}:2.25.5" for part in ("api", "core", "slf4j-impl")
]
_LOG4J_1 = ["ch.qos.reload4j:reload4j:1.2.25", "org.slf4j:slf4j-reload4j:1.7.36"]
_OTHER_BINDINGS = "log4j,slf4j-log4j12,logback-classic,logback-core"
# A JDK from conda does not trust certificates added to the system, such as a company proxy's.
_SYSTEM_TRUST_STORES = [Path("/etc/ssl/certs/java/cacerts"), Path("/etc/pki/java/cacerts")]


@dataclass(frozen=True)
class Kafka:
    jars: Path
    version: str

    @property
    def number(self) -> Version:
        return version_of(self.version) or ()


def program(name: str) -> Path:
    if found := find_program(name):
        return found
    needed = "Maven" if name == "mvn" else "a JDK, 17 or later"
    raise KafkabenchError(
        f"Cannot find {name}. Install {needed}, or build the environment from environment.yml."
    )


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """Return a cache folder, which is built atomically on first use."""
    folder = cache_folder() / name
    with FileLock(cache_folder() / f"{name}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
                draft = Path(scratch, name)
                draft.mkdir()
                build(draft)
                draft.rename(folder)
    return folder


def collected(jars: Sequence[Path]) -> Path:
    """Return a cache folder with copies of these jars."""

    def build(into: Path) -> None:
        for jar in jars:
            shutil.copy(jar, into)

    return cached(f"jars-{fingerprint([(str(j), j.stat().st_mtime_ns) for j in jars])}", build)


def _dependency(artifact: str, *, alone: bool) -> str:
    tags = zip(
        ["groupId", "artifactId", "version", "classifier"], artifact.split(":"), strict=False
    )
    xml = "".join(f"<{tag}>{text}</{tag}>" for tag, text in tags)
    everything = "<exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>"
    return f"<dependency>{xml}<exclusions>{everything * alone}</exclusions></dependency>"


def resolve(artifacts: Sequence[str], into: Path, *, alone: bool = False) -> None:
    """Copy Maven artifacts into a folder, with their dependencies unless they are wanted `alone`.

    An artifact is group:name:version, which :classifier may follow.
    """
    pom = into.with_name("pom.xml")
    pom.write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>kafkabench</groupId>"
        "<artifactId>jars</artifactId>"
        "<version>1</version>"
        f"<dependencies>{''.join(_dependency(name, alone=alone) for name in artifacts)}"
        "</dependencies></project>"
    )
    trust = [
        f"-Djavax.net.ssl.trustStore={store}" for store in _SYSTEM_TRUST_STORES if store.exists()
    ][:1]
    environment = os.environ | {"MAVEN_OPTS": " ".join([*trust, os.environ.get("MAVEN_OPTS", "")])}
    home = program("java").parents[1]
    if (home / "release").exists():
        environment["JAVA_HOME"] = str(home)
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
    options = [
        f"-DoutputDirectory={into}",
        "-DincludeScope=runtime",
        f"-DexcludeArtifactIds={_OTHER_BINDINGS}",
    ]
    command = [
        str(program("mvn")),
        "--batch-mode",
        "--quiet",
        "--update-snapshots",
        "-f",
        str(pom),
        goal,
        *options,
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, stdin=subprocess.DEVNULL
    )
    if done.returncode:
        said = re.findall(r"\[ERROR\]\s+(\S.*)", done.stdout)[:2] or [done.stderr.strip()]
        raise KafkabenchError(
            f"Maven could not fetch {artifacts[0]}: {' '.join(said)[:600]}\n"
            "Check the version and the network, "
            "or point kafka at a Kafka folder or tarball of your own."
        )


def unpack(archive: Path) -> Path:
    """Return a cache folder with a tarball's contents, without its single top-level folder."""

    def build(into: Path) -> None:
        scratch = into.with_name("unpacked")
        try:
            with tarfile.open(archive) as packed:
                # data_filter was added in Python 3.11.4.
                packed.extraction_filter = getattr(tarfile, "data_filter", None)
                packed.extractall(scratch)
        except (tarfile.TarError, EOFError) as error:
            raise InputError(
                f"{archive} is not a tarball that can be read: {str(error).splitlines()[0]}"
            ) from None
        top = list(scratch.glob("*"))
        if top:
            shutil.copytree(
                top[0] if len(top) == 1 and top[0].is_dir() else scratch,
                into,
                True,
                dirs_exist_ok=True,
            )

    stat = archive.stat()
    return cached(f"archive-{fingerprint([str(archive), stat.st_size, stat.st_mtime_ns])}", build)


def fetch_kafka(wanted: str) -> Kafka:
    """Return the jars for a study's `kafka`, which is a version, a folder or a tarball."""
    if version := version_of(wanted):
        artifacts = [f"org.apache.kafka:{name}:{wanted}" for name in ("kafka_2.13", "kafka-tools")]
        artifacts += _LOG4J_2 if version >= (4,) else _LOG4J_1
        return Kafka(cached(f"kafka-{wanted}", lambda into: resolve(artifacts, into)), wanted)
    if not Path(wanted).exists():
        raise InputError(f"The study's Kafka, {wanted}, does not exist.")
    home = unpack(Path(wanted)) if Path(wanted).is_file() else Path(wanted)
    for jars in (home / "libs", home):
        for jar in jars.glob("kafka_2.*.jar"):
            if match := re.fullmatch(r"kafka_2\.\d+-(\d+\.\d+\.\d+).*", jar.name):
                return Kafka(jars, match[1])
    raise InputError(
        f"{wanted} holds no Kafka: there is no libs/kafka_2.13-VERSION.jar. Use a binary release."
    )
