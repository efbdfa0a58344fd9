"""Refuses listeners on a public address unless they require mutual TLS."""

import re
from collections.abc import Iterable

from kafkabench.errors import InputError
from kafkabench.store.records import Machine
from kafkabench.study.candidates import Candidate, Version

_WEAKENS_AUTHENTICATION = re.compile(
    r"(^|\.)(ssl\.(client\.auth|trust|engine\.factory)|listener\.security\.protocol\.map)"
    r"|^listeners$"
)


def public_servers(machines: Iterable[Machine]) -> list[Machine]:
    """Return the machines on which a broker or a controller would listen on a public address."""
    return [each for each in machines if each.is_public and set(each.roles) - {"load"}]


def require_authentication(
    candidate: Candidate, machines: Iterable[Machine], kafka: Version
) -> None:
    """Raise if anyone on the internet could use one of this candidate's listeners."""
    for machine in public_servers(machines):
        own = [*candidate.settings, *candidate.controllers.settings]
        weakening = next(filter(_WEAKENS_AUTHENTICATION.search, own), None)
        if candidate.uses_zookeeper(kafka):
            otherwise = "use KRaft with tls: true, since ZooKeeper's ports would stay open"
        elif not candidate.tls:
            otherwise = "set tls: true, so that every listener requires the cluster's certificate"
        elif weakening:
            otherwise = f"remove {weakening}, which could let in clients without its certificate"
        else:
            return
        where = f"a public address of {machine.name}. Give the host's private address"
        example = "10.0.0.5"
        if machine.is_behind_nat:
            where = (
                f"which SSH reached from the internet through NAT. If a firewall closes the other "
                f"ports of {machine.name}, confirm it by giving that address"
            )
            example = machine.address
        raise InputError(
            f"Kafka would listen without authentication on {machine.address}, {where}, as in "
            f"{{host: {machine.name}, address: {example}}}, or {otherwise}."
        )
