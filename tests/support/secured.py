"""Real brokers as a managed service runs them: with TLS, SCRAM and access control lists."""

from contextlib import contextmanager
from pathlib import Path

import javaproperties

from helpers import write
from kafkabench.cluster.client_access import issue_certificate, store_settings
from lab import running
from machines import free_port

PASSWORD = "c0rrect-h0rse-battery"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required"
_SETTINGS = {
    "listener.name.outside.sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.outside.scram-sha-256.sasl.jaas.config": f"{SCRAM};",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "offsets.topic.num.partitions": "2",
    "log.retention.check.interval.ms": "300000",
    "controller.quota.window.num": "2",
}


@contextmanager
def secured(folder, cluster_keys, **more):
    """A lab whose `address` is that of its first broker's secured listener."""

    def add_listeners(lab):
        issue_certificate(lab.inner)
        for node in reversed(lab.inner.brokers):
            lab.address = f"127.0.0.1:{free_port()}"
            host, name = lab.inner.host(node.machine), f"configs/{node.name}.properties"
            settings = javaproperties.loads(host.get(name))
            for key in ("listeners", "advertised.listeners"):
                settings[key] += f",OUTSIDE://{lab.address}"
            settings["listener.security.protocol.map"] += ",OUTSIDE:SASL_SSL"
            settings |= {key: str(value) for key, value in store_settings(host, "key").items()}
            host.put({name: javaproperties.dumps(settings | _SETTINGS | more)})

    with running(folder, cluster_keys, add_listeners) as lab:
        yield lab


def write_login(lab, user, folder=Path()):
    """Write client.properties, whose password is in the variable KAFKA_PASSWORD."""
    write(folder / "ca.pem", (lab.inner.folder.path / "configs/certificate.pem").read_text())
    return write(folder / "client.properties", f"""
        security.protocol=SASL_SSL
        sasl.mechanism=SCRAM-SHA-256
        sasl.jaas.config={SCRAM} username="{user}" password="${{env:KAFKA_PASSWORD}}";
        ssl.truststore.type=PEM
        ssl.truststore.location=ca.pem
    """)  # fmt: skip
