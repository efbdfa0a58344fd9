"""The SSH key that each cluster has for itself."""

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
    """The public half of a cluster's key, which is made on first use.

    It reaches the machines through cloud-init, so AWS holds no key pair to leak.
    """
    file = key_file(cluster_id)
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        file.touch(mode=0o600)
        key = Ed25519PrivateKey.generate()
        file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    public = load_ssh_private_key(file.read_bytes(), None).public_key()
    return public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
