"""Compiles and caches kafkabench's Java programs, with warnings treated as errors."""

import subprocess
import zipfile
from collections.abc import Sequence
from pathlib import Path

from kafkabench.cluster.artifacts import cached, program
from kafkabench.errors import KafkabenchError
from kafkabench.study.model import fingerprint


def compiled(
    name: str, sources: Sequence[Path], libraries: Sequence[Path] = (), *, agent: str = ""
) -> Path:
    """Return a folder that holds NAME.jar. `agent` names the Premain-Class for -javaagent."""

    def build(into: Path) -> None:
        classes = into.with_name("classes")
        # "path" warns of missing jars in Kafka's manifests, and "options" of an old --release.
        options = [
            "--release",
            "8" if agent else "11",
            "-proc:none",
            "-Xlint:all,-path,-options",
            "-Werror",
        ]
        options += [
            "-cp",
            ":".join(f"{folder}/*" for folder in libraries) or ".",
            "-d",
            str(classes),
        ]
        done = subprocess.run(
            [program("javac"), *options, *sources], capture_output=True, text=True
        )
        if done.returncode:
            raise KafkabenchError(
                f"Could not compile kafkabench's {name} program:\n{done.stderr[-2500:]}"
            )
        with zipfile.ZipFile(into / f"{name}.jar", "w") as jar:
            jar.writestr(
                "META-INF/MANIFEST.MF",
                "Manifest-Version: 1.0\n" + (agent and f"Premain-Class: {agent}\n"),
            )
            for file in classes.rglob("*.class"):
                jar.write(file, file.relative_to(classes))

    return cached(
        f"{name}-{fingerprint([[s.read_text() for s in sources], list(map(str, libraries))])}",
        build,
    )


def jmx_agent() -> Path:
    return compiled(
        "jmx", [Path(__file__).with_name("JmxSampler.java")], agent="kafkabench.JmxSampler"
    )
