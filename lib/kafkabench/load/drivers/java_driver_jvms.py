"""Starts the long-lived JVMs of the `client` and `wire` drivers, one per driver and load host."""

import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from kafkabench.cluster.artifacts import cached, fetch_kafka, resolve
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import KafkabenchError
from kafkabench.hosts.host import Host
from kafkabench.load.java_helpers import Helper
from kafkabench.study.candidates import DEFAULT_KAFKA
from kafkabench.study.drivers import DRIVERS
from kafkabench.study.values import MIB
from kafkabench.waiting import in_parallel

_JAVA = Path(__file__).with_name("java")
HISTOGRAM = "org.hdrhistogram:HdrHistogram:2.2.2"
_LAUNCHING = defaultdict[str, threading.Lock](threading.Lock)  # several topics share a JVM


def _launch(helper: Helper) -> None:
    generators = helper.cluster.study.load_generators
    driver, traits = helper.name, DRIVERS[helper.name]
    kafka = fetch_kafka(generators.kafka if traits.any_client_version else DEFAULT_KAFKA)
    extra = []
    if not any(kafka.jars.glob("HdrHistogram-*")):
        extra.append(cached("histogram", lambda into: resolve([HISTOGRAM], into)))
    heap = generators.heap_of(traits) // MIB
    options = [f"-Xmx{heap}m", f"-Xms{heap}m", "-XX:+ExitOnOutOfMemoryError"]
    if not any(option.endswith("GC") for option in generators.jvm_options):
        # Each garbage collection copies every buffered record, so keep collections rare.
        options += [
            "-XX:+UseParallelGC",
            f"-Xmn{heap * 3 // 4}m",
            "-XX:InitialSurvivorRatio=8",
            "-XX:-UseAdaptiveSizePolicy",
        ]
    main = f"kafkabench.{driver.title()}Driver"
    helper.start(
        [_JAVA / "load", _JAVA / driver], kafka, extra, *options, *generators.jvm_options, main
    )


def require_jvm(helper: Helper) -> None:
    """Start a driver's JVM on a host, unless it is running."""
    with _LAUNCHING[helper.host.name]:
        if not helper.running():
            _launch(helper)


def start_early(cluster: Deployment) -> None:
    """Start the JVMs of the study's first point, so that they boot while the brokers do."""
    load = cluster.study.all_points(cluster.candidate)[0].load

    def start(host: Host) -> None:
        with suppress(KafkabenchError):  # the first trial reports any error
            require_jvm(Helper(cluster, host, load.driver))

    if load.traits.stays_warm:
        in_parallel(start, cluster.hosts("load"))
