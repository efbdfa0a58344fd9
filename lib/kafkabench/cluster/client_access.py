"""Client connection settings: the bootstrap servers and TLS stores, or the user's properties."""

from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path

from kafkabench.cluster.artifacts import collected
from kafkabench.cluster.deployment import Deployment
from kafkabench.hosts.host import Host
from kafkabench.store.files import write_whole
from kafkabench.store.records import now

# Java requires a keystore password. It is not a secret: file permissions protect the key, which is
# deleted with the cluster.
_STORE_PASSWORD = "kafkabench"


def issue_certificate(cluster: Deployment) -> None:
    """Issue one self-signed certificate for all servers. Clients get its key for mutual TLS."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import pkcs12

    def alternative(address: str) -> x509.GeneralName:
        return (
            x509.IPAddress(ip_address(address))
            if address.replace(".", "").isdecimal()
            else x509.DNSName(address)
        )

    key, hosts = rsa.generate_private_key(65537, 2048), cluster.hosts("broker", "controller")
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"kafkabench {cluster.id}")])
    valid = now() - timedelta(days=1), now() + timedelta(days=365)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
        .add_extension(
            x509.SubjectAlternativeName([alternative(host.machine.address) for host in hosts]),
            False,
        )
        .sign(key, hashes.SHA256())
    )
    locked = serialization.BestAvailableEncryption(_STORE_PASSWORD.encode())
    trusted = pkcs12.serialize_java_truststore(
        [pkcs12.PKCS12Certificate(certificate, b"cluster")], locked
    )
    keys = pkcs12.serialize_key_and_certificates(b"broker", key, certificate, None, locked)
    write_whole(
        cluster.folder.path / "configs/certificate.pem",
        certificate.public_bytes(serialization.Encoding.PEM),
    )
    for host in cluster.hosts():
        needs_key = host in hosts or cluster.requires_certificate
        host.put({"private/trust.p12": trusted} | ({"private/key.p12": keys} if needs_key else {}))


def store_settings(host: Host, store: str) -> dict[str, object]:
    """Return the settings for the `key` or `trust` store that `issue_certificate` installed."""
    values = {
        "type": "PKCS12",
        "location": host.folder / f"private/{store}.p12",
        "password": _STORE_PASSWORD,
    }
    return {f"ssl.{store}store.{name}": value for name, value in values.items()}


def client_settings(cluster: Deployment, host: Host) -> dict[str, object]:
    """Return a client's connection settings. They may hold secrets, so never save them in a run."""
    if access := cluster.access:
        if access.files:
            host.put({f"private/{key}": path.read_bytes() for key, path in access.files.items()})
        return {**access.settings, **{key: host.folder / "private" / key for key in access.files}}
    settings: dict[str, object] = {"bootstrap.servers": cluster.bootstrap}
    if cluster.candidate.tls:
        settings |= {"security.protocol": "SSL", **store_settings(host, "trust")}
    return settings | (store_settings(host, "key") if cluster.requires_certificate else {})


def extra_jars(cluster: Deployment) -> list[Path]:
    """Return the cache folder of the user's extra jars (such as a login module), if any."""
    return [collected(cluster.access.jars)] if cluster.access and cluster.access.jars else []
