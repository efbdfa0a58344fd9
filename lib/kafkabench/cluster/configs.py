"""Assigns servers to machines and ports, and writes each server's properties file."""

import re
from collections.abc import Mapping

import javaproperties

from kafkabench.cluster import remote_storage
from kafkabench.cluster.client_access import issue_certificate, store_settings
from kafkabench.cluster.deployment import Deployment
from kafkabench.cluster.public_listeners import require_authentication
from kafkabench.errors import InputError
from kafkabench.store.files import write_whole
from kafkabench.store.records import Node
from kafkabench.study.candidates import Version, version_of
from kafkabench.study.model import Problem

_RACK_AWARE = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
_USUAL_PORTS = {
    "broker": {"broker": 9092},
    "controller": {"controller": 9093},
    "zookeeper": {"zookeeper": 2181, "quorum": 2888, "election": 3888},
}


def properties_text(settings: Mapping[str, object]) -> str:
    return javaproperties.dumps(
        {key: str(value) for key, value in settings.items()}, timestamp=False
    )


def server_version(cluster: Deployment) -> Version:
    return (
        version_of(next(item.kafka for item in cluster.record.software if item.use == "server"))
        or ()
    )


def _node(
    cluster: Deployment, name: str, number: int, slot: str, roles: list[str], others: list[Node]
) -> Node:
    """Return a server on a slot's machine, with ports that the `others` there do not use."""
    host = cluster.host(slot)
    neighbours = [
        n for n in others if cluster.host(n.machine).machine.address == host.machine.address
    ]
    taken = {port for node in neighbours for port in node.ports.values()}
    ports: dict[str, int] = {}
    for role in roles:
        for use, usual in _USUAL_PORTS[role].items():
            ports[use] = host.free_port(usual, taken | set(ports.values()))
    return Node(name=name, id=number, machine=host.name, roles=roles, ports=ports)


def _lay_out(cluster: Deployment) -> list[Node]:
    candidate = cluster.candidate
    try:
        zookeeper = candidate.uses_zookeeper(server_version(cluster))
    except Problem as problem:
        raise InputError(f'Candidate "{candidate.name}": {problem}.') from None
    brokers = cluster.slots("broker")
    quorum = cluster.slots("controller") or brokers[: candidate.controller_count]
    nodes: list[Node] = []
    for number, slot in enumerate(brokers, 1):
        roles = ["broker", "controller"] if slot in quorum and not zookeeper else ["broker"]
        nodes.append(_node(cluster, slot, number, slot, roles, nodes))
    for number, slot in enumerate(quorum, 1):
        if zookeeper:
            nodes.append(_node(cluster, f"zookeeper-{number}", number, slot, ["zookeeper"], nodes))
        elif slot not in brokers:
            nodes.append(_node(cluster, slot, 1000 + number, slot, ["controller"], nodes))
    return nodes


def _zookeeper(cluster: Deployment, node: Node) -> dict[str, object]:
    host = cluster.host(node.machine)
    peers = [peer for peer in cluster.record.nodes if "zookeeper" in peer.roles]
    settings: dict[str, object] = {
        "dataDir": host.folder / "metadata" / node.name,
        "clientPortAddress": host.machine.address,
        "clientPort": node.ports["zookeeper"],
        "admin.enableServer": "false",
        "maxClientCnxns": 0,
        "tickTime": 2000,
        "initLimit": 10,
        "syncLimit": 5,
    }
    if len(peers) > 1:
        settings |= {
            f"server.{p.id}": f"{cluster.address(p, 'quorum')}:{p.ports['election']}" for p in peers
        }
    return settings | cluster.candidate.controllers.settings


