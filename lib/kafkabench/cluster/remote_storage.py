"""Installs and configures the plug-in through which brokers write to their remote tier."""

from pathlib import Path

from kafkabench.cluster.artifacts import Kafka, cached, collected, resolve
from kafkabench.cluster.deployment import Deployment
from kafkabench.errors import InputError
from kafkabench.hosts.host import Host
from kafkabench.study.tiering import FIRST_TIERED_KAFKA, TieredStorage, jars_in

FOLDER = "remote"  # in the cluster's working folder
METADATA_TOPIC = "__remote_log_metadata"
UPLOAD_INTERVAL_MS = 500  # Kafka's default, 30 s, is longer than many trials
_LOCAL_TIERED_STORAGE = "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"
_PREFIX = "rsm.config."


def plug_in(tiering: TieredStorage, kafka: Kafka) -> Path:
    """Return a local folder with the plug-in's jars."""
    if kafka.number < FIRST_TIERED_KAFKA:
        raise InputError(f"tiered_storage needs Kafka 3.9 or later, and this is {kafka.version}.")
    if not tiering.is_folder:
        return collected([jar for path in tiering.jars for jar in jars_in(path)])
    # Each release publishes its LocalTieredStorage in the jar of its tests.
    classifier = "test-fixtures" if kafka.number >= (4, 4) else "test"
    artifact = f"org.apache.kafka:kafka-storage:{kafka.version}:{classifier}"
    return cached(f"tiering-{kafka.version}", lambda into: resolve([artifact], into, alone=True))


def broker_settings(
    cluster: Deployment, host: Host, tiering: TieredStorage, security: dict[str, object]
) -> dict[str, object]:
    """Return a broker's settings for tiered storage. `security` has its listener's TLS settings."""
    own = {key.removeprefix(_PREFIX): value for key, value in tiering.settings.items()}
    if tiering.is_folder:
        own = {"dir": str(host.folder / FOLDER)}
    replicas = min(len(cluster.brokers), 3)
    of_metadata = {
        "topic.num.partitions": 1,
        "topic.replication.factor": replicas,
        "topic.min.isr": max(replicas - 1, 1),
        **{f"common.client.{key}": value for key, value in security.items()},
    }
    return {
        "remote.log.storage.system.enable": "true",
        "remote.log.storage.manager.class.name": tiering.class_name or _LOCAL_TIERED_STORAGE,
        "remote.log.storage.manager.class.path": f"{cluster.software(host, 'server').plug_in}/*",
        "remote.log.storage.manager.impl.prefix": _PREFIX,
        "remote.log.metadata.manager.listener.name": "BROKER",
        "remote.log.manager.task.interval.ms": UPLOAD_INTERVAL_MS,
        **{_PREFIX + key: value for key, value in own.items()},
        **{f"rlmm.config.remote.log.metadata.{key}": value for key, value in of_metadata.items()},
    }
