"""Generates and stores a separate SSH key for each cluster."""

from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
)

from kafkabench.places import state_folder


def key_file(cluster_id: str) -> Path:
    return state_folder() / "keys" / cluster_id


def public_key(cluster_id: str) -> str:
    """Return a cluster's public key, generating the key on first use.

    The key reaches the instances through cloud-init, so there is no EC2 key pair to clean up.
    """
    file = key_file(cluster_id)
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        key = Ed25519PrivateKey.generate()
        file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    public = load_ssh_private_key(file.read_bytes(), None).public_key()
    return public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