def _kafka(cluster: Deployment, node: Node) -> dict[str, object]:
    host, nodes = cluster.host(node.machine), cluster.record.nodes
    names = {"broker": "BROKER", "controller": "CONTROLLER"}
    protocol = "SSL" if cluster.candidate.tls else "PLAINTEXT"
    of_controllers = "SSL" if cluster.requires_certificate else "PLAINTEXT"
    copies = min(len(cluster.brokers), 3)
    settings: dict[str, object] = {
        "listeners": ",".join(
            f"{names[role]}://{cluster.address(node, role)}" for role in node.roles
        ),
        "listener.security.protocol.map": f"BROKER:{protocol},CONTROLLER:{of_controllers}",
        "inter.broker.listener.name": "BROKER",
    }
    zookeepers = [cluster.address(peer, "zookeeper") for peer in nodes if "zookeeper" in peer.roles]
    if zookeepers:
        settings |= {"broker.id": node.id, "zookeeper.connect": ",".join(zookeepers)}
    else:
        voters = [
            f"{peer.id}@{cluster.address(peer, 'controller')}"
            for peer in nodes
            if "controller" in peer.roles
        ]
        settings |= {
            "node.id": node.id,
            "process.roles": ",".join(node.roles),
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "metadata.log.dir": host.folder / "metadata" / node.name,
        }
    if cluster.requires_certificate:
        settings["ssl.client.auth"] = "required"
    if cluster.requires_certificate or (cluster.candidate.tls and "broker" in node.roles):
        settings |= store_settings(host, "key") | store_settings(host, "trust")
    if "broker" not in node.roles:
        # A controller reads some broker settings, such as min.insync.replicas.
        return (
            settings
            | {"log.dirs": settings["metadata.log.dir"]}
            | cluster.candidate.settings
            | cluster.candidate.controllers.settings
        )
    settings |= {
        "advertised.listeners": f"BROKER://{cluster.address(node, 'broker')}",
        # List every volume, so that a topic can be placed on any of them without a restart, and the
        # broker stays warm.
        "log.dirs": ",".join(
            mount.path for mount in cluster.record.mounts if mount.slot == node.name
        ),
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": copies,
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": min(copies, 2),
        "group.initial.rebalance.delay.ms": 0,
        # Free disk space promptly, so that retention can limit it. A delay of 0 makes some versions
        # busy-loop.
        "log.retention.check.interval.ms": 500,
        "log.segment.delete.delay.ms": 200,
        "log.initial.task.delay.ms": 500,
    }
    if node.name in cluster.racks:
        settings["broker.rack"] = cluster.racks[node.name]
        settings["replica.selector.class"] = _RACK_AWARE  # unused unless client.rack is set
    if tiering := cluster.candidate.tiered_storage:
        of_tls = {key: value for key, value in settings.items() if re.match(r"ssl\.\w+store", key)}
        settings |= remote_storage.broker_settings(cluster, host, tiering, of_tls)
    own = cluster.candidate.controllers.settings if "controller" in node.roles else {}
    return settings | own | cluster.candidate.settings


def node_settings(cluster: Deployment, node: Node) -> dict[str, object]:
    return _zookeeper(cluster, node) if "zookeeper" in node.roles else _kafka(cluster, node)


def configure(cluster: Deployment) -> None:
    """Choose ports and write each server's properties, to its host and to the run folder."""
    cluster.require("provisioned", "running")
    if cluster.record.state == "running" or not cluster.candidate.is_built:
        return
    if not (cluster.record.software and cluster.record.mounts):
        raise InputError("Prepare the volumes and install Kafka before configuring it.")
    if not cluster.record.nodes:
        cluster.update(nodes=_lay_out(cluster))
    require_authentication(cluster.candidate, cluster.record.machines, server_version(cluster))
    if cluster.candidate.tls:
        issue_certificate(cluster)
    for node in cluster.record.nodes:
        settings, name = node_settings(cluster, node), f"configs/{node.name}.properties"
        files = {name: properties_text(cluster.with_secrets(settings))}
        if "zookeeper" in node.roles:
            files[f"metadata/{node.name}/myid"] = f"{node.id}\n"
        host = cluster.host(node.machine)
        folders = map(host.quoted, ["metadata", "configs", remote_storage.FOLDER])
        host.undo_at_end("3-metadata", f"rm -rf {' '.join(folders)}")
        host.put(files)
        write_whole(cluster.folder.path / name, properties_text(settings))
